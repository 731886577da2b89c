package audit

import (
	"cmp"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// policyEdit takes a policy from old to next; nil is absent.
type policyEdit struct{ old, next *cluster.Policy }

func (e policyEdit) policy() *cluster.Policy { return cmp.Or(e.next, e.old) }

// diffPolicies lists the edits from one set of policies to another. New policies come
// first and the rest from the highest priority down, so that between two edits no
// queue falls to a policy, and its TTL, that it has neither before nor after.
func diffPolicies(before, after []cluster.Policy) []policyEdit {
	left := map[cluster.PolicyID]*cluster.Policy{}
	for i, p := range before {
		left[p.ID()] = &before[i]
	}
	var added, changed []policyEdit
	for i, p := range after {
		if old := left[p.ID()]; old == nil {
			added = append(added, policyEdit{next: &after[i]})
		} else if !old.Definition.Equal(p.Definition) || old.Pattern != p.Pattern {
			changed = append(changed, policyEdit{old, &after[i]})
		}
		delete(left, p.ID())
	}
	for _, old := range left {
		changed = append(changed, policyEdit{old: old})
	}
	byPriority := func(a, b policyEdit) int {
		x, y := a.policy(), b.policy()
		return cmp.Or(cmp.Compare(y.Priority, x.Priority), cmp.Compare(x.Vhost, y.Vhost),
			cmp.Compare(x.Name, y.Name), cmp.Compare(x.Kind(), y.Kind()))
	}
	slices.SortFunc(added, byPriority)
	slices.SortFunc(changed, byPriority)
	return append(added, changed...)
}

func planPolicies(p *plan.Plan, edits []policyEdit) {
	lanes := map[string][]plan.Step{}
	for _, e := range edits {
		policy := e.policy()
		lanes[policy.Vhost] = append(lanes[policy.Vhost], steps.SetPolicy(plan.Main, e.old, e.next))
		p.Change(policy.Kind()+" "+plan.Object{Vhost: policy.Vhost, Name: policy.Name}.String(), definitionWords(e.old),
			definitionWords(e.next))
	}
	p.Add("Change the policies", 0, byVhost(lanes)...)
}

func byVhost(steps map[string][]plan.Step) (lanes []plan.Lane) {
	for _, vhost := range slice.Keys(steps) {
		lanes = append(lanes, plan.Lane{Subject: "vhost " + vhost, Steps: steps[vhost]})
	}
	return lanes
}

func definitionWords(p *cluster.Policy) string {
	if p == nil {
		return "absent"
	}
	return p.Definition.Words()
}

// effect is what a change of policies does to one queue.
type effect struct {
	*cluster.Queue
	was, now cluster.Applied
}

// showEffects adds each affected queue's effective policy, before and after, to the plan.
func showEffects(p *plan.Plan, s *cluster.Snapshot, after []cluster.Policy) (effects []effect) {
	before, then := s.CompilePolicies(), cluster.CompilePolicies(after, s.Overview.Version)
	for i := range s.Queues {
		q := &s.Queues[i]
		e := effect{q, before.ForQueue(q.QueueID, q.Type), then.ForQueue(q.QueueID, q.Type)}
		if was, now := appliedWords(e.was), appliedWords(e.now); was != now {
			effects = append(effects, e)
			p.Change(q.String(), was, now)
		}
	}
	return effects
}

func appliedWords(a cluster.Applied) string {
	names := a.PolicyName()
	switch {
	case a.Policy == nil && a.Operator == nil:
		return "no policy"
	case a.Policy == nil:
		names = a.OperatorName()
	case a.Operator != nil:
		names += " and " + a.OperatorName()
	}
	if !a.Certain() {
		names += " (uncertain)"
	}
	return names + ": " + a.Definition.Words()
}
