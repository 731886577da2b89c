package membership

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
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
	rest := slices.DeleteFunc(slices.Clone(queues), func(q *cluster.Queue) bool { return q.HasMember(node.Name) || len(q.Members) < safeSize })
	ledByFullest := c.makeWay(node.Name, rest, false)
	followers := len(c.lanes)
	c.makeWay(node.Name, ledByFullest, true)
	if len(c.lanes) == 0 {
		c.plan.Note("%s has its share of members.", node.Name)
	} else {
		if elections := len(c.lanes) - followers; elections > 0 {
			c.plan.Note("%s %s a new leader, since no follower could make way.", text.Count(elections, "queue"), text.Agree(elections, "elects", "elect"))
		}
		c.plan.Note("Rebalance afterwards to spread the leaders.")
		c.plan.WayBack = "warren rollback, which moves the members back"
	}
	return c.end("Move members", true), nil
}

// makeWay gives node the fullest member's place in each queue, while that evens the counts.
// Removing a leader costs an election, so unless it may unseat them it returns those queues untouched.
func (c *changes) makeWay(node string, queues []*cluster.Queue, unseat bool) (skipped []*cluster.Queue) {
	loads := c.Loads(isQuorum)
	for _, q := range queues {
		l := c.lane(q)
		if len(l.group.live) == 0 {
			continue
		}
		// Among equals a follower goes: the one whose node leads most, and so has the fewest other chances.
		claim := func(member string) int {
			if member == q.Leader {
				return -1
			}
			return loads[member].Leaders
		}
		fullest := slices.MaxFunc(l.group.live, func(a, b string) int { return cmp.Or(c.after[a]-c.after[b], claim(a)-claim(b)) })
		switch {
		case c.after[fullest]-c.after[node] <= 1:
		case fullest == q.Leader && !unseat:
			skipped = append(skipped, q)
		default:
			l.add(node)
			l.remove(fullest)
			l.finish()
		}
	}
	return skipped
}
