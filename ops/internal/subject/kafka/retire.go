package kafka

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// PlanRetire deletes an exchange and its queues once they have been drained and idle
// for the retention period. The first plan that finds them so starts the clock.
func PlanRetire(o plan.Observation, r Request) (plan.Plan, error) {
	var p plan.Plan
	c, err := newScene(o, r)
	if err != nil {
		return p, err
	}
	u, err := c.one("retire")
	if err != nil {
		return p, err
	}
	p.Title = "Retire " + u.label() + " from RabbitMQ"
	if u.retired() {
		p.Note("It was retired on %s.", u.RetiredAt.Format(timeFormat))
		return p, nil
	}
	if !u.recorded && u.wave() == 0 && builtIn(u.Name) {
		return p, plan.BadInput("%s is part of every vhost, and cannot be deleted", u.label())
	}
	m := *u.move
	if !u.recorded {
		for _, x := range u.members {
			m.Exchanges[x.Name] = Routes{}
		}
	}
	if m.GapAt.IsZero() && c.hasGap(u) {
		m.GapAt = o.Now
	}
	doomed := c.doomedQueues(u)
	c.checkRetirement(&p, u, doomed)
	if m.Saved == nil && !c.retained(&p, &m, c.published(u, doomed)) {
		return p, nil
	}
	c.retireSteps(&p, u, m, doomed)
	p.Confirm, p.WayBack = u.Name, u.command("rollback")+" restores the saved definitions"
	return p, nil
}

// doomedQueues are the cut queues that nothing else feeds, and that no other move still needs.
func (c *scene) doomedQueues(u *unit) []*cluster.Queue {
	var doomed []*cluster.Queue
	for _, cut := range u.cuts {
		q, exists := c.s.Queue(cut.queue())
		if !exists || q.Type == cluster.Stream {
			continue
		}
		g, _ := c.layout.Group(q.QueueID)
		if !slices.ContainsFunc(g.sources, func(i int) bool {
			x := &c.layout.Exchanges[i]
			return !u.includes(x.Name) && (x.Name != "" || u.Saved == nil)
		}) {
			doomed = append(doomed, q)
		}
	}
	return doomed
}

// published adds up the counters that move when anything uses the RabbitMQ side.
func (c *scene) published(u *unit, doomed []*cluster.Queue) (total int64) {
	for _, x := range u.members {
		if x.Name != "" {
			total += x.table.PublishIn.Total.Value
		}
	}
	for _, q := range doomed {
		if d, ok := c.s.Detail(q.QueueID); ok {
			total += d.Flow.Publish.Total.Value
		}
	}
	return total
}

func (c *scene) checkRetirement(p *plan.Plan, u *unit, doomed []*cluster.Queue) {
	if !u.recorded && u.wave() > 0 {
		p.Refuse("kafka-not-moved", "begin with `warren kafka status`, which names the next step", "%s is in use, and has not moved to Kafka", u.label())
		return
	}
	if c.s.Overview.RatesMode == "none" {
		p.Check(plan.Check{
			ID: "kafka-traffic-unknown", Verdict: plan.Block, Summary: "The broker counts no traffic, so publishers may remain",
			Remedy: "set management.rates_mode to basic, or accept this if every publisher has switched",
		})
	}
	c.checkUnused(p, u)
	checkDelayed(p, u)
	var holding, consumed []plan.Object
	for _, q := range doomed {
		messages, consumers := c.depth(q.QueueID)
		if messages != cluster.Known[int64](0) {
			holding = append(holding, plan.About(q.QueueID, "%s", cluster.Amount(messages, "message")))
		}
		if consumers.Value > 0 {
			consumed = append(consumed, plan.About(q.QueueID, "%s", cluster.Amount(consumers, "consumer")))
		}
	}
	blocked := p.Flag(plan.Check{
		ID: "kafka-not-drained", Verdict: plan.Block, Final: true, Transient: true, Summary: some(holding, "queue", "holds", "hold") + " messages",
		Remedy: "let the old consumers finish, or run `warren kafka cut QUEUE --move-backlog`",
	}, holding)
	if !p.Flag(plan.Check{
		ID: "kafka-old-consumers", Verdict: plan.Block, Final: true, Transient: true, Summary: some(consumed, "queue", "has", "have") + " consumers", Remedy: "stop them",
	}, consumed) && !blocked && len(doomed) > 0 {
		p.Pass("kafka-not-drained", "%s empty, with no consumers", text.Count(len(doomed), "queue")+text.Agree(len(doomed), " is", " are"))
	}
	c.checkReaders(p, u)
	c.checkGap(p, u, plan.Block)
	c.checkParked(p, u, plan.Block)
}

