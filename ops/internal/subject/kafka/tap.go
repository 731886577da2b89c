package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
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

// stallLimit is how long a flush waits for a bridge that gets no nearer to its checkpoint.
const stallLimit = 2 * time.Minute

// flushTap returns when Kafka has all that the tap held at its start. Under traffic the
// tap is never empty, so it sends a checkpoint through. If no bridge answers, it is the bridge.
type flushTap struct {
	Kafka config.Kafka `json:"kafka"`
	Move  moveRecord   `json:"move"`
}

func (flushTap) Kind() string { return "kafka-flush-tap" }

func (s flushTap) Run(ctx context.Context, env *run.Env) error {
	rabbit, err := env.AMQP(ctx, s.Move.Vhost)
	if err != nil {
		return err
	}
	b := &bridge{moveRecord: &s.Move, env: env, kafka: s.Kafka, rabbit: rabbit, report: func(status mover.Status) {
		env.Progress("copying, as no bridge is running", plan.Progress{
			Done: status.Moved, Total: status.Moved + status.Remaining.Value, Unit: "message", Rate: status.Rate,
		})
	}}
	return b.flush(ctx)
}

func (b *bridge) flush(ctx context.Context) error {
	depth, err := b.rabbit.Count(ctx, b.tapQueue().Name)
	if err != nil {
		return err
	}
	if depth.Consumers > 0 {
		if err := b.askOther(ctx); !errors.Is(err, errNoBridge) {
			return err
		}
	}
	return b.copy(ctx, false)
}

var errNoBridge = errors.New("no bridge is running")

func (b *bridge) askOther(ctx context.Context) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	go func() { giveUp(b.watchOther(ctx)) }()
	to := amqp.Route{Exchange: b.signals().Name, Key: checkpointKey}
	err := b.rabbit.Ask(ctx, to, ownPrefix+"reply."+rand.Text(), amqp.Content{DeliveryMode: amqp.Persistent})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// watchOther returns when there is no more point in waiting for an answer.
func (b *bridge) watchOther(ctx context.Context) error {
	var acked int64
	// A bridge resubscribes now and then, so one reading without a consumer proves nothing.
	for absent, advanced := 0, time.Now(); absent < 2; {
		if err := run.Pause(ctx, time.Second); err != nil {
			return err
		}
		depth, err := b.rabbit.Count(ctx, b.tapQueue().Name)
		if absent++; err != nil || depth.Consumers > 0 {
			absent = 0
		}
		if detail, err := b.env.Broker.Detail(ctx, b.tapQueue()); err == nil && detail.Flow.Ack.Total.Value != acked {
			acked, advanced = detail.Flow.Ack.Total.Value, time.Now()
		}
		if time.Since(advanced) > b.env.Limit(stallLimit) {
			return text.Fail(run.ErrTimedOut,
				"the bridge of %s is connected but copies nothing; see what it says, then repeat this command", b.label())
		}
		b.env.Progress("waiting for the bridge", plan.Progress{Total: depth.Ready, Unit: "message", Waiting: true})
	}
	return errNoBridge
}

// deleteTap removes a move's own queues, whether or not a bridge still reads them. Its exchanges no longer feed them.
type deleteTap struct {
	Move moveRecord `json:"move"`
	// GapKnown is false when the plan saw no gap, and so nobody has accepted one.
	GapKnown bool `json:"gap_known"`
}

func (deleteTap) Kind() string { return "kafka-delete-tap" }

func (s deleteTap) Done(ctx context.Context, env *run.Env) (gone bool, err error) {
	if gone, err = (steps.Deletion{QueueID: s.Move.tapQueue()}).Done(ctx, env); !gone {
		return false, err
	}
	return steps.Deletion{QueueID: s.Move.gapQueue()}.Done(ctx, env)
}

func (s deleteTap) Do(ctx context.Context, env *run.Env) error {
	rabbit, err := env.AMQP(ctx, s.Move.Vhost)
	if err != nil {
		return err
	}
	dropped, err := rabbit.Count(ctx, s.Move.gapQueue().Name)
	if err != nil && !errors.Is(err, amqp.ErrNoQueue) {
		return fmt.Errorf("cannot see whether the tap has dropped messages: %w", err)
	}
	if dropped.Ready > 0 && !s.GapKnown {
		return run.Refuse("the tap has dropped messages since this plan was made; repeat the command to see the gap")
	}
	for _, id := range []cluster.QueueID{s.Move.tapQueue(), s.Move.gapQueue()} {
		if err := steps.RemoveQueue(ctx, env, id, steps.Whatever); err != nil {
			return err
		}
	}
	if err = steps.RemoveQueue(ctx, env, s.Move.parkingQueue(), 0); errors.Is(err, run.ErrRefused) {
		env.Warn("The queue of messages that Kafka would not take stays: %s", text.Error(err))
		return nil
	}
	return err
}

func (t *tap) status() *TapStatus {
	if t.queue == nil {
		return nil
	}
	limits := t.move.rabbit.CompilePolicies().Settings(t.queue)
	status := &TapStatus{
		Queue: t.id.Name, Limit: limits.MaxLength.Value,
		Messages: t.messages, Bridges: t.bridges, Gap: t.gap, Parked: t.parked.Value,
	}
	d, ok := t.move.rabbit.Detail(t.id)
	if !ok || !t.messages.Known || d.Flow.Publish.Rate.Value <= 0 {
		return status
	}
	growth, copied := d.Flow.Publish.Rate.Value, d.Flow.Ack.Rate.Value
	lagging := t.bridges.Value > 0 && growth > copied && d.Ready.Value > 0
	if lagging {
		growth -= copied
	}
	status.Filling, status.FullIn = lagging || t.bridges.Value == 0, cluster.Known(int64(room(d, limits)/growth))
	return status
}

// room is how many more messages a queue takes, if they are as large as those that it has.
func room(d *cluster.QueueDetail, limits cluster.Settings) float64 {
	messages, size := float64(d.Messages.Value), float64(d.Bytes.Value)
	room := float64(limits.MaxLength.Value) - messages
	if size > 0 && messages > 0 && limits.MaxBytes.Known {
		room = min(room, (float64(limits.MaxBytes.Value)-size)/(size/messages))
	}
	return max(room, 0)
}
