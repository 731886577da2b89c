package dr

import (
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// This file finds gaps in the broker's running totals. A queue's and its tap's are read some milliseconds apart,
// so they agree exactly at rest, and under traffic to within a hundredth of what comes between two samples.
// The newest sample of a total is right. But when the first rise after a time without channels is followed by
// a pause, the broker moves it back to the start of that time.

// recentSpan is short enough for any broker to answer from its finest samples, which alone can be compared.
const recentSpan = 55 * time.Second

// lead is how many more messages the queue had got than its tap.
func (r copyReading) lead(at int64) int64 {
	return valueAt(r.queue.Published, at) - valueAt(r.tap.Published, at)
}

func (r copyReading) noise(at int64) int64 {
	return grown(r.tap.Published, at-sampleStep, at+sampleStep) / 200
}

// leads are the least and the most that three samples say, or one at rest. The newest may not be confirmed yet.
func (r copyReading) leads(at int64) (least, most int64, confirmed bool) {
	if grown(r.tap.Published, at-sampleStep, at+sampleStep) == 0 {
		return r.lead(at), r.lead(at), true
	}
	three := []int64{r.lead(at), r.lead(at + sampleStep), r.lead(at + 2*sampleStep)}
	return slices.Min(three), slices.Max(three), at+2*sampleStep <= r.queue.Published[len(r.queue.Published)-1].At
}

// findBypassed adds a gap for each rise in the queue's lead over its tap.
func (t *gapLedger) findBypassed(r copyReading) {
	recent := lately(r.queue.Published, recentSpan)
	if len(recent) == 0 {
		return
	}
	// Only what lasts counts, since the two totals may have been moved to different times.
	end := recent[len(recent)-1].At
	final, slack := r.lead(end), 2*r.noise(end)
	first := true // which also stands for all the time before the samples
	for _, s := range recent {
		if s.At <= t.At {
			continue
		}
		least, most, confirmed := r.leads(s.At)
		confirmed = confirmed && least <= final+slack
		switch noise, few := r.noise(s.At), min(r.tooFewToSee(s.At), latest(r.direct)-t.Direct); {
		case confirmed && least > t.Lead+noise:
			t.explain(r, s.At, least, first)
		case confirmed && max(most, final) < t.Lead-noise: // a node has restarted, or the tap has a binding too many
			t.At, t.Lead, t.Direct = s.At, most, max(t.Direct-(t.Lead-most), 0)
		case few > 0 && s.At > t.Tapped+sampleStep:
			t.add(r, byDefault, few, s.At)
			t.At, t.Lead, t.Direct = s.At, t.Lead+few, t.Direct+few
		}
		first = false
	}
}

func (t *gapLedger) add(r copyReading, why cause, n, at int64) {
	if n > 0 {
		t.Gaps = append(t.Gaps, gap{why, n, r.arrivedBy(r.queue.Published, at), r.mark(at)})
	}
}

// tooFewToSee are messages of one sample that the default exchange gave to some tapped queue, and that this one's
// noise would hide.
func (r copyReading) tooFewToSee(at int64) int64 {
	if growth(r.stray, recentSpan) > r.noise(at) {
		return 0
	}
	return grown(r.stray, at-sampleStep, at)
}

// explain accounts for a lead that has risen by a time.
func (t *gapLedger) explain(r copyReading, at, lead int64, first bool) {
	direct := latest(r.direct)
	if direct < t.Direct { // a node has restarted
		t.Direct = 0
	}
	rise, routed, since := lead-t.Lead, direct-t.Direct, at
	if first {
		present := r.noise(at) // a lead that is exact is dated by samples that are
		since = r.since(until(r.queue.Published, at), func(at int64) bool {
			noise := min(r.noise(at), present)
			return 4*noise < rise && max(r.lead(at)-lead, lead-r.lead(at)) <= 2*noise
		})
	}
	// A small rise shows only once the traffic pauses, and may then be of any age.
	switch old := first || grown(r.direct, at-levelLag, at) == 0; {
	case t.At == 0 && old:
		t.add(r, byBacklog, rise, since)
	case r.unbound, t.Rebound > t.At && (old || at <= t.Rebound+sampleStep):
		t.add(r, byBinding, rise, since)
	default:
		routed = min(routed, rise) // the rest went to other queues, or came later
		if byThen := valueAt(r.direct, at) - t.Direct; byThen > rise && byThen <= rise+2*r.noise(at) {
			routed = byThen
		}
		// The totals trail, so the first rise of a queue that was in use has what it got just before its tap was made.
		why := byDefault
		if first && rise > routed && slices.ContainsFunc(t.Gaps, func(g gap) bool { return g.Cause == byBacklog }) {
			why = byBacklog
		}
		t.add(r, why, routed, max(since, t.Tapped))
		if rest := rise - routed; !first && rest > busiest(r.tap.Published)/10 {
			t.add(r, byBinding, rest, at)
		}
		if rise-routed <= 2*r.noise(at) { // the exchange's total has no noise
			lead = t.Lead + routed
		}
	}
	t.At, t.Lead, t.Direct = at, lead, t.Direct+min(routed, lead-t.Lead)
}

// bypassedLately is how many messages the default exchange has lately given the queue, and whether that goes on.
func (r copyReading) bypassedLately(tapped int64) (n int64, goesOn bool) {
	recent := lately(r.queue.Published, recentSpan)
	recent = recent[len(until(recent, tapped)):]
	if len(recent) == 0 {
		return 0, false
	}
	from, to := recent[0].At, recent[len(recent)-1].At
	rise, noise := r.lead(to)-r.lead(from), r.noise(from)+r.noise(to)
	var times []int64
	for _, s := range recent[1:] {
		here := r.lead(s.At) > r.lead(s.At-sampleStep) && rise > noise && grown(r.direct, s.At-sampleStep, s.At) > 0
		if few := r.tooFewToSee(s.At); here || few > 0 {
			n, times = n+few, append(times, s.At)
		}
	}
	if len(times) == 0 {
		return 0, false
	}
	last := times[len(times)-1]
	return max(n, min(rise, grown(r.direct, from, to))), last-times[0] > sampleStep && to-last < 5*sampleStep
}

// findDropped adds a gap for what the tap got, and neither holds nor has handed to the link.
func (t *gapLedger) findDropped(r copyReading) {
	got, crossed := r.tap.Published, r.tap.Acked
	if !r.overflowed || len(got) < 3 {
		return
	}
	// The three figures are collected at different moments, so under traffic this is the least that it can be.
	end, held := got[len(got)-1].At, r.pending
	for _, s := range r.tap.Messages[len(until(r.tap.Messages, end-levelLag)):] {
		held = max(held, s.Value)
	}
	lost := max(valueAt(got, end-sampleStep)-r.noise(end-sampleStep)-latest(crossed)-held, 0)
	if latest(got)-latest(crossed)+2*busiest(got) < t.Dropped { // a node has restarted
		t.Dropped = lost
	}
	if lost <= t.Dropped {
		return
	}
	at := r.since(got, func(at int64) bool {
		return valueAt(got, at+sampleStep)-valueAt(crossed, at)-valueAt(r.tap.Messages, at) >= lost
	})
	// It was full when it dropped them, whatever the times of the totals.
	var fullest cluster.Sample
	for _, s := range r.tap.Ready {
		if s.Value >= max(fullest.Value, 1) {
			fullest = s
		}
	}
	at = min(max(at+sampleStep, fullest.At), end)
	if grown(got, at, at+sampleStep) > 0 {
		at = min(at+3*sampleStep, end)
	}
	survivors := min(valueAt(r.tap.Messages, at), valueAt(r.tap.Messages, at+sampleStep))
	t.Gaps = append(t.Gaps, gap{byOverflow, lost - t.Dropped, r.arrivedBy(got, at), r.mark(at) - survivors})
	t.Dropped = lost
}

// arrivedBy corrects a time that may have been moved back, to the last change of level in the pause after it.
func (r copyReading) arrivedBy(got cluster.Trend, at int64) int64 {
	levels := r.queue.Messages
	if r.forGood && r.unprocessed > latest(levels) && grown(got, at, r.now) == 0 {
		return r.now // the queue has yet to report them
	}
	for i, from := max(len(until(levels, at)), 1), at; i < len(levels) && grown(got, from, levels[i].At) == 0; i++ {
		if levels[i].Value != levels[i-1].Value {
			at = levels[i].At
		}
	}
	return at
}

// tapped is the least that the tap had got by a time. The link's channel stays open, so its total keeps its times.
func (r copyReading) tapped(at int64) int64 {
	return min(valueAt(r.tap.Published, at)-r.noise(at), valueAt(r.tap.Acked, at)+valueAt(r.tap.Messages, at))
}

// mark is the most that the tap can have got by a time.
func (r copyReading) mark(at int64) int64 {
	got := r.tap.Published
	if later := got[len(until(got, at-1)):]; len(later) > 0 {
		return later[0].Value + r.noise(later[0].At)
	}
	return latest(got) + 3*busiest(got)
}

// since is the time of the earliest sample from which on something holds, or the present.
func (r copyReading) since(t cluster.Trend, holds func(at int64) bool) int64 {
	at := r.now
	for i := len(t) - 1; i >= 0 && holds(t[i].At); i-- {
		at = t[i].At
	}
	return at
}
