package broker

import (
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
)

// Totals is a queue's type and arguments, with its counts. A classic queue answers for itself at that
// moment. A quorum queue reports every five seconds, and a stream's count is in the statistics only.
func (c queuesAPI) Totals(ctx context.Context, vhost string, names []string) (map[string]cluster.Queue, error) {
	type row struct {
		queueRow
		Messages cluster.Opt[int64] `json:"messages"`
		Ready    cluster.Opt[int64] `json:"messages_ready"`
		Unacked  cluster.Opt[int64] `json:"messages_unacknowledged"`
	}
	const query = topologyQuery + ",messages,messages_ready,messages_unacknowledged&enable_queue_totals=true"
	queues, shared := make(map[string]cluster.Queue, len(names)), newInterner()
	keep := func(r *row) struct{} {
		q := shared.queue(&r.queueRow)
		if q.Reports() || r.Messages.Value > 0 { // otherwise its zero is false
			q.Messages, q.Ready, q.Unacked = r.Messages, r.Ready, r.Unacked
		}
		queues[q.Name] = q
		return struct{}{}
	}
	if len(names) > Concurrency {
		if _, err := list(ctx, c.api, Path("queues", vhost)+query, keep); absentIsEmpty(err) != nil {
			return nil, err
		}
	}
	// The listing leaves out a queue that is down.
	unlisted := slices.DeleteFunc(slices.Clone(names), func(name string) bool { _, ok := queues[name]; return ok })
	rows, err := gather(ctx, unlisted, func(ctx context.Context, name string) ([]*row, error) {
		var r row
		err := c.Get(ctx, Path("queues", vhost, name)+query, &r)
		if err != nil && !Lost(err) { // it can fail for a queue that is down
			r = row{}
			err = c.Get(ctx, Path("queues", vhost, name)+topologyQuery, &r)
		}
		if r.QueueID = (cluster.QueueID{Vhost: vhost, Name: name}); err != nil {
			return nil, absentIsEmpty(err)
		}
		return []*row{&r}, nil
	})
	for _, r := range rows {
		keep(r)
	}
	// Older releases give totals only in the listing, and call a queue "live" elsewhere.
	uncounted := func(name string) bool { return queues[name].State == "live" && !queues[name].Messages.Known }
	if err == nil && slices.ContainsFunc(unlisted, uncounted) {
		_, err = list(ctx, c.api, Path("queues", vhost)+query, keep)
	}
	return queues, err
}

// QueueReport is what a queue last told the statistics. The work that it has done grows with every report.
type QueueReport struct {
	Name     string             `json:"name"`
	Messages cluster.Opt[int64] `json:"messages"`
	Work     int64              `json:"reductions"`
}

func (c queuesAPI) Reports(ctx context.Context, vhost string) ([]QueueReport, error) {
	return list(ctx, c.api, Path("queues", vhost)+"?columns=name,messages,reductions", same[QueueReport])
}
