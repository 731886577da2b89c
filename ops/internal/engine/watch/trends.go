package watch

import (
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
)

const (
	longestTrend  = 120
	shortestTrend = 8
	// sampleBudget bounds the samples of all queues together, at 16 bytes each.
	sampleBudget = 1 << 20
	// sampleGap is the broker's statistics interval, less a margin: closer samples repeat each other.
	sampleGap = 3500 * time.Millisecond
)

// recordTrends extends the histories in next, whose slice for part the patch has just made.
func recordTrends(part cluster.Part, previous, next *cluster.Snapshot) {
	now := next.TakenAt.UnixMilli()
	switch part {
	case cluster.PartBacklog:
		length := min(max(sampleBudget/max(len(next.Queues), 1), shortestTrend), longestTrend)
		for i := range next.Queues {
			q := &next.Queues[i]
			if q.Trend = extend(q.Trend, now, q.Messages, length); allZero(q.Trend) {
				q.Trend = nil
			}
		}
	case cluster.PartNodes:
		for i := range next.Nodes {
			n := &next.Nodes[i]
			old, _ := previous.Node(n.Name)
			n.MemoryTrend = extend(old.MemoryTrend, now, n.MemoryUsed, longestTrend)
			n.DiskTrend = extend(old.DiskTrend, now, n.DiskFree, longestTrend)
		}
	}
}

// extend returns a new trend, since older Snapshots still hold the old one.
func extend(trend cluster.Trend, now int64, value cluster.Opt[int64], length int) cluster.Trend {
	tooSoon := len(trend) > 0 && now-trend[len(trend)-1].At < sampleGap.Milliseconds()
	if !value.Known || len(trend) == 0 && value.Value == 0 || tooSoon {
		return trend
	}
	trend = withoutFalseZeros(trend, value.Value)
	kept := trend[max(len(trend)-length+1, 0):]
	extended := make(cluster.Trend, len(kept)+1)
	copy(extended, kept)
	extended[len(kept)] = cluster.Sample{At: now, Value: value.Value}
	return extended
}

// withoutFalseZeros drops a short dip to zero from which the figure comes straight
// back: a queue reads as empty for a few seconds after its leader changes.
func withoutFalseZeros(trend cluster.Trend, next int64) cluster.Trend {
	const longestDip, least = 2, 20
	end := len(trend)
	for end > 0 && trend[end-1].Value == 0 {
		end--
	}
	if end > 0 && len(trend)-end <= longestDip && trend[end-1].Value >= least && next >= trend[end-1].Value/2 {
		return trend[:end]
	}
	return trend
}

func allZero(trend cluster.Trend) bool {
	return !slices.ContainsFunc(trend, func(s cluster.Sample) bool { return s.Value != 0 })
}
