package migrate

import (
	"fmt"
	"maps"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
)

// planRollback takes clients and messages back to the old side. The new side stays, so that a
// client that is late in going back loses nothing; a repeat fetches what it sent.
func planRollback(o plan.Observation, m Migration, options Options) plan.Plan {
	p := newPlanner(o, m, options)
	p.Title = fmt.Sprintf("Roll back the migration of %s to %s", m.Source(), m.Destination())
	if m.Phase == Retired {
		p.Refuse("retired", "migrate the other way",
			"%s retired this migration, so there is no side to go back to", m.ChangedBy)
		return p.Plan
	}
	if !p.require() {
		return p.Plan
	}
	p.checkTarget()
	p.m.Phase = RollingBack
	status := newStatus(p.m, o)
	var c *copier
	var additions topology
	if !m.ofQueue() && (m.From.Vhost == "" || p.old.HasVhost(m.From.Vhost)) {
		c = p.compare()
		additions = c.additions()
	}
	switch _, oldExists := p.old.Queue(m.From.id()); {
	case m.Phase == RolledBack && (m.Route == InPlace || status.Idle() && additions.empty()):
		p.Note("%s has rolled this migration back.", m.ChangedBy)
		return p.Plan
	case m.Route == InPlace:
		p.Confirm = m.From.Queue
		p.Change("queue "+m.From.Queue, string(m.New.Type), string(m.Old.Type))
		p.checkRedeclaring(m.New.Type, m.Old, nil)
		p.noteRedeclaring(m.From.id(), m.New, m.Old)
	case m.Route == ToQueue && !oldExists, m.Route != ToQueue && m.From.Vhost != "" && !p.old.HasVhost(m.From.Vhost):
		p.Refuse("old-side-gone", "declare it again, or migrate the other way",
			"%s has been deleted", capitalised(m.end(plan.Main).name))
		return p.Plan
	default:
		if m.Route == ToQueue {
			p.Then("Read the rings", m.subject(), steps.CheckSwitch(&p.Plan, plan.Main, p.next, m.To.id())...)
		} else { // first, so that clients find what they need as soon as they are told to go back
			o.Sides = maps.Clone(o.Sides)
			o.Sides[plan.Main] = plan.Side{Snapshot: c.carryOver(additions), Target: p.old.Target}
			status = newStatus(p.m, o)
		}
		p.checkMoves(o, &status)
		p.describeClients(&status)
		p.Note("%s stays, empty. Run this again if a late client sends to it.", capitalised(p.m.end(plan.Destination).name))
		if m.Created {
			p.Note("`%s` deletes it.", commandLine(p.m.Retire()))
		}
	}
	p.WayBack = commandLine(p.m.inPhase(Moving).CarryOn())
	addRollback(&p.Plan, p.m, options, &status)
	return p.Plan
}

// planAbandon closes the record of a migration whose new cluster is gone, so that another can begin.
func planAbandon(m Migration) (p plan.Plan) {
	p.Title = fmt.Sprintf("Abandon the migration of %s to %s", m.Source(), m.Destination())
	switch {
	case m.Route != ToCluster:
		p.Refuse("same-cluster", "leave --abandon out", "Both sides are on this cluster, so it can be rolled back")
	case m.Phase.Open():
		p.Warn("abandon", "", "Messages that were moved to %s, or published there, stay there", m.Target.Name)
		p.Confirm, p.WayBack = m.Target.Name, commandLine(m.Rollback())+", if "+m.Target.Name+" comes back"
		p.Then("Close the record", m.subject(), m.enter(RolledBack, m.Phase))
	default:
		p.Note("This migration is %s.", m.Phase)
	}
	return p
}

// addRollback needs only the record. A status, if there is one, gives each backlog a lane of its own.
func addRollback(p *plan.Plan, m Migration, options Options, status *Status) {
	m = m.inPhase(RollingBack)
	turn := []plan.Step{m.enter(RollingBack, Preparing, Moving, Drained, Converted, RolledBack)}
	finish := m.enter(RolledBack, RollingBack)
	if m.Route == InPlace {
		p.Then("Check that it is quiet", m.subject(), awaitQuiet{m.From.id(), cluster.Quorum, options.Idle}.step(), turn[0])
		addRedeclaring(p, m)
		p.Then("Finish", m.subject(), finish)
		return
	}
	if m.Route == ToQueue {
		turn = append(turn, switchWhenRead{m}.step())
	}
	p.Then("Turn back", m.subject(), turn...)
	if status != nil {
		p.Add("Move the backlog back", transfer.AtOnce, status.backlogLanes()...)
	}
	p.Then("Wait for the clients", m.subject(), followBacklog{m, options.Wait}.step(), finish)
}
