package dr

import (
	"context"
	"errors"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	// idleLimit covers a closed consumer, or a dead link, that the queue has not noticed yet.
	idleLimit = 45 * time.Second
	// roomLimit is how long a move waits for consumers to make room in a full queue.
	roomLimit = 30 * time.Second
)

// awaitIdle returns a queue's depth once it has no consumer, and so has all its messages back. An absent queue is empty.
func awaitIdle(ctx context.Context, env *run.Env, id cluster.QueueID) (ready int64, err error) {
	endpoint, err := transfer.Endpoint(ctx, env.Conn, id.Vhost)
	if err != nil {
		return 0, err
	}
	var depth amqp.Depth
	err = env.Until(ctx, idleLimit, "the consumers of "+id.String()+" to go", func(ctx context.Context) (_ bool, err error) {
		if depth, err = endpoint.Count(ctx, id.Name); errors.Is(err, amqp.ErrNoQueue) {
			return true, nil
		}
		return depth.Consumers == 0, err
	})
	if errors.Is(err, run.ErrTimedOut) && depth.Consumers > 0 {
		return 0, run.Refuse("%s on %s still has %s; stop them, and run this again", id, env.Access.Name, text.Count(depth.Consumers, "consumer"))
	}
	return depth.Ready, err
}

// setAside empties a queue into another beside it, which is declared only if there is something to keep.
type setAside struct {
	guard
	From string `json:"from"`
	To   string `json:"to"`
	Tell string `json:"tell"`
}

func (setAside) Kind() string { return "dr-set-aside" }

func (s setAside) Run(ctx context.Context, env *run.Env) error {
	if err := s.holds(ctx, env.Conn); err != nil {
		return err
	}
	from, to := cluster.QueueID{Vhost: s.Vhost, Name: s.From}, cluster.QueueID{Vhost: s.Vhost, Name: s.To}
	ready, err := awaitIdle(ctx, env, from)
	if err != nil || ready == 0 {
		return err
	}
	if err := env.Do(ctx, steps.Shelter(env.Role(), to)); err != nil {
		return err
	}
	status, err := transfer.Deliver(ctx, env, from, transfer.Destination{Conn: env.Conn, Vhost: s.Vhost}, mover.Job{To: to.String(), Transform: mover.Keep(mover.ToQueue(s.To))})
	env.Count("moved", -status.Moved)
	if env.Count("set_aside", status.Moved); status.Moved > 0 && s.Tell != "" {
		env.Note("Set aside %s in %s on %s: %s", text.Count(status.Moved, "message"), to, env.Access.Name, s.Tell)
	}
	return err
}

// handOver moves all the messages of a queue that nobody else may consume, to one that may have room for only a part at a time.
type handOver struct {
	guard
	From   cluster.QueueID `json:"from"`
	To     cluster.QueueID `json:"to"`
	ToRole plan.Role       `json:"to_role"`
	// Early is for before clients are let in. What cannot be moved then is left for a later step.
	Early bool `json:"early,omitzero"`
}

func (handOver) Kind() string { return "dr-hand-over" }

func (s handOver) Run(ctx context.Context, env *run.Env) error {
	if err := errors.Join(s.holds(ctx, env.Conn), s.holds(ctx, env.Cluster(s.ToRole))); err != nil {
		return err
	}
	least, since := int64(-1), time.Now()
	for {
		ready, err := awaitIdle(ctx, env, s.From)
		if err == nil && ready > 0 {
			err = transfer.Move{From: s.From, To: s.To, ToRole: s.ToRole, Succeeds: !asideName.MatchString(s.From.Name)}.Run(ctx, env)
		}
		if least < 0 || ready < least {
			least, since = ready, time.Now()
		}
		switch full := errors.Is(err, mover.ErrFull) || errors.Is(err, amqp.ErrRejected); {
		case err == nil || ctx.Err() != nil:
			return err
		case s.Early:
			env.Note("Some of %s must wait until clients are let in: %s", s.From, text.Error(err))
			return nil
		case !full:
			return err
		case time.Since(since) > env.Limit(roomLimit):
			return run.Mark(run.ErrWaiting, "%s on %s is full, so messages wait in %s on %s; once its consumers have made room, finish with `warren resume`",
				s.To, env.Cluster(s.ToRole).Access.Name, s.From.Name, env.Access.Name)
		}
		if err := run.Pause(ctx, time.Second); err != nil {
			return err
		}
	}
}
