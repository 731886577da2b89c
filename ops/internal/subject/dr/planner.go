package dr

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// planner drafts a plan for a pair, and has the checks that several actions share.
type planner struct {
	*pair
	*draft
	records *recordWriter
	// emergency is true for a failover, which may be accepted without the records that cannot be read.
	emergency bool
	// exclusive is true for another plan that no watcher may work beside.
	exclusive bool
}

func newPlanner(o plan.Observation, vhost string) *planner {
	p := &planner{pair: newPair(o, vhost), draft: &draft{asideQueues: map[*site][]string{}}}
	p.guard = guard{Vhost: vhost, Serial: p.record.Serial, Token: strconv.FormatInt(o.Now.UnixNano(), 36)}
	p.records = &recordWriter{p.pair, p.draft, o.Now, o.Operator, map[*site]*pairRecord{}}
	for _, s := range p.sites() {
		p.records.stored[s] = readable(pairRecords.In(s.Snapshot, vhost))
	}
	return p
}

// done returns the plan, without steps if they can never run.
func (p *planner) done() plan.Plan {
	for _, s := range p.sites() {
		p.checkAside(s)
	}
	steps.CheckCopies(&p.Plan, p.copiedBindings)
	p.noteCopies()
	p.Stages = slice.Filter(p.Stages, func(s plan.Stage) bool { return len(s.Lanes) > 0 })
	if p.exclusive || p.emergency && p.record.Phase == Protected {
		p.keepWatchersOut()
	}
	if slices.ContainsFunc(p.Checks, func(c plan.Check) bool { return c.Verdict == plan.Block && c.Final }) {
		p.Stages, p.Notes, p.Changes, p.WayBack = nil, nil, nil, ""
	} else if len(p.Stages) == 0 {
		p.Stages = nil
	}
	return p.Plan
}

// require checks that the two clusters can be a pair, and that these parts of these sites were read.
func (p *planner) require(parts []cluster.Part, sites ...*site) bool {
	switch {
	case p.primary.Target == p.standby.Target,
		p.primary.Reachable() && p.standby.Reachable() && p.primary.SameCluster(p.standby.Snapshot):
		p.Refuse("same-cluster", "name two clusters with --primary and --standby",
			"%s and %s are one cluster", p.primary, p.standby)
		return false
	case !p.checkRecords(), !p.checkRoles():
		return false
	case p.record.aboutAnother(p.peer().Side):
		p.checkPeer()
	}
	ok := true
	for _, s := range sites {
		if s.Reachable() {
			ok = p.Require(s.Snapshot, append(slices.Clip(parts), cluster.PartRecords)...) && ok
		} else {
			ok = false
			p.Check(plan.Check{
				ID: "unreachable", Verdict: plan.Block, Final: true, Transient: true, Remedy: "try again when it answers",
				Summary: fmt.Sprintf("The %s, %s, does not answer: %s", s.role, s, s.Readings[cluster.PartOverview].Error),
			})
		}
	}
	return ok
}

// carry notes queues of the primary whose messages go to the standby: now, or from now on.
func (p *planner) carry(queues []string, lasting bool) {
	for _, name := range queues {
		p.Carry(plan.Carry{Role: plan.Primary, From: p.primary.id(name), Obstacle: transfer.OtherCluster, Lasting: lasting})
	}
}
