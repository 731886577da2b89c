package transfer

import (
	"context"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/text"
)

// heartbeat keeps a follower's record fresh. It never holds the move up: a write can hang for a minute.
type heartbeat struct {
	env    *run.Env
	follow bool
	cancel context.CancelFunc
	work   sync.WaitGroup
	warned bool

	mu     sync.Mutex
	record cluster.Follower
}

func startHeartbeat(env *run.Env, from cluster.QueueID, job mover.Job) *heartbeat {
	ctx, cancel := context.WithCancel(context.Background())
	h := &heartbeat{env: env, follow: job.Follow, cancel: cancel, record: cluster.Follower{
		From: from, To: job.To, Operator: env.Operator, Run: env.RunID, Every: cluster.FollowerBeat,
	}}
	if h.follow {
		h.work.Go(func() {
			for h.beat(ctx); run.Pause(ctx, cluster.FollowerBeat) == nil; {
				h.beat(ctx)
			}
		})
	}
	return h
}

func (h *heartbeat) note(s mover.Status) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.record.Moved, h.record.Waiting = s.Moved, s.Waiting
}

func (h *heartbeat) beat(ctx context.Context) {
	h.mu.Lock()
	record := h.record
	h.mu.Unlock()
	record.Beat = time.Now().UTC()
	err := steps.WriteRecord(ctx, h.env.Broker, cluster.FollowerRecords, cluster.FollowerKey(record.From), record)
	if err != nil && ctx.Err() == nil && !h.warned {
		h.warned = true
		h.env.Warn("The heartbeat could not be written, so the Overview may be wrong about this follower: %s", text.Error(err))
	}
}

// end records why a follower ended. A move that finishes its work clears what a stopped follower left.
func (h *heartbeat) end(ctx context.Context, s mover.Status, stopped bool, err error) {
	h.cancel()
	h.work.Wait()
	switch {
	case h.follow && err != nil:
		h.note(mover.Status{Moved: s.Moved})
		if h.record.Stopped = true; !stopped {
			h.record.Error = text.Error(err)
		}
		h.beat(ctx)
	case h.follow, err == nil && s.Remaining == cluster.Known[int64](0) && h.abandoned(ctx):
		_ = steps.DeleteRecord(ctx, h.env.Broker, cluster.FollowerRecords, cluster.FollowerKey(h.record.From)) // at worst the Overview shows a stopped follower
	}
}

func (h *heartbeat) abandoned(ctx context.Context) bool {
	r, err := steps.ReadRecord(ctx, h.env.Broker, cluster.FollowerRecords, cluster.FollowerKey(h.record.From))
	return err == nil && r.Readable && !r.Value.Alive(time.Now())
}
