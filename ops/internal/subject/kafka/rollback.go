package kafka

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type rollbackPlanner struct {
	*move
	p      *plan.Plan
	undone []*cutRecord
	// whole is false when the move goes on, and carrying false when what the groups have not consumed stays in Kafka.
	whole, carrying bool
}

type rollbackRequest struct {
	scope
	leaveUnconsumed bool
}

func (r *rollbackRequest) Params() []command.Param {
	return r.oneExchange(
		command.Param{Name: "queue", Into: &r.queue, Kind: command.Queue, Common: true,
			Help: "undo only this queue's cut, and keep the bridge"},
		command.Param{Name: "leave-unconsumed", Into: &r.leaveUnconsumed, Common: true,
			Help: "leave in Kafka what the groups have not consumed"})
}

// Plan undoes a move in reverse order, or only the cut of one queue.
//
// Queues are bound again first. What was published before that is then in the
// tap or in Kafka, and is carried back once the tap has been flushed.
func (r *rollbackRequest) Plan(o plan.Observation) (p plan.Plan, err error) {
	m, err := r.selectMove(o)
	if err != nil {
		return p, err
	}
	whole, queue := r.queue == "", cluster.QueueID{Vhost: m.Vhost, Name: r.queue}
	cuts := slice.Filter(m.cuts, func(cut *cutRecord) bool { return whole || cut.Queue == r.queue })
	if p.Title = "Roll " + m.label() + " back to RabbitMQ"; !whole {
		p.Title = "Roll back the cut of " + queue.String()
	}
	switch {
	case !whole && len(cuts) == 0:
		_, err = o.Main().FindQueue(queue)
		p.Note("It is not cut from %s.", m.label())
	case !m.recorded:
		p.Note("It has not begun to move.")
	case !whole && m.Saved != nil:
		err = plan.BadInput("%s is retired, so roll back all of it: leave out --queue", m.label())
	default:
		err = (&rollbackPlanner{m, &p, cuts, whole, len(cuts) > 0 && !r.leaveUnconsumed}).plan()
	}
	return p, err
}

func (r *rollbackPlanner) plan() error {
	if r.carrying {
		if err := r.kafka.require(r.p, r.move); err != nil {
			return err
		}
		r.checkCarry()
	} else if len(r.undone) > 0 {
		r.p.Warn("kafka-unconsumed", "", "What the groups have not consumed stays in Kafka, and no queue gets it")
	}
	r.p.Then("Restore", r.label(), r.restore()...)
	var stop []plan.Step
	if r.whole {
		stop = append(r.tap.stopFollowing(), steps.UnbindAll(plan.Main, r.bindingsTo(r.tap.id.Name))...)
	}
	// Without a cut, the queues have had all that the tap holds. With one, it may be the only copy.
	if len(r.undone) > 0 {
		stop = append(stop, r.tap.flush()...)
		r.p.Note("Switch publishers back to RabbitMQ first: what they write to Kafka after this is not carried.")
		r.p.Note("Carried messages arrive behind newer ones, and those published during the rollback can arrive twice. "+
			"A crash can repeat up to %s more.", text.Number(mover.DefaultWindow))
	}
	r.p.Then("Stop copying", r.label(), stop...)
	r.p.Add("Carry back", 0, slice.Map(r.undone, r.carry)...)
	if r.whole {
		r.p.Then("Clean up", r.label(), append(r.tap.remove(), r.save(nil, "Forget the move of %s", r.label()))...)
		r.p.Change(r.label(), string(newMoveProgress(r.move).phase()), "RabbitMQ only; its topics stay")
	}
	r.p.WayBack = "bridge and cut again"
	return nil
}

