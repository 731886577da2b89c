package dr

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Unprotect plans the end of protection for some queues, or with an empty selection for all.
// A cluster that does not answer is left for a later run, so that a lost standby cannot leave taps filling.
func Unprotect(o plan.Observation, vhost string, which Selection) (plan.Plan, error) {
	p := newPair(o, vhost)
	p.plan.Title = fmt.Sprintf("Stop protecting queues of %s on %s", p.primary.Context, p.standby.Context)
	roles := []plan.Role{plan.Primary}
	if p.standby.Reachable() || !which.empty() {
		roles = append(roles, plan.Standby)
	}
	switch {
	case !p.sound(slices.Concat(withoutCounts(), VhostParts()), roles...):
		return p.done(), nil
	case p.record.Phase == Switching || p.record.Phase == Moving:
		p.refuseHalfSwitched()
		return p.done(), nil
	}
	r := p.next(p.record.Phase)
	dropped, err := p.drop(&r, which)
	if err != nil || len(dropped) == 0 && !(which.empty() && p.record.Version > 0) {
		p.noteForeignLinks()
		return p.done(), err
	}
	p.checkOwnRights(roles...)
	if p.record.Phase == Promoted {
		p.checkHeldBack()
	}
	p.plan.Title = fmt.Sprintf("Stop protecting %s of %s on %s", text.Count(len(dropped), "queue"), p.primary.Context, p.standby.Context)
	if p.record.Phase == Promoted {
		p.plan.Note("%s was the primary before, and stays fenced; `warren dr unfence` lifts that.", p.standby.Context)
	}
	p.disconnect(dropped, r.Serial, roles)
	p.dismantle(&r, roles)
	if !p.standby.Reachable() {
		p.warn("standby-unreachable", "run this again when it answers", "%s does not answer, so its links, its fence and any messages that were moved there stay", p.standby.Context)
	}
	p.noteForeignLinks()
	p.plan.WayBack = "warren dr protect"
	return p.done(), nil
}

// drop takes the selected queues out of r. To name one that is not protected is no error while it exists.
func (p *pair) drop(r *record, which Selection) (dropped []protected, err error) {
	var names []string
	for _, q := range r.Queues {
		names = append(names, q.Name)
	}
	for _, name := range which.Queues {
		if _, err := p.primary.FindQueue(p.id(name)); err != nil && !slices.Contains(names, name) {
			return nil, err
		}
	}
	matched, err := which.matching(names)
	chosen := slices.Concat(matched, which.Queues)
	r.Queues = slices.DeleteFunc(r.Queues, func(q protected) bool {
		goes := which.empty() || slices.Contains(chosen, q.Name)
		if goes {
			dropped = append(dropped, q)
		}
		return goes
	})
	return dropped, err
}

func (p *pair) noteForeignLinks() {
	for _, l := range p.links {
		if !l.managed() {
			p.plan.Note("The shovel %s is not warren's, and stays.", l.Name)
		}
	}
}

