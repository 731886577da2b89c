package dr

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Failback plans that the old primary becomes the standby of the cluster that was promoted.
func Failback(o plan.Observation, vhost string, want Protection) (plan.Plan, error) {
	p := newPair(o, vhost)
	p.plan.Title = fmt.Sprintf("Make %s the standby of %s, for vhost %s", p.standby.Context, p.primary.Context, vhost)
	if !p.canEstablish() {
		return p.done(), nil
	}
	if p.record.Version == 0 {
		p.plan.Refuse("not-promoted", "fail over first; to protect queues afresh, use `warren dr protect`", "Neither cluster has a record of a promotion in vhost %s", vhost)
		return p.done(), nil
	}
	if err := p.establish(p.next(Protected), nil, want); err != nil {
		return p.plan, err
	}
	if len(p.plan.Stages) > 0 {
		p.plan.Note("%s goes on serving. To return the roles, run `warren dr switchover` afterwards.", p.primary.Context)
	}
	return p.done(), nil
}

// rejoin fences the old primary and sets aside all that it held. It returns the queues of r that can be protected.
func (p *pair) rejoin(r *record, mode Mode) (queues []string) {
	const role = plan.Standby
	p.checkHeldBack()
	users := p.appUsers(role)
	p.checkReach(role, unfenced(p.standby, users))
	p.checkFenceable(plan.Block, role, users)
	p.shutOut(role, unfenced(p.standby, users), false)

	r.Queues = slices.DeleteFunc(r.Queues, func(q protected) bool { return !p.exists(p.primary, q.Name) })
	p.retireTaps(role, r.Serial)
	bound := p.bindings(p.primary)
	var lanes []plan.Lane
	late := sweep{guard: p.guard(), Queues: map[string]string{}, ToRole: plan.Primary}
	for i, q := range r.Queues {
		kind := Stale
		if q.Mode == Move {
			kind = Undelivered // only what had not reached the other side was left
		}
		if exists := p.exists(p.standby, q.Name); exists && p.record.Emptied {
			late.Queues[q.Name] = q.Name
		} else if exists {
			lanes = append(lanes, lane(q.Name, p.asideStep(role, kind, r.Serial, q.Name, q.Name)))
			p.tellAside(q.Name, kind, aside(kind, r.Serial, q.Name))
		}
		if r.Queues[i].Mode = cmp.Or(mode, q.Mode, Copy); q.Mode == "" && mode == "" && len(bound.of(q.Name)) == 0 {
			r.Queues[i].Mode = Move
		}
		r.Queues[i].Held = false // what the other cluster needed
		queues = append(queues, q.Name)
	}
	if len(late.Queues) > 0 {
		p.checkHeld(role, sortedKeys(late.Queues))
		title := "Move what has reached the queues of " + p.standby.Context + " since the switchover to " + p.primary.Context
		p.plan.Then(title, p.vhost, plan.NewStep(role, title, late))
	}
	p.plan.Add("Set aside what "+p.standby.Context+" still holds", 0, lanes...)
	p.plan.Then("Remove what is left of the old link", p.vhost, p.tapFittings(role, true)...)
	p.plan.Note("Nothing is discarded. `warren dr status` lists what was set aside; replay what never arrived with `%s`.",
		text.Command("warren", "move", "QUEUE", "--vhost", p.vhost, connectionFlag(p.standby), p.standby.Target, "--to", p.primary.Target, "--to-queue", "NAME"))
	return queues
}

func (p *pair) tellAside(queue string, kind Kind, to string) {
	if n := depth(p.standby, p.id(queue)); n.Value > 0 {
		p.plan.Changes = append(p.plan.Changes, plan.Change{Subject: p.id(queue).String(), Before: fmt.Sprintf("%s, %s", messages(n), kind), After: to})
	}
}

func connectionFlag(side plan.Side) string {
	if config.IsURL(side.Target) {
		return "--url"
	}
	return "--context"
}
