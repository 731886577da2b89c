package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/slice"
)

func policyRules() []Rule {
	return []Rule{{
		ID: "P1", Title: "mirroring policies", Severity: "block", Versions: "all",
		When: "A policy or operator policy holds `ha-mode` or another mirroring key. 4.x refuses it in an import; " +
			"after an upgrade in place it stays, replicates nothing and passes over quorum queues.",
		Fix:   "Strip the mirroring keys once no queue relies on them: `warren fix P1`, or `warren convert` for a file.",
		needs: reads(cluster.PartPolicies), policy: mirroringPolicy,
	}, {
		ID: "P2", Title: "mirrored queues", Severity: "block", Versions: "running up to 3.13",
		When:    "The winning policy mirrors a classic queue that is not exclusive.",
		Fix:     "Make it a quorum queue with `warren migrate` or `warren convert`, or accept a single copy.",
		applies: runsBefore4, needs: queuesAnd(), queue: mirroredQueue,
	}, {
		ID: "P3", Title: "outranked mirroring policies", Severity: "warn", Versions: "running up to 3.13",
		When: "A mirroring policy matches a queue, but another policy outranks it, so the queue has one copy.",
		Fix: "Ask its owner whether it was meant to be replicated; if so, " +
			"make it a quorum queue (`warren convert --all`).",
		applies: runsBefore4, needs: queuesAnd(cluster.PartPolicies), cluster: outrankedMirroring,
	}, {
		ID: "P4", Title: "policies lost with the queue's type", Severity: "block; info if no setting changes",
		Versions: "all",
		When: "Under today's policies the queue would get another TTL, limit or dead-lettering as a quorum queue, " +
			"because one unsupported key makes a whole policy pass over it.",
		Fix: "Strip the keys or split the policy by apply-to. `warren convert` and `warren migrate` do that, " +
			"and keep the settings.",
		needs: queuesAnd(cluster.PartPolicies), queue: policyLost,
	}, {
		ID: "P5", Title: "ties and unreadable patterns", Severity: "warn", Versions: "all",
		When:  "Two policies match a queue at the top priority, or warren cannot evaluate a pattern.",
		Fix:   "Give the policies distinct priorities.",
		needs: queuesAnd(cluster.PartPolicies), policy: unreadablePattern, queue: uncertainWinner,
	}, {
		ID: "P6", Title: "policies that the target refuses", Severity: "block; warn for a plugin's key", Versions: "all",
		When: "A policy holds a key that the target does not know, such as `queue-type` or an `x-` key, or a value " +
			"that it does not take; or its definition is empty, or its `apply-to` or pattern is not valid.",
		Fix:   "Remove the key, drop its x- prefix, or make it a queue argument.",
		needs: reads(cluster.PartPolicies), policy: refusedPolicy,
	}, {
		ID: "P7", Title: "policies that fit no queue type", Severity: "warn", Versions: "all",
		When: "A policy for queues mixes keys, such as `ha-mode` and `delivery-limit`, " +
			"so that every queue type passes over it.",
		Fix:   "Split it into one policy for each queue type.",
		needs: reads(cluster.PartPolicies), policy: fitsNoType,
	}, {
		ID: "P8", Title: "mirrored queues that clients declare", Severity: "block if a file lists no queue; warn",
		Versions: "running up to 3.13",
		When: "A policy mirrors, and its vhost's default queue type is not quorum. Without mirroring, each queue " +
			"that a client declares under it is a single copy.",
		Fix: "Make quorum the vhost's default type (`warren fix T1`, or `warren convert` for a file), " +
			"or have the clients declare x-queue-type quorum.",
		applies: runsBefore4, needs: reads(cluster.PartPolicies, cluster.PartVhosts), cluster: futureSingleCopies,
	}}
}

// lossAt4 is the severity of something that only 4.x takes away.
func (a *auditor) lossAt4() Severity {
	if a.Target.AtLeast(4, 0, 0) {
		return Block
	}
	return Warn
}

