package dr

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	// syncPatience is how long a look waits for its run. One that takes longer goes on behind the next looks.
	syncPatience = 2 * time.Second
	// A plan that has not helped is run again after a pause that doubles, since each run is a file in the journal.
	firstRetry, lastRetry = 2 * time.Second, 10 * time.Minute
	// usualRun is how long a run may take before it is news: a person's that
	// holds the watcher off, or the watcher's own, with the states that it passes through.
	usualRun = 20 * time.Second
	// usualGap is how long a client may take from declaring a queue to binding it.
	usualGap = time.Second
	// newcomersARun keeps a run short, since the taps wait for it.
	newcomersARun = 20
)

// syncer has a watcher keep each standby in step. It plans from the reading that the status
// was made of, so that a look at a pair which is in step costs no request and no run.
type syncer struct {
	run       func(context.Context, plan.Request) (plan.Result, error)
	copyUsers bool
	vhosts    map[string]*syncState
	running   sync.WaitGroup
}

type syncState struct {
	// ended gets the outcome of the run that is under way. It is nil without one.
	ended chan syncOutcome
	// tried is the last plan that protected nothing new, as text.
	tried string
	retry backoff
	// refused are the new queues that a run has failed to protect.
	refused map[string]backoff
	// left has since when each matter has been left out, or the zero time once that is told.
	left map[string]time.Time
	// failures are those that were told since all was last in step.
	failures []string
	// mending is since when each look has found a run to be due or under way.
	mending time.Time
}

type syncOutcome struct {
	syncPlan
	result plan.Result
	err    error
}

type backoff struct {
	pause time.Duration
	until time.Time
}

func (b backoff) longer(now time.Time) backoff {
	pause := min(max(2*b.pause, firstRetry), lastRetry)
	return backoff{pause, now.Add(pause)}
}

// look gives what there is to tell. mending is true where its run changes what s says, so that s is no news.
func (y *syncer) look(ctx context.Context, s Status) (events []event, mending bool) {
	if y.vhosts[s.Vhost] == nil {
		y.vhosts[s.Vhost] = &syncState{refused: map[string]backoff{}, left: map[string]time.Time{}}
	}
	state, patience := y.vhosts[s.Vhost], time.Duration(0)
	able := s.Phase == Protected && s.Primary.Reachable && s.Standby.Reachable
	if state.ended == nil && able {
		var next *syncPlan
		if next, events = state.choose(s, y.copyUsers, time.Now()); next != nil {
			state.ended, patience = y.start(ctx, s, *next), syncPatience
		}
	}
	outcome, ended := receive(state.ended, patience)
	if mending = state.ended != nil; ended {
		state.ended, mending = nil, outcome.result.Outcome == plan.Done
		if ctx.Err() == nil {
			events = append(events, state.conclude(outcome, s, time.Now())...)
		}
	}
	state.mending = cmp.Or(state.mending, time.Now())
	if mending = mending && able && time.Since(state.mending) < usualRun; !mending {
		state.mending = time.Time{}
	}
	for i := range events {
		events[i].Vhost = s.Vhost
	}
	return events, mending
}

func receive(from chan syncOutcome, patience time.Duration) (outcome syncOutcome, ok bool) {
	if len(from) > 0 {
		return <-from, true
	}
	select {
	case outcome = <-from:
		return outcome, true
	case <-time.After(patience):
		return outcome, false
	}
}

func (y *syncer) start(ctx context.Context, s Status, u syncPlan) chan syncOutcome {
	request := pairName{primary: s.Primary.Target, standby: s.Standby.Target}.request("dr protect", s.Vhost)
	if request = command.With(request, "as-watcher", "true"); y.copyUsers {
		request = command.With(request, "copy-users", "true")
	}
	if len(u.added) > 0 {
		request.Args["queue"] = u.added
	}
	ended := make(chan syncOutcome, 1)
	y.running.Go(func() {
		result, err := y.run(ctx, request)
		ended <- syncOutcome{u, result, err}
	})
	return ended
}

// choose gives the plan that is due, if any. New queues have runs of their own, since some
// blocks show only to a run, and those must not hold up the queues that are protected.
func (state *syncState) choose(s Status, copyUsers bool, now time.Time) (next *syncPlan, events []event) {
	o := s.observed
	o.Now = time.Time{} // so that the same drift gives the same plan
	planFor := func(newcomers []string) syncPlan {
		u, err := planSync(o, s.Vhost, newcomers, copyUsers)
		if err != nil {
			u.Refuse("bad-record", "run `warren dr protect`", "%s", text.Error(err))
		}
		for _, side := range o.Sides {
			if side.ReadOnly && u.StepCount() > 0 && !u.Blocked() {
				u.Refuse("read-only", "run `warren dr protect`, or a watcher that may write",
					"%s is open in read-only mode", side.Context)
			}
		}
		return u
	}
	usual := planFor(nil)
	whole := usual
	if newcomers := newPair(o, s.Vhost).newcomers(); len(newcomers) > 0 && !usual.Blocked() {
		whole = planFor(newcomers)
	}
	if slices.ContainsFunc(whole.Blocks(), func(c plan.Check) bool { return c.Transient }) {
		return nil, nil // the status says what could not be read
	}
	events = state.untold(slices.Concat(whole.Blocks(), whole.leftOut), now)

	if tried := encoded(usual.Stages); tried != state.tried {
		state.tried, state.retry = tried, backoff{}
	}
	switch {
	case usual.Blocked():
		return nil, events
	case usual.StepCount() > 0 && !now.Before(state.retry.until):
		return &usual, events
	case usual.StepCount() == 0 && len(whole.added) == 0:
		state.failures = nil
	}
	fresh := slice.Filter(whole.added, func(name string) bool { return state.refused[name] == backoff{} })
	due := slice.Filter(whole.added, func(name string) bool { return !now.Before(state.refused[name].until) })
	if len(fresh) == 0 { // one at a time, to tell those that are refused from those that were only beside them
		fresh = due[:min(len(due), 1)]
	}
	if len(fresh) > 0 && !whole.Blocked() {
		next = new(planFor(fresh[:min(len(fresh), newcomersARun)]))
	}
	return next, events
}

