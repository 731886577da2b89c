package migrate

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/broker"
	"github.com/warren/warren/ops/internal/run"
	"github.com/warren/warren/ops/internal/steps"
	"github.com/warren/warren/ops/internal/transfer"
	"github.com/warren/warren/ops/text"
)

// mostMovers bounds connections. The bytes in flight are bounded by the budget that all movers share.
const mostMovers = 8

// follower starts a mover for each queue that has something to move, so that a
// thousand quiet queues cost no connection and one large backlog holds no other up.
type follower struct {
	ctx    context.Context
	cancel context.CancelFunc
	env    *run.Env
	m      Migration
	slots  chan struct{}
	work   sync.WaitGroup
	heart  sync.WaitGroup
	// beating is the queue under whose name the heartbeat is kept.
	beating cluster.QueueID
	rebound bool

	mu      sync.Mutex
	moving  map[cluster.QueueID]bool
	refused map[cluster.QueueID]string
	err     error
}

func newFollower(ctx context.Context, env *run.Env, m Migration) *follower {
	f := &follower{env: env, m: m, slots: make(chan struct{}, mostMovers), moving: map[cluster.QueueID]bool{}, refused: map[cluster.QueueID]string{}}
	f.ctx, f.cancel = context.WithCancel(ctx)
	return f
}

// advance starts what the status calls for, and reports whether that was anything.
func (f *follower) advance(s *Status, staying bool) (started bool) {
	from, to := f.m.way()
	if s.Route == ToQueue && s.bound > 0 {
		if !f.rebound {
			f.env.Warn("A client bound %s again, so both queues got the same messages for a while; its bindings were switched again", from.name)
		}
		f.rebound = true
		started = f.start(cluster.QueueID{}, switchBindings{Leg: f.m.leg(), Switch: steps.Switch{Vhost: from.Vhost, From: from.Queue, To: to.Queue}})
	}
	back := map[string]string{}
	for _, pair := range s.Queues {
		leaving, arriving := s.Ends(pair)
		if !arriving.Exists() {
			continue
		}
		back[leaving.Name] = arriving.Name
		if staying && f.beating.Name == "" {
			f.beating = leaving.QueueID
			f.heart.Go(f.beat)
		}
		if leaving.Ready.Value > 0 && mayMove(leaving.Consumers.Value, arriving.Consumers.Value) {
			started = f.start(leaving.QueueID, f.m.move(leaving.QueueID)) || started
		}
	}
	if s.Back() && s.Celery && s.leavingDelayed().Value > 0 {
		recall := transfer.Recall{Vhost: from.Vhost, Prefix: s.CeleryPrefix, ToRole: to.role, ToVhost: to.Vhost, Queues: back}
		f.start(cluster.QueueID{Vhost: from.Vhost}, recall)
	}
	return started
}

func (f *follower) start(id cluster.QueueID, task run.Task) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.moving[id] {
		return false
	}
	f.moving[id] = true
	f.work.Go(func() {
		f.slots <- struct{}{}
		err := f.ctx.Err()
		if err == nil {
			err = task.Run(f.ctx, f.env)
		}
		<-f.slots
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.moving, id)
		delete(f.refused, id)
		// These may pass, as when a worker is still declaring its delay levels.
		if errors.Is(err, run.ErrRefused) || errors.Is(err, run.ErrWaiting) || errors.Is(err, broker.ErrUnreachable) {
			f.refused[id] = text.Error(err)
		} else if f.err == nil {
			f.err = err
		}
	})
	return true
}

func (f *follower) wait() { f.work.Wait() }

func (f *follower) busy() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.moving) > 0
}

func (f *follower) failure() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.err
}

// refusal says why some queue cannot be moved yet, or is "".
func (f *follower) refusal() (why string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, reason := range f.refused {
		why = min(cmp.Or(why, reason), reason)
	}
	return why
}

// beat keeps a follower's heartbeat, so that the Overview shows a migration whose warren has died.
func (f *follower) beat() {
	_, to := f.m.way()
	record := cluster.Follower{From: f.beating, To: to.name, Operator: f.env.Operator, Every: cluster.FollowerBeat}
	key := cluster.FollowerKey(f.beating)
	writing := func(write func(context.Context) error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(f.ctx), cluster.FollowerBeat)
		defer cancel()
		_ = write(ctx) // at worst the Overview is wrong about this follower
	}
	for stopped := false; !stopped; stopped = run.Pause(f.ctx, cluster.FollowerBeat) != nil {
		record.Beat, record.Waiting = time.Now().UTC(), f.refusal()
		writing(func(ctx context.Context) error {
			return steps.WriteRecord(ctx, f.env.Broker, cluster.FollowerRecords, key, record)
		})
	}
	writing(func(ctx context.Context) error {
		return steps.DeleteRecord(ctx, f.env.Broker, cluster.FollowerRecords, key)
	})
}

func (f *follower) close() {
	f.cancel()
	f.work.Wait()
	f.heart.Wait()
}
