package cluster

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// CauseParts are what the diagnosis of queues rests on, besides the figures that it reads itself.
var CauseParts = []Part{PartNodes, PartQueues, PartBacklog, PartPolicies, PartVhostStates, PartShovelLinks,
	PartFederation, PartStreams}

// Findings are what the diagnosis made of the queues, which PartCauses reads.
type Findings struct {
	Verdicts Verdicts `json:"verdicts,omitempty"`
	// Risks are those of the Verdicts, folded by kind.
	Risks []Risk `json:"risks,omitempty"`
	// Unexamined is how many queues could have a cause, and have no Verdict.
	Unexamined int `json:"unexamined,omitzero"`
}

// Verdicts are a sorted list in JSON.
type Verdicts map[QueueID]Verdict

// Verdict is the diagnosis of one queue.
type Verdict struct {
	Queue QueueID   `json:"queue"`
	At    time.Time `json:"at"`
	// Risk has no Kind if the queue is not at risk.
	Risk Risk `json:"risk,omitzero"`
	// Secondary is true if the Risk only follows from another that is listed, such as a shovel's.
	Secondary bool `json:"secondary,omitzero"`
	// MeantToFill is true if the queue's messages are no backlog, as in one where they wait out a delay.
	MeantToFill bool `json:"meant_to_fill,omitzero"`
	// Growth is by how many messages a second the broker's samples show a backlog to grow, if they do.
	Growth float64 `json:"growth,omitzero"`
	// Why is the JSON of `warren why`. The history keeps it, and not the samples that it rests on.
	Why json.RawMessage `json:"why,omitempty"`
	// Ages are kept for the next diagnosis, since they are costly to read.
	Ages   *Ages     `json:"-"`
	AgesAt time.Time `json:"-"`
}

func (v Verdicts) Sorted() []Verdict {
	return slices.SortedFunc(maps.Values(v), func(a, b Verdict) int { return a.Queue.Compare(b.Queue) })
}

func (v Verdicts) MarshalJSON() ([]byte, error) { return json.Marshal(v.Sorted()) }

func (v *Verdicts) UnmarshalJSON(data []byte) error {
	var listed []Verdict
	err := json.Unmarshal(data, &listed)
	*v = make(Verdicts, len(listed))
	for _, verdict := range listed {
		(*v)[verdict.Queue] = verdict
	}
	return err
}

// Verdict is the zero value for a queue that was not examined, and while the diagnosis may be out of date.
func (s *Snapshot) Verdict(id QueueID) Verdict { return s.findings().Verdicts[id] }

var noFindings Findings

// findings are none during an outage, since what was found before it may be cured by now.
func (s *Snapshot) findings() *Findings {
	if s.Findings == nil || !s.Reachable() || s.Readings[PartCauses].Error != "" {
		return &noFindings
	}
	return s.Findings
}

// growth is by how many messages a second a backlog grows for no known cause, or 0.
func (s *Snapshot) growth(q *Queue) float64 {
	if q.Messages == Known[int64](0) {
		return 0
	}
	verdict := s.Verdict(q.QueueID)
	if q.Trend.Growing() {
		verdict.Growth = q.Trend.Rate().Value
	}
	explained := verdict.Risk.Kind != "" && verdict.Risk.Severity != Notice
	if verdict.Growth == 0 || explained || verdict.MeantToFill || s.MeantToFill(q) {
		return 0
	}
	return verdict.Growth
}

func causeRisks(s *Snapshot) []Risk {
	found := s.findings()
	if found.Unexamined == 0 {
		return found.Risks
	}
	summary := text.CountVerb(found.Unexamined, "queue", "holds messages and has", "hold messages and have") +
		" not been examined"
	return append(slices.Clip(found.Risks), Risk{
		Kind: "unexamined", Severity: Notice, Headline: "not all examined", Summary: summary,
		Remedy: "The console takes them in turn, the likeliest first. " +
			"On a live cluster `warren status` examines all at once.",
	})
}

// VhostRisks are the warnings about a vhost itself and its exchanges, which bear on any of its queues.
func (s *Snapshot) VhostRisks(vhost string) []Risk {
	return slice.Filter(risksWith(s, nil), func(r Risk) bool {
		about := r.Subject.Kind == "vhost" && r.Subject.Name == vhost ||
			r.Subject.Kind == "exchange" && r.Subject.Vhost == vhost
		return about && r.Severity != Notice
	})
}

// Mark is the worst risk that names a queue, other than a Trouble.
type Mark struct {
	Kind     string
	Severity Severity
}

// marks takes risks in any order.
func marks(s *Snapshot, risks []Risk) map[QueueID]Mark {
	marked := map[QueueID]Mark{}
	mark := func(id QueueID, r *Risk) {
		if old, ok := marked[id]; !ok || r.Severity.Rank() > old.Severity.Rank() {
			marked[id] = Mark{r.Kind, r.Severity}
		}
	}
	for id, verdict := range s.findings().Verdicts {
		if verdict.Risk.Kind != "" {
			mark(id, &verdict.Risk)
		}
	}
	for i := range risks {
		for _, q := range risks[i].Queues {
			mark(q.QueueID, &risks[i])
		}
	}
	return marked
}
