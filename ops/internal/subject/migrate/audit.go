package migrate

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/audit"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// auditVerdicts are the audit's rules that converting a queue does not settle.
var auditVerdicts = map[string]plan.Verdict{
	"C1": plan.Block, "C2": plan.Block, "Q3": plan.Block, "Q6": plan.Block,
	"C3": plan.Warn, "Q4": plan.Warn, "Q5": plan.Warn, "P5": plan.Warn, "D1": plan.Warn, "M5": plan.Warn,
}

// audit judges the queues that become quorum queues. It is run until the new side is prepared.
func (p *planner) audit(converted map[cluster.QueueID]bool) {
	report := audit.Run(p.old.Snapshot, audit.Options{
		Target: p.next.Overview.Version, Vhost: p.m.From.Vhost,
		Queues: func(q *cluster.Queue) bool { return converted[q.QueueID] },
	})
	p.noteDefects(report, converted)
	blocked := false
	for _, group := range report.Groups {
		verdict, matters := auditVerdicts[group.Rule]
		// Celery drops its global prefetch by itself on quorum queues.
		if !matters || group.Kind != audit.AboutQueue || p.m.Celery && group.Rule == "C1" {
			continue
		}
		var objects []plan.Object
		for _, f := range group.Findings {
			if converted[cluster.QueueID{Vhost: f.Vhost, Name: f.Name}] {
				objects = append(objects, plan.Object{Vhost: f.Vhost, Name: f.Name, Detail: f.Detail})
			}
		}
		p.flag(verdict, "audit-"+group.Rule, group.Summary, group.Fix, objects)
		blocked = blocked || verdict == plan.Block && objects != nil
	}
	for _, skipped := range report.NotChecked {
		if auditVerdicts[skipped.Rule] == plan.Block {
			blocked = true
			p.Check(plan.Check{ID: "audit-" + skipped.Rule, Verdict: plan.Block, Transient: true,
				Summary: "The audit could not check " + skipped.What + ": " + skipped.Reason,
				Remedy:  "try again when the cluster answers"})
		}
	}
	if !blocked && len(converted) > 0 {
		p.Pass("audit", "The audit finds nothing that keeps %s from becoming %s",
			text.Count(len(converted), "queue"), text.Agree(len(converted), "a quorum queue", "quorum queues"))
	}
}

// noteDefects tells of the defects of the old side's release that this migration can meet: those of the message store
// while it moves a backlog, and that of the supervisor when the old side's links are stopped.
func (p *planner) noteDefects(report *audit.Result, converted map[cluster.QueueID]bool) {
	from, version := p.m.From, p.old.Overview.Version.String()
	backlog := slices.ContainsFunc(queuesAt(p.old.Snapshot, from), func(q *cluster.Queue) bool {
		return converted[q.QueueID] && q.Messages.Value > 0
	})
	shovels := slices.ContainsFunc(p.old.Shovels, func(s cluster.Shovel) bool { return from.hasVhost(s.Vhost) })
	federation := slices.ContainsFunc(p.old.Policies, func(policy cluster.Policy) bool {
		return from.hasVhost(policy.Vhost) && policy.Definition.Among(federationKeys) != nil
	})
	met := map[string]bool{"A19": backlog, "A20": backlog, "A21": !p.m.ofQueue() && (shovels || federation)}
	for _, group := range report.Groups {
		if met[group.Rule] && slices.ContainsFunc(group.Findings, func(f audit.Finding) bool { return f.Name == version }) {
			p.Note("RabbitMQ %s has the audit's defect %s. %s. %s", version, group.Rule, group.Summary, group.Fix)
		}
	}
}
