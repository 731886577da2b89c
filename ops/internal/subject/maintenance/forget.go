package maintenance

import (
	"context"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
)

func init() { run.Register[forgetNode]() }

type forgetRequest struct{ handOver }

func (*forgetRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	return c.Main(ctx, cluster.Want{Parts: append(StopParts(), cluster.PartBindings)})
}

// Plan declares anew, empty, the classic queues that are lost with the node.
func (r *forgetRequest) Plan(o plan.Observation) (plan.Plan, error) {
	side := o.Main()
	matches := func(name string) bool { return strings.Contains(name, r.node) }
	if strings.Contains(r.node, "@") && side.Has(cluster.PartNodes) && !slices.ContainsFunc(side.NodeNames(), matches) {
		return plan.Plan{Title: "Forget " + r.node, Notes: []string{r.node + " is not a node of " + side.Context + "."}}, nil
	}
	l, ok, err := r.begin(side, "Forget ", unreplicated)
	if !ok || !l.plan.Require(side.Snapshot, cluster.PartBindings) {
		return l.plan, err
	}
	p, name := &l.plan, l.node.Name
	p.Check(forgetChecks(side.Snapshot, name)...)
	noteByHand(p, side)
	p.Note("It cannot join again until its data is reset.")
	p.Confirm, p.WayBack = name, "none"
	p.Then("Forget the node", name, plan.NewStep(plan.Main, "Remove "+name+" from the cluster", forgetNode{name}).Final())
	var lanes []plan.Lane
	for _, id := range classicOn(side.Snapshot, name) {
		q, _ := side.Queue(id)
		if to, placed := l.place(q); placed {
			lane := plan.Lane{Subject: id.String(), Steps: []plan.Step{declareOnStep(q, to)}}
			for _, b := range steps.To(side.Bindings, q.QueueID) {
				lane.Steps = append(lane.Steps, steps.Bind(plan.Main, b).UndoneBy())
			}
			lanes = append(lanes, lane)
		}
	}
	p.Add("Declare its classic queues anew, empty", 0, lanes...)
	return *p, nil
}

func forgetChecks(s *cluster.Snapshot, name string) []plan.Check {
	p := &plan.Plan{}
	replicated, classic := residents(s, name)
	flag(p, replicated, "queue", plan.Check{
		ID: "has-members", Verdict: plan.Block, Final: true, Summary: "It still holds a member of %s",
		Remedy: "move them first, with shrink --replace and move-streams",
		Fix:    new(command.Request("shrink", "node", name, "replace", "true")),
	})
	flag(p, classic, "classic queue", plan.Check{
		ID: "loses-messages", Verdict: plan.Block, Summary: "The messages of %s exist only there, and would be lost for good",
		Remedy: "start the node and run move-classic, or accept the loss",
	})
	if node, _ := s.Node(name); node.Running {
		p.Check(plan.Check{
			ID: "target-node", Verdict: plan.Block, Final: true, Transient: true,
			Summary: name + " is running", Remedy: "stop it first",
		})
	}
	// A node that is away would not learn of the removal, and Khepri needs its majority to make it.
	var away []plan.Object
	for _, node := range s.Nodes {
		if !node.Running && node.Name != name {
			away = append(away, plan.Object{Name: node.Name, Detail: "down"})
		}
	}
	flag(p, away, "other node", plan.Check{ID: "other-nodes-down", Verdict: plan.Warn, Summary: "%s cannot take part"})
	if len(s.Nodes)-1-len(away) < cluster.Majority(len(s.Nodes)) && s.FlagEnabled("khepri_db").Or(true) {
		p.Check(plan.Check{
			ID: "metadata-store", Verdict: plan.Block, Final: true, Transient: true,
			Summary: "The metadata store lacks the majority that it needs to remove a node",
			Remedy:  "bring nodes back, or add one",
		})
	}
	if !p.Blocked() {
		p.Pass("has-members", "%s is down, and no queue needs it", name)
	}
	return p.Checks
}

type forgetNode struct {
	Node string `json:"node"`
}

func (forgetNode) Kind() string { return "forget-node" }

func (s forgetNode) Done(ctx context.Context, env *run.Env) (bool, error) {
	node, err := readNode(ctx, env, s.Node)
	return err == nil && node.Name != s.Node, err
}

func (s forgetNode) Precheck(ctx context.Context, env *run.Env) (bool, error) {
	now, err := readStopParts(ctx, env)
	if err != nil {
		return false, err
	}
	if _, member := now.Node(s.Node); !member {
		return true, nil
	}
	return false, refuseIfBlocked(env, forgetChecks(now, s.Node))
}

func (s forgetNode) Do(ctx context.Context, env *run.Env) error {
	via, err := anyServing(ctx, env)
	if err != nil {
		return err
	}
	return env.Tool(ctx, isDone(env, s), via, "rabbitmqctl", "forget_cluster_node", "--", s.Node)
}
