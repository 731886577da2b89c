// Package clients shows who uses a cluster, and in which vhosts. It finds the clients that keep
// reconnecting, and starts a vhost that has stopped.
package clients

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/resource"
)

func init() {
	run.RegisterPart(cluster.PartSessions, readSessions)
	run.RegisterPart(cluster.PartChurners, readChurners)
	run.Register[startVhost]()
	run.Register[forgetQueue]()

	connection := []resource.Kind{resource.Connection}
	catalogue.Report[connectionList](command.Spec{
		Name: "connections", Summary: "List the connections of every protocol",
		Example: "  warren connections --user billing\n  warren connections --host 10.0.0.7 --json",
		Takes:   []resource.Kind{resource.User, resource.Vhost, resource.Node},
	})
	catalogue.Report[connectionDetails](command.Spec{
		Name: "connection", Summary: "Show a connection with its channels and consumers",
		Help:    "NAME is the broker's name for it, or the one that the client gave itself, if only one has it.",
		Example: "  warren connection email-worker --vhost shop",
		Takes:   connection, Key: resource.Open, Hint: "connection",
	})
	catalogue.Report[channelList](command.Spec{
		Name: "channels", Summary: "List the channels and AMQP 1.0 sessions, with what each holds",
		Example: "  warren channels --vhost shop", Takes: []resource.Kind{resource.Connection, resource.User},
	})
	catalogue.Report[consumerList](command.Spec{
		Name: "consumers", Summary: "List the consumers of every protocol",
		Example: "  warren consumers --queue emails --vhost shop",
		Takes:   []resource.Kind{resource.Queue, resource.Connection, resource.User},
	})
	vhost := []resource.Kind{resource.Vhost}
	catalogue.Report[vhostList](command.Spec{
		Name: "vhosts", Summary: "List the vhosts with their state on each node, and their limits",
		Takes: vhost, Key: resource.Open, Hint: "vhost",
	})
	catalogue.Report[userList](command.Spec{
		Name: "users", Summary: "List the users with their permissions, limits and connections",
		Takes: []resource.Kind{resource.User}, Key: resource.Open, Hint: "user",
	})
	catalogue.Action[startVhost](command.Spec{
		Name: "restart-vhost", Summary: "Start a vhost that has stopped on a node",
		Help:    "Where it runs, only the transient queues that stopped with it are deleted.",
		Example: "  warren restart-vhost shop mq2", Takes: vhost,
		Unavailable: func(s *cluster.Snapshot, ref resource.Ref) string {
			if ref.Kind == resource.Vhost && s.Has(cluster.PartVhostStates) && len(s.VhostStoppedOn(ref.Name)) == 0 &&
				!slices.ContainsFunc(s.QueuesOf(ref.Name), func(q cluster.Queue) bool { return q.Abandoned() }) {
				return "it runs on every node that is up"
			}
			return ""
		},
	})
}
