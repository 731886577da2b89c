package maintenance

import (
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/membership"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// DrainUnsupported says why a drain could not be verified on the cluster's version, or "".
func DrainUnsupported(s *cluster.Snapshot) string {
	if v := s.Overview.Version; v.Known() && !v.AtLeast(3, 12, 0) {
		return "RabbitMQ " + v.String() + " does not report whether a node is drained"
	}
	return ""
}

// beginOn starts a plan about one node, and reports whether there is more to plan.
func beginOn(side plan.Side, verb, nodePart string) (p plan.Plan, node cluster.Node, ok bool, err error) {
	p.Title = verb + " " + nodePart
	if reason := DrainUnsupported(side.Snapshot); reason != "" {
		p.Check(plan.Check{ID: "unsupported-version", Verdict: plan.Block, Final: true, Summary: reason, Remedy: "check with `warren ok-to-stop`, and use rabbitmq-upgrade on the node"})
		return p, node, false, nil
	}
	if !p.Require(side.Snapshot, cluster.PartNodes, cluster.PartQueues) {
		return p, node, false, nil
	}
	if node, err = side.FindNode(nodePart); err != nil {
		return p, node, false, err
	}
	p.Title = fmt.Sprintf("%s %s on %s", verb, node.Name, side.Context)
	if !node.Running {
		p.Check(plan.Check{ID: "target-node", Verdict: plan.Block, Final: true, Summary: node.Name + " is down", Remedy: "start it; a node comes back in service"})
	}
	return p, node, node.Running, nil
}

// Drain plans putting a node into maintenance mode. With a wait, blocks that time can clear are waited out.
func Drain(side plan.Side, nodePart string, wait time.Duration) (plan.Plan, error) {
	p, node, ok, err := beginOn(side, "Drain", nodePart)
	if !ok {
		return p, err
	}
	if node.Drained {
		p.Note("%s is already drained.", node.Name)
		return p, nil
	}
	for _, check := range StopChecks(side.Snapshot, node.Name) {
		if check.Verdict == plan.Block && check.Transient && wait > 0 {
			check.Verdict, check.Remedy = plan.Warn, "warren waits up to "+text.Duration(wait)+" for this to clear, and does not drain before"
		}
		p.Check(check)
	}
	checkEndpoints(&p, side.Snapshot, node.Name)
	if leaders := membership.LeadersAfterDrain(side.Snapshot, node.Name); slices.ContainsFunc(leaders.Rows, func(b plan.Bar) bool { return b.Before > 0 }) {
		p.Bars = []plan.Bars{leaders}
	}
	if side.Has(cluster.PartConnections) {
		there := slices.DeleteFunc(slices.Clone(side.Connections), func(c cluster.Connection) bool { return c.Node != node.Name })
		p.Note("Closes %s.", text.Count(len(there), "client connection"))
	}
	noteByHand(&p, side)
	p.Confirm, p.WayBack = node.Name, "revive "+node.Name
	p.Then("Drain", node.Name, drainStep(node.Name, wait).UndoneBy(reviveStep(node.Name)))
	return p, nil
}

// checkEndpoints blocks a drain that would cut warren off, since a drained node refuses HTTP.
func checkEndpoints(p *plan.Plan, s *cluster.Snapshot, node string) {
	if slices.ContainsFunc(s.Endpoints, func(e cluster.Endpoint) bool { return e.Node != node && s.Serving(e.Node) }) {
		return
	}
	p.Check(plan.Check{
		ID: "last-endpoint", Verdict: plan.Block, Summary: "warren talks only to " + node + ", which will refuse it once drained",
		Remedy: "give another node's URL too (repeat --url); behind a load balancer, accept this",
	})
}

func noteByHand(p *plan.Plan, side plan.Side) {
	if !side.NodeCommand {
		p.Note("No node command is set: warren will show the command, wait for you to run it, and verify the result.")
	}
}

// Revive plans bringing a drained node, or the members that an earlier revive skipped, back into service.
func Revive(side plan.Side, nodePart string) (plan.Plan, error) {
	p, node, ok, err := beginOn(side, "Revive", nodePart)
	if !ok {
		return p, err
	}
	stopped := stoppedMembers(side.Snapshot, node.Name)
	if !node.Drained && len(stopped) == 0 {
		p.Note("%s is in service.", node.Name)
		return p, nil
	}
	p.Pass("target-node", "%s is running, and %s will start again", node.Name, text.Count(len(stopped), "member"))
	p.Note("Leaders do not come back by themselves; rebalance afterwards.")
	noteByHand(&p, side)
	p.WayBack = "drain " + node.Name
	p.Then("Revive", node.Name, reviveStep(node.Name).UndoneBy(drainStep(node.Name, 0)))
	return p, nil
}

func stoppedMembers(s *cluster.Snapshot, node string) (queues []string) {
	for i := range s.Queues {
		if q := &s.Queues[i]; q.Type == cluster.Quorum && s.MemberState(q, node) == cluster.Down {
			queues = append(queues, q.String())
		}
	}
	return queues
}
