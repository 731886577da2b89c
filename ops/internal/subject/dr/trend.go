package dr

import (
	"time"

	"github.com/warren/warren/ops/cluster"
)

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

func rate(t cluster.Trend, within time.Duration) float64 {
	return float64(growth(t, within)) / within.Seconds()
}

// neverZero reports whether a level has been above zero for all of within.
func neverZero(t cluster.Trend, within time.Duration) bool {
	t = lately(t, within)
	for _, sample := range t {
		if sample.Value == 0 {
			return false
		}
	}
	return len(t) > 1
}
