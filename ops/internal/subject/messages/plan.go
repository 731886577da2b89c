package messages

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
)

func (r *request) Observe(ctx context.Context, clusters *observe.Clusters) (plan.Observation, error) {
	return clusters.Main(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartQueues}})
}

func (r *request) Plan(o plan.Observation) (plan.Plan, error) {
	return plan.Plan{Title: "Look at the messages of " + r.QueueID.String()}, nil
}
