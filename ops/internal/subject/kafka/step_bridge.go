package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	// watchInterval is how often a bridge looks for a gap, and for bindings that have changed.
	watchInterval = 5 * time.Second
	// endLimit is how long a bridge whose tap has gone waits to see the move's record say why.
	endLimit = 30 * time.Second
)

// runBridge is one step for all its moves, because the runner takes lanes one at a time while a node is down.
type runBridge struct {
	Kafka config.Kafka `json:"kafka"`
	Moves []moveRecord `json:"moves"`
	Once  bool         `json:"once,omitzero"`
}

func (runBridge) Kind() string { return "kafka-bridge" }

func (s runBridge) Run(ctx context.Context, env *run.Env) error {
	latest, errs := make([]mover.Status, len(s.Moves)), make([]error, len(s.Moves))
	var mu sync.Mutex
	var wg sync.WaitGroup
	for i := range s.Moves {
		wg.Go(func() {
			b := &bridge{moveRecord: &s.Moves[i], env: env, kafka: s.Kafka}
			b.report = func(status mover.Status) {
				mu.Lock()
				defer mu.Unlock()
				latest[i] = status
				showAsOne(env, latest)
			}
			if errs[i] = b.run(ctx, s.Once); errs[i] != nil && len(s.Moves) > 1 && ctx.Err() == nil {
				env.Warn("The bridge of %s ended: %s", b.label(), text.Error(errs[i]))
			}
		})
	}
	wg.Wait()
	if ctx.Err() == nil {
		return errors.Join(errs...)
	}
	if s.Once {
		return ctx.Err()
	}
	env.Note("The bridge is stopped, and new messages wait in the tap for the next one")
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, ctx.Err()) })...)
}

func showAsOne(env *run.Env, bridges []mover.Status) {
	doing, progress, behind := "bridging", plan.Progress{Unit: "message"}, int64(0)
	for _, s := range bridges {
		progress.Done, progress.Rate, behind = progress.Done+s.Moved, progress.Rate+s.Rate, behind+s.Remaining.Value
		if s.Waiting != "" {
			doing, progress.Waiting = "waiting: "+s.Waiting, true
		}
	}
	if behind > 0 {
		progress.Total = progress.Done + behind
	}
	env.Progress(doing, progress)
}

// bridge copies one move's tap to Kafka.
type bridge struct {
	*moveRecord
	env    *run.Env
	kafka  config.Kafka
	report func(mover.Status)
	rabbit amqp.Endpoint
	// parked is the first reason for which this bridge parked a message.
	parked error
}

func (b *bridge) run(ctx context.Context, once bool) (err error) {
	if b.rabbit, err = b.env.AMQP(ctx, b.Vhost); err != nil {
		return err
	}
	if err := b.retryParked(ctx); err != nil {
		return err
	}
	watching, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		bindings := tapFollower{bridge: b}
		for run.Pause(watching, b.env.Limit(watchInterval)) == nil {
			if bindings.check(watching); b.GapAt.IsZero() {
				b.noticeGap(watching)
			}
		}
	})
	if once {
		err = b.flush(ctx)
	} else {
		err = b.copy(ctx, true)
	}
	stop()
	watcher.Wait()
	switch {
	case errors.Is(err, amqp.ErrNoQueue):
		return b.ended(ctx)
	case err == nil && b.parked != nil:
		return fmt.Errorf("a message is %w, and bridge again; until then it is safe in %s", b.parked, b.parkingQueue())
	}
	return err
}

// copy empties the tap of what it holds now or, when following, for ever.
func (b *bridge) copy(ctx context.Context, follow bool) error {
	var first sync.Once
	sink := topicSink{records: b.records, signals: b.signals().Name, rabbit: b.rabbit, unfit: func(err error) {
		first.Do(func() {
			b.parked = err
			b.env.Warn("A message is %s, and bridge again. It is parked in %s", err, b.parkingQueue())
		})
	}}
	status, err := mover.Run(ctx, mover.Job{
		Source:    mover.Source{Endpoint: b.rabbit, Queue: b.tapQueue().Name, Parking: b.parkingQueue().Name, Bounded: true},
		Transform: labelCheckpoints, Open: sink.opener(b.kafka, b.recordedTopics()), Report: b.report,
		Follow: follow, BacklogOnly: !follow, Patience: b.env.Limit(2 * time.Minute),
	})
	b.env.Count("moved", status.Moved-status.Labels[checkpointKey])
	b.env.Count("parked", status.Parked)
	if status.InDoubt > 0 {
		b.env.Warn("Up to %s of %s may be in Kafka twice: a link broke with them in flight",
			text.Count(status.InDoubt, "message"), b.label())
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w. What was not copied is still in the tap", err)
	}
	return err
}

// labelCheckpoints keeps them out of the number of messages moved.
func labelCheckpoints(m *amqp.Message) (mover.Decision, error) {
	if strings.HasPrefix(m.From.Exchange, ownPrefix) {
		return mover.Decision{Reason: checkpointKey}, nil
	}
	return unchanged(m)
}

// retryParked sends the parked messages that fit by now.
func (b *bridge) retryParked(ctx context.Context) error {
	depth, err := b.rabbit.Count(ctx, b.parkingQueue().Name)
	if errors.Is(err, amqp.ErrNoQueue) || err == nil && depth.Ready == 0 {
		return nil
	}
	status, tooLarge, err := moveFitting(ctx, b.env, b.parkingQueue(), b.kafka, b.recordedTopics(), b.records)
	if status.Moved > 0 {
		b.env.Note("Sent %s that had been parked, out of order", text.Count(status.Moved, "message"))
	}
	if b.parked = tooLarge; tooLarge != nil {
		b.env.Warn("%s still parked in %s, %s",
			text.CountVerb(status.Left, "message", "is", "are"), b.parkingQueue(), tooLarge)
	}
	return err
}

// noticeGap records an overflow, so that it stands even if someone purges the evidence.
func (b *bridge) noticeGap(ctx context.Context) {
	if dropped, err := b.rabbit.Count(ctx, b.gapQueue().Name); err != nil || dropped.Ready == 0 {
		return
	}
	stored, err := record.Read(ctx, b.env.Broker, moveRecords, b.id())
	if err != nil || !stored.Readable {
		return
	}
	current := stored.Value
	current.GapAt = cmp.Or(current.GapAt, time.Now())
	if record.Write(ctx, b.env.Broker, moveRecords, b.id(), current) == nil {
		b.GapAt = current.GapAt
		b.env.Warn("The tap of %s dropped messages, which never reached Kafka. "+
			"The gap is recorded, and blocks retirement", b.label())
	}
}

// ended tells a tap that warren removed from one that somebody deleted.
func (b *bridge) ended(ctx context.Context) error {
	how := "retired"
	err := b.env.Until(ctx, endLimit, "the move to end", func(ctx context.Context) (bool, error) {
		current, err := record.Read(ctx, b.env.Broker, moveRecords, b.id())
		if err == nil && !current.Readable {
			how = "rolled back"
			return true, nil
		}
		return current.Value.Saved != nil, err
	})
	if errors.Is(err, run.ErrTimedOut) {
		return fmt.Errorf("the tap %s was deleted, so messages no longer reach Kafka; "+
			"bridge again to replace it and record the gap", b.tapQueue())
	}
	if err == nil {
		b.env.Note("%s was %s, so its bridge has ended", b.label(), how)
	}
	return err
}
