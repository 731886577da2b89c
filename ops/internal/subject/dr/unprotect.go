package dr

import (
	"context"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type unprotectRequest struct {
	pairRequest
	which queueSelection
}

func (r *unprotectRequest) Params() []command.Param {
	return append(r.which.params(), r.pairRequest.Params()...)
}

func (r *unprotectRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	return r.observePlanned(ctx, c, r.which.Queues...)
}

// unprotection plans the end of protection for the queues that it has dropped from the next record.
type unprotection struct {
	*planner
	next    pairRecord
	dropped []protected
	// reached are the sites that the plan changes.
	reached []*site
}

// Plan ends the protection of some queues, or with an empty selection of all.
// A cluster that does not answer is left for a later run, so that a lost standby cannot leave taps filling.
func (r *unprotectRequest) Plan(o plan.Observation) (plan.Plan, error) {
	p := &unprotection{planner: newPlanner(o, r.vhost)}
	p.Title = fmt.Sprintf("Stop protecting queues of %s on %s", p.primary, p.standby)
	p.reached = slice.Filter(p.sites(), func(s *site) bool { return s == p.primary || s.Reachable() || !r.which.empty() })
	if !p.require(plannedParts, p.reached...) || !p.checkNotSwitching() {
		return p.done(), nil
	}
	p.next, p.exclusive = p.records.next(p.record.Phase), true
	err := p.drop(r.which)
	if err == nil && (len(p.dropped) > 0 || r.which.empty() && p.record.Version > 0) {
		p.build()
	} else if err == nil && !(slices.Equal(p.next.Patterns, p.record.Patterns) &&
		slices.Equal(p.next.Excluded, p.record.Excluded)) {
		p.records.writeBoth("Record the pair on both clusters", p.next)
	}
	p.explainPatterns()
	for _, l := range p.links {
		if !l.managed() {
			p.Note("The shovel %s is not warren's, and stays.", l.Name)
		}
	}
	return p.done(), err
}

// drop takes the selected queues out. To name one that is not protected is no error while it exists.
func (p *unprotection) drop(which queueSelection) error {
	for _, name := range which.Queues {
		if _, err := p.primary.FindQueue(p.primary.id(name)); err != nil && !p.next.has(name) {
			return err
		}
	}
	matched, err := which.matching(p.next.names())
	chosen := slices.Concat(matched, which.Queues)
	goes := func(q protected) bool { return which.empty() || slices.Contains(chosen, q.Name) }
	p.dropped = slice.Filter(p.next.Queues, goes)
	p.next.Queues = slices.DeleteFunc(p.next.Queues, goes)
	if p.next.forget(which.Pattern); len(p.next.Queues) == 0 {
		p.next.Patterns = nil // with the pair
	}
	p.next.exclude(chosen)
	return err
}

func (p *unprotection) explainPatterns() {
	for _, pattern := range p.record.Patterns {
		if !slices.Contains(p.next.Patterns, pattern) {
			p.Note("A watcher no longer protects new queues that match %s.", pattern.Source)
		}
	}
	fresh := slice.Filter(p.next.Excluded, func(name string) bool { return !slices.Contains(p.record.Excluded, name) })
	if len(fresh) > 0 {
		p.Note("A watcher leaves %s unprotected, though a pattern matches, until `warren dr protect` selects %s again.",
			text.List(fresh, 3), text.Agree(len(fresh), "it", "them"))
	}
}

func (p *unprotection) build() {
	p.Title = fmt.Sprintf("Stop protecting %s of %s on %s", text.Count(len(p.dropped), "queue"), p.primary, p.standby)
	p.WayBack = "warren dr protect"
	if p.checkOwnRights(p.reached...); p.record.Phase == Promoted {
		p.checkDelivered()
		p.Note("%s was the primary before, and stays fenced; `warren dr unfence` lifts that.", p.standby)
	}
	p.unlink()
	p.removeBounds()
	if len(p.next.Queues) > 0 {
		p.records.writeBoth("Record the pair on both clusters", p.next)
	} else {
		p.forgetPair()
	}
	if !p.standby.Reachable() {
		p.Warn("standby-unreachable", "run this again when it answers",
			"%s does not answer, so its links, its fence and any messages that were moved there stay", p.standby)
	}
}

// unlink removes the links and taps, and brings back what was moved.
func (p *unprotection) unlink() {
	there, links, buffers := p.standby, p.linksByQueue(), p.buffers(p.standby)
	copied := (&pairRecord{Queues: p.dropped}).names(Copy)
	restamp := len(copied) > 0 && p.record.Phase == Protected
	var returning []string
	lane := p.stage("Remove the links and taps")
	for _, q := range p.dropped {
		var first, last []plan.Step
		for _, s := range p.reached { // after a failover the taps are on the standby
			if s.hasQueue(tapName(q.Name)) {
				unbind, remove := p.taps(s).retire(p.next.Serial, tapName(q.Name))
				first, last = append(first, unbind...), append(last, remove...)
			}
		}
		if l := links[q.Name]; l.managed() {
			first = append(first, p.shovels(there).unlink(l, q.Mode == Copy))
		}
		if there.Reachable() {
			first = append(first, buffers.deleteExchange(buffers.linkExchange(q))...)
		}
		after := "unprotected"
		if q.Mode == Move && p.record.Phase == Protected && there.Reachable() && p.primary.hasQueue(q.Name) {
			for _, from := range slice.Filter(slices.Compact([]string{q.Name, q.destination()}), there.hasQueue) {
				last = append(last, p.move(there, from, p.primary, q.Name))
			}
			last, returning = append(last, there.deleteEmpty(heldName(q.Name))...), append(returning, q.Name)
			after += ", with its messages back on " + p.primary.Context
		} else if n := there.depth(there.id(q.destination())); n.Value > 0 {
			after += fmt.Sprintf("; %s stay in %s on %s", messages(n), q.destination(), there)
		}
		changes := append(first, last...)
		// What the queues get while unprotected is a backlog to the taps that a rollback restores.
		// The taps share one record, so one step stamps them all: the first, which is undone last.
		if restamp && len(changes) > 0 {
			stamp := p.taps(p.primary).stamp(stampTaps{Vhost: p.vhost, Queues: copied, New: copied})
			changes[0].Undo, restamp = append(changes[0].Undo, stamp), false
		}
		lane(q.Name, changes...)
		p.change(there.id(q.Name), string(q.Mode), after)
	}
	if len(returning) > 0 {
		p.then("Bring back what was caught", buffers.emptyCatch(Move, p.primary, returning, timing{})...)
	}
}

// removeBounds brings the holds, the catches and what the taps share into line with the queues that are left.
func (p *unprotection) removeBounds() {
	var changes []plan.Step
	r := &p.next
	for _, s := range p.reached {
		if s == p.standby && r.Phase == Protected {
			changes = append(changes, s.setPolicies(r.holds(), holdPrefix)...)
			if !r.uses(Copy) {
				changes = append(changes, p.buffers(s).discardCopyCatch()...)
			}
			if !r.uses(Move) {
				changes = append(changes, p.buffers(s).deleteCatch(Move)...)
			}
		}
		if !r.uses(Copy) {
			changes = append(changes, p.removeSource(s, len(r.Queues) == 0)...)
		}
	}
	p.then("Remove the bounds and the link's user", changes...)
}

func (p *unprotection) forgetPair() {
	if fence := p.fence(p.standby); p.record.Phase == Protected {
		needed := fence.otherStandbys()
		fence.lift(slice.Filter(fence.recordedFences(), func(user string) bool { return len(needed[user]) == 0 }))
		p.Note("The standby's queues stay, with the copies that they hold. Delete or purge them before any client uses them.")
	}
	var changes []plan.Step
	for _, s := range slices.Backward(p.reached) {
		if p.records.stored[s] != nil {
			changes = append(changes, p.records.replace(s, nil, "Delete the record on "+s.Context))
		}
		if madeRecords.In(s.Snapshot, p.vhost).Readable {
			summary := "Forget what warren has copied to " + s.Context
			changes = append(changes, record.Set(s.role, summary, s.Snapshot, madeRecords, p.vhost, nil))
		}
		changes = append(changes, s.forgetWatcher()...)
	}
	p.then("Forget the pair", changes...)
}
