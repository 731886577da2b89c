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
	// proof is how long a state must last to count. A stock broker's figures pass
	// two timers of 5 s, so those of a busy queue can stand still for 10 s.
	proof = 3 * step
	// lately is the span over which rates are measured.
	lately = 6 * step
)

// past reads a History backwards from its newest sample.
type past struct {
	cluster.History
	now, first int64
}

func pastOf(h *cluster.History) (p past, ok bool) {
	if h == nil {
		return p, false
	}
	p.History = *h
	for _, series := range []cluster.Trend{h.Ready, h.Unacked, h.Delivered, h.Published} {
		if len(series) > 0 && series[len(series)-1].At > p.now {
			p.first, p.now = series[0].At, series[len(series)-1].At
		}
	}
	return p, p.now > 0
}

func (p past) span() time.Duration { return time.Duration(p.now-p.first) * time.Millisecond }

// at is a series' value some time ago.
func (p past) at(series cluster.Trend, ago time.Duration) int64 {
	if len(series) == 0 {
		return 0
	}
	after, _ := slices.BinarySearchFunc(series, p.now-ago.Milliseconds()+1, func(s cluster.Sample, at int64) int { return int(s.At - at) })
	return series[max(after-1, 0)].Value
}

// gain is how much a series has risen within the last while.
func (p past) gain(series cluster.Trend, while time.Duration) int64 {
	return p.at(series, 0) - p.at(series, while)
}

// rises counts the steps of the last while in which a series rose.
func (p past) rises(series cluster.Trend, while time.Duration) (n int) {
	for ago := time.Duration(0); ago < while; ago += step {
		if p.at(series, ago) > p.at(series, ago+step) {
			n++
		}
	}
	return n
}

// since is for how long, up to limit, something has held at every sample.
func (p past) since(limit time.Duration, holds func(ago time.Duration) bool) (while time.Duration) {
	for ago := time.Duration(0); ago <= min(limit, p.span()) && holds(ago); ago += step {
		while = ago
	}
	return while
}

// rate is a series' change a second over the last while. The newest sample is
// left out if it only repeats the one before, as it does until the next report.
func (p past) rate(series cluster.Trend, while time.Duration) float64 {
	var end time.Duration
	if while > step && p.gain(series, step) == 0 {
		end = step
	}
	if while <= end {
		return 0
	}
	return float64(p.at(series, end)-p.at(series, while)) / (while - end).Seconds()
}

// counting is for how long, lately, a figure has been above 0. Its first sample is left out, being partial.
func (p past) counting(total cluster.Trend) time.Duration {
	return p.since(lately, func(ago time.Duration) bool { return p.at(total, ago) > 0 })
}

// pace is the rate of a running total lately, from when it began to count.
func (p past) pace(total cluster.Trend) float64 {
	return max(p.rate(total, max(p.counting(total), step)), 0)
}

// silence is for how long some of the unacknowledged messages have been held with
// nothing acknowledged. One is that old if fewer than all were delivered since.
func (p past) silence(unacked int64) time.Duration {
	return p.since(cluster.HistorySpan, func(ago time.Duration) bool {
		holding := p.at(p.Delivered, ago) > 0
		if len(p.Unacked) > 0 {
			holding = p.at(p.Unacked, ago) > 0
		}
		return holding && p.gain(p.Acked, ago) <= 0 && p.gain(p.Delivered, ago) < unacked
	})
}

// patience is how long a silence must be to mean something: twice the longest
// recent pause between acknowledgements, since slow work is not stuck work.
func (p past) patience() time.Duration {
	var longest, pause time.Duration
	seen := false
	for ago := time.Duration(0); ago < p.span() && p.at(p.Acked, ago+step) > 0; ago += step {
		if p.at(p.Acked, ago) > p.at(p.Acked, ago+step) {
			seen, pause = true, 0
		}
		if pause += step; seen {
			longest = max(longest, pause)
		}
	}
	return min(max(proof, 2*longest), cluster.HistorySpan-2*step)
}

func lasting(d time.Duration) string {
	if d >= cluster.HistorySpan-step {
		return "a minute or more"
	}
	return text.Duration(d)
}

func perSecond(rate float64) string {
	if rate < 9.95 && rate > 0 {
		return fmt.Sprintf("%.2g/s", rate)
	}
	return text.Number(int64(rate+0.5)) + "/s"
}
