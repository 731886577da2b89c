package dr

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/internal/subject/stopgap"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// Beneath the holds, a standby has three ranks of policy for what its primary has:
//
//	warren.dr.stopgap.*    what a stopgap sets, as a stopgap there too, so that it can be ended after a promotion
//	warren.dr.policy.*     what the rank below does not give a queue or an exchange
//	copies of the primary's own, without their stopgaps

// noPolicy stands in for none, where the standby has one that the primary lacks. Its value is the default.
var noPolicy = cluster.Table{"queue-leader-locator": "client-local"}

const alternateExchange = "alternate-exchange"

// policyTarget is a queue or an exchange that is to be under the same policy on both sites.
type policyTarget struct {
	name string
	// here and there are a queue's types on the primary and the standby. An exchange has none.
	here, there cluster.QueueType
	// last is for a queue that the primary has lost, and that stays under what it had.
	last *protected
}

func (t topology) policyTargets() (all []policyTarget) {
	for _, q := range t.queues {
		all = append(all, policyTarget{name: q.Name, here: cmp.Or(q.Type, cluster.Classic), there: t.counterpart(q).Type})
	}
	for _, entry := range t.record.Queues {
		if q, ok := t.standby.queue(entry.Name); ok && !t.primary.hasQueue(q.Name) && t.record.Phase != Promoted {
			all = append(all, policyTarget{q.Name, q.Type, q.Type, &entry})
		}
	}
	for _, e := range t.primary.Exchanges {
		if e.Vhost == t.vhost && e.Name != "" && !ours(e.Name) && !isSwitchExchange(e.Name) {
			all = append(all, policyTarget{name: e.Name})
		}
	}
	return all
}

func (t topology) under(set *cluster.PolicySet, name string, kind cluster.QueueType) cluster.Applied {
	if kind == "" {
		return set.ForExchange(t.vhost, name)
	}
	return set.ForQueue(t.primary.id(name), kind)
}

// comparable drops what differs between queue types and versions without changing what becomes of a message.
func (t topology) comparable(definition cluster.Table, kind cluster.QueueType) cluster.Table {
	if kind == "" && definition.Has(alternateExchange) {
		return cluster.Table{alternateExchange: definition[alternateExchange]}
	} else if kind == "" {
		return nil
	}
	definition, _ = definitions.QuorumDefinition(definition, t.standby.version)
	return definition.Without(kind.UnsupportedKeys(t.standby.version)...)
}

// wanted is what the primary's policies, given as set, ask of the standby's.
func (t topology) wanted(set *cluster.PolicySet, r policyTarget) cluster.Table {
	if r.last != nil {
		return t.comparable(r.last.Policy, r.there)
	}
	return t.comparable(t.under(set, r.name, r.here).Definition, r.there)
}

// policyFor is the primary's effective policy of q, as far as the standby's queue can be under it.
func (t topology) policyFor(q *cluster.Queue) cluster.Table {
	return t.comparable(t.primary.policySet.ForQueue(q.QueueID, q.Type).Definition, t.counterpart(q).Type)
}

// lastingPolicies are the primary's, without its stopgaps.
func (t topology) lastingPolicies() []cluster.Policy {
	return slice.Filter(stopgap.Without(t.primary.Snapshot, t.vhost), func(p cluster.Policy) bool {
		return p.Vhost == t.vhost
	})
}

// policyCopies give the standby the primary's policies for these targets, and keep the copies that it has in step.
func (t topology) policyCopies(lasting []cluster.Policy, all []policyTarget) (changes []policyChange) {
	set, needed := cluster.CompilePolicies(lasting, t.primary.version), map[string]bool{}
	for _, r := range all {
		needed[t.under(set, r.name, r.here).PolicyName()] = true
	}
	copies := map[string]*cluster.Policy{}
	for _, p := range lasting {
		// One that outranked the holds would expire or drop what the links bring.
		if p.Definition, _ = definitions.QuorumDefinition(p.Definition, t.standby.version); !p.Operator && !ours(p.Name) &&
			len(p.Definition) > 0 && p.Priority < matchPriority {
			p.OddPriority, copies[p.Name] = "", &p
		}
	}
	for _, old := range t.standby.policiesExcept(prefix) {
		if old.Operator {
			continue
		}
		next := copies[old.Name]
		if needed[old.Name] = false; t.standby.isCopy(old) && !old.Same(next) {
			if next != nil && t.intrudes(*next) {
				next = nil
			}
			changes = append(changes, policyChange{&old, next})
		}
	}
	for _, name := range slice.Keys(copies) {
		if needed[name] && !t.intrudes(*copies[name]) {
			changes = append(changes, policyChange{nil, copies[name]})
		}
	}
	return changes
}

// intrudes reports whether a policy would come to rule a queue of the standby's that is not
// protected, such as one that was set aside. It might expire the only copy of a message there.
func (t topology) intrudes(p cluster.Policy) bool {
	others := slice.Filter(t.standby.policiesExcept(), func(o cluster.Policy) bool { return o.ID() != p.ID() })
	set := cluster.CompilePolicies(append(others, p), t.standby.version)
	protected := slice.Set(t.record.names())
	for _, q := range t.queues {
		protected[q.Name] = true
	}
	return slices.ContainsFunc(t.standby.queues(), func(q *cluster.Queue) bool {
		return !protected[q.Name] && !isTap(q.Name) && set.ForQueue(q.QueueID, q.Type).PolicyName() == p.Name &&
			t.standby.policySet.ForQueue(q.QueueID, q.Type).PolicyName() != p.Name
	})
}

