package plan

import (
	"encoding/json"
	"errors"
	"time"
)

type EventKind string

// All kinds but Progressed are journaled.
const (
	StepStarted EventKind = "started" // the intent, written before the change
	StepDone    EventKind = "done"    // made and verified
	StepSkipped EventKind = "skipped" // found already done
	StepFailed  EventKind = "failed"
	StepUnknown EventKind = "unknown" // the write was sent, and its result could not be seen
	Noted       EventKind = "note"
	Warned      EventKind = "warning"
	Saved       EventKind = "saved"   // a step kept Data for its own resumption
	Accounted   EventKind = "account" // Data is an Entry
	Progressed  EventKind = "progress"
)

// Event is one moment of a run.
type Event struct {
	At       time.Time       `json:"at"`
	Kind     EventKind       `json:"kind"`
	Step     string          `json:"step,omitempty"`
	Subject  string          `json:"subject,omitempty"`
	Text     string          `json:"text,omitempty"`
	Progress *Progress       `json:"progress,omitempty"`
	Data     json.RawMessage `json:"data,omitempty"`
	// ByHand marks a note of something that the operator must do.
	ByHand bool `json:"by_hand,omitzero"`
	// Paused marks the event at which a runbook's step needs the operator's decision.
	Paused bool `json:"paused,omitzero"`

	// Within is the runbook's step whose action the event is from.
	Within string `json:"-"`
	// Checks, on a Progressed event, are the latest of a runbook's step.
	Checks []Check `json:"-"`
}

func (e Event) Failure() bool { return e.Kind == StepFailed || e.Kind == StepUnknown }

// Progress is how far a long step is. Total is 0 when it is not known.
type Progress struct {
	Done  int64   `json:"done"`
	Total int64   `json:"total"`
	Unit  string  `json:"unit"`          // singular: "message"
	Rate  float64 `json:"rate,omitzero"` // units a second
	// Waiting marks a count that is held up, for the reason in the event's text.
	Waiting bool `json:"-"`
}

// Left is the time to go at the present rate.
func (p Progress) Left() (time.Duration, bool) {
	if p.Rate <= 0 || p.Total < p.Done || p.Total == 0 {
		return 0, false
	}
	return time.Duration(float64(p.Total-p.Done) / p.Rate * float64(time.Second)), true
}

// Outcome is how a run, or one lane of it, ended.
type Outcome string

const (
	Done       Outcome = "done"
	Waiting    Outcome = "waiting" // its steps are done, and the job waits for people
	Refused    Outcome = "refused" // a check no longer held, and nothing was changed
	Failed     Outcome = "failed"
	Unknown    Outcome = "unknown"
	Stopped    Outcome = "stopped" // by the operator or a signal, at a safe point
	Paused     Outcome = "paused"  // a runbook stands at a step that is blocked
	RolledBack Outcome = "rolled back"
	// Running and Interrupted describe a journaled run that has no end.
	Running     Outcome = "running"
	Interrupted Outcome = "interrupted"
)

// Result is what a run did, as read back from the broker.
type Result struct {
	Run     string       `json:"run,omitempty"`
	Outcome Outcome      `json:"outcome"`
	Summary string       `json:"summary"`
	Lanes   []LaneResult `json:"results,omitempty"`
	// Notes are what steps had to tell, warnings included.
	Notes []string `json:"notes,omitempty"`
	// Counts are totals that steps added up, such as "moved" and "remaining".
	Counts map[string]int64 `json:"counts,omitempty"`
	// Queues are those that took a published message.
	Queues []string `json:"queues,omitempty"`
	// Account is there if the run moved or deleted messages. That of a resumed run includes its earlier attempts.
	Account *Account `json:"account,omitempty"`
}

// NothingChanged is the result of a run that was refused before its first step.
func NothingChanged(why string) Result {
	return Result{Outcome: Refused, Summary: "Nothing was changed. " + why}
}

type LaneResult struct {
	Subject string  `json:"subject"`
	Outcome Outcome `json:"outcome"`
	Detail  string  `json:"detail,omitempty"`
	// InSummary marks a lane of which the result's summary says all.
	InSummary bool `json:"-"`
}

func (l LaneResult) Done() bool { return l.Outcome == Done }

// ErrNoOperator is the answer to a Question when nobody is at the keyboard.
var ErrNoOperator = errors.New("nobody is there to ask")

// Question is something that a run needs the operator to settle.
type Question struct {
	Text string
	// Choices are the possible answers, the safest first. Without any, the answer is a line of text.
	Choices []string
}
