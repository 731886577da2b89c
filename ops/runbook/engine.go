package runbook

import (
	"context"
	"fmt"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func init() { actions.RegisterRunbooks(engine{}) }

// engine carries out a runbook's steps, one at a time.
type engine struct{}

func (engine) Claim(p *plan.Plan) cluster.Claim {
	for step := range p.Steps() {
		if t, _ := taskOf(step); t.takesNodesDown() { // Run refuses a step that cannot be read
			return cluster.ClaimNodes
		}
	}
	return ""
}

// Actions lets a runbook's plan say what the broker would not allow, before the first step.
func (engine) Actions(p *plan.Plan) (requests []plan.Request) {
	for step := range p.Steps() {
		switch t, err := taskOf(step); {
		case err != nil:
		case t.Do == actionKind && t.Offer == "":
			requests = append(requests, t.requests()[0])
		case t.Host != nil: // work on a broker's host takes the access that a drain does
			requests = append(requests, plan.Request{Action: "drain"})
		}
	}
	return requests
}

func (engine) Run(ctx context.Context, a *actions.Attempt) plan.Result {
	x := &execution{Attempt: a, history: plan.NewHistory(a.Earlier)}
	result := x.runSteps(ctx)
	result.Notes = x.actionNotes
	x.listFinished(&result)
	return result
}

type execution struct {
	*actions.Attempt
	history plan.History
	// actionNotes are those of the results of the steps' actions.
	actionNotes []string
}

func (x *execution) runSteps(ctx context.Context) plan.Result {
	var steps []*stepRun
	for _, stage := range x.Plan.Stages {
		lane := stage.Lanes[0]
		for _, step := range lane.Steps {
			t, err := taskOf(&step)
			if err != nil {
				return plan.Result{Outcome: plan.Failed, Summary: text.Error(err)}
			}
			if was := x.history[step.ID]; !was.Finished() {
				steps = append(steps, &stepRun{execution: x, task: t, step: step, subject: lane.Subject, saved: savedBy(was)})
			}
		}
	}
	for _, s := range steps {
		if stop := s.carryOut(ctx); stop != nil {
			return plan.Result{Outcome: stop.outcome, Summary: stop.summary(s.step.Summary, x.Journal.ID)}
		}
		x.Plan.Skip, x.Plan.Retry = "", false
	}
	return plan.Result{Outcome: plan.Done, Summary: "Done and verified"}
}

func (p *pause) summary(step, id string) string {
	resume := "`warren resume " + id + "`"
	switch p.outcome {
	case plan.Stopped:
		return fmt.Sprintf("Stopped at %q; %s carries on", step, resume)
	case plan.Unknown:
		return fmt.Sprintf("At %q: %s. Look, then run %s with --retry, or with --skip REASON", step, p.why, resume)
	}
	return fmt.Sprintf("At %q: %s. %s tries again; add --skip REASON to pass the step over", step, p.why, resume)
}

// listFinished adds the steps that have ended, in this attempt or an earlier one, with their times and counts.
func (x *execution) listFinished(result *plan.Result) {
	skipped := 0
	result.Counts = map[string]int64{}
	for step := range x.Plan.Steps() {
		was := x.history[step.ID]
		for name, count := range savedBy(was).Counts {
			result.Counts[name] += count
		}
		lane := plan.LaneResult{Subject: step.Summary, Outcome: plan.Done, Detail: "took " + text.Duration(was.Took())}
		if was.State == plan.StepSkipped {
			skipped, lane.Detail = skipped+1, was.Text
		}
		if was.Finished() {
			result.Lanes = append(result.Lanes, lane)
		}
	}
	if result.Outcome == plan.Done && skipped > 0 {
		result.Summary = "Done, with " + text.Count(skipped, "step") + " skipped"
	}
}
