package runbook

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/internal/adapter/journal"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// execution is one attempt at a run.
type execution struct {
	Hooks
	session *actions.Session
	plan    *plan.Plan
	writer  *journal.Writer
	earlier []plan.Event
	past    history
	notes   []string
	// over is set for a run that was found to have ended for good.
	over     plan.Outcome
	rollBack bool
}

// open begins a run in the journal, or takes an earlier one over with the outline that was confirmed then.
func open(s *actions.Session, p plan.Plan, hooks Hooks) (x *execution, err error) {
	x = &execution{Hooks: hooks, session: s, plan: &p, past: history{}}
	if p.Resumes == "" {
		x.Accept = slices.DeleteFunc(slices.Clone(x.Accept), func(spec string) bool {
			_, spent := p.AcceptedFor(spec) // on the outline's own block
			return spent
		})
		x.writer, err = s.Journal().Begin(p, s.Operator(), "")
		return x, err
	}
	writer, earlier, err := s.Journal().Reopen(p.Resumes)
	if err != nil {
		return nil, err
	}
	earlier.Plan.Accepted = append(earlier.Plan.Accepted, p.Accepted...)
	x.writer, x.plan, x.earlier = writer, &earlier.Plan, earlier.Events
	x.past.apply(earlier.Events...)
	if earlier.Outcome == plan.Done || earlier.Outcome == plan.RolledBack {
		x.over = earlier.Outcome
	}
	return x, nil
}

func (x *execution) run(ctx context.Context) plan.Result {
	defer x.writer.Close()
	if x.over != "" {
		return plan.Result{Run: x.writer.ID, Outcome: plan.Done, Summary: "Nothing to do: the run is " + string(x.over)}
	}
	if x.Began != nil {
		x.Began(x.plan, x.writer.ID, x.earlier)
	}
	result := x.announced(ctx)
	result.Run, result.Notes = x.writer.ID, x.notes
	x.tally(&result)
	err := x.writer.End(result)
	if x.plan.Undoes != "" && result.Outcome == plan.Done {
		err = errors.Join(err, x.session.MarkRolledBack(x.plan.Undoes, x.writer.ID))
	}
	if err != nil {
		result.Notes = append(result.Notes, "The outcome is not in the journal: "+text.Error(err))
	}
	return result
}

func (x *execution) announced(ctx context.Context) plan.Result {
	exclusive := false
	for step := range x.plan.Steps() {
		t, err := taskOf(step)
		if err != nil {
			return plan.Result{Outcome: plan.Failed, Summary: text.Error(err)}
		}
		exclusive = exclusive || t.takesNodesDown()
	}
	withdraw, err := x.session.Announce(ctx, x.plan, x.writer.ID, exclusive, func(warning string) { x.note(plan.Warned, "", warning) })
	switch {
	case err != nil && x.earlier != nil:
		return plan.Result{Outcome: plan.Paused, Summary: text.Error(err)}
	case err != nil:
		return plan.Result{Outcome: plan.Refused, Summary: "Nothing was changed. " + text.Error(err)}
	}
	defer withdraw()
	for _, stage := range x.plan.Stages {
		lane := stage.Lanes[0]
		for i := range lane.Steps {
			step := &lane.Steps[i]
			if !x.past.of(step.ID).ended.IsZero() {
				continue
			}
			t, _ := taskOf(step)
			a := &attempt{execution: x, task: t, step: step, subject: lane.Subject, memo: x.past.of(step.ID).memo}
			if stop := a.carryOut(ctx); stop != nil {
				return x.halted(step, stop)
			}
			x.Skip, x.Retry = "", false
		}
	}
	return plan.Result{Outcome: plan.Done, Summary: "Done and verified"}
}

func (x *execution) halted(step *plan.Step, stop *pause) plan.Result {
	resume := "`warren resume " + x.writer.ID + "`"
	summary := fmt.Sprintf("At %q: %s. %s tries again; add --skip REASON to pass the step over", step.Summary, stop.why, resume)
	switch stop.outcome {
	case plan.Stopped:
		summary = fmt.Sprintf("Stopped at %q; %s carries on", step.Summary, resume)
	case plan.Unknown:
		summary = fmt.Sprintf("At %q: %s. Look, then run %s with --retry, or with --skip REASON", step.Summary, stop.why, resume)
	default:
	}
	return plan.Result{Outcome: stop.outcome, Summary: summary}
}

// tally lists the steps that have ended, in this attempt or an earlier one, with their times.
func (x *execution) tally(result *plan.Result) {
	skipped := 0
	result.Counts = map[string]int64{}
	for step := range x.plan.Steps() {
		was := x.past.of(step.ID)
		for name, count := range was.Counts {
			result.Counts[name] += count
		}
		switch {
		case was.skipped:
			skipped++
			result.Lanes = append(result.Lanes, plan.LaneResult{Subject: step.Summary, Outcome: plan.Done, Detail: was.said})
		case !was.ended.IsZero():
			result.Lanes = append(result.Lanes, plan.LaneResult{Subject: step.Summary, Outcome: plan.Done, Detail: "took " + text.Duration(was.ended.Sub(was.started))})
		}
	}
	if result.Outcome == plan.Done && skipped > 0 {
		result.Summary = "Done, with " + text.Count(skipped, "step") + " skipped"
	}
}

func (x *execution) record(event plan.Event) error {
	event.At, event.Text = time.Now(), text.Redact(event.Text)
	if err := x.writer.Record(event); err != nil {
		return err
	}
	x.past.apply(event)
	if event.Kind != plan.Saved {
		x.publish(event)
	}
	return nil
}

func (x *execution) publish(event plan.Event) {
	if x.Events != nil {
		x.Events(event)
	}
}

// note journals a sentence that also belongs in the result.
func (x *execution) note(kind plan.EventKind, step, said string) {
	x.notes = append(x.notes, text.Redact(said))
	_ = x.record(plan.Event{Kind: kind, Step: step, Text: said}) // a broken journal stops the run at its next intent
}
