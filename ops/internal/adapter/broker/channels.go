package broker

import (
	"context"

	"github.com/warren/warren/ops/cluster"
)

type channelRow struct {
	Name           string                `json:"name"`
	Vhost          string                `json:"vhost"`
	User           string                `json:"user"`
	Node           string                `json:"node"`
	State          cluster.Opt[string]   `json:"state"`
	Confirms       cluster.Opt[bool]     `json:"confirm"`
	Prefetch       cluster.Opt[int64]    `json:"prefetch_count"`
	GlobalPrefetch cluster.Opt[int64]    `json:"global_prefetch_count"`
	Unacked        cluster.Opt[int64]    `json:"messages_unacknowledged"`
	ConsumerCount  cluster.Opt[int64]    `json:"consumer_count"`
	Unconfirmed    cluster.Opt[int64]    `json:"messages_unconfirmed"`
	Transactional  cluster.Opt[bool]     `json:"transactional"`
	Stats          cluster.Opt[statsRow] `json:"message_stats"`
	Connection     cluster.Opt[struct {
		Name string `json:"name"`
	}] `json:"connection_details"`
}

func (r *channelRow) channel() cluster.Channel {
	return cluster.Channel{
		Name: r.Name, Connection: r.Connection.Value.Name, Vhost: r.Vhost, User: r.User, Node: r.Node,
		State: r.State.Value, Confirms: r.Confirms.Value, Prefetch: r.Prefetch, GlobalPrefetch: r.GlobalPrefetch,
		Unacked: r.Unacked, ConsumerCount: r.ConsumerCount, Flow: r.Stats.Value.flow(),
		Unconfirmed: r.Unconfirmed, Transactional: r.Transactional.Value,
	}
}

type consumerRow struct {
	Queue       cluster.QueueID             `json:"queue"`
	Tag         string                      `json:"consumer_tag"`
	Prefetch    cluster.Opt[int64]          `json:"prefetch_count"`
	AckRequired bool                        `json:"ack_required"`
	Exclusive   bool                        `json:"exclusive"`
	Active      cluster.Opt[bool]           `json:"active"`
	Activity    cluster.Opt[string]         `json:"activity_status"`
	Arguments   cluster.Table               `json:"arguments"`
	Channel     cluster.Opt[channelDetails] `json:"channel_details"`
	Timeout     cluster.Opt[int64]          `json:"consumer_timeout"`
}

// channelDetails is how the broker names the channel of a consumer or a publisher.
type channelDetails struct {
	Name       string              `json:"name"`
	Connection string              `json:"connection_name"`
	User       string              `json:"user"`
	Node       string              `json:"node"`
	PeerHost   cluster.Opt[string] `json:"peer_host"`
}

func (r *consumerRow) consumer() cluster.Consumer {
	channel := r.Channel.Value
	if channel.PeerHost.Value == "undefined" { // a direct connection
		channel.PeerHost.Value = ""
	}
	return cluster.Consumer{
		Queue: r.Queue, Tag: r.Tag, Channel: channel.Name, Connection: channel.Connection, User: channel.User,
		Node: channel.Node, PeerHost: channel.PeerHost.Value, Prefetch: r.Prefetch, AckRequired: r.AckRequired,
		Exclusive: r.Exclusive, Active: r.Active.Or(true), Activity: r.Activity.Value, Arguments: r.Arguments,
		Timeout: r.Timeout,
	}
}

// ChannelsWithHistory lists the channels of a vhost, or of all, with their samples.
func (c clientsAPI) ChannelsWithHistory(ctx context.Context, vhost string) ([]cluster.Channel, error) {
	channels, err := list(ctx, c.api, ofVhost(vhost, "channels")+historyQuery, (*channelRow).withHistory)
	return channels, absentIsEmpty(err)
}

func (r *channelRow) withHistory() cluster.Channel {
	channel := r.channel()
	channel.History = new(r.Stats.Value.history())
	return channel
}

// AllClients is ClientsOf for a whole vhost.
func (c clientsAPI) AllClients(ctx context.Context, vhost string) ([]cluster.Channel, []cluster.Connection, error) {
	channels, err := c.ChannelsWithHistory(ctx, vhost)
	if err != nil {
		return nil, nil, err
	}
	connections, err := c.DescribedConnections(ctx, vhost)
	return channels, connections, err
}

// ClientsOf reads the channels and connections of one queue's consumers, and
// leaves out those that have no figures yet.
func (c clientsAPI) ClientsOf(
	ctx context.Context, vhost string, consumers []cluster.Consumer,
) ([]cluster.Channel, []cluster.Connection, error) {
	// Past this many, two listings cost the broker less than a request for each.
	const mostSingly = 40
	if len(consumers) > mostSingly {
		return c.AllClients(ctx, vhost)
	}
	var channelPaths, connectionPaths []string
	for _, consumer := range consumers {
		if consumer.Channel != "" && consumer.Connection != "" {
			channelPaths = append(channelPaths, Path("channels", consumer.Channel)+historyQuery)
			connectionPaths = append(connectionPaths, Path("connections", consumer.Connection))
		}
	}
	channels, err := getEach(ctx, c.api, channelPaths, (*channelRow).withHistory)
	if err != nil {
		return nil, nil, err
	}
	connections, err := getEach(ctx, c.api, connectionPaths, (*connectionRow).connection)
	return channels, connections, err
}
