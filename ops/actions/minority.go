package actions

import (
	"cmp"
	"context"
	"fmt"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
)

// checkMinority blocks changes that the healing of a partition could undo, and otherwise has the run watch for one.
// What is done to nodes and members has its own checks, and may be the cure.
func (s *Session) checkMinority(ctx context.Context, p *plan.Plan, o plan.Observation, need catalogue.Need) {
	if s.Recorded() || need == catalogue.NeedsNode || need == catalogue.NeedsMembers {
		return
	}
	seen := map[plan.Role]bool{}
	for step := range p.Steps() {
		side := o.Sides[step.Role]
		if seen[step.Role] || step.ReadsOnly || step.BestEffort {
			continue
		}
		seen[step.Role] = true
		conn, err := s.Conn(side.Target)
		if err != nil || !side.Reachable() {
			continue
		}
		count := conn.Broker.Headcount(ctx)
		if count.Nodes < 3 || s.onKhepri(ctx, side) {
			continue
		}
		if !count.Outnumbered() {
			identity := p.Clusters[step.Role]
			identity.KeepsMajority = true
			p.Clusters[step.Role] = identity
			continue
		}
		check := plan.Check{
			ID: "minority", Verdict: plan.Block, Transient: true,
			Summary: fmt.Sprintf("%s sees only %d of %d nodes running. If the others are cut off, and not down, "+
				"restarting it undoes this change", side.Overview.Node, count.Running, count.Nodes),
			Remedy: "connect to one of the others, or make sure that they are down",
		}
		if p.Urgent {
			check.Verdict = plan.Warn
		}
		p.Check(check)
	}
}

// onKhepri asks, since a cluster that was upgraded keeps its store.
func (s *Session) onKhepri(ctx context.Context, side plan.Side) bool {
	ctx, cancel := context.WithTimeout(ctx, cluster.StatisticsLag)
	defer cancel()
	flags, _ := s.Extend(ctx, side.Target, side.Snapshot, cluster.Want{Parts: []cluster.Part{cluster.PartFeatureFlags}})
	return cmp.Or(flags, side.Snapshot).OnKhepri()
}
