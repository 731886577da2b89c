package dr

import (
	"slices"
	"sort"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// until is the start of a trend, up to and with a time.
func until(t cluster.Trend, at int64) cluster.Trend {
	return t[:sort.Search(len(t), func(i int) bool { return t[i].At > at })]
}

// valueAt is the last sample up to a time, or else the first. A figure that has never moved has none.
func valueAt(t cluster.Trend, at int64) int64 {
	if len(t) == 0 {
		return 0
	}
	return t[max(len(until(t, at))-1, 0)].Value
}

func latest(t cluster.Trend) int64 {
	if len(t) == 0 {
		return 0
	}
	return t[len(t)-1].Value
}

func grown(t cluster.Trend, from, to int64) int64 { return max(valueAt(t, to)-valueAt(t, from), 0) }

// busiest is the most that a total has lately grown between two samples.
func busiest(t cluster.Trend) (most int64) {
	for _, s := range lately(t, recentSpan) {
		most = max(most, grown(t, s.At-sampleStep, s.At))
	}
	return most
}

// lately is the end of a trend, as far back as within.
func lately(t cluster.Trend, within time.Duration) cluster.Trend {
	for len(t) > 0 && t[len(t)-1].At-t[0].At > max(within.Milliseconds(), 0) {
		t = t[1:]
	}
	return t
}

// growth is how much a running total has grown lately. A total starts again when its node does.
func growth(t cluster.Trend, within time.Duration) (grown int64) {
	t = lately(t, within)
	for i := 1; i < len(t); i++ {
		grown += max(t[i].Value-t[i-1].Value, 0)
	}
	return grown
}

func rate(t cluster.Trend) float64 { return float64(growth(t, rateSpan)) / rateSpan.Seconds() }

func neverZero(t cluster.Trend, within time.Duration) bool {
	t = lately(t, within)
	return len(t) > 1 && !slices.ContainsFunc(t, func(s cluster.Sample) bool { return s.Value == 0 })
}
