package runbook

import (
	"cmp"
	"slices"

	"github.com/warren/warren/ops/internal/adapter/journal"
	"github.com/warren/warren/ops/plan"
)

func (engine) Reverse(j *journal.Journal, earlier *journal.Run) (plan.Rollback, error) {
	r := reversal{journal: j, history: plan.NewHistory(earlier.Events)}
	back := r.history.Reverse(&earlier.Plan, r.undo)
	return back, r.err
}

type reversal struct {
	journal *journal.Journal
	history plan.History
	err     error
}

// undo lists the steps that take back what one step did, if it did anything: its own undo, then its action's runs.
func (r *reversal) undo(step plan.Step, was plan.StepHistory) (steps []plan.Step, irreversible []plan.Object) {
	t, err := taskOf(&step)
	r.err = cmp.Or(r.err, err)
	saved := savedBy(was)
	if len(saved.Runs) == 0 && saved.Sent.IsZero() && (t.Do != manualKind || was.State == plan.StepSkipped) {
		return nil, nil
	}
	planned, irreversible := plan.UndoAsPlanned(step, was)
	for _, given := range planned {
		undo, _ := taskOf(&given) // it is of the same version as its step
		nodes, _ := brokersOf(undo.Host, r.history)
		if undo.Host = nil; len(nodes) > 0 || !undo.needsNodes() {
			steps = append(steps, plan.NewStep(plan.Main, given.Summary, undo.on(nodes)))
		}
	}
	if t.NoUndo {
		return steps, irreversible
	}
	for _, id := range slices.Backward(saved.Runs) {
		action, err := r.journal.Load(id)
		if err != nil {
			r.err = err
			continue
		}
		back := plan.NewHistory(action.Events).Reverse(&action.Plan, plan.UndoAsPlanned)
		irreversible = append(irreversible, back.Irreversible...)
		if len(back.Stages) > 0 && action.Outcome != plan.RolledBack {
			steps = append(steps, plan.NewStep(plan.Main, "Roll back: "+action.Title, task{Do: undoKind, Subject: id}))
		}
	}
	return steps, irreversible
}