// checkDelayed blocks on an exchange that holds messages itself, since those go with it.
func checkDelayed(p *plan.Plan, u *unit) {
	var delaying []plan.Object
	for _, x := range u.members {
		if x.Type == cluster.DelayedExchange {
			delaying = append(delaying, aboutExchange(x, ""))
		}
	}
	p.Flag(plan.Check{
		ID: "delayed-messages", Verdict: plan.Block, Summary: some(delaying, "exchange", "may", "may") + " hold messages that are not yet due, and warren cannot count them",
		Remedy: "accept this with a --retention above the longest delay",
	}, delaying)
}

// checkReaders warns of a cut that nobody has followed to Kafka.
func (c *scene) checkReaders(p *plan.Plan, u *unit) {
	k, read := c.kafka()
	var absent []plan.Object
	for _, cut := range u.cuts {
		if lag, _ := k.Lag(cut.Group, cut.Topics); read && k.Groups[cut.Group].Members == 0 {
			absent = append(absent, plan.About(cut.queue(), "group %s, %s behind", cut.Group, text.Count(lag, "record")))
		}
	}
	p.Flag(plan.Check{
		ID: "kafka-group-empty", Verdict: plan.Warn, Summary: some(absent, "group", "has", "have") + " no consumers on Kafka",
		Remedy: "start them before Kafka's retention deletes their records or offsets",
	}, absent)
}

// checkUnused looks for whatever still sends to the exchanges, or gets from them.
func (c *scene) checkUnused(p *plan.Plan, u *unit) {
	var bound, deadLettering []plan.Object
	for _, b := range c.liveBindings(u, func(b cluster.Binding) bool { return b.DestinationType == cluster.ToQueue && !own(b.Destination) }) {
		bound = append(bound, plan.Object{Vhost: b.Vhost, Name: b.Destination, Detail: "bound to " + b.Source})
	}
	busy := busyExchanges(u)
	policies, doomed := c.s.CompilePolicies(), c.doomedQueues(u)
	for i := range c.s.Queues {
		q := &c.s.Queues[i]
		if to := policies.Settings(q).DeadLetterExchange.Value; to != "" && q.Vhost == u.Vhost && u.includes(to) && !slices.Contains(doomed, q) {
			deadLettering = append(deadLettering, plan.About(q.QueueID, "to %s", to))
		}
	}
	for _, target := range doomed {
		for _, q := range c.s.DeadLetteringTo(target.QueueID, policies) {
			if !slices.Contains(doomed, q) {
				deadLettering = append(deadLettering, plan.About(q.QueueID, "to queue %s by name", target.Name))
			}
		}
	}
	bound = slices.Compact(bound)
	p.Flag(plan.Check{
		ID: "kafka-not-cut", Verdict: plan.Block, Summary: some(bound, "queue", "is", "are") + " still bound, and would get no more messages",
		Remedy: "cut each with `warren kafka cut QUEUE`, and stop instances that make their own queues",
	}, bound)
	p.Flag(plan.Check{
		ID: "kafka-dead-letter-target", Verdict: plan.Block, Summary: some(deadLettering, "queue", "dead-letters", "dead-letter") + " here, and would drop those messages",
		Remedy: "retire the exchanges that feed those queues first",
	}, deadLettering)
	if !p.Flag(plan.Check{
		ID: "kafka-still-published", Verdict: plan.Block, Transient: true, Summary: some(busy, "exchange", "is", "are") + " still published to",
		Remedy: "switch the publishers to Kafka",
	}, busy) && c.s.Overview.RatesMode != "none" {
		p.Pass("kafka-still-published", "Nothing is being published")
	}
}

