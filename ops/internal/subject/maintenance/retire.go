package maintenance

import (
	"context"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
)

func init() {
	run.Register[stopNode]()
	run.Register[forgetNode]()
}

// EndpointChecks blocks if warren would lose its last way into the cluster with the node.
func EndpointChecks(s *cluster.Snapshot, node string) []plan.Check {
	var p plan.Plan
	checkEndpoints(&p, s, node)
	return p.Checks
}

// Residents lists the queues that would lose a member or their home if node left the cluster.
func Residents(s *cluster.Snapshot, node string) (replicated, classic []plan.Object) {
	for i := range s.Queues {
		if q := &s.Queues[i]; q.NeedsMajority() && q.HasMember(node) {
			replicated = append(replicated, plan.About(q.QueueID, "%s", q.Type))
		}
	}
	for _, id := range ClassicOn(s, node) {
		classic = append(classic, plan.About(id, "classic"))
	}
	return replicated, classic
}

// StopNode plans shutting a node down.
func StopNode(side plan.Side, nodePart string) (plan.Plan, error) {
	l, ok, err := beginLeaving(side, "Stop %s", nodePart, "", unreplicated)
	if !ok {
		return l.plan, err
	}
	p, name := &l.plan, l.node.Name
	if !l.node.Running {
		p.Note("%s is already down.", name)
		return *p, nil
	}
	p.Check(StopChecks(side.Snapshot, name)...)
	checkEndpoints(p, side.Snapshot, name)
	if !l.node.Drained {
		p.Check(plan.Check{
			ID: "not-drained", Verdict: plan.Warn, Summary: name + " is not drained, so its queues hold elections as it stops",
			Fix: &plan.Request{Action: "drain", Args: map[string][]string{"node": {name}}},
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
	nodes, err := env.Broker.Nodes(ctx)
	return err == nil && !slices.ContainsFunc(nodes, func(n cluster.Node) bool { return n.Name == s.Node && n.Running }), err
}

func (s stopNode) Precheck(ctx context.Context, env *run.Env) (bool, error) {
	now, err := readForStop(ctx, env, s.Node)
	if err != nil {
		return false, err
	}
	if node, _ := now.Node(s.Node); !node.Running {
		return true, nil
	}
	return false, refuseIfBlocked(env, StopChecks(now, s.Node))
}

func refuseIfBlocked(env *run.Env, checks []plan.Check) error {
	if blocks := (&plan.Plan{Checks: checks, Accepted: env.Plan.Accepted}).Blocks(); len(blocks) > 0 {
		return run.Refuse("%s", describe(blocks[0]))
	}
	return nil
}

func (s stopNode) Do(ctx context.Context, env *run.Env) error {
	env.Broker.Leave(s.Node)
	return env.Tool(ctx, func(ctx context.Context) (bool, error) { return s.Done(ctx, env) }, s.Node, "rabbitmqctl", "stop")
}

// ForgetNode plans the removal of a stopped node from the cluster. Classic queues that are lost with it are declared anew, empty.
func ForgetNode(side plan.Side, nodePart, successorPart string) (plan.Plan, error) {
	if _, member := side.Node(nodePart); !member && strings.Contains(nodePart, "@") && side.Has(cluster.PartNodes) &&
		!slices.ContainsFunc(side.NodeNames(), func(name string) bool { return strings.Contains(name, nodePart) }) {
		return plan.Plan{Title: "Forget " + nodePart, Notes: []string{nodePart + " is not a node of " + side.Context + "."}}, nil
	}
	l, ok, err := beginLeaving(side, "Forget %s", nodePart, successorPart, unreplicated)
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
	for _, id := range ClassicOn(side.Snapshot, name) {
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
	l := leaving{}
	replicated, classic := Residents(s, name)
	l.list(plan.Check{
		ID: "has-members", Verdict: plan.Block, Final: true, Summary: "It still holds a member of %s", Remedy: "move them first, with shrink --replace and move-streams",
		Fix: &plan.Request{Action: "shrink", Args: map[string][]string{"node": {name}, "replace": {"true"}}},
	}, "queue", replicated)
	l.list(plan.Check{
		ID: "loses-messages", Verdict: plan.Block, Summary: "The messages of %s exist only there, and would be lost for good",
		Remedy: "start the node and run move-classic, or accept the loss",
	}, "classic queue", classic)
	if node, _ := s.Node(name); node.Running {
		l.plan.Check(plan.Check{ID: "target-node", Verdict: plan.Block, Final: true, Transient: true, Summary: name + " is running", Remedy: "stop it first"})
	}
	// A node that is away would not learn of the removal, and Khepri needs its majority to make it.
	var away []plan.Object
	for _, node := range s.Nodes {
		if !node.Running && node.Name != name {
			away = append(away, plan.Object{Name: node.Name, Detail: "down"})
		}
	}
	lacksMajority := len(s.Nodes)-1-len(away) < cluster.Majority(len(s.Nodes)) && s.FlagEnabled("khepri_db").Or(true)
	if l.list(plan.Check{ID: "other-nodes-down", Verdict: plan.Warn, Summary: "%s cannot take part"}, "other node", away); lacksMajority {
		l.plan.Check(plan.Check{
			ID: "metadata-store", Verdict: plan.Block, Final: true, Transient: true,
			Summary: "The metadata store lacks the majority that it needs to remove a node", Remedy: "bring nodes back, or add one",
		})
	}
	if !l.plan.Blocked() {
		l.plan.Pass("has-members", "%s is down, and no queue needs it", name)
	}
	return l.plan.Checks
}

type forgetNode struct {
	Node string `json:"node"`
}

func (forgetNode) Kind() string { return "forget-node" }

func (s forgetNode) Done(ctx context.Context, env *run.Env) (bool, error) {
	nodes, err := env.Broker.Nodes(ctx)
	return err == nil && !slices.ContainsFunc(nodes, func(n cluster.Node) bool { return n.Name == s.Node }), err
}

func (s forgetNode) Precheck(ctx context.Context, env *run.Env) (bool, error) {
	now, err := readAround(ctx, env, s.Node, false)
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
	return env.Tool(ctx, func(ctx context.Context) (bool, error) { return s.Done(ctx, env) }, via, "rabbitmqctl", "forget_cluster_node", "--", s.Node)
}
