package dr

import (
	"maps"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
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
	first, second := held(o.Sides[plan.Primary], vhost), held(o.Sides[plan.Standby], vhost)
	switch {
	case second == nil, first != nil && first.Serial > second.Serial:
		return first, plan.Primary
	case first != nil && first.Serial == second.Serial && first.Role == second.Role && first.site(first.Role).fit(o.Sides[plan.Primary].Snapshot) > first.site(first.Role).fit(o.Sides[plan.Standby].Snapshot):
		return first, plan.Primary // the other is a third cluster, which has imported it
	}
	return second, plan.Standby
}

// held is a side's record, with the role that this side has in it.
func held(side plan.Side, vhost string) *record {
	r := readable(pairRecords.In(side.Snapshot, vhost))
	if r != nil {
		r.Role = r.roleOf(side.Snapshot)
	}
	return r
}

// roleOf is the role of the cluster that holds the record. That is not the record's own
// word for it once the cluster has imported the other's definitions, and with them its record.
func (r *record) roleOf(s *cluster.Snapshot) plan.Role {
	own, others := r.site(r.Role).fit(s), r.site(other(r.Role)).fit(s)
	switch {
	case own < others:
		return other(r.Role)
	case own == others && r.Phase != Promoted && len(managedLinks(plan.Side{Snapshot: s}, r.Vhost)) > 0:
		return plan.Standby
	}
	return r.Role
}

func (r *record) site(role plan.Role) site {
	if role == plan.Primary {
		return r.Primary
	}
	return r.Standby
}

// fit is 1 if a cluster has one of the site's nodes, and otherwise 0.
func (site site) fit(s *cluster.Snapshot) int {
	if slices.ContainsFunc(append(s.NodeNames(), s.Overview.Node), func(node string) bool { return slices.Contains(site.Nodes, node) }) {
		return 1
	}
	return 0
}

// aboutAnother reports whether the record's peer is known not to be this cluster. An import
// of definitions gives a cluster the other's id, so with that id it is the nodes that tell.
func (r *record) aboutAnother(peer plan.Side) bool {
	recorded := r.site(other(r.Role))
	switch id := peer.ClusterID; {
	case id == "" || recorded.ID == "":
		return false
	case id == r.site(r.Role).ID:
		return len(recorded.Nodes) > 0 && recorded.fit(peer.Snapshot) == 0
	default:
		return id != recorded.ID
	}
}

// checkRoles refuses two clusters that hold the same record, when nothing shows which of them has imported it.
func (p *pair) checkRoles() bool {
	first, second := held(p.primary, p.vhost), held(p.standby, p.vhost)
	if first == nil || second == nil || first.Serial != second.Serial || first.Role != second.Role {
		return true
	}
	if claimed := first.site(first.Role); claimed.fit(p.primary.Snapshot) != claimed.fit(p.standby.Snapshot) {
		return true
	}
	p.plan.Refuse("roles-unclear", "on the cluster that imported it, delete it with `"+text.Command("rabbitmqctl", "clear_global_parameter", pairRecords.Name(p.vhost))+"`",
		"%s and %s hold the same record, by which each is the %s; one has imported the other's definitions", p.primary.Context, p.standby.Context, first.Role)
	return false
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
	for role, side := range p.Sides {
		if r := held(side, p.vhost); r != nil && r.Role == role && p.record.Version == 0 {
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

// checkRemembered doubts the primary's word alone. A standby with neither a record of its own nor a link may have been promoted.
func (p *pair) checkRemembered() bool {
	remembers := p.written[plan.Standby] != nil && p.written[plan.Standby].Role == plan.Standby
	if p.record.Phase != Protected || remembers || len(p.links) > 0 || p.record.aboutAnother(p.standby) {
		return true
	}
	p.plan.Check(plan.Check{
		ID: "standby-forgot", Verdict: plan.Block,
		Summary: p.standby.Context + " has neither its own record of the pair nor a link, so it may have been promoted since " + p.primary.Context + " wrote its own",
		Remedy:  "if it was, record that with `warren dr failover`; if not, accept this for `warren dr protect`",
	})
	return false
}
