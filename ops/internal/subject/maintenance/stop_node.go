package maintenance

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

func init() { run.Register[stopNode]() }

type stopRequest struct{ node string }

func (r *stopRequest) Params() []command.Param { return []command.Param{command.NodeArg(&r.node)} }

func (r *stopRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	return observeAround(ctx, c, []string{r.node}, stopWant, cluster.PartEndpoints)
}

func (r *stopRequest) Plan(o plan.Observation) (plan.Plan, error) {
	side := o.Main()
	l, ok, err := (&handOver{node: r.node}).begin(side, "Stop ", unreplicated)
	if !ok {
		return l.plan, err
	}
	p, name := &l.plan, l.node.Name
	if !l.node.Running {
		p.Note("%s is already down.", name)
		return *p, nil
	}
	p.Check(staysDown(side.Snapshot, name)...)
	p.Check(stopChecks(side.Snapshot, name)...)
	p.Check(endpointChecks(side.Snapshot, name)...)
	if !l.node.Drained {
		p.Check(plan.Check{
			ID: "not-drained", Verdict: plan.Warn, Summary: name + " is not drained, so its queues hold elections as it stops",
			Fix: new(command.Request("drain", "node", name)),
		})
	}
	noteByHand(p, side)
	p.Confirm, p.WayBack = name, "start it on its host; warren cannot"
	p.Then("Stop the node", name, plan.NewStep(plan.Main, "Stop "+name, stopNode{name}).Final())
	return *p, nil
}

type stopNode struct {
	Node string `json:"node"`
}

func (stopNode) Kind() string { return "stop-node" }

func (s stopNode) Done(ctx context.Context, env *run.Env) (bool, error) {
	node, err := readNode(ctx, env, s.Node)
	return err == nil && !node.Running, err
}

func (s stopNode) Precheck(ctx context.Context, env *run.Env) (bool, error) {
	now, err := readForStop(ctx, env, s.Node)
	if err != nil {
		return false, err
	}
	if node, _ := now.Node(s.Node); !node.Running {
		return true, nil
	}
	return false, refuseIfBlocked(env, stopChecks(now, s.Node))
}

func (s stopNode) Do(ctx context.Context, env *run.Env) error {
	env.Broker.Leave(s.Node)
	return env.Tool(ctx, isDone(env, s), s.Node, "rabbitmqctl", "stop")
}
