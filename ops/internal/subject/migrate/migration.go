// Package migrate moves a queue, a vhost or a cluster to quorum queues. A
// migration's state is a record on its source cluster, and every step works from
// what the brokers show, so anyone can carry it on, roll it back or retire it.
package migrate

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
)

const (
	recordVersion = 1
	// defaultRetention is how long the old side must be empty and unused before it may be deleted.
	defaultRetention = 24 * time.Hour
)

var records = cluster.NewRecordKind("migration", recordVersion, "a migration", Migration.valid)

type Route string

const (
	ToQueue   Route = "queue"
	InPlace   Route = "in-place"
	ToVhost   Route = "vhost"
	ToCluster Route = "cluster"
)

// Phase is how far a migration has come, as its record has it.
type Phase string

const (
	Preparing   Phase = "preparing" // the new side is not complete
	Moving      Phase = "moving"
	Drained     Phase = "drained" // the retention clock runs
	Retired     Phase = "retired"
	Converted   Phase = "converted" // the end of a migration in place
	RollingBack Phase = "rolling back"
	RolledBack  Phase = "rolled back"
	// Watched is a cutover that has no record, because someone else is doing it.
	Watched Phase = "watched"
)

// Open reports whether there is work left in the phase.
func (p Phase) Open() bool { return p.forward() || p == RollingBack }

func (p Phase) forward() bool { return p == Preparing || p == Moving || p == Drained }

// Place is a queue, a vhost or, when empty, a whole cluster.
type Place struct {
	Vhost string `json:"vhost,omitempty"`
	Queue string `json:"queue,omitempty"`
}

func (p Place) id() cluster.QueueID { return cluster.QueueID{Vhost: p.Vhost, Name: p.Queue} }

func (p Place) hasVhost(vhost string) bool { return p.Vhost == "" || p.Vhost == vhost }

func (p Place) has(id cluster.QueueID) bool {
	return p.hasVhost(id.Vhost) && (p.Queue == "" || p.Queue == id.Name)
}

// match is the queue here that stands for one on the other side.
func (p Place) match(id cluster.QueueID) cluster.QueueID {
	return cluster.QueueID{Vhost: cmp.Or(p.Vhost, id.Vhost), Name: cmp.Or(p.Queue, id.Name)}
}

// rehome gives copies of bindings this place's vhost, if it has one.
func (p Place) rehome(bindings []cluster.Binding) []cluster.Binding {
	bindings = slices.Clone(bindings)
	for i := range bindings {
		bindings[i].Vhost = cmp.Or(p.Vhost, bindings[i].Vhost)
	}
	return bindings
}

// Shape is how a queue is declared.
type Shape struct {
	Type      cluster.QueueType `json:"type"`
	Arguments cluster.Table     `json:"arguments,omitempty"`
}

func (s Shape) at(id cluster.QueueID) cluster.Queue {
	return cluster.Queue{QueueID: id, Type: s.Type, Durable: true, Arguments: s.Arguments}
}

// Migration is the record of one migration. It holds no secret.
type Migration struct {
	Version int   `json:"version"`
	Route   Route `json:"route"`
	From    Place `json:"from,omitzero"`
	To      Place `json:"to,omitzero"`
	// Target is the new cluster, as the operator who began reached it.
	Target       plan.Identity `json:"target,omitzero"`
	Celery       bool          `json:"celery,omitzero"`
	CeleryPrefix string        `json:"celery_prefix,omitempty"`
	// All makes every eligible classic queue a quorum queue, not only the mirrored ones.
	All bool `json:"all,omitzero"`

	Phase     Phase     `json:"phase"`
	Operator  string    `json:"operator,omitempty"`
	Started   time.Time `json:"started,omitzero"`
	ChangedBy string    `json:"changed_by,omitempty"`
	Changed   time.Time `json:"changed,omitzero"`
	// IdleSince is when the side being left was first seen empty and unused.
	IdleSince        time.Time `json:"idle_since,omitzero"`
	RetentionSeconds int64     `json:"retention_seconds"`

	// Created is true when the migration made the new queue or vhost, and so may delete it.
	Created bool `json:"created,omitzero"`
	// Old and New are a single queue's two forms, and Policy keeps its settings in the new one.
	Old    Shape           `json:"old,omitzero"`
	New    Shape           `json:"new,omitzero"`
	Policy *cluster.Policy `json:"policy,omitempty"`
	// Shield is the policy that an earlier warren gave the holding queue.
	Shield *cluster.Policy `json:"shield,omitempty"`

	// holdingArguments are worked out for each plan, from the queue as it is then.
	holdingArguments cluster.Table
}

func (m Migration) retention() steps.Retention {
	return steps.Retention{Since: m.IdleSince, Period: time.Duration(m.RetentionSeconds) * time.Second}
}

// Back reports whether the migration is being, or was, rolled back.
func (m Migration) Back() bool { return m.Phase == RollingBack || m.Phase == RolledBack }

func (m Migration) ofQueue() bool { return m.Route == ToQueue || m.Route == InPlace }

// noun is what the migration's source is, and its word on a command line.
func (m Migration) noun() string {
	if m.ofQueue() {
		return "queue"
	}
	return string(m.Route)
}

// Record is the name of the migration's record. A source has one migration at a time.
func (m Migration) Record() string { return records.Name(m.key()) }

func (m Migration) key() string { return digest(m.noun(), m.From.Vhost, m.From.Queue) }

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return fmt.Sprintf("%x", sum[:8])
}

func (m Migration) Source() string {
	switch {
	case m.ofQueue():
		return "queue " + m.From.id().String()
	case m.From.Vhost != "":
		return "vhost " + m.From.Vhost
	}
	return "the cluster"
}

// subject heads the migration's steps.
func (m Migration) subject() string { return cmp.Or(m.From.Queue, m.From.Vhost, "cluster") }

func (m Migration) Destination() string {
	var place string
	switch {
	case m.Route == InPlace:
		return "a quorum queue, in place"
	case m.Route == ToQueue && m.To.Vhost == m.From.Vhost:
		place = m.To.Queue
	case m.Route == ToQueue:
		place = m.To.id().String()
	case m.To.Vhost != m.From.Vhost:
		place = "vhost " + m.To.Vhost
	default:
		return m.Target.Name
	}
	if m.Target.Name != "" {
		place += " on " + m.Target.Name
	}
	return place
}

// valid keeps a record that lost a name from standing for a whole vhost or cluster.
func (m Migration) valid(key string) bool {
	if key != m.key() || !m.Phase.Open() && !slices.Contains([]Phase{Retired, Converted, RolledBack}, m.Phase) {
		return false
	}
	queues, vhosts := m.From.Queue != "" && m.To.Queue != "", m.From.Vhost != "" && m.To.Vhost != ""
	switch m.Route {
	case ToQueue:
		return queues && vhosts && m.From != m.To
	case InPlace:
		return queues && vhosts && m.From == m.To
	case ToVhost:
		return vhosts && m.From != m.To
	}
	return m.Route == ToCluster && m.Target.Target != ""
}

// listMigrations gives a cluster's migrations, the open ones first, and the faults of the records that cannot be read.
func listMigrations(s *cluster.Snapshot) ([]Migration, []*cluster.RecordFault) {
	migrations, unreadable := records.All(s)
	rank := map[bool]int{false: 1}
	slices.SortFunc(migrations, func(a, b Migration) int {
		return cmp.Or(rank[a.Phase.Open()]-rank[b.Phase.Open()], b.Started.Compare(a.Started),
			cmp.Compare(a.Record(), b.Record()))
	})
	return migrations, unreadable
}
