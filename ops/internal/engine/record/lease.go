package record

import (
	"context"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/text"
)

// Lease is a record that shows a warren at work for as long as it is renewed. Its readers judge when it has lapsed.
//
// Call Hold, and Release when the work ends. Call Renew first if the record must be there before you go on. To leave
// a last word behind, end with Stop and Renew. Only Hold's renewals may run beside another call.
type Lease[T any] struct {
	Broker *broker.Client
	Kind   cluster.RecordKind[T]
	Key    string
	// Every is the time between renewals. Limit bounds each write, since one can hang in a minority.
	Every, Limit time.Duration
	// Value gives what to store at this moment.
	Value func() T
	// Warn, if set, hears of the first renewal that fails. The next may get through.
	Warn func(error)

	renewed time.Time
	stop    context.CancelFunc
	holding sync.WaitGroup
}

// Renew writes the record once.
func (l *Lease[T]) Renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, l.Limit)
	defer cancel()
	l.renewed = time.Now()
	err := Write(ctx, l.Broker, l.Kind, l.Key, l.Value())
	if err != nil && l.Warn != nil {
		l.Warn(err)
		l.Warn = nil
	}
	return err
}

// Hold renews the record in the background. It takes no context, since a run that is told to stop may take long to.
func (l *Lease[T]) Hold() {
	ctx, stop := context.WithCancel(context.Background())
	l.stop = stop
	l.holding.Go(func() {
		for run.Pause(ctx, time.Until(l.renewed.Add(l.Every))) == nil && ctx.Err() == nil {
			_ = l.Renew(context.Background()) // see Warn
		}
	})
}

// Stop ends the renewals. It waits for one in flight, which could otherwise land after a later write.
func (l *Lease[T]) Stop() {
	if l.stop != nil {
		l.stop()
		l.holding.Wait()
	}
}

func (l *Lease[T]) Release() {
	l.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), l.Limit)
	defer cancel()
	_ = Delete(ctx, l.Broker, l.Kind, l.Key) // it lapses
}

// Heartbeat is the lease by which the Overview knows a run that follows a queue, and misses one that has died.
// describe fills in how it is doing.
func Heartbeat(
	env *run.Env, from cluster.QueueID, to string, describe func(*cluster.Follower),
) *Lease[cluster.Follower] {
	return &Lease[cluster.Follower]{
		Broker: env.Broker, Kind: cluster.FollowerRecords, Key: cluster.FollowerKey(from),
		Every: cluster.FollowerBeat, Limit: cluster.FollowerBeat,
		Value: func() cluster.Follower {
			f := cluster.Follower{
				From: from, To: to, Operator: env.Operator, Run: env.RunID,
				Beat: time.Now().UTC(), Every: cluster.FollowerBeat,
			}
			describe(&f)
			return f
		},
		Warn: func(err error) {
			env.Warn("The heartbeat could not be written, so the Overview may be wrong about this follower: %s",
				text.Error(err))
		},
	}
}
