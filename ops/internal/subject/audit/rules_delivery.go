package audit

import "github.com/warren/warren/ops/cluster"

func deliveryRules() []Rule {
	return []Rule{{
		ID: "D1", Title: "the default delivery limit", Severity: "warn", Versions: "target from 4.0",
		When: "A quorum queue, or one that is moving, has neither a delivery limit nor a dead-letter exchange, " +
			"so the default limit of 20 drops messages. " +
			"From 4.3 `basic.nack` does not count; `basic.reject` and lost connections do.",
		Fix:     "Add a dead-letter exchange to its winning policy: `warren fix D1`.",
		applies: targetFrom(4, 0), needs: queuesAnd(), queue: defaultLimit,
	}, {
		ID: "D2", Title: "negative delivery limits on 3.x", Severity: "block", Versions: "running or target up to 3.13",
		When: "A delivery limit is negative. That means unlimited from 4.0; 3.x refuses it in a policy, " +
			"and as an argument it discards a message on its first requeue.",
		Fix:     "Remove the limit: on 3.x a queue without one is unlimited.",
		applies: func(a *auditor) bool { return runsBefore4(a) || !a.Target.AtLeast(4, 0, 0) },
		needs:   queuesAnd(), queue: negativeArgument, policy: negativePolicy,
	}, {
		ID: "D3", Title: "unlimited deliveries by policy", Severity: "warn", Versions: "target 4.0 to 4.2",
		When: "A policy sets `delivery-limit` to -1. That is valid from 4.0, but was reported not to be honoured, " +
			"and changing the limit by policy is promised only from 4.3.",
		Fix:     "Use the argument x-delivery-limit. A limit of 0 or more from either side beats -1.",
		applies: func(a *auditor) bool { return a.Target.AtLeast(4, 0, 0) && !a.Target.AtLeast(4, 3, 0) },
		needs:   reads(cluster.PartPolicies), policy: unlimitedByPolicy,
	}}
}

func defaultLimit(a *auditor, q *queueFacts) {
	if q.Type != cluster.Quorum && (!q.moving || !q.eligible()) {
		return
	}
	if !cluster.SettingsOf(cluster.Quorum, q.Arguments, q.definition, a.Target).DropsByDefault() {
		return
	}
	i := Warn.issue("Has no dead-letter exchange, so on 4.x the default delivery limit of 20 drops a message that " +
		"keeps failing")
	if q.Type != cluster.Quorum {
		i.summary = "Once it is a quorum queue, the delivery limit of 20 drops a message that keeps failing: " +
			"it has no dead-letter exchange"
		i.manual, i.fix = true, "Once it is a quorum queue, run `warren fix D1`."
	}
	a.onQueue(q, i)
}

func negativeArgument(a *auditor, q *queueFacts) {
	if q.quorumOrCandidate() && q.Arguments.Int("x-delivery-limit").Value < 0 {
		a.onQueue(q, Block.issue("Has a negative x-delivery-limit, with which 3.x discards a message on its first requeue").
			makes(NeedsFix))
	}
}

func negativePolicy(a *auditor, p *cluster.Policy) {
	if p.Definition.Int("delivery-limit").Value < 0 && !a.Target.AtLeast(4, 0, 0) {
		a.onPolicy(p, Block.issue("Sets a negative delivery-limit, which 3.x refuses"))
	}
}

func unlimitedByPolicy(a *auditor, p *cluster.Policy) {
	if p.Definition.Int("delivery-limit").Value < 0 {
		a.onPolicy(p, Warn.issue("Sets an unlimited delivery limit (-1), which a policy is not promised to do before 4.3"))
	}
}