// untold has an event for each check that is about something new, once that has lasted.
func (state *syncState) untold(checks []plan.Check, now time.Time) (events []event) {
	standing, whole := map[string]bool{}, true
	for _, check := range checks {
		matters, grace, news := []string{check.ID}, usualGap, false
		for _, o := range check.Objects {
			matters = append(matters, check.ID+" "+o.Name)
		}
		if check.ID == checkChangeUnfinished {
			grace, whole = usualRun, false
		}
		for _, matter := range matters {
			switch since, seen := state.left[matter]; {
			case !seen:
				state.left[matter] = now
			case !since.IsZero() && now.Sub(since) >= grace:
				state.left[matter], news = time.Time{}, true
			}
			standing[matter] = true
		}
		if news {
			events = append(events, event{State: "sync-skipped", Summary: skipped(check)})
		}
	}
	// While a person's run holds the plan off, it shows no other matter.
	maps.DeleteFunc(state.left, func(matter string, _ time.Time) bool { return whole && !standing[matter] })
	return events
}

func skipped(check plan.Check) string {
	said := check.Summary
	if len(check.Objects) > 0 {
		first := check.Objects[0]
		said += " (" + strings.TrimSuffix(first.Name+": "+first.Detail, ": ")
		if others := slice.Map(check.Objects[1:], func(o plan.Object) string { return o.Name }); len(others) > 0 {
			said += "; also " + text.List(others, 4)
		}
		said += ")"
	}
	if check.Remedy != "" {
		said += ". Remedy: " + check.Remedy
	}
	return said
}

// conclude words what a run has done, and what it has failed at unless that was told before.
func (state *syncState) conclude(out syncOutcome, s Status, now time.Time) (events []event) {
	done, run := out.err == nil && out.result.Outcome == plan.Done, ""
	if out.result.Run != "" {
		run = " (run " + out.result.Run + ")"
	}
	if len(out.added) == 0 {
		state.retry = state.retry.longer(now) // for as long as the same plan comes up
	}
	for _, name := range out.added {
		if state.refused[name] = state.refused[name].longer(now); done && run != "" {
			delete(state.refused, name)
		}
	}
	changes, failures := out.changes()
	did := "Kept " + s.Standby.Name + " in step: " + inBrief(changes)
	aim := fmt.Sprintf("keep %s in step with %s", s.Standby.Name, s.Primary.Name)
	if names := text.List(out.added, 5); len(out.added) > 0 {
		did, aim = "Protected "+names+" on "+s.Standby.Name, "protect "+names
	}
	if !done {
		failures = []string{"Could not " + aim + ". " + text.Error(out.err) + out.result.Summary}
	} else if run != "" && (len(changes) > 0 || len(failures) == 0) {
		events = append(events, event{State: "synced", Summary: did + run})
	}
	failures = slice.Filter(failures, func(said string) bool { return !slices.Contains(state.failures, said) })
	if state.failures = append(state.failures, failures...); len(failures) > 0 {
		events = append(events, event{State: "sync-failed", Summary: inBrief(failures) + ". It will be tried again" + run})
	}
	return events
}

// changes words the steps of a run that went on to its end, without the bookkeeping.
func (out syncOutcome) changes() (made, failed []string) {
	bookkeeping := []string{undisturbed{}.Kind(), noteMade{}.Kind(), stampTaps{}.Kind(), putRecord{}.Kind()}
	seen := map[string]bool{}
	for step := range out.Steps() {
		said := text.LowerFirst(step.Summary)
		warning := func(note string) bool { return strings.HasPrefix(note, "Could not "+said+": ") }
		if i := slices.IndexFunc(out.result.Notes, warning); i >= 0 {
			failed = append(failed, out.result.Notes[i])
		} else if !slices.Contains(bookkeeping, step.Kind) && !seen[said] {
			made, seen[said] = append(made, said), true
		}
	}
	return made, failed
}

func inBrief(parts []string) string {
	const most = 4
	if len(parts) > most {
		parts = append(parts[:most:most], "and "+text.Number(len(parts)-most)+" more")
	}
	return cmp.Or(strings.Join(parts, "; "), "record the pair as it is now")
}
