package runbook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// attempt is one step being carried out.
type attempt struct {
	*execution
	task
	step    *plan.Step
	subject string
	memo    memo
	// accepted are the blocks that the operator overrode at this step's pauses.
	accepted []plan.Acceptance
	// again is set when the operator wants a command repeated, whatever became of it.
	again bool
	// patient lifts the step's time limits, and waits for blocks to clear.
	patient bool
}

func (a *attempt) event(kind plan.EventKind, said string) plan.Event {
	return plan.Event{At: time.Now(), Kind: kind, Step: a.step.ID, Subject: a.subject, Text: said}
}

// log journals a sentence for the timeline.
func (a *attempt) log(format string, args ...any) {
	_ = a.record(a.event(plan.Noted, fmt.Sprintf(format, args...))) // a broken journal stops the run at its next intent
}

func (a *attempt) progress(doing string) { a.publish(a.event(plan.Progressed, text.Redact(doing))) }

// save puts the memo on disk.
func (a *attempt) save() error {
	event := a.event(plan.Saved, "")
	event.Data, _ = json.Marshal(a.memo) // plain data
	return a.record(event)
}

// carryOut tries the step until it ends, or the run must stop.
func (a *attempt) carryOut(ctx context.Context) *pause {
	if ctx.Err() != nil {
		return &pause{outcome: plan.Stopped}
	}
	if a.Skip != "" {
		return a.end(plan.StepSkipped, "skipped by "+a.session.Operator()+": "+a.Skip)
	}
	if err := a.record(a.event(plan.StepStarted, a.step.Summary)); err != nil {
		return pauseFor(ctx, err)
	}
	a.again = a.Retry
	for {
		err := a.try(ctx)
		if passed, ok := errors.AsType[passedOver](err); ok {
			return a.end(plan.StepSkipped, string(passed))
		}
		if err == nil {
			return a.end(plan.StepDone, a.step.Summary)
		}
		stop := pauseFor(ctx, err)
		if stop.outcome == plan.Stopped {
			return stop
		}
		switch decided := a.decide(ctx, stop); decided.choice {
		case chooseSkip:
			return a.end(plan.StepSkipped, "skipped by "+a.session.Operator()+": "+decided.reason)
		case chooseDone:
			return a.end(plan.StepDone, a.step.Summary)
		case chooseStop, chooseRollBack, nobody:
			a.rollBack = decided.choice == chooseRollBack
			return stop
		}
	}
}

// passedOver ends a step that was not needed, or not wanted.
type passedOver string

func (p passedOver) Error() string { return string(p) }

func (a *attempt) end(kind plan.EventKind, said string) *pause {
	if err := a.record(a.event(kind, said)); err != nil {
		return &pause{outcome: plan.Failed, why: text.Error(err)}
	}
	return nil
}

func (a *attempt) try(ctx context.Context) error {
	if err := a.offer(ctx); err != nil {
		return err
	}
	if err := a.findBrokers(ctx); err != nil {
		return err
	}
	switch a.Do {
	case actionKind, undoKind:
		return a.act(ctx)
	case runKind:
		return a.command(ctx)
	case manualKind:
		return a.instruct(ctx)
	case waitKind:
		return a.await(ctx, a.limit(), a.task)
	case checkKind:
		return a.await(ctx, 0, a.task)
	default:
		return fmt.Errorf("this warren does not know steps that %s; use the version that began the run", a.Do)
	}
}
