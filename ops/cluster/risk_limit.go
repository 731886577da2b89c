package cluster

import (
	"slices"
	"time"

	"github.com/warren/warren/ops/text"
)

// Heading is Until for a figure that is really on its way. Memory rises and falls
// with garbage collection, so each third of the last minute must lie beyond the one before.
func (t Trend) Heading(limit Opt[int64]) Opt[time.Duration] {
	const fewest = 6
	for len(t) > fewest && t[len(t)-1].At-t[0].At > rateWindow.Milliseconds() {
		t = t[1:]
	}
	if !limit.Known || len(t) < fewest {
		return Opt[time.Duration]{}
	}
	var nearest, farthest [3]int64
	for third := range 3 {
		var distances []int64
		for _, s := range t[third*len(t)/3 : (third+1)*len(t)/3] {
			distances = append(distances, max(limit.Value-s.Value, s.Value-limit.Value))
		}
		nearest[third], farthest[third] = slices.Min(distances), slices.Max(distances)
		if third > 0 && (nearest[third] >= nearest[third-1] || farthest[third] >= farthest[third-1]) {
			return Opt[time.Duration]{}
		}
	}
	return t.Until(limit.Value)
}

// limitRisks are the alarms that will go off soon at the present rate.
func (s *Snapshot) limitRisks() (risks []Risk) {
	const soon, longEnough = 15 * time.Minute, 45 * time.Second
	for _, n := range s.Nodes {
		add := func(resource string, alarm bool, trend Trend, limit Opt[int64]) {
			until := trend.Heading(limit)
			if n.Running && !alarm && until.Known && until.Value < soon && trend[len(trend)-1].At-trend[0].At >= longEnough.Milliseconds() {
				risks = append(risks, Risk{
					Kind: resource + "-limit-soon", Severity: Warning, Headline: resource + " alarm ahead", Node: n.Name,
					Summary: n.Name + " reaches its " + resource + " limit in " + text.Duration(until.Value) + " at the present rate",
					Remedy:  "At its limit, the node blocks every publisher in the cluster. Relieve the queues that use the most.",
				})
			}
		}
		add("memory", n.MemoryAlarm, n.MemoryTrend, n.MemoryLimit)
		add("disk", n.DiskAlarm, n.DiskTrend, n.DiskLimit)
	}
	return risks
}
