package broker

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
)

type connectionRow struct {
	Name        string                  `json:"name"`
	Vhost       string                  `json:"vhost"`
	User        string                  `json:"user"`
	Node        string                  `json:"node"`
	State       cluster.Opt[string]     `json:"state"`
	Protocol    cluster.Opt[string]     `json:"protocol"`
	PeerHost    cluster.Opt[string]     `json:"peer_host"`
	PeerPort    cluster.Opt[int64]      `json:"peer_port"`
	TLS         cluster.Opt[bool]       `json:"ssl"`
	ConnectedAt cluster.Opt[int64]      `json:"connected_at"`
	Channels    cluster.Opt[int64]      `json:"channels"`
	Heartbeat   cluster.Opt[int64]      `json:"timeout"`
	FrameMax    cluster.Opt[int64]      `json:"frame_max"`
	Received    cluster.Opt[samplesRow] `json:"recv_oct_details"`
	Sent        cluster.Opt[samplesRow] `json:"send_oct_details"`
	Container   cluster.Opt[string]     `json:"container_id"` // AMQP 1.0's name for a client
	Client      cluster.Opt[struct {
		ID      cluster.Opt[string] `json:"client_id"` // and MQTT's
		Name    cluster.Opt[string] `json:"connection_name"`
		Product cluster.Opt[string] `json:"product"`
		Version cluster.Opt[string] `json:"version"`
	}] `json:"client_properties"`
}

func (r *connectionRow) connection() cluster.Connection {
	client := r.Client.Value
	c := cluster.Connection{
		Name: r.Name, Vhost: r.Vhost, User: r.User, Node: r.Node, State: r.State.Value, Protocol: r.Protocol.Value,
		PeerHost: r.PeerHost.Value, PeerPort: r.PeerPort, TLS: r.TLS.Value, FrameMax: r.FrameMax,
		ClientName: cmp.Or(client.Name.Value, client.ID.Value, r.Container.Value),
		Library:    strings.TrimSpace(client.Product.Value + " " + client.Version.Value),
		Channels:   r.Channels, Heartbeat: r.Heartbeat, BytesIn: r.Received.Value.Rate, BytesOut: r.Sent.Value.Rate,
	}
	if r.ConnectedAt.Known {
		c.ConnectedAt = time.UnixMilli(r.ConnectedAt.Value)
	}
	return c
}

// Connections lists the connections of a vhost, or of all. The set comes from the
// listing without statistics, since the full one misses the last five seconds.
func (c clientsAPI) Connections(ctx context.Context, vhost string) ([]cluster.Connection, error) {
	described, err := c.DescribedConnections(ctx, vhost)
	if err != nil {
		return nil, absentIsEmpty(err)
	}
	open, err := c.listedConnections(ctx, false)
	if err != nil {
		return nil, err
	}
	open = slices.DeleteFunc(open, func(o cluster.Connection) bool { return vhost != "" && o.Vhost != vhost })
	if suspects := c.sightings.suspects(open); len(suspects) == 0 || !c.lacksStatistics(ctx) {
		open = c.sightings.dropGhosts(open, suspects, described)
	}
	byName := make(map[string]cluster.Connection, len(described))
	for _, connection := range described {
		byName[connection.Name] = connection
	}
	for i, connection := range open {
		if full, ok := byName[connection.Name]; ok {
			open[i] = full
		}
	}
	slices.SortFunc(open, func(a, b cluster.Connection) int { return cmp.Compare(a.Name, b.Name) })
	return open, nil
}

// DescribedConnections lists those of a vhost that the statistics have.
func (c clientsAPI) DescribedConnections(ctx context.Context, vhost string) ([]cluster.Connection, error) {
	return list(ctx, c.api, ofVhost(vhost, "connections"), (*connectionRow).connection)
}

// OpenConnections lists every connection at this moment, with only its name, vhost, user and node.
func (c clientsAPI) OpenConnections(ctx context.Context) ([]cluster.Connection, error) {
	listed, err := c.listedConnections(ctx, true)
	return c.withoutGhosts(ctx, listed), err
}

// UserConnections is OpenConnections for one user.
func (c clientsAPI) UserConnections(ctx context.Context, user string) ([]cluster.Connection, error) {
	connections, err := c.trackedOf(ctx, user)
	return c.withoutGhosts(ctx, connections), err
}
