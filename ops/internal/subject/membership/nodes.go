package membership

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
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

// CheckAlarms blocks on a silent node, and on a partition, in which each side has its own picture.
// It warns of resource alarms.
func CheckAlarms(p *plan.Plan, s *cluster.Snapshot) {
	observe.CheckSilence(p, s, plan.Block)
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
	if len(split)+len(alarmed) == 0 && s.ReportsPartitions() {
		p.Pass("alarms", "No alarms, no partitions")
	} else if len(split)+len(alarmed) == 0 {
		p.Pass("alarms", "No alarms")
	}
}

// Emptiest lists the nodes that could take a member beside these, of which leaving, if any, is to go.
// Those that share a host or a zone with the fewest come first, and then those with the lowest count.
func Emptiest(s *cluster.Snapshot, members []string, leaving string, counts map[string]int) (nodes []string) {
	for _, node := range s.Nodes {
		if node.Serving() && !node.DiskAlarm && !node.MemoryAlarm && !slices.Contains(members, node.Name) {
			nodes = append(nodes, node.Name)
		}
	}
	staying := slice.Filter(members, func(member string) bool { return member != leaving })
	slices.SortStableFunc(nodes, func(a, b string) int {
		return cmp.Or(moreCrowded(s, a, b, staying), cmp.Compare(counts[a], counts[b]))
	})
	return nodes
}

// moreCrowded compares two nodes by how many of the members share their host, and then their zone.
func moreCrowded(s *cluster.Snapshot, a, b string, members []string) (order int) {
	for _, d := range cluster.Domains {
		order = cmp.Or(order, s.Neighbours(d, a, members)-s.Neighbours(d, b, members))
	}
	return order
}

// newlyCrowded words how a queue with these members would depend on one host or zone more than it does, or is "".
func newlyCrowded(s *cluster.Snapshot, q *cluster.Queue, members []string) string {
	was, wasCrowded := s.Crowded(q, q.Members)
	now, crowded := s.Crowded(q, members)
	if !crowded || wasCrowded && (was.Domain == cluster.HostDomain || now.Domain == cluster.ZoneDomain) ||
		len(s.Places(now.Domain)) == 1 && now.Domain == cluster.ZoneDomain {
		return ""
	}
	return fmt.Sprintf("%d of %d members %s", len(now.Nodes), len(members), now.Domain.In(now.Place))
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
