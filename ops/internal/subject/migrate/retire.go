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
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// retirement plans the deletion of from, the side that a migration has left.
type retirement struct {
	*planner
	from, to end
	leaving  plan.Side
}

// planRetire deletes the old side or, with newSide, the new side of a migration that was rolled back.
func planRetire(o plan.Observation, m Migration, newSide bool, options Options) plan.Plan {
	p := retirement{planner: newPlanner(o, m, options)}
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
	status := newStatus(p.m, o)
	p.from, p.to = p.m.direction()
	p.leaving = o.Sides[p.from.side]
	p.checkUnused(&status)
	if slices.ContainsFunc(p.Checks, func(c plan.Check) bool { return c.Final }) {
		return p.Plan
	}
	confirm := plan.NewStep(p.from.role, "See that "+p.from.name+" is still empty and unused", confirmIdle{p.m})
	switch left := status.RetentionLeft(); {
	case left > 0 && m.IdleSince.IsZero():
		p.Waiting = "Nothing was deleted: the retention period starts now. Run this again in " + text.Duration(left)
		p.Warn("retention", "", "%s is first seen empty and unused now, so this only starts its retention of %s",
			capitalised(p.from.name), text.Duration(left))
		p.Then("Start the retention period", m.subject(), confirm, p.m.enter(Drained, Moving))
		return p.Plan
	case left > 0:
		p.Check(plan.Check{
			ID: "retention", Verdict: plan.Block, Transient: true,
			Remedy: "wait " + text.Duration(left+time.Second-1) + " more, or give a shorter --retention",
			Summary: fmt.Sprintf("%s has been empty and unused for %s of its %s of retention",
				capitalised(p.from.name), text.Duration(o.Now.Sub(m.IdleSince)), text.Duration(p.m.retention().Period)),
		})
	default:
		p.Pass("retention", "The retention period of %s has passed", text.Duration(p.m.retention().Period))
	}
	p.checkToCome()
	if m.ofQueue() {
		p.addDeletion(confirm)
		return p.Plan
	}
	p.compare().checkAlike()
	p.addDeletion(confirm, plan.NewStep(plan.Main, "See that the two sides are still alike", confirmAlike{p.m}))
	return p.Plan
}

func (p retirement) mayRetire(newSide bool) bool {
	m := p.m
	switch {
	case m.Phase == Retired:
		p.Note("%s retired it on %s.", m.ChangedBy, m.Changed.Format("2 Jan 2006"))
	case m.Route == InPlace && !m.Phase.Open():
		p.Note("A migration in place leaves nothing to retire.")
	case m.Route == InPlace, m.Phase == Preparing, m.Phase == RollingBack:
		p.Refuse("unfinished", "carry on with `"+commandLine(m.CarryOn())+"`", "The migration is still %s", m.Phase)
	case m.Phase == RolledBack && !newSide:
		p.Refuse("rolled-back", "to delete the new side, add --new-side",
			"The migration was rolled back, so the old side is the one in use")
	case m.Phase != RolledBack && newSide:
		p.Refuse("not-rolled-back", "roll the migration back first", "The new side is the one in use")
	case newSide && !m.Created:
		p.Refuse("not-created", "delete what you do not need by hand",
			"%s was there before the migration, so warren does not delete it", capitalised(m.end(plan.Destination).name))
	default:
		return true
	}
	return false
}

func (p retirement) checkUnused(s *Status) {
	fix := s.CarryOn()
	holds := p.Flag(plan.Check{
		ID: "holds-messages", Verdict: plan.Block, Final: true, Fix: &fix,
		Summary: capitalised(p.from.name) + " is not seen to be empty",
		Remedy: "move the rest with `" + commandLine(fix) +
			"`; what that leaves behind, such as a stream, needs `warren delete-queue`",
	}, nonEmptyQueues(p.leaving.Snapshot, p.from.Place))
	users := slice.Map(s.clientWaits(s.totals()), func(w waitReason) plan.Object {
		return plan.Object{Name: "waiting for " + w.what}
	})
	used := p.Flag(plan.Check{ID: "in-use", Verdict: plan.Block, Final: true, Transient: true,
		Summary: capitalised(p.from.name) + " is still in use", Remedy: "move those clients to " + p.to.name}, users)
	if !holds && !used {
		p.Pass("holds-messages", "%s is empty and unused", capitalised(p.from.name))
	}
	gone := queuesAt(p.o.Sides[p.to.side].Snapshot, p.to.Place) == nil
	if gone && len(s.Queues) > 0 && queuesAt(p.leaving.Snapshot, p.from.Place) != nil {
		p.Block("other-side-gone", "see that this is what you want", "No queue is left to take its place in %s", p.to.name)
	}
}

