package membership

import (
	"context"
	"fmt"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
)

type memberRequest struct {
	queue cluster.QueueID
	node  string
}

func (r *memberRequest) Params() []command.Param {
	return command.QueueArg(&r.queue, command.NodeArg(&r.node))
}

// Observe reads every vhost's queues, so that a queue in another vhost can be pointed to.
func (r *memberRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	o, err := c.Main(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartNodes, cluster.PartBacklog}})
	if err != nil {
		return o, err
	}
	if q, ok := o.Main().Queue(r.queue); ok && isQuorum(q) && RaftReadable(o.Main().Snapshot, q) {
		ids := []cluster.QueueID{r.queue}
		err = c.Deepen(ctx, o, cluster.Want{Details: ids, Raft: ids})
	}
	return o, err
}

// begin starts the plan and finds the queue. Without one there is no more to plan.
func (r *memberRequest) begin(side plan.Side, title string) (*changes, *cluster.Queue, error) {
	c, ok := begin(side, title+r.queue.String())
	if !ok {
		return c, nil, nil
	}
	q, err := side.FindQueue(r.queue)
	switch {
	case err != nil:
	case isQuorum(q):
		return c, q, nil
	case q.Type == cluster.Stream:
		err = plan.BadInput("%s is a stream, not a quorum queue; change its replicas with rabbitmq-streams", r.queue)
	default:
		err = plan.BadInput("%s is a %s queue, which has no members; make it a quorum queue with `warren migrate queue`",
			r.queue, q.Type)
	}
	return c, nil, err
}

type addRequest struct{ memberRequest }

func (r *addRequest) Plan(o plan.Observation) (plan.Plan, error) {
	c, q, err := r.begin(o.Main(), "Add a member to ")
	if q == nil {
		return c.plan, err
	}
	node, err := c.FindNode(r.node)
	if err != nil {
		return c.plan, err
	}
	c.plan.Title = fmt.Sprintf("Add a member of %s on %s", r.queue, node.Name)
	if q.HasMember(node.Name) {
		c.plan.Note("%s already has a member on %s.", r.queue, node.Name)
	} else if c.canReceive(node) {
		c.growOnto(node.Name, q)
		c.plan.WayBack = "delete the member again"
	}
	return c.end("Add the member", false), nil
}

type deleteRequest struct{ memberRequest }

func (r *deleteRequest) Plan(o plan.Observation) (plan.Plan, error) {
	c, q, err := r.begin(o.Main(), "Delete a member of ")
	if q == nil {
		return c.plan, err
	}
	node, err := findMember(c.Side, r.node)
	if err != nil {
		return c.plan, err
	}
	c.plan.Title = fmt.Sprintf("Delete the member of %s on %s", r.queue, node)
	if !q.HasMember(node) {
		c.plan.Note("%s has no member on %s.", r.queue, node)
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
