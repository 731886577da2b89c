package migrate

import (
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

// Options are the choices of one command, which the next need not repeat.
type Options struct {
	// Wait is how long to follow the backlog while clients move.
	Wait time.Duration
	// Idle is how long the default exchange must be idle before a queue is redeclared.
	Idle time.Duration
	// Retention, if given, replaces the default or the recorded one.
	Retention cluster.Opt[time.Duration]
}

type planner struct {
	plan.Plan
	Options
	o         plan.Observation
	old, next plan.Side
	m         Migration
	// found is the record's phase, and "" without one. begins is true when m is a new migration.
	found  Phase
	begins bool
}

func newPlanner(o plan.Observation, m Migration, options Options) *planner {
	return &planner{Options: options, o: o, old: o.Main(), next: o.Sides[plan.Destination], m: m, found: m.Phase}
}

// planForward begins the migration that is wanted, or carries it on. The Observation has
// planWant of both sides. Of wanted, only the route, the places and the switches count.
func planForward(o plan.Observation, wanted Migration, options Options) (plan.Plan, error) {
	p := newPlanner(o, wanted, options)
	if wanted.Route == ToCluster {
		p.m.Target = plan.Identity{
			Target: p.next.Target, Name: p.next.Context, ID: p.next.ClusterID, Nodes: p.next.NodeNames(),
		}
	}
	p.Title = fmt.Sprintf("Migrate %s to %s", p.m.Source(), p.m.Destination())
	if !p.require() {
		return p.Plan, nil
	}
	done, err := p.adopt()
	if done || err != nil {
		return p.Plan, err
	}
	p.WayBack = commandLine(p.m.Rollback())
	switch p.m.Route {
	case InPlace:
		err = p.inPlace()
	case ToQueue:
		err = p.toQueue()
	default:
		err = p.toVhostOrCluster()
	}
	return p.Plan, err
}

func (p *planner) require() bool {
	parts := append(slices.Clone(usageParts), cluster.PartRecords, cluster.PartOverview, cluster.PartNodes,
		cluster.PartPolicies, cluster.PartExchanges, cluster.PartBindings)
	if !p.m.ofQueue() {
		parts = append(parts, cluster.PartUsers, cluster.PartLimits)
	}
	return p.Require(p.old.Snapshot, parts...) && p.Require(p.next.Snapshot, parts...)
}

// adopt takes up the source's open migration, or begins one. done is true for one that is over.
func (p *planner) adopt() (done bool, err error) {
	wanted := p.m
	stored := records.In(p.old.Snapshot, wanted.key())
	if stored.Fault != nil {
		return false, stored.Fault
	}
	recorded := stored.Value
	same := recorded.Route == wanted.Route && recorded.To == wanted.To
	p.found = recorded.Phase
	switch {
	case p.found.Open() && (!same || wanted.Celery && !recorded.Celery):
		return false, plan.BadInput("%s is being migrated to %s since %s, by %s; carry on with `%s`, or undo that with `%s`",
			recorded.Source(), recorded.Destination(), recorded.Started.Format("2 Jan 15:04 MST"), recorded.Operator,
			commandLine(recorded.CarryOn()), commandLine(recorded.Rollback()))
	case p.found.Open():
		p.m = recorded
		p.checkTarget()
	case same && p.found == Retired && len(queuesAt(p.old.Snapshot, wanted.From)) == 0:
		p.Note("This migration is over: %s retired the old side on %s.",
			recorded.ChangedBy, recorded.Changed.Format("2 Jan 2006"))
		return true, nil
	default:
		p.begins, p.m.Version, p.m.Phase = true, recordVersion, Preparing
		p.m.Operator, p.m.Started = p.o.Operator, p.o.Now.UTC()
		p.m.RetentionSeconds = seconds(defaultRetention)
		p.m.Created = same && p.found == RolledBack && recorded.Created
		p.checkOthers()
	}
	if p.found == RollingBack {
		p.Warn("rolling-back", "", "%s began to roll this migration back; this turns it forward again", recorded.ChangedBy)
		p.m.Phase = Preparing
	}
	if p.Retention.Known {
		p.m.RetentionSeconds = seconds(p.Retention.Value)
	}
	return false, nil
}

func seconds(d time.Duration) int64 { return int64((d + time.Second - 1) / time.Second) }

// flag adds a check about objects, if there are any.
func (p *planner) flag(verdict plan.Verdict, id, summary, remedy string, objects []plan.Object) {
	p.Flag(plan.Check{ID: id, Verdict: verdict, Summary: summary, Remedy: remedy}, objects)
}

// checkTarget pins the new cluster, and takes on this operator's way of reaching it.
func (p *planner) checkTarget() {
	if p.m.Route != ToCluster {
		return
	}
	if p.m.goesElsewhere(p.o) {
		p.Refuse("cluster-identity", "name the one that "+p.m.Operator+" called "+p.m.Target.Name+" with --to",
			"%s is not the cluster that this migration goes to", p.next.Context)
		return
	}
	p.m.Target.Target, p.m.Target.Name = p.next.Target, p.next.Context
}

// goesElsewhere reports whether what was observed as the new cluster is another. It may have the right id:
// importing definitions copies that.
func (m Migration) goesElsewhere(o plan.Observation) bool {
	old, next := o.Main().Snapshot, o.Sides[plan.Destination].Snapshot
	return m.Route == ToCluster &&
		(m.Target.Differs(next) || old.Has(cluster.PartNodes) && next.Has(cluster.PartNodes) && old.SameCluster(next))
}

// checkOthers keeps a new migration from moving the same queue as another.
func (p *planner) checkOthers() {
	overlap := func(a, b Place) bool {
		return (a.hasVhost(b.Vhost) || b.hasVhost(a.Vhost)) && (a.Queue == "" || b.Queue == "" || a.Queue == b.Queue)
	}
	all, unreadable := listMigrations(p.old.Snapshot)
	for _, fault := range unreadable { // it may be about the same queues
		p.Check(plan.UnreadableRecord(fault))
	}
	for _, other := range all {
		circles := p.m.Route != ToCluster && overlap(other.From, p.m.To)
		if other.Phase.Open() && other.Record() != p.m.Record() && (overlap(other.From, p.m.From) || circles) {
			p.Refuse("other-migration", "retire that migration, or roll it back",
				"%s is migrating %s to %s", other.Operator, other.Source(), other.Destination())
		}
	}
}

// begin is the first step of every forward plan. Its way back is the whole rollback, since undoing
// single steps, such as a queue's declaration, would lose messages.
func (p *planner) begin(phase Phase) plan.Step {
	step := setPhase{Migration: p.m.inPhase(phase), From: []Phase{p.found}, Begins: p.begins}.step()
	var back plan.Plan
	addRollback(&back, p.m, p.Options, nil)
	for undo := range back.Steps() {
		step.Undo = append(step.Undo, *undo)
	}
	return step
}

// withoutUndo takes the steps' own ways back away; see begin.
func withoutUndo(steps ...plan.Step) []plan.Step {
	for i := range steps {
		steps[i].Undo = nil
	}
	return steps
}

// checkNodes is for a side on which quorum queues are about to be declared.
func (p *planner) checkNodes(side plan.Side) {
	var absent []plan.Object
	for _, node := range side.Nodes {
		if !node.Serving() {
			absent = append(absent, plan.Object{Name: node.Name, Detail: node.State()})
		}
	}
	p.flag(plan.Warn, "nodes-absent", "New quorum queues may start with a member that is down, or with too few",
		"start or revive the nodes first", absent)
}
