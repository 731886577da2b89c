package run

import (
	"encoding/json"
	"slices"

	"github.com/warren/warren/ops/plan"
)

// stepHistory is what the journal says about one step.
type stepHistory struct {
	started  bool
	finished bool
	saved    json.RawMessage
}

func history(events []plan.Event) map[string]stepHistory {
	past := map[string]stepHistory{}
	for _, event := range events {
		h := past[event.Step]
		switch event.Kind {
		case plan.StepStarted:
			h.started = true
		case plan.StepDone, plan.StepSkipped:
			h.finished = true
		case plan.StepUnknown:
			h.finished = false
		case plan.Saved:
			h.saved = event.Data
		}
		past[event.Step] = h
	}
	return past
}

// Remaining is the stages of p without the steps that the events show as finished.
func Remaining(p *plan.Plan, events []plan.Event) []plan.Stage {
	past := history(events)
	var left plan.Plan
	for _, stage := range p.Stages {
		lanes := slices.Clone(stage.Lanes)
		for i := range lanes {
			lanes[i].Steps = slices.DeleteFunc(slices.Clone(lanes[i].Steps), func(s plan.Step) bool { return past[s.ID].finished })
		}
		left.Add(stage.Title, stage.Limit, lanes...)
	}
	return left.Stages
}

// Reverse returns the stages that undo what a run began, last first, and the
// steps that nothing can undo. What was found already done was not this run's, and stays.
func Reverse(p *plan.Plan, events []plan.Event) (stages []plan.Stage, final []plan.Step) {
	past := history(events)
	var back plan.Plan
	for _, stage := range slices.Backward(p.Stages) {
		var lanes []plan.Lane
		for _, lane := range slices.Backward(stage.Lanes) {
			undo := plan.Lane{Subject: lane.Subject, Bytes: lane.Bytes}
			for _, step := range slices.Backward(lane.Steps) {
				if !past[step.ID].started {
					continue
				}
				for _, back := range step.Undo {
					back.UndoesUnfinished = !past[step.ID].finished
					undo.Steps = append(undo.Steps, back)
				}
				if step.Irreversible {
					final = append(final, step)
				}
			}
			lanes = append(lanes, undo)
		}
		back.Add("Undo: "+lowerFirst(stage.Title), stage.Limit, lanes...)
	}
	return back.Stages, final
}
