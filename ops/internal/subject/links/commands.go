package links

import (
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/resource"
)

func init() {
	run.Register[restartShovel]()
	run.Register[restartFederation]()

	shovel, federation := named{kind: cluster.ShovelLink}, named{kind: cluster.FederationLink}
	catalogue.Register(command.Spec{
		Name: "shovels", Summary: "List the shovels, defined or running, and why any is down",
		Help: "With a node command, the cause of a failure comes from the node's log.",
	}, func() catalogue.Request { return &listRequest{kind: shovel.kind} })
	catalogue.Register(command.Spec{
		Name: "federation", Summary: "List the federation links and upstreams, and why any is down",
	}, func() catalogue.Request { return &listRequest{kind: federation.kind} })
	catalogue.Register(command.Spec{
		Name: "shovel", Summary: "Show a shovel's state, ends and settings", Only: command.Console,
		Takes: []resource.Kind{resource.Shovel}, Key: resource.Open, Hint: "details",
	}, func() catalogue.Request { return &detailsRequest{shovel} })
	catalogue.Register(command.Spec{
		Name: "upstream", Summary: "Show a federation upstream and its links", Only: command.Console,
		Takes: []resource.Kind{resource.Federation}, Key: resource.Open, Hint: "details",
	}, func() catalogue.Request { return &detailsRequest{federation} })

	catalogue.Register(command.Spec{
		Name: "restart-shovel", Summary: "Stop a shovel and start it again",
		Help: "It fails, with the broker's reason, unless the shovel then stays running. " +
			"A restart does not cure a wrong password, so the plan blocks where that is the cause.",
		Example:     "  warren restart-shovel to-warehouse --vhost shop",
		Takes:       []resource.Kind{resource.Shovel},
		Unavailable: unavailable(shovel),
		Likely: func(s *cluster.Snapshot, ref resource.Ref) bool {
			found := (&named{shovel.kind, ref.Name, ref.Vhost}).find(s)
			return len(found) == 1 && found[0].RestartMayHelp()
		},
	}, func() catalogue.Request { return &restartRequest{shovel} })
	catalogue.Register(command.Spec{
		Name: "restart-federation", Summary: "Restart the federation links from an upstream",
		Help:        "It restarts those that are down or, if none is, all. It fails unless they then stay running.",
		Example:     "  warren restart-federation eu --vhost shop",
		Takes:       []resource.Kind{resource.Federation},
		Unavailable: unavailable(federation),
	}, func() catalogue.Request { return &restartRequest{federation} })
}

func unavailable(n named) func(*cluster.Snapshot, resource.Ref) string {
	return func(s *cluster.Snapshot, ref resource.Ref) (why string) {
		if found := (&named{n.kind, ref.Name, ref.Vhost}).find(s); len(found) > 0 {
			why, _ = notRestartable(found[0])
		}
		return why
	}
}
