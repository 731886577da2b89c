package transfer

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/text"
)

// transport moves one queue's messages by the way that keeps them whole, and else by the quicker.
type transport struct {
	*ledger
	job mover.Job
	// shovel is nil for a job that only the mover can do.
	shovel *shovel
}

func (t transport) run(ctx context.Context) (status mover.Status, err error) {
	id, env := t.source.QueueID, t.env
	met, err := record.Read(ctx, env.Broker, unreadableRecords, id.Digest())
	if errors.Is(err, broker.ErrDenied) {
		err = nil // nor could this user have written one
	}
	t.job.Expected = t.source.before.Ready.Value
	why := mustRead
	if err == nil && t.shovel != nil {
		why, err = obstacle(ctx, env.Conn, t.shovel.carry(env.Role(), t.source.queue, t.shovel.to.queue))
	}
	if err != nil {
		return status, err
	}
	if why == "" {
		t.shovel.place(ctx)
	}
	signs, err := t.signs(ctx, why == "")
	_, mayAlter := env.Plan.AcceptedFor(checkProtocols)
	_, mayTry := env.Plan.AcceptedFor(checkUnreadable)
	switch idle := t.source.before.Ready == cluster.Known[int64](0) && !t.job.Follow; {
	case err != nil:
		return status, err
	case why == "" && (met.Readable || signs):
		status, err = t.shovel.run(ctx, t.job, status)
	case idle && (met.Readable || signs):
	case met.Readable && !mayTry:
		return status, run.Refuse("an earlier move met a message in %s that warren cannot receive; "+
			"have its own consumer take it, then run this again with --accept %s", id, checkUnreadable)
	case signs && !mayAlter:
		return status, run.Refuse("%s shows signs of AMQP 1.0 or MQTT 5 messages, which would lose fields %s; "+
			"to move them all the same, run this again with --accept %s", id, wouldLose, checkProtocols)
	case why == "" && t.shovel.isQuicker(ctx):
		if status, err = t.shovel.run(ctx, t.job, status); errors.Is(err, errShovel) && ctx.Err() == nil {
			env.Note("warren moves the rest of %s itself, since %s", id, text.Error(err))
			status, err = t.moveRest(ctx, status)
		}
	default:
		t.job.Wary = met.Readable
		watching := t.shovel != nil && (why == "" || !mayAlter && !strings.HasPrefix(id.Name, cluster.RecordPrefix))
		switch status, err = t.mover(ctx, watching); {
		case why == "" && (errors.Is(err, amqp.ErrUnreadable) || errors.Is(err, errOtherClients)):
			t.awaitReturn(ctx)
			status, err = t.shovel.run(ctx, t.job, status)
		case errors.Is(err, errOtherClients):
			err = run.Refuse("%w, and its messages would lose fields %s; to go on all the same, run this again with --accept %s",
				err, wouldLose, checkProtocols)
		}
	}
	t.remember(ctx, met.Readable, err)
	return status, err
}

var errOtherClients = errors.New("a client of AMQP 1.0 or MQTT 5 has connected to the vhost")

// moveRest has the mover go on from what a shovel has done.
func (t transport) moveRest(ctx context.Context, done mover.Status) (mover.Status, error) {
	t.job.Expected -= done.Moved
	report := t.job.Report
	t.job.Report = func(s mover.Status) {
		s.Moved += done.Moved
		report(s)
	}
	s, err := t.mover(ctx, true)
	s.Moved, s.InDoubt, s.Returned = s.Moved+done.Moved, s.InDoubt+done.InDoubt, true
	if s.Into == nil {
		s.Into = map[string]int64{}
	}
	s.Into[t.shovel.To.Name] += done.Moved
	if errors.Is(err, errOtherClients) {
		err = run.Refuse("%w, and the broker's shovel, which would keep its messages whole, does not work", err)
	}
	return s, err
}

// mostMovers bounds the connections of one run's moves. Their bytes in flight have a budget of their own.
const mostMovers = 8

