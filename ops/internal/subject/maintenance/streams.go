package maintenance

import (
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/subject/membership"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type streamsRequest struct{ handOver }

func (*streamsRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	return c.Main(ctx, cluster.Want{Parts: StopParts()})
}

// Plan removes a live replica after its successor has caught up, and a dead one first,
// so that the majority never needs the newcomer.
func (r *streamsRequest) Plan(o plan.Observation) (plan.Plan, error) {
	side := o.Main()
	isStream := func(q *cluster.Queue) bool { return q.Type == cluster.Stream }
	l, ok, err := r.begin(side, "Move the stream replicas off ", isStream)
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
		after := slice.Filter(q.Members, func(node string) bool { return node != from })
		steps := []plan.Step{deleteReplicaStep(q.QueueID, from).UndoneBy(addReplicaStep(q.QueueID, from))}
		shrinks := plan.About(q.QueueID, "%s → %d", text.Count(len(q.Members), "replica"), len(after))
		switch to, placed := l.place(q); {
		case placed:
			after = append(after, to)
			steps = append(steps, addReplicaStep(q.QueueID, to).UndoneBy(deleteReplicaStep(q.QueueID, to)))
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
		l.plan.Changes = append(l.plan.Changes, membership.Change(side.Snapshot, q, q.Members, after))
		lanes = append(lanes, plan.Lane{Subject: q.String(), Steps: steps})
	}
	const addNode = "add a node to the cluster, or bring one back"
	p := &l.plan
	flag(p, stalled, "stream", plan.Check{
		ID: "no-majority", Verdict: plan.Block, Final: true, Summary: "%s cannot be changed", Remedy: addNode,
	})
	flag(p, tooSmall, "stream", plan.Check{
		ID: "too-few-replicas", Verdict: plan.Block, Remedy: addNode,
		Summary: "%s would no longer survive the loss of a node",
	})
	flag(p, smaller, "stream", plan.Check{
		ID: "not-replaced", Verdict: plan.Warn, Summary: "Every other node already holds a replica of %s",
	})
	if len(lanes) == 0 {
		return *p, nil
	}
	if !l.NodeCommand {
		p.Refuse("no-node-command", "give --node-command",
			"Only rabbitmq-streams changes replicas and tells whether they have caught up, and warren cannot reach it")
	}
	p.Pass("loses-majority", "%s a majority at every step", text.CountVerb(len(lanes), "stream", "keeps", "keep"))
	membership.CheckAlarms(p, l.Snapshot)
	p.Note("Each change restarts the stream's writer, and a new replica copies the whole stream.")
	p.Confirm, p.WayBack = l.node.Name, "warren rollback, which moves the replicas back"
	p.Add("Move replicas", 1, lanes...)
	return *p, nil
}
