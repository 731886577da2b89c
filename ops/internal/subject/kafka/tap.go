package kafka

import (
	"regexp"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
)

// tapDeliveries stands for "no limit", which 3.13 and 4.x spell in ways that are fatal to each other.
const tapDeliveries = 1_000_000

// tap is the queue from which a bridge copies one move's messages, and the two beside it.
type tap struct {
	move *move
	id   cluster.QueueID
	// queue is nil while there is no tap.
	queue                     *cluster.Queue
	messages, bridges, parked cluster.Opt[int64]
	// gap is true once it has missed a message: it dropped one, or somebody deleted it.
	gap bool
}

func newTap(m *move) *tap {
	t := &tap{move: m, id: m.tapQueue()}
	t.queue, _ = m.rabbit.Queue(t.id)
	t.messages, t.bridges = m.rabbit.depth(t.id)
	t.parked, _ = m.rabbit.depth(m.parkingQueue())
	dropped, _ := m.rabbit.depth(m.gapQueue())
	t.gap = !m.GapAt.IsZero() || dropped.Value > 0 || m.bridged() && m.Saved == nil && t.queue == nil
	return t
}

// withGap is the move's record, with a gap that is new entered in it.
func (t *tap) withGap() moveRecord {
	next := *t.move.moveRecord
	if t.gap && next.GapAt.IsZero() {
		next.GapAt = t.move.rabbit.now
	}
	return next
}

// definition makes a tap drop its oldest message rather than fail a publisher. One that exists stays as it is.
func (t *tap) definition(messages, mib int64) cluster.Queue {
	const mostMiB = 1 << 30
	if t.queue != nil {
		return *t.queue
	}
	return cluster.Queue{QueueID: t.id, Type: cluster.Quorum, Durable: true, Arguments: cluster.Table{
		"x-max-length": messages, "x-max-length-bytes": min(mib, mostMiB) << 20,
		"x-overflow": cluster.DropHead, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": t.move.gapQueue().Name,
		"x-delivery-limit": tapDeliveries, "x-single-active-consumer": true,
	}}
}

// declare makes whatever part is missing, but for the bindings that it copies.
func (t *tap) declare(p *plan.Plan, definition cluster.Queue) []plan.Step {
	m, todo := t.move, t.outrankPolicies()
	t.checkOperatorPolicy(p, &definition)
	gap := cluster.Queue{QueueID: m.gapQueue(), Type: cluster.Quorum, Durable: true, Arguments: cluster.Table{
		"x-max-length": 1, "x-overflow": cluster.DropHead, "x-delivery-limit": tapDeliveries,
	}}
	for _, q := range []cluster.Queue{gap, definition} {
		if !m.rabbit.exists(q.QueueID) {
			todo = append(todo, steps.DeclareQueue(plan.Main, q))
		}
	}
	if signals := m.signals(); len(m.rabbit.bindingsFrom(m.Vhost, signals.Name)) == 0 {
		todo = append(todo,
			steps.DeclareExchange(plan.Main, signals), steps.Bind(plan.Main, binding(signals.Name, t.id, checkpointKey)))
	}
	return todo
}

// outrankPolicies keeps others' policies off the queues: on a quorum queue, a policy's overflow beats the argument.
func (t *tap) outrankPolicies() []plan.Step {
	m := t.move
	policies, reached := m.rabbit.CompilePolicies(), false
	next := &cluster.Policy{
		Vhost: m.Vhost, Name: m.policyName(), ApplyTo: "queues", Definition: cluster.Table{"overflow": cluster.DropHead},
		Pattern: "^" + regexp.QuoteMeta(ownPrefix) + `.*\.` + m.id() + "$",
	}
	for _, id := range m.ownQueues() {
		applied := policies.ForQueue(id, cluster.Quorum)
		if winner := applied.Policy; winner != nil && (winner.Name != next.Name || len(applied.Tied) > 0) {
			reached, next.Priority = true, max(next.Priority, winner.Priority+1)
		}
	}
	if !reached {
		return nil
	}
	return []plan.Step{steps.SetPolicy(plan.Main, t.policy(), next)}
}

// checkOperatorPolicy judges the one policy that nothing outranks.
func (t *tap) checkOperatorPolicy(p *plan.Plan, definition *cluster.Queue) {
	op := t.move.rabbit.CompilePolicies().ForQueue(t.id, cluster.Quorum).Operator
	if op == nil {
		return
	}
	settings := cluster.CompilePolicies([]cluster.Policy{*op}, t.move.rabbit.Overview.Version).Settings(definition)
	if failsPublishers, expires := steps.TapHazards(settings); failsPublishers || expires {
		flag(p, block, "kafka-tap-policy", []plan.Object{plan.About(t.id, "operator policy %s", op.Name)},
			"An operator policy would make the tap fail publishers, or expire it or its messages",
			t.move.rabbit.AskProvider("exclude queues that start with "+ownPrefix+" from that policy"))
	}
}

func (t *tap) policy() *cluster.Policy {
	return t.move.rabbit.FindPolicy(cluster.PolicyID{Vhost: t.move.Vhost, Name: t.move.policyName()})
}

func (t *tap) flush() []plan.Step {
	if t.queue == nil {
		return nil
	}
	step := flushTap{t.move.kafka.access, *t.move.moveRecord}
	return []plan.Step{newStep(step, "Wait until Kafka has all that the tap holds")}
}

// remove takes away all that a bridge made, but for a parking queue that holds messages.
func (t *tap) remove() []plan.Step {
	m := t.move
	if !m.recorded || m.isDefault() || len(m.recordedTopics()) == 0 {
		return nil
	}
	todo := []plan.Step{
		newStep(deleteTap{*m.moveRecord, t.gap}, "Delete the tap").Final(),
		steps.DeleteExchange(plan.Main, m.signals()),
	}
	if policy := t.policy(); policy != nil {
		todo = append(todo, steps.SetPolicy(plan.Main, policy, nil))
	}
	return todo
}

func (t *tap) checkParked(p *plan.Plan, weight plan.Check) {
	if t.parked != none {
		flag(p, weight, "kafka-parked", []plan.Object{counted(t.move.parkingQueue(), t.parked, "message")},
			"Messages that Kafka would not take are parked, and no group has seen them",
			"raise the topic's max.message.bytes, then run "+t.move.command("bridge")+", which tries them again")
	}
}

func (t *tap) checkGap(p *plan.Plan, check plan.Check) {
	if !t.gap {
		return
	}
	check.ID, check.Summary = "kafka-gap", "The tap of "+t.move.label()+" dropped messages, which never reached Kafka"
	check.Remedy = "have their publishers send them again; a queue that was not yet cut lost nothing"
	for _, cut := range t.move.cuts {
		check.Objects = append(check.Objects, plan.About(cut.queue(), "cut %s", cut.At.Format(timeFormat)))
	}
	if at := t.move.GapAt; !at.IsZero() {
		check.Summary += " (first seen " + at.Format(timeFormat) + ")"
	}
	p.Check(check)
}
