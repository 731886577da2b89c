package broker

import (
	"cmp"
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
)

// publishers asks each exchange that has had traffic, since the listing does not say where it came from.
func (c exchangesAPI) publishers(ctx context.Context, vhost string) ([]cluster.Publisher, error) {
	overview, err := c.Overview(ctx)
	if err != nil || overview.RatesMode != "detailed" {
		return nil, err
	}
	exchanges, err := list(ctx, c.api, within("exchanges", vhost), (*exchangeRow).exchange)
	if err != nil {
		return nil, absentIsEmpty(err)
	}
	busy := slices.DeleteFunc(exchanges, func(x cluster.Exchange) bool { return x.PublishIn.Total.Value == 0 })
	all, err := gather(ctx, busy, func(ctx context.Context, x cluster.Exchange) (found []cluster.Publisher, _ error) {
		var row struct {
			Incoming []struct {
				Channel cluster.Opt[channelDetails] `json:"channel_details"`
			} `json:"incoming"`
		}
		err := c.Get(ctx, Path("exchanges", x.Vhost, cmp.Or(x.Name, cluster.DefaultExchange)), &row)
		for _, in := range row.Incoming {
			if from := in.Channel.Value; from.Connection != "" {
				if from.PeerHost.Value == "undefined" { // a direct connection
					from.PeerHost.Value = ""
				}
				found = append(found, cluster.Publisher{
					Vhost: x.Vhost, Exchange: x.Name, Connection: from.Connection, User: from.User, PeerHost: from.PeerHost.Value,
				})
			}
		}
		return found, absentIsEmpty(err)
	})
	slices.SortFunc(all, cluster.Publisher.Compare)
	return all, err
}
