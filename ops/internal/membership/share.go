package membership

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/plan"
)

// Share plans an even part of the selected queues' members for one node. Queues
// that are too small grow onto it; the others keep their size, and a follower on the fullest node makes way.
func Share(side plan.Side, nodePart string, sel Selection) (plan.Plan, error) {
	c, ok := begin(side, "Move members onto "+nodePart)
	if !ok {
		return c.plan, nil
	}
	node, err := side.FindNode(nodePart)
	if err != nil {
		return c.plan, err
	}
	c.plan.Title = fmt.Sprintf("Move members onto %s on %s", node.Name, side.Context)
	queues, err := sel.quorumQueues(&c.plan, side.Snapshot)
	if err != nil || !c.canReceive(node) {
		return c.plan, err
	}
	for _, q := range queues {
		if !q.HasMember(node.Name) && len(q.Members) < safeSize {
			l := c.lane(q)
			l.add(node.Name)
			l.finish()
		}
	}
	for _, q := range queues {
		if q.HasMember(node.Name) || len(q.Members) < safeSize {
			continue
		}
		l := c.lane(q)
		if len(l.group.live) == 0 {
			continue
		}
		weight := func(member string) int {
			if member == q.Leader {
				return 2*c.after[member] - 1 // among equals a follower goes, which costs no election
			}
			return 2 * c.after[member]
		}
		fullest := slices.MaxFunc(l.group.live, func(a, b string) int { return weight(a) - weight(b) })
		if c.after[fullest]-c.after[node.Name] > 1 {
			l.add(node.Name)
			l.remove(fullest)
			l.finish()
		}
	}
	if len(c.lanes) == 0 {
		c.plan.Note("%s has its share of members.", node.Name)
	} else {
		c.plan.Note("Leaders stay where they are; rebalance afterwards to spread them.")
		c.plan.WayBack = "warren rollback, which moves the members back"
	}
	return c.end("Move members", true), nil
}
