package membership

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Because words the state of nodes that do not serve: "mq3 is down and mq4 is drained".
func Because(absent []cluster.Node) string {
	return text.List(slice.Map(absent, func(n cluster.Node) string { return n.Name + " is " + n.State() }), 3)
}

// Remedy is the action that gives queues back the member that they lack on an absent node.
func Remedy(absent cluster.Node) *plan.Request {
	if absent.Running {
		return new(command.Request("revive", "node", absent.Name))
	}
	return new(command.Request("shrink", "node", absent.Name, "replace", "true"))
}

// CheckAlarms blocks on a partition, in which each side has its own picture, and warns of resource alarms.
func CheckAlarms(p *plan.Plan, s *cluster.Snapshot) {
	var split, alarmed []plan.Object
	for _, node := range s.Nodes {
		if len(node.Partitions) > 0 {
			split = append(split, plan.Object{Name: node.Name, Detail: "cut off from " + text.List(node.Partitions, 4)})
		}
		if node.MemoryAlarm {
			alarmed = append(alarmed, plan.Object{Name: node.Name, Detail: "memory"})
		}
		if node.DiskAlarm {
			alarmed = append(alarmed, plan.Object{Name: node.Name, Detail: "disk"})
		}
	}
	p.Flag(plan.Check{
		ID: "partition", Verdict: plan.Block, Transient: true,
		Summary: "The cluster is partitioned", Remedy: "heal the partition first",
	}, split)
	blocking := text.CountVerb(len(alarmed), "alarm", "blocks", "block") + " publishers"
	p.Flag(plan.Check{ID: "alarms", Verdict: plan.Warn, Summary: blocking}, alarmed)
	if len(split)+len(alarmed) == 0 {
		p.Pass("alarms", "No alarms, no partitions")
	}
}

// Emptiest lists the nodes that could take a member beside these, those with the lowest count first.
func Emptiest(s *cluster.Snapshot, members []string, counts map[string]int) (nodes []string) {
	for _, node := range s.Nodes {
		if node.Serving() && !node.DiskAlarm && !node.MemoryAlarm && !slices.Contains(members, node.Name) {
			nodes = append(nodes, node.Name)
		}
	}
	slices.SortStableFunc(nodes, func(a, b string) int { return cmp.Compare(counts[a], counts[b]) })
	return nodes
}

func MemberCounts(s *cluster.Snapshot, include func(*cluster.Queue) bool) map[string]int {
	counts := map[string]int{}
	for node, load := range s.Loads(include) {
		counts[node] = load.Members
	}
	return counts
}

// FindSuccessor resolves the --to of a node that gives its work away.
func FindSuccessor(side plan.Side, node, part string) (cluster.Node, error) {
	successor, err := side.FindNode(part)
	if err == nil && successor.Name == node {
		err = plan.BadInput("%s cannot succeed itself; name another node with --to", node)
	}
	return successor, err
}

// Change shows q's nodes before and after, by their short names.
func Change(s *cluster.Snapshot, q *cluster.Queue, before, after []string) plan.Change {
	names := cluster.ShortNodes(s.NodeNames())
	short := func(nodes []string) string {
		nodes = slices.SortedFunc(slices.Values(nodes), cluster.CompareNodes)
		return strings.Join(slice.Map(nodes, func(node string) string { return cmp.Or(names[node], node) }), " ")
	}
	return plan.Change{Subject: q.String(), Before: short(before), After: short(after)}
}
