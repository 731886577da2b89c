package dr

import (
	"maps"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

var bothRoles = []plan.Role{plan.Primary, plan.Standby}

// pairFaults are those of the two records of a pair.
func pairFaults(o plan.Observation, vhost string) (faults []*cluster.RecordFault) {
	for _, role := range bothRoles {
		if fault := pairRecords.In(o.Sides[role].Snapshot, vhost).Fault; fault != nil {
			faults = append(faults, fault)
		}
	}
	return faults
}

// latest is the record in force, and the role under which o has the cluster that holds it.
// There is none while either cannot be read, since that may be the newer.
func latest(o plan.Observation, vhost string) (*record, plan.Role) {
	if len(pairFaults(o, vhost)) > 0 {
		return nil, plan.Standby
	}
	first := readable(pairRecords.In(o.Sides[plan.Primary].Snapshot, vhost))
	second := readable(pairRecords.In(o.Sides[plan.Standby].Snapshot, vhost))
	if second == nil || first != nil && first.Serial > second.Serial {
		return first, plan.Primary
	}
	// Importing one cluster's definitions into the other copies its record. The links then tell which is the standby.
	if first != nil && first.Serial == second.Serial && first.Role == second.Role {
		hosts := len(managedLinks(o.Sides[plan.Standby], vhost)) > 0
		if hosts != (second.Role == plan.Standby) {
			return first, plan.Primary
		}
	}
	return second, plan.Standby
}

// Orient gives each cluster the role that the records give it for a vhost, or failing those the
// links, whichever way round the two were named. Planners need an oriented Observation.
func Orient(o plan.Observation, vhost string) plan.Observation {
	sides := maps.Clone(o.Sides)
	r, holder := latest(o, vhost)
	linkedBack := len(managedLinks(sides[plan.Primary], vhost)) > 0 && len(managedLinks(sides[plan.Standby], vhost)) == 0
	if r != nil && r.Role != holder || linkedBack && len(pairFaults(o, vhost)) > 0 {
		sides[plan.Primary], sides[plan.Standby] = sides[plan.Standby], sides[plan.Primary]
	}
	o.Sides = sides
	return o
}

// faults are those of the records that the plan depends on.
func (p *pair) faults() []*cluster.RecordFault {
	faults := pairFaults(p.Observation, p.vhost)
	for _, role := range bothRoles {
		side := p.Sides[role]
		for _, user := range p.fencedHere(side) {
			faults = append(faults, fenceRecords.In(side.Snapshot, user).Fault)
		}
		if !p.plan.Urgent { // what is urgent leaves the taps alone
			faults = append(faults, tapsRecords.In(side.Snapshot, p.vhost).Fault)
		}
	}
	return slices.DeleteFunc(faults, func(f *cluster.RecordFault) bool { return f == nil })
}

// checkRecords blocks on each record that cannot be read, and reports whether planning can go on.
func (p *pair) checkRecords() bool {
	faults := p.faults()
	for _, fault := range faults {
		check := plan.UnreadableRecord(fault)
		if fault.Name == pairRecords.Name(p.vhost) {
			check.Summary += ", so it is not certain which cluster is the primary"
		}
		if p.failover {
			check.Final, check.Remedy = false, check.Remedy+". Or accept this: the failover then leaves that record as it is"
			p.despite = append(p.despite, fault.Name)
		}
		p.plan.Check(check)
	}
	return len(faults) == 0 || p.failover
}

// makeDo lets a failover go on without the records that cannot be read. The other
// cluster's record then serves, if it agrees with the roles that the clusters have in the plan.
func (p *pair) makeDo() {
	p.failover = true
	for role, r := range p.written {
		if r != nil && r.Role == role && p.record.Version == 0 {
			p.record, p.holder = *r, role
		}
	}
}

// writeIfAble is write for a plan that must go on whether or not the record can be written.
func (p *pair) writeIfAble(role, holds plan.Role, r record) []plan.Step {
	if side := p.Sides[role]; pairRecords.In(side.Snapshot, p.vhost).Fault != nil {
		p.plan.Note("%s cannot record its new role. Once its record is corrected or deleted, run `warren dr failover` again, before any other dr command.", side.Context)
		return nil
	}
	return []plan.Step{p.write(role, holds, r).Optional()}
}

// checkRemembered doubts the primary's word alone. A standby with neither a record nor a link may have been promoted.
func (p *pair) checkRemembered() bool {
	if p.record.Phase != Protected || p.written[plan.Standby] != nil || len(p.links) > 0 || p.record.aboutAnother(p.standby) {
		return true
	}
	p.plan.Check(plan.Check{
		ID: "standby-forgot", Verdict: plan.Block,
		Summary: p.standby.Context + " has neither a record of the pair nor a link, so it may have been promoted since " + p.primary.Context + " wrote its own",
		Remedy:  "if it was, record that with `warren dr failover`; if not, accept this for `warren dr protect`",
	})
	return false
}
