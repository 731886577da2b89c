package membership

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

// Reconcile plans what the broker's continuous membership reconciliation would
// do with these settings, up to the point where it would rest.
func Reconcile(side plan.Side, size int, autoRemove bool, sel Selection) (plan.Plan, error) {
	c, ok := begin(side, fmt.Sprintf("Reconcile queues to %d members on %s", size, side.Context))
	if size < 1 {
		return c.plan, plan.BadInput("--target-group-size must be 1 or more; 3 survives the loss of one node")
	}
	if !ok || !c.plan.Require(side.Snapshot, cluster.PartPolicies) {
		return c.plan, nil
	}
	queues, err := sel.quorumQueues(&c.plan, side.Snapshot)
	if err != nil {
		return c.plan, err
	}
	policies := side.CompilePolicies()
	for _, q := range queues {
		byPolicy := policies.ForQueue(q.QueueID, q.Type).Definition.Int("target-group-size").Value
		byArgument := q.Arguments.Int("x-quorum-target-group-size").Value
		c.reconcileOne(q, max(size, int(byPolicy), int(byArgument)), autoRemove)
	}
	c.plan.Note("A queue's target is the largest of this size, its policy's target-group-size and its argument.")
	if len(c.lanes) > 0 {
		c.plan.WayBack = "warren rollback"
	}
	return c.end("Reconcile members", true), nil
}

func (c *changes) reconcileOne(q *cluster.Queue, target int, autoRemove bool) {
	l := c.lane(q)
	defer l.finish()
	for _, node := range q.Members {
		if _, inCluster := c.Node(node); autoRemove && !inCluster {
			l.remove(node)
		}
	}
	if len(l.group.members) > target {
		c.object(overSized, q, "%d members, target %d", len(l.group.members), target)
	}
	for !l.leftOut && len(l.group.members) < target {
		candidates, size := c.emptiest(l.group), len(l.group.members)
		why := ""
		switch {
		case slices.ContainsFunc(l.group.members, func(node string) bool { return !c.Serving(node) }):
			why = "a member is down"
		case len(candidates) == 0:
			why = "no other node can take a member"
		case len(candidates) == 1 && size%2 == 1:
			why = "the one spare node would make its size even"
		default:
			l.add(candidates[0])
			continue
		}
		c.object(cannotGrow, q, "%d of %d; %s", size, target, why)
		return
	}
}