// disconnect removes the links and taps of some queues, and brings back what was moved.
func (p *pair) disconnect(queues []protected, serial int, roles []plan.Role) {
	links, index := p.linksByQueue(), p.plumbing(p.standby)
	var returning []protected
	var lanes []plan.Lane
	for _, q := range queues {
		var first, last []plan.Step
		tap := tapName(q.Name)
		for _, role := range roles { // after a failover the taps are on the standby
			if p.exists(p.Sides[role], tap) {
				unbind, remove := p.retireTap(role, p.bindings(p.Sides[role]), serial, tap)
				first, last = append(first, unbind...), append(last, remove...)
			}
		}
		if l := links[q.Name]; l.managed() {
			first = append(first, p.unlink(l, q.Mode == Copy))
		}
		if p.standby.Reachable() {
			first = append(first, p.dropExchange(plan.Standby, index, p.inlet(q))...)
		}
		after := "unprotected"
		if q.Mode == Move && p.record.Phase == Protected && p.standby.Reachable() && p.exists(p.primary, q.Name) {
			for _, from := range slices.Compact([]string{q.Name, q.landing()}) {
				if p.exists(p.standby, from) {
					last = append(last, p.handOverStep(plan.Standby, from, plan.Primary, q.Name))
				}
			}
			last, returning = append(last, p.dropEmpty(plan.Standby, heldName(q.Name))...), append(returning, q)
			after += ", with its messages back on " + p.primary.Context
		} else if n := depth(p.standby, p.id(q.landing())); n.Value > 0 {
			after += "; " + messages(n) + " stay in " + q.landing() + " on " + p.standby.Context
		}
		lanes = append(lanes, lane(q.Name, append(first, last...)...))
		p.plan.Changes = append(p.plan.Changes, plan.Change{Subject: p.id(q.Name).String(), Before: string(q.Mode), After: after})
	}
	p.restampOnRollback(queues, lanes)
	p.plan.Add("Remove the links and taps", 0, lanes...)
	if len(returning) > 0 {
		p.plan.Then("Bring back what was caught", p.vhost, p.emptyCatch(plan.Standby, Move, plan.Primary, returning)...)
	}
}

// restampOnRollback keeps what the queues got while unprotected from being held against their restored taps.
// The taps share one record, so one step stamps them all: the first, which is undone last.
func (p *pair) restampOnRollback(queues []protected, lanes []plan.Lane) {
	copied := (&record{Queues: queues}).names(Copy)
	first := slices.IndexFunc(lanes, func(l plan.Lane) bool { return len(l.Steps) > 0 })
	if len(copied) > 0 && first >= 0 && p.record.Phase == Protected {
		step := &lanes[first].Steps[0]
		step.Undo = append(step.Undo, p.stampStep(copied, true))
	}
}

// unlink removes a link. One of warren's can be made again; an operator's cannot, since its password is not kept.
func (p *pair) unlink(l link, drain bool) plan.Step {
	var source cluster.QueueID
	if drain {
		source = l.source
	}
	step := p.unlinkStep(l.Name, source)
	if !l.managed() {
		return step.Final()
	}
	route := p.record.Primary.Route
	route.Addresses = l.from()
	again := putLink{Queue: l.queue(), Mode: l.mode, Route: route, Exchange: l.DestinationExchange}
	if q, ok := p.standby.Queue(p.id(l.queue())); ok && again.Exchange == "" {
		again.Arguments = q.Arguments
	}
	return step.UndoneBy(p.linkStep(again))
}

// dismantle brings the holds, the fence and the records into line with the queues that r has left.
func (p *pair) dismantle(r *record, roles []plan.Role) {
	var changes []plan.Step
	for _, role := range roles {
		if role == plan.Standby && r.Phase == Protected {
			changes = append(changes, p.setPolicies(role, p.holds(r), holdPrefix)...)
			if len(r.names(Copy)) == 0 {
				changes = append(changes, p.dropCatch(role, Copy, nil)...)
			}
			if len(r.names(Move)) == 0 {
				changes = append(changes, p.dropCatch(role, Move, []plan.Step{})...)
			}
		}
		if len(r.names(Copy)) == 0 {
			changes = append(changes, p.tapFittings(role, len(r.Queues) == 0)...)
		}
	}
	p.plan.Then("Remove the bounds and the link's user", p.vhost, changes...)
	if len(r.Queues) > 0 {
		p.writeBoth("Record the pair on both clusters", *r)
		return
	}
	if r.Phase == Protected {
		needed := p.waitingElsewhere(p.standby)
		p.letIn(plan.Standby, slices.DeleteFunc(p.fencedHere(p.standby), func(user string) bool { return len(needed[user]) > 0 }))
		p.plan.Note("The standby's queues stay, with the copies that they hold. Delete or purge them before any client uses them.")
	}
	changes = nil
	for _, role := range slices.Backward(roles) {
		if p.written[role] != nil {
			changes = append(changes, p.replace(role, nil, "Delete the record on "+p.Sides[role].Context))
		}
	}
	p.plan.Then("Forget the pair", p.vhost, changes...)
}
