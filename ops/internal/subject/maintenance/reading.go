package maintenance

import (
	"context"
	"errors"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

type wantFor func(s *cluster.Snapshot, nodes ...string) cluster.Want

// observeAround reads the StopParts and more parts, and then what deeper asks about the nodes.
func observeAround(
	ctx context.Context, c *observe.Clusters, nodes []string, deeper wantFor, more ...cluster.Part,
) (plan.Observation, error) {
	o, err := c.Main(ctx, cluster.Want{Parts: append(StopParts(), more...)})
	if err != nil || !o.Main().Has(cluster.PartNodes) {
		return o, err
	}
	if nodes, err = resolveNodes(o.Main(), nodes); err != nil {
		return o, err
	}
	return o, c.Deepen(ctx, o, deeper(o.Main().Snapshot, nodes...))
}

func resolveNodes(side plan.Side, parts []string) (names []string, err error) {
	for _, part := range parts {
		node, err := side.FindNode(part)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(names, node.Name) {
			names = append(names, node.Name)
		}
	}
	return names, nil
}

func readStopParts(ctx context.Context, env *run.Env) (*cluster.Snapshot, error) {
	s, err := env.Broker.Observe(ctx, cluster.Want{Parts: StopParts()})
	var missing plan.Plan
	if err == nil && !missing.Require(s, cluster.PartNodes, cluster.PartQueues) {
		err = errors.New(missing.Checks[0].Summary)
	}
	return s, err
}

// readForStop reads all that stopChecks needs. What cannot be counted stays unknown, and blocks.
func readForStop(ctx context.Context, env *run.Env, node string) (*cluster.Snapshot, error) {
	s, err := readStopParts(ctx, env)
	if err != nil {
		return nil, err
	}
	return env.Extend(ctx, s, stopWant(s, node))
}

// readNode gives the zero Node for one that is not in the cluster.
func readNode(ctx context.Context, env *run.Env, name string) (cluster.Node, error) {
	nodes, err := env.Broker.Nodes(ctx)
	node, _ := (&cluster.Snapshot{Nodes: nodes}).Node(name)
	return node, err
}

// anyServing names a node on which to run a tool that speaks for the whole cluster.
func anyServing(ctx context.Context, env *run.Env) (string, error) {
	nodes, err := env.Broker.Nodes(ctx)
	if i := slices.IndexFunc(nodes, cluster.Node.Serving); i >= 0 {
		return nodes[i].Name, nil
	}
	return "", errors.Join(err, errors.New("no node is in service"))
}

// unaccepted are the blocks among a step's fresh checks that the operator has not accepted in its plan.
func unaccepted(env *run.Env, checks []plan.Check) []plan.Check {
	return (&plan.Plan{Checks: checks, Accepted: env.Plan.Accepted}).Blocks()
}

func refuseIfBlocked(env *run.Env, checks []plan.Check) error {
	if blocks := unaccepted(env, checks); len(blocks) > 0 {
		return run.Refuse("%s", blocks[0].Brief())
	}
	return nil
}
