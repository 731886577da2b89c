package broker

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
)

const (
	countColumns = "columns=vhost,name,type,messages,messages_ready,messages_unacknowledged"
	totalsQuery  = "?disable_stats=true&enable_queue_totals=true&" + countColumns
	// maxStreamReads bounds the requests for streams, whose counts the totals listing omits.
	maxStreamReads = 64
)

const (
	// raceAfter is how long the totals listing may take before Prometheus is tried beside it.
	raceAfter = 100 * time.Millisecond
	// verdictLifetime is how long the winner of that race is used.
	verdictLifetime = 5 * time.Minute
)

// backlogSources remembers whether Prometheus gave the backlogs sooner than the listing did.
type backlogSources struct {
	mu        sync.Mutex
	exporters []exporter // nil when it did not
	decided   time.Time
}

func (b *backlogSources) verdict() (exporters []exporter, stands bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.exporters, time.Since(b.decided) < verdictLifetime
}

func (b *backlogSources) decide(exporters []exporter) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.exporters, b.decided = exporters, time.Now()
}

type countRow struct {
	cluster.QueueID
	Type     cluster.QueueType  `json:"type"`
	Messages cluster.Opt[int64] `json:"messages"`
	Ready    cluster.Opt[int64] `json:"messages_ready"`
	Unacked  cluster.Opt[int64] `json:"messages_unacknowledged"`
	// countedBy is the node whose exporter gave the row. A former leader can go on reporting.
	countedBy string
}

// counts reads the backlogs from the cheaper source, sorted by queue.
func (c *Client) counts(ctx context.Context, vhost string) (rows []countRow, err error) {
	switch exporters, stands := c.backlog.verdict(); {
	case !stands:
		rows, err = c.raceForCounts(ctx, vhost)
	case exporters != nil:
		if rows, err = c.scrape(ctx, exporters, vhost); err == nil || ctx.Err() != nil {
			break
		}
		c.backlog.decide(nil)
		fallthrough
	default:
		rows, err = c.listCounts(ctx, vhost)
	}
	slices.SortFunc(rows, func(a, b countRow) int { return a.Compare(b.QueueID) })
	return rows, err
}

// raceForCounts lets Prometheus overtake a listing that is slow. The broker drops a request whose client has gone.
func (c *Client) raceForCounts(ctx context.Context, vhost string) ([]countRow, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type finish struct {
		rows      []countRow
		exporters []exporter
		err       error
	}
	finishes := make(chan finish, 2)
	go func() {
		rows, err := c.listCounts(ctx, vhost)
		finishes <- finish{rows: rows, err: err}
	}()
	rival := time.AfterFunc(raceAfter, func() {
		if exporters, err := c.findExporters(ctx); err == nil {
			if rows, err := c.scrape(ctx, exporters, vhost); err == nil {
				finishes <- finish{rows: rows, exporters: exporters}
			}
		}
	})
	first := <-finishes
	if raced := !rival.Stop(); raced && first.err == nil {
		c.backlog.decide(first.exporters)
	}
	return first.rows, first.err
}

func (c *Client) listCounts(ctx context.Context, vhost string) ([]countRow, error) {
	rows, err := list(ctx, c, within("queues", vhost)+totalsQuery, same[countRow])
	if err != nil {
		return nil, absentIsEmpty(err)
	}
	var streams []*countRow
	for i := range rows {
		if rows[i].Type == cluster.Stream && !rows[i].Messages.Known && len(streams) < maxStreamReads {
			streams = append(streams, &rows[i])
		}
	}
	return rows, each(ctx, streams, func(ctx context.Context, row *countRow) error {
		_ = c.Get(ctx, Path("queues", row.Vhost, row.Name)+"?"+countColumns, row) // its count stays unknown
		return nil
	})
}

// withCounts overlays counts on a copy of queues. Both are sorted. A queue that
// is down or in a minority reports a false 0, so its count is unknown.
func withCounts(queues []cluster.Queue, counts []countRow) []cluster.Queue {
	queues = slices.Clone(queues)
	for i := range queues {
		q := &queues[i]
		for len(counts) > 0 && (counts[0].Compare(q.QueueID) < 0 || counts[0].QueueID == q.QueueID && counts[0].countedBy != "" && counts[0].countedBy != q.Leader) {
			counts = counts[1:]
		}
		var row countRow
		if len(counts) > 0 && counts[0].QueueID == q.QueueID && (q.Reports() || counts[0].Messages.Value > 0) {
			row = counts[0]
		}
		q.Messages, q.Ready, q.Unacked = row.Messages, row.Ready, row.Unacked
	}
	return queues
}
