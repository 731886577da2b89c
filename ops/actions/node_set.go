package actions

import (
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/maintenance"
	"github.com/warren/warren/ops/internal/subject/membership"
	"github.com/warren/warren/ops/plan"
)

// nodeSetActions are the steps by which a node joins the work or leaves the cluster.
func nodeSetActions() []Action {
	withSuccessor := []Param{nodeParam, {Name: "to", Kind: Node, Help: "the node that takes over; by default the emptiest"}}
	observe := func(parts ...cluster.Part) func(context.Context, *Session, Args) (plan.Observation, error) {
		return func(ctx context.Context, s *Session, _ Args) (plan.Observation, error) {
			return s.observeMain(ctx, cluster.Want{Parts: slices.Concat(maintenance.StopParts(), parts)})
		}
	}
	leave := func(planner func(plan.Side, string, string) (plan.Plan, error)) func(plan.Observation, Args) (plan.Plan, error) {
		return func(o plan.Observation, args Args) (plan.Plan, error) {
			return planner(o.Main(), args.Text("node"), args.Text("to"))
		}
	}
	return []Action{
		{
			Name: "share", Summary: "Move an even share of quorum queue members onto a node",
			Help:     "Groups keep their size, but those of fewer than three members grow onto the node.",
			Subjects: []Subject{OnNode}, Params: []Param{nodeParam, vhostPatternParam, queuePatternParam},
			unavailable: unlessNode(cluster.Node.Serving), observe: observeMembers(true),
			plan: func(o plan.Observation, args Args) (plan.Plan, error) {
				return membership.Share(o.Main(), args.Text("node"), args.selection())
			},
		},
		{
			Name: "move-streams", Summary: "Move a node's stream replicas to other nodes",
			Help:     "Each stream keeps its number of replicas. It needs a node command.",
			Subjects: []Subject{OnNode}, Params: withSuccessor, observe: observe(), plan: leave(maintenance.MoveStreams),
		},
		{
			Name: "move-classic", Summary: "Move the classic queues that live only on a node, with their messages",
			Help:     "Each is emptied into a holding queue, declared anew on another node and filled again. Stop its clients first.",
			Subjects: []Subject{OnNode}, Params: withSuccessor, unavailable: unlessNode(isRunning),
			observe: observeClassic, plan: leave(maintenance.MoveClassic),
		},
		{
			Name: "stop-node", Summary: "Shut a node down, if that is safe",
			Help:     "It runs rabbitmqctl stop. A service manager that starts the node again must be told separately.",
			Subjects: []Subject{OnNode}, Params: []Param{nodeParam}, unavailable: unlessNode(isRunning),
			observe: func(ctx context.Context, s *Session, args Args) (plan.Observation, error) {
				return s.observeAround(ctx, args["node"], maintenance.StopWant, cluster.PartEndpoints)
			},
			plan: func(o plan.Observation, args Args) (plan.Plan, error) {
				return maintenance.StopNode(o.Main(), args.Text("node"))
			},
		},
		{
			Name: "forget-node", Summary: "Remove a stopped node from the cluster, once no queue needs it",
			Help:     "Classic queues that lived only there block it. If you accept their loss, they are declared anew, empty.",
			Subjects: []Subject{OnNode}, Params: withSuccessor, unavailable: unlessNode(func(n cluster.Node) bool { return !n.Running }),
			observe: observe(cluster.PartBindings), plan: leave(maintenance.ForgetNode),
		},
	}
}

func isRunning(n cluster.Node) bool { return n.Running }

func unlessNode(fits func(cluster.Node) bool) func(*cluster.Snapshot, *cluster.Queue, *cluster.Node) string {
	return func(_ *cluster.Snapshot, _ *cluster.Queue, n *cluster.Node) string {
		if n != nil && !fits(*n) {
			return "the node is " + n.State()
		}
		return ""
	}
}

func observeClassic(ctx context.Context, s *Session, args Args) (plan.Observation, error) {
	o, err := s.observeMain(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartNodes, cluster.PartBacklog}})
	if err != nil || !o.Main().Has(cluster.PartNodes) {
		return o, err
	}
	node, err := o.Main().FindNode(args.Text("node"))
	if ids := maintenance.ClassicOn(o.Main().Snapshot, node.Name); err == nil && len(ids) > 0 {
		err = s.deepen(ctx, o, maintenance.ClassicWant(ids))
	}
	return o, err
}
