package broker

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/warren/warren/ops/cluster"
)

// publishers asks each exchange that has had traffic, since the listing does not say where it came from.
func (c *Client) publishers(ctx context.Context, vhost string) ([]cluster.Publisher, error) {
	overview, err := c.Overview(ctx)
	if err != nil || overview.RatesMode != "detailed" {
		return nil, err
	}
	exchanges, err := list(ctx, c, within("exchanges", vhost), (*exchangeRow).exchange)
	if err != nil {
		return nil, absentIsEmpty(err)
	}
	var mu sync.Mutex
	var publishers []cluster.Publisher
	busy := slices.DeleteFunc(exchanges, func(x cluster.Exchange) bool { return x.PublishIn.Total.Value == 0 })
	err = each(ctx, busy, func(ctx context.Context, x cluster.Exchange) error {
		var row struct {
			Incoming []struct {
				Channel cluster.Opt[struct {
					Connection string              `json:"connection_name"`
					User       string              `json:"user"`
					PeerHost   cluster.Opt[string] `json:"peer_host"`
				}] `json:"channel_details"`
			} `json:"incoming"`
		}
		err := c.Get(ctx, Path("exchanges", x.Vhost, cmp.Or(x.Name, "amq.default")), &row)
		mu.Lock()
		defer mu.Unlock()
		for _, in := range row.Incoming {
			if from := in.Channel.Value; from.Connection != "" {
				publishers = append(publishers, cluster.Publisher{Vhost: x.Vhost, Exchange: x.Name, Connection: from.Connection, User: from.User, PeerHost: from.PeerHost.Value})
			}
		}
		return absentIsEmpty(err)
	})
	slices.SortFunc(publishers, cluster.Publisher.Compare)
	return publishers, err
}
