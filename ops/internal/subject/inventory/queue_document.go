package inventory

import (
	"cmp"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

type queueDocument struct {
	cluster.QueueID
	Type     cluster.QueueType   `json:"type"`
	Leader   cluster.Opt[string] `json:"leader"`
	Members  []string            `json:"members"`
	Live     []string            `json:"live"`
	Spare    cluster.Opt[int]    `json:"spare"`
	Messages cluster.Opt[int64]  `json:"messages"`
	Ready    cluster.Opt[int64]  `json:"ready"`
	Unacked  cluster.Opt[int64]  `json:"unacked"`
	// Held are neither ready nor unacknowledged: dead letters that no queue has taken, and retries that are not due.
	Held      cluster.Opt[int64]    `json:"held"`
	Consumers cluster.Opt[int64]    `json:"consumers"`
	In        *cluster.Opt[float64] `json:"in,omitempty"`
	Out       *cluster.Opt[float64] `json:"out,omitempty"`
	Risk      string                `json:"risk,omitempty"`
	// Risks are Risk and, if there is one, the next worst.
	Risks []string `json:"risks,omitempty"`
}

func describeQueue(s *cluster.Digest, q *cluster.Queue, withRates bool) queueDocument {
	row := s.Row(q)
	health := row.Health
	d := queueDocument{
		QueueID: q.QueueID, Type: q.Type, Messages: q.Messages, Ready: q.Ready, Unacked: q.Unacked,
	}
	rates := s.Rates[q.QueueID]
	if d.Consumers = cmp.Or(rates.Consumers, q.Consumers); withRates {
		d.In, d.Out = &rates.In, &rates.Out
	}
	if q.Ready.Known && q.Unacked.Known {
		d.Held = q.Holdings().Held
	}
	if d.Risks = slice.Map(row.Risks(), func(mark cluster.Mark) string { return mark.Kind }); len(d.Risks) > 0 {
		d.Risk = d.Risks[0]
	}
	if health.HasLeader { // the broker goes on naming a dead one
		d.Leader = cluster.Known(q.Leader)
	}
	if health.Members > 0 {
		d.Members, d.Live, d.Spare = q.Members, s.LiveMembers(q), cluster.Known(health.Spare())
	}
	return d
}
