package plan

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/warren/warren/ops/text"
)

// History is the state of each step of a run, by the step's id. Engines, recovery and screens all go by it.
type History map[string]StepHistory

// StepHistory is what a run's events say about one step.
type StepHistory struct {
	// State is the kind of the event that last changed the step's course, and empty until there is one.
	State EventKind
	// Text is that event's, such as why the step was skipped.
	Text string
	// Begun is set once an intent was journaled. A step that was found already done has none.
	Begun bool
	// Paused is set while the step waits for the operator's decision.
	Paused bool
	// Started is the time of the first intent, so that a resumed step keeps its time.
	Started, Ended time.Time
	// Saved is what the step last kept for its own resumption.
	Saved json.RawMessage
}

func (s StepHistory) Finished() bool { return s.State == StepDone || s.State == StepSkipped }

func (s StepHistory) Failed() bool { return s.State == StepFailed || s.State == StepUnknown }

// Took is how long a finished step took.
func (s StepHistory) Took() time.Duration {
	if !s.Begun {
		return 0
	}
	return s.Ended.Sub(s.Started)
}

func NewHistory(events []Event) History {
	h := History{}
	for _, e := range events {
		h.Apply(e)
	}
	return h
}

func (h History) Apply(e Event) {
	s := h[e.Step]
	switch {
	case e.Kind == Saved:
		s.Saved = e.Data
	case e.Kind == StepStarted && !s.Begun:
		s.Begun, s.Started = true, e.At
		fallthrough
	case e.Kind == StepStarted, e.Kind == Progressed && s.Paused:
		s.State, s.Paused = StepStarted, false
	case e.Kind == StepDone, e.Kind == StepSkipped, e.Failure(), e.Paused:
		s.State, s.Text, s.Paused, s.Ended = e.Kind, e.Text, e.Paused, e.At
	}
	h[e.Step] = s
}

// Remaining is the stages of p without the steps that are finished.
func (h History) Remaining(p *Plan) []Stage {
	var left Plan
	for _, stage := range p.Stages {
		lanes := slices.Clone(stage.Lanes)
		for i, lane := range lanes {
			lanes[i].Steps = slices.DeleteFunc(slices.Clone(lane.Steps), func(s Step) bool { return h[s.ID].Finished() })
		}
		left.Add(stage.Title, stage.Limit, lanes...)
	}
	return left.Stages
}

// Rollback is the steps that take back what a run changed, and the changes that nothing takes back.
type Rollback struct {
	Stages       []Stage
	Irreversible []Object
}

// Undoer gives the steps that take back one step that was begun, and what stays of it all the same.
type Undoer func(Step, StepHistory) (undo []Step, irreversible []Object)

// UndoAsPlanned is the Undoer for steps whose plan holds their whole way back.
func UndoAsPlanned(step Step, was StepHistory) (undo []Step, irreversible []Object) {
	for _, back := range step.Undo {
		back.UndoesUnfinished = !was.Finished()
		undo = append(undo, back)
	}
	if step.Irreversible {
		irreversible = []Object{{Name: step.Summary}}
	}
	return undo, irreversible
}

// Reverse undoes what a run of p began, last first. What was found already done was not this run's, and stays.
func (h History) Reverse(p *Plan, undo Undoer) Rollback {
	var back Plan
	var irreversible []Object
	for _, stage := range slices.Backward(p.Stages) {
		var lanes []Lane
		for _, lane := range slices.Backward(stage.Lanes) {
			reversed := Lane{Subject: lane.Subject, Bytes: lane.Bytes}
			for _, step := range slices.Backward(lane.Steps) {
				if was := h[step.ID]; was.Begun {
					steps, stays := undo(step, was)
					reversed.Steps, irreversible = append(reversed.Steps, steps...), append(irreversible, stays...)
				}
			}
			lanes = append(lanes, reversed)
		}
		if !p.IsRunbook() { // whose titles are its author's
			stage.Title = text.LowerFirst(stage.Title)
		}
		back.Add("Undo: "+stage.Title, stage.Limit, lanes...)
	}
	return Rollback{back.Stages, irreversible}
}
