package stopgap

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// policyPrefix starts the name of the policy that a queue gets to itself.
const policyPrefix = cluster.RecordPrefix + "stopgap."

// filler keeps a policy from being empty, which the broker refuses. No queue reads it.
const filler = "alternate-exchange"

const checkManaged = "managed-by-warren"

// managedBy tells the policies that one of warren's jobs relies on, and what to do instead of outranking them.
func managedBy(policy *cluster.Policy) (remedy string, managed bool) {
	switch {
	case policy == nil || !strings.HasPrefix(policy.Name, cluster.RecordPrefix), strings.HasPrefix(policy.Name,
		policyPrefix):
		return "", false
	case strings.HasPrefix(policy.Name, cluster.RecordPrefix+"dr."):
		return "a failover relies on it; change the queue on the primary, or the options of `warren dr protect`", true
	}
	return "it keeps a migration's or a move's messages safe; finish or roll back that job first", true
}

// overlays gives each queue a policy of its own: a copy of the one that rules it now, with the settings.
func (r *policyRequest) overlays(p *plan.Plan, side plan.Side, settings cluster.Table) (all []cluster.PolicyChange,
	err error) {
	version, now := side.Overview.Version, side.CompilePolicies()
	own := map[cluster.PolicyID]bool{}
	for _, id := range r.queues() {
		own[ownPolicy(id)] = true
	}
	without := cluster.CompilePolicies(slice.Filter(side.Policies, func(p cluster.Policy) bool { return !own[p.ID()] }),
		version)
	var unsupported, managed, unsure, unbeatable, taken []plan.Object
	remedy := ""
	for _, id := range r.queues() {
		q, err := side.FindQueue(id)
		if err != nil {
			return nil, err
		}
		if names := overlaid(nil, settings).Among(q.Type.UnsupportedKeys(version)); names != nil {
			unsupported = append(unsupported, plan.About(id, "a %s queue takes no %s", q.Type, text.List(names, 9)))
		}
		winning, certain := breakTie(side.Snapshot, q, now.ForQueue(id, q.Type))
		if job, is := managedBy(winning); is {
			managed, remedy = append(managed, plan.About(id, "under %s", winning.Name)), job
		}
		if !certain {
			unsure = append(unsure,
				plan.About(id, "those of %s would be kept", cmp.Or(winning, &cluster.Policy{Name: "none"}).Name))
		}
		change := cluster.PolicyChange{Before: side.FindPolicy(ownPolicy(id)), Queue: id.Name}
		if change.Before != nil && change.Before.Pattern != cluster.ExactPattern(id.Name) {
			taken = append(taken, plan.About(id, "%s has the pattern %s", change.Before.Name, change.Before.Pattern))
		}
		beneath := without.ForQueue(id, q.Type)
		definition := overlaid(definitionOf(winning), settings)
		if change.Before != nil || !definition.Equal(definitionOf(winning)) {
			var ok bool
			if change.After, ok = overlay(id, definition, beneath, change.Before); !ok {
				unbeatable = append(unbeatable, plan.About(id, "under %s", beneath.PolicyName()))
			}
		}
		if cmp.Or(change.Before, change.After) != nil {
			all = append(all, change)
		}
	}
	final := func(id, summary, remedy string, objects []plan.Object) {
		p.Flag(plan.Check{ID: id, Verdict: plan.Block, Final: true, Summary: summary, Remedy: remedy}, objects)
	}
	final("key-unsupported", "The broker would pass over the whole policy", "leave that key or that queue out",
		unsupported)
	final(checkManaged, "One of warren's own policies must not be outranked", remedy, managed)
	final("priority", "No priority is above that of the policy that applies",
		"edit that policy, with --policy", unbeatable)
	final("policy-name", "The name of the queue's own policy is in other use", "rename or delete that policy", taken)
	p.Flag(plan.Check{
		ID: "policy-tie", Verdict: plan.Block, Summary: "It cannot be told which policy's other settings to keep",
		Remedy: "give the policies different priorities; `warren policies` shows them",
	}, unsure)
	return all, nil
}