func mirroringPolicy(a *auditor, p *cluster.Policy) {
	keys := p.MirroringKeys()
	if keys == nil {
		return
	}
	summary := "Holds mirroring keys, which RabbitMQ 4 refuses"
	if a.version.AtLeast(4, 0, 0) {
		summary = "Holds leftover mirroring keys: they replicate nothing, and an import refuses them"
	}
	i := a.lossAt4().issue(summary).about(strings.Join(keys, ", "))
	if definitions.OfProvider(a.Snapshot, p) {
		i = Warn.issue("The provider's own policy holds mirroring keys, which RabbitMQ 4 refuses").about(i.detail).
			fixedBy("Leave it to the provider's upgrade. Before you import a file, `warren convert` takes them out.")
	}
	a.onPolicy(p, i)
}

// mirroringFutureQueues lists the policies under which the queues that clients declare will be single copies.
func (a *auditor) mirroringFutureQueues() (policies []*cluster.Policy) {
	for i := range a.Policies {
		p := &a.Policies[i]
		if a.inScope(p.Vhost) && definitions.Mirroring(p, a.version) && a.vhosts[p.Vhost].DefaultQueueType != cluster.Quorum {
			policies = append(policies, p)
		}
	}
	return policies
}

func futureSingleCopies(a *auditor) {
	listed := map[string]bool{}
	for i := range a.queues {
		listed[a.queues[i].Vhost] = true
	}
	for _, p := range a.mirroringFutureQueues() {
		i := Warn.issue("The queues that clients declare under it are mirrored now, and single copies on RabbitMQ 4")
		if !a.result.live && !listed[p.Vhost] && !definitions.OfProvider(a.Snapshot, p) {
			i.severity = a.lossAt4()
		}
		a.add(Kind(p.Kind()), p.Vhost, p.Name, i) // the remedy is the user's, whoever owns the policy
	}
}

func mirroredQueue(a *auditor, q *queueFacts) {
	if !q.result.Mirrored {
		return
	}
	i := a.lossAt4().issue("Mirrored now, and silently a single copy on RabbitMQ 4")
	if !q.candidate {
		i.fix = "Accept a single copy: it belongs to one client, and cannot be a quorum queue."
		if a.setByProvider(q, "ha-mode") {
			i.severity, i.fix = Warn, "Accept a single copy: it cannot be a quorum queue, and the provider mirrors every queue."
		}
	} else if !a.canMigrate() {
		i.fix = "Make it a quorum queue as the route says, or accept a single copy."
	}
	a.onQueue(q, i)
}

func outrankedMirroring(a *auditor) {
	mirroring := slice.Filter(a.Policies, func(p cluster.Policy) bool { return p.Definition.Has("ha-mode") })
	alone := cluster.CompilePolicies(mirroring, a.version)
	for i := range a.queues {
		q := &a.queues[i]
		if q.Type != cluster.Classic || q.Exclusive || q.result.Mirrored {
			continue
		}
		would := alone.ForQueue(q.QueueID, q.Type)
		loser, winner := would.Policy, q.applied.Policy
		if loser == nil {
			loser, winner = would.Operator, q.applied.Operator
		}
		if loser != nil && winner != nil && winner.Priority > loser.Priority {
			a.onQueue(q, Warn.issue("Not mirrored, because another policy outranks the mirroring policy that matches it").
				about(fmt.Sprintf("%s at priority %d beats %s at %d", winner.Name, winner.Priority, loser.Name, loser.Priority)))
		}
	}
}

