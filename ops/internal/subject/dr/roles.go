package dr

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

func recordFaults(o plan.Observation, vhost string) (faults []*cluster.RecordFault) {
	for _, role := range []plan.Role{plan.Primary, plan.Standby} {
		if fault := pairRecords.In(o.Sides[role].Snapshot, vhost).Fault; fault != nil {
			faults = append(faults, fault)
		}
	}
	return faults
}

// recordInForce is the newer record, and the role under which o has the cluster that holds it.
// There is none while either cannot be read, since that may be the newer.
func recordInForce(o plan.Observation, vhost string) (*pairRecord, plan.Role) {
	primary, standby := o.Sides[plan.Primary], o.Sides[plan.Standby]
	switch first, second := recordOn(primary, vhost), recordOn(standby, vhost); {
	case len(recordFaults(o, vhost)) > 0:
		return nil, plan.Standby
	case second == nil, first != nil && first.Serial > second.Serial:
		return first, plan.Primary
	case first.sameAs(second) && first.own().describes(primary.Snapshot) && !first.own().describes(standby.Snapshot):
		return first, plan.Primary // the other is a third cluster, which has imported it
	default:
		return second, plan.Standby
	}
}

// recordOn is a side's record, with the role that this side has in it.
func recordOn(side plan.Side, vhost string) *pairRecord {
	r := readable(pairRecords.In(side.Snapshot, vhost))
	if r != nil {
		r.Role = r.roleOf(side.Snapshot)
	}
	return r
}

func (r *pairRecord) sameAs(other *pairRecord) bool {
	return r != nil && other != nil && r.Serial == other.Serial && r.Role == other.Role
}

// roleOf is the role of the cluster that holds the record. That is not the record's own
// word for it once the cluster has imported the other's definitions, and with them its record.
func (r *pairRecord) roleOf(s *cluster.Snapshot) plan.Role {
	own, peer := r.own().describes(s), r.peer().describes(s)
	switch {
	case peer && !own:
		return otherRole(r.Role)
	case own == peer && r.Phase != Promoted && len(managedLinks(s.Shovels, r.Vhost)) > 0:
		return plan.Standby
	}
	return r.Role
}

func otherRole(role plan.Role) plan.Role {
	if role == plan.Primary {
		return plan.Standby
	}
	return plan.Primary
}

func (r *pairRecord) own() recordedSite  { return r.site(r.Role) }
func (r *pairRecord) peer() recordedSite { return r.site(otherRole(r.Role)) }

func (r *pairRecord) site(role plan.Role) recordedSite {
	if role == plan.Primary {
		return r.Primary
	}
	return r.Standby
}

func (r recordedSite) describes(s *cluster.Snapshot) bool {
	nodes := append(s.NodeNames(), s.Overview.Node)
	return slices.ContainsFunc(nodes, func(node string) bool { return slices.Contains(r.Nodes, node) })
}

// aboutAnother reports whether the record's peer is known not to be this cluster. An import
// of definitions gives a cluster the other's id, so with that id it is the nodes that tell.
func (r *pairRecord) aboutAnother(side plan.Side) bool {
	switch id, peer := side.ClusterID, r.peer(); {
	case id == "" || peer.ID == "":
		return false
	case id == r.own().ID:
		return len(peer.Nodes) > 0 && !peer.describes(side.Snapshot)
	default:
		return id != peer.ID
	}
}

// orient gives each cluster the role that the records give it for a vhost, or failing those the
// links, whichever way round the two were named. Planners need an oriented Observation.
func orient(o plan.Observation, vhost string) plan.Observation {
	primary, standby := o.Sides[plan.Primary], o.Sides[plan.Standby]
	r, holder := recordInForce(o, vhost)
	linkedBack := len(managedLinks(primary.Shovels, vhost)) > 0 && len(managedLinks(standby.Shovels, vhost)) == 0
	if r != nil && r.Role != holder || linkedBack && len(recordFaults(o, vhost)) > 0 {
		primary, standby = standby, primary
	}
	o.Sides = map[plan.Role]plan.Side{plan.Primary: primary, plan.Standby: standby}
	return o
}

// pairedVhosts lists those with a record on either cluster, or a link between the two.
func pairedVhosts(o plan.Observation) (vhosts []string) {
	for role, side := range o.Sides {
		for _, vhost := range pairRecords.Keys(side.Snapshot) {
			if r := recordOn(side, vhost); r == nil || !r.aboutAnother(o.Sides[otherRole(role)]) {
				vhosts = append(vhosts, vhost)
			}
		}
	}
	for _, shovel := range o.Sides[plan.Standby].Shovels {
		if pulls(shovel, o.Sides[plan.Standby], o.Sides[plan.Primary]) != unrelated {
			vhosts = append(vhosts, shovel.Vhost)
		}
	}
	return slice.Distinct(vhosts)
}
