package kafka

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// The bounds of a tap, unless the request sets others.
const (
	DefaultTapMessages = 1_000_000
	DefaultTapBytes    = 1 << 30
)

// tapDeliveries stands for "no limit", which 3.13 and 4.x spell in ways that are fatal to each other.
const tapDeliveries = 1_000_000

// PlanBridge taps exchanges and copies what they route to their topics.
func PlanBridge(o plan.Observation, r Request) (plan.Plan, error) {
	var p plan.Plan
	c, err := newScene(o, r)
	if err != nil {
		return p, err
	}
	if err := c.chooseBridges(&p); err != nil {
		return p, err
	}
	if err := c.needKafka(&p); err != nil {
		return p, err
	}
	p.Title = "Bridge " + c.subject() + " to Kafka"
	c.checkDecided(&p, c.units)
	var lanes []plan.Lane
	var topics []string
	job := runBridge{Kafka: c.Kafka, Once: r.Once}
	for _, u := range c.units {
		for _, i := range u.readers() {
			if g := c.layout.Groups[i]; !u.bridged() { // a bridge that is started again must not be held up
				p.Carry(plan.Carry{Role: plan.Main, From: cluster.QueueID{Vhost: g.Vhost, Name: g.Queue}, Obstacle: transfer.OtherCluster, Lasting: true})
			}
		}
		m := c.extended(u)
		topics, job.Moves = append(topics, u.allTopics()...), append(job.Moves, m)
		lanes = append(lanes, plan.Lane{Subject: u.label(), Steps: c.tapSteps(&p, u, m)})
		c.checkGap(&p, u, plan.Warn)
	}
	c.checkTopics(&p, topics)
	c.checkCompaction(&p, topics)
	p.Add("Tap", 0, lanes...)
	if r.Once {
		p.Then("Copy", c.subject(), plan.NewStep(plan.Main, "Copy what the tap holds to Kafka", job))
		p.Note("The tap goes on filling afterwards. Keep a bridge running, or it overflows.")
	} else {
		p.Then("Copy", c.subject(), plan.NewStep(plan.Main, "Copy to Kafka until stopped", job))
		p.Note("It runs until it is stopped; the tap then holds new messages for the next bridge.")
		p.Note("While it runs it binds and unbinds the tap as the exchange's queues are, within %s.", text.Duration(watchInterval))
	}
	p.Note("Queues keep getting every message. A bridge that crashes repeats some on Kafka, and loses none.")
	p.WayBack = c.units[0].command("rollback")
	return p, nil
}

// chooseBridges refuses what cannot be tapped if it was named, and leaves it out otherwise.
func (c *scene) chooseBridges(p *plan.Plan) error {
	var kept []*unit
	var skipped []plan.Object
	for _, u := range c.units {
		why := untappable(u)
		undecided := slices.ContainsFunc(u.members, func(x *Exchange) bool { return x.Verdict == NeedsDecision && !u.has(x.Name) })
		switch {
		case why != "" && len(c.Exchanges) > 0:
			return plan.BadInput("%s cannot be bridged: %s", u.label(), why)
		case why == "" && (!undecided || len(c.Exchanges) > 0):
			kept = append(kept, u)
		case !u.retired():
			skipped = append(skipped, plan.Object{Vhost: u.Vhost, Name: cmp.Or(u.Name, DefaultExchange), Detail: cmp.Or(why, "it needs a decision")})
		}
	}
	if c.units = kept; len(kept) == 0 {
		return plan.BadInput("no exchange is ready to be bridged; `warren kafka plan` says what each needs")
	}
	p.Flag(plan.Check{ID: "kafka-left-out", Verdict: plan.Warn, Summary: some(skipped, "exchange", "is", "are") + " left out"}, skipped)
	return nil
}

func untappable(u *unit) string {
	switch {
	case u.Saved != nil:
		return "it is retired; " + u.command("rollback") + " brings it back"
	case u.isDefault():
		return "the default exchange takes no bindings; move each of its queues with `warren kafka cut QUEUE`"
	case slices.ContainsFunc(u.members, func(x *Exchange) bool { return x.table.RoutesAs == "" }):
		return "a plugin routes for it, and a tap could take messages from its queues; switch its clients directly"
	case len(u.allTopics()) == 0:
		return "no binding leads to a queue, so it has no topic; give it one in the map file if it needs one"
	}
	return ""
}

// extended is the unit's record with every member's routes, and with where Kafka is.
func (c *scene) extended(u *unit) move {
	m := *u.move
	m.Exchanges = maps.Clone(m.Exchanges)
	for _, x := range u.members {
		m.Exchanges[x.Name] = x.Routes
	}
	m.Brokers, m.TLS, m.KafkaID = c.Kafka.Brokers, c.Kafka.TLS, c.o.Kafka.ClusterID
	if m.GapAt.IsZero() && c.hasGap(u) {
		m.GapAt = c.o.Now
	}
	return m
}

