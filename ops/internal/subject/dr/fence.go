package dr

import (
	"fmt"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

var fenceParts = []cluster.Part{cluster.PartUsers, cluster.PartLimits, cluster.PartConnections}

// finishPromotion plans what a failover or switchover has left to do, which is
// nothing when it ran to its end. The promoted cluster is the primary by now.
func (p *pair) finishPromotion() plan.Plan {
	p.plan.Title, p.plan.Urgent = fmt.Sprintf("Promote %s for vhost %s", p.primary.Context, p.vhost), true
	if !p.sound([]cluster.Part{cluster.PartPolicies}, plan.Primary) {
		return p.done()
	}
	p.plan.Pass("promoted", "%s promoted %s %s", p.record.By, p.primary.Context, p.record.Since.Format("on 2 Jan at 15:04 MST"))
	if p.standby.Has(fenceParts...) && !p.standby.ReadOnly {
		p.fenceOldPrimary(true)
	}
	if old := p.written[plan.Primary]; old == nil || old.Serial < p.record.Serial {
		p.plan.Then("Record the new roles", p.vhost, p.writeIfAble(plan.Primary, plan.Primary, p.record)...)
	}
	var returned []plan.Lane
	for _, l := range findLinks(p.primary, p.standby, p.vhost) {
		if _, was := p.record.queue(l.queue()); was && l.Defined {
			returned = append(returned, lane(l.queue(), plan.NewStep(plan.Primary, "Remove the shovel "+l.Name, removeLink{guard: p.guard(), Name: l.Name}).Final()))
		}
	}
	p.plan.Add("Remove the links that have come back", 0, returned...)
	p.plan.Then("Remove the bound on the copies", p.vhost, p.setPolicies(plan.Primary, nil, holdPrefix)...)
	if len(p.fencedHere(p.primary)) > 0 {
		p.open(plan.Primary, &p.record)
	}
	p.deliverRest(plan.Primary, &p.record, modes...)
	p.plan.Note("To change the roles again, first make %s the standby with `warren dr failback`.", p.standby.Context)
	return p.done()
}

// Fence plans to shut the applications out of a primary that was replaced and has come back.
func Fence(o plan.Observation, vhost string) plan.Plan {
	p := newPair(o, vhost)
	p.plan.Title, p.plan.Urgent = fmt.Sprintf("Fence %s, the old primary of vhost %s", p.standby.Context, vhost), true
	switch {
	case p.record.Phase != Promoted && len(pairFaults(o, vhost)) == 0:
		p.plan.Refuse("not-promoted", "`warren dr protect` fences a standby", "No record says that a primary of vhost %s has been replaced", vhost)
	case p.sound(fenceParts, plan.Standby):
		p.fenceOldPrimary(false)
		p.plan.WayBack = "warren dr unfence"
	}
	return p.done()
}

func (p *pair) fenceOldPrimary(bestEffort bool) {
	const role = plan.Standby
	users := p.appUsers(role)
	p.checkReach(role, unfenced(p.standby, users))
	p.checkFenceable(plan.Warn, role, users)
	p.shutOut(role, unfenced(p.standby, users), bestEffort)
	if old := p.written[role]; old == nil || old.Serial < p.record.Serial {
		p.plan.Then("Tell "+p.standby.Context+" of its new role", p.vhost, p.writeIfAble(role, role, p.record)...)
	}
}

// Unfence plans to lift warren's fence on one cluster of a pair, whoever put it up.
func Unfence(o plan.Observation, vhost string, role plan.Role) plan.Plan {
	p := newPair(o, vhost)
	side := p.Sides[role]
	p.plan.Title, p.plan.Urgent = fmt.Sprintf("Lift the fence of vhost %s on %s", vhost, side.Context), true
	if !p.sound(fenceParts, role) {
		return p.done()
	}
	users := p.fencedHere(side)
	p.letIn(role, users)
	if len(users) > 0 && p.record.Version > 0 {
		p.warn("split-brain", "go on only if no client can reach both", "Applications could then use both %s and %s", p.primary.Context, p.standby.Context)
		p.checkLifted(role, users)
		p.plan.Confirm, p.plan.WayBack = side.Context, "warren rollback"
	}
	return p.done()
}