func (r *rollbackPlanner) checkCarry() {
	var running, lost, bounded []plan.Object
	var topics []string
	policies := r.rabbit.CompilePolicies()
	for _, cut := range r.undone {
		topics = append(topics, cut.Topics...)
		carried := func(topic string) bool { return slices.Contains(cut.Topics, topic) }
		if slices.ContainsFunc(r.kafka.Groups[cut.Group].Reading, carried) {
			running = append(running, plan.About(cut.queue(), "%s", r.kafka.members(cut.Group)))
		}
		lag, known := r.kafka.Lag(cut.Group, cut.Topics)
		after := "bound again, with " + text.Count(lag, "record") + " to carry back"
		if !known {
			lost, after = append(lost, plan.About(cut.queue(), "group %s", cut.Group)), "bound again"
		}
		if settings := policies.Settings(new(cut.definition())); settings.Bounded() && settings.Overflow == cluster.DropHead {
			bounded = append(bounded, plan.About(cut.queue(), "it drops its oldest message when full"))
		}
		r.p.Change(cut.queue().String(), "cut to group "+cut.Group, after)
	}
	r.kafka.checkTopics(r.p, topics)
	flag(r.p, blockForNow, "kafka-group-active", running,
		text.CountVerb(len(running), "group", "is", "are")+" still reading, and would handle what is carried back too",
		"stop the Kafka consumers first")
	flag(r.p, warning, "kafka-offsets-missing", lost,
		text.CountVerb(len(lost), "group", "lacks", "lack")+
			" an offset for some partition, which is carried back from its start", "")
	flag(r.p, block, "kafka-queue-bounded", bounded,
		text.CountVerb(len(bounded), "queue", "has", "have")+" a length limit, which what is carried back could exceed",
		"raise the limit, or accept this if the queue has room")
	r.tap.checkGap(r.p, warning)
	r.tap.checkParked(r.p, block)
}

func (r *rollbackPlanner) restore() (todo []plan.Step) {
	var bindings []cluster.Binding
	if r.Saved != nil {
		for _, x := range r.Saved.Exchanges {
			todo = append(todo, steps.DeclareExchange(plan.Main, x))
			r.p.Change("exchange "+label(x.Vhost, x.Name), "deleted", x.Type)
		}
		// A queue that was never cut has no saved definition, and may have gone by itself.
		bindings = slice.Filter(r.Saved.Bindings, func(b cluster.Binding) bool {
			return b.DestinationType != cluster.ToQueue || r.rabbit.exists(destination(&b))
		})
	}
	for _, cut := range r.undone {
		if !r.rabbit.exists(cut.queue()) {
			todo = append(todo, steps.DeclareQueue(plan.Main, cut.definition()))
		}
		bindings = append(bindings, cut.Bindings...)
	}
	todo = append(todo, steps.BindAll(plan.Main, bindings)...)
	if !r.whole && !r.Idle.Since.IsZero() {
		next := *r.moveRecord
		next.Idle = steps.Retention{}
		todo = append(todo, r.save(&next, "Stop the retention period"))
	}
	return todo
}

// carry forgets the group's offsets last: without them, a repeated rollback would carry whole topics.
func (r *rollbackPlanner) carry(cut *cutRecord) plan.Lane {
	forget := record.Set(plan.Main, "Forget the cut of "+cut.Queue, r.rabbit.Snapshot, cutRecords, cut.key(), nil)
	if !r.carrying {
		return plan.Lane{Subject: cut.queue().String(), Steps: []plan.Step{forget}}
	}
	// A fanout exchange delivers to this queue alone, and lets each message keep its routing key.
	name := ownPrefix + "carry." + digest(cut.Queue) + "." + r.id()
	via := cluster.Exchange{Vhost: cut.Vhost, Name: name, Type: cluster.FanoutExchange, Durable: true}
	carry := carryBack{r.kafka.access, *cut, r.Exchanges, name}
	return plan.Lane{Subject: cut.queue().String(), Steps: []plan.Step{
		steps.DeclareExchange(plan.Main, via),
		steps.Bind(plan.Main, binding(name, cut.queue(), "")),
		newStep(carry, "Carry what group %s has not consumed back to %s", cut.Group, cut.Queue).Final(),
		steps.DeleteExchange(plan.Main, via),
		forget,
		newStep(forgetGroup{r.kafka.access, cut.Group, cut.Topics}, "Delete the offsets of group %s", cut.Group).Optional(),
	}}
}
