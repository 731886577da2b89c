// Package transfer puts moves of messages in plans: the checks of both ends, and the steps that run the mover.
package transfer

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/celery"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func init() { run.Register[Move]() }

// AtOnce is how many queues a job should move at once. Most of a move's time over a distant link is spent waiting, and
// those that go through warren take turns.
const AtOnce = 32

// Move is the step that moves a queue's messages to another queue: until it is
// empty, up to a limit, or following it. The step's role is the source's.
type Move struct {
	From cluster.QueueID `json:"from"`
	To   cluster.QueueID `json:"to"`
	// ToRole is the destination's cluster. Empty is the source's.
	ToRole plan.Role `json:"to_role,omitempty"`

	Only Selection `json:"only,omitzero"`

	Limit  int64   `json:"limit,omitzero"`
	Rate   float64 `json:"rate,omitzero"`
	Follow bool    `json:"follow,omitzero"`
	// Parking replaces the default name of the parking queue.
	Parking string `json:"parking,omitempty"`

	// Keep is for a destination in which messages only wait for warren: their expirations are
	// suspended until the next move.
	Keep bool `json:"keep,omitzero"`
	// Succeeds is for a destination that takes the source's place, so that what was aside stays so.
	Succeeds bool `json:"succeeds,omitzero"`

	// Celery sends tasks that are not yet due through the destination's delay levels.
	Celery *celery.Target `json:"celery,omitempty"`
	// StopAtETA ends a move into a quorum queue at a Celery task that is not yet due.
	StopAtETA bool `json:"stop_at_eta,omitzero"`
	// Standalone is for a move that is the whole job. To be stopped is then a
	// follower's proper end, and what other consumers hold counts as remaining.
	Standalone bool `json:"standalone,omitzero"`
	// Quiet leaves the note on delayed tasks out, for a move that is repeated many times.
	Quiet bool `json:"quiet,omitzero"`
}

func (Move) Kind() string { return "move-messages" }

// Step makes the step, with no way back: add one with UndoneBy.
func (m Move) Step(role plan.Role) plan.Step {
	what := "Move " + m.Only.Of(m.From)
	switch {
	case m.Limit > 0 && !m.Only.IsZero():
		what = fmt.Sprintf("Move up to %s of %s", text.Number(m.Limit), m.Only.Of(m.From))
	case m.Limit > 0:
		what = fmt.Sprintf("Move up to %s from %s", text.Count(m.Limit, "message"), m.From)
	case m.Follow:
		what = "Keep moving the messages of " + m.From.String()
	}
	where := " to " + m.To.String()
	if m.ToRole != "" && m.ToRole != role {
		where += " on the " + string(m.ToRole) + " cluster"
	}
	return plan.NewStep(role, what+where, m)
}

// most is how many messages it takes at most, or 0 for any number.
func (m Move) most() int64 {
	if chosen := m.Only.most(); chosen > 0 {
		return min(cmp.Or(m.Limit, chosen), chosen)
	}
	return m.Limit
}

func (m Move) parking() cluster.QueueID {
	return cluster.QueueID{Vhost: m.From.Vhost, Name: cmp.Or(m.Parking, mover.ParkingQueue(m.From.Name))}
}

// Run moves the messages, judging the destination as it is now.
func (m Move) Run(ctx context.Context, env *run.Env) error {
	if m.Succeeds && m.ToRole == "" && (handOver{m.From, m.To}).key() != "" {
		return m.inOrder(ctx, env)
	}
	return m.move(ctx, env)
}

// KeepCounting spares each count of either end a connection of its own, until release.
func (m Move) KeepCounting(env *run.Env) (release func()) {
	_, here := env.Counter(m.From.Vhost)
	_, there := env.Cluster(m.ToRole).Counter(m.To.Vhost)
	return func() { here(); there() }
}

