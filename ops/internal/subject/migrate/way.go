package migrate

import (
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/celery"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
)

// end is the old or the new side. An Observation always has both, as Main and
// Destination, each narrowed to its vhost, even when they are on one cluster.
type end struct {
	Place
	side plan.Role // in an Observation
	role plan.Role // of steps
	name string
}

func (m Migration) oldEnd() end {
	return end{m.From, plan.Main, plan.Main, m.endName(m.From, "the old cluster")}
}

func (m Migration) newEnd() end {
	e := end{m.To, plan.Destination, plan.Main, m.endName(m.To, m.Target.Name)}
	if m.Target.Target != "" {
		e.role = plan.Destination
	}
	return e
}

func (m Migration) endName(p Place, clusterName string) string {
	name := "vhost " + p.Vhost
	switch {
	case p.Vhost == "":
		return clusterName
	case p.Queue != "" && m.From.Vhost == m.To.Vhost:
		name = p.Queue
	case p.Queue != "":
		name = p.id().String()
	}
	if m.Target.Target != "" {
		name += " on " + clusterName
	}
	return name
}

// way is the side that clients and messages are leaving, and the one that they go to.
func (m Migration) way() (from, to end) {
	if m.Phase.back() {
		return m.newEnd(), m.oldEnd()
	}
	return m.oldEnd(), m.newEnd()
}

func (m Migration) in(phase Phase) Migration {
	m.Phase = phase
	return m
}

// move takes one queue's messages the way that the migration is going.
func (m Migration) move(id cluster.QueueID) transfer.Move {
	from, to := m.way()
	move := transfer.Move{From: id, To: to.match(id), StopAtETA: !m.Phase.back(), Quiet: true, Succeeds: true}
	if to.role != from.role {
		move.ToRole = to.role
	}
	if m.Celery && !m.Phase.back() {
		move.Celery = &celery.Target{Prefix: m.CeleryPrefix}
	}
	return move
}

// fate is what a migration does with a queue on the side being left.
type fate int

const (
	moved  fate = iota
	timed       // a delay level: its tasks fall due into a queue that is moved
	copied      // a stream: declared on the new side, without its messages
	left        // it belongs to one client, to a federation link, or to warren
)

func (m Migration) fateOf(q *cluster.Queue) fate {
	switch use := celery.UseOf(q); {
	case m.ofQueue():
		return moved
	case use == celery.DelayLevel:
		return timed
	case q.Type == cluster.Stream:
		return copied
	case q.Exclusive, q.AutoDelete, strings.HasPrefix(q.Name, "amq."), use == celery.Parking, definitions.Owner(q) == definitions.Federation, m.Celery && use != celery.Tasks:
		return left
	}
	return moved
}

// queuesAt lists a snapshot's queues in a place.
func queuesAt(s *cluster.Snapshot, p Place) (queues []*cluster.Queue) {
	for i := range s.Queues {
		if p.has(s.Queues[i].QueueID) {
			queues = append(queues, &s.Queues[i])
		}
	}
	return queues
}

func filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}
