package broker

import (
	"context"
	"net/http/httptrace"
	"slices"
	"sync"
	"sync/atomic"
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
	// Past manyQueues, Prometheus goes first. It gets connectWithin to be found, and then scrapePerQueue.
	manyQueues     = 1000
	connectWithin  = 500 * time.Millisecond
	scrapePerQueue = 200 * time.Microsecond
	// verdictLifetime is how long the winner of that race is used.
	verdictLifetime = 5 * time.Minute
)

// raceVerdict says whether Prometheus gave the backlogs sooner than the listing did.
type raceVerdict struct {
	exporters []exporter // nil when it did not
	decided   time.Time
}

type countRow struct {
	cluster.QueueID
	Type      cluster.QueueType  `json:"type"`
	Messages  cluster.Opt[int64] `json:"messages"`
	Ready     cluster.Opt[int64] `json:"messages_ready"`
	Unacked   cluster.Opt[int64] `json:"messages_unacknowledged"`
	consumers cluster.Opt[int64]
	// countedBy is the node whose exporter gave the row. A former leader can go on reporting.
	countedBy string
}

func (r *countRow) ofFormerLeader(q *cluster.Queue) bool {
	return r.QueueID == q.QueueID && r.countedBy != "" && r.countedBy != q.Leader
}

// counts reads the backlogs from the cheaper source, sorted by queue.
func (c queuesAPI) counts(ctx context.Context, want cluster.Want) (rows []countRow, err error) {
	switch verdict := c.verdict.Load(); {
	case verdict == nil || time.Since(verdict.decided) >= verdictLifetime:
		rows, err = c.raceForCounts(ctx, want)
	case verdict.exporters != nil:
		if rows, err = c.metrics.scrape(ctx, verdict.exporters, want); err == nil || ctx.Err() != nil {
			break
		}
		c.verdict.Store(&raceVerdict{decided: time.Now()})
		fallthrough
	default:
		rows, err = c.listCounts(ctx, want)
	}
	slices.SortFunc(rows, func(a, b countRow) int { return a.Compare(b.QueueID) })
	return rows, err
}

// raceForCounts starts the likelier source, and the other if that fails or is slow. Where the queues are many that
// is Prometheus: the listing asks each queue, and takes the broker's time from the listing of their members.
func (c queuesAPI) raceForCounts(ctx context.Context, want cluster.Want) ([]countRow, error) {
	ctx, cancel := context.WithCancel(ctx) // the broker drops a request whose client has gone
	defer cancel()
	type finish struct {
		rows      []countRow
		exporters []exporter
		err       error
	}
	finishes := make(chan finish, 2)
	list := sync.OnceFunc(func() {
		rows, err := c.listCounts(ctx, want)
		finishes <- finish{rows: rows, err: err}
	})
	listAfter, scrapeAfter, queues := time.Duration(0), raceAfter, c.queueCount(ctx, want.Vhost)
	if queues > manyQueues {
		listAfter, scrapeAfter = connectWithin, 0
	}
	listing := time.AfterFunc(listAfter, list)
	defer listing.Stop()
	scraping := time.AfterFunc(scrapeAfter, func() {
		var rows []countRow
		exporters, err := c.metrics.findExporters(ctx)
		if err == nil {
			// Ports that take a connection are not behind a firewall, and are worth a longer wait.
			connected := func() { listing.Reset(time.Duration(queues) * scrapePerQueue) }
			rows, err = c.metrics.scrape(onceConnected(ctx, len(exporters), connected), exporters, want)
		}
		if err == nil {
			finishes <- finish{rows: rows, exporters: exporters}
		} else {
			list()
		}
	})
	first := <-finishes
	if raced := !scraping.Stop(); raced && first.err == nil {
		c.verdict.Store(&raceVerdict{first.exporters, time.Now()})
	}
	return first.rows, first.err
}

// queueCount is about how many queues a listing of the vhost, or of all, would have. Where that is unknown it is 0.
func (c queuesAPI) queueCount(ctx context.Context, vhost string) int64 {
	if vhost != "" {
		return 0
	}
	if c.queueTotal.Load() == nil {
		ctx, cancel := context.WithTimeout(ctx, connectWithin)
		defer cancel()
		if _, err := c.overview(ctx, lightOverview); err != nil {
			return 0
		}
	}
	return *c.queueTotal.Load()
}

// onceConnected has connected called when so many of the requests under ctx have a connection.
func onceConnected(ctx context.Context, requests int, connected func()) context.Context {
	var count atomic.Int64
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
		if count.Add(1) == int64(requests) {
			connected()
		}
	}})
}

func (c queuesAPI) listCounts(ctx context.Context, want cluster.Want) ([]countRow, error) {
	rows, err := list(ctx, c.api, within("queues", want.Vhost)+totalsQuery, same[countRow])
	if err != nil {
		return nil, absentIsEmpty(err)
	}
	var streams []*countRow
	for i := range rows {
		if rows[i].Type == cluster.Stream && !rows[i].Messages.Known && len(streams) < maxStreamReads {
			streams = append(streams, &rows[i])
		}
	}
	_, err = gather(ctx, streams, func(ctx context.Context, row *countRow) ([]struct{}, error) {
		_ = c.Get(ctx, queuePath(row.QueueID)+"?"+countColumns, row) // its count stays unknown
		return nil, nil
	})
	if want.ConsumerCounts {
		c.addConsumers(ctx, want.Vhost, rows)
	}
	return rows, err
}

// withCounts overlays counts on a copy of queues. Both are sorted. A queue that
// is down or in a minority reports a false 0, so its count is unknown.
func withCounts(queues []cluster.Queue, counts []countRow) []cluster.Queue {
	queues = slices.Clone(queues)
	for i := range queues {
		q := &queues[i]
		for len(counts) > 0 && (counts[0].Compare(q.QueueID) < 0 || counts[0].ofFormerLeader(q)) {
			counts = counts[1:]
		}
		var row countRow
		if len(counts) > 0 && counts[0].QueueID == q.QueueID && (q.Reports() || counts[0].Messages.Value > 0) {
			row = counts[0]
		}
		q.Messages, q.Ready, q.Unacked = row.Messages, row.Ready, row.Unacked
		if row.consumers.Known && q.Reports() {
			q.Consumers = row.consumers
		}
	}
	return queues
}
