package dr

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// draft is a plan in the making, which all the parts of an action add to.
type draft struct {
	plan.Plan
	guard guard
	// asideQueues are those in which the plan leaves what may be a message's only copy.
	asideQueues map[*site][]string
	// copiedBindings are those that it makes after the primary's.
	copiedBindings []cluster.Binding
	copies         plannedCopies
	// omits tells the bindings that a watcher's plan does not make. It is nil in a person's.
	omits func(on *site, b cluster.Binding) bool
}

func (d *draft) byWatcher() bool { return d.omits != nil }

// optionalForWatcher lets a watcher's run go on if one of these steps fails, since it has other things to keep in step.
func (d *draft) optionalForWatcher(steps ...plan.Step) []plan.Step {
	if d.byWatcher() {
		return slice.Map(steps, plan.Step.Optional)
	}
	return steps
}

// stage appends a stage, and returns the function that adds a lane to it. What stays empty is left out.
func (d *draft) stage(title string, args ...any) func(subject string, steps ...plan.Step) {
	i := len(d.Stages)
	d.Stages = append(d.Stages, plan.Stage{Title: fmt.Sprintf(title, args...)})
	return func(subject string, steps ...plan.Step) {
		if len(steps) > 0 {
			d.Stages[i].Lanes = append(d.Stages[i].Lanes, plan.Lane{Subject: subject, Steps: steps})
		}
	}
}

func (d *draft) then(title string, steps ...plan.Step) { d.Then(title, d.guard.Vhost, steps...) }

// single appends a stage of one step.
func (d *draft) single(step plan.Step) { d.then(step.Summary, step) }

// insertSingle is single, after the first so many stages.
func (d *draft) insertSingle(after int, step plan.Step) {
	lanes := []plan.Lane{{Subject: d.guard.Vhost, Steps: []plan.Step{step}}}
	d.Stages = slices.Insert(d.Stages, after, plan.Stage{Title: step.Summary, Limit: 1, Lanes: lanes})
}

func (d *draft) change(queue cluster.QueueID, before, after string) {
	d.Change(queue.String(), before, after)
}

// flag adds a check about objects, if there are any. Its summary ends with their number and the noun.
func (d *draft) flag(verdict plan.Verdict, id string, found objects, noun, remedy, format string, args ...any) {
	summary := fmt.Sprintf(format, args...) + ": " + text.Count(len(found), noun)
	d.Flag(plan.Check{ID: id, Verdict: verdict, Remedy: remedy, Summary: summary}, found)
}

// warnOf is flag for a warning that begins with the number of objects, and goes on as one or as many.
func (d *draft) warnOf(id string, found objects, noun, remedy, one, many, rest string) {
	summary := text.CountVerb(len(found), noun, one, many) + " " + rest
	d.Flag(plan.Check{ID: id, Verdict: plan.Warn, Remedy: remedy, Summary: summary}, found)
}

// refuseAny is a block about objects, if there are any, that nobody can accept.
func (d *draft) refuseAny(id string, found objects, remedy, format string, args ...any) {
	summary := fmt.Sprintf(format, args...)
	d.Flag(plan.Check{ID: id, Verdict: plan.Block, Final: true, Remedy: remedy, Summary: summary}, found)
}

// copyBindings makes copies of the primary's bindings, which the plan checks to be exact.
func (d *draft) copyBindings(on *site, bindings []cluster.Binding) []plan.Step {
	d.copiedBindings = append(d.copiedBindings, bindings...)
	bindings = slice.Filter(bindings, func(b cluster.Binding) bool { return !d.byWatcher() || !d.omits(on, b) })
	for _, b := range bindings {
		if on.role == plan.Standby {
			d.makes(b)
		}
	}
	return d.optionalForWatcher(steps.BindAll(on.role, bindings)...)
}

func (d *draft) move(from *site, queue string, to *site, target string) plan.Step {
	there := target
	if to != from {
		there = to.Context
	}
	args := moveQueue{guard: d.guard, From: from.id(queue), To: to.id(target), ToRole: to.role}
	return from.step(args, "Move the messages of %s to %s", queue, there)
}

// discard deletes a queue of warren's that holds only copies.
func (d *draft) discard(on *site, queue string) plan.Step {
	return on.step(d.guard.discard(queue), "Delete %s", queue)
}

// discardUndoably is discard with a way back, to an empty queue with these bindings.
func (d *draft) discardUndoably(on *site, queue string, bindings ...cluster.Binding) plan.Step {
	declare := []plan.Step{steps.DeclareQueue(on.role, on.ownQueue(queue))}
	return d.discard(on, queue).UndoneBy(append(declare, steps.BindAll(on.role, bindings)...)...)
}

// objects are what a check is about.
type objects []plan.Object

func (o *objects) about(id cluster.QueueID, format string, args ...any) {
	*o = append(*o, plan.About(id, format, args...))
}

// add is about for a user or a node, which is in no vhost.
func (o *objects) add(name, format string, args ...any) {
	o.about(cluster.QueueID{Name: name}, format, args...)
}

func messages(n cluster.Opt[int64]) string { return cluster.Amount(n, "message") }