func policyLost(a *auditor, q *queueFacts) {
	if !q.candidate {
		return
	}
	then := a.then.ForQueue(q.QueueID, cluster.Quorum)
	asQuorum := cluster.Queue{Type: cluster.Quorum, Arguments: q.Arguments}
	differ := func(definition cluster.Table) []string {
		differences := definitions.Differences(q.Queue, &asQuorum, q.definition, definition, a.Target)
		return slices.DeleteFunc(differences, func(d string) bool { // that one is Q5's
			return strings.HasPrefix(d, `overflow "`+cluster.RejectPublishDLX)
		})
	}
	differences := differ(then.Definition)
	takenOver := then.Policy != nil && q.result.Policy != "" && then.PolicyName() != q.result.Policy
	if len(differences) == 0 && !takenOver {
		return
	}
	policies := slices.Concat(succession("policy", q.result.Policy, then.PolicyName()),
		succession("operator policy", q.applied.OperatorName(), then.OperatorName()))
	if len(differences) == 0 {
		a.onQueue(q, Info.issue("Another policy takes over once it is a quorum queue, with the same TTL, "+
			"limits and dead-lettering").about(strings.Join(policies, "; ")).fixedBy("Check that this is intended."))
		return
	}
	i := q.blocks().issue("Its TTL, limits or dead-lettering change once it is a quorum queue").
		about(strings.Join(append(differences, policies...), "; ")).makes(NeedsFix)
	if operator := q.applied.Operator; a.result.live && definitions.OfProvider(a.Snapshot, operator) &&
		len(differ(then.With(operator).Definition)) == 0 {
		i = i.ofProvider().fixedBy("The provider's operator policy set that. Set it in a policy of your own if you need it.")
	}
	a.onQueue(q, i)
}

func succession(kind, before, after string) []string {
	switch {
	case before == after:
		return nil
	case after == "":
		return []string{kind + " " + before + " no longer applies"}
	case before == "":
		return []string{kind + " " + after + " starts to apply"}
	}
	return []string{kind + " " + after + " takes over from " + before}
}

func unreadablePattern(a *auditor, p *cluster.Policy) {
	if _, err := cluster.CompilePattern(p.Pattern); err != nil {
		a.onPolicy(p, Warn.issue("Its pattern cannot be evaluated, so what it applies to is unknown").about(err.Error()).
			fixedBy("Correct or simplify the pattern."))
	}
}

func uncertainWinner(a *auditor, q *queueFacts) {
	if len(q.applied.Undecided) > 0 {
		a.onQueue(q, Warn.issue("Its winning policy is unknown, because a pattern cannot be evaluated").
			about("policy "+q.applied.Undecided[0].Name).fixedBy("Correct or simplify the pattern."))
	}
	if winner, rival := q.applied.Tie(); rival != nil {
		a.onQueue(q, Warn.issue("Policies tie for it, so the winner is unknown and can change").
			about(fmt.Sprintf("%s and %s, both at priority %d", winner.Name, rival.Name, winner.Priority)))
	}
}

func refusedPolicy(a *auditor, p *cluster.Policy) {
	invalid := definitions.InvalidKeys(p.Definition)
	for _, refusal := range definitions.RefusedInPolicy(p, a.Target) {
		i := Block.issue("The target refuses it, so the import fails").about(refusal.Why).fixedBy("Correct or remove that.")
		switch {
		case a.result.live && refusal.Key != "" && !definitions.KnownPolicyKey(refusal.Key):
			i = Warn.issue("Holds a key of a plugin, which the target must have").about(refusal.Key).fixedBy(buildForTarget)
		case slices.Contains(invalid, refusal.Key):
			i = Block.issue("Holds a key that no broker accepts in a policy, so the import fails").about(refusal.Key)
		}
		a.onPolicy(p, i)
	}
}

func fitsNoType(a *auditor, p *cluster.Policy) {
	var reasons []string
	for _, t := range []cluster.QueueType{cluster.Classic, cluster.Quorum, cluster.Stream} {
		if !p.Covers(t) {
			continue
		}
		keys := p.Definition.Among(t.UnsupportedKeys(a.version))
		if keys == nil {
			return
		}
		reasons = append(reasons, fmt.Sprintf("%s queues refuse %s", t, keys[0]))
	}
	if reasons != nil {
		a.onPolicy(p, Warn.issue("Applies to no queue, because each queue type lacks one of its keys").
			about(strings.Join(reasons, ", ")))
	}
}
