package dr

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
)

// AsideKind says what a queue of messages that were set aside holds.
type AsideKind string

const (
	OldCopy     AsideKind = "copy"        // the standby's copy at a switchover
	Stale       AsideKind = "stale"       // the old primary's backlog, probably processed since
	Undelivered AsideKind = "undelivered" // what never reached the standby
	Processed   AsideKind = "processed"   // the copies that a watcher has found processed, of all queues
)

func (k AsideKind) meaning() string {
	switch k {
	case OldCopy:
		return "the copy from before a switchover, which can be deleted"
	case Processed:
		return "copies of what was processed before a change of roles, which can be deleted"
	case Stale:
		return "the old primary's backlog, probably processed since"
	}
	return "they never reached the other cluster; replay them with `warren move` if they are still needed"
}

var asidePattern = regexp.MustCompile(`^warren\.dr\.(copy|stale|undelivered|processed)\.(\d+)(?:\.|$)`)

// asideOf reads the name of a queue that was set aside. The kind of any other is empty.
func asideOf(name string) (kind AsideKind, serial int) {
	if m := asidePattern.FindStringSubmatch(name); m != nil {
		serial, _ = strconv.Atoi(m[2])
		kind = AsideKind(m[1])
	}
	return kind, serial
}

func isAside(name string) bool { return asidePattern.MatchString(name) }

func asideName(kind AsideKind, serial int, queue string) string {
	return fitName(fmt.Sprintf("%s%s.%d.%s", prefix, kind, serial, queue))
}

// setAside empties from into a queue that is named after queue.
func (d *draft) setAside(on *site, kind AsideKind, serial int, from, queue string) plan.Step {
	to := asideName(kind, serial, queue)
	args := setAside{guard: d.guard, From: from, To: to}
	if kind != OldCopy { // that needs no decision, and a note for each queue would bury the endpoints
		args.Tell, d.asideQueues[on] = kind.meaning(), append(d.asideQueues[on], to)
	}
	back := moveQueue{guard: d.guard, From: on.id(to), To: on.id(from), ToRole: on.role}
	return on.step(args, "Set the messages of %s aside in %s", from, to).
		UndoneBy(on.step(back, "Put the messages of %s back", to))
}

// showAside lists among the plan's changes what setAside will take.
func (d *draft) showAside(on *site, kind AsideKind, serial int, from, queue string) {
	if n := on.depth(on.id(from)); n.Value > 0 {
		d.change(on.id(from), fmt.Sprintf("%s, %s", messages(n), kind), asideName(kind, serial, queue))
	}
}

// checkAside blocks where an operator policy would expire or drop what the plan sets aside.
func (d *draft) checkAside(on *site) {
	if !slices.ContainsFunc(on.policiesExcept(), func(p cluster.Policy) bool { return p.Operator }) {
		return
	}
	var harmed objects
	for _, name := range d.asideQueues[on] {
		if _, threat := steps.WithShelter(on.Snapshot, on.id(name)); threat != "" {
			harmed.about(on.id(name), "%s", threat)
		}
	}
	d.flagDropping(on, harmed)
}

func (d *draft) flagDropping(on *site, queues objects) {
	d.flag(plan.Block, "policy-would-drop", queues, "queue",
		on.AskProvider("keep that policy's pattern from matching these queues"),
		"A policy that outranks warren's would expire or drop messages that %s must keep", on)
}
