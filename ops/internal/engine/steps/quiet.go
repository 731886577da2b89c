package steps

import (
	"context"
	"errors"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Goal is what a Quiet waits for. A queue that does not exist has reached each.
type Goal string

const (
	// NoConsumers also means that the queue has all its messages back.
	NoConsumers Goal = "no-consumers"
	// NoneReady is for a reader that may come and go, such as a shovel.
	NoneReady Goal = "none-ready"
	// Delivered is no ready message, or no consumer to take one.
	Delivered Goal = "delivered"
	// Acknowledged is Delivered with nothing unacknowledged, which only the statistics show, and so takes seconds.
	Acknowledged Goal = "acknowledged"
)

// Quiet waits for the clients of some queues to finish. As a step it refuses when its time is up.
// A step with something else to say then calls Await.
type Quiet struct {
	Vhost  string        `json:"vhost"`
	Queues []string      `json:"queues"`
	Until  Goal          `json:"until"`
	Limit  time.Duration `json:"limit"`
	// Patient waits another Limit for as long as each has brought the backlog to a new low.
	Patient bool `json:"patient,omitzero"`
}

// Backlog is what the queues of a Quiet had in all at the last look.
type Backlog struct {
	Messages, Consumers int64
	// Busy is one that had not reached the goal.
	Busy cluster.QueueID
}

func (Quiet) Kind() string { return "await-quiet" }

func (s Quiet) Run(ctx context.Context, env *run.Env) error {
	_, err := s.Require(ctx, env)
	return err
}

// Require is Run for a step that needs the backlog.
func (s Quiet) Require(ctx context.Context, env *run.Env) (Backlog, error) {
	left, err := s.Await(ctx, env, env.Conn)
	if errors.Is(err, run.ErrTimedOut) && left.Consumers > 0 {
		err = run.Refuse("%s on %s still has %s; stop them, and run this again",
			left.Busy, env.Access.Name, text.Count(left.Consumers, "consumer"))
	}
	return left, err
}

// Await waits on any of the run's clusters, and shows its progress. It fails with run.ErrTimedOut.
func (s Quiet) Await(ctx context.Context, env *run.Env, conn *run.Conn) (left Backlog, err error) {
	if err := conn.Broker.ConfirmIdentity(ctx); err != nil {
		return left, err
	}
	endpoint, err := conn.AMQP(ctx, s.Vhost)
	if err != nil {
		return left, err
	}
	w := quietWatch{Quiet: s, conn: conn, endpoint: endpoint, lastReady: time.Now()}
	what := "the consumers of " + text.List(s.Queues, 3)
	var most, least int64
	for looked, fell := false, true; fell; {
		fell = false
		err = env.Until(ctx, s.Limit, what, func(ctx context.Context) (bool, error) {
			now, err := w.look(ctx)
			if err != nil {
				return false, err
			}
			if !looked || now.Messages < least {
				fell, least = looked, now.Messages
			}
			left, most, looked = now, max(most, now.Messages), true
			if left.Busy.Name != "" {
				env.Progress("waiting for "+what, plan.Progress{Done: most - left.Messages, Total: most, Unit: "message"})
			}
			return left.Busy.Name == "", nil
		})
		fell = fell && s.Patient && errors.Is(err, run.ErrTimedOut)
	}
	return left, err
}

type quietWatch struct {
	Quiet
	conn      *run.Conn
	endpoint  amqp.Endpoint
	lastReady time.Time
}

func (w *quietWatch) look(ctx context.Context) (left Backlog, err error) {
	depths, failure := w.endpoint.CountAll(ctx, w.Queues...)
	if failure != nil && !errors.Is(failure, amqp.ErrNoQueue) {
		return left, failure
	}
	for _, name := range w.Queues {
		depth, counted := depths[name]
		if !counted { // the first failure can hide another
			if depth, err = w.endpoint.Count(ctx, name); err != nil && !errors.Is(err, amqp.ErrNoQueue) {
				return left, err
			}
		}
		id, busy := cluster.QueueID{Vhost: w.Vhost, Name: name}, w.Until.busy(depth)
		if w.Until == Acknowledged && depth.Consumers > 0 {
			detail, err := w.conn.Broker.Detail(ctx, id)
			if busy || err != nil {
				w.lastReady = time.Now()
			}
			if err != nil {
				return left, err
			}
			left.Messages += detail.Unacked.Value
			busy = detail.Unacked.Value > 0 || time.Since(w.lastReady) <= cluster.StatisticsLag
		}
		if left.Messages, left.Consumers = left.Messages+depth.Ready, left.Consumers+depth.Consumers; busy {
			left.Busy = id
		}
	}
	return left, nil
}

func (g Goal) busy(d amqp.Depth) bool {
	switch g {
	case NoneReady:
		return d.Ready > 0
	case Delivered, Acknowledged:
		return d.Ready > 0 && d.Consumers > 0
	}
	return d.Consumers > 0
}
