package cluster

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// vhostRisks is one risk for all the vhosts that have stopped. Its action starts the first.
func vhostRisks(s *Snapshot) []Risk {
	var vhosts, nodes []string
	for vhost := range s.VhostStates {
		if stopped := s.VhostStoppedOn(vhost); len(stopped) > 0 {
			vhosts, nodes = append(vhosts, vhost), append(nodes, stopped...)
		}
	}
	if len(vhosts) == 0 {
		return nil
	}
	slices.Sort(vhosts)
	node := s.VhostStoppedOn(vhosts[0])[0]
	return []Risk{{
		Kind: "vhost-down", Severity: Critical, Headline: "vhost down", Node: node,
		Subject: Subject{Kind: "vhost", Name: vhosts[0]}, Action: "restart-vhost", Args: map[string][]string{"node": {node}},
		Summary: fmt.Sprintf("%s %s %s stopped on %s", text.Agree(len(vhosts), "Vhost", "Vhosts"), text.List(vhosts, 3),
			text.Agree(len(vhosts), "has", "have"), text.List(slice.Distinct(nodes), 3)),
		Remedy: "The node runs, but refuses the vhost's clients, and the classic queues there have stopped. Start it with `" +
			text.Command("warren", "restart-vhost", vhosts[0], node) + "`. If it stops again, the node's log says why.",
	}}
}

// withoutStoppedVhosts leaves to vhost-down the queues that have stopped with their vhost, whose node needs no start.
// Nor does that of the transient ones, which stay stopped once the vhost runs again.
func withoutStoppedVhosts(s *Snapshot, risks []Risk) []Risk {
	i := slices.IndexFunc(risks, func(r Risk) bool { return r.Kind == Unavailable.String() })
	if i < 0 {
		return risks
	}
	risk := &risks[i]
	others := slice.Filter(risk.Queues, func(r QueueRisk) bool {
		q, ok := s.Queue(r.QueueID)
		return !ok || !slices.Contains(s.VhostStoppedOn(r.Vhost), q.Leader)
	})
	if len(others) == 0 {
		return slices.Delete(risks, i, i+1)
	}
	risk.Queues, risk.Summary = others, text.CountVerb(len(others), "queue", "is unavailable", "are unavailable")
	risk.Headline = risk.Summary
	if !slices.ContainsFunc(others, func(r QueueRisk) bool { q, ok := s.Queue(r.QueueID); return !ok || !q.Abandoned() }) {
		q, _ := s.Queue(others[0].QueueID)
		risk.Action, risk.Args = "restart-vhost", map[string][]string{"vhost": {q.Vhost}, "node": {q.Leader}}
		risk.Remedy = AbandonedRemedy(q)
	}
	return risks
}

// AbandonedRemedy is for a transient queue that stayed stopped when its vhost started again.
func AbandonedRemedy(q *Queue) string {
	return "A transient queue that stopped with its vhost never starts again, and clients cannot declare it. `" +
		text.Command("warren", "restart-vhost", q.Vhost, q.Leader) + "` deletes what is left of it."
}

// limitUseRisks has a risk for each kind of limit that is reached, by however many.
func limitUseRisks(s *Snapshot) (risks []Risk) {
	groups := slice.GroupBy(slice.Filter(s.Limited(), LimitUse.Reached), func(u LimitUse) string {
		return u.Kind + u.Limit
	})
	for _, key := range slice.Keys(groups) {
		first, names := groups[key][0], slice.Map(groups[key], func(u LimitUse) string { return u.Name })
		kind, noun := text.UpperFirst(first.Kind), first.Noun()
		risk := Risk{
			Kind: "limit-reached", Severity: Warning, Headline: "limit reached",
			Subject: Subject{Kind: first.Kind, Name: first.Name},
			Summary: fmt.Sprintf("%s %s is at its limit of %s, so more are refused", kind, first.Name,
				text.Count(first.Most, noun)),
			Remedy: "`" + text.Command("warren", noun+"s", "--"+first.Kind, first.Name) + "` lists them. " +
				"If they are all needed, raise " + first.Limit + " in the management UI, under Admin and Limits.",
		}
		if len(names) > 1 {
			risk.Summary = fmt.Sprintf("%ss %s are at their limit of %ss, so more are refused", kind, text.List(names, 3), noun)
		}
		risks = append(risks, risk)
	}
	return risks
}
