package broker

import (
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// limitUses lists the limits, and counts only the kinds of object of which the cluster has enough to reach one.
func (c *Client) limitUses(ctx context.Context) (uses []cluster.LimitUse, err error) {
	for _, kind := range []string{"vhost", "user"} {
		owners, err := c.Limits(ctx, kind == "user")
		if err != nil {
			return nil, err
		}
		for _, name := range slice.Keys(owners) {
			for _, limit := range slice.Keys(owners[name]) {
				if most := owners[name][limit]; most >= 0 { // a negative one is none
					uses = append(uses, cluster.LimitUse{Kind: kind, Name: name, Limit: limit, Most: most})
				}
			}
		}
	}
	if !slices.ContainsFunc(uses, func(u cluster.LimitUse) bool { return u.Most > 0 }) {
		return uses, nil
	}
	var overview struct {
		Totals map[string]cluster.Opt[int64] `json:"object_totals"`
	}
	path := lightOverview
	if slices.ContainsFunc(uses, func(u cluster.LimitUse) bool { return u.Limit == cluster.MaxChannels }) {
		path = "overview"
	}
	if err := c.Get(ctx, path, &overview); err != nil {
		return nil, err
	}
	// The broker counts a ghost against a limit too, so these listings keep them.
	for limit, listing := range map[string]string{
		cluster.MaxConnections: "connections?disable_stats=true&columns=vhost,user",
		cluster.MaxChannels:    "channels?columns=vhost,user",
	} {
		total := overview.Totals[cluster.LimitUse{Limit: limit}.Noun()+"s"]
		near := func(u cluster.LimitUse) bool { return u.Limit == limit && u.Most > 0 && total.Value >= u.Most }
		if !slices.ContainsFunc(uses, near) {
			continue
		}
		rows, err := list(ctx, c.api, listing, same[struct{ Vhost, User string }])
		if err != nil {
			return nil, err
		}
		counts := map[[2]string]int64{}
		for _, row := range rows {
			counts[[2]string{"vhost", row.Vhost}]++
			counts[[2]string{"user", row.User}]++
		}
		for i, u := range uses {
			if u.Limit == limit {
				uses[i].Used = cluster.Known(counts[[2]string{u.Kind, u.Name}])
			}
		}
	}
	return uses, nil
}
