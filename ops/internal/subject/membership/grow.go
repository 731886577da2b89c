package membership

import (
	"fmt"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// AddMember plans one more member for one queue.
func AddMember(side plan.Side, id cluster.QueueID, nodePart string) (plan.Plan, error) {
	c, ok := begin(side, "Add a member to "+id.String())
	if !ok {
		return c.plan, nil
	}
	q, err := findQuorumQueue(side, id)
	if err != nil {
		return c.plan, err
	}
	node, err := side.FindNode(nodePart)
	if err != nil {
		return c.plan, err
	}
	c.plan.Title = fmt.Sprintf("Add a member of %s on %s", id, node.Name)
	if q.HasMember(node.Name) {
		c.plan.Note("%s already has a member on %s.", id, node.Name)
	} else if c.canReceive(node) {
		l := c.lane(q)
		l.add(node.Name)
		l.finish()
		c.plan.WayBack = "delete the member again"
	}
	return c.end("Add the member", false), nil
}

// Grow plans a member on one node for each selected queue or, with onlyEven, for each with an even number of members.
func Grow(side plan.Side, nodePart string, onlyEven bool, sel Selection) (plan.Plan, error) {
	c, ok := begin(side, "Grow queues onto "+nodePart)
	if !ok {
		return c.plan, nil
	}
	node, err := side.FindNode(nodePart)
	if err != nil {
		return c.plan, err
	}
	c.plan.Title = fmt.Sprintf("Grow queues onto %s on %s", node.Name, side.Context)
	queues, err := sel.quorumQueues(&c.plan, side.Snapshot)
	if err != nil || !c.canReceive(node) {
		return c.plan, err
	}
	var members, odd int
	for _, q := range queues {
		switch {
		case q.HasMember(node.Name):
			members++
		case onlyEven && len(q.Members)%2 == 1:
			odd++
		default:
			l := c.lane(q)
			l.add(node.Name)
			l.finish()
		}
	}
	if members > 0 {
		c.plan.Note("%s already %s a member there.", text.Count(members, "queue"), text.Agree(members, "has", "have"))
	}
	if odd > 0 {
		c.plan.Note("%s with an odd number of members %s left alone.", text.Count(odd, "queue"), text.Agree(odd, "is", "are"))
	}
	if len(c.lanes) > 0 {
		c.plan.Note("Leaders stay where they are; rebalance afterwards to spread them.")
		c.plan.WayBack = "shrink " + node.Name
	}
	return c.end("Add members", true), nil
}
