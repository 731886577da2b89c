package broker

import (
	"context"
	"encoding/json"
	"slices"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"

	"github.com/warren/warren/ops/cluster"
)

type vhostRow struct {
	Name             string                           `json:"name"`
	Description      cluster.Opt[string]              `json:"description"`
	Tags             rabbithole.VhostTags             `json:"tags"`
	DefaultQueueType cluster.Opt[string]              `json:"default_queue_type"`
	States           cluster.Opt[cluster.VhostStates] `json:"cluster_state"`
}

func (r *vhostRow) vhost() cluster.Vhost {
	vhost := cluster.Vhost{Name: r.Name, Description: r.Description.Value, Tags: tags(r.Tags)}
	if r.DefaultQueueType.Value != "undefined" {
		vhost.DefaultQueueType = cluster.QueueType(r.DefaultQueueType.Value)
	}
	return vhost
}

// listedVhost has no name when the broker wrote [] for it, as it does for a vhost deleted during the listing.
type listedVhost struct{ vhostRow }

func (r *listedVhost) UnmarshalJSON(data []byte) error {
	if string(data) == "[]" {
		return nil
	}
	return json.Unmarshal(data, &r.vhostRow)
}

func (c vhostsAPI) vhosts(ctx context.Context) ([]cluster.Vhost, error) {
	vhosts, err := list(ctx, c.api, "vhosts?disable_stats=true", (*listedVhost).vhost)
	return slices.DeleteFunc(vhosts, func(v cluster.Vhost) bool { return v.Name == "" }), err
}

// VhostStates costs the broker a call to each node for each vhost.
func (c vhostsAPI) VhostStates(ctx context.Context) (map[string]cluster.VhostStates, error) {
	rows, err := list(ctx, c.api, "vhosts?disable_stats=true", same[listedVhost])
	states := make(map[string]cluster.VhostStates, len(rows))
	for _, row := range rows {
		if row.Name != "" {
			states[row.Name] = row.States.Value
		}
	}
	return states, err
}

func (c vhostsAPI) Vhost(ctx context.Context, name string) (cluster.Vhost, error) {
	var row vhostRow
	err := c.Get(ctx, Path("vhosts", name)+"?disable_stats=true", &row)
	return row.vhost(), err
}

// PutVhost creates a vhost or sets its metadata.
func (c vhostsAPI) PutVhost(ctx context.Context, v cluster.Vhost) error {
	settings := rabbithole.VhostSettings{Description: v.Description, Tags: v.Tags}
	settings.DefaultQueueType = string(v.DefaultQueueType)
	return written(c.library(ctx).PutVhost(v.Name, settings))
}

// DeleteVhost removes a vhost with all that it holds.
func (c vhostsAPI) DeleteVhost(ctx context.Context, name string) error {
	return written(c.library(ctx).DeleteVhost(name))
}
