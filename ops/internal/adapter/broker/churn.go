package broker

import (
	"context"
	"maps"

	"github.com/warren/warren/ops/cluster"
)

// readChurn forgets who was behind a churn that has ended.
func (c nodesAPI) readChurn(ctx context.Context) (cluster.Patch, error) {
	var row struct {
		Churn   cluster.Opt[map[string]cluster.Opt[samplesRow]] `json:"churn_rates"`
		Objects struct{ Connections, Channels, Queues int64 }   `json:"object_totals"`
	}
	// The broker gives these samples only if those of lengths and of rates are asked for alike.
	err := c.Get(ctx, "overview"+historyQuery, &row)
	rates := func(opening, closing string, of func(opened, closed int64) int64) (rates []float64) {
		opened, closed := row.Churn.Value[opening+"_details"].Value.trend(), row.Churn.Value[closing+"_details"].Value.trend()
		for i := 1; i < min(len(opened), len(closed)); i++ {
			gain := of(opened[i].Value-opened[i-1].Value, closed[i].Value-closed[i-1].Value)
			rates = append(rates, float64(max(gain, 0))/cluster.HistoryStep.Seconds())
		}
		return rates
	}
	both := func(opened, closed int64) int64 { return min(opened, closed) }
	churn := cluster.Churn{
		Rates: map[cluster.ChurnKind][]float64{
			cluster.ConnectionChurn: rates("connection_created", "connection_closed", both),
			cluster.ChannelChurn:    rates("channel_created", "channel_closed", both),
			cluster.QueueChurn:      rates("queue_created", "queue_deleted", both),
			cluster.FailingLogins: rates("connection_created", "connection_closed",
				func(opened, closed int64) int64 { return closed - opened }),
		},
		Open: map[cluster.ChurnKind]int64{
			cluster.ConnectionChurn: row.Objects.Connections, cluster.ChannelChurn: row.Objects.Channels,
			cluster.QueueChurn: row.Objects.Queues,
		},
	}
	return func(s *cluster.Snapshot) {
		s.Churn, s.ChurnLooks = churn, maps.Clone(s.ChurnLooks)
		maps.DeleteFunc(s.ChurnLooks, func(kind cluster.ChurnKind, _ cluster.ChurnLook) bool {
			return !churn.Rate(kind).Known
		})
	}, err
}

// Logins counts those of one protocol since the node started, and of one user and address where that is tracked.
type Logins struct {
	Protocol  string `json:"protocol"`
	User      string `json:"username"`
	Host      string `json:"remote_address"`
	Succeeded int    `json:"auth_attempts_succeeded"`
	Failed    int    `json:"auth_attempts_failed"`
}

// Logins lists those of each node, by source or else by protocol. By source, there are none unless the nodes track it.
func (c nodesAPI) Logins(ctx context.Context, nodes []string, bySource bool) ([]Logins, error) {
	return gather(ctx, nodes, func(ctx context.Context, node string) ([]Logins, error) {
		path := Path("auth", "attempts", node)
		if bySource {
			path += "/source"
		}
		return list(ctx, c.api, path, same[Logins])
	})
}

// GlimpseConnections is the cheapest listing, ghosts and all.
func (c clientsAPI) GlimpseConnections(ctx context.Context) ([]cluster.Connection, error) {
	return list(ctx, c.api, "connections?disable_stats=true", (*connectionRow).connection)
}
