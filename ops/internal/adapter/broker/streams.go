package broker

import (
	"context"

	"github.com/warren/warren/ops/cluster"
)

// StreamFigures is a stream's statistics. Consumers is unknown while the broker has none.
type StreamFigures struct {
	cluster.QueueID
	Messages, Segments cluster.Opt[int64]
	Consumers          cluster.Opt[[]cluster.Consumer]
}

type streamRow struct {
	cluster.QueueID
	Messages  cluster.Opt[int64] `json:"messages"`
	Segments  cluster.Opt[int64] `json:"segments"`
	Consumers []consumerRow      `json:"consumer_details"`
}

func (r *streamRow) figures() StreamFigures {
	f := StreamFigures{QueueID: r.QueueID, Messages: r.Messages, Segments: r.Segments}
	f.Consumers.Known = r.Consumers != nil
	for i := range r.Consumers {
		f.Consumers.Value = append(f.Consumers.Value, r.Consumers[i].consumer())
	}
	return f
}

// Streams reads each stream by itself, and leaves out those that are gone.
func (c queuesAPI) Streams(ctx context.Context, ids []cluster.QueueID) ([]StreamFigures, error) {
	paths := make([]string, len(ids))
	for i, id := range ids {
		paths[i] = queuePath(id) + "?columns=vhost,name,messages,segments,consumer_details"
	}
	return getEach(ctx, c.api, paths, (*streamRow).figures)
}

// StreamSamples are the last ten minutes of a stream's length, and of the deliveries on one of its readers' channels.
func (c queuesAPI) StreamSamples(ctx context.Context, id cluster.QueueID, channel string) (length,
	delivered cluster.Trend, err error) {
	const query = "?lengths_age=600&lengths_incr=5&msg_rates_age=600&msg_rates_incr=5&columns="
	var stream levelsRow
	var reader channelRow
	if err = c.Get(ctx, queuePath(id)+query+"messages_ready_details", &stream); err == nil {
		err = c.Get(ctx, Path("channels", channel)+query+"message_stats.deliver_get_details", &reader)
	}
	return stream.ReadySamples.Value.trend(), reader.Stats.Value.DeliverRate.trend(), err
}

// StreamConsumer is what the plugin rabbitmq_stream_management tells of a reader that uses the stream protocol.
type StreamConsumer struct {
	Queue        cluster.QueueID    `json:"queue"`
	Subscription int                `json:"subscription_id"`
	Lag          cluster.Opt[int64] `json:"offset_lag"`
	Consumed     cluster.Opt[int64] `json:"consumed"`
	Credits      cluster.Opt[int64] `json:"credits"`
	Connection   cluster.Opt[struct {
		Name string `json:"name"`
	}] `json:"connection_details"`
}

// StreamConsumers is ErrNotFound without the plugin.
func (c queuesAPI) StreamConsumers(ctx context.Context) ([]StreamConsumer, error) {
	return list(ctx, c.api, "stream/consumers", same[StreamConsumer])
}

// Channels reads the channels of these names, and leaves out those that have no figures yet.
func (c clientsAPI) Channels(ctx context.Context, names []string) ([]cluster.Channel, error) {
	const mostSingly = 100
	if len(names) > mostSingly {
		return list(ctx, c.api, "channels", (*channelRow).channel)
	}
	paths := make([]string, len(names))
	for i, name := range names {
		paths[i] = Path("channels", name)
	}
	return getEach(ctx, c.api, paths, (*channelRow).channel)
}