func (m Move) move(ctx context.Context, env *run.Env) (err error) {
	defer m.KeepCounting(env)()
	to := Destination{Conn: env.Cluster(m.ToRole), Vhost: m.To.Vhost, move: &m}
	if to.Conn == env.Conn && leftover(ctx, env, m.To).DestinationQueue == m.From.Name { // it would send them back
		if err := awaitLeftover(ctx, env, m.To); err != nil {
			return err
		}
	}
	if to.queue, err = newBalance(ctx, to.Conn, m.To); err != nil {
		return err
	}
	job, err := m.job(ctx, env, to.queue)
	if err != nil {
		return err
	}
	began := time.Now()
	var status mover.Status
	if m.Only.IsZero() {
		status, err = Deliver(ctx, env, m.From, to, job)
	} else {
		status, err = Choose(ctx, env, m.From, &m.Only, &to, job)
	}
	stopped := run.Stopped(ctx, err)
	if m.Standalone && (err == nil || stopped) {
		env.Note("%s", summary(status, time.Since(began)))
	}
	if delayed := status.Labels[celery.Delayed]; m.Celery != nil {
		env.Count("delayed", delayed)
		if delayed > 0 && !m.Quiet {
			env.Note("%s for %s went into the delay levels, to arrive when due", text.Count(delayed, "task"), m.To)
		}
	}
	switch {
	case m.Standalone && m.Follow && stopped:
		return nil
	case !m.Standalone, err != nil:
		return err
	}
	return m.reportHeld(ctx, env, status)
}

func (m Move) job(ctx context.Context, env *run.Env, to *balance) (job mover.Job, err error) {
	job = mover.Job{
		Source: mover.Source{Parking: m.Parking}, To: m.To.String(), Transform: mover.ToQueue(m.To.Name),
		Limit: m.Limit, Rate: m.Rate, Follow: m.Follow,
	}
	if to.conn != env.Conn {
		job.To += " on " + to.conn.Access.Name
	}
	job.CanFill = func(ctx context.Context, _ string) bool { return canFill(ctx, to.conn, m.To) }

	switch {
	case m.Celery != nil:
		job.Transform, err = m.delay(ctx, to.conn)
	case m.Keep:
		job.Transform = mover.Keep(job.Transform)
	case m.StopAtETA && to.Type == cluster.Quorum:
		job.Transform = celery.StopAtETA(job.Transform, time.Now)
	}
	if to.Type == cluster.Stream {
		job.Transform = parkNested(job.Transform)
	}
	if m.Succeeds {
		job.Transform = mover.KeepAsItIs(job.Transform)
	}
	if err == nil && to.Type != cluster.Stream && to.Overflow == cluster.DropHead && !dropsAccepted(env.Plan, m.To) {
		err = m.guardLimits(ctx, env, &job, to)
	}
	return job, err
}

func (m Move) delay(ctx context.Context, conn *run.Conn) (mover.Transform, error) {
	s, err := steps.Observe(ctx, conn, m.To.Vhost, celery.Parts...)
	if err != nil {
		return nil, err
	}
	topology := celery.NewTopology(s, m.To.Vhost, m.Celery.Prefix)
	if faults := topology.Faults(); len(faults) > 0 {
		return nil, run.Refuse("Celery's delay levels in vhost %q are not sound; %s: %s",
			m.To.Vhost, faults[0].Name, faults[0].Problem)
	}
	target, problem := topology.Resolve(m.To.Name, m.Celery.Key)
	if problem != nil {
		return nil, run.Refuse("delayed tasks would not reach exactly %s: %w", m.To, problem)
	}
	return celery.Delay(topology.Router, m.To, target, time.Now), nil
}

// reportHeld tells of what the mover cannot see: what other clients hold, as Celery's workers do every
// ETA task, and dead letters.
func (m Move) reportHeld(ctx context.Context, env *run.Env, status mover.Status) error {
	h, err := env.Holdings(ctx, m.From)
	if _, err := broker.Found(err); err != nil {
		return err
	}
	env.Count("remaining", h.Unacked.Value+h.Held.Value)
	if n := h.Unacked.Value + h.Held.Value; n > 0 && status.Taken() != cmp.Or(m.Limit, -1) {
		env.Conclude("Moved %s, and left %s in %s that no move can take now", text.Count(status.Moved, "message"),
			text.Number(n), m.From)
	}
	if n := h.Held.Value; n > 0 {
		env.Warn("%s still holds %s being dead-lettered or delayed, which no move can take; see `warren why`",
			m.From, text.Count(n, "message"))
	}
	if h.Consumers.Value+h.Unacked.Value == 0 {
		return nil
	}
	said := fmt.Sprintf("%s still has %s, holding %s unacknowledged",
		m.From, text.Count(max(h.Consumers.Value, 1), "consumer"), cluster.Amount(h.Unacked, "message"))
	if m.Celery != nil && status.Taken() != cmp.Or(m.Limit, -1) {
		return text.Fail(run.ErrWaiting,
			"%s. Old workers give their ETA tasks back when they stop: stop them, and run this again", said)
	}
	env.Warn("%s", said)
	return nil
}
