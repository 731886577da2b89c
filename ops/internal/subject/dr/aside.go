package dr

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
)

func (p *pair) asideStep(role plan.Role, kind Kind, serial int, from, queue string) plan.Step {
	to := aside(kind, serial, queue)
	back := plan.NewStep(role, "Put the messages of "+to+" back", handOver{guard: p.guard(), From: p.id(to), To: p.id(from), ToRole: role})
	step := setAside{p.guard(), from, to, kind.Meaning()}
	if kind == OldCopy {
		step.Tell = "" // it needs no decision, and a note for each queue would bury the endpoints
	} else {
		p.kept[role] = append(p.kept[role], to)
	}
	return plan.NewStep(role, "Set the messages of "+from+" aside in "+to, step).UndoneBy(back)
}

// Meaning says what messages of this kind are, and what to do with them.
func (k Kind) Meaning() string {
	switch k {
	case OldCopy:
		return "the copy from before a switchover, which can be deleted"
	case Stale:
		return "the old primary's backlog, probably processed since"
	}
	return "they never reached the other cluster; replay them with `warren move` if they are still needed"
}

// checkAside blocks where an operator policy would expire or drop what the plan sets aside.
func (p *pair) checkAside() {
	for _, role := range bothRoles {
		side := p.Sides[role]
		if len(p.kept[role]) == 0 || !slices.ContainsFunc(side.Policies, func(policy cluster.Policy) bool { return policy.Operator && policy.Vhost == p.vhost }) {
			continue
		}
		var harmed []plan.Object
		for _, name := range p.kept[role] {
			if _, threat := steps.WithShelter(side.Snapshot, p.id(name)); threat != "" {
				harmed = append(harmed, plan.About(p.id(name), "%s", threat))
			}
		}
		p.flagDropping(side, harmed)
	}
}
