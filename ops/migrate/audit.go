package migrate

import (
	"slices"

	"github.com/warren/warren/ops/audit"
	"github.com/warren/warren/ops/cluster"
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
				Summary: "The audit could not check " + skipped.What + ": " + skipped.Reason, Remedy: "try again when the cluster answers"})
		}
	}
	if !blocked && len(converted) > 0 {
		p.Pass("audit", "The audit finds nothing that keeps %s from becoming %s", text.Count(len(converted), "queue"), text.Agree(len(converted), "a quorum queue", "quorum queues"))
	}
}

// checkNodes is for a side on which quorum queues are about to be declared.
func (p *planner) checkNodes(side plan.Side) {
	var absent []plan.Object
	for _, node := range side.Nodes {
		if !node.Serving() {
			absent = append(absent, plan.Object{Name: node.Name, Detail: node.State()})
		}
	}
	p.flag(plan.Warn, "nodes-absent", "New quorum queues may start with a member that is down, or with too few", "start or revive the nodes first", absent)
}

// checkDeadLetterKeys finds queues whose moved messages could not be dead-lettered.
// A moved message's routing key is its queue's name, and dead-lettering goes by that key unless the queue sets one.
func (p *planner) checkDeadLetterKeys(next *cluster.Snapshot, queues []*cluster.Queue) {
	router, policies := cluster.NewRouter(next), p.old.CompilePolicies()
	bound := map[cluster.QueueID]bool{}
	for _, b := range p.old.Bindings {
		if b.DestinationType == cluster.ToQueue {
			bound[cluster.QueueID{Vhost: b.Vhost, Name: b.Destination}] = true
		}
	}
	lost := map[bool][]plan.Object{}
	for _, q := range queues {
		settings, to := policies.Settings(q), p.m.To.match(q.QueueID)
		exchange := settings.DeadLetterExchange
		if !exchange.Known || settings.DeadLetterRoutingKey.Known || q.Ready == cluster.Known[int64](0) || !bound[q.QueueID] && q.Name == to.Name {
			continue
		}
		if _, exists := router.Table(to.Vhost, exchange.Value); !exists {
			continue
		}
		routed := router.Route(to.Vhost, exchange.Value, to.Name, nil)
		if len(routed.Undecided) == 0 && !slices.ContainsFunc(routed.Queues, func(name string) bool { return name != to.Name }) {
			expires := settings.MessageTTL.Known
			lost[expires] = append(lost[expires], plan.About(q.QueueID, "exchange %s routes the key %q nowhere", exchange.Value, to.Name))
		}
	}
	const remedy = "bind the dead-letter queue with that key too, or let the backlog be consumed where it is"
	p.flag(plan.Block, "dead-letter-key", "Moved messages get their queue's name as routing key, and would be dropped on expiry, not dead-lettered", remedy, lost[true])
	p.flag(plan.Warn, "dead-letter-key", "Moved messages get their queue's name as routing key, and would be dropped if rejected, not dead-lettered", remedy, lost[false])
}
