package dr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// syncPlan is the plan of `dr protect` as a watcher runs it. Nobody is there to
// accept a block, so the plan leaves out what the block is about, and does the rest.
type syncPlan struct {
	plan.Plan
	// added are the new queues that it protects.
	added []string
	// leftOut are the checks for which it does less than a person's plan would.
	leftOut []plan.Check
}

// passable are the blocks about a protected queue that a plan can go on beside, once it omits some bindings.
var passable = []string{
	"binding-arguments", "exchange-differs", "queue-differs", steps.CheckHashRing,
	"no-bindings", "tap-would-take", "tap-would-reject",
}

const (
	checkChangeUnfinished = "change-unfinished"
	checkOutdated         = "pair-outdated"
)

// planSync keeps the standby in step, and protects those of the newcomers that a pattern covers.
func planSync(o plan.Observation, vhost string, newcomers []string, copyUsers bool) (u syncPlan, err error) {
	left := omissions{map[string]bool{}, map[string]bool{}, map[string]bool{}}
	var p *protection
	for again := true; again; again = left.extend(p, &u) {
		p = newProtection(o, vhost, protectOptions{CopyUsers: copyUsers})
		p.Title = fmt.Sprintf("Keep %s in step with %s", p.standby, p.primary)
		p.omits = left.omits(p.primary)
		if err := p.keepInStep(slice.Filter(newcomers, func(name string) bool { return !left.queues[name] })); err != nil {
			return u, err
		}
		steps.CheckCopies(&p.Plan, p.copiedBindings)
		p.copiedBindings = nil
	}
	for i, check := range p.Checks {
		passed := check.Verdict == plan.Block && slices.Contains(passable, check.ID)
		if passed {
			p.Checks[i].Verdict, p.Checks[i].Final = plan.Warn, false
		}
		if passed || slices.Contains([]string{checkUserNotCopied, checkChangeUnfinished, checkOutdated}, check.ID) {
			u.leftOut = append(u.leftOut, check)
		}
	}
	if u.Plan, u.added = p.done(), p.added; len(p.added) > 0 {
		u.Title = fmt.Sprintf("Protect %s of %s on %s", text.Count(len(p.added), "new queue"), p.primary, p.standby)
	}
	if _, begun := p.unfinished(); !begun {
		first := p.standby.step(undisturbed{p.guard}, "See that nobody else is changing the pair")
		for _, stage := range u.Stages {
			for i, lane := range stage.Lanes {
				stage.Lanes[i].Steps = slices.Insert(lane.Steps, 0, first)
			}
		}
	}
	return u, nil
}

func (p *protection) keepInStep(newcomers []string) error {
	if p.record.Phase != Protected {
		p.Refuse("not-protected", "see `warren dr status`", "%s is not the standby of %s now", p.standby, p.primary)
		return nil
	}
	if !p.possible() || p.Blocked() {
		return nil
	}
	if !p.standby.HasVhost(p.vhost) {
		p.Refuse("standby-forgot", "build it again with `warren dr protect`, or end the pair with `warren dr unprotect`",
			"Somebody has deleted the vhost on %s", p.standby)
		return nil
	}
	taps := p.taps(p.primary)
	if change, begun := p.unfinished(); begun {
		p.Warn(checkChangeUnfinished, "finish it with `warren resume`, undo it with `warren rollback`, or run it again",
			"%s began %q, which has not finished. Until it has, taps only lose the bindings that their queues have lost",
			change.By, change.Title)
		lane := p.stage("Unbind the taps on %s", p.primary) // no run wants these kept
		for _, queue := range p.record.names(Copy) {
			lane(queue, steps.UnbindAll(plan.Primary, taps.stray(queue, tapName(queue)))...)
		}
		return nil
	}
	if p.record.Version < recordVersion { // to write its record would lock the earlier warren out
		p.Warn(checkOutdated, "`warren dr protect` brings it up to date",
			"An earlier warren made this pair, so only the taps' bindings are kept in step")
		taps.create(&p.record)
		taps.checkPolicies(p.record.names(Copy), p.primary.Policies, plan.Warn)
		return nil
	}
	for _, name := range slice.Filter(p.newcomers(), func(name string) bool { return slices.Contains(newcomers, name) }) {
		p.add(name, p.next.modeFor(name))
	}
	return p.build()
}

// newcomers are the queues that a pattern covers, and that could be protected and are not.
func (p *pair) newcomers() (names []string) {
	links, entries := p.linksByQueue(), p.record.byName()
	for _, q := range p.primary.queues() {
		_, known := entries[q.Name]
		// The queues of warren's other jobs come and go with those.
		if !known && !strings.HasPrefix(q.Name, cluster.RecordPrefix) && unprotectable(q, links[q.Name]) == "" &&
			p.record.modeFor(q.Name) != "" && !p.primary.beingRedeclared(q.Name) {
			names = append(names, q.Name)
		}
	}
	return names
}

// omissions are the new queues that stay unprotected, the taps that get
// no new binding, and the exchanges that get none on the standby.
type omissions struct{ queues, taps, exchanges map[string]bool }

func (left omissions) omits(primary *site) func(*site, cluster.Binding) bool {
	listed := map[string]bool{}
	for _, e := range primary.Exchanges {
		listed[e.Name] = listed[e.Name] || e.Vhost == primary.vhost
	}
	return func(on *site, b cluster.Binding) bool {
		switch {
		// An exchange that is newer than its listing may be one from which a tap would take messages.
		case !listed[b.Source], b.ExactArguments().Lost != "":
			return true
		case on.role == plan.Primary:
			return left.taps[b.Destination]
		}
		return left.exchanges[b.Source] || b.DestinationType == cluster.ToExchange && left.exchanges[b.Destination]
	}
}

// extend adds what the blocks of a draft are about, and reports whether that is anything new.
func (left omissions) extend(p *protection, u *syncPlan) (grown bool) {
	add := func(to map[string]bool, name string) { grown, to[name] = grown || !to[name], true }
	for _, check := range p.Blocks() {
		ofExchanges := check.ID == "exchange-differs" || check.ID == steps.CheckHashRing
		var refused objects
		for _, name := range p.added {
			needs := []string{name, tapName(name), heldName(name)}
			if ofExchanges {
				needs = slice.Map(p.primary.bindings.of(name), func(b cluster.Binding) string { return b.Source })
			}
			i := slices.IndexFunc(check.Objects, func(o plan.Object) bool { return slices.Contains(needs, o.Name) })
			if i >= 0 {
				add(left.queues, name)
				refused.about(p.primary.id(name), "%s", check.Objects[i].Detail)
			}
		}
		if len(refused) > 0 {
			check.Summary, check.Objects = "Not protected. "+check.Summary, refused
			u.leftOut = append(u.leftOut, check)
			continue
		}
		for _, o := range check.Objects {
			if ofExchanges {
				add(left.exchanges, o.Name)
			} else if check.ID == "tap-would-reject" {
				add(left.taps, o.Name)
			}
		}
	}
	return grown
}

// leavesLink reports whether a watcher leaves a queue's link as it is. It makes those that a
// pattern or a held queue calls for; one that is down or was deleted is for a person to judge.
func (p *protection) leavesLink(l link, entry protected) bool {
	return p.byWatcher() && (l.Name != "" || !entry.Held && p.next.modeFor(entry.Name) == "")
}