// policySteps put the standby's queues and exchanges under the primary's effective policies,
// beneath any hold, and return what each queue will be under when its hold goes.
func (t topology) policySteps() (changes []plan.Step, promoted map[string]cluster.Table) {
	all, lasting := t.policyTargets(), t.lastingPolicies()
	policies := t.standby.policiesExcept(holdPrefix, matchPrefix, stopgapPrefix)
	for _, c := range t.policyCopies(lasting, all) {
		changes = append(changes, t.optionalForWatcher(steps.SetPolicy(plan.Standby, c.old, c.next))...)
		if c.old != nil {
			t.removes(*c.old)
			policies = slices.DeleteFunc(policies, func(p cluster.Policy) bool { return p.ID() == c.old.ID() })
		}
		if c.next != nil {
			t.makes(*c.next)
			policies = append(policies, *c.next)
		}
	}

	plain := cluster.CompilePolicies(policies, t.standby.version)
	beneath := cluster.CompilePolicies(lasting, t.primary.version)
	matches, stopgaps := policyRank{}, policyRank{}
	for _, r := range all {
		want, got := t.wanted(beneath, r), t.under(plain, r.name, r.there)
		if !t.gives(got, want, r.there) {
			matches.add(matchPrefix, want, r)
		}
		if now := t.wanted(t.primary.policySet, r); !now.Equal(want) {
			stopgaps.add(stopgapPrefix+t.stopgapOver(r, beneath)+".", now, r)
		}
	}
	matching, standing := matches.policies(t.vhost, matchPriority), stopgaps.policies(t.vhost, stopgapPriority)
	set := cluster.CompilePolicies(slices.Concat(policies, matching, standing), t.standby.version)
	promoted = map[string]cluster.Table{}
	for _, r := range slice.Filter(all, func(r policyTarget) bool { return r.there != "" }) {
		if promoted[r.name] = t.under(set, r.name, r.there).Definition; len(promoted[r.name]) == 0 {
			promoted[r.name] = nil
		}
	}
	recorded, forgotten := t.stopgapRecords(standing)
	own := t.standby.setPolicies(slices.Concat(standing, matching), stopgapPrefix, matchPrefix)
	return slices.Concat(recorded, changes, own, forgotten), promoted
}

// gives reports whether whichever policy the broker takes sets what is wanted.
func (t topology) gives(got cluster.Applied, want cluster.Table, kind cluster.QueueType) bool {
	return !slices.ContainsFunc(got.Possible(), func(definition cluster.Table) bool {
		return !t.comparable(definition, kind).Equal(want)
	})
}

// policyRank gathers what needs policies of warren's at one priority.
type policyRank struct{ queues, exchanges policyGroups }

func (k *policyRank) add(stem string, definition cluster.Table, r policyTarget) {
	if k.queues == nil {
		k.queues, k.exchanges = policyGroups{}, policyGroups{}
	}
	if len(definition) == 0 {
		definition = noPolicy
	}
	if stem += digest(encoded(definition)) + "."; r.there == "" {
		k.exchanges.add(stem+"exchanges.", definition, r.name)
	} else {
		k.queues.add(stem, definition, r.name)
	}
}

func (k *policyRank) policies(vhost string, priority int) []cluster.Policy {
	ofExchanges := k.exchanges.policies(vhost, priority)
	for i := range ofExchanges {
		ofExchanges[i].ApplyTo = "exchanges"
	}
	return append(k.queues.policies(vhost, priority), ofExchanges...)
}

// stopgapOver is the id of the primary's stopgap that changes what r is under.
func (t topology) stopgapOver(r policyTarget, lasting *cluster.PolicySet) string {
	now, later := t.under(t.primary.policySet, r.name, r.here), t.under(lasting, r.name, r.here)
	for _, p := range []*cluster.Policy{now.Policy, now.Operator, later.Policy, later.Operator} {
		if p == nil {
			continue
		}
		if id := (cluster.PolicyChange{After: p}).StopgapID(); cluster.StopgapRecords.In(t.primary.Snapshot, id).Readable {
			return id
		}
	}
	return ""
}

// stopgapRecords make these policies stopgaps on the standby, and forget those that are no more.
func (t topology) stopgapRecords(policies []cluster.Policy) (recorded, forgotten []plan.Step) {
	there, kind, standing := t.standby.Snapshot, cluster.StopgapRecords, map[string]bool{}
	for _, p := range policies {
		original, _, _ := strings.Cut(strings.TrimPrefix(p.Name, stopgapPrefix), ".")
		g := kind.In(t.primary.Snapshot, original).Value
		if g.Policy == nil {
			continue
		}
		g.Policy = &cluster.PolicyChange{After: &p, Settings: g.Policy.Settings}
		if standing[g.ID()] = true; !sameJSON(kind.In(there, g.ID()).Value, g) {
			recorded = append(recorded, record.Set(plan.Standby, "Record "+p.Name+" as a stopgap", there, kind, g.ID(), &g))
		}
	}
	stored, _ := kind.All(there) // one that cannot be read is never deleted
	for _, g := range stored {
		if about := g.About(); about.Vhost == t.vhost && strings.HasPrefix(about.Name, stopgapPrefix) && !standing[g.ID()] {
			forgotten = append(forgotten, record.Set(plan.Standby, "Forget the stopgap "+about.Name, there, kind, g.ID(), nil))
		}
	}
	return recorded, forgotten
}