// tapSteps makes whatever part of the tap is missing. The record comes first, so that a rollback finds the rest.
func (c *scene) tapSteps(p *plan.Plan, u *unit, m move) []plan.Step {
	var todo []plan.Step
	if !m.bridged() || !sameRecord(m, *u.move) {
		todo = append(todo, c.save(m, "Record the topics of "+u.label()))
	}
	tap, gap := c.tapQueues(u)
	todo = append(todo, c.shield(p, u, tap, gap)...)
	for _, q := range []cluster.Queue{gap, tap} {
		if !c.exists(q.QueueID) {
			todo = append(todo, steps.DeclareQueue(plan.Main, q))
		}
	}
	signals := u.signals()
	if len(c.bindings[[2]string{u.Vhost, signals.Name}]) == 0 {
		todo = append(todo, steps.DeclareExchange(plan.Main, signals), steps.Bind(plan.Main, cluster.Binding{
			Vhost: u.Vhost, Source: signals.Name, Destination: tap.Name, DestinationType: cluster.ToQueue, RoutingKey: checkpointKey,
		}))
	}
	r := c.retap(u)
	todo = append(todo, c.retapSteps(p, u, r)...)
	if _, bridges := c.depth(tap.QueueID); bridges.Value > 0 {
		p.Check(plan.Check{ID: "kafka-bridge-running", Verdict: plan.Warn, Summary: "A bridge for " + u.label() + " is running already; this one stands by and takes over if it stops"})
	}
	if !m.bridged() {
		m.BridgedAt = c.o.Now
		todo = append(todo, c.save(m, "Record that "+u.label()+" is bridged"))
		p.Changes = append(p.Changes, plan.Change{Subject: u.label(), Before: "RabbitMQ only", After: fmt.Sprintf("also to %s, through a tap of at most %s or %s",
			text.Count(len(u.allTopics()), "topic"), text.Count(tap.Arguments.Int("x-max-length").Value, "message"), text.Bytes(tap.Arguments.Int("x-max-length-bytes").Value))})
	} else if len(r.add) > 0 {
		p.Changes = append(p.Changes, plan.Change{Subject: u.label(), Before: text.Count(len(r.add), "binding") + " not tapped", After: "all tapped"})
	}
	return todo
}

// tapQueues defines the tap, which drops its oldest message rather than fail a publisher, and the queue that gets what it drops.
func (c *scene) tapQueues(u *unit) (tap, gap cluster.Queue) {
	gap = cluster.Queue{QueueID: u.gap(), Type: cluster.Quorum, Durable: true, Arguments: cluster.Table{
		"x-max-length": 1, "x-overflow": cluster.DropHead, "x-delivery-limit": tapDeliveries,
	}}
	if existing, ok := c.s.Queue(u.tap()); ok {
		return *existing, gap
	}
	return cluster.Queue{QueueID: u.tap(), Type: cluster.Quorum, Durable: true, Arguments: cluster.Table{
		"x-max-length": cmp.Or(c.TapMessages, DefaultTapMessages), "x-max-length-bytes": cmp.Or(c.TapBytes, DefaultTapBytes),
		"x-overflow": cluster.DropHead, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": gap.Name,
		"x-delivery-limit": tapDeliveries, "x-single-active-consumer": true,
	}}, gap
}

// shield outranks any policy that would reach the move's queues: on a quorum queue, a policy's overflow beats the argument.
func (c *scene) shield(p *plan.Plan, u *unit, tap, gap cluster.Queue) []plan.Step {
	policies := c.s.CompilePolicies()
	next := &cluster.Policy{
		Vhost: u.Vhost, Name: u.policyName(), ApplyTo: "queues", Definition: cluster.Table{"overflow": cluster.DropHead},
		Pattern: "^" + regexp.QuoteMeta(ownPrefix) + `.*\.` + u.id() + "$",
	}
	reached := false
	for _, id := range []cluster.QueueID{tap.QueueID, gap.QueueID, u.parking()} {
		applied := policies.ForQueue(id, cluster.Quorum)
		if winner := applied.Policy; winner != nil && (winner.Name != next.Name || len(applied.Tied) > 0) {
			reached, next.Priority = true, max(next.Priority, winner.Priority+1)
		}
		if op := applied.Operator; op != nil && id == tap.QueueID {
			if cmp.Or(op.Definition.Text("overflow"), cluster.DropHead) == cluster.RejectPublish || op.Definition.Has("expires") || op.Definition.Has("message-ttl") {
				p.Check(plan.Check{
					ID: "kafka-tap-policy", Verdict: plan.Block, Objects: []plan.Object{plan.About(id, "operator policy %s", op.Name)},
					Summary: "An operator policy would make the tap fail publishers, or expire it or its messages",
					Remedy:  "exclude queues that start with " + ownPrefix + " from that policy",
				})
			}
		}
	}
	if !reached {
		return nil
	}
	return []plan.Step{steps.SetPolicy(plan.Main, c.ownPolicy(u), next)}
}

func (c *scene) ownPolicy(u *unit) *cluster.Policy {
	if i := slices.IndexFunc(c.s.Policies, func(p cluster.Policy) bool { return p.Vhost == u.Vhost && p.Name == u.policyName() && !p.Operator }); i >= 0 {
		return &c.s.Policies[i]
	}
	return nil
}

func (c *scene) checkCompaction(p *plan.Plan, topics []string) {
	var lossy []plan.Object
	for _, name := range topics {
		if compacted(c.o.Kafka.Topics[name]) {
			lossy = append(lossy, plan.Object{Name: name})
		}
	}
	p.Flag(plan.Check{
		ID: "kafka-compacted", Verdict: plan.Block, Summary: some(lossy, "topic", "is", "are") + " compacted, and would keep only the last message of each key",
		Remedy: "set cleanup.policy to delete, or choose another topic in the map file",
	}, lossy)
}