func ownPolicy(id cluster.QueueID) cluster.PolicyID {
	name := id.Name
	if text.Safe(name) != name {
		name = id.Digest()
	}
	return cluster.PolicyID{Vhost: id.Vhost, Name: policyPrefix + name}
}

// definitionOf is a policy's definition without the filler. That of no policy is empty.
func definitionOf(policy *cluster.Policy) cluster.Table {
	switch {
	case policy == nil:
		return cluster.Table{}
	case strings.HasPrefix(policy.Name, policyPrefix) && policy.Definition[filler] == "":
		return policy.Definition.Without(filler)
	}
	return policy.Definition
}

// contenders are the policies, not counting the operator's, that may be the one that applies.
func contenders(a cluster.Applied) []*cluster.Policy {
	return slice.Filter(slices.Concat([]*cluster.Policy{a.Policy}, a.Tied, a.Undecided), func(p *cluster.Policy) bool {
		return p != nil && !p.Operator
	})
}

// winner is the policy that applies to a queue, as far as can be told.
func winner(s *cluster.Snapshot, q *cluster.Queue, a cluster.Applied) *cluster.Policy {
	policy, _ := breakTie(s, q, a)
	return policy
}

// breakTie lets the broker's word decide between policies that tie.
func breakTie(s *cluster.Snapshot, q *cluster.Queue, a cluster.Applied) (policy *cluster.Policy, certain bool) {
	rivals := contenders(a)
	if !slices.ContainsFunc(rivals,
		func(p *cluster.Policy) bool { return !definitionOf(p).Equal(definitionOf(a.Policy)) }) {
		return a.Policy, true
	}
	if detail, ok := s.Detail(q.QueueID); ok && detail.Effective.Known {
		if i := slices.IndexFunc(rivals, func(p *cluster.Policy) bool { return p.Name == detail.Policy }); i >= 0 {
			return rivals[i], true
		}
	}
	return a.Policy, false
}

// overlay is the policy that gives one queue a definition, just above what would apply without it.
// It is nil where that gives the same. ok is false where nothing can outrank it.
func overlay(
	id cluster.QueueID, definition cluster.Table, beneath cluster.Applied, old *cluster.Policy,
) (_ *cluster.Policy, ok bool) {
	rivals := contenders(beneath)
	if len(rivals) == 0 && len(definition) == 0 ||
		len(rivals) == 1 && beneath.Policy != nil && definition.Equal(beneath.Policy.Definition) {
		return nil, true
	}
	if len(definition) == 0 {
		definition = cluster.Table{filler: ""}
	}
	policy := &cluster.Policy{
		Vhost: id.Vhost, Name: ownPolicy(id).Name, Pattern: cluster.ExactPattern(id.Name), ApplyTo: "queues",
		Definition: definition, Priority: cmp.Or(old, &cluster.Policy{Priority: 1}).Priority,
	}
	for _, rival := range rivals {
		if rival.Priority == math.MaxInt {
			return nil, false
		}
		policy.Priority = max(policy.Priority, rival.Priority+1)
	}
	return policy, true
}

func noteOverlays(p *plan.Plan, v *preview, edits []edit) {
	var copied []string
	for _, e := range edits {
		if q, ok := v.Queue(cluster.QueueID{Vhost: e.PolicyID().Vhost, Name: e.Queue}); ok && e.Before == nil {
			if winning := winner(v.Snapshot, q, v.before.ForQueue(q.QueueID, q.Type)); winning != nil {
				copied = append(copied, winning.Name)
			}
		}
	}
	if copied = slice.Distinct(copied); len(copied) > 0 {
		p.Note("The other settings are copied from policy %s. Later edits there do not reach %s while this stands.",
			text.List(copied, 4), text.Agree(len(edits), "the queue", "these queues"))
	}
}
