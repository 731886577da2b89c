package migrate

import (
	"context"
	"errors"
	"slices"

	"github.com/warren/warren/ops/audit"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/amqp"
	"github.com/warren/warren/ops/internal/celery"
	"github.com/warren/warren/ops/internal/run"
	"github.com/warren/warren/ops/plan"
)

// surveyParts are the least from which to tell whether a side is empty and unused.
var surveyParts = []cluster.Part{cluster.PartVhosts, cluster.PartQueues, cluster.PartBacklog, cluster.PartConsumers, cluster.PartConnections}

func (m Migration) endAt(side plan.Role) end {
	if side == plan.Main {
		return m.oldEnd()
	}
	return m.newEnd()
}

func (m Migration) surveyWant(e end) cluster.Want {
	want := cluster.Want{Parts: slices.Clone(surveyParts), Vhost: e.Vhost}
	if e.Queue != "" {
		want.Details = []cluster.QueueID{e.id()}
	}
	if m.Route == InPlace {
		want.Details = append(want.Details, m.holding().QueueID)
	}
	return want
}

// StatusWant is what Survey needs of a side, which is plan.Main or plan.Destination.
func (m Migration) StatusWant(side plan.Role) cluster.Want {
	want := m.surveyWant(m.endAt(side))
	want.Parts = append(want.Parts, cluster.PartChannels)
	if !m.ofQueue() {
		want.Parts = append(want.Parts, cluster.PartQueueStats)
	}
	return want
}

// PlanWant is what the planners need of a side.
func (m Migration) PlanWant(side plan.Role) cluster.Want {
	want := m.StatusWant(side)
	want.Parts = slices.Concat(want.Parts, audit.Parts(), []cluster.Part{cluster.PartExchanges, cluster.PartBindings})
	if !m.ofQueue() {
		want.Parts = append(want.Parts, cluster.PartUsers, cluster.PartLimits, cluster.PartShovels)
	}
	return want
}

// Recount returns s, a snapshot of the side, with the queues' own counts of ready
// messages and consumers in place of the statistics', which trail by seconds.
func (m Migration) Recount(ctx context.Context, conn *run.Conn, side plan.Role, s *cluster.Snapshot) (*cluster.Snapshot, error) {
	fresh := *s
	fresh.Queues, fresh.Details = slices.Clone(s.Queues), slices.Clone(s.Details)
	byVhost := map[string][]string{}
	for _, q := range queuesAt(s, m.endAt(side).Place) {
		if fate := m.fateOf(q); !q.Exclusive && (fate == moved || fate == timed) {
			byVhost[q.Vhost] = append(byVhost[q.Vhost], q.Name)
		}
	}
	counted := map[cluster.QueueID]amqp.Depth{}
	for vhost, names := range byVhost {
		depths, err := count(ctx, conn, vhost, names...)
		if errors.Is(err, amqp.ErrDenied) && m.Back() && m.To.Vhost == "" {
			continue // a vhost of the new cluster's own
		}
		if err != nil {
			return s, err
		}
		for name, depth := range depths {
			counted[cluster.QueueID{Vhost: vhost, Name: name}] = depth
		}
	}
	var added []cluster.QueueDetail
	for id, depth := range counted {
		q, _ := fresh.Queue(id)
		setReady(q, depth.Ready)
		if detail, ok := fresh.Detail(id); ok {
			detail.ConsumerCount = cluster.Known(depth.Consumers)
		} else {
			added = append(added, cluster.QueueDetail{QueueID: id, ConsumerCount: cluster.Known(depth.Consumers)})
		}
	}
	fresh.Details = append(fresh.Details, added...)
	fresh.Nodes = slices.Clone(s.Nodes)
	fresh.Sort()
	fresh.Consumers = filter(s.Consumers, func(c cluster.Consumer) bool {
		depth, ok := counted[c.Queue]
		return !ok || depth.Consumers > 0 && !c.Own()
	})
	return &fresh, nil
}

// setReady keeps what the statistics count besides the ready messages: those unacknowledged, and those being dead-lettered.
func setReady(q *cluster.Queue, ready int64) {
	if celery.UseOf(q) == celery.DelayLevel { // a task that is no longer ready may be between two levels
		q.Messages.Value = max(q.Messages.Value, ready)
	} else {
		q.Messages.Value = max(q.Messages.Value-q.Ready.Value, 0) + ready
	}
	q.Ready = cluster.Known(ready)
}

func count(ctx context.Context, conn *run.Conn, vhost string, queues ...string) (map[string]amqp.Depth, error) {
	endpoint, err := conn.AMQP(ctx, vhost)
	if err != nil {
		return nil, err
	}
	return endpoint.CountAll(ctx, queues...)
}

// PublishedByName reports whether the queue is yet to be redeclared while the statistics show publishing to its default exchange.
func (m Migration) PublishedByName(s *cluster.Snapshot) bool {
	q, exists := s.Queue(m.From.id())
	return m.Route == InPlace && exists && (q.Type == cluster.Quorum) == m.Back() && slices.ContainsFunc(s.Exchanges, func(x cluster.Exchange) bool {
		return x.Vhost == q.Vhost && x.Name == "" && x.PublishIn.Rate.Value > 0
	})
}
