package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
)

var historyQuery = fmt.Sprintf("?lengths_age=%[1]d&lengths_incr=%[2]d&msg_rates_age=%[1]d&msg_rates_incr=%[2]d&node_stats_age=%[1]d&node_stats_incr=%[2]d",
	int(cluster.HistorySpan.Seconds()), int(cluster.HistoryStep.Seconds()))

type samplesRow struct {
	Rate    cluster.Opt[float64] `json:"rate"`
	Samples []struct {
		At    int64 `json:"timestamp"`
		Value int64 `json:"sample"`
	} `json:"samples"`
}

func (r samplesRow) trend() (trend cluster.Trend) {
	for _, s := range r.Samples {
		trend = append(trend, cluster.Sample{At: s.At, Value: s.Value})
	}
	slices.SortFunc(trend, func(a, b cluster.Sample) int { return cmp.Compare(a.At, b.At) })
	return trend
}

func (r statsRow) history() cluster.History {
	autoAcked, gets := r.AutoAckRate.trend(), r.AutoAckGetRate.trend()
	for i := range min(len(autoAcked), len(gets)) {
		autoAcked[i].Value += gets[i].Value
	}
	return cluster.History{
		Published: r.PublishRate.trend(), Delivered: r.DeliverRate.trend(), Redelivered: r.RedeliverRate.trend(),
		Acked: r.AckRate.trend(), AutoAcked: autoAcked,
	}
}

// DetailWithHistory is Detail with the broker's samples of the last minute.
func (c *Client) DetailWithHistory(ctx context.Context, id cluster.QueueID) (cluster.QueueDetail, error) {
	var row struct {
		detailRow
		ReadySamples   cluster.Opt[samplesRow] `json:"messages_ready_details"`
		UnackedSamples cluster.Opt[samplesRow] `json:"messages_unacknowledged_details"`
	}
	err := c.Get(ctx, Path("queues", id.Vhost, id.Name)+historyQuery, &row)
	detail := row.detail()
	detail.History = new(row.Stats.Value.history())
	detail.History.Ready, detail.History.Unacked = row.ReadySamples.Value.trend(), row.UnackedSamples.Value.trend()
	return detail, err
}

// NodeTrends returns a copy of nodes with the broker's samples of their memory and free disk.
func (c *Client) NodeTrends(ctx context.Context, nodes []cluster.Node) ([]cluster.Node, error) {
	type trendRow struct {
		Name   string                  `json:"name"`
		Memory cluster.Opt[samplesRow] `json:"mem_used_details"`
		Disk   cluster.Opt[samplesRow] `json:"disk_free_details"`
	}
	rows, err := list(ctx, c, "nodes"+historyQuery, same[trendRow])
	beforeStart := func(s cluster.Sample) bool { return s.Value == 0 }
	nodes = slices.Clone(nodes)
	for _, row := range rows {
		if i := slices.IndexFunc(nodes, func(n cluster.Node) bool { return n.Name == row.Name }); i >= 0 {
			nodes[i].MemoryTrend = slices.DeleteFunc(row.Memory.Value.trend(), beforeStart)
			nodes[i].DiskTrend = slices.DeleteFunc(row.Disk.Value.trend(), beforeStart)
		}
	}
	return nodes, err
}

// ChannelsWithHistory lists the channels of a vhost, or of all, with their samples.
func (c *Client) ChannelsWithHistory(ctx context.Context, vhost string) ([]cluster.Channel, error) {
	channels, err := list(ctx, c, ofVhost(vhost, "channels")+historyQuery, (*channelRow).withHistory)
	return channels, absentIsEmpty(err)
}

func (r *channelRow) withHistory() cluster.Channel {
	channel := r.channel()
	channel.History = new(r.Stats.Value.history())
	return channel
}

// ClientsOf reads the channels and connections of one queue's consumers, and
// leaves out those that have no figures yet.
func (c *Client) ClientsOf(ctx context.Context, vhost string, consumers []cluster.Consumer) ([]cluster.Channel, []cluster.Connection, error) {
	// Past this many, two listings cost the broker less than a request for each.
	const mostSingly = 40
	if len(consumers) > mostSingly {
		channels, err := c.ChannelsWithHistory(ctx, vhost)
		if err != nil {
			return nil, nil, err
		}
		connections, err := list(ctx, c, ofVhost(vhost, "connections"), (*connectionRow).connection)
		return channels, connections, err
	}
	var channelPaths, connectionPaths []string
	for _, consumer := range consumers {
		if consumer.Channel != "" && consumer.Connection != "" {
			channelPaths = append(channelPaths, Path("channels", consumer.Channel)+historyQuery)
			connectionPaths = append(connectionPaths, Path("connections", consumer.Connection))
		}
	}
	channels, err := getEach(ctx, c, channelPaths, (*channelRow).withHistory)
	if err != nil {
		return nil, nil, err
	}
	connections, err := getEach(ctx, c, connectionPaths, (*connectionRow).connection)
	return channels, connections, err
}

// getEach reads each distinct path, and passes over what is absent.
func getEach[Row, T any](ctx context.Context, c *Client, paths []string, convert func(*Row) T) (found []T, err error) {
	type request struct {
		path string
		row  Row
		here bool
	}
	var requests []*request
	for _, path := range slices.Compact(slices.Sorted(slices.Values(paths))) {
		requests = append(requests, &request{path: path})
	}
	err = each(ctx, requests, func(ctx context.Context, r *request) (err error) {
		r.here, err = Found(c.Get(ctx, r.path, &r.row))
		return err
	})
	for _, r := range requests {
		if r.here {
			found = append(found, convert(&r.row))
		}
	}
	return found, err
}
