package dr

import (
	"cmp"
	"math"
	"slices"

	"github.com/warren/warren/ops/cluster"
)

// cause is why a standby lacks messages.
type cause string

const (
	byBacklog  cause = "backlog"  // they were in the queue before its tap was
	byDefault  cause = "default"  // they came through the default exchange
	byBinding  cause = "binding"  // they came through a binding that the tap lacked
	byOverflow cause = "overflow" // the tap dropped them
	byBound    cause = "bound"    // the standby dropped them
	byCount    cause = "count"    // only the count shows them
)

const (
	// sampleStep is the time between the broker's finest samples. Times here are in milliseconds, by the primary's clock.
	sampleStep = int64(cluster.HistoryStep / 1e6)
	// levelLag is how much older than its sample a level can be: a queue reports, and later the report is collected.
	levelLag = 2 * sampleStep
	// unmeasured is the size of a gap that nothing has measured.
	unmeasured = math.MaxInt32
	mostGaps   = 8
)

// gap is at most Count messages that the standby lacks, and that may be unprocessed.
// They were all in the queue by the time At, and by when its tap had got Mark messages.
type gap struct {
	Cause cause `json:"cause"`
	Count int64 `json:"count"`
	At    int64 `json:"at"`
	Mark  int64 `json:"mark,omitzero"`
}

// gapLedger is what is remembered of a copied queue. It is zero for one whose backlog was never recorded.
type gapLedger struct {
	// Tapped is from when the samples show the tap at work, and Rebound the same for its latest bindings.
	Tapped  int64 `json:"tapped,omitzero"`
	Rebound int64 `json:"rebound,omitzero"`
	// Up to the sample At, the gaps account for these running totals: how many more messages
	// the queue got than its tap, how many the default exchange routed, and how many the tap dropped.
	At      int64 `json:"at,omitzero"`
	Lead    int64 `json:"lead,omitzero"`
	Direct  int64 `json:"direct,omitzero"`
	Dropped int64 `json:"dropped,omitzero"`
	Gaps    []gap `json:"gaps,omitempty"`
}

// newGapLedger is for a tap that has just been made.
func newGapLedger(r copyReading, backlog cluster.Opt[int64]) gapLedger {
	// The totals trail, but the queue cannot have got fewer than it holds and is rid of.
	got := max(latest(r.queue.Published), backlog.Value+latest(r.queue.Acked)+latest(r.queue.AutoAcked))
	t := gapLedger{Tapped: r.now + sampleStep, At: r.now + sampleStep, Lead: got, Direct: latest(r.direct)}
	if n := backlog.Or(unmeasured); n > 0 {
		t.Gaps = []gap{{Cause: byBacklog, Count: n, At: r.now}}
	}
	return t
}

// refilled is for a queue that n messages have left and come back to. They passed its tap, and look new.
func (t gapLedger) refilled(r copyReading, n int64) gapLedger {
	t.Tapped, t.At, t.Lead, t.Direct = r.now+sampleStep, r.now+sampleStep, r.lead(r.now)+n, latest(r.direct)
	t.Gaps = slices.Clone(t.Gaps)
	for i := range t.Gaps {
		t.Gaps[i].At = r.now
	}
	return t
}

// copyReading is one reading of a queue, its tap and its copy.
type copyReading struct {
	now int64
	// unprocessed is the most that the queue holds, and inHand those of them that are not ready.
	unprocessed, inHand int64
	// trailing is true when a consumer may have messages that the queue has not reported yet.
	trailing bool
	// pending are in the tap, and copied on the standby. short is how many more the queue is known to hold.
	pending, copied, short int64
	// full is true when the copy is at its bound, and overflowed when some tap has dropped messages.
	full, overflowed bool
	unbound          bool // the tap lacks a binding
	priorities       bool
	// otherProtocols is true when there may be consumers whose deliveries the broker does not count.
	otherProtocols bool
	// clearBefore is a time before which every message is processed.
	clearBefore int64
	// forGood is true for what will be stored, which gives no sample the benefit of the doubt.
	forGood bool

	queue, tap cluster.History
	// direct counts what the default exchange routed, and stray that less all that untapped queues got.
	direct, stray cluster.Trend
}

// missingCopies is what a standby lacks of one queue.
type missingCopies struct {
	// most is by cause, and least is certain.
	most  map[cause]int64
	least int64
	// undecided is the time of the oldest gap that may be processed after all.
	undecided cluster.Opt[int64]
	// bypassed is how many came through the default exchange in the last minute. If that goes on, more is missing
	// at any moment than the statistics can show.
	bypassed  int64
	bypassing bool
}

