package maintenance

import (
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/resource"
)

func init() {
	node, running := []resource.Kind{resource.Node}, func(n cluster.Node) bool { return n.Running }
	drained := func(n cluster.Node) bool { return n.Running && n.Drained }
	catalogue.Action[drainRequest](command.Spec{
		Name: "drain", Summary: "Put a node into maintenance mode, if that is safe",
		Help: "The node closes its client connections, hands its leaders over and stops its members. " +
			"It needs a node command.",
		Example: "  warren drain mq2 --node-command 'ssh {host} sudo' --wait 10m",
		Takes:   node, Claim: cluster.ClaimNodes, Unavailable: unless(cluster.Node.Serving, drainUnsupported), Likely: always,
	})
	catalogue.Action[reviveRequest](command.Spec{
		Name: "revive", Summary: "Bring a drained node back into service, and see every member run",
		Takes: node, Unavailable: unless(drained, drainUnsupported),
		Likely: always,
	})
	catalogue.Action[streamsRequest](command.Spec{
		Name: "move-streams", Summary: "Move a node's stream replicas to other nodes",
		Help:  "Each stream keeps its number of replicas. It needs a node command.",
		Takes: node, Claim: cluster.ClaimMembers, Drastic: true,
	})
	catalogue.Action[classicRequest](command.Spec{
		Name: "move-classic", Summary: "Move the classic queues that live only on a node, with their messages",
		Help: "Each is emptied into a holding queue, declared anew on another node and filled again. " +
			"Stop its clients first.",
		Takes: node, Claim: cluster.ClaimMembers, Drastic: true, Unavailable: unless(running, nil),
	})
	catalogue.Action[stopRequest](command.Spec{
		Name: "stop-node", Summary: "Shut a node down, if that is safe",
		Help:  "It runs rabbitmqctl stop. A service manager that starts the node again must be told separately.",
		Takes: node, Claim: cluster.ClaimNodes, Drastic: true, Unavailable: unless(running, restartsItself),
	})
	catalogue.Action[forgetRequest](command.Spec{
		Name: "forget-node", Summary: "Remove a stopped node from the cluster, once no queue needs it",
		Help:  "Classic queues that lived only there block it. If you accept their loss, they are declared anew, empty.",
		Takes: node, Claim: cluster.ClaimNodes, Drastic: true,
		Unavailable: unless(func(n cluster.Node) bool { return !n.Running }, nil),
	})
}

func always(*cluster.Snapshot, resource.Ref) bool { return true }

// unless makes an action unavailable for a node that does not fit, and on a cluster that lacks something.
func unless(
	fits func(cluster.Node) bool, lacks func(*cluster.Snapshot) string,
) func(*cluster.Snapshot, resource.Ref) string {
	return func(s *cluster.Snapshot, ref resource.Ref) string {
		if n, ok := ref.Node(s); ok && !fits(n) {
			return "the node is " + n.State()
		} else if lacks != nil {
			return lacks(s)
		}
		return ""
	}
}
