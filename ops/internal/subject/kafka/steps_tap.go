package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/text"
)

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
