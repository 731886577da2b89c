package cluster

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const blocksAtLimit = "At its limit, the node blocks every publisher in the cluster."

func nodeRisks(nodes []Node) (risks []Risk) {
	// add words what is wrong with each node for which test holds.
	add := func(risk Risk, test func(Node) (wrong bool, summary string)) {
		first, headline := len(risks), risk.Headline
		for _, n := range nodes {
			if wrong, summary := test(n); wrong {
				risk.Node, risk.Summary = n.Name, n.Name+" "+summary
				risks = append(risks, risk)
			}
		}
		for i := first; i < len(risks); i++ {
			risks[i].Headline = text.Count(len(risks)-first, "node") + " " + headline
		}
	}
	add(Risk{Kind: "node-down", Severity: Critical, Headline: "down",
		Remedy: "Start it. If it is gone for good, move its members with shrink --replace."},
		func(n Node) (bool, string) { return !n.Running, "is down" })
	add(Risk{Kind: "partition", Severity: Critical, Headline: "partitioned",
		Remedy: "Choose the side to keep, and restart the nodes of the other. Change nothing else until then."},
		func(n Node) (bool, string) {
			return len(n.Partitions) > 0, "is cut off from " + text.List(n.Partitions, 4)
		})
	add(Risk{Kind: "memory-alarm", Severity: Critical, Headline: "in memory alarm",
		Remedy: "Every publisher in the cluster is blocked until this node frees memory."},
		func(n Node) (bool, string) { return n.MemoryAlarm, "has a memory alarm: publishers are blocked" })
	add(Risk{Kind: "disk-alarm", Severity: Critical, Headline: "in disk alarm",
		Remedy: "Every publisher in the cluster is blocked until this node has more free disk."},
		func(n Node) (bool, string) { return n.DiskAlarm, "has a disk alarm: publishers are blocked" })
	add(Risk{Kind: "node-drained", Severity: Warning, Headline: "drained", Action: "revive",
		Remedy: "It takes no clients and its members do not vote. Revive it when its maintenance is over."},
		func(n Node) (bool, string) { return n.Running && n.Drained, "is drained" })
	add(Risk{Kind: "memory-high", Severity: Warning, Headline: "short of memory", Remedy: blocksAtLimit},
		func(n Node) (bool, string) {
			used, limit := text.Bytes(n.MemoryUsed.Value), text.Bytes(n.MemoryLimit.Value)
			return !n.MemoryAlarm && n.NearMemoryLimit(), "uses " + used + " of its " + limit + " memory limit"
		})
	add(Risk{Kind: "disk-low", Severity: Warning, Headline: "short of disk", Remedy: blocksAtLimit},
		func(n Node) (bool, string) {
			free, limit := text.Bytes(n.DiskFree.Value), text.Bytes(n.DiskLimit.Value)
			return !n.DiskAlarm && n.NearDiskLimit(), "has " + free + " of disk free; the alarm is at " + limit
		})
	return risks
}

// limitRisks are the alarms that will go off soon at the present rate.
func limitRisks(nodes []Node) (risks []Risk) {
	const soon, longEnough = 15 * time.Minute, 45 * time.Second
	for _, n := range nodes {
		add := func(resource string, alarm bool, trend Trend, limit Opt[int64]) {
			until := trend.Heading(limit)
			if n.Running && !alarm && until.Known && until.Value < soon &&
				trend[len(trend)-1].At-trend[0].At >= longEnough.Milliseconds() {
				risks = append(risks, Risk{
					Kind: resource + "-limit-soon", Severity: Warning, Headline: resource + " alarm ahead", Node: n.Name,
					Summary: n.Name + " reaches its " + resource + " limit in " + text.Duration(until.Value) + " at the present rate",
					Remedy:  blocksAtLimit + " Relieve the queues that use the most.",
				})
			}
		}
		add("memory", n.MemoryAlarm, n.MemoryTrend, n.MemoryLimit)
		add("disk", n.DiskAlarm, n.DiskTrend, n.DiskLimit)
	}
	return risks
}

func versionRisks(nodes []Node) []Risk {
	running := map[Version][]string{}
	for _, node := range nodes {
		if node.Version.Known() {
			running[node.Version] = append(running[node.Version], node.Name)
		}
	}
	if len(running) < 2 {
		return nil
	}
	versions := slices.SortedFunc(maps.Keys(running), Version.Compare)
	parts := slice.Map(versions, func(v Version) string {
		return fmt.Sprintf("%s on %s", v, text.Count(len(running[v]), "node"))
	})
	return []Risk{{
		Kind: "mixed-versions", Severity: Warning, Headline: "mixed versions", Node: running[versions[0]][0],
		Summary: "Versions are mixed: " + text.List(parts, 4),
		Remedy:  "Finish the upgrade: a mixed cluster is meant to last hours, not days.",
	}}
}
