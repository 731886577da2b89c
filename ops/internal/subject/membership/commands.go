package membership

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
)

func init() {
	queue, node := []resource.Kind{resource.Queue}, []resource.Kind{resource.Node}
	catalogue.Action[addRequest](command.Spec{
		Name: "add-member", Summary: "Add a member to a quorum queue, and wait until it has caught up",
		Takes: queue, Claim: cluster.ClaimMembers, Unavailable: noMembersToChange, Likely: lacksSpare,
	})
	catalogue.Action[deleteRequest](command.Spec{
		Name: "delete-member", Summary: "Remove a member of a quorum queue, never at the cost of its majority",
		Takes: queue, Claim: cluster.ClaimMembers, Unavailable: noMembersToChange,
	})
	catalogue.Action[growRequest](command.Spec{
		Name: "grow", Summary: "Give quorum queues a member on a node",
		Help: "With even, only queues with an even number of members grow. " +
			"Patterns are unanchored PCRE, as the broker's are.",
		Example: "  warren grow mq4 all --queue-pattern '^orders'",
		Takes:   node, Claim: cluster.ClaimMembers, Unavailable: takesNoMembers,
	})
	catalogue.Action[shrinkRequest](command.Spec{
		Name: "shrink", Summary: "Take the members of quorum queues off a node",
		Help: "With --replace each queue keeps its size: a member is added elsewhere and catches up before the old one " +
			"goes. If the node is dead, its member goes first.",
		Example: "  warren shrink mq3 --replace",
		Takes:   node, Claim: cluster.ClaimMembers, Unavailable: noMembersToChange,
		Likely: func(s *cluster.Snapshot, ref resource.Ref) bool {
			n, ok := ref.Node(s)
			return ok && !n.Running
		},
	})
	catalogue.Action[shareRequest](command.Spec{
		Name: "share", Summary: "Move an even share of quorum queue members onto a node",
		Help:  "Groups keep their size, but those of fewer than three members grow onto the node.",
		Takes: node, Claim: cluster.ClaimMembers, Unavailable: takesNoMembers,
	})
	catalogue.Action[rebalanceRequest](command.Spec{
		Name: "rebalance", Summary: "Spread leaders evenly over the nodes",
		Help: "With a node command warren finds the best spread in the fewest moves. " +
			"Without one it asks the broker, which is less even.",
		Takes: []resource.Kind{resource.Cluster, resource.Node},
	})
	catalogue.Action[reconcileRequest](command.Spec{
		Name: "reconcile", Summary: "Grow quorum queues to a target size, as the broker's reconciliation would",
		Takes: []resource.Kind{resource.Cluster, resource.Queue}, Claim: cluster.ClaimMembers,
		Unavailable: noMembersToChange,
	})
}

func noMembersToChange(s *cluster.Snapshot, ref resource.Ref) string {
	if q, ok := ref.Queue(s); ok && !isQuorum(q) {
		return "only for quorum queues"
	}
	return Unsupported(s)
}

func takesNoMembers(s *cluster.Snapshot, ref resource.Ref) string {
	if n, ok := ref.Node(s); ok && !n.Serving() {
		return "the node is " + n.State()
	}
	return Unsupported(s)
}

func lacksSpare(s *cluster.Snapshot, ref resource.Ref) bool {
	q, ok := ref.Queue(s)
	return ok && s.Health(q).Spare() == 0
}

// memberRequest names one member of one queue.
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

type addRequest struct{ memberRequest }

func (r *addRequest) Plan(o plan.Observation) (plan.Plan, error) {
	return AddMember(o.Main(), r.queue, r.node)
}

type deleteRequest struct{ memberRequest }

func (r *deleteRequest) Plan(o plan.Observation) (plan.Plan, error) {
	return DeleteMember(o.Main(), r.queue, r.node)
}

func (sel *Selection) params(before ...command.Param) []command.Param {
	return append(before,
		command.Param{Name: "vhost-pattern", Into: &sel.Vhosts, Kind: command.Pattern, Help: "only vhosts that match"},
		command.Param{Name: "queue-pattern", Into: &sel.Queues, Kind: command.Pattern, Help: "only queues that match"})
}

// observeMembers leaves the Raft state of many queues to the steps, which read it anyway.
// Where members will be copied, it weighs the backlogs.
func observeMembers(ctx context.Context, c *observe.Clusters, copies bool, more ...cluster.Part) (plan.Observation, error) {
	want := cluster.Want{Parts: append([]cluster.Part{cluster.PartNodes, cluster.PartQueues}, more...)}
	if copies {
		want.Parts = append(want.Parts, cluster.PartBacklog)
	}
	o, err := c.Main(ctx, want)
	if err == nil && copies {
		err = c.Deepen(ctx, o, cluster.Want{Details: Deepest(o.Main().Snapshot)})
	}
	return o, err
}

type shareRequest struct {
	node string
	Selection
}

func (r *shareRequest) Params() []command.Param { return r.params(command.NodeArg(&r.node)) }

func (*shareRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	return observeMembers(ctx, c, true)
}

func (r *shareRequest) Plan(o plan.Observation) (plan.Plan, error) {
	return Share(o.Main(), r.node, r.Selection)
}

type growRequest struct {
	shareRequest
	strategy string
}

func (r *growRequest) Params() []command.Param {
	return r.params(command.NodeArg(&r.node), command.Param{
		Name: "strategy", Into: &r.strategy, Positional: true, Choices: []string{"all", "even"}, Default: "all",
		Help: "all queues, or those with an even number of members",
	})
}

func (r *growRequest) Plan(o plan.Observation) (plan.Plan, error) {
	return Grow(o.Main(), r.node, r.strategy == "even", r.Selection)
}

type shrinkRequest struct {
	ShrinkRequest
	errorsOnly bool
}

func (r *shrinkRequest) Params() []command.Param {
	return append(r.params(
		command.NodeArg(&r.Node),
		command.Param{Name: "replace", Into: &r.Replace, Common: true, Help: "put a member on another node in its place"},
		command.Param{
			Name: "to", Into: &r.Successor, Kind: command.Node, Common: true,
			Help: "the node to put them on; by default the emptiest",
		},
	), command.Param{Name: "errors-only", Into: &r.errorsOnly, Help: "list only the queues that failed"})
}

func (r *shrinkRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	return observeMembers(ctx, c, r.Replace || r.Successor != "")
}

func (r *shrinkRequest) Plan(o plan.Observation) (plan.Plan, error) {
	r.Replace = r.Replace || r.Successor != ""
	p, err := Shrink(o.Main(), r.ShrinkRequest)
	p.ErrorsOnly = r.errorsOnly
	return p, err
}

type rebalanceRequest struct{ Selection }

func (r *rebalanceRequest) Params() []command.Param { return r.params() }

func (*rebalanceRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	return observeMembers(ctx, c, false)
}

func (r *rebalanceRequest) Plan(o plan.Observation) (plan.Plan, error) {
	return Rebalance(o.Main(), r.Selection)
}

type reconcileRequest struct {
	size       int
	autoRemove bool
	Selection
}

func (r *reconcileRequest) Params() []command.Param {
	return r.params(
		command.Param{Name: "target-group-size", Into: &r.size, Required: true, Help: "members that each queue should have"},
		command.Param{Name: "auto-remove", Into: &r.autoRemove, Help: "remove members on nodes that have left the cluster"})
}

func (*reconcileRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	return observeMembers(ctx, c, true, cluster.PartPolicies)
}

func (r *reconcileRequest) Plan(o plan.Observation) (plan.Plan, error) {
	return Reconcile(o.Main(), r.size, r.autoRemove, r.Selection)
}
