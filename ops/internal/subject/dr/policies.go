package dr

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
)

const (
	// A queue is under one policy only, so warren's must outrank any catch-all.
	matchPriority = 1_000_000
	holdPriority  = matchPriority + 1
	// patternSize keeps a list of names well within what the broker can compile.
	patternSize = 8000
)

func (p *pair) policy(name, pattern string, priority int, definition cluster.Table) cluster.Policy {
	return cluster.Policy{Vhost: p.vhost, Name: name, Pattern: pattern, ApplyTo: "queues", Priority: priority, Definition: definition}
}

// exactPolicies cover just these queues, in as few policies as their names fit.
func (p *pair) exactPolicies(stem string, queues []string, priority int, definition cluster.Table) (policies []cluster.Policy) {
	for len(queues) > 0 {
		n, size := 0, 0
		for ; n < len(queues) && size < patternSize; n++ {
			size += len(queues[n]) + 1
		}
		policies = append(policies, p.policy(stem+strconv.Itoa(len(policies)+1), cluster.ExactPattern(queues[:n]...), priority, definition))
		queues = queues[n:]
	}
	return policies
}

func (p *pair) policies(side plan.Side, keep func(cluster.Policy) bool) []cluster.Policy {
	return slices.DeleteFunc(slices.Clone(side.Policies), func(policy cluster.Policy) bool { return policy.Vhost != p.vhost || !keep(policy) })
}

func named(prefixes ...string) func(cluster.Policy) bool {
	return func(policy cluster.Policy) bool {
		return !policy.Operator && slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(policy.Name, prefix) })
	}
}

// setPolicies makes wanted the only policies of a side whose names start with one of prefixes.
func (p *pair) setPolicies(role plan.Role, wanted []cluster.Policy, prefixes ...string) (changes []plan.Step) {
	old := p.policies(p.Sides[role], named(prefixes...))
	for _, next := range wanted {
		i := slices.IndexFunc(old, func(o cluster.Policy) bool { return o.Name == next.Name })
		if i < 0 {
			changes = append(changes, steps.SetPolicy(role, nil, &next))
			continue
		}
		if o := old[i]; o.Pattern != next.Pattern || o.Priority != next.Priority || !o.Definition.Equal(next.Definition) {
			changes = append(changes, steps.SetPolicy(role, &o, &next))
		}
		old = slices.Delete(old, i, i+1)
	}
	for _, gone := range old {
		changes = append(changes, steps.SetPolicy(role, &gone, nil))
	}
	return changes
}

// releaseCopies takes the holds off the standby. Where they are gone already, a request
// that was cut off may have left its queues under them.
func (p *pair) releaseCopies() {
	changes := p.setPolicies(plan.Standby, nil, holdPrefix)
	if len(changes) == 0 && slices.ContainsFunc(p.record.Queues, func(q protected) bool { return q.Mode != "" }) {
		changes = append(changes, steps.ReapplyPolicies(plan.Standby, p.vhost))
	}
	p.plan.Then("Remove the bound on the copies", p.vhost, changes...)
}

// beneathHolds keeps a catch-all's TTL or limit away from held queues and catches, also while they have no hold.
func (p *pair) beneathHolds() cluster.Policy {
	return p.policy(heldPolicy, "^("+regexp.QuoteMeta(heldPrefix)+"|"+regexp.QuoteMeta(catchPrefix)+")", matchPriority, harmless())
}

// harmless is the definition of a policy that is only there to outrank others, and cannot be empty.
func harmless() cluster.Table { return cluster.Table{"overflow": cluster.RejectPublish} }

// holdSteps put the standby's landing queues under their holds.
func (p *pair) holdSteps(r *record) []plan.Step {
	changes := p.setPolicies(plan.Standby, []cluster.Policy{p.beneathHolds()}, heldPolicy)
	for i := range changes {
		changes[i].Undo = nil // the queues may outlive a rollback
	}
	return append(changes, p.setPolicies(plan.Standby, p.holds(r), holdPrefix)...)
}

// released are the standby's policies as they will be once it is promoted.
func (p *pair) released() []cluster.Policy {
	return p.policies(p.standby, func(policy cluster.Policy) bool { return !named(holdPrefix)(policy) })
}

