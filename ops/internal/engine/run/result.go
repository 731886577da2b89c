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

func (end laneEnd) result(stage plan.Stage, lane plan.Lane) plan.LaneResult {
	result := plan.LaneResult{Subject: lane.Subject, Outcome: end.outcome, Detail: text.Error(end.err)}
	if result.Done() {
		result.Detail = laneSummary(stage, lane)
	}
	return result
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

func notDone(lanes []plan.LaneResult) []plan.LaneResult {
	return slices.DeleteFunc(slices.Clone(lanes), plan.LaneResult.Done)
}

// sumUp gives the result of a run from those of its lanes. changed is true if any attempt may have changed something.
func sumUp(p *plan.Plan, id string, lanes []plan.LaneResult, changed bool) plan.Result {
	result, left := plan.Result{Run: id, Lanes: lanes}, notDone(lanes)
	if len(left) == 0 {
		result.Outcome, result.Summary = plan.Done, "Done and verified"
		if p.Waiting != "" {
			result.Outcome, result.Summary = plan.Waiting, p.Waiting
		}
		return result
	}
	worst := slices.MinFunc(left, func(a, b plan.LaneResult) int {
		return slices.Index(worstFirst, a.Outcome) - slices.Index(worstFirst, b.Outcome)
	})
	for i, lane := range lanes {
		quoted := lane == worst && (lane.Detail != "" || len(lanes) == 1)
		lanes[i].InSummary = quoted || lane.Outcome == plan.Waiting && lane.Detail == worst.Detail
	}
	cause := worst.Detail
	if !strings.HasPrefix(cause, worst.Subject+" ") {
		cause = worst.Subject + ": " + cause
	}
	if len(left) > 1 {
		cause += fmt.Sprintf(" (and %s more not done)", text.Number(len(left)-1))
	}
	switch result.Outcome = worst.Outcome; {
	case result.Outcome == plan.Waiting:
		result.Summary = worst.Detail
	case result.Outcome == plan.Stopped:
		result.Summary = "Stopped at a safe point; `warren resume " + id + "` carries on"
	case result.Outcome == plan.Refused && !changed:
		result.Summary = "Nothing was changed, because the plan no longer holds. " + cause
	case result.Outcome == plan.Refused:
		result.Outcome, result.Summary = plan.Failed, "Partly done, and the plan no longer holds. "+cause
	default:
		result.Summary = cause
	}
	return result
}
