package firstaid

import (
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

const (
	step = cluster.HistoryStep
	// minSpan is how long a state must last to count. A stock broker's figures pass
	// two timers of 5 s, so those of a busy queue can stand still for 10 s.
	minSpan = 3 * step
	// lately is the span over which rates are measured.
	lately = 6 * step
)

// samples reads a History backwards from its newest sample.
type samples struct {
	cluster.History
	now, first int64
}

func samplesOf(history *cluster.History) (h samples, ok bool) {
	if history == nil {
		return h, false
	}
	h.History = *history
	for _, series := range []cluster.Trend{h.Ready, h.Unacked, h.Delivered, h.Published} {
		if len(series) > 0 && series[len(series)-1].At > h.now {
			h.first, h.now = series[0].At, series[len(series)-1].At
		}
	}
	return h, h.now > 0
}

func (h samples) span() time.Duration { return time.Duration(h.now-h.first) * time.Millisecond }

func (h samples) at(series cluster.Trend, ago time.Duration) int64 {
	if len(series) == 0 {
		return 0
	}
	after, _ := slices.BinarySearchFunc(series, h.now-ago.Milliseconds()+1,
		func(s cluster.Sample, at int64) int { return int(s.At - at) })
	return series[max(after-1, 0)].Value
}

// gain is how much a series has risen within the last while.
func (h samples) gain(series cluster.Trend, while time.Duration) int64 {
	return h.at(series, 0) - h.at(series, while)
}

// rises counts the steps of the last while in which a series rose.
func (h samples) rises(series cluster.Trend, while time.Duration) (n int) {
	for ago := time.Duration(0); ago < while; ago += step {
		if h.at(series, ago) > h.at(series, ago+step) {
			n++
		}
	}
	return n
}

// since is for how long, up to limit, something has held at every sample.
func (h samples) since(limit time.Duration, holds func(ago time.Duration) bool) (while time.Duration) {
	for ago := time.Duration(0); ago <= min(limit, h.span()) && holds(ago); ago += step {
		while = ago
	}
	return while
}

// rate is a series' change a second over the last while. The newest sample is
// left out if it only repeats the one before, as it does until the next report.
func (h samples) rate(series cluster.Trend, while time.Duration) float64 {
	var end time.Duration
	if while > step && h.gain(series, step) == 0 {
		end = step
	}
	if while <= end {
		return 0
	}
	return float64(h.at(series, end)-h.at(series, while)) / (while - end).Seconds()
}

// counting is for how long, lately, a figure has been above 0. Its first sample is left out, being partial.
func (h samples) counting(total cluster.Trend) time.Duration {
	return h.since(lately, func(ago time.Duration) bool { return h.at(total, ago) > 0 })
}

// pace is the rate of a running total lately, from when it began to count.
func (h samples) pace(total cluster.Trend) float64 {
	return max(h.rate(total, max(h.counting(total), step)), 0)
}

// silence is for how long some of the unacknowledged messages have been held with
// nothing acknowledged. One is that old if fewer than all were delivered since.
func (h samples) silence(unacked int64) time.Duration {
	return h.since(cluster.HistorySpan, func(ago time.Duration) bool {
		holding := h.at(h.Delivered, ago) > 0
		if len(h.Unacked) > 0 {
			holding = h.at(h.Unacked, ago) > 0
		}
		return holding && h.gain(h.Acked, ago) <= 0 && h.gain(h.Delivered, ago) < unacked
	})
}

// heldFor is for how long the oldest of the unacknowledged messages must have been held, whatever became of others.
func (h samples) heldFor(unacked int64) time.Duration {
	while := h.since(cluster.HistorySpan, func(ago time.Duration) bool {
		holding := len(h.Unacked) == 0 || h.at(h.Unacked, ago) > 0
		return holding && h.at(h.Delivered, ago) > 0 && h.gain(h.Delivered, ago) >= 0 && h.gain(h.Delivered, ago) < unacked
	})
	for _, earlier := range slices.Backward(h.DeliveredEarlier) {
		// A sample may have been taken at any time in the minute that follows its own.
		age, since := time.Duration(h.now-earlier.At)*time.Millisecond-time.Minute, h.at(h.Delivered, 0)-earlier.Value
		if age > 0 && (earlier.Value == 0 || since < 0 || since >= unacked) {
			break
		}
		while = max(while, age)
	}
	return while
}

// patience is how long a silence must be to mean something: twice the longest
// recent pause between acknowledgements, since slow work is not stuck work.
func (h samples) patience() time.Duration {
	var longest, pause time.Duration
	seen := false
	for ago := time.Duration(0); ago < h.span() && h.at(h.Acked, ago+step) > 0; ago += step {
		if h.at(h.Acked, ago) > h.at(h.Acked, ago+step) {
			seen, pause = true, 0
		}
		if pause += step; seen {
			longest = max(longest, pause)
		}
	}
	return min(max(minSpan, 2*longest), cluster.HistorySpan-2*step)
}

func roughly(d time.Duration) string {
	if d >= cluster.HistorySpan-step {
		return "a minute or more"
	}
	return text.Duration(d)
}

// perSecond keeps two digits of a low rate, where text.PerSecond would say 0 of a slow consumer.
func perSecond(rate float64) string {
	if rate < 9.95 && rate > 0 {
		return fmt.Sprintf("%.2g/s", rate)
	}
	return text.Number(int64(rate+0.5)) + "/s"
}
