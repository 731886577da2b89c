package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// PlanRetire deletes the old side or, with newSide, the new side of a migration that was rolled back.
func PlanRetire(o plan.Observation, m Migration, newSide bool, options Options) plan.Plan {
	p := newPlanner(o, m, options)
	p.Title = "Retire " + m.end(plan.Main).name
	if newSide {
		p.Title = "Retire " + m.end(plan.Destination).name
	}
	if !p.mayRetire(newSide) || !p.require() {
		return p.Plan
	}
	p.checkTarget()
	if p.Retention.Known {
		p.m.RetentionSeconds = seconds(p.Retention.Value)
	}
	status := Survey(p.m, o)
	from, _ := m.direction()
	p.checkUnused(&status, o.Sides[from.side])
	if slices.ContainsFunc(p.Checks, func(c plan.Check) bool { return c.Final }) {
		return p.Plan
	}
	confirm := plan.NewStep(from.role, "See that "+from.name+" is still empty and unused", confirmIdle{p.m})
	switch left := status.RetentionLeft(); {
	case left > 0 && m.IdleSince.IsZero():
		p.Waiting = fmt.Sprintf("Nothing was deleted: the retention period starts now. Run this again in %s",
			text.Duration(left))
		p.warn("retention", "%s is first seen empty and unused now, so this only starts its retention of %s",
			capital(from.name), text.Duration(left))
		p.Then("Start the retention period", m.subject(), confirm, p.m.enter(Drained, Moving))
		return p.Plan
	case left > 0:
		p.Check(plan.Check{
			ID: "retention", Verdict: plan.Block, Transient: true,
			Remedy: "wait " + text.Duration(left+time.Second-1) + " more, or give a shorter --retention",
			Summary: fmt.Sprintf("%s has been empty and unused for %s of its %s of retention",
				capital(from.name), text.Duration(o.Now.Sub(m.IdleSince)), text.Duration(p.m.retention().Period)),
		})
	default:
		p.Pass("retention", "The retention period of %s has passed", text.Duration(p.m.retention().Period))
	}
	p.checkToCome(o.Sides[from.side])
	if m.ofQueue() {
		p.addDeletion(confirm)
		return p.Plan
	}
	p.compare().checkAlike()
	p.addDeletion(confirm, plan.NewStep(plan.Main, "See that the two sides are still alike", confirmAlike{p.m}))
	return p.Plan
}

func (p *planner) mayRetire(newSide bool) bool {
	m := p.m
	switch {
	case m.Phase == Retired:
		p.Note("%s retired it on %s.", m.ChangedBy, m.Changed.Format("2 Jan 2006"))
	case m.Route == InPlace && !m.Phase.Open():
		p.Note("A migration in place leaves nothing to retire.")
	case m.Route == InPlace, m.Phase == Preparing, m.Phase == RollingBack:
		p.refuse("unfinished", "The migration is still "+string(m.Phase), "carry on with `"+commandLine(m.CarryOn())+"`")
	case m.Phase == RolledBack && !newSide:
		p.refuse("rolled-back", "The migration was rolled back, so the old side is the one in use",
			"to delete the new side, add --new-side")
	case m.Phase != RolledBack && newSide:
		p.refuse("not-rolled-back", "The new side is the one in use", "roll the migration back first")
	case newSide && !m.Created:
		p.refuse("not-created", capital(m.end(plan.Destination).name)+
			" was there before the migration, so warren does not delete it", "delete what you do not need by hand")
	default:
		return true
	}
	return false
}

func (p *planner) checkUnused(s *Status, side plan.Side) {
	from, to := s.direction()
	fix := s.CarryOn()
	holding := holders(side.Snapshot, from.Place)
	if holding != nil {
		p.Check(plan.Check{
			ID: "holds-messages", Verdict: plan.Block, Final: true, Objects: holding, Fix: &fix,
			Summary: capital(from.name) + " is not seen to be empty",
			Remedy: "move the rest with `" + commandLine(fix) +
				"`; what that leaves behind, such as a stream, needs `warren delete-queue`",
		})
	}
	var users []plan.Object
	for _, w := range s.clientWaits(s.totals()) {
		users = append(users, plan.Object{Name: "waiting for " + w.what})
	}
	if users != nil {
		p.Check(plan.Check{ID: "in-use", Verdict: plan.Block, Final: true, Transient: true, Objects: users,
			Summary: capital(from.name) + " is still in use", Remedy: "move those clients to " + to.name})
	}
	if holding == nil && users == nil {
		p.Pass("holds-messages", "%s is empty and unused", capital(from.name))
	}
	gone := queuesAt(p.o.Sides[to.side].Snapshot, to.Place) == nil
	if gone && len(s.Queues) > 0 && queuesAt(side.Snapshot, from.Place) != nil {
		p.Check(plan.Check{
			ID: "other-side-gone", Verdict: plan.Block, Summary: "No queue is left to take its place in " + to.name,
			Remedy: "see that this is what you want",
		})
	}
}