// copiedPolicies are the primary's that rule a protected queue or an exchange, and that the standby lacks.
func (p *pair) copiedPolicies(queues []*cluster.Queue) (copies []cluster.Policy) {
	set, inUse := p.primary.CompilePolicies(), map[string]bool{}
	for _, q := range queues {
		inUse[set.ForQueue(q.QueueID, q.Type).PolicyName()] = true
	}
	for _, e := range p.exchanges(p.primary) {
		inUse[set.ForExchange(p.vhost, e.Name).PolicyName()] = true
	}
	for _, policy := range p.policies(p.primary, func(policy cluster.Policy) bool { return !policy.Operator && inUse[policy.Name] && !ours(policy.Name) }) {
		policy.Definition, _ = definitions.QuorumDefinition(policy.Definition, p.standby.Overview.Version)
		taken := len(p.policies(p.standby, func(there cluster.Policy) bool { return !there.Operator && there.Name == policy.Name })) > 0
		if len(policy.Definition) > 0 && !taken {
			copies = append(copies, policy)
		}
	}
	return copies
}

// counterpart is the standby's queue for one of the primary's: as it is, or as it would be declared.
func (p *pair) counterpart(q *cluster.Queue) cluster.Queue {
	if there, ok := p.standby.Queue(q.QueueID); ok {
		return *there
	}
	arguments, _ := definitions.QuorumArguments(q.Arguments, p.standby.Overview.Version)
	return cluster.Queue{QueueID: q.QueueID, Type: cluster.Quorum, Durable: true, Arguments: arguments}
}

// policyFor is the primary's effective policy of q, as far as the standby's queue can be under it.
func (p *pair) policyFor(q *cluster.Queue, onPrimary *cluster.PolicySet) cluster.Table {
	definition := onPrimary.ForQueue(q.QueueID, q.Type).Definition
	return p.comparable(definition, p.counterpart(q).Type)
}

// comparable drops what differs between queue types and versions without changing what becomes of a message.
func (p *pair) comparable(definition cluster.Table, t cluster.QueueType) cluster.Table {
	version := p.standby.Overview.Version
	definition, _ = definitions.QuorumDefinition(definition, version)
	return definition.Without(t.UnsupportedKeys(version)...)
}

// policySteps put the standby's queues under the primary's effective policies,
// beneath any hold, and return what each will be under when its hold goes.
func (p *pair) policySteps(queues []*cluster.Queue) (changes []plan.Step, promoted map[string]cluster.Table) {
	version, onPrimary := p.standby.Overview.Version, p.primary.CompilePolicies()
	copies := p.copiedPolicies(queues)
	for _, policy := range copies {
		changes = append(changes, steps.SetPolicy(plan.Standby, nil, &policy))
	}
	own := slices.Concat(copies, slices.DeleteFunc(p.released(), named(matchPrefix)))
	plain := cluster.CompilePolicies(own, version)

	// Where those do not give a queue what it has on the primary, a policy of warren's does.
	groups, wanted := map[string][]string{}, map[string]cluster.Table{}
	for _, q := range queues {
		want, t := p.policyFor(q, onPrimary), p.counterpart(q).Type
		if applied := plain.ForQueue(q.QueueID, t); !applied.Certain() || !p.comparable(applied.Definition, t).Equal(want) {
			if len(want) == 0 {
				want = neutral()
			}
			key := digest(encoded(want))
			groups[key], wanted[key] = append(groups[key], q.Name), want
		}
	}
	var matches []cluster.Policy
	for _, key := range sortedKeys(groups) {
		matches = append(matches, p.exactPolicies(matchPrefix+key+".", groups[key], matchPriority, wanted[key])...)
	}
	final := cluster.CompilePolicies(slices.Concat(own, matches), version)
	promoted = map[string]cluster.Table{}
	for _, q := range queues {
		if promoted[q.Name] = final.ForQueue(q.QueueID, p.counterpart(q).Type).Definition; len(promoted[q.Name]) == 0 {
			promoted[q.Name] = nil
		}
	}
	return append(changes, p.setPolicies(plan.Standby, matches, matchPrefix)...), promoted
}

// neutral stands in for no policy, where the standby has one that the primary lacks. Its key is the default.
func neutral() cluster.Table { return cluster.Table{"queue-leader-locator": "client-local"} }
