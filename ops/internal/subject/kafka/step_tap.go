package kafka

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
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
