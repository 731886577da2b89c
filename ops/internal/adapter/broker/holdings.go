package broker

import (
	"context"
	"slices"
	"sync"

	"github.com/warren/warren/ops/cluster"
)

// Totals is a queue's type and arguments, with its counts. A classic queue answers for itself at that
// moment. A quorum queue reports every five seconds, and a stream's count is in the statistics only.
func (c *Client) Totals(ctx context.Context, vhost string, names []string) (map[string]cluster.Queue, error) {
	type row struct {
		queueRow
		Messages cluster.Opt[int64] `json:"messages"`
		Ready    cluster.Opt[int64] `json:"messages_ready"`
		Unacked  cluster.Opt[int64] `json:"messages_unacknowledged"`
	}
	const query = topologyQuery + ",messages,messages_ready,messages_unacknowledged&enable_queue_totals=true"
	var mu sync.Mutex
	queues, shared := make(map[string]cluster.Queue, len(names)), newInterner()
	keep := func(r *row) struct{} {
		mu.Lock()
		defer mu.Unlock()
		q := shared.queue(&r.queueRow)
		if q.Reports() || r.Messages.Value > 0 { // otherwise its zero is false
			q.Messages, q.Ready, q.Unacked = r.Messages, r.Ready, r.Unacked
		}
		queues[q.Name] = q
		return struct{}{}
	}
	if len(names) > Concurrency {
		if _, err := list(ctx, c, Path("queues", vhost)+query, keep); absentIsEmpty(err) != nil {
			return nil, err
		}
	}
	var unlisted []string // the listing leaves out a queue that is down
	for _, name := range names {
		if _, listed := queues[name]; !listed {
			unlisted = append(unlisted, name)
		}
	}
	err := each(ctx, unlisted, func(ctx context.Context, name string) error {
		var r row
		err := c.Get(ctx, Path("queues", vhost, name)+query, &r)
		if err != nil && !Lost(err) { // it can fail for a queue that is down
			r = row{}
			err = c.Get(ctx, Path("queues", vhost, name)+topologyQuery, &r)
		}
		if err == nil {
			r.QueueID = cluster.QueueID{Vhost: vhost, Name: name}
			keep(&r)
		}
		return absentIsEmpty(err)
	})
	// Older releases give totals only in the listing, and call a queue "live" elsewhere.
	if err == nil && slices.ContainsFunc(unlisted, func(name string) bool { return queues[name].State == "live" && !queues[name].Messages.Known }) {
		_, err = list(ctx, c, Path("queues", vhost)+query, keep)
	}
	return queues, err
}
