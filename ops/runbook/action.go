package runbook

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	// settleLimit is how long an action waits for a block that time may clear, such as an election.
	settleLimit = 30 * time.Second
	// slowestRepeat spaces the repeats of an action that waits for people.
	slowestRepeat = 5 * time.Second
)

// act carries the step's action out, once for each of its requests that is not finished.
func (a *attempt) act(ctx context.Context) error {
	for _, request := range a.requests()[a.memo.Finished:] {
		confirmed, told := "", false
		err := a.poll(ctx, a.limit(), slowestRepeat, func() error {
			p, err := a.unblocked(ctx, request)
			if err == nil {
				err = a.confirm(ctx, &p, &confirmed)
			}
			if err == nil {
				err = a.launch(ctx, p)
			}
			if _, waits := errors.AsType[notYet](err); waits && a.Manual != "" && !told {
				a.log("By hand: %s", a.Manual)
				told = true
			}
			return err
		})
		if err != nil {
			return err
		}
		a.memo.Finished, a.memo.Open = a.memo.Finished+1, ""
		if err := a.save(); err != nil {
			return err
		}
	}
	return nil
}

// unblocked plans the action against the cluster as it is now.
func (a *attempt) unblocked(ctx context.Context, request plan.Request) (p plan.Plan, err error) {
	err = a.poll(ctx, min(settleLimit, a.limit()), 2*time.Second, func() error {
		var err error
		p, err = a.next(ctx, request)
		switch {
		case errors.Is(err, actions.ErrUnreachable):
			return notYet{&pause{outcome: plan.Failed, why: text.Error(err)}}
		case err != nil:
			return err
		}
		for _, now := range p.Clusters {
			p.Check(a.sameCluster(now)...)
		}
		return a.unlessHopeless(a.standing(&p))
	})
	return p, err
}

func (a *attempt) sameCluster(now plan.Identity) []plan.Check {
	for _, then := range a.plan.Clusters {
		if then.Target == now.Target && then.ID != "" && now.ID != "" && then.ID != now.ID {
			return []plan.Check{{
				ID: "cluster-identity", Verdict: plan.Block, Final: true, Remedy: "point it at the right cluster",
				Summary: then.Name + " is no longer the cluster that the run began on",
			}}
		}
	}
	return nil
}

// next is what remains of the action's last run, or else a new plan. A run that fails again when resumed is given up.
func (a *attempt) next(ctx context.Context, request plan.Request) (plan.Plan, error) {
	if a.memo.Open != "" {
		last, err := a.session.Journal().Load(a.memo.Open)
		switch {
		case err != nil:
			return plan.Plan{}, err
		case last.Outcome == plan.Done, last.Outcome == plan.Running, last.Unfinished() && (last.Outcome != plan.Failed || !a.memo.Resumed):
			return a.session.PlanResume(ctx, last.ID)
		}
	}
	if a.Do == undoKind {
		return a.session.PlanRollback(ctx, a.Subject)
	}
	return a.session.PlanWithin(ctx, request, a.writer.ID)
}

// confirm asks about what the outline could not show: warnings, and changes that cannot be undone.
// confirmed keeps a repeated action from asking the same again.
func (a *attempt) confirm(ctx context.Context, p *plan.Plan, confirmed *string) error {
	concerns := ""
	for _, check := range p.Checks {
		if check.Verdict == plan.Warn && !slices.ContainsFunc(a.plan.Checks, func(shown plan.Check) bool { return covers(shown, check) }) {
			concerns += check.ID + " "
		}
	}
	for step := range p.Steps() {
		if step.Irreversible {
			concerns += step.Summary + " "
		}
	}
	if a.Confirm == nil || p.Resumes != "" || a.Do == undoKind || len(p.Stages) == 0 || concerns == *confirmed || concerns == "" {
		return nil
	}
	agreed, err := a.Confirm(ctx, *p)
	switch {
	case err != nil:
		return err
	case agreed == nil:
		return &pause{outcome: plan.Paused, why: "its plan was declined"}
	}
	*p, *confirmed = *agreed, concerns
	return nil
}

// covers reports whether a check that was shown says all that a later one does.
func covers(shown, later plan.Check) bool {
	if shown.ID != later.ID || shown.Verdict == plan.Pass {
		return false
	}
	listed := map[string]bool{}
	for _, o := range shown.Objects {
		listed[o.String()] = true
	}
	return !slices.ContainsFunc(later.Objects, func(o plan.Object) bool { return !listed[o.String()] })
}

// launch runs a plan as a child of this run. Its id is on disk before its first step, so that no kill can repeat it.
func (a *attempt) launch(ctx context.Context, p plan.Plan) error {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	var unsaved error
	began := func(id string) {
		if a.memo.Open, a.memo.Resumed = id, a.memo.Open == id; !a.memo.Resumed {
			a.memo.Runs = append(a.memo.Runs, id)
		}
		if unsaved = a.save(); unsaved != nil {
			abort()
		}
	}
	result, err := a.session.Run(ctx, p, actions.Hooks{Parent: a.writer.ID, Ask: a.Ask, Began: began, Events: func(e plan.Event) {
		e.Step = a.step.ID + "/" + e.Step
		a.publish(e)
	}})
	if err = errors.Join(err, unsaved); err != nil {
		return err
	}
	a.gather(p, result)
	switch result.Outcome {
	case plan.Done:
		return nil
	case plan.Waiting:
		if a.WaitingOK {
			return nil
		}
		return notYet{&pause{outcome: plan.Paused, why: result.Summary}}
	case plan.Refused, plan.Paused:
		return &pause{outcome: plan.Paused, why: result.Summary}
	case plan.Stopped:
		return &pause{outcome: plan.Stopped}
	default:
		// Trying again is safe even when the outcome is unknown: the action's own steps look before they write.
		return &pause{outcome: plan.Failed, why: result.Summary}
	}
}

// gather keeps an action's notes and counts for the result.
func (a *attempt) gather(p plan.Plan, result plan.Result) {
	if len(p.Stages) == 0 && result.Outcome == plan.Done {
		a.log("Nothing to do")
	}
	for _, note := range result.Notes {
		if !slices.Contains(a.notes, note) {
			a.notes = append(a.notes, note)
		}
	}
	if len(result.Counts) > 0 && a.memo.Counts == nil {
		a.memo.Counts = map[string]int64{}
	}
	for name, count := range result.Counts {
		if a.memo.Counts[name] += count; name == "remaining" {
			a.memo.Counts[name] = count
		}
	}
}
