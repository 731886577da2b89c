package routing

import (
	"cmp"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// FindExchange fails, with the nearest names, for one that is not in a snapshot.
func FindExchange(s *cluster.Snapshot, router *cluster.Router, vhost, name string) (*cluster.RoutingTable, error) {
	if table, exists := router.Table(vhost, name); exists {
		return table, nil
	}
	t := &topology{cluster.NewDigest(s), router}
	return nil, cmp.Or(plan.CheckVhost(s, vhost), t.checkVisible(vhost),
		plan.BadInput("%s", t.noExchange(vhost, name).Detail))
}

// Reasons are the sentences of `route` on why a message reaches no queue, or may reach more than are known.
func Reasons(s *cluster.Snapshot, router *cluster.Router, vhost, exchange, key string, headers cluster.Table) []string {
	t := &topology{cluster.NewDigest(s), router}
	return slice.Map(t.route(vhost, exchange, key, headers).Reasons, func(r reason) string { return r.Detail })
}
