package membership

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

type ontoRequest struct {
	node string
	selection
}

func (*ontoRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	return observeMembers(ctx, c, true)
}

// planWith finds the node and the queues and, if the node can take members, has fill plan them.
func (r *ontoRequest) planWith(
	side plan.Side, title, stage string, fill func(c *changes, node string, queues []*cluster.Queue),
) (plan.Plan, error) {
	c, ok := begin(side, title+r.node)
	if !ok {
		return c.plan, nil
	}
	node, err := side.FindNode(r.node)
	if err != nil {
		return c.plan, err
	}
	c.plan.Title = title + node.Name + " on " + side.Context
	queues, err := r.quorumQueues(&c.plan, side.Snapshot)
	if err == nil && c.canReceive(node) {
		fill(c, node.Name, queues)
	}
	return c.end(stage, true), err
}

type growRequest struct {
	ontoRequest
	strategy string
}

func (r *growRequest) Params() []command.Param {
	return r.params(command.NodeArg(&r.node), command.Param{
		Name: "strategy", Into: &r.strategy, Positional: true, Choices: []string{"all", "even"}, Default: "all",
		Help: "all queues, or those with an even number of members",
	})
}

func (r *growRequest) Plan(o plan.Observation) (plan.Plan, error) {
	return r.planWith(o.Main(), "Grow queues onto ", "Add members", r.grow)
}

func (r *growRequest) grow(c *changes, node string, queues []*cluster.Queue) {
	var members, odd int
	for _, q := range queues {
		switch {
		case q.HasMember(node):
			members++
		case r.strategy == "even" && len(q.Members)%2 == 1:
			odd++
		default:
			c.growOnto(node, q)
		}
	}
	if members > 0 {
		c.plan.Note("%s a member there.", text.CountVerb(members, "queue", "already has", "already have"))
	}
	if odd > 0 {
		c.plan.Note("%s with an odd number of members %s left alone.", text.Count(odd, "queue"), text.Agree(odd, "is", "are"))
	}
	if len(c.lanes) > 0 {
		c.plan.Note("Leaders stay where they are; rebalance afterwards to spread them.")
		c.plan.WayBack = "shrink " + node
	}
}
