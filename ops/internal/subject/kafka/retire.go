package kafka

import (
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type retirePlanner struct {
	*move
	p      *plan.Plan
	queues []*cluster.Queue // deleted with the exchanges
	next   moveRecord       // to be written
}

type retireRequest struct {
	scope
	retention time.Duration
}

func (r *retireRequest) Params() []command.Param {
	return r.oneExchange(command.Param{
		Name: "retention", Into: &r.retention, Default: "24h", Common: true, Help: "how long they must stay empty and unused",
	})
}

// Plan deletes an exchange and its queues once they have been drained and idle
// for the retention period. The first plan that finds them so starts the clock.
func (r *retireRequest) Plan(o plan.Observation) (p plan.Plan, err error) {
	m, err := r.selectMove(o)
	if err != nil {
		return p, err
	}
	p.Title = "Retire " + m.label() + " from RabbitMQ"
	retire := &retirePlanner{move: m, p: &p, queues: m.retiring(), next: m.tap.withGap()}
	switch {
	case m.retired():
		p.Note("It was retired on %s.", m.RetiredAt.Format(timeFormat))
		return p, nil
	case !m.recorded && m.wave > 0:
		p.Refuse("kafka-not-moved", "begin with `warren kafka status`, which names the next step",
			"%s is in use, and has not moved to Kafka", m.label())
	case !m.recorded && builtIn(m.Name):
		return p, plan.BadInput("%s is part of every vhost, and cannot be deleted", m.label())
	default:
		retire.check()
	}
	if !m.recorded {
		for _, x := range m.members {
			retire.next.Exchanges[x.Name] = Routes{}
		}
	}
	if m.Saved != nil || retire.retained(r.retention) {
		retire.delete()
		p.Confirm, p.WayBack = m.Name, m.command("rollback")+" restores the saved definitions"
	}
	return p, nil
}

func (r *retirePlanner) check() {
	if r.rabbit.Overview.RatesMode == "none" {
		r.p.Block("kafka-traffic-unknown",
			"set management.rates_mode to basic, or accept this if every publisher has switched",
			"The broker counts no traffic, so publishers may remain")
	}
	r.checkUncut()
	r.checkDeadLetters()
	r.checkExchanges()
	r.checkDrained()
	r.checkGroups()
	r.tap.checkGap(r.p, block)
	r.tap.checkParked(r.p, block)
}

func (r *retirePlanner) checkUncut() {
	bound := slices.Compact(slice.Map(r.bindings(toUsersQueue), func(b cluster.Binding) plan.Object {
		return plan.About(destination(&b), "bound to %s", b.Source)
	}))
	flag(r.p, block, "kafka-not-cut", bound,
		text.CountVerb(len(bound), "queue", "is", "are")+" still bound, and would get no more messages",
		"cut each with `warren kafka cut QUEUE`, and stop instances that make their own queues")
}

// checkDeadLetters looks for queues that stay, and dead-letter to what goes.
func (r *retirePlanner) checkDeadLetters() {
	var sources []plan.Object
	policies := r.rabbit.CompilePolicies()
	for i := range r.rabbit.Queues {
		q := &r.rabbit.Queues[i]
		to := policies.Settings(q).DeadLetterExchange.Value
		if to != "" && q.Vhost == r.Vhost && r.includes(to) && !slices.Contains(r.queues, q) {
			sources = append(sources, plan.About(q.QueueID, "to %s", to))
		}
	}
	for _, target := range r.queues {
		for _, q := range r.rabbit.DeadLetteringTo(target.QueueID, policies) {
			if !slices.Contains(r.queues, q) {
				sources = append(sources, plan.About(q.QueueID, "to queue %s by name", target.Name))
			}
		}
	}
	flag(r.p, block, "kafka-dead-letter-target", sources,
		text.CountVerb(len(sources), "queue", "dead-letters", "dead-letter")+" here, and would drop those messages",
		"retire the exchanges that feed those queues first")
}

// checkExchanges blocks on one that is published to, or holds messages itself, since those go with it.
func (r *retirePlanner) checkExchanges() {
	busy := r.busy()
	flag(r.p, blockForNow, "kafka-still-published", busy,
		text.CountVerb(len(busy), "exchange", "is", "are")+" still published to", "switch the publishers to Kafka")
	if len(busy) == 0 && r.rabbit.Overview.RatesMode != "none" {
		r.p.Pass("kafka-still-published", "Nothing is being published")
	}
	delayed := slice.Filter(r.members, func(x *Exchange) bool { return x.Type == cluster.DelayedExchange })
	delaying := slice.Map(delayed, func(x *Exchange) plan.Object { return x.about("") })
	flag(r.p, block, "delayed-messages", delaying,
		text.Count(len(delaying), "exchange")+" may hold messages that are not yet due, and warren cannot count them",
		"accept this with a --retention above the longest delay")
}

func (r *retirePlanner) checkDrained() {
	var holding, consumed []plan.Object
	for _, q := range r.queues {
		messages, consumers := r.rabbit.depth(q.QueueID)
		if messages != none {
			holding = append(holding, counted(q.QueueID, messages, "message"))
		}
		if consumers.Value > 0 {
			consumed = append(consumed, counted(q.QueueID, consumers, "consumer"))
		}
	}
	flag(r.p, refusalForNow, "kafka-not-drained", holding,
		text.CountVerb(len(holding), "queue", "holds", "hold")+" messages",
		"let the old consumers finish, or run `warren kafka cut QUEUE --move-backlog`")
	flag(r.p, refusalForNow, "kafka-old-consumers", consumed,
		text.CountVerb(len(consumed), "queue", "has", "have")+" consumers", "stop them")
	if len(holding)+len(consumed) == 0 && len(r.queues) > 0 {
		r.p.Pass("kafka-not-drained", "%s empty, with no consumers", text.CountVerb(len(r.queues), "queue", "is", "are"))
	}
}

func (r *retirePlanner) checkGroups() {
	var absent []plan.Object
	for _, cut := range r.cuts {
		if lag, _ := r.kafka.Lag(cut.Group, cut.Topics); r.kafka.unread == nil && r.kafka.Groups[cut.Group].Members == 0 {
			absent = append(absent, plan.About(cut.queue(), "group %s, %s behind", cut.Group, text.Count(lag, "record")))
		}
	}
	flag(r.p, warning, "kafka-group-empty", absent,
		text.CountVerb(len(absent), "group", "has", "have")+" no consumers on Kafka",
		"start them before Kafka's retention deletes their records or offsets")
}

// retained runs the retention clock, and reports whether its time is up. A counter that moved starts it afresh.
func (r *retirePlanner) retained(retention time.Duration) bool {
	was, now := r.Idle, r.rabbit.now
	clock := was.SeenIdle(now, r.published())
	clock.Period = retention
	if r.next.Idle = clock; clock.Left(now) == 0 {
		if !r.p.Blocked() {
			r.p.Pass("kafka-retention", "Idle for %s, of the %s asked",
				text.Duration(now.Sub(clock.Since)), text.Duration(retention))
		}
		return true
	}
	if !was.Since.IsZero() && was.Published != clock.Published {
		r.p.Note("It was used, or a node restarted, since %s, so the retention period starts again.",
			was.Since.Format(timeFormat))
	}
	if clock != was {
		r.p.Then("Start the retention period", r.label(), r.save(&r.next, "Record that %s is idle", r.label()))
	}
	r.p.Waiting = "the retention period to end in " + text.Duration(clock.Left(now)) + "; then repeat this command"
	return false
}

// delete takes the exchanges first: from then on no publish is confirmed,
// so the tap and the queues stay as they are found.
func (r *retirePlanner) delete() {
	if r.next.Saved == nil {
		r.next.Saved = r.definitions()
	}
	todo := []plan.Step{r.save(&r.next, "Save the definitions in the record %s", moveRecords.Name(r.id()))}
	todo = append(todo, r.tap.stopFollowing()...)
	for _, x := range r.next.Saved.Exchanges {
		todo = append(todo, steps.DeleteExchange(plan.Main, x))
		r.p.Change("exchange "+label(x.Vhost, x.Name), x.Type, "deleted")
	}
	fromBuiltIn := r.bindings(func(b *cluster.Binding) bool { return builtIn(b.Source) })
	todo = slices.Concat(todo, steps.UnbindAll(plan.Main, fromBuiltIn), r.tap.flush())
	for _, q := range r.queues {
		todo = append(todo, steps.DeleteQueue(plan.Main, *q))
		r.p.Change("queue "+q.String(), string(q.Type), "deleted")
	}
	todo = append(todo, r.tap.remove()...)
	r.next.RetiredAt = r.rabbit.now
	r.p.Then("Retire", r.label(), append(todo, r.save(&r.next, "Record that %s is retired", r.label()))...)
	for _, cut := range r.cuts {
		if q, exists := r.rabbit.Queue(cut.queue()); exists && !slices.Contains(r.queues, q) {
			r.p.Note("%s stays: it is a stream, or another exchange feeds it.", q.QueueID)
		}
	}
}

func (r *retirePlanner) definitions() *savedDefinitions {
	saved := &savedDefinitions{At: r.rabbit.now}
	saved.Bindings = r.bindings(func(b *cluster.Binding) bool { return !isOwn(b.Destination) })
	for _, x := range r.members {
		if definition := x.table.Exchange; !builtIn(x.Name) {
			definition.PublishIn, definition.PublishOut = cluster.Counter{}, cluster.Counter{}
			saved.Exchanges = append(saved.Exchanges, definition)
		}
	}
	return saved
}
