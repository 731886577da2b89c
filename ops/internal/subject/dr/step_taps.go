package dr

import (
	"context"
	"maps"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
)

// statisticsLag is how long a publish can take to be counted.
const statisticsLag = 2 * cluster.StatisticsLag

// stampTaps notes when taps were bound, so that what a queue got before is not held against its tap.
type stampTaps struct {
	Vhost  string   `json:"vhost"`
	Queues []string `json:"queues"`
	// JustFilled is true when warren itself may have moved messages into the queues a moment ago.
	JustFilled bool `json:"just_filled,omitzero"`
}

func (stampTaps) Kind() string { return "dr-stamp-taps" }

func (s stampTaps) Run(ctx context.Context, env *run.Env) error {
	stored, err := record.Read(ctx, env.Broker, tapsRecords, s.Vhost)
	if err != nil {
		return err
	}
	endpoint, err := env.AMQP(ctx, s.Vhost)
	if err != nil {
		return err
	}
	// Where either is missing, no queue passes for unused.
	depths, _ := endpoint.CountAll(ctx, s.Queues...)
	histories, _ := env.Broker.Histories(ctx, s.Vhost)
	r := tapsRecord{map[string]time.Time{}}
	maps.Copy(r.Since, stored.Value.Since)
	for _, name := range s.Queues {
		depth, counted := depths[name]
		history, listed := histories[name]
		if !s.JustFilled && counted && listed && depth.Ready+depth.Consumers == 0 && len(history.Published) == 0 {
			delete(r.Since, name)
		} else {
			r.Since[name] = time.Now().UTC().Add(statisticsLag)
		}
	}
	return record.Write(ctx, env.Broker, tapsRecords, s.Vhost, r)
}
