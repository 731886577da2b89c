package audit

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const policyWayBack = "`warren rollback ID` restores the old policies from the journal"

func stripMirroring(p *plan.Plan, s *cluster.Snapshot, r fixRequest) {
	picked := func(policy *cluster.Policy) bool {
		return policy.MirroringKeys() != nil && r.picks(policy.Vhost, policy.Name) && ownerOf(s, policy) == ""
	}
	c := definitions.Convert(s, definitions.Options{
		Target: s.Overview.Version, Policies: picked, Queues: func(*cluster.Queue) bool { return false },
		FixedOperators: ownerOf(s, &cluster.Policy{Operator: true}) != "" || definitions.AtAmazon(s),
	})
	edits := diffPolicies(s.Policies, c.Policies)
	if checkUnchangeable(p, s, r, len(edits) > 0) && len(edits) == 0 {
		return
	} else if len(edits) == 0 {
		p.Pass("mirroring-policies", "No such policy holds mirroring keys")
		return
	}
	planPolicies(p, edits)
	effects := showEffects(p, s, c.Policies)
	checkReliance(p, s, effects)
	checkLosses(p, slice.Map(c.Losses, func(loss definitions.Change) plan.Object {
		return plan.Object{Vhost: loss.Vhost, Name: loss.Name, Detail: loss.Text}
	}))
	checkStorage(p, s, effects)
	p.WayBack = policyWayBack
	if s.Overview.Version.AtLeast(4, 0, 0) {
		p.WayBack = "none: RabbitMQ 4 refuses the old keys. The journal holds a copy of each policy"
	}
}

// ownerOf is who alone can change a policy, or "" if the user can.
func ownerOf(s *cluster.Snapshot, policy *cluster.Policy) string {
	switch {
	case definitions.OfProvider(s, policy):
		return "the broker's provider"
	case policy.Operator && s.Readings[cluster.PartUsers].Denied:
		return "an administrator"
	}
	return ""
}

// checkUnchangeable says which policies stay as they are, and reports whether any does. That ends the
// plan if one was asked for by name, or if they are all that there is.
func checkUnchangeable(p *plan.Plan, s *cluster.Snapshot, r fixRequest, others bool) bool {
	var owned []plan.Object
	for i := range s.Policies {
		policy := &s.Policies[i]
		owner := ownerOf(s, policy)
		if owner != "" && policy.MirroringKeys() != nil && r.picks(policy.Vhost, policy.Name) {
			owned = append(owned, plan.Object{Vhost: policy.Vhost, Name: policy.Name, Detail: "only " + owner + " can"})
		}
	}
	check := plan.Check{
		ID: "provider-owned", Verdict: plan.Warn,
		Summary: text.CountVerb(len(owned), "policy", "keeps its", "keep their") +
			" mirroring keys, since " + s.User + " cannot change " + text.Agree(len(owned), "it", "them"),
		Remedy: "make the mirrored queues quorum queues, and leave those keys to whoever runs the broker",
	}
	if !others || len(r.Names) > 0 {
		check.Verdict, check.Final = plan.Block, true
	}
	return p.Flag(check, owned)
}

func checkReliance(p *plan.Plan, s *cluster.Snapshot, effects []effect) {
	mirrors := func(definition cluster.Table) bool { return definition.Has("ha-mode") }
	var relying []plan.Object
	for _, e := range effects {
		could := e.Type == cluster.Classic && !e.Exclusive && !s.Overview.Version.AtLeast(4, 0, 0)
		if could && slices.ContainsFunc(e.was.Possible(), mirrors) && (!mirrors(e.now.Definition) || !e.now.Certain()) {
			relying = append(relying, plan.About(e.QueueID, "on %s now", text.Count(len(e.Members), "node")))
		}
	}
	flagOrPass(p, plan.Check{
		ID: "relies-on-mirroring", Verdict: plan.Block, Objects: relying,
		Summary: text.CountVerb(len(relying), "queue", "relies on mirroring for its", "rely on mirroring for their") +
			" only replication",
		Remedy: "make each a quorum queue first with `warren migrate`, or accept a single copy",
	}, "No queue relies on these policies for replication")
	if len(relying) > 0 {
		p.Confirm = s.Context
	}
}

func checkLosses(p *plan.Plan, changed []plan.Object) {
	flagOrPass(p, plan.Check{
		ID: "settings-change", Verdict: plan.Block, Objects: changed,
		Summary: "A TTL, limit or dead-lettering could change, and a lower TTL or limit drops messages at once",
		Remedy:  "give the policies distinct priorities, and split them by apply-to",
	}, "No queue loses a TTL, limit or dead-letter exchange, or gains a TTL or limit")
}

// checkStorage warns of the one effect of the key that a policy keeps in order not to be empty.
func checkStorage(p *plan.Plan, s *cluster.Snapshot, effects []effect) {
	var rewritten []plan.Object
	for _, e := range effects {
		gains := e.now.Definition.Has("queue-version") && !e.was.Definition.Has("queue-version") &&
			!e.Arguments.Has("x-queue-version")
		if gains && e.Type == cluster.Classic && !s.Overview.Version.AtLeast(4, 0, 0) {
			rewritten = append(rewritten, plan.About(e.QueueID, ""))
		}
	}
	p.Flag(plan.Check{
		ID: "storage-rewritten", Verdict: plan.Warn,
		Summary: text.CountVerb(len(rewritten), "queue", "moves", "move") +
			" to classic storage version 2, as 4.0 would at its first start; a long queue pauses for that",
	}, rewritten)
}
