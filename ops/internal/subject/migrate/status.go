package migrate

import (
	"cmp"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/celery"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Status is a migration, or a watched cutover, as the brokers show it now.
type Status struct {
	Migration
	At     time.Time   `json:"at"`
	Queues []QueuePair `json:"queues"`
	// Behind are the queues whose messages are not moved: streams, and those of one client.
	Behind []cluster.QueueID `json:"left_behind,omitempty"`
	// Clients are on the side being left: the old one or, in a rollback, the new one.
	Clients []Client `json:"clients"`
	// Publishers says what is known of who publishes to a single queue. It never says "none".
	Publishers string `json:"publishers,omitempty"`
	// OldDelayed and NewDelayed are set where there are Celery delay levels.
	OldDelayed *cluster.Opt[int64] `json:"old_delayed,omitempty"`
	NewDelayed *cluster.Opt[int64] `json:"new_delayed,omitempty"`
	// Follower is the heartbeat of a warren that is, or was, following the backlog across.
	Follower *cluster.Follower `json:"follower,omitempty"`

	// Stage is the phase as the brokers show it, such as "moving consumers".
	Stage    string   `json:"stage"`
	WaitsFor []string `json:"waits_for"`
	Next     string   `json:"next"`
	// Command, and Request for a dialog, take the next step.
	Command string        `json:"command,omitempty"`
	Request *plan.Request `json:"-"`
	// Problem says why a side could not be read.
	Problem string `json:"problem,omitempty"`

	// bound counts the bindings that a single queue being left still has, and boundThere those of the other.
	bound, boundThere int
}

// QueuePair is a queue on both sides.
type QueuePair struct {
	Old QueueFigures `json:"old"`
	New QueueFigures `json:"new"`
}

// QueueFigures is one queue's figures. Its Type is empty when the queue does not exist.
type QueueFigures struct {
	cluster.QueueID
	Type    cluster.QueueType  `json:"type"`
	Ready   cluster.Opt[int64] `json:"ready"`
	Unacked cluster.Opt[int64] `json:"unacked"`
	// Consumers leaves out warren's movers.
	Consumers cluster.Opt[int64]   `json:"consumers"`
	In        cluster.Opt[float64] `json:"in_per_second"`
	Out       cluster.Opt[float64] `json:"out_per_second"`

	// polled is true while the statistics show calls of basic.get. For the others see findStaying.
	polled, stays, expires bool
}

func (g QueueFigures) Exists() bool { return g.Type != "" }

// Messages is the backlog, ready and unacknowledged.
func (g QueueFigures) Messages() cluster.Opt[int64] { return sum(g.Ready, g.Unacked) }

// Ends are a pair's queues in the order that messages move between them.
func (s *Status) Ends(p QueuePair) (leaving, arriving QueueFigures) {
	if s.Back() {
		return p.New, p.Old
	}
	return p.Old, p.New
}

// recordedStatus is the status of a migration whose sides were not read.
func recordedStatus(m Migration, now time.Time, problem string) Status {
	s := Status{Migration: m, At: now, Queues: []QueuePair{}, Clients: []Client{}, WaitsFor: []string{}, Problem: problem}
	s.advise()
	return s
}

// newStatus describes a migration from an Observation that has statusWant of both sides.
func newStatus(m Migration, o plan.Observation) Status {
	from, to := m.direction()
	leaving, arriving := o.Sides[from.side].Snapshot, o.Sides[to.side].Snapshot
	if err := cmp.Or(leaving.Missing(usageParts...), arriving.Missing(usageParts...)); err != nil {
		return recordedStatus(m, o.Now, text.Error(err))
	}
	s := Status{Migration: m, At: o.Now, Queues: []QueuePair{}, Clients: []Client{}, WaitsFor: []string{}}
	if m.Back() && from.Vhost == "" {
		leaving = inVhostsOf(leaving, arriving)
	}
	old, next := newQueueIndex(o.Main().Snapshot), newQueueIndex(o.Sides[plan.Destination].Snapshot)
	switch m.Route {
	case InPlace:
		// The holding queue stands in for the form that the queue does not have now.
		q, holding := old.figures(m.From.id()), old.figures(m.holding().QueueID)
		if s.Queues = []QueuePair{{q, holding}}; q.Type != m.Old.Type {
			s.Queues = []QueuePair{{holding, q}}
		}
	case ToQueue:
		s.Queues = []QueuePair{{old.figures(m.From.id()), next.figures(m.To.id())}}
	default:
		s.OldDelayed, s.NewDelayed = delayed(old.Snapshot, m.From), delayed(next.Snapshot, m.To)
		if m.Back() {
			s.NewDelayed = delayed(leaving, m.To)
		}
		for _, q := range queuesAt(leaving, from.Place) {
			switch m.treatmentOf(q) {
			case moveMessages:
				s.Queues = append(s.Queues, QueuePair{old.figures(m.From.match(q.QueueID)), next.figures(m.To.match(q.QueueID))})
			case declareEmpty, leaveBehind:
				s.Behind = append(s.Behind, q.QueueID)
			case awaitDelay:
			}
		}
	}
	s.findClients(leaving, from)
	s.findStaying(leaving, arriving)
	if detail, ok := arriving.Detail(to.id()); ok {
		s.boundThere = len(detail.Bindings)
	}
	for _, f := range leaving.Followers() {
		if from.has(f.From) && (s.Follower == nil || f.Beat.After(s.Follower.Beat)) {
			s.Follower = &f
		}
	}
	s.advise()
	return s
}

// inVhostsOf leaves out what a new cluster has of its own, which a rollback neither moves nor waits for.
func inVhostsOf(s, old *cluster.Snapshot) *cluster.Snapshot {
	shared := slice.Set(old.VhostNames())
	narrowed := *s
	narrowed.Queues = slice.Filter(s.Queues, func(q cluster.Queue) bool { return shared[q.Vhost] })
	narrowed.Connections = slice.Filter(s.Connections, func(c cluster.Connection) bool { return shared[c.Vhost] })
	return &narrowed
}

// delayed counts the tasks in Celery's delay levels, and is nil without any.
func delayed(s *cluster.Snapshot, p Place) *cluster.Opt[int64] {
	levels := slice.Filter(queuesAt(s, p), func(q *cluster.Queue) bool { return celery.UseOf(q) == celery.DelayLevel })
	if len(levels) == 0 {
		return nil
	}
	total := cluster.Known[int64](0)
	for _, q := range levels { // only Messages has a task that is between two levels
		total.Value, total.Known = total.Value+max(q.Messages.Value, q.Ready.Value), total.Known && q.Messages.Known
	}
	return &total
}

type queueIndex struct {
	*cluster.Snapshot
	consumers, movers map[cluster.QueueID]int64
}

func newQueueIndex(s *cluster.Snapshot) queueIndex {
	m := queueIndex{s, map[cluster.QueueID]int64{}, map[cluster.QueueID]int64{}}
	for _, c := range s.Consumers {
		if m.consumers[c.Queue]++; c.Own() {
			m.movers[c.Queue]++
		}
	}
	return m
}

func (m queueIndex) figures(id cluster.QueueID) QueueFigures {
	q, ok := m.Queue(id)
	if !ok {
		return QueueFigures{QueueID: id}
	}
	g, consumers := QueueFigures{QueueID: id, Type: q.Type, Ready: q.Ready, Unacked: q.Unacked}, m.consumers[id]
	if q.Ready.Known { // messages on their way to a dead-letter queue are counted as neither
		g.Unacked.Value = max(g.Unacked.Value, q.Messages.Value-q.Ready.Value)
	}
	if detail, ok := m.Detail(id); ok {
		consumers, g.polled = detail.ConsumerCount.Or(consumers), detail.Flow.Polls.Rate.Value > 0
		if detail.Messages.Known { // the broker omits a rate until it first moves
			g.In, g.Out = cluster.Known(detail.Flow.Publish.Rate.Value), cluster.Known(detail.Flow.Deliver.Rate.Value)
		}
	}
	g.Consumers = cluster.Known(max(q.Consumers.Or(consumers)-m.movers[id], 0))
	return g
}
