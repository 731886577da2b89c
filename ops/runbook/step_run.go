package runbook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

type stepRun struct {
	*execution
	task
	step    plan.Step
	subject string
	saved   checkpoint
	// accepted are the blocks that the operator overrode at this step's pauses.
	accepted []plan.Acceptance
	// again is set when the operator wants a command repeated, whatever became of it.
	again bool
	// patient lifts the step's time limits, and waits for blocks to clear.
	patient bool
}

func (s *stepRun) event(kind plan.EventKind, said string) plan.Event {
	return run.NewEvent(kind, s.step.ID, s.subject, said)
}

func (s *stepRun) record(event plan.Event) error {
	err := s.Record(event)
	if err == nil {
		s.history.Apply(event)
	}
	return err
}

// log journals a sentence for the timeline. A broken journal stops the run at its next intent.
func (s *stepRun) log(format string, args ...any) {
	_ = s.record(s.event(plan.Noted, fmt.Sprintf(format, args...)))
}

func (s *stepRun) logInstruction() {
	event := s.event(plan.Noted, "By hand: "+s.Manual)
	event.ByHand = true
	_ = s.record(event) // as in log
}

func (s *stepRun) progress(doing string) { s.Publish(s.event(plan.Progressed, doing)) }

func (s *stepRun) save() error {
	event := s.event(plan.Saved, "")
	event.Data, _ = json.Marshal(s.saved) // plain data
	return s.record(event)
}

// carryOut tries the step until it ends, or the run must stop.
func (s *stepRun) carryOut(ctx context.Context) *pause {
	if ctx.Err() != nil {
		return &pause{outcome: plan.Stopped}
	}
	if s.Plan.Skip != "" {
		return s.end(plan.StepSkipped, "skipped by "+s.Session.Operator()+": "+s.Plan.Skip)
	}
	if err := s.record(s.event(plan.StepStarted, s.step.Summary)); err != nil {
		return pauseFor(ctx, err)
	}
	s.again = s.Plan.Retry
	for {
		err := s.try(ctx)
		if skip, ok := errors.AsType[skipStep](err); ok {
			return s.end(plan.StepSkipped, string(skip))
		}
		if err == nil {
			return s.end(plan.StepDone, s.step.Summary)
		}
		stop := pauseFor(ctx, err)
		if stop.outcome == plan.Stopped {
			return stop
		}
		switch decided := s.decide(ctx, stop); decided.choice {
		case chooseSkip:
			return s.end(plan.StepSkipped, "skipped by "+s.Session.Operator()+": "+decided.reason)
		case chooseDone:
			return s.end(plan.StepDone, s.step.Summary)
		case chooseStop, chooseRollBack, nobody:
			s.RollBack = decided.choice == chooseRollBack
			return stop
		}
		s.progress("trying again")
	}
}

// skipStep ends a step that was not needed, or not wanted.
type skipStep string

func (s skipStep) Error() string { return string(s) }

func (s *stepRun) end(kind plan.EventKind, said string) *pause {
	if err := s.record(s.event(kind, said)); err != nil {
		return &pause{outcome: plan.Failed, why: text.Error(err)}
	}
	return nil
}

func (s *stepRun) try(ctx context.Context) error {
	if err := s.offer(ctx); err != nil {
		return err
	}
	if err := s.findBrokers(ctx); err != nil {
		return err
	}
	switch s.Do {
	case actionKind, undoKind:
		return actionStep{s}.run(ctx)
	case runKind:
		return commandStep{s}.run(ctx)
	case manualKind:
		return s.instruct(ctx)
	case waitKind:
		return s.await(ctx, s.limit(), s.task)
	case checkKind:
		return s.await(ctx, 0, s.task)
	default:
		return fmt.Errorf("this warren does not know steps that %s; use the version that began the run", s.Do)
	}
}
