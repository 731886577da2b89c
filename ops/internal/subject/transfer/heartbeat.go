package transfer

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/text"
)

// heartbeat keeps a follower's record fresh, without ever holding the move up.
type heartbeat struct {
	*record.Lease[cluster.Follower]
	follow bool
	latest atomic.Pointer[cluster.Follower]
}

func startHeartbeat(env *run.Env, from cluster.QueueID, job mover.Job) *heartbeat {
	h := &heartbeat{follow: job.Follow}
	h.note(mover.Status{})
	h.Lease = record.Heartbeat(env, from, job.To, func(f *cluster.Follower) {
		now := h.latest.Load()
		f.Moved, f.Waiting, f.Stopped, f.Error = now.Moved, now.Waiting, now.Stopped, now.Error
	})
	if h.follow {
		h.Hold()
	}
	return h
}

func (h *heartbeat) note(s mover.Status) {
	h.latest.Store(&cluster.Follower{Moved: s.Moved, Waiting: s.Waiting})
}

// end records why a follower ended. A move that finishes its work clears what a stopped follower left.
func (h *heartbeat) end(ctx context.Context, s mover.Status, stopped bool, err error) {
	switch h.Stop(); {
	case h.follow && err != nil:
		last := &cluster.Follower{Moved: s.Moved, Stopped: true}
		if !stopped {
			last.Error = text.Error(err)
		}
		h.latest.Store(last)
		_ = h.Renew(ctx) // it warns
	case h.follow, err == nil && s.Remaining == cluster.Known[int64](0) && h.abandoned(ctx):
		h.Release()
	}
}

func (h *heartbeat) abandoned(ctx context.Context) bool {
	r, err := record.Read(ctx, h.Broker, h.Kind, h.Key)
	return err == nil && r.Readable && !r.Value.Alive(time.Now())
}
