package migrate

import (
	"cmp"
	"context"
	"errors"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/run"
	"github.com/warren/warren/ops/internal/transfer"
)

// drain moves what one queue holds, unless its consumers are the only ones that could use it.
type drain struct {
	Leg  leg           `json:"leg"`
	Move transfer.Move `json:"move"`
	// Always moves whoever consumes the queue.
	Always bool `json:"always,omitzero"`
	// OnlyIf skips the step unless the source is of this type.
	OnlyIf cluster.QueueType `json:"only_if,omitempty"`
}

func (drain) Kind() string { return "migrate-backlog" }

// mayMove keeps a backlog with the only consumers that it has.
func mayMove(leaving, arriving int64) bool { return leaving == 0 || arriving > 0 }

func (s drain) Run(ctx context.Context, env *run.Env) error {
	from, to := s.Move.From, s.Move.To
	if is, err := isOfType(ctx, env, from, s.OnlyIf); !is {
		return err
	}
	return s.Leg.during(ctx, env, func(ctx context.Context) error {
		if s.Always {
			return s.Move.Run(ctx, env)
		}
		leaving, err := count(ctx, env.Conn, from.Vhost, from.Name)
		if err != nil || leaving[from.Name].Ready == 0 {
			return err
		}
		arriving, err := count(ctx, cmp.Or(env.Cluster(s.Move.ToRole), env.Conn), to.Vhost, to.Name)
		if err != nil {
			return err
		}
		if !mayMove(leaving[from.Name].Consumers, arriving[to.Name].Consumers) {
			env.Note("The backlog of %s stays with its consumers until %s has one", from, to)
			return nil
		}
		if err = s.Move.Run(ctx, env); s.Move.Celery != nil && errors.Is(err, run.ErrRefused) {
			return nil // a new worker may still be declaring the delay levels; the step that follows waits for that
		}
		return err
	})
}