// checkToCome blocks on messages that no queue of the side counts yet, and that its deletion would drop.
func (p retirement) checkToCome() {
	if p.m.ofQueue() {
		p.checkDeadLetterSources(plan.Block, p.leaving)
		return
	}
	var delaying []plan.Object
	for _, x := range p.leaving.Exchanges {
		if x.Type == cluster.DelayedExchange && p.from.hasVhost(x.Vhost) {
			delaying = append(delaying, plan.Object{Vhost: x.Vhost, Name: x.Name})
		}
	}
	p.flag(plan.Block, "delayed-messages",
		"A delayed-message exchange may hold messages that are not yet due, and warren cannot count them",
		"accept this once the longest delay has passed since the last publish there", delaying)
	p.checkRetained(plan.Block, "Retained MQTT messages, if there are any, go with the vhost; warren cannot count them")
}

// nonEmptyQueues lists the queues in a place that hold messages, or are not counted.
func nonEmptyQueues(s *cluster.Snapshot, p Place) (holding []plan.Object) {
	for _, q := range queuesAt(s, p) {
		if n := max(q.Messages.Value, q.Ready.Value); n > 0 {
			holding = append(holding, plan.About(q.QueueID, "%s", q.Holdings()))
		} else if !q.Messages.Known {
			holding = append(holding, plan.About(q.QueueID, "not counted yet"))
		}
	}
	return holding
}

func (p retirement) addDeletion(confirm ...plan.Step) {
	m := p.m
	p.Confirm = cmp.Or(p.from.Queue, p.from.Vhost, p.leaving.Context)
	p.WayBack = "none; the migration cannot be rolled back afterwards"
	deletions := confirm
	if q, exists := p.leaving.Queue(p.from.id()); exists && m.ofQueue() {
		deletions = append(deletions, unboundQueue{m.guard(), q.QueueID, q.Type}.step().Final())
		p.Change("queue "+q.Name, string(q.Type)+", empty", "deleted")
	}
	if m.Back() && m.Policy != nil {
		deletions = append(deletions, steps.SetPolicy(p.from.role, m.Policy, nil).Optional())
	}
	for _, v := range slice.Filter(p.leaving.VhostNames(),
		func(v string) bool { return !m.ofQueue() && p.from.hasVhost(v) }) {
		if vhost, _ := p.leaving.FindVhost(v); vhost.Protected {
			p.Warn("vhost-protected", "lift its protection, or have the broker's provider do so, and delete it yourself",
				"Vhost %s is protected from deletion, and stays with its empty queues", v)
			continue
		}
		summary := "Delete vhost " + v + " with its queues, exchanges and policies"
		deletions = append(deletions, plan.NewStep(p.from.role, summary, removeVhost{v}).Final())
		p.Change("vhost "+v, text.Count(len(queuesAt(p.leaving.Snapshot, Place{Vhost: v})), "empty queue"), "deleted")
	}
	if copiedRecords.In(p.old.Snapshot, m.key()).Readable {
		deletions = append(deletions,
			record.Set(plan.Main, "Delete the record of what was copied", p.old.Snapshot, copiedRecords, m.key(), nil))
	}
	if m.Route == ToCluster {
		p.Note("The nodes and users of %s stay; shut it down when you like.", p.leaving.Context)
	}
	p.Then("Delete "+p.from.name, m.subject(), append(withoutUndo(deletions...), m.enter(Retired, m.Phase))...)
}
