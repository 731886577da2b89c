package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/warren/warren/ops/slice"
)

// Sample is one figure at one moment, in Unix milliseconds to keep long histories small.
type Sample struct {
	At    int64 `json:"at"`
	Value int64 `json:"value"`
}

// Trend is a short history, oldest first.
type Trend []Sample

// rateWindow is how far back a rate looks: several statistics intervals.
const rateWindow = time.Minute

// recent is the samples within rateWindow, or the fewest that are needed.
func (t Trend) recent(fewest int) Trend {
	for len(t) > fewest && t[len(t)-1].At-t[0].At > rateWindow.Milliseconds() {
		t = t[1:]
	}
	return t
}

// Rate is the change a second over the last minute, by least squares. It is unknown under three samples.
func (t Trend) Rate() Opt[float64] {
	const fewest = 3
	t = t.recent(fewest)
	var sumX, sumY, sumXY, sumXX float64
	for _, s := range t {
		x, y := float64(s.At-t[0].At)/1000, float64(s.Value-t[0].Value)
		sumX, sumY, sumXY, sumXX = sumX+x, sumY+y, sumXY+x*y, sumXX+x*x
	}
	n := float64(len(t))
	spread := n*sumXX - sumX*sumX
	if len(t) < fewest || spread == 0 {
		return Opt[float64]{}
	}
	return Known((n*sumXY - sumX*sumY) / spread)
}

// Until is how long the figure takes to reach target at its present rate; unknown if it never will.
func (t Trend) Until(target int64) Opt[time.Duration] {
	rate := t.Rate()
	if !rate.Known || rate.Value == 0 {
		return Opt[time.Duration]{}
	}
	const tenYears = 10 * 365 * 24 * 3600
	seconds := float64(target-t[len(t)-1].Value) / rate.Value
	if seconds < 0 || seconds > tenYears {
		return Opt[time.Duration]{}
	}
	return Known(time.Duration(seconds * float64(time.Second)))
}

// Heading is Until for a figure that is really on its way. Memory rises and falls
// with garbage collection, so each third of the last minute must lie beyond the one before.
func (t Trend) Heading(limit Opt[int64]) Opt[time.Duration] {
	const fewest = 6
	if t = t.recent(fewest); !limit.Known || len(t) < fewest {
		return Opt[time.Duration]{}
	}
	var nearest, farthest [3]int64
	for third := range 3 {
		distances := slice.Map(t[third*len(t)/3:(third+1)*len(t)/3], func(s Sample) int64 {
			return max(limit.Value-s.Value, s.Value-limit.Value)
		})
		nearest[third], farthest[third] = slices.Min(distances), slices.Max(distances)
		if third > 0 && (nearest[third] >= nearest[third-1] || farthest[third] >= farthest[third-1]) {
			return Opt[time.Duration]{}
		}
	}
	return t.Until(limit.Value)
}

// Growing reports whether the figure climbs by more than the ebb and flow of a busy queue.
func (t Trend) Growing() bool {
	const fewest, least, slowest = 4, 50, 0.5
	if len(t) < fewest {
		return false
	}
	last, middle := t[len(t)-1].Value, t[len(t)-fewest+1].Value
	return last >= least && last > middle && t.Rate().Value >= slowest
}

// TrendLength is how many samples the Trend of each of so many queues may have, at 16 bytes each.
// A poll holds the old trends and the new at once.
func TrendLength(queues int) int {
	const budget, shortest, longest = 1 << 19, 8, 120
	return min(max(budget/max(queues, 1), shortest), longest)
}

// Takes reports whether a figure adds anything: it is known, is no leading zero, and is not too soon to be new.
func (t Trend) Takes(at int64, value Opt[int64]) bool {
	const gap = 3500 // the broker's statistics interval, less a margin
	if len(t) == 0 {
		return value.Known && value.Value != 0
	}
	return value.Known && at-t[len(t)-1].At >= gap
}

// Before gives the samples that are kept in front of a new one, of length in all. A short dip to zero from
// which the figure comes straight back goes: a queue reads as empty for a few seconds after its leader changes.
func (t Trend) Before(next int64, length int) Trend {
	const longestDip, least = 2, 20
	end := len(t)
	for end > 0 && t[end-1].Value == 0 {
		end--
	}
	if end > 0 && len(t)-end <= longestDip && t[end-1].Value >= least && next >= t[end-1].Value/2 {
		t = t[:end]
	}
	return t[max(len(t)-length+1, 0):]
}

// Flat reports whether every sample is 0.
func (t Trend) Flat() bool {
	return !slices.ContainsFunc(t, func(s Sample) bool { return s.Value != 0 })
}

// Filled is t with the samples of other wherever t has none within a step, in milliseconds.
func (t Trend) Filled(other Trend, step int64) Trend {
	byTime := func(s Sample, at int64) int { return cmp.Compare(s.At, at) }
	filled := slices.Clone(t)
	for _, s := range other {
		if i, _ := slices.BinarySearchFunc(t, s.At-step+1, byTime); i == len(t) || t[i].At >= s.At+step {
			filled = append(filled, s)
		}
	}
	slices.SortFunc(filled, func(a, b Sample) int { return byTime(a, b.At) })
	return filled
}

// Gain is how much a running total has risen over its last steps.
func (t Trend) Gain(steps int) (gain int64) {
	for i := max(len(t)-steps, 1); i < len(t); i++ {
		gain += max(t[i].Value-t[i-1].Value, 0) // a total falls when a node goes
	}
	return gain
}
