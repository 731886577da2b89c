package dr

import (
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/plan"
)

// progressRecords are on the standby, by vhost.
var progressRecords = cluster.NewRecordKind[progress]("dr-progress", 1, "what a DR pair has processed", nil)

// progress is a watcher's last reading of the primary.
type progress struct {
	// Began is that of the pair's record.
	Began int       `json:"began"`
	At    time.Time `json:"at"`
	// By tells one watcher from another.
	By string `json:"by"`
	// Disturbed names the last switchover that moved messages. Its rollback makes old messages look new.
	Disturbed string                   `json:"disturbed,omitempty"`
	Queues    map[string]queueProgress `json:"queues"`
	// Caught and Dropped are the points in the catches for copies.
	Caught  point `json:"caught,omitzero"`
	Dropped point `json:"dropped,omitzero"`
	// Fault says what kept the watcher from setting processed copies aside.
	Fault string `json:"fault,omitempty"`
}

type queueProgress struct {
	point
	era
	lossDetector
	Method ProofMethod `json:"method"`
	Lack   string      `json:"lack,omitempty"`
	// Taken are the copies that something else has removed, and that are still not known to be processed.
	Taken int64 `json:"taken,omitzero"`
	// Backlog is what the primary's queue held, and AtRisk the unprocessed messages that the standby lacked.
	Backlog cluster.Opt[int64] `json:"backlog,omitzero"`
	AtRisk  cluster.Opt[int64] `json:"at_risk,omitzero"`
}

// point divides a queue on the standby. A copy is processed only if both its stamp and its place say so: the
// stamps of two nodes can disagree, and the count knows neither priorities nor what a bound has dropped.
type point struct {
	// Before is a stamp: a time in seconds, by the standby's clock.
	Before int64 `json:"before,omitzero"`
	// Count is the most copies from before it that the queue still holds.
	Count int64 `json:"count,omitzero"`
	// Returned is the latest stamp of those that were looked at too early. The
	// queue is left alone until they are processed too, so that none is returned twice.
	Returned int64 `json:"returned,omitzero"`
	// Stuck is true while messages that can never be called processed are in the way. Each look would wear them.
	Stuck bool `json:"stuck,omitzero"`
	doubt
}

func (p point) due() bool { return p.Count > 0 && p.Before > p.Returned && !p.Stuck }

// progress is the last reading, if it is about the standby's present copy.
func (p *pair) progress() progress {
	r := progressRecords.In(p.standby.Snapshot, p.vhost)
	if r.Readable && r.Value.Began == p.record.Began && (p.record.Phase == Protected || p.record.Phase == Switching) {
		return r.Value
	}
	return progress{}
}

const (
	stampHeader     = "x-shovelled-timestamp"
	reasonProcessed = "it was processed on the primary"
)

// stampOf tells when a link brought a message, if a point can judge it. The first copies
// of an old pair have none, and are older than any.
func (r *pairRecord) stampOf(m *amqp.Message, at point) (stamp int64, fit bool) {
	stamp, stamped := m.Headers[stampHeader].(int64)
	byWarren := m.From.Exchange == "" || strings.HasPrefix(m.From.Exchange, cluster.RecordPrefix)
	return stamp, byWarren && (stamped || r.Began == 0) && !at.covers(m, stamp)
}

// skim takes the processed copies of a queue to the queue for those.
func (r *pairRecord) skim(q protected, at point) mover.Skim {
	return mover.Skim{
		Queue: q.destination(), Most: at.Count, Into: r.processedName(), Back: linkExchangeName(q),
		Goes: func(m *amqp.Message) bool { return r.processed(m, q.Name, at) },
	}
}

// skimCatch is skim for a catch, each copy by the point of its own queue. What a bound has dropped is not kept.
func (r *pairRecord) skimCatch(catch Mode, at point, queues map[string]queueProgress) mover.Skim {
	origin := origins(catch, r.names(Copy), aboveNormal)
	job := mover.Skim{Queue: catchName(catch), Most: at.Count, Goes: func(m *amqp.Message) bool {
		if queue, _ := origin(m); queue != "" {
			return r.processed(m, queue, queues[queue].point)
		}
		return r.processed(m, "", at) // its queue is no longer protected
	}}
	if catch != dropped {
		job.Into = r.processedName()
	}
	return job
}

func (r *pairRecord) processed(m *amqp.Message, queue string, at point) bool {
	m.Parked = amqp.Parked{From: queue, Reason: reasonProcessed, At: time.Now()}
	stamp, fit := r.stampOf(m, at)
	return fit && stamp < at.Before
}

// after is a point once some copies have gone, and some were given back.
func (r *pairRecord) after(p point, went int64, stayed []*amqp.Message) point {
	p.Count -= went
	for _, m := range stayed {
		stamp, fit := r.stampOf(m, p)
		p.Count, p.Returned, p.Stuck = 0, max(p.Returned, stamp), p.Stuck || !fit
	}
	return p
}

// disturbProgress has no way back, since it is there for a rollback.
func (p *planner) disturbProgress() {
	if p.record.uses(Copy) && progressRecords.In(p.standby.Snapshot, p.vhost).Fault == nil {
		anew := &progress{Began: p.record.Began, Disturbed: p.guard.Token}
		const summary = "Forget what a watcher has found processed"
		p.single(record.Set(plan.Standby, summary, p.standby.Snapshot, progressRecords, p.vhost, anew).UndoneBy())
	}
}

// forgetWatcher deletes what a watcher has stored on a site.
func (s *site) forgetWatcher() (changes []plan.Step) {
	if progressRecords.In(s.Snapshot, s.vhost).Readable {
		changes = append(changes,
			record.Set(s.role, "Delete the watcher's last reading", s.Snapshot, progressRecords, s.vhost, nil).UndoneBy())
	}
	if beats := cluster.DRWatcherRecords; beats.In(s.Snapshot, s.vhost).Readable {
		changes = append(changes, record.Set(s.role, "Delete the watcher's heartbeat", s.Snapshot, beats, s.vhost, nil))
	}
	return changes
}
