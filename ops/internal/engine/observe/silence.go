package observe

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/plan"
)

// NodeSilent is the id of the check for a node that does not answer, and that its cluster still waits for.
const NodeSilent = "node-silent"

// CheckSilence puts a node that did not answer at the head of a plan's checks, once, since the others follow from it.
// A plan that turns on which nodes run is blocked by it; any other is warned.
func CheckSilence(p *plan.Plan, s *cluster.Snapshot, verdict plan.Verdict) {
	silence := s.Readings[broker.PartAnswers].Error
	if silence == "" || slices.ContainsFunc(p.Checks, func(c plan.Check) bool { return c.ID == NodeSilent }) {
		return
	}
	p.Checks = slices.Insert(p.Checks, 0, plan.Check{
		ID: NodeSilent, Verdict: verdict, Transient: verdict == plan.Block, Summary: silence,
		Remedy: "it counts as down here; bring it back, or ask again in a minute, when the cluster has given it up",
	})
}
