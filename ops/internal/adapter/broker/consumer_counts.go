package broker

import (
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
)

// addConsumers leaves them unknown if they cannot be read, as with statistics off.
func (c queuesAPI) addConsumers(ctx context.Context, vhost string, rows []countRow) {
	counts, complete, err := c.countConsumers(ctx, vhost)
	for i := range rows {
		n, counted := counts[rows[i].QueueID]
		rows[i].consumers = cluster.Opt[int64]{Value: n, Known: err == nil && (counted || complete)}
	}
}

// countConsumers goes by the listing of consumers, which costs a fifth of the queues' statistics with one to each
// queue, and nothing with none. It is complete if a queue that it lacks has no consumer.
func (c queuesAPI) countConsumers(
	ctx context.Context, vhost string,
) (counts map[cluster.QueueID]int64, complete bool, err error) {
	tags, err := c.Tags(ctx)
	if err != nil {
		return nil, false, err
	}
	counts = map[cluster.QueueID]int64{}
	if slices.Contains(tags, "administrator") || slices.Contains(tags, "monitoring") {
		rows, err := list(ctx, c.api, within("consumers", vhost)+"?columns=queue", same[struct{ Queue cluster.QueueID }])
		for _, row := range rows {
			counts[row.Queue]++
		}
		return counts, true, err
	}
	// Any other user is shown only their own consumers there.
	rows, err := list(ctx, c.api, within("queues", vhost)+ratesQuery, same[ratesRow])
	for _, row := range rows {
		if row.Consumers.Known {
			counts[row.QueueID] = row.Consumers.Value
		}
	}
	return counts, false, err
}
