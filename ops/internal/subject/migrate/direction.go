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

// end is the old side for plan.Main, and the new one for plan.Destination.
func (m Migration) end(side plan.Role) end {
	e, clusterName := end{Place: m.From, side: side, role: plan.Main}, "the old cluster"
	if side != plan.Main {
		e.Place, clusterName = m.To, m.Target.Name
	}
	switch {
	case e.Queue == "":
		e.name = "vhost " + e.Vhost
	case m.From.Vhost == m.To.Vhost:
		e.name = e.Queue
	default:
		e.name = e.id().String()
	}
	if m.Target.Target != "" {
		e.role, e.name = side, e.name+" on "+clusterName
	}
	if e.Vhost == "" {
		e.name = clusterName
	}
	return e
}

// direction is the side that clients and messages are leaving, and the one that they go to.
func (m Migration) direction() (from, to end) {
	if m.Back() {
		return m.end(plan.Destination), m.end(plan.Main)
	}
	return m.end(plan.Main), m.end(plan.Destination)
}

func (m Migration) inPhase(phase Phase) Migration {
	m.Phase = phase
	return m
}

// move takes one queue's messages the way that the migration is going.
func (m Migration) move(id cluster.QueueID) transfer.Move {
	from, to := m.direction()
	move := transfer.Move{From: id, To: to.match(id), StopAtETA: !m.Back(), Quiet: true, Succeeds: true}
	if to.role != from.role {
		move.ToRole = to.role
	}
	if m.Celery && !m.Back() {
		move.Celery = &celery.Target{Prefix: m.CeleryPrefix}
	}
	return move
}

// treatment is what a migration does with a queue on the side being left.
type treatment int

const (
	moveMessages treatment = iota
	awaitDelay             // a delay level: its tasks fall due into a queue that is moved
	declareEmpty           // a stream
	leaveBehind            // it belongs to one client, to a federation link, or to warren
)

func (m Migration) treatmentOf(q *cluster.Queue) treatment {
	switch use := celery.UseOf(q); {
	case m.ofQueue():
		return moveMessages
	case use == celery.DelayLevel:
		return awaitDelay
	case q.Type == cluster.Stream:
		return declareEmpty
	case q.Exclusive, q.AutoDelete, strings.HasPrefix(q.Name, "amq."), use == celery.Parking,
		definitions.Owner(q) == definitions.Federation, m.Celery && use != celery.Tasks:
		return leaveBehind
	}
	return moveMessages
}

func queuesAt(s *cluster.Snapshot, p Place) (queues []*cluster.Queue) {
	for i := range s.Queues {
		if p.has(s.Queues[i].QueueID) {
			queues = append(queues, &s.Queues[i])
		}
	}
	return queues
}
