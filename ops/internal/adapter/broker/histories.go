package broker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

type sampledRow struct {
	detailRow
	levelsRow
}

func (r *sampledRow) sampled() cluster.QueueDetail {
	detail := r.detail()
	detail.History = new(r.history(r.Stats.Value))
	return detail
}

// DetailsWithHistory is Detail, with the broker's samples of the last minute, for some of so many queues.
// They are sorted, without those that are gone.
func (c queuesAPI) DetailsWithHistory(
	ctx context.Context, ids []cluster.QueueID, of int,
) (details []cluster.QueueDetail, err error) {
	// A request for one queue costs the broker about as much as this many rows of the listing.
	const rowsARequest = 5
	if len(ids) <= fewQueues || len(ids)*rowsARequest < of {
		paths := slice.Map(ids, func(id cluster.QueueID) string { return queuePath(id) + historyQuery })
		details, err = getEach(ctx, c.api, paths, (*sampledRow).sampled)
		slices.SortFunc(details, byQueue)
		return details, err
	}
	ids = slices.SortedFunc(slices.Values(ids), cluster.QueueID.Compare)
	vhost := ids[0].Vhost
	if vhost != ids[len(ids)-1].Vhost {
		vhost = ""
	}
	details, err = list(ctx, c.api, within("queues", vhost)+historyQuery, func(r *sampledRow) (d cluster.QueueDetail) {
		if _, wanted := cluster.FindByQueue(ids, r.QueueID); wanted {
			d = r.sampled()
		}
		return d
	})
	if err != nil {
		return nil, err
	}
	details = slices.DeleteFunc(details, func(d cluster.QueueDetail) bool { return d.History == nil })
	slices.SortFunc(details, byQueue)
	consumers, err := list(ctx, c.api, within("consumers", vhost), (*consumerRow).consumer)
	for _, consumer := range consumers {
		if d, ok := cluster.FindByQueue(details, consumer.Queue); ok {
			d.Consumers = append(d.Consumers, consumer)
		}
	}
	return details, err
}

// ReadEarlier fills in DeliveredEarlier in the histories of queues and channels.
func (c queuesAPI) ReadEarlier(ctx context.Context, queues []*cluster.QueueDetail, channels []*cluster.Channel) error {
	histories := map[string]*cluster.History{}
	for _, q := range queues {
		histories[queuePath(q.QueueID)] = q.History
	}
	for _, channel := range channels {
		histories[Path("channels", channel.Name)] = channel.History
	}
	_, err := gather(ctx, slice.Keys(histories), func(ctx context.Context, path string) ([]struct{}, error) {
		var row struct {
			Stats cluster.Opt[statsRow] `json:"message_stats"`
		}
		err := c.Get(ctx, path+"?msg_rates_age=3540&msg_rates_incr=60&columns=message_stats.deliver_get_details", &row)
		histories[path].DeliveredEarlier = row.Stats.Value.DeliverRate.trend()
		return nil, absentIsEmpty(err)
	})
	return err
}

type historyRow struct {
	Name string `json:"name"`
	levelsRow
	Stats cluster.Opt[statsRow] `json:"message_stats"`
}

func queueSamples(span, step time.Duration) string {
	return fmt.Sprintf("?msg_rates_age=%[1]d&msg_rates_incr=%[2]d&lengths_age=%[1]d&lengths_incr=%[2]d&columns=name,"+
		"messages_details,messages_ready_details,messages_unacknowledged_details,message_stats.publish_details,"+
		"message_stats.ack_details,message_stats.deliver_get_details,message_stats.redeliver_details,"+
		"message_stats.deliver_no_ack_details,message_stats.get_no_ack_details,message_stats.publish_out_details",
		int(span.Seconds()), int(step.Seconds()))
}

// Histories reads the finest samples of a vhost's queues, by name.
// Under "", Published is what the default exchange routed.
func (c queuesAPI) Histories(
	ctx context.Context, vhost string, span time.Duration,
) (map[string]cluster.History, error) {
	rows, err := list(ctx, c.api, Path("queues", vhost)+queueSamples(span, cluster.HistoryStep), same[historyRow])
	if absentIsEmpty(err) != nil {
		return nil, err
	}
	histories, err := c.HistoriesOf(ctx, vhost, []string{""}, span, cluster.HistoryStep)
	for _, r := range rows {
		histories[r.Name] = r.history(r.Stats.Value)
	}
	return histories, err
}

// HistoriesOf is Histories for some names, at any step.
func (c queuesAPI) HistoriesOf(
	ctx context.Context, vhost string, names []string, span, step time.Duration,
) (map[string]cluster.History, error) {
	paths := slice.Map(names, func(name string) string {
		if name == "" {
			return Path("exchanges", vhost, cluster.DefaultExchange) + queueSamples(span, step)
		}
		return Path("queues", vhost, name) + queueSamples(span, step)
	})
	rows, err := getEach(ctx, c.api, paths, same[historyRow])
	histories := make(map[string]cluster.History, len(rows))
	for _, r := range rows {
		if r.Name == "" {
			r.Stats.Value.PublishRate = r.Stats.Value.PublishOutRate
		}
		histories[r.Name] = r.history(r.Stats.Value)
	}
	return histories, err
}
