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

// idle waits until some queues have no consumer, and so have all their messages back.
func idle(vhost string, queues ...string) steps.Quiet {
	return steps.Quiet{Vhost: vhost, Queues: queues, Until: steps.NoConsumers, Limit: idleLimit}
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
	to := s.id(s.To)
	if left, err := idle(s.Vhost, s.From).Require(ctx, env); err != nil || left.Messages == 0 {
		return err
	}
	if err := env.Do(ctx, steps.Shelter(env.Role(), to)); err != nil {
		return err
	}
	status, err := transfer.Deliver(ctx, env, s.id(s.From), transfer.Destination{Conn: env.Conn, Vhost: s.Vhost},
		mover.Job{To: to.String(), Transform: mover.Keep(mover.ToQueue(s.To))})
	env.Count("moved", -status.Moved)
	if env.Count("set_aside", status.Moved); status.Moved > 0 && s.Tell != "" {
		env.Note("Set aside %s in %s on %s: %s", text.Count(status.Moved, "message"), to, env.Access.Name, s.Tell)
	}
	return err
}

// moveQueue empties a queue that nobody else may consume into one that may have room for only a part at a time.
type moveQueue struct {
	guard
	From   cluster.QueueID `json:"from"`
	To     cluster.QueueID `json:"to"`
	ToRole plan.Role       `json:"to_role"`
	// Early is for before clients are let in. What cannot be moved then is left for a later step.
	Early bool `json:"early,omitzero"`
}

func (moveQueue) Kind() string { return "dr-hand-over" }

func (s moveQueue) Run(ctx context.Context, env *run.Env) error {
	if err := errors.Join(s.holds(ctx, env.Conn), s.holds(ctx, env.Cluster(s.ToRole))); err != nil {
		return err
	}
	least, since := int64(-1), time.Now()
	for {
		left, err := idle(s.From.Vhost, s.From.Name).Require(ctx, env)
		if err == nil && left.Messages > 0 {
			succeeds := !asidePattern.MatchString(s.From.Name)
			err = transfer.Move{From: s.From, To: s.To, ToRole: s.ToRole, Succeeds: succeeds}.Run(ctx, env)
		}
		if least < 0 || left.Messages < least {
			least, since = left.Messages, time.Now()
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
			return run.Mark(run.ErrWaiting,
				"%s on %s is full, so messages wait in %s on %s; once its consumers have made room, finish with `warren resume`",
				s.To, env.Cluster(s.ToRole).Access.Name, s.From.Name, env.Access.Name)
		}
		if err := run.Pause(ctx, time.Second); err != nil {
			return err
		}
	}
}
