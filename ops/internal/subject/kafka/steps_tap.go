package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/text"
)

// deleteTap removes a move's own queues, whether or not a bridge still reads them. Its exchanges no longer feed them.
type deleteTap struct {
	Move moveRecord `json:"move"`
	// GapKnown is false when the plan saw no gap, and so nobody has accepted one.
	GapKnown bool `json:"gap_known"`
}

func (deleteTap) Kind() string { return "kafka-delete-tap" }

func (s deleteTap) Done(ctx context.Context, env *run.Env) (bool, error) {
	for _, id := range []cluster.QueueID{s.Move.tapQueue(), s.Move.gapQueue()} {
		if _, err := env.Broker.Queue(ctx, id); !errors.Is(err, broker.ErrNotFound) {
			return false, err
		}
	}
	return true, nil
}

func (s deleteTap) Do(ctx context.Context, env *run.Env) error {
	rabbit, err := env.AMQP(ctx, s.Move.Vhost)
	if err != nil {
		return err
	}
	doomed := []cluster.QueueID{s.Move.tapQueue(), s.Move.gapQueue()}
	dropped, err := rabbit.Count(ctx, s.Move.gapQueue().Name)
	if absent(err) != nil {
		return fmt.Errorf("cannot see whether the tap has dropped messages: %w", err)
	}
	if dropped.Ready > 0 && !s.GapKnown {
		return run.Refuse("the tap has dropped messages since this plan was made; repeat the command to see the gap")
	}
	if parked, err := rabbit.Count(ctx, s.Move.parkingQueue().Name); err == nil && parked == (amqp.Depth{}) {
		doomed = append(doomed, s.Move.parkingQueue())
	} else if err == nil {
		env.Warn("%s stays, with %s that Kafka would not take", s.Move.parkingQueue(), text.Count(parked.Ready, "message"))
	}
	for _, id := range doomed {
		if err := env.Broker.DeleteQueue(ctx, id, false); err != nil && !errors.Is(err, broker.ErrNotFound) {
			return err
		}
	}
	return nil
}
