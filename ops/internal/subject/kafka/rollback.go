package kafka

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// PlanRollback undoes a move in reverse order, or only the cut of one queue.
//
// Queues are bound again first. What was published before that is then in the
// tap or in Kafka, and is carried back once the tap has been flushed.
func PlanRollback(o plan.Observation, r Request) (plan.Plan, error) {
	var p plan.Plan
	c, err := newScene(o, r)
	if err != nil {
		return p, err
	}
	u, err := c.one("rollback")
	if err != nil {
		return p, err
	}
	cuts, whole := u.cuts, r.Queue == ""
	if p.Title = "Roll " + u.label() + " back to RabbitMQ"; !whole {
		p.Title = "Roll back the cut of " + cluster.QueueID{Vhost: u.Vhost, Name: r.Queue}.String()
		cuts = slices.DeleteFunc(slices.Clone(cuts), func(cut *cut) bool { return cut.Queue != r.Queue })
	}
	switch {
	case !whole && len(cuts) == 0:
		_, err := o.Main().FindQueue(cluster.QueueID{Vhost: u.Vhost, Name: r.Queue})
		p.Note("It is not cut from %s.", u.label())
		return p, err
	case !u.recorded:
		p.Note("It has not begun to move.")
		return p, nil
	case !whole && u.Saved != nil:
		return p, plan.BadInput("%s is retired, so roll back all of it: leave out --queue", u.label())
	}
	carrying := len(cuts) > 0 && !r.LeaveUnconsumed
	if carrying {
		if err := c.needKafka(&p); err != nil {
			return p, err
		}
		c.checkCarry(&p, u, cuts)
	} else if len(cuts) > 0 {
		p.Check(plan.Check{ID: "kafka-unconsumed", Verdict: plan.Warn, Summary: "What the groups have not consumed stays in Kafka, and no queue gets it"})
	}
	c.restoreSteps(&p, u, cuts)
	var stop []plan.Step
	if whole {
		stop = c.stopFollowing(u)
		for _, b := range c.liveBindings(u, toQueue(u.tap().Name)) {
			stop = append(stop, steps.Unbind(plan.Main, b))
		}
	}
	// Without a cut, the queues have had all that the tap holds. With one, it may be the only copy.
	if len(cuts) > 0 && c.exists(u.tap()) {
		stop = append(stop, c.flush(u))
	}
	p.Then("Stop copying", u.label(), stop...)
	p.Add("Carry back", 0, mapped(cuts, func(cut *cut) plan.Lane { return c.carryLane(u, cut, carrying) })...)
	if whole {
		p.Then("Clean up", u.label(), append(c.removeTap(u), steps.SetRecord(plan.Main, "Forget the move of "+u.label(), c.s, moveRecords, u.id(), nil))...)
		p.Changes = append(p.Changes, plan.Change{Subject: u.label(), Before: string(c.phase(u)), After: "RabbitMQ only; its topics stay"})
	}
	if len(cuts) > 0 {
		p.Note("Switch publishers back to RabbitMQ first: what they write to Kafka after this is not carried.")
		p.Note("Carried messages arrive behind newer ones, and those published during the rollback can arrive twice.")
	}
	p.WayBack = "bridge and cut again"
	return p, nil
}

