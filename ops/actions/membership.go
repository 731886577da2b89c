package actions

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/membership"
	"github.com/warren/warren/ops/plan"
)

var (
	vhostPatternParam = Param{Name: "vhost-pattern", Kind: Pattern, Help: "only vhosts that match"}
	queuePatternParam = Param{Name: "queue-pattern", Kind: Pattern, Help: "only queues that match"}
)

func (a Args) selection() membership.Selection {
	return membership.Selection{Vhosts: a.Text("vhost-pattern"), Queues: a.Text("queue-pattern")}
}

func membershipActions() []Action {
	return []Action{
		{
			Name: "add-member", Summary: "Add a member to a quorum queue, and wait until it has caught up",
			Subjects: []Subject{OnQueue}, Params: []Param{queueParam, nodeParam, vhostParam},
			unavailable: noMembersToChange, observe: observeOneQueue,
			plan: func(o plan.Observation, args Args) (plan.Plan, error) {
				return membership.AddMember(o.Main(), args.queue(), args.Text("node"))
			},
		},
		{
			Name: "delete-member", Summary: "Remove a member of a quorum queue, never at the cost of its majority",
			Subjects: []Subject{OnQueue}, Params: []Param{queueParam, nodeParam, vhostParam},
			unavailable: noMembersToChange, observe: observeOneQueue,
			plan: func(o plan.Observation, args Args) (plan.Plan, error) {
				return membership.DeleteMember(o.Main(), args.queue(), args.Text("node"))
			},
		},
		{
			Name: "grow", Summary: "Give quorum queues a member on a node",
			Help:     "With even, only queues with an even number of members grow. Patterns are unanchored PCRE, as the broker's are.",
			Example:  "  warren grow mq4 all --queue-pattern '^orders'",
			Subjects: []Subject{OnNode},
			Params: []Param{
				nodeParam,
				{Name: "strategy", Kind: Choice, Positional: true, Choices: []string{"all", "even"}, Default: "all", Help: "all queues, or those with an even number of members"},
				vhostPatternParam, queuePatternParam,
			},
			unavailable: func(s *cluster.Snapshot, _ *cluster.Queue, n *cluster.Node) string {
				if n != nil && !n.Serving() {
					return "the node is " + n.State()
				}
				return membership.Unsupported(s)
			},
			observe: observeMembers(true),
			plan: func(o plan.Observation, args Args) (plan.Plan, error) {
				return membership.Grow(o.Main(), args.Text("node"), args.Text("strategy") == "even", args.selection())
			},
		},
		{
			Name: "shrink", Summary: "Take the members of quorum queues off a node",
			Help: "With --replace each queue keeps its size: a member is added elsewhere and catches up before the old one goes.\n" +
				"If the node is dead, its member goes first.",
			Example:  "  warren shrink mq3 --replace",
			Subjects: []Subject{OnNode},
			Params: []Param{
				nodeParam,
				{Name: "replace", Kind: Bool, Help: "put a member on another node in its place"},
				{Name: "to", Kind: Node, Help: "the node to put them on; by default the emptiest"},
				vhostPatternParam, queuePatternParam,
				{Name: "errors-only", Kind: Bool, Help: "list only the queues that failed"},
			},
			unavailable: noMembersToChange,
			observe: func(ctx context.Context, s *Session, args Args) (plan.Observation, error) {
				return observeMembers(args.Bool("replace") || args.Text("to") != "")(ctx, s, args)
			},
			plan: planShrink,
		},
		{
			Name: "rebalance", Summary: "Spread leaders evenly over the nodes",
			Help:     "With a node command warren finds the best spread in the fewest moves. Without one it asks the broker, which is less even.",
			Subjects: []Subject{OnCluster, OnNode}, Params: []Param{vhostPatternParam, queuePatternParam},
			observe: observeMembers(false),
			plan: func(o plan.Observation, args Args) (plan.Plan, error) {
				return membership.Rebalance(o.Main(), args.selection())
			},
		},
		{
			Name: "reconcile", Summary: "Grow quorum queues to a target size, as the broker's reconciliation would",
			Subjects: []Subject{OnCluster, OnQueue},
			Params: []Param{
				{Name: "target-group-size", Kind: Int, Required: true, Help: "members that each queue should have"},
				{Name: "auto-remove", Kind: Bool, Help: "remove members on nodes that have left the cluster"},
				vhostPatternParam, queuePatternParam,
			},
			unavailable: noMembersToChange, observe: observeMembers(true, cluster.PartPolicies),
			plan: func(o plan.Observation, args Args) (plan.Plan, error) {
				return membership.Reconcile(o.Main(), args.Int("target-group-size"), args.Bool("auto-remove"), args.selection())
			},
		},
	}
}

func planShrink(o plan.Observation, args Args) (plan.Plan, error) {
	request := membership.ShrinkRequest{Node: args.Text("node"), Successor: args.Text("to"), Selection: args.selection()}
	request.Replace = args.Bool("replace") || request.Successor != ""
	p, err := membership.Shrink(o.Main(), request)
	p.ErrorsOnly = args.Bool("errors-only")
	return p, err
}

func noMembersToChange(s *cluster.Snapshot, q *cluster.Queue, _ *cluster.Node) string {
	if q != nil && q.Type != cluster.Quorum {
		return "only for quorum queues"
	}
	return membership.Unsupported(s)
}

// observeOneQueue reads every vhost's queues, so that a queue in another vhost can be pointed to.
func observeOneQueue(ctx context.Context, s *Session, args Args) (plan.Observation, error) {
	o, err := s.observeMain(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartNodes, cluster.PartBacklog}})
	if err != nil {
		return o, err
	}
	side, ids := o.Main(), []cluster.QueueID{args.queue()}
	if q, ok := side.Queue(ids[0]); ok && q.Type == cluster.Quorum && membership.RaftReadable(side.Snapshot, q) {
		err = s.deepen(ctx, o, cluster.Want{Details: ids, Raft: ids})
	}
	return o, err
}

// observeMembers leaves the Raft state of many queues to the steps, which read it anyway. With copies set it weighs the backlogs.
func observeMembers(copies bool, parts ...cluster.Part) func(context.Context, *Session, Args) (plan.Observation, error) {
	return func(ctx context.Context, s *Session, _ Args) (plan.Observation, error) {
		want := cluster.Want{Parts: append([]cluster.Part{cluster.PartNodes, cluster.PartQueues}, parts...)}
		if copies {
			want.Parts = append(want.Parts, cluster.PartBacklog)
		}
		o, err := s.observeMain(ctx, want)
		if err == nil && copies {
			err = s.deepen(ctx, o, cluster.Want{Details: membership.Deepest(o.Main().Snapshot)})
		}
		return o, err
	}
}
