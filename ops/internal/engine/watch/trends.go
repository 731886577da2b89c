package watch

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
)

// recordTrends extends the histories in next, whose slice for part the patch has just made.
func recordTrends(part cluster.Part, previous, next *cluster.Snapshot) {
	now := next.TakenAt.UnixMilli()
	switch part {
	case cluster.PartBacklog:
		length := cluster.TrendLength(len(next.Queues))
		for i := range next.Queues {
			q := &next.Queues[i]
			if q.Trend = extend(q.Trend, now, q.Messages, length); q.Trend.Flat() {
				q.Trend = nil
			}
		}
	case cluster.PartNodes:
		length := cluster.TrendLength(len(next.Nodes))
		for i := range next.Nodes {
			n := &next.Nodes[i]
			old, _ := previous.Node(n.Name)
			n.MemoryTrend = extend(old.MemoryTrend, now, n.MemoryUsed, length)
			n.DiskTrend = extend(old.DiskTrend, now, n.DiskFree, length)
		}
	}
}

// extend returns a new trend, since older Snapshots still hold the old one.
func extend(trend cluster.Trend, now int64, value cluster.Opt[int64], length int) cluster.Trend {
	if !trend.Takes(now, value) {
		return trend
	}
	return slices.Concat(trend.Before(value.Value, length), cluster.Trend{{At: now, Value: value.Value}})
}
