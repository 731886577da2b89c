package runbook

import (
	"slices"

	"github.com/warren/warren/ops/internal/adapter/journal"
	"github.com/warren/warren/ops/plan"
)

// Timeline is a journaled run with, for a runbook, the runs of its actions.
type Timeline struct {
	*journal.Run
	Actions []*journal.Run `json:"actions,omitempty"`
}

// LoadTimeline reads any run from the journal. An action's run that is gone from it is left out.
func LoadTimeline(j *journal.Journal, id string) (Timeline, error) {
	run, err := j.Load(id)
	if err != nil {
		return Timeline{}, err
	}
	t := Timeline{Run: run}
	if !run.Plan.IsRunbook() {
		return t, nil
	}
	history := plan.NewHistory(run.Events)
	for step := range run.Plan.Steps() {
		for _, id := range savedBy(history[step.ID]).Runs {
			if child, err := j.Load(id); err == nil {
				t.Actions = append(t.Actions, child)
			}
		}
	}
	return t, nil
}

// Moment is an event of a run, or of one of its actions.
type Moment struct {
	plan.Event
	OfAction bool
}

// Moments lists what happened in order of time, with the warnings and accepted blocks of each action.
func (t Timeline) Moments() (moments []Moment) {
	add := func(events []plan.Event, ofAction bool) {
		for _, e := range events {
			if e.Kind != plan.Saved && (e.Kind != plan.StepStarted || !ofAction) {
				moments = append(moments, Moment{e, ofAction})
			}
		}
	}
	add(t.Events, false)
	for _, child := range t.Actions {
		for _, check := range child.Plan.Checks {
			if check.Verdict == plan.Warn {
				add([]plan.Event{{At: child.Started, Kind: plan.Warned, Text: check.Summary}}, true)
			}
		}
		for _, accepted := range child.Plan.Accepted {
			add([]plan.Event{{At: child.Started, Kind: plan.Warned, Text: "Accepted " + accepted.Check + ": " + accepted.Reason}}, true)
		}
		add(child.Events, true)
	}
	slices.SortStableFunc(moments, func(a, b Moment) int { return a.At.Compare(b.At) })
	return moments
}