// retained runs the retention clock, and reports whether its time is up. A counter that moved starts it afresh.
func (c *scene) retained(p *plan.Plan, m *move, published int64) bool {
	was := m.Idle
	if was.Since.IsZero() || was.Published != published {
		m.Idle = idleClock{Since: c.o.Now, Published: published}
	}
	m.Idle.Retention = c.Retention
	left := m.Idle.Since.Add(c.Retention).Sub(c.o.Now)
	if left <= 0 {
		if !p.Blocked() {
			p.Pass("kafka-retention", "Idle for %s, of the %s asked", text.Duration(c.o.Now.Sub(m.Idle.Since)), text.Duration(c.Retention))
		}
		return true
	}
	if !was.Since.IsZero() && was.Published != published {
		p.Note("It was used, or a node restarted, since %s, so the retention period starts again.", was.Since.Format(timeFormat))
	}
	if m.Idle != was {
		p.Then("Start the retention period", m.label(), c.save(*m, "Record that "+m.label()+" is idle"))
	}
	p.Waiting = fmt.Sprintf("the retention period to end in %s; then repeat this command", text.Duration(left))
	return false
}

// retireSteps deletes the exchanges first: from then on no publish is confirmed, so the tap and the queues stay as they are found.
func (c *scene) retireSteps(p *plan.Plan, u *unit, m move, doomed []*cluster.Queue) {
	bindings := c.liveBindings(u, func(b cluster.Binding) bool { return !own(b.Destination) })
	if m.Saved == nil {
		m.Saved = &savedDefinitions{At: c.o.Now, Bindings: bindings}
		for _, x := range u.members {
			if definition := x.table.Exchange; !builtIn(x.Name) {
				definition.PublishIn, definition.PublishOut = cluster.Counter{}, cluster.Counter{}
				m.Saved.Exchanges = append(m.Saved.Exchanges, definition)
			}
		}
	}
	todo := []plan.Step{c.save(m, "Save the definitions in the record "+moveRecords.Name(m.id()))}
	todo = append(todo, c.stopFollowing(u)...)
	for _, x := range m.Saved.Exchanges {
		todo = append(todo, steps.DeleteExchange(plan.Main, x))
		p.Changes = append(p.Changes, plan.Change{Subject: "exchange " + label(x.Vhost, x.Name), Before: x.Type, After: "deleted"})
	}
	for _, b := range c.liveBindings(u, func(b cluster.Binding) bool { return builtIn(b.Source) }) {
		todo = append(todo, steps.Unbind(plan.Main, b))
	}
	if c.exists(u.tap()) {
		todo = append(todo, c.flush(u))
	}
	for _, q := range doomed {
		todo = append(todo, steps.DeleteQueue(plan.Main, *q))
		p.Changes = append(p.Changes, plan.Change{Subject: "queue " + q.String(), Before: string(q.Type), After: "deleted"})
	}
	todo = append(todo, c.removeTap(u)...)
	m.RetiredAt = c.o.Now
	p.Then("Retire", u.label(), append(todo, c.save(m, "Record that "+u.label()+" is retired"))...)
	for _, cut := range u.cuts {
		if q, exists := c.s.Queue(cut.queue()); exists && !slices.Contains(doomed, q) {
			p.Note("%s stays: it is a stream, or another exchange feeds it.", q.QueueID)
		}
	}
}

// removeTap takes away all that a bridge made, but for a parking queue that holds messages.
func (c *scene) removeTap(u *unit) []plan.Step {
	if !u.recorded || u.isDefault() || len(u.topics()) == 0 {
		return nil
	}
	todo := []plan.Step{
		plan.NewStep(plan.Main, "Delete the tap", deleteTap{*u.move, c.hasGap(u)}).Final(),
		steps.DeleteExchange(plan.Main, u.signals()),
	}
	if policy := c.ownPolicy(u); policy != nil {
		todo = append(todo, steps.SetPolicy(plan.Main, policy, nil))
	}
	return todo
}
