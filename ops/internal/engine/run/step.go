package run

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/adapter/nodecmd"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	verifyLimit = 45 * time.Second
	// bestEffortLimit keeps a record that hangs in a minority from holding a failover up.
	bestEffortLimit = 15 * time.Second
	// againLimit outlasts the boot of a node, which is listed as running before it takes members.
	againLimit = time.Minute
)

func (x *execution) env(subject string, step plan.Step) *Env {
	return &Env{
		Conn: x.clusters[step.Role], RunID: x.Journal.ID, Operator: x.Operator, Plan: x.plan,
		Resumed: x.past[step.ID].Begun, run: x, step: step, subject: subject,
	}
}

// runStep carries one step out and journals its end. changed is false for a step found done.
func (x *execution) runStep(ctx context.Context, subject string, step plan.Step) (changed bool, err error) {
	if x.past[step.ID].Finished() {
		return false, nil
	}
	env := x.env(subject, step)
	if changed, err = env.execute(ctx); changed && err == nil {
		err = env.lasts(ctx)
	}
	kind, said := plan.StepDone, step.Summary
	switch {
	case err == nil && !changed:
		kind = plan.StepSkipped
	case err == nil:
	case Stopped(ctx, err), errors.Is(err, ErrWaiting):
		return changed, err
	case step.BestEffort:
		env.Warn("Could not %s: %s", text.LowerFirst(step.Summary), text.Error(err))
		kind, changed, err = plan.StepFailed, false, nil // the warning says why
	case unknown(err):
		kind, said = plan.StepUnknown, text.Error(err)
	default:
		kind, said = plan.StepFailed, text.Error(err)
	}
	if recordErr := x.Record(env.event(kind, said)); err == nil {
		err = recordErr
	}
	return changed, err
}

// lasts fails a change that the healing of a partition could undo. Mnesia takes a write only once it has reached the
// other nodes or given them up, so a look afterwards tells.
func (e *Env) lasts(ctx context.Context) error {
	_, accepted := e.Plan.AcceptedFor(plan.Minority)
	if accepted || !e.step.MustLast() || !e.Plan.Clusters[e.step.Role].KeepsMajority {
		return nil
	}
	if count := e.Broker.Headcount(context.WithoutCancel(ctx)); count.Outnumbered() {
		return text.Fail(ErrUnknown, "it was done on a node that now sees only %d of %d running, and is undone if that "+
			"node is cut off and then restarted; `warren resume` checks it once most are back", count.Running, count.Nodes)
	}
	return nil
}

func (e *Env) execute(ctx context.Context) (changed bool, err error) {
	args, err := Decode(e.step)
	if err != nil {
		return false, err
	}
	writing := context.WithoutCancel(ctx)
	if e.step.BestEffort {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, e.Limit(cmp.Or(e.step.Patience, bestEffortLimit)))
		defer cancel()
		writing = ctx
	}
	if task, ok := args.(Task); ok {
		if err := e.intend(); err != nil {
			return false, err
		}
		err = task.Run(ctx, e)
		return !errors.Is(err, ErrRefused), err
	}
	change, _ := args.(Change)
	deadline := time.Now().Add(e.Limit(againLimit))
	for pause := 8 * firstPause; ; pause = min(2*pause, 5*time.Second) {
		changed, err = e.attempt(ctx, writing, change)
		if !errors.Is(err, ErrAgain) || time.Now().After(deadline) {
			return changed, err
		}
		if err := Pause(ctx, pause); err != nil {
			return false, err
		}
	}
}

func (e *Env) attempt(ctx, writing context.Context, change Change) (changed bool, err error) {
	precheck := change.Done
	if p, ok := change.(Prechecker); ok {
		precheck = p.Precheck
	}
	done, err := precheck(ctx, e)
	if err != nil {
		return false, err
	}
	verifier, verifies := change.(Verifier)
	if done {
		if e.Resumed {
			err = e.finish(writing, change)
		}
		if verifies && err == nil {
			err = verifier.Verify(ctx, e)
		}
		return e.Resumed, err
	}
	if err := ctx.Err(); err != nil { // before the intent, or a rollback would take the step for begun
		return false, err
	}
	if err := e.intend(); err != nil {
		return false, err
	}

	sent := change.Do(writing, e)
	isDone := func(ctx context.Context) (bool, error) { return change.Done(ctx, e) }
	switch {
	case sent == nil:
	case errors.Is(sent, ErrRefused), errors.Is(sent, ErrAgain):
		return false, sent
	case unknown(sent):
		if err := e.Until(ctx, verifyLimit, "it to show", isDone); err != nil {
			return true, text.Fail(ErrUnknown, "%w, and it has not shown since; look again later with `warren resume`", sent)
		}
	default:
		// A failure is no more proof than a success is.
		if done, err := isDone(ctx); err != nil || !done {
			return true, sent
		}
	}
	if sent != nil {
		if err := e.finish(writing, change); err != nil {
			return true, err
		}
	}
	if verifies {
		return true, verifier.Verify(ctx, e)
	}
	if done, err := isDone(writing); done && err == nil {
		return true, nil
	}
	return true, e.Until(ctx, verifyLimit, "the broker to show the change that it accepted", isDone)
}

func (e *Env) finish(ctx context.Context, change Change) error {
	finisher, ok := change.(Finisher)
	if !ok {
		return nil
	}
	if err := e.intend(); err != nil {
		return err
	}
	return finisher.Finish(ctx, e)
}

func (e *Env) intend() error { return e.run.Record(e.event(plan.StepStarted, e.step.Summary)) }

func unknown(err error) bool {
	return errors.Is(err, ErrUnknown) || errors.Is(err, broker.ErrOutcomeUnknown) || errors.Is(err, nodecmd.ErrCutOff)
}

// Stopped reports whether err only says that the run was told to stop.
func Stopped(ctx context.Context, err error) bool {
	return ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx)))
}