func (l missingCopies) total() (n int64) {
	for _, part := range l.most {
		n += part
	}
	return n
}

// reckon works out what the standby lacks, and what to remember for the next reading.
func (t gapLedger) reckon(r copyReading) (gapLedger, missingCopies) {
	_, l := t.update(r)
	r.forGood = true
	next, _ := t.update(r)
	return next, l
}

func (t gapLedger) update(r copyReading) (gapLedger, missingCopies) {
	t.Gaps = slices.Clone(t.Gaps)
	t.findBypassed(r)
	t.findDropped(r)
	t.Gaps = r.stillOpen(t.Gaps)

	// A count that finds no more than the other gaps explain is the same messages, seen sooner.
	isCount := func(g gap) bool { return g.Cause == byCount }
	counted := slices.DeleteFunc(slices.Clone(t.Gaps), func(g gap) bool { return !isCount(g) })
	t.Gaps = merged(slices.DeleteFunc(t.Gaps, isCount))
	l := r.share(slices.Concat(t.Gaps, r.passingGaps()))
	if r.short > max(l.total(), r.share(counted).total()) {
		counted = []gap{{byCount, r.short, r.now, r.mark(r.now + sampleStep)}}
	}
	if by := r.share(counted); by.total() > l.total() {
		l.most[byCount], l.undecided = by.total()-l.total(), cmp.Or(l.undecided, by.undecided)
		t.Gaps = append(t.Gaps, counted...)
	}
	l.least = min(r.short, l.total())
	l.bypassed, l.bypassing = r.bypassedLately(t.Tapped)
	return t, l
}

// stillOpen leaves of each gap what can be left by the queue's samples, and drops those that are closed for good.
func (r copyReading) stillOpen(gaps []gap) (open []gap) {
	if len(gaps) == 0 {
		return nil
	}
	levels, settled, credible := r.queue.Messages, r.settled(), r.credibleFrom()
	for _, g := range gaps {
		g.At = cmp.Or(g.At, r.now) // a broker without statistics did not tell its time
		if g.At < r.clearBefore || r.unprocessed == 0 && !r.unreported(g) {
			continue
		}
		// The series are not collected in one instant, so each level is judged with the samples on either side.
		for i := max(credible, 2); i < len(levels) && levels[i].At <= r.now; i++ {
			from, to, left := levels[i-2].At, levels[i].At+levelLag, levels[i].Value
			if from < g.At {
				continue
			}
			if !r.priorities && to <= r.now {
				stragglers := r.stragglers(from, to)
				if slices.Contains(settled, levels[i].At+sampleStep) {
					stragglers = 0
				}
				left = min(left, max(left-max(r.tapped(from)-g.Mark, 0), stragglers))
			}
			g.Count = min(g.Count, left)
		}
		if g.Count > 0 {
			open = append(open, g)
		}
	}
	return open
}

// unreported is true for a gap that a consumer may hold, although the queue's last report does not show it.
func (r copyReading) unreported(g gap) bool {
	return r.trailing && r.now > 0 && g.At+sampleStep > r.now
}

// credibleFrom is the first of the queue's levels that can prove anything. Those before a rise that no arrivals explain
// cannot: the queue was down and read as empty, or the arrivals were given too early a time, and so was their gap.
func (r copyReading) credibleFrom() (first int) {
	levels := r.queue.Messages
	if r.forGood && r.unprocessed > 0 && latest(levels) == 0 {
		return len(levels)
	}
	// Zeros also stand for the time before the statistics begin.
	for ; first < len(levels) && levels[first].Value == 0; first++ {
		if at := levels[max(first-2, 0)].At; valueAt(r.queue.Published, at)+valueAt(r.tap.Acked, at) > 0 {
			break
		}
	}
	for i := first; i < len(levels); i++ {
		counted := levels[min(i+1, len(levels)-1)].At
		for before := max(i-3, 0); before < i && (r.forGood || counted+sampleStep <= r.now); before++ {
			since := levels[max(before-2, 0)].At
			arrived := max(grown(r.queue.Published, since, counted), grown(r.tap.Acked, since, counted))
			if levels[i].Value-levels[before].Value > arrived {
				first = max(first, before+1)
			}
		}
	}
	return first
}

// unsettled is how many messages had been delivered and not acknowledged by a sample. The broker reads a channel's
// totals in one instant. It counts no requeue, so a message that was rejected for good stays among them.
func (r copyReading) unsettled(at int64) int64 {
	q := r.queue
	return valueAt(q.Delivered, at) - valueAt(q.Redelivered, at) - valueAt(q.AutoAcked, at) - valueAt(q.Acked, at)
}

