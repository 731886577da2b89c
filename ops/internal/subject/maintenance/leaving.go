package maintenance

import (
	"fmt"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/subject/membership"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// handOver is a node that gives its work to another.
type handOver struct{ node, to string }

func (r *handOver) Params() []command.Param {
	return []command.Param{
		command.NodeArg(&r.node),
		{Name: "to", Into: &r.to, Kind: command.Node, Help: "the node that takes over; by default the emptiest"},
	}
}

// leaving is a plan that takes something off one node.
type leaving struct {
	plan.Side
	plan plan.Plan
	node cluster.Node
	// successor is where it is to go, if the operator has said.
	successor string
	members   map[string]int // by node
}

// begin starts such a plan, and reports whether there is more to plan. The counted queues say how full a node is.
func (r *handOver) begin(side plan.Side, title string, counted func(*cluster.Queue) bool) (*leaving, bool, error) {
	l := &leaving{Side: side, members: membership.MemberCounts(side.Snapshot, counted)}
	l.plan.Title = title + r.node
	if !l.plan.Require(side.Snapshot, cluster.PartNodes, cluster.PartQueues) {
		return l, false, nil
	}
	node, err := side.FindNode(r.node)
	l.node, l.plan.Title = node, title+node.Name+" on "+side.Context
	if err != nil || r.to == "" {
		return l, err == nil, err
	}
	successor, err := membership.FindSuccessor(side, node.Name, r.to)
	if err != nil {
		return l, false, err
	}
	if l.successor = successor.Name; !successor.Serving() {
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
		free := membership.Emptiest(l.Snapshot, q.Members, l.node.Name, l.members)
		if len(free) == 0 {
			return "", false
		}
		to = free[0]
	}
	l.members[to]++
	return to, true
}

// flag adds a check about objects, if there are any. Its summary has a %s for their count.
func flag(p *plan.Plan, objects []plan.Object, noun string, check plan.Check) {
	check.Summary = fmt.Sprintf(check.Summary, text.Count(len(objects), noun))
	p.Flag(check, objects)
}

// residents lists the queues that would lose a member or their home if node left the cluster.
func residents(s *cluster.Snapshot, node string) (replicated, classic []plan.Object) {
	for i := range s.Queues {
		if q := &s.Queues[i]; q.NeedsMajority() && q.HasMember(node) {
			replicated = append(replicated, plan.About(q.QueueID, "%s", q.Type))
		}
	}
	for _, id := range classicOn(s, node) {
		classic = append(classic, plan.About(id, "classic"))
	}
	return replicated, classic
}
