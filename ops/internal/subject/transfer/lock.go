package transfer

import (
	"context"
	"errors"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/run"
)

// lettingGo is how long the broker gets to notice that a killed warren has gone.
const lettingGo = 3 * time.Second

// lock keeps other warrens from some work on a queue, and refuses if one is at it.
func lock(ctx context.Context, env *run.Env, queue cluster.QueueID, name string) (unlock func(), err error) {
	endpoint, err := Endpoint(ctx, env.Conn, queue.Vhost)
	if err != nil {
		return nil, err
	}
	_ = env.Until(ctx, lettingGo, "the lock", func(ctx context.Context) (bool, error) {
		unlock, err = endpoint.Lock(ctx, name)
		return !errors.Is(err, amqp.ErrLocked), nil
	})
	if errors.Is(err, amqp.ErrLocked) {
		return nil, run.Refuse("another warren is taking messages out of %s; wait until it has finished", queue)
	}
	return unlock, err
}
