package dr

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
)

// stampTaps notes in the taps' record that these queues' taps have been bound.
type stampTaps struct {
	Vhost  string   `json:"vhost"`
	Queues []string `json:"queues"`
	// New are those of them whose taps are new, and so lack their backlogs.
	New []string `json:"new,omitempty"`
	// JustFilled is true when warren has moved messages back into the queues, of which the standby has its copies.
	JustFilled bool `json:"just_filled,omitzero"`
}

func (stampTaps) Kind() string { return "dr-stamp-taps" }

func (s stampTaps) Run(ctx context.Context, env *run.Env) error {
	histories, _ := env.Broker.Histories(ctx, s.Vhost, cluster.HistoryStep) // without them, more looks missing
	now := lastSampled(histories)
	if _, at, err := env.Broker.Clock(ctx); err == nil {
		now = at.Add(time.Second).UnixMilli()
	}
	counting := cluster.Counting{Quick: s.JustFilled, SkipConsumers: true}
	for _, name := range s.Queues {
		if s.JustFilled || slices.Contains(s.New, name) {
			counting.Queues = append(counting.Queues, cluster.QueueID{Vhost: s.Vhost, Name: name})
		}
	}
	counts, err := env.Conn.Count(ctx, counting)
	if err != nil {
		return err
	}
	stored, err := record.Read(ctx, env.Broker, tapsRecords, s.Vhost)
	if err != nil {
		return err
	}
	r := tapsRecord{map[string]gapLedger{}}
	maps.Copy(r.Queues, stored.Value.Queues)
	for _, name := range s.Queues {
		t, backlog := r.Queues[name], counts[cluster.QueueID{Vhost: s.Vhost, Name: name}].Total()
		reading := copyReading{
			now: now, queue: histories[name], tap: histories[tapName(name)], direct: histories[""].Published,
		}
		switch {
		case slices.Contains(s.New, name):
			t = newGapLedger(reading, backlog)
		case s.JustFilled:
			t = t.refilled(reading, backlog.Value)
		default:
			t.Rebound = now + sampleStep
		}
		r.Queues[name] = t
	}
	return record.Write(ctx, env.Broker, tapsRecords, s.Vhost, r)
}