// settled are the samples at which the consumers had acknowledged all that they got. A
// busy queue has such moments although it is never empty, since it always has some on their way.
func (r copyReading) settled() (times []int64) {
	for _, s := range r.queue.Delivered {
		switch n := r.unsettled(s.At); {
		case n < 0 || r.otherProtocols: // the totals are not whole
			return nil
		case n == 0 && grown(r.queue.Delivered, s.At-sampleStep, s.At) > 0:
			times = append(times, s.At)
		}
	}
	return times
}

// stragglers is the most messages that newer ones can have overtaken in a span.
func (r copyReading) stragglers(from, to int64) (most int64) {
	levels := until(r.queue.Messages, to)
	for _, s := range levels[len(until(levels, from-1)):] {
		most = max(most, r.unsettled(s.At), s.Value-valueAt(r.queue.Ready, s.At))
	}
	return most
}

// share says how many of the queue's messages can be from the gaps. Those never
// delivered are the newest that it got, and the stragglers can be from any time.
func (r copyReading) share(gaps []gap) missingCopies {
	l := missingCopies{most: map[cause]int64{}}
	stragglers := min(max(r.inHand, r.stragglers(r.now-sampleStep, math.MaxInt64)), r.unprocessed)
	if r.priorities {
		stragglers = r.unprocessed
	}
	gaps = slices.SortedStableFunc(slices.Values(gaps), func(a, b gap) int { return cmp.Compare(a.Mark, b.Mark) })
	left, waiting, dropped := make([]int64, len(gaps)), r.unprocessed-stragglers, int64(0)
	for i, g := range slices.Backward(gaps) {
		// What the tap dropped is among what it got, but not among what the copy holds.
		newer := max(latest(r.tap.Published)-g.Mark, 0)
		if g.Cause == byBound {
			newer += dropped
		}
		left[i] = min(max(waiting-max(newer, dropped), 0), g.Count)
		if g.Cause == byOverflow {
			dropped += left[i]
		} else {
			waiting -= left[i]
		}
	}
	for i, g := range gaps {
		overtaken := min(g.Count-left[i], stragglers)
		left[i], stragglers = left[i]+overtaken, stragglers-overtaken
		if r.unprocessed == 0 && g.Count < unmeasured && r.unreported(g) {
			left[i] = g.Count
		}
		if left[i] > 0 {
			l.most[g.Cause] += left[i]
			l.undecided = cluster.Known(min(g.At, l.undecided.Or(g.At)))
		}
	}
	return l
}

// passingGaps are those that every reading finds anew for as long as they matter.
func (r copyReading) passingGaps() (gaps []gap) {
	got, crossed := r.tap.Published, r.tap.Acked
	if r.full { // what it dropped crossed the link before all that it holds
		uncounted := grown(crossed, r.now-levelLag-sampleStep, r.now)
		at := r.since(crossed, func(at int64) bool { return valueAt(crossed, at) >= latest(crossed)+uncounted-r.copied })
		if r.short > 0 {
			at = r.now
		}
		for _, g := range r.stillOpen([]gap{{byBound, unmeasured, at, r.mark(at)}}) {
			g.Count, g.Mark = max(g.Count, r.short), latest(got)-r.pending-r.copied
			gaps = append(gaps, g)
		}
	}
	// Dead letters and other protocols are not counted as published, so what such a tap dropped has no number.
	if r.overflowed && latest(crossed) > latest(got)+2*busiest(crossed) {
		at := r.since(r.tap.Ready, func(at int64) bool { return valueAt(r.tap.Ready, at) == 0 })
		gaps = append(gaps, r.stillOpen([]gap{{byOverflow, unmeasured, at, r.mark(at)}})...)
	}
	return gaps
}

// merged keeps gaps few, by joining those of one cause that are closest in time.
func merged(gaps []gap) []gap {
	slices.SortStableFunc(gaps, func(a, b gap) int {
		return cmp.Or(cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.At, b.At))
	})
	for len(gaps) > mostGaps {
		apart := func(i int) int64 { return gaps[i].At - gaps[i-1].At }
		best := 0
		for i := 1; i < len(gaps); i++ {
			if gaps[i].Cause == gaps[i-1].Cause && (best == 0 || apart(i) < apart(best)) {
				best = i
			}
		}
		if best == 0 {
			break
		}
		older := gaps[best-1]
		gaps[best].Count, gaps[best].Mark = gaps[best].Count+older.Count, max(gaps[best].Mark, older.Mark)
		gaps = slices.Delete(gaps, best-1, best)
	}
	return gaps
}