// mover runs the job. While watching, it stops as soon as the statistics show the first client of another protocol.
func (t transport) mover(ctx context.Context, watching bool) (mover.Status, error) {
	if t.shovel != nil && !t.job.Follow {
		slots := run.Shared(t.env, "movers", func() *semaphore.Weighted { return semaphore.NewWeighted(mostMovers) })
		if err := slots.Acquire(ctx, 1); err != nil {
			return mover.Status{}, err
		}
		defer slots.Release(1)
	}
	moving, stop := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer stop(nil)
	watcher.Go(func() {
		overview, _ := t.env.Broker.Overview(moving)
		connected := func() bool {
			found, _ := t.env.OtherClients(moving, t.source.Vhost, overview.Version) // the next look may work
			return found
		}
		for watching = watching && !connected(); watching && run.Pause(moving, watchPause) == nil; {
			if connected() {
				stop(errOtherClients)
			}
		}
	})
	status, err := mover.Run(moving, t.job)
	if cause := context.Cause(moving); errors.Is(err, context.Canceled) && errors.Is(cause, errOtherClients) {
		t.env.Warn("A client of AMQP 1.0 or MQTT 5 has connected; "+
			"what it sent to %s in the last few seconds may have lost fields", t.source.QueueID)
		return status, cause
	}
	return status, err
}

// signs of other protocols are any doubt where the shovel can serve. Elsewhere the plan has
// judged the queue, and only such clients as have connected since are a reason to stop half way.
func (t transport) signs(ctx context.Context, shovelServes bool) (bool, error) {
	b := t.source
	id, holding := b.QueueID, b.before.Total().Value
	parked := strings.HasPrefix(id.Name, mover.ParkingPrefix)
	switch {
	case t.shovel == nil, !shovelServes && strings.HasPrefix(id.Name, cluster.RecordPrefix):
		return false, nil
	case shovelServes && b.needsZero:
		return true, nil
	case !shovelServes, parked, t.shovel.host == nil: // only the mover undoes parking, and stops cleanly from any node
		likely, _, err := t.env.LikelyOtherProtocols(ctx, id.Vhost, map[string]int64{id.Name: holding}, !shovelServes)
		return len(likely) > 0, err
	// 4.x starts x-death's counts again for what a client publishes.
	case t.shovel.Succeeds && b.DeadLetterExchange.Known:
		return true, nil
	// A shelter, whose expirations only the mover gives back.
	case b.Type == cluster.Quorum && !b.DeliveryLimit.Known:
		return t.env.MayHaveOtherProtocols(ctx, id, holding, cluster.StatisticsLag)
	}
	return t.env.MayHaveOtherProtocols(ctx, id, holding, 0)
}

// awaitReturn lets the source take back what the mover held, so that it stays at the head.
func (t transport) awaitReturn(ctx context.Context) {
	was := t.source.before
	// If it never does, other clients have come.
	_ = t.env.Until(ctx, cluster.StatisticsLag, "the message to return", func(ctx context.Context) (bool, error) {
		h, err := t.env.Glance(ctx, t.source.QueueID)
		return h.Consumers.Value <= was.Consumers.Value && h.Unacked.Value <= was.Unacked.Value, err
	})
}

func (t transport) remember(ctx context.Context, recorded bool, outcome error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
	defer cancel()
	id := t.source.QueueID
	switch {
	case errors.Is(outcome, amqp.ErrUnreadable):
		found := unreadable{id, text.Error(outcome), time.Now().UTC()}
		if err := record.Write(ctx, t.env.Broker, unreadableRecords, id.Digest(), found); err != nil {
			t.env.Warn("That could not be recorded, so nothing stops another move from fetching the message again: %s",
				text.Error(err))
		}
	case outcome == nil && recorded && t.job.Limit == 0:
		_ = record.Delete(ctx, t.env.Broker, unreadableRecords, id.Digest()) // at worst the next plan asks again
	}
}
