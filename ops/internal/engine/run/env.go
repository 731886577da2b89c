package run

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Env is what one step may use. Its Conn is the step's own cluster.
type Env struct {
	*Conn
	RunID    string
	Operator string
	Plan     *plan.Plan
	// Resumed is true when an earlier attempt at this step began and did not end well.
	Resumed bool

	run     *execution
	step    plan.Step
	subject string
}

// MayBeHalfDone is true when an earlier attempt at this step, or the step that it undoes, began and did not end well.
func (e *Env) MayBeHalfDone() bool { return e.Resumed || e.step.UndoesUnfinished }

// Role is the step's own cluster in the plan.
func (e *Env) Role() plan.Role { return e.step.Role }

// Cluster takes no role for the step's own.
func (e *Env) Cluster(role plan.Role) *Conn { return e.run.clusters[cmp.Or(role, e.step.Role)] }

// Progress shows what the step is doing or waiting for. It is cheap, and not journaled.
func (e *Env) Progress(doing string, progress plan.Progress) {
	event := e.event(plan.Progressed, doing)
	if progress != (plan.Progress{}) {
		event.Progress = &progress
	}
	e.run.Publish(event)
}

// Note tells the operator something that belongs in the result.
func (e *Env) Note(format string, args ...any) {
	e.run.Note(e.event(plan.Noted, fmt.Sprintf(format, args...)))
}

// Warn is Note for something that fell short.
func (e *Env) Warn(format string, args ...any) {
	e.run.Note(e.event(plan.Warned, fmt.Sprintf(format, args...)))
}

// Conclude sums the run up in place of "Done and verified", where that would say too much.
func (e *Env) Conclude(format string, args ...any) {
	e.run.mu.Lock()
	defer e.run.mu.Unlock()
	e.run.conclusion = fmt.Sprintf(format, args...)
}

// Count adds n to one of the result's totals.
func (e *Env) Count(name string, n int64) {
	e.run.mu.Lock()
	defer e.run.mu.Unlock()
	e.run.counts[name] += n
}

// Reached names, for the result, the queues that took a published message.
func (e *Env) Reached(queues []string) {
	e.run.mu.Lock()
	defer e.run.mu.Unlock()
	e.run.reached = append(e.run.reached, queues...)
}

// Account enters what the step did with a queue's messages in the run's account, and fails if any is missing.
func (e *Env) Account(entry plan.Entry) error {
	entry.Cluster = cmp.Or(entry.Cluster, e.Access.Name)
	event := e.event(plan.Accounted, entry.QueueID.String()+": "+entry.Tally.String())
	event.Data, _ = json.Marshal(entry) // plain data
	e.run.enter(entry)
	if err := e.run.Record(event); err != nil || entry.Missing == 0 {
		return err
	}
	return text.Fail(ErrMissing, "%s", (&plan.Account{Tally: entry.Tally, Queues: []plan.Entry{entry}}).Shortfall())
}

// Do carries out a step that the plan could not list, such as one for a binding that was added since.
func (e *Env) Do(ctx context.Context, step plan.Step) error {
	step.ID = e.step.ID
	_, err := e.run.env(e.subject, step).execute(ctx)
	return err
}

// Save journals what the step will need if it is resumed, such as a node's uptime before a restart.
func (e *Env) Save(value any) error {
	event := e.event(plan.Saved, "")
	var err error
	if event.Data, err = json.Marshal(value); err != nil {
		return err
	}
	return e.run.Record(event)
}

// Load reads what an earlier attempt at this step saved, and reports whether there was anything.
func (e *Env) Load(into any) bool {
	saved := e.run.past[e.step.ID].Saved
	return saved != nil && json.Unmarshal(saved, into) == nil
}

// Shared returns the one value of type T that all steps of the run share under key, making it first if need be.
func Shared[T any](e *Env, key string, create func() T) T {
	e.run.mu.Lock()
	defer e.run.mu.Unlock()
	if _, ok := e.run.shared[key]; !ok {
		e.run.shared[key] = create()
	}
	value, _ := e.run.shared[key].(T)
	return value
}

// Limit shortens a time limit to the operator's bound on all waits, if there is one.
func (e *Env) Limit(limit time.Duration) time.Duration {
	if bound := e.run.WaitLimit; bound > 0 {
		return min(limit, bound)
	}
	return limit
}

const (
	firstPause = 10 * time.Millisecond
	lastPause  = time.Second
)

// Condition is something that a step waits for.
type Condition = func(context.Context) (bool, error)

// Until polls met until it is true. Errors from it do not end the wait, unless
// they are ErrRefused: brokers stumble while nodes come and go. After limit it
// fails with ErrTimedOut; what completes "waiting for".
func (e *Env) Until(ctx context.Context, limit time.Duration, what string, met Condition) error {
	limit = e.Limit(limit)
	started := time.Now()
	for pause := firstPause; ; pause = min(2*pause, lastPause) {
		ok, err := met(ctx)
		switch {
		case ok && err == nil:
			return nil
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, ErrRefused):
			return err
		case time.Since(started) >= limit && err != nil:
			return text.Fail(ErrTimedOut, "gave up after %s of waiting for %s: %w", text.Duration(limit), what, err)
		case time.Since(started) >= limit:
			return text.Fail(ErrTimedOut, "gave up after %s of waiting for %s", text.Duration(limit), what)
		}
		if err := Pause(ctx, pause); err != nil {
			return err
		}
	}
}

func Pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

func (e *Env) event(kind plan.EventKind, said string) plan.Event {
	return NewEvent(kind, e.step.ID, e.subject, said)
}
