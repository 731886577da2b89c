package mover

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// DefaultBudget is the bytes that the movers of one process have in flight together.
const DefaultBudget = 64 << 20

var sharedBudget = NewBudget(DefaultBudget)

// Budget bounds the bytes that any number of movers have sent and not had
// confirmed. They read at most half as much again ahead. A message larger than
// the whole budget travels alone.
type Budget struct {
	size   int64
	free   *semaphore.Weighted
	movers atomic.Int64
}

func NewBudget(bytes int64) *Budget {
	return &Budget{size: bytes, free: semaphore.NewWeighted(bytes)}
}

// share is what one mover should aim to hold, so that a stalled one leaves room for the rest.
func (b *Budget) share() int64 { return max(b.size/(2*max(b.movers.Load(), 2)), 1) }

func (b *Budget) acquire(ctx context.Context, bytes int64) error {
	return b.free.Acquire(ctx, min(bytes, b.size))
}

func (b *Budget) release(bytes int64) { b.free.Release(min(bytes, b.size)) }
