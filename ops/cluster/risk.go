package cluster

import (
	"cmp"
	"slices"
	"time"
)

// Severity is how soon a risk needs someone.
type Severity string

const (
	Critical Severity = "critical" // something has stopped
	Warning  Severity = "warning"  // one more fault would stop something
	Notice   Severity = "notice"   // worth tidying
)

// Risk is one thing that is wrong with a cluster.
type Risk struct {
	Kind     string   `json:"kind"`
	Severity Severity `json:"severity"`
	// Headline is the risk in a few words. The risks of one Kind share it.
	Headline string `json:"headline"`
	Summary  string `json:"summary"`
	Remedy   string `json:"remedy"`
	// Action is the one of the catalogue that the Remedy names first, if any.
	Action string `json:"action,omitempty"`
	// Args are Action's arguments, beyond those that the node, the queue or the subject gives.
	Args    map[string][]string `json:"args,omitempty"`
	Node    string              `json:"node,omitempty"`
	Queues  []QueueRisk         `json:"queues,omitempty"`
	Subject Subject             `json:"subject,omitzero"`
	// Incomplete is set if so much is unknown that the cluster cannot be called healthy.
	Incomplete bool `json:"incomplete,omitzero"`
	// Since is when the history first saw it, if that is being recorded. With SinceUnseen it may be older.
	Since       time.Time `json:"since,omitzero"`
	SinceUnseen bool      `json:"since_unseen,omitzero"`
}

// Subject is what a risk is about, where that is no node or queue. Its Kind is that of a resource.Ref.
type Subject struct {
	Kind  string `json:"kind"`
	Vhost string `json:"vhost,omitempty"`
	Name  string `json:"name"`
}

// QueueRisk is one queue's part in a Risk.
type QueueRisk struct {
	QueueID
	Detail string `json:"detail"`
}

// Rank is higher for a worse severity, and 0 for none.
func (s Severity) Rank() int { return slices.Index([]Severity{Notice, Warning, Critical}, s) + 1 }

// Risks lists what is at risk, worst first. A part that could not be read is a
// risk too, so that an empty list means that all is well.
func (s *Snapshot) Risks() []Risk { return risksWith(s, queueRisks(s)) }

// queueRisks are the risks that take a pass over every queue.
func queueRisks(s *Snapshot) []Risk {
	return slices.Concat(troubleRisks(s), balanceRisks(s), retentionRisks(s), placementRisks(s))
}

// risksWith is Risks for a caller who has kept the queueRisks while queues and nodes stayed as they were.
func risksWith(s *Snapshot, ofQueues []Risk) []Risk {
	risks := slices.Concat(
		blindSpots(s),
		urlRisks(s),
		nodeRisks(s.Nodes),
		limitRisks(s.Nodes),
		podRisks(s),
		ofQueues,
		causeRisks(s),
		unroutableRisks(s),
		vhostRisks(s),
		limitUseRisks(s),
		churnRisks(s),
		followerRisks(s),
		waitingRisks(s),
		drWatcherRisks(s),
		linkRisks(s),
		streamRisks(s),
		versionRisks(s.Nodes),
		announcementRisks(s),
		stopgapRisks(s),
		recordRisks(s),
	)
	risks = withoutFalseDowns(s, withFailedChecks(s, withoutStoppedVhosts(s, risks)))
	urgency := func(r Risk) int {
		if r.Kind == Growing.String() { // it comes after the backlogs whose cause is known
			return 2*r.Severity.Rank() - 1
		}
		return 2 * r.Severity.Rank()
	}
	slices.SortStableFunc(risks, func(a, b Risk) int { return cmp.Compare(urgency(b), urgency(a)) })
	s.Timeline.date(risks)
	return risks
}

// Path is "vhost/name" for what is in a vhost, else the name.
func (s Subject) Path() string {
	if s.Vhost == "" {
		return s.Name
	}
	return QueueID{Vhost: s.Vhost, Name: s.Name}.String()
}

// Key is the same for as long as a risk lasts, whatever its figures and its queues.
func (r *Risk) Key() string {
	key := r.Kind + " " + string(r.Severity)
	switch {
	case r.Subject.Kind != "":
		return key + " " + r.Subject.Kind + " " + r.Subject.Path()
	case r.Node != "" && len(r.Queues) == 0:
		return key + " " + r.Node
	}
	return key
}
