package dr

import (
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

const (
	// crossing is how much sooner a message may reach the standby than its own queue.
	crossing = 2 * time.Second
	// rounding covers a stamp's whole seconds, and those of a reading of the clock.
	rounding  = 2 * time.Second
	mostMarks = 2048
)

// mark says that the first copies of a queue, this many, were on the standby at a moment.
type mark struct {
	at     time.Time
	copies int64
}

// marks are oldest first.
type marks []mark

// add notes a count, and returns the copies that something else has taken since the last. They were the oldest.
func (m *marks) add(at time.Time, copies int64) (gone mark) {
	if n := len(*m); n > 0 && copies <= (*m)[n-1].copies {
		gone.copies = (*m)[n-1].copies - copies
		gone.at = (*m)[slices.IndexFunc(*m, func(k mark) bool { return k.copies >= gone.copies })].at
		m.remove(gone.copies)
		return gone
	}
	if len(*m) == mostMarks {
		odd := true
		*m = slices.DeleteFunc(*m, func(mark) bool { odd = !odd; return odd })
	}
	*m = append(*m, mark{at, copies})
	return gone
}

func (m marks) remove(copies int64) {
	for i := range m {
		m[i].copies = max(m[i].copies-copies, 0)
	}
}

func (m marks) copies() int64 {
	if len(m) == 0 {
		return 0
	}
	return m[len(m)-1].copies
}

// upTo counts the copies that had come by a moment, if that is known, and forgets what is older.
func (m *marks) upTo(moment time.Time) cluster.Opt[int64] {
	n := slice.Count(*m, func(k mark) bool { return !k.at.After(moment) })
	if n == 0 {
		return cluster.Opt[int64]{}
	}
	*m = (*m)[n-1:]
	return cluster.Known((*m)[0].copies)
}

// removal is copies that were purged, deleted or expired on the standby, and when that was noticed.
type removal struct {
	mark
	noticed time.Time
}

// usualProof is how long a message that was processed at once takes to be known as such.
const usualProof = 20 * time.Second

func (t *tracked) noteTaken(gone mark, now time.Time) {
	if n := len(t.taken); n == mostMarks {
		t.taken[n-1].mark = mark{gone.at, t.taken[n-1].copies + gone.copies}
	} else {
		t.taken = append(t.taken, removal{gone, now})
	}
}

// stillTaken counts those that may be of unprocessed messages. A brief TTL takes copies of others all the time.
func (t *tracked) stillTaken(now time.Time) (n int64) {
	t.taken = slices.DeleteFunc(t.taken, func(k removal) bool { return k.at.Before(t.through) })
	for _, k := range t.taken {
		if now.Sub(k.noticed) > usualProof {
			n += k.copies
		}
	}
	return n
}
