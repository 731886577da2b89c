package dr

import (
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

const (
	// A queue is under one policy only, so warren's must outrank any catch-all.
	holdPriority    = 1_000_001
	stopgapPriority = holdPriority - 1
	matchPriority   = holdPriority - 2
	// patternSize keeps a list of names well within what the broker can compile.
	patternSize = 8000
)

func queuePolicy(vhost, name, pattern string, priority int, definition cluster.Table) cluster.Policy {
	return cluster.Policy{
		Vhost: vhost, Name: name, Pattern: pattern, ApplyTo: "queues", Priority: priority, Definition: definition,
	}
}

// policyGroups gathers the queues that need the same definition, by the start of their policies' names.
type policyGroups map[string]policyGroup

type policyGroup struct {
	definition cluster.Table
	queues     []string
}

func (groups policyGroups) add(stem string, definition cluster.Table, queue string) {
	groups[stem] = policyGroup{definition, append(groups[stem].queues, queue)}
}

// policies cover just those queues, and are as few as their names allow.
func (groups policyGroups) policies(vhost string, priority int) (policies []cluster.Policy) {
	for _, stem := range slice.Keys(groups) {
		for i, queues := 1, groups[stem].queues; len(queues) > 0; i++ {
			n, size := 0, 0
			for ; n < len(queues) && size < patternSize; n++ {
				size += len(queues[n]) + 1
			}
			name, pattern := stem+strconv.Itoa(i), cluster.ExactPattern(queues[:n]...)
			policies, queues = append(policies, queuePolicy(vhost, name, pattern, priority, groups[stem].definition)), queues[n:]
		}
	}
	return policies
}

func namedAny(p cluster.Policy, prefixes []string) bool {
	return !p.Operator && slices.ContainsFunc(prefixes, func(s string) bool { return strings.HasPrefix(p.Name, s) })
}

// policiesExcept are the vhost's policies, without those whose names start with one of prefixes.
func (s *site) policiesExcept(prefixes ...string) []cluster.Policy {
	return slice.Filter(s.Policies, func(p cluster.Policy) bool { return p.Vhost == s.vhost && !namedAny(p, prefixes) })
}

// policyChange takes a policy from old to next, of which nil is none.
type policyChange struct{ old, next *cluster.Policy }

// setPolicies makes wanted the only policies whose names start with one of prefixes.
// A queue that goes from one of them to another is under either at every step.
func (s *site) setPolicies(wanted []cluster.Policy, prefixes ...string) (changes []plan.Step) {
	old := slice.Filter(s.policiesExcept(), func(p cluster.Policy) bool { return namedAny(p, prefixes) })
	var changed []policyChange
	repatterned := 0
	for _, next := range wanted {
		i := slices.IndexFunc(old, func(o cluster.Policy) bool { return o.Name == next.Name })
		if i < 0 {
			changes = append(changes, steps.SetPolicy(s.role, nil, &next))
			continue
		}
		if o := old[i]; !o.Same(&next) {
			if changed = append(changed, policyChange{&o, &next}); o.Pattern != next.Pattern {
				repatterned++
			}
		}
		old = slices.Delete(old, i, i+1)
	}
	for i, c := range changed {
		if both := *c.next; repatterned > 1 && c.old.Pattern != both.Pattern {
			both.Pattern += "|" + c.old.Pattern
			changes, changed[i].old = append(changes, steps.SetPolicy(s.role, c.old, &both)), &both
		}
	}
	for _, c := range changed {
		changes = append(changes, steps.SetPolicy(s.role, c.old, c.next))
	}
	for _, gone := range old {
		changes = append(changes, steps.SetPolicy(s.role, &gone, nil))
	}
	return changes
}

func policyNames(applied cluster.Applied) string {
	return strings.TrimSpace(applied.PolicyName() + " " + applied.OperatorName())
}
