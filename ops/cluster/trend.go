package cluster

import (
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
