package history

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// ErrNotRecorded says that the history has no moment for a time.
var ErrNotRecorded = errors.New("nothing was recorded")

// whole opens the logs of a shard up to the last moment, not after until, that both have.
func (h *History) whole(shard, until int64) (state, figures logReader, err error) {
	for {
		if state, err = openLog(h.path(shard, stateLog), until); err == nil {
			figures, err = openLog(h.path(shard, figuresLog), state.last())
		}
		if until = figures.last(); err != nil || until == state.last() {
			return state, figures, err
		}
	}
}

// before finds the last moment that is not after a time. Its logs are empty if there is none.
func (h *History) before(at time.Time) (state, figures logReader, err error) {
	for _, shard := range slices.Backward(h.shards()) {
		if shard <= at.UnixMilli() {
			if state, figures, err = h.whole(shard, at.UnixMilli()); err != nil || state.last() > 0 {
				break
			}
		}
	}
	return state, figures, cmp.Or(h.tooNew(), err)
}

// Before is the time of the last moment that is not after at, or zero.
func (h *History) Before(at time.Time) time.Time {
	state, _, _ := h.before(at)
	return timeOf(state.last())
}

// Last is the time of the newest moment, or zero.
func (h *History) Last() time.Time { return h.Before(time.Now()) }

// After is the time of the first moment after at, or zero.
func (h *History) After(at time.Time) time.Time {
	shards := h.shards()
	for i, shard := range shards {
		until := lastOf(shards, i)
		if until <= at.UnixMilli() {
			continue
		}
		state, _, _ := h.whole(shard, until)
		if n := slices.IndexFunc(state.heads, func(head recordHead) bool { return head.At > at.UnixMilli() }); n >= 0 {
			return timeOf(state.heads[n].At)
		}
	}
	return time.Time{}
}

func timeOf(milliseconds int64) time.Time {
	if milliseconds == 0 {
		return time.Time{}
	}
	return time.UnixMilli(milliseconds)
}

// Moment gives the last moment that is not after a time, however long before that it is, as it was written.
func (h *History) Moment(at time.Time) (*cluster.Snapshot, error) {
	state, counts, err := h.before(at)
	if err != nil {
		return nil, err
	} else if state.last() == 0 {
		return nil, ErrNotRecorded
	}
	f := newFigures(nil)
	s, err := readState(state)
	if err = errors.Join(err, counts.each(func(_ int64, record []byte) error { return f.apply(record) })); err != nil {
		return nil, fmt.Errorf("cannot read the history in %s: %w; try another moment", h.dir, err)
	}
	for i := range s.Queues {
		q := &s.Queues[i]
		if f.count(q); i > 0 && s.Queues[i-1].QueueID == q.QueueID { // their names differed only in a secret
			for _, q := range []*cluster.Queue{q, &s.Queues[i-1]} {
				q.Messages, q.Ready, q.Unacked = restored(unknown), restored(unknown), restored(unknown)
			}
		}
	}
	return s, nil
}
