package run

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// worstFirst orders the outcomes of lanes.
var worstFirst = []plan.Outcome{plan.Unknown, plan.Failed, plan.Refused, plan.Stopped, plan.Waiting, plan.Done}

// laneResults adds the ends of lanes up to the result of a run.
type laneResults struct {
	lanes   []plan.LaneResult
	worst   plan.LaneResult
	done    int
	changed bool
}

func (t *laneResults) add(stage plan.Stage, ends []laneEnd) {
	for i, end := range ends {
		lane := stage.Lanes[i]
		result := plan.LaneResult{Subject: lane.Subject, Outcome: end.outcome, Detail: text.Error(end.err)}
		if end.outcome == plan.Done {
			t.done++
			result.Detail = laneSummary(stage, lane)
		}
		if len(t.lanes) == 0 || slices.Index(worstFirst, end.outcome) < slices.Index(worstFirst, t.worst.Outcome) {
			t.worst = result
		}
		t.lanes, t.changed = append(t.lanes, result), t.changed || end.changed
	}
}

func laneSummary(stage plan.Stage, lane plan.Lane) string {
	switch len(lane.Steps) {
	case 1:
		return lane.Steps[0].Summary
	case 2:
		return lane.Steps[0].Summary + ", then " + text.LowerFirst(lane.Steps[1].Summary)
	}
	return stage.Title
}

func (t *laneResults) allDone() bool { return t.done == len(t.lanes) }

func (t *laneResults) result(p *plan.Plan, id string, resumed bool) plan.Result {
	result := plan.Result{Run: id, Outcome: t.worst.Outcome, Lanes: t.lanes}
	for i, lane := range t.lanes {
		quoted := lane == t.worst && (lane.Detail != "" || len(t.lanes) == 1)
		waitsAlike := lane.Outcome == plan.Waiting && lane.Detail == t.worst.Detail
		t.lanes[i].InSummary = lane.Outcome != plan.Done && (quoted || waitsAlike)
	}
	if p.ErrorsOnly {
		result.Lanes = slices.DeleteFunc(slices.Clone(t.lanes), plan.LaneResult.Done)
	}
	cause := t.worst.Detail
	if !strings.HasPrefix(cause, t.worst.Subject+" ") {
		cause = t.worst.Subject + ": " + cause
	}
	if others := len(t.lanes) - t.done - 1; others > 0 {
		cause += fmt.Sprintf(" (and %s more not done)", text.Number(others))
	}
	switch {
	case t.allDone() && p.Waiting != "":
		result.Outcome, result.Summary = plan.Waiting, p.Waiting
	case t.allDone():
		result.Outcome, result.Summary = plan.Done, "Done and verified"
	case result.Outcome == plan.Waiting:
		result.Summary = t.worst.Detail
	case result.Outcome == plan.Stopped:
		result.Summary = "Stopped at a safe point; `warren resume " + id + "` carries on"
	case result.Outcome == plan.Refused && !t.changed && !resumed:
		result.Summary = "Nothing was changed, because the plan no longer holds. " + cause
	case result.Outcome == plan.Refused:
		result.Outcome, result.Summary = plan.Failed, "Partly done, and the plan no longer holds. "+cause
	default:
		result.Summary = cause
	}
	return result
}