func (c *scene) checkCarry(p *plan.Plan, u *unit, cuts []*cut) {
	var running, lost, bounded []plan.Object
	var topics []string
	policies := c.s.CompilePolicies()
	for _, cut := range cuts {
		topics = append(topics, cut.Topics...)
		group := c.o.Kafka.Groups[cut.Group]
		if slices.ContainsFunc(group.Reading, func(topic string) bool { return slices.Contains(cut.Topics, topic) }) {
			running = append(running, plan.About(cut.queue(), "group %s has %s", cut.Group, text.Count(group.Members, "member")))
		}
		lag, known := c.o.Kafka.Lag(cut.Group, cut.Topics)
		after := "bound again, with " + text.Count(lag, "record") + " to carry back"
		if !known {
			lost, after = append(lost, plan.About(cut.queue(), "group %s", cut.Group)), "bound again"
		}
		if settings := policies.Settings(new(cut.definition())); settings.Bounded() && settings.Overflow == cluster.DropHead {
			bounded = append(bounded, plan.About(cut.queue(), "it drops its oldest message when full"))
		}
		p.Changes = append(p.Changes, plan.Change{Subject: cut.queue().String(), Before: "cut to group " + cut.Group, After: after})
	}
	c.checkTopics(p, topics)
	p.Flag(plan.Check{
		ID: "kafka-group-active", Verdict: plan.Block, Transient: true, Summary: some(running, "group", "is", "are") + " still reading, and would handle what is carried back too",
		Remedy: "stop the Kafka consumers first",
	}, running)
	p.Flag(plan.Check{
		ID: "kafka-offsets-missing", Verdict: plan.Warn, Summary: some(lost, "group", "lacks", "lack") + " an offset for some partition, which is carried back from its start",
	}, lost)
	p.Flag(plan.Check{
		ID: "kafka-queue-bounded", Verdict: plan.Block, Summary: some(bounded, "queue", "has", "have") + " a length limit, which what is carried back could exceed",
		Remedy: "raise the limit, or accept this if the queue has room",
	}, bounded)
	c.checkGap(p, u, plan.Warn)
	c.checkParked(p, u, plan.Block)
}

func (c *scene) restoreSteps(p *plan.Plan, u *unit, cuts []*cut) {
	var todo []plan.Step
	var bindings []cluster.Binding
	if u.Saved != nil {
		for _, x := range u.Saved.Exchanges {
			todo = append(todo, steps.DeclareExchange(plan.Main, x))
			p.Changes = append(p.Changes, plan.Change{Subject: "exchange " + label(x.Vhost, x.Name), Before: "deleted", After: x.Type})
		}
		// A queue that was never cut has no saved definition, and may have gone by itself.
		bindings = slices.DeleteFunc(slices.Clone(u.Saved.Bindings), func(b cluster.Binding) bool {
			return b.DestinationType == cluster.ToQueue && !c.exists(cluster.QueueID{Vhost: b.Vhost, Name: b.Destination})
		})
	}
	for _, cut := range cuts {
		if !c.exists(cut.queue()) {
			todo = append(todo, steps.DeclareQueue(plan.Main, cut.definition()))
		}
		bindings = append(bindings, cut.Bindings...)
	}
	for _, b := range bindings {
		todo = append(todo, steps.Bind(plan.Main, b))
	}
	if !u.Idle.Since.IsZero() && c.Queue != "" {
		m := *u.move
		m.Idle = idleClock{}
		todo = append(todo, c.save(m, "Stop the retention period"))
	}
	p.Then("Restore", u.label(), todo...)
}

// carryLane forgets the group's offsets last: without them, a repeated rollback would carry whole topics.
func (c *scene) carryLane(u *unit, cut *cut, carrying bool) plan.Lane {
	todo := []plan.Step{steps.SetRecord(plan.Main, "Forget the cut of "+cut.Queue, c.s, cutRecords, cut.key(), nil)}
	if carrying {
		// A fanout exchange delivers to this queue alone, and lets each message keep its routing key.
		via := cluster.Exchange{Vhost: cut.Vhost, Name: ownPrefix + "carry." + digest(cut.Queue) + "." + u.id(), Type: cluster.FanoutExchange, Durable: true}
		todo = []plan.Step{
			steps.DeclareExchange(plan.Main, via),
			steps.Bind(plan.Main, cluster.Binding{Vhost: cut.Vhost, Source: via.Name, Destination: cut.Queue, DestinationType: cluster.ToQueue}),
			plan.NewStep(plan.Main, "Carry what group "+cut.Group+" has not consumed back to "+cut.Queue, carryBack{c.Kafka, *cut, u.Exchanges, via.Name}).Final(),
			steps.DeleteExchange(plan.Main, via),
			todo[0],
			plan.NewStep(plan.Main, "Delete the offsets of group "+cut.Group, forgetGroup{c.Kafka, cut.Group, cut.Topics}).Optional(),
		}
	}
	return plan.Lane{Subject: cut.queue().String(), Steps: todo}
}
