package migrate

import (
	"context"
	"errors"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/transfer"
)

// moveBacklog moves what one queue holds, unless its consumers are the only ones that could use it.
type moveBacklog struct {
	Guard guard         `json:"leg"`
	Move  transfer.Move `json:"move"`
	// Always moves whoever consumes the queue.
	Always bool `json:"always,omitzero"`
	// OnlyIf skips the step unless the source is of this type.
	OnlyIf cluster.QueueType `json:"only_if,omitempty"`
	// Renew is for a destination that expires when unused.
	Renew bool `json:"renew,omitzero"`
}

func (moveBacklog) Kind() string { return "migrate-backlog" }

func (s moveBacklog) Run(ctx context.Context, env *run.Env) error {
	defer s.Move.KeepCounting(env)()
	from, to := s.Move.From, s.Move.To
	if is, err := isOfType(ctx, env, from, s.OnlyIf); !is {
		return err
	}
	return record.During(ctx, env, s.Guard, func(ctx context.Context) error {
		there := env.Cluster(s.Move.ToRole)
		move := func() error {
			if s.Renew {
				if err := renew(ctx, there, to); err != nil {
					return err
				}
			}
			return s.Move.Run(ctx, env)
		}
		if s.Always {
			return move()
		}
		leaving, err := env.Glance(ctx, from)
		if err != nil || leaving.Ready == cluster.Known[int64](0) {
			return err
		}
		arriving, err := there.Glance(ctx, to)
		if err != nil {
			return err
		}
		if leaving.Consumers.Value > 0 && arriving.Consumers.Value == 0 {
			env.Note("The backlog of %s stays with its consumers until %s has one", from, to)
			return nil
		}
		if err = move(); s.Move.Celery != nil && errors.Is(err, run.ErrRefused) {
			return nil // a new worker may still be declaring the delay levels; the step that follows waits for that
		}
		return err
	})
}
