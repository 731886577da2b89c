package dr

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// orderRings gives each key of an exchange that hashes the same destination on the standby. wanted are the
// primary's bindings that the standby is to have, and missing those that it lacks. No listing shows
// a ring's order, so with recheck a ring that lacks nothing is put in order too.
func (p *pair) orderRings(wanted, missing []cluster.Binding, recheck bool) {
	var due []cluster.Binding
	var partial []plan.Object
	var lanes []plan.Lane
	for _, x := range steps.Rings(p.primary.Snapshot, wanted) {
		ring := steps.From(x, wanted)
		if !recheck && len(steps.From(x, missing)) == 0 {
			continue
		}
		var absent []string
		for _, b := range steps.From(x, p.primary.Bindings) {
			if !slices.ContainsFunc(ring, b.Identical) {
				absent = append(absent, b.Destination)
			}
		}
		if len(absent) > 0 {
			partial = append(partial, plan.Object{Vhost: x.Vhost, Name: x.Name, Detail: "without " + text.List(absent, 3)})
			continue
		}
		if due = append(due, ring...); steps.IsRing(x) && p.primary.NodeCommand {
			lanes = append(lanes, lane(x.Name, steps.CopyRing(plan.Standby, plan.Primary, p.vhost, ring, true)))
		}
	}
	p.flag(plan.Block, steps.CheckHashRing, partial, "exchange", "Keys would change queue on "+p.standby.Context+", where an exchange that hashes has fewer destinations",
		"protect all of its queues; or accept this if order by key does not matter")
	steps.CheckRingCopy(&p.plan, p.primary, due)
	p.plan.Add("Put the consistent-hash rings of "+p.standby.Context+" in order", 0, lanes...)
}
