package migrate

import (
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/audit"
	"github.com/warren/warren/ops/plan"
)

// surveyParts are the least from which to tell whether a side is empty and unused.
var surveyParts = []cluster.Part{
	cluster.PartVhosts, cluster.PartQueues, cluster.PartBacklog, cluster.PartConsumers, cluster.PartConnections,
}

func (m Migration) surveyWant(side plan.Role) cluster.Want {
	e := m.end(side)
	want := cluster.Want{Parts: slices.Clone(surveyParts), Vhost: e.Vhost}
	want.Parts = append(want.Parts, cluster.PartOverview, cluster.PartPolicies)
	if e.Queue != "" {
		want.Details = []cluster.QueueID{e.id()}
	}
	if m.Route == InPlace {
		want.Details = append(want.Details, m.holding().QueueID)
	}
	return want
}

// statusWant is what Survey needs of a side, which is plan.Main or plan.Destination.
func (m Migration) statusWant(side plan.Role) cluster.Want {
	want := m.surveyWant(side)
	want.Parts = append(want.Parts, cluster.PartChannels, cluster.PartNodes)
	if !m.ofQueue() {
		want.Parts = append(want.Parts, cluster.PartQueueStats)
	}
	return want
}

// planWant is what the planners need of a side.
func (m Migration) planWant(side plan.Role) cluster.Want {
	want := m.statusWant(side)
	want.Parts = append(want.Parts, cluster.PartRecords, cluster.PartExchanges, cluster.PartBindings, cluster.PartUsers)
	want.Parts = append(want.Parts, audit.Parts()...)
	if !m.ofQueue() {
		want.Parts = append(want.Parts, cluster.PartLimits, cluster.PartShovels, cluster.PartListeners)
	}
	return want
}

// recount returns s, a snapshot of the side, with fresh counts in place of the statistics', which trail by seconds.
func (m Migration) recount(
	ctx context.Context, conn *run.Conn, side plan.Role, s *cluster.Snapshot, quick bool,
) (*cluster.Snapshot, error) {
	counting := cluster.Counting{Quick: quick}
	for _, q := range queuesAt(s, m.end(side).Place) {
		if treatment := m.treatmentOf(q); treatment == moveMessages || treatment == awaitDelay {
			counting.Queues = append(counting.Queues, q.QueueID)
		}
	}
	counts, err := conn.Count(ctx, counting)
	if err != nil {
		return s, err
	}
	for id, h := range counts {
		// It must not hold a rollback up. Deleting it is refused all the same.
		if none := cluster.Known[int64](0); !h.Total().Known && m.ofQueue() && steps.Unstarted(ctx, conn, id) {
			counts[id] = cluster.Holdings{Ready: none, Unacked: none, Held: none}
		}
	}
	fresh := s.WithHoldings(counts)
	for id := range counts {
		// A task that is no longer ready may be between two levels.
		if q, _ := fresh.Queue(id); m.treatmentOf(q) == awaitDelay {
			was, _ := s.Queue(id)
			q.Messages.Value = max(q.Messages.Value, was.Messages.Value)
		}
	}
	fresh.Consumers = filter(s.Consumers, func(c cluster.Consumer) bool {
		consumers := counts[c.Queue].Consumers
		return !consumers.Known || consumers.Value > 0 && !c.Own()
	})
	return fresh, nil
}

// publishedByName reports whether the queue is yet to be redeclared while the statistics show
// publishing to its default exchange.
func (m Migration) publishedByName(s *cluster.Snapshot) bool {
	q, exists := s.Queue(m.From.id())
	return m.Route == InPlace && exists && (q.Type == cluster.Quorum) == m.Back() &&
		slices.ContainsFunc(s.Exchanges, func(x cluster.Exchange) bool {
			return x.Vhost == q.Vhost && x.Name == "" && x.PublishIn.Rate.Value > 0
		})
}