// checkToCome blocks on messages that no queue of the side counts yet, and that its deletion would drop.
func (p *planner) checkToCome(side plan.Side) {
	if p.m.ofQueue() {
		p.checkDeadLetterSources(plan.Block, side)
		return
	}
	from, _ := p.m.direction()
	var delaying []plan.Object
	for _, x := range side.Exchanges {
		if x.Type == cluster.DelayedExchange && from.hasVhost(x.Vhost) {
			delaying = append(delaying, plan.Object{Vhost: x.Vhost, Name: x.Name})
		}
	}
	p.flag(plan.Block, "delayed-messages",
		"A delayed-message exchange may hold messages that are not yet due, and warren cannot count them",
		"accept this once the longest delay has passed since the last publish there", delaying)
	p.checkRetained(plan.Block, "Retained MQTT messages, if there are any, go with the vhost; warren cannot count them")
}

// checkDeadLetterSources finds the queues that dead-letter by name to the single queue being left.
func (p *planner) checkDeadLetterSources(verdict plan.Verdict, side plan.Side) {
	from, to := p.m.direction()
	var sources []plan.Object
	for _, q := range side.DeadLetteringTo(from.id(), side.CompilePolicies()) {
		sources = append(sources, plan.About(q.QueueID, ""))
	}
	p.flag(verdict, "dead-letter-target",
		"Queues dead-letter to "+from.name+" by name, and would drop those messages once it is deleted",
		"change their dead-letter routing key to "+to.Queue, sources)
}

// holders lists the queues in a place that hold messages, or are not counted.
func holders(s *cluster.Snapshot, p Place) (holding []plan.Object) {
	for _, q := range queuesAt(s, p) {
		if n := max(q.Messages.Value, q.Ready.Value); n > 0 {
			holding = append(holding, plan.About(q.QueueID, "%s", q.Holdings()))
		} else if !q.Messages.Known {
			holding = append(holding, plan.About(q.QueueID, "not counted yet"))
		}
	}
	return holding
}

func (p *planner) addDeletion(confirm ...plan.Step) {
	m := p.m
	from, _ := m.direction()
	side := p.o.Sides[from.side]
	p.Confirm = cmp.Or(from.Queue, from.Vhost, side.Context)
	p.WayBack = "none; the migration cannot be rolled back afterwards"
	deletions := confirm
	if q, exists := side.Queue(from.id()); exists && m.ofQueue() {
		deletions = append(deletions, unboundQueue{m.guard(), q.QueueID, q.Type}.step().Final())
		p.change("queue "+q.Name, string(q.Type)+", empty", "deleted")
	}
	if m.Back() && m.Policy != nil {
		deletions = append(deletions, steps.SetPolicy(from.role, m.Policy, nil).Optional())
	}
	for _, v := range filter(side.Vhosts, func(v cluster.Vhost) bool { return !m.ofQueue() && from.hasVhost(v.Name) }) {
		summary := "Delete vhost " + v.Name + " with its queues, exchanges and policies"
		deletions = append(deletions, plan.NewStep(from.role, summary, removeVhost{v.Name}).Final())
		queues := len(queuesAt(side.Snapshot, Place{Vhost: v.Name}))
		p.change("vhost "+v.Name, text.Count(queues, "empty queue"), "deleted")
	}
	if copiedRecords.In(p.old.Snapshot, m.key()).Readable {
		deletions = append(deletions,
			record.Set(plan.Main, "Delete the record of what was copied", p.old.Snapshot, copiedRecords, m.key(), nil))
	}
	if m.Route == ToCluster {
		p.Note("The nodes and users of %s stay; shut it down when you like.", side.Context)
	}
	p.Then("Delete "+from.name, m.subject(), append(withoutUndo(deletions...), m.enter(Retired, m.Phase))...)
}
