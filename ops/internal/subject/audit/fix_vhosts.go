package audit

import (
	"cmp"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func defaultToQuorum(p *plan.Plan, s *cluster.Snapshot, r fixRequest) {
	if !s.Overview.Version.AtLeast(3, 11, 0) {
		p.Refuse("broker-too-old", "upgrade first",
			"A vhost has a default queue type from 3.11 on, and this cluster runs %s", s.Overview.Version)
		return
	}
	// Unless a vhost is named, take only those that the audit reports.
	reported := map[string]bool{}
	for i := range s.Queues {
		q := &s.Queues[i]
		reported[q.Vhost] = reported[q.Vhost] || q.Type != cluster.Stream && definitions.Ineligible(q) == ""
	}
	for i := range s.Policies {
		if definitions.Mirroring(&s.Policies[i], s.Overview.Version) {
			reported[s.Policies[i].Vhost] = true
		}
	}
	lanes := map[string][]plan.Step{}
	for _, old := range s.Vhosts {
		named := r.Vhost != "" || len(r.Names) > 0
		if old.DefaultQueueType == cluster.Quorum || !r.picks(old.Name, old.Name) || !named && !reported[old.Name] {
			continue
		}
		next := old
		next.DefaultQueueType = cluster.Quorum
		lanes[old.Name] = []plan.Step{steps.PutVhost(plan.Main, next, &old)}
		p.Change("vhost "+old.Name, cmp.Or(string(old.DefaultQueueType), "unset"), "quorum")
	}
	if len(lanes) == 0 {
		p.Pass("default-queue-type", "No such vhost defaults to another type")
		return
	}
	p.Add("Set the default queue type", 0, byVhost(lanes)...)
	var classic []plan.Object
	for i := range s.Queues {
		if q := &s.Queues[i]; lanes[q.Vhost] != nil && q.Type == cluster.Classic && definitions.Ineligible(q) == "" {
			classic = append(classic, plan.About(q.QueueID, ""))
		}
	}
	flagOrPass(p, plan.Check{
		ID: "classic-queues-remain", Verdict: plan.Warn, Objects: classic,
		Summary: text.CountVerb(len(classic), "queue", "is", "are") +
			" still classic: a client that redeclares one without x-queue-type will get PRECONDITION_FAILED",
		Remedy: "make them quorum queues first, or have their clients send x-queue-type classic",
	}, "No durable classic queue is left whose redeclaration would fail")
	p.Note("Queues that exist keep their type. Only transient, exclusive and auto-delete queues will still " +
		"default to classic.")
	p.WayBack = "`warren rollback ID`; a default that was unset comes back as classic"
}
