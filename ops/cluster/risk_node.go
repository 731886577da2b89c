package cluster

import (
	"fmt"
	"maps"
	"slices"
	"strings"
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
				risks = append(risks, offerRoom(risk, n))
			}
		}
		for i := first; i < len(risks); i++ {
			risks[i].Headline = text.Count(len(risks)-first, "node") + " " + headline
		}
	}
	gone := "move its members with shrink --replace."
	if slice.Count(nodes, func(n Node) bool { return n.Running }) < Majority(len(nodes)) { // a shrink needs a majority
		gone = "follow the steps of warren why --cluster."
	}
	start := "Start it."
	if slices.ContainsFunc(nodes, func(n Node) bool { return n.Pod.Name != "" }) {
		start = "Kubernetes starts it again; its pod's state and log say why if not."
	}
	if slices.ContainsFunc(nodes, func(n Node) bool { return n.Pod.State == "Unschedulable" }) {
		start = "No host takes its pod. See whether its own is cordoned, as by a run that warren runs lists as unfinished."
	}
	add(Risk{Kind: "node-down", Severity: Critical, Headline: "down", Remedy: start + " If it is gone for good, " + gone},
		func(n Node) (bool, string) { return !n.Running, "is down" })
	add(Risk{Kind: "partition", Severity: Critical, Headline: "partitioned",
		Remedy: "Choose the side to keep, and restart the nodes of the other. Change nothing else until then."},
		func(n Node) (bool, string) {
			return len(n.Partitions) > 0, "is cut off from " + text.List(n.Partitions, 4)
		})
	add(Risk{Kind: "memory-alarm", Severity: Critical, Headline: "in memory alarm",
		Remedy: "Every publisher is blocked until this node frees memory."},
		func(n Node) (bool, string) {
			return n.MemoryAlarm, "has a memory alarm: publishers are blocked" + pastLimit(n.MemoryOver(), "over")
		})
	add(Risk{Kind: "disk-alarm", Severity: Critical, Headline: "in disk alarm",
		Remedy: "Every publisher is blocked until this node has more free disk."},
		func(n Node) (bool, string) {
			return n.DiskAlarm, "has a disk alarm: publishers are blocked" + pastLimit(n.DiskOver(), "short")
		})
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
	add(Risk{Kind: "files-high", Severity: Warning, Headline: "short of file descriptors",
		Remedy: "At the limit it takes no connection, and queues fail to open their files. " +
			"Close leaked connections, or raise the limit (LimitNOFILE) and restart the node."},
		func(n Node) (bool, string) { return n.Files.Near(), uses(n.Files, "file descriptors") })
	add(Risk{Kind: "processes-high", Severity: Warning, Headline: "short of processes",
		Remedy: "At the limit the node crashes. Each connection, channel and queue takes a few: " +
			"close leaked ones, or raise RABBITMQ_MAX_NUMBER_OF_PROCESSES and restart the node."},
		func(n Node) (bool, string) { return n.Processes.Near(), uses(n.Processes, "Erlang processes") })
	return risks
}

func uses(q Quota, what string) string {
	return "uses " + text.Number(q.Used.Value) + " of its " + text.Number(q.Limit.Value) + " " + what
}

func pastLimit(over Opt[int64], word string) string {
	if over.Value <= 0 {
		return ""
	}
	return " (" + text.Bytes(over.Value) + " " + word + ")"
}

// SetLimit is the action that moves a node's memory or disk limit.
const SetLimit = "set-limit"

// MoreRoom gives the arguments of SetLimit that leave a node room in "memory" or "disk" for a while.
// Whether the host has that memory is for the plan to check. A disk that is really full has no room to give.
func (n Node) MoreRoom(resource string) (args map[string][]string, sound bool) {
	const leastDisk = 1 << 30 // two of the quorum queues' write-ahead logs
	limit, sound := max(n.MemoryUsed.Value, n.MemoryLimit.Value)/4*5, n.MemoryUsed.Known
	if resource == "disk" {
		limit = min(n.DiskFree.Value, n.DiskLimit.Value) / 2
		sound = limit >= leastDisk
	}
	return map[string][]string{resource: {fmt.Sprintf("%dMiB", limit>>20)}, "for": {"2h"}}, sound
}

// offerRoom adds the next steps to a risk of a node's memory or disk.
func offerRoom(risk Risk, n Node) Risk {
	resource, _, _ := strings.Cut(risk.Kind, "-")
	gain, limited := map[string]string{
		"memory": " If the host has memory to spare, set-limit gains time.", "disk": " set-limit gains time.",
	}[resource]
	if !limited {
		return risk
	}
	if args, sound := n.MoreRoom(resource); sound {
		risk.Action, risk.Args = SetLimit, args
	}
	if risk.Action != "" || resource == "memory" { // without statistics there is no size to offer
		risk.Remedy += gain
	}
	risk.Remedy += " warren why --cluster shows what uses it."
	return risk
}

// limitRisks are the alarms that will go off soon at the present rate.
func limitRisks(nodes []Node) (risks []Risk) {
	const soon, longEnough = 15 * time.Minute, 45 * time.Second
	for _, n := range nodes {
		add := func(resource string, alarm bool, trend Trend, limit Opt[int64]) {
			until := trend.Heading(limit)
			if n.Running && !alarm && until.Known && until.Value < soon &&
				trend[len(trend)-1].At-trend[0].At >= longEnough.Milliseconds() {
				risks = append(risks, offerRoom(Risk{
					Kind: resource + "-limit-soon", Severity: Warning, Headline: resource + " alarm ahead", Node: n.Name,
					Summary: n.Name + " reaches its " + resource + " limit in " + text.Duration(until.Value) + " at the present rate",
					Remedy:  blocksAtLimit,
				}, n))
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
