package actions

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// checkMinority blocks changes that the healing of a partition could undo, and otherwise has the run watch for one.
// What is done to nodes and members has its own checks, and may be the cure.
func (s *Session) checkMinority(ctx context.Context, p *plan.Plan, o plan.Observation, need catalogue.Need) {
	if s.Recorded() || need == catalogue.NeedsNode || need == catalogue.NeedsMembers {
		return
	}
	for _, role := range lastingRoles(p) {
		side, identity := o.Sides[role], p.Clusters[role]
		if side.Snapshot == nil || !side.Reachable() {
			continue
		}
		if count := s.headcount(ctx, identity); count.Nodes >= 3 && !s.onKhepri(ctx, side) {
			identity.KeepsMajority = !flagMinority(p, identity, count, p.Urgent)
			p.Clusters[role] = identity
		}
	}
}

// recheckMinority is checkMinority for a plan that resumes or undoes a run.
func (s *Session) recheckMinority(ctx context.Context, p *plan.Plan) {
	for _, role := range lastingRoles(p) {
		if identity := p.Clusters[role]; identity.KeepsMajority {
			flagMinority(p, identity, s.headcount(ctx, identity), false)
		}
	}
}

// lastingRoles are the clusters in which p's changes must last. "Nothing to do" must last in all.
func lastingRoles(p *plan.Plan) (roles []plan.Role) {
	if len(p.Stages) == 0 && !p.Stepless && !p.Blocked() {
		return slice.Keys(p.Clusters)
	}
	for step := range p.Steps() {
		if step.MustLast() && !slices.Contains(roles, step.Role) {
			roles = append(roles, step.Role)
		}
	}
	return roles
}

func (s *Session) headcount(ctx context.Context, of plan.Identity) cluster.Headcount {
	conn, err := s.Conn(of.Target)
	if err != nil {
		return cluster.Headcount{}
	}
	return conn.Broker.Headcount(ctx)
}

func flagMinority(p *plan.Plan, of plan.Identity, count cluster.Headcount, urgent bool) (flagged bool) {
	if !count.Outnumbered() {
		return false
	}
	check := plan.Check{
		ID: plan.Minority, Verdict: plan.Block, Transient: true,
		Summary: fmt.Sprintf("warren sees only %d of the %d nodes of %s running. If the others are cut off rather "+
			"than down, changes on this side are lost when the partition heals", count.Running, count.Nodes, of.Name),
		Remedy: "connect to one of the others, or accept this if they are surely down",
	}
	if urgent {
		check.Verdict = plan.Warn
	}
	p.Check(check)
	return true
}

// onKhepri asks, since a cluster that was upgraded keeps its store.
func (s *Session) onKhepri(ctx context.Context, side plan.Side) bool {
	if side.Overview.Version.AtLeast(4, 3, 0) { // it has no other
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, cluster.StatisticsLag)
	defer cancel()
	flags, _ := s.Extend(ctx, side.Target, side.Snapshot, cluster.Want{Parts: []cluster.Part{cluster.PartFeatureFlags}})
	return cmp.Or(flags, side.Snapshot).OnKhepri()
}
