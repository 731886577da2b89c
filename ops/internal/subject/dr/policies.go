package dr

import (
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

const (
	// A queue is under one policy only, so warren's must outrank any catch-all.
	matchPriority = 1_000_000
	holdPriority  = matchPriority + 1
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

// policiesBut are the vhost's policies, without those whose names start with one of prefixes.
func (s *site) policiesBut(prefixes ...string) []cluster.Policy {
	return slice.Filter(s.Policies, func(p cluster.Policy) bool { return p.Vhost == s.vhost && !namedAny(p, prefixes) })
}

// setPolicies makes wanted the only policies whose names start with one of prefixes.
func (s *site) setPolicies(wanted []cluster.Policy, prefixes ...string) (changes []plan.Step) {
	old := slice.Filter(s.policiesBut(), func(p cluster.Policy) bool { return namedAny(p, prefixes) })
	for _, next := range wanted {
		i := slices.IndexFunc(old, func(o cluster.Policy) bool { return o.Name == next.Name })
		if i < 0 {
			changes = append(changes, steps.SetPolicy(s.role, nil, &next))
			continue
		}
		if o := old[i]; o.Pattern != next.Pattern || o.Priority != next.Priority || !o.Definition.Equal(next.Definition) {
			changes = append(changes, steps.SetPolicy(s.role, &o, &next))
		}
		old = slices.Delete(old, i, i+1)
	}
	for _, gone := range old {
		changes = append(changes, steps.SetPolicy(s.role, &gone, nil))
	}
	return changes
}

func policyNames(applied cluster.Applied) string {
	return strings.TrimSpace(applied.PolicyName() + " " + applied.OperatorName())
}

// comparable drops what differs between queue types and versions without changing what becomes of a message.
func (t topology) comparable(definition cluster.Table, kind cluster.QueueType) cluster.Table {
	definition, _ = definitions.QuorumDefinition(definition, t.standby.version)
	return definition.Without(kind.UnsupportedKeys(t.standby.version)...)
}

// policyFor is the primary's effective policy of q, as far as the standby's queue can be under it.
func (t topology) policyFor(q *cluster.Queue) cluster.Table {
	return t.comparable(t.primary.policySet.ForQueue(q.QueueID, q.Type).Definition, t.counterpart(q).Type)
}

// missingPolicies are the primary's that rule a protected queue or an exchange, and that the standby lacks.
func (t topology) missingPolicies() (missing []cluster.Policy) {
	needed := map[string]bool{}
	for _, q := range t.queues {
		needed[t.primary.policySet.ForQueue(q.QueueID, q.Type).PolicyName()] = true
	}
	for _, e := range t.primary.exchanges() {
		needed[t.primary.policySet.ForExchange(e.Vhost, e.Name).PolicyName()] = true
	}
	for _, there := range t.standby.policiesBut() {
		needed[there.Name] = needed[there.Name] && there.Operator
	}
	for _, p := range t.primary.policiesBut(prefix) {
		p.Definition, _ = definitions.QuorumDefinition(p.Definition, t.standby.version)
		if !p.Operator && needed[p.Name] && len(p.Definition) > 0 {
			missing = append(missing, p)
		}
	}
	return missing
}

// policySteps put the standby's queues under the primary's effective policies,
// beneath any hold, and return what each will be under when its hold goes.
func (t topology) policySteps() (changes []plan.Step, promoted map[string]cluster.Table) {
	missing := t.missingPolicies()
	for _, p := range missing {
		changes = append(changes, steps.SetPolicy(plan.Standby, nil, &p))
	}
	plain := slices.Concat(missing, t.standby.policiesBut(holdPrefix, matchPrefix))

	// Where those do not give a queue what it has on the primary, a policy of warren's does.
	set, groups := cluster.CompilePolicies(plain, t.standby.version), policyGroups{}
	for _, q := range t.queues {
		want, kind := t.policyFor(q), t.counterpart(q).Type
		if got := set.ForQueue(q.QueueID, kind); !got.Certain() || !t.comparable(got.Definition, kind).Equal(want) {
			if len(want) == 0 {
				want = noPolicy
			}
			groups.add(matchPrefix+digest(encoded(want))+".", want, q.Name)
		}
	}
	matches := groups.policies(t.standby.vhost, matchPriority)
	set, promoted = cluster.CompilePolicies(slices.Concat(plain, matches), t.standby.version), map[string]cluster.Table{}
	for _, q := range t.queues {
		if promoted[q.Name] = set.ForQueue(q.QueueID, t.counterpart(q).Type).Definition; len(promoted[q.Name]) == 0 {
			promoted[q.Name] = nil
		}
	}
	return append(changes, t.standby.setPolicies(matches, matchPrefix)...), promoted
}

// noPolicy stands in for none, where the standby has one that the primary lacks. Its value is the default.
var noPolicy = cluster.Table{"queue-leader-locator": "client-local"}
