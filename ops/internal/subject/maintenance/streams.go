package maintenance

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/membership"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// leaving is a plan that takes something off one node.
type leaving struct {
	plan.Side
	plan plan.Plan
	node cluster.Node
	// successor is where it is to go, if the operator has said.
	successor string
	loads     map[string]cluster.Load
}

// beginLeaving starts such a plan, and reports whether there is more to plan. title has a %s for the node.
func beginLeaving(side plan.Side, title, nodePart, successorPart string, counted func(*cluster.Queue) bool) (l *leaving, ok bool, err error) {
	l = &leaving{Side: side, plan: plan.Plan{Title: fmt.Sprintf(title, nodePart)}, loads: side.Loads(counted)}
	if !l.plan.Require(side.Snapshot, cluster.PartNodes, cluster.PartQueues) {
		return l, false, nil
	}
	if l.node, err = side.FindNode(nodePart); err != nil {
		return l, false, err
	}
	l.plan.Title = fmt.Sprintf(title, l.node.Name) + " on " + side.Context
	if successorPart == "" {
		return l, true, nil
	}
	successor, err := side.FindNode(successorPart)
	switch l.successor = successor.Name; {
	case err != nil:
		return l, false, err
	case successor.Name == l.node.Name:
		return l, false, plan.BadInput("%s cannot succeed itself; name another node with --to", l.node.Name)
	case !successor.Serving():
		l.plan.Check(plan.Check{
			ID: "target-node", Verdict: plan.Block, Final: true, Transient: true,
			Summary: successor.Name + " is " + successor.State(), Remedy: "bring it into service, or choose another node",
		})
	}
	return l, successor.Serving(), nil
}

// place picks the node that takes q over: the successor, or else the emptiest that has no copy of it.
func (l *leaving) place(q *cluster.Queue) (string, bool) {
	to := l.successor
	if to == "" || q.HasMember(to) {
		free := slices.DeleteFunc(slices.Clone(l.Nodes), func(n cluster.Node) bool {
			return !n.Serving() || n.DiskAlarm || n.MemoryAlarm || q.HasMember(n.Name)
		})
		if len(free) == 0 {
			return "", false
		}
		to = slices.MinFunc(free, func(a, b cluster.Node) int { return cmp.Compare(l.loads[a.Name].Members, l.loads[b.Name].Members) }).Name
	}
	l.loads[to] = cluster.Load{Members: l.loads[to].Members + 1}
	return to, true
}

// list adds a check about objects, if there are any. summary has a %s for their count.
func (l *leaving) list(check plan.Check, noun string, objects []plan.Object) {
	if len(objects) > 0 {
		check.Summary, check.Objects = fmt.Sprintf(check.Summary, text.Count(len(objects), noun)), objects
		l.plan.Check(check)
	}
}

func (l *leaving) short(nodes ...string) string {
	names := cluster.ShortNodes(l.NodeNames())
	nodes = slices.SortedFunc(slices.Values(nodes), cluster.CompareNodes)
	for i, node := range nodes {
		nodes[i] = cmp.Or(names[node], node)
	}
	return strings.Join(nodes, " ")
}

// MoveStreams plans other nodes for the stream replicas on one. A live replica goes after
// its successor has caught up, and a dead one first, so that the majority never needs the newcomer.
func MoveStreams(side plan.Side, nodePart, successorPart string) (plan.Plan, error) {
	isStream := func(q *cluster.Queue) bool { return q.Type == cluster.Stream }
	l, ok, err := beginLeaving(side, "Move the stream replicas off %s", nodePart, successorPart, isStream)
	if !ok {
		return l.plan, err
	}
	var lanes []plan.Lane
	var stalled, tooSmall, smaller []plan.Object
	for i := range side.Queues {
		q, from := &side.Queues[i], l.node.Name
		if !isStream(q) || !q.HasMember(from) {
			continue
		}
		if health := side.Health(q); !health.Available() {
			stalled = append(stalled, plan.About(q.QueueID, "%d of %d live", health.Live, health.Members))
			continue
		}
		after := slices.DeleteFunc(slices.Clone(q.Members), func(node string) bool { return node == from })
		steps := []plan.Step{deleteReplicaStep(q.QueueID, from).UndoneBy(addReplicaStep(q.QueueID, from))}
		shrinks := plan.About(q.QueueID, "%s → %d", text.Count(len(q.Members), "replica"), len(after))
		switch to, placed := l.place(q); {
		case placed:
			after, steps = append(after, to), append(steps, addReplicaStep(q.QueueID, to).UndoneBy(deleteReplicaStep(q.QueueID, to)))
			if side.MemberState(q, from).Live() {
				slices.Reverse(steps)
			}
		case len(after) == 0:
			stalled = append(stalled, plan.About(q.QueueID, "its only replica has nowhere to go"))
			continue
		case len(after) < 3:
			tooSmall = append(tooSmall, shrinks)
		default:
			smaller = append(smaller, shrinks)
		}
		l.plan.Changes = append(l.plan.Changes, plan.Change{Subject: q.String(), Before: l.short(q.Members...), After: l.short(after...)})
		lanes = append(lanes, plan.Lane{Subject: q.String(), Steps: steps})
	}
	const addNode = "add a node to the cluster, or bring one back"
	l.list(plan.Check{ID: "no-majority", Verdict: plan.Block, Final: true, Summary: "%s cannot be changed", Remedy: addNode}, "stream", stalled)
	l.list(plan.Check{ID: "too-few-replicas", Verdict: plan.Block, Summary: "%s would no longer survive the loss of a node", Remedy: addNode}, "stream", tooSmall)
	l.list(plan.Check{ID: "not-replaced", Verdict: plan.Warn, Summary: "Every other node already holds a replica of %s"}, "stream", smaller)
	return l.endStreams(lanes), nil
}

func (l *leaving) endStreams(lanes []plan.Lane) plan.Plan {
	p := &l.plan
	if len(lanes) == 0 {
		return *p
	}
	if !l.NodeCommand {
		p.Check(plan.Check{
			ID: "no-node-command", Verdict: plan.Block, Final: true, Remedy: "give --node-command",
			Summary: "Only rabbitmq-streams changes replicas and tells whether they have caught up, and warren cannot reach it",
		})
	}
	p.Pass("loses-majority", "%s %s a majority at every step", text.Count(len(lanes), "stream"), text.Agree(len(lanes), "keeps", "keep"))
	membership.CheckAlarms(p, l.Snapshot)
	p.Note("Each change restarts the stream's writer, and a new replica copies the whole stream.")
	p.Confirm, p.WayBack = l.node.Name, "warren rollback, which moves the replicas back"
	p.Add("Move replicas", 1, lanes...)
	return *p
}
