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

// actionStep is a step that runs an action of the catalogue, or rolls one back.
type actionStep struct{ *stepRun }

// run carries the step's action out, once for each of its requests that is not finished.
func (s actionStep) run(ctx context.Context) error {
	for _, request := range s.requests()[s.saved.Finished:] {
		confirmed, told := "", false
		err := s.poll(ctx, s.limit(), slowestRepeat, func() error {
			p, err := s.unblocked(ctx, request)
			if err == nil {
				err = s.confirm(ctx, &p, &confirmed)
			}
			if err == nil {
				err = s.launch(ctx, p)
			}
			if _, waits := errors.AsType[notYet](err); waits && s.Manual != "" && !told {
				s.logInstruction()
				told = true
			}
			return err
		})
		if err != nil {
			return err
		}
		s.saved.Finished, s.saved.Open = s.saved.Finished+1, ""
		if err := s.save(); err != nil {
			return err
		}
	}
	return nil
}

// unblocked plans the action against the cluster as it is now.
func (s actionStep) unblocked(ctx context.Context, request plan.Request) (p plan.Plan, err error) {
	err = s.poll(ctx, min(settleLimit, s.limit()), 2*time.Second, func() error {
		var err error
		p, err = s.next(ctx, request)
		switch {
		case errors.Is(err, actions.ErrUnreachable):
			return notYet{&pause{outcome: plan.Failed, why: text.Error(err)}}
		case err != nil:
			return err
		}
		s.checkIdentities(&p)
		return s.waitOrPause(s.remainingBlocks(&p))
	})
	return p, err
}

func (s actionStep) checkIdentities(p *plan.Plan) {
	for _, now := range p.Clusters {
		for _, then := range s.Plan.Clusters {
			if then.Target == now.Target && then.ID != "" && now.ID != "" && then.ID != now.ID {
				p.Refuse("cluster-identity", "point it at the right cluster",
					"%s is no longer the cluster that the run began on", then.Name)
				break
			}
		}
	}
}

// next is what remains of the action's last run, or else a new plan. A run that fails again when resumed is given up.
func (s actionStep) next(ctx context.Context, request plan.Request) (plan.Plan, error) {
	if s.saved.Open != "" {
		last, err := s.Session.Journal().Load(s.saved.Open)
		if err != nil {
			return plan.Plan{}, err
		}
		givenUp := last.Outcome == plan.Failed && s.saved.Resumed
		if last.Outcome == plan.Done || last.Outcome == plan.Running || last.Unfinished() && !givenUp {
			return s.Session.Recovery.PlanResume(ctx, last.ID, s.Journal.ID)
		}
	}
	if s.Do == undoKind {
		return s.Session.Recovery.PlanRollback(ctx, s.Subject)
	}
	return s.Session.PlanWithin(ctx, request, s.Journal.ID)
}

// confirm asks about what the outline could not show: warnings, and changes that cannot be undone.
// confirmed keeps a repeated action from asking the same again.
func (s actionStep) confirm(ctx context.Context, p *plan.Plan, confirmed *string) error {
	concerns := ""
	for _, check := range p.Checks {
		seen := slices.ContainsFunc(s.Plan.Checks, func(shown plan.Check) bool { return covers(shown, check) })
		if check.Verdict == plan.Warn && !seen {
			concerns += check.ID + " "
		}
	}
	for step := range p.Steps() {
		if step.Irreversible {
			concerns += step.Summary + " "
		}
	}
	fresh := p.Resumes == "" && s.Do != undoKind && len(p.Stages) > 0
	if s.Confirm == nil || !fresh || concerns == *confirmed || concerns == "" {
		return nil
	}
	agreed, err := s.Confirm(ctx, *p)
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
func (s actionStep) launch(ctx context.Context, p plan.Plan) error {
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	var unsaved error
	hooks := actions.Hooks{Parent: s.Journal.ID}
	hooks.Began = func(_ *plan.Plan, id string, _ []plan.Event) {
		if s.saved.Open, s.saved.Resumed = id, s.saved.Open == id; !s.saved.Resumed {
			s.saved.Runs = append(s.saved.Runs, id)
		}
		if unsaved = s.save(); unsaved != nil {
			abort()
		}
	}
	hooks.Events = func(e plan.Event) {
		e.Within = s.step.ID
		s.Publish(e)
	}
	result, err := s.Session.Runner.Run(ctx, p, hooks)
	if err = errors.Join(err, unsaved); err != nil {
		return err
	}
	s.gather(p, result)
	switch result.Outcome {
	case plan.Done:
		return nil
	case plan.Waiting:
		if s.WaitingOK {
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
func (s actionStep) gather(p plan.Plan, result plan.Result) {
	if len(p.Stages) == 0 && result.Outcome == plan.Done {
		s.log("Nothing to do")
	}
	for _, note := range result.Notes {
		if !slices.Contains(s.actionNotes, note) {
			s.actionNotes = append(s.actionNotes, note)
		}
	}
	if len(result.Counts) > 0 && s.saved.Counts == nil {
		s.saved.Counts = map[string]int64{}
	}
	for name, count := range result.Counts {
		if s.saved.Counts[name] += count; name == "remaining" {
			s.saved.Counts[name] = count
		}
	}
}
