package membership

import (
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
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
	return unsupported(s)
}

func takesNoMembers(s *cluster.Snapshot, ref resource.Ref) string {
	if n, ok := ref.Node(s); ok && !n.Serving() {
		return "the node is " + n.State()
	}
	return unsupported(s)
}

func lacksSpare(s *cluster.Snapshot, ref resource.Ref) bool {
	q, ok := ref.Queue(s)
	return ok && s.Health(q).Spare() == 0
}
