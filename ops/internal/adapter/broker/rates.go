package broker

import (
	"context"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
)

const (
	ratesQuery = "?columns=vhost,name,consumers,message_stats.publish_details.rate,message_stats.deliver_get_details.rate"
	// ratesFresh spares a row that stays on screen a request at each scroll. The broker renews rates every 5 s.
	ratesFresh = 3 * time.Second
	// ratesKept is how long the rates of a row that has left the screen are still shown.
	ratesKept = 30 * time.Second
	// fewQueues cost less to list than a screenful of them costs to ask for one by one.
	fewQueues = 128
)

type ratesRow struct {
	cluster.QueueID
	Consumers cluster.Opt[int64] `json:"consumers"`
	Stats     cluster.Opt[struct {
		In  struct{ Rate cluster.Opt[float64] } `json:"publish_details"`
		Out struct{ Rate cluster.Opt[float64] } `json:"deliver_get_details"`
	}] `json:"message_stats"`
}

// allRates costs the broker as much as its full listing, since it cuts the columns last.
func (c queuesAPI) allRates(ctx context.Context, vhost string) (cluster.Patch, error) {
	started := time.Now()
	rows, err := list(ctx, c.api, within("queues", vhost)+ratesQuery, same[ratesRow])
	return withRates(rows, started, started), absentIsEmpty(err)
}

// shownRates asks for each wanted queue whose rates are not fresh, which costs the same on any cluster.
func (c queuesAPI) shownRates(ctx context.Context, want cluster.Want, known *cluster.Snapshot) (cluster.Patch, error) {
	started := time.Now()
	var paths []string
	for _, id := range want.Rates {
		if started.Sub(time.UnixMilli(known.Rates[id].ReadAt)) > ratesFresh {
			paths = append(paths, queuePath(id)+ratesQuery)
		}
	}
	if len(paths) > Concurrency/2 && known.Has(cluster.PartQueues) && len(known.Queues) <= fewQueues {
		return c.allRates(ctx, want.Vhost)
	}
	keepSince := started.Add(-ratesKept)
	if slices.Contains(want.Parts, cluster.PartRates) {
		keepSince = time.Time{}
	}
	rows, err := getEach(ctx, c.api, paths, same[ratesRow])
	return withRates(rows, started, keepSince), err
}

// withRates lays rows over those of a Snapshot's rates that are recent enough to keep, unless they are newer still.
func withRates(rows []ratesRow, read, keepSince time.Time) cluster.Patch {
	return func(s *cluster.Snapshot) {
		rates := make(map[cluster.QueueID]cluster.Rates, len(rows))
		for id, old := range s.Rates {
			if old.ReadAt >= keepSince.UnixMilli() {
				rates[id] = old
			}
		}
		for _, r := range rows {
			fresh := cluster.Rates{
				In: r.Stats.Value.In.Rate, Out: r.Stats.Value.Out.Rate, Consumers: r.Consumers, ReadAt: read.UnixMilli(),
			}
			if fresh.ReadAt >= rates[r.QueueID].ReadAt {
				rates[r.QueueID] = fresh.Settled(s, r.QueueID)
			}
		}
		s.Rates = rates
	}
}
