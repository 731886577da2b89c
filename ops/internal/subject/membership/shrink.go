package membership

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

// DeleteMember plans the removal of one queue's member.
func DeleteMember(side plan.Side, id cluster.QueueID, nodePart string) (plan.Plan, error) {
	c, ok := begin(side, "Delete a member of "+id.String())
	if !ok {
		return c.plan, nil
	}
	q, err := findQuorumQueue(side, id)
	if err != nil {
		return c.plan, err
	}
	node, err := findMember(side, nodePart)
	if err != nil {
		return c.plan, err
	}
	c.plan.Title = fmt.Sprintf("Delete the member of %s on %s", id, node)
	if !q.HasMember(node) {
		c.plan.Note("%s has no member on %s.", id, node)
		return c.plan, nil
	}
	l := c.lane(q)
	l.remove(node)
	l.finish()
	if q.Leader == node && !l.leftOut {
		c.plan.Note("This member leads; another takes over within about a second.")
	}
	c.plan.WayBack = "add the member again, which copies the backlog"
	return c.end("Delete the member", false), nil
}

// ShrinkRequest says whose members go, and whether others take their place.
type ShrinkRequest struct {
	Node    string
	Replace bool
	// Successor, if set, takes the place wherever it is not a member already.
	Successor string
	Selection
}

// Shrink plans the removal of a node's members from the selected queues.
func Shrink(side plan.Side, request ShrinkRequest) (plan.Plan, error) {
	c, ok := begin(side, "Shrink queues off "+request.Node)
	if !ok {
		return c.plan, nil
	}
	node, err := findMember(side, request.Node)
	if err != nil {
		return c.plan, err
	}
	c.plan.Title = fmt.Sprintf("Shrink queues off %s on %s", node, side.Context)
	if request.Replace {
		c.plan.Title = fmt.Sprintf("Replace the members on %s on %s", node, side.Context)
	}
	var successor cluster.Node
	if request.Successor != "" {
		if successor, err = side.FindNode(request.Successor); err == nil && successor.Name == node {
			err = plan.BadInput("%s cannot succeed itself; name another node with --to", node)
		}
		if err != nil || !c.canReceive(successor) {
			return c.plan, err
		}
	}
	queues, err := request.queues(side.Snapshot)
	if err != nil {
		return c.plan, err
	}
	found := false
	for _, q := range queues {
		switch {
		case !q.HasMember(node) || q.Exclusive:
		case !isQuorum(q):
			c.object(notQuorum, q, "%s", q.Type)
		default:
			found = true
			c.shrinkOne(q, node, request.Replace, successor.Name)
		}
	}
	if !found {
		c.plan.Note("No selected quorum queue has a member on %s.", node)
	} else {
		c.plan.Confirm, c.plan.WayBack = node, "warren rollback, which adds the members again"
	}
	p := c.end("Move members off "+node, true)
	offerReplace(&p, node, request)
	return p, nil
}

// shrinkOne adds before it removes a live member. A dead one goes first, because
// catch-up cannot be read beside it, and a larger group would need the newcomer's vote.
func (c *changes) shrinkOne(q *cluster.Queue, node string, replace bool, successor string) {
	l := c.lane(q)
	defer l.finish()
	candidates := c.emptiest(l.group)
	if successor != "" && !q.HasMember(successor) {
		candidates = []string{successor}
	}
	switch {
	case !replace:
		l.remove(node)
	case len(candidates) == 0:
		if l.remove(node); !l.leftOut {
			c.object(notReplaced, q, "%d members → %d", len(q.Members), len(q.Members)-1)
		}
	case slices.Contains(l.group.live, node):
		l.add(candidates[0])
		l.remove(node)
	default:
		l.remove(node)
		l.add(candidates[0])
	}
}

func offerReplace(p *plan.Plan, node string, request ShrinkRequest) {
	for i := range p.Checks {
		check := &p.Checks[i]
		switch {
		case check.ID != string(tooSmall) && check.ID != string(lastMember):
		case request.Replace:
			check.Remedy = "add a node to the cluster, or bring one back, so that the members have somewhere to go"
		default:
			check.Fix = &plan.Request{Action: "shrink", Args: map[string][]string{
				"node": {node}, "replace": {"true"}, "vhost-pattern": {request.Vhosts}, "queue-pattern": {request.Queues},
			}}
		}
	}
}
