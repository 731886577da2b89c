package broker

import (
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// reach finds the vhosts that the broker leaves out of this user's listings. Every vhost has exchanges.
func (c vhostsAPI) reach(ctx context.Context) (reach cluster.Reach, err error) {
	if administrator, err := c.administrator(ctx); administrator || err != nil {
		return reach, err
	}
	before, err := c.vhosts(ctx)
	if err != nil {
		return reach, err
	}
	type row struct{ Vhost string }
	open, err := list(ctx, c.api, "exchanges?disable_stats=true&columns=vhost", func(r *row) string { return r.Vhost })
	open = slice.Distinct(open)
	for _, v := range before {
		if _, found := slices.BinarySearch(open, v.Name); !found {
			reach.Closed = append(reach.Closed, v.Name)
		}
	}
	reach.None = len(open) == 0
	return reach, err
}

func (c *api) administrator(ctx context.Context) (bool, error) {
	tags, err := c.Tags(ctx)
	return slices.Contains(tags, "administrator"), err
}
