package actions

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/adapter/journal"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	// An announcement outlives several missed renewals, and a killed warren by two minutes at most.
	announcedFor = 2 * time.Minute
	renewEvery   = 20 * time.Second
	// announceLimit keeps a write that hangs in a minority from holding a repair up.
	announceLimit = 5 * time.Second
	// mostClaimedQueues keeps the record small. A plan for more claims them all.
	mostClaimedQueues = 200

	anotherRun = "another-run"
)

// claims are what the actions need for themselves. Others run side by side, unannounced.
var claims = map[string]cluster.Claim{
	"drain": cluster.ClaimNodes, "stop-node": cluster.ClaimNodes, "forget-node": cluster.ClaimNodes,
	"add-member": cluster.ClaimMembers, "delete-member": cluster.ClaimMembers, "grow": cluster.ClaimMembers,
	"shrink": cluster.ClaimMembers, "reconcile": cluster.ClaimMembers, "share": cluster.ClaimMembers,
	"move-streams": cluster.ClaimMembers, "move-classic": cluster.ClaimMembers,
}

// TakesNodesDown reports whether no other run may stop nodes or change members beside the action.
func TakesNodesDown(action string) bool { return claims[action] == cluster.ClaimNodes }

// claimOf is what p would announce, but for who runs it and when.
func claimOf(p *plan.Plan, claim cluster.Claim) cluster.Announcement {
	a := cluster.Announcement{Title: p.Title, Claim: claim}
	if claim != cluster.ClaimMembers {
		return a
	}
	for _, stage := range p.Stages {
		for _, lane := range stage.Lanes {
			if len(a.Queues) == mostClaimedQueues || !strings.Contains(lane.Subject, "/") {
				a.Queues = nil
				return a
			}
			a.Queues = append(a.Queues, lane.Subject)
		}
	}
	return a
}

// rivals lists the announced runs that conflict with mine, but for those named in own.
func (s *Session) rivals(snapshot *cluster.Snapshot, now time.Time, mine cluster.Announcement, own ...string) []cluster.Announcement {
	live, _ := snapshot.Announcements(now)
	return slices.DeleteFunc(live, func(other cluster.Announcement) bool {
		return !mine.Conflicts(other) || slices.Contains(own, other.Run) || s.diedHere(other.Run)
	})
}

// diedHere reports whether the journal shows that a run has no process left. A
// killed runbook keeps its claim, since a restart that it began may be in flight.
func (s *Session) diedHere(id string) bool {
	if s.Journal() == nil || s.Recorded() {
		return false
	}
	run, err := s.Journal().Load(id)
	return err == nil && run.Outcome != plan.Running && (run.Outcome != plan.Interrupted || claims[run.Action] != "")
}

func conflict(rivals []cluster.Announcement) plan.Check {
	first := rivals[0]
	check := plan.Check{
		ID: anotherRun, Verdict: plan.Block, Transient: true,
		Summary: fmt.Sprintf("%s has been running %q since %s", first.Operator, first.Title, first.Since.Local().Format("15:04")),
		Remedy:  "talk to them, and wait for it to end; if their warren has died, its claim lapses at " + first.Expires.Local().Format("15:04:05"),
	}
	for _, rival := range rivals {
		check.Objects = append(check.Objects, plan.Object{Name: rival.Run, Detail: rival.Title})
	}
	return check
}

// checkRivals blocks a plan that conflicts with a run that is going on.
func (s *Session) checkRivals(p *plan.Plan, o plan.Observation, claim cluster.Claim, own ...string) {
	side, ok := o.Sides[plan.Main]
	if !ok || p.Urgent || len(p.Stages) == 0 {
		return
	}
	if rivals := s.rivals(side.Snapshot, o.Now, claimOf(p, claim), own...); len(rivals) > 0 {
		p.Check(conflict(rivals))
	}
	for _, fault := range unknownRivals(side.Snapshot, claim) {
		p.Check(plan.UnreadableRecord(fault))
	}
}

// unknownRivals are the announcements that cannot be read, of which any may conflict with a claim.
func unknownRivals(snapshot *cluster.Snapshot, claim cluster.Claim) []*cluster.RecordFault {
	if claim == "" {
		return nil
	}
	_, faults := cluster.RunRecords.All(snapshot)
	return faults
}

// announcement is a run's record on one cluster.
type announcement struct {
	cluster.Announcement
	broker *broker.Client
}

// announce tells the plan's main cluster of a run, and keeps telling it until withdraw is called.
// It writes before it reads, so of two runs that start at once at least one sees the other.
// A cluster that takes no record gives a warning: the only error is a conflict, or a rival's record that cannot be read.
func (s *Session) announce(ctx context.Context, p *plan.Plan, claim cluster.Claim, id, parent string, warn func(string)) (withdraw func(), err error) {
	identity, onMain := p.Clusters[plan.Main]
	conn, err := s.conn(identity.Target)
	if !onMain || err != nil || p.Urgent {
		return func() {}, nil // the run's first step reports a cluster that cannot be opened
	}
	a := &announcement{claimOf(p, claim), conn.Broker.Pinned(identity.ID, identity.Nodes)}
	a.Run, a.Operator, a.Since = id, s.operator, time.Now()
	if err := a.renew(ctx); err != nil {
		warn("Other operators will not see this run, because it could not be announced: " + text.Error(err))
	}
	accepted, _ := p.AcceptedFor(anotherRun)
	others := a.readOthers(ctx)
	if faults := unknownRivals(others, claim); len(faults) > 0 {
		a.withdraw()
		return nil, faults[0]
	}
	rivals := slices.DeleteFunc(s.rivals(others, time.Now(), a.Announcement, id, parent, p.Undoes), func(rival cluster.Announcement) bool {
		return accepted[plan.Object{Name: rival.Run}]
	})
	if len(rivals) > 0 {
		a.withdraw()
		return nil, errors.New(conflict(rivals).Summary)
	}
	return a.keep(), nil
}

func (a *announcement) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, announceLimit)
	defer cancel()
	a.Expires = time.Now().Add(announcedFor)
	return steps.WriteRecord(ctx, a.broker, cluster.RunRecords, a.Run, a.Announcement)
}

// readOthers reads the records, and clears away announcements that lapsed long ago.
func (a *announcement) readOthers(ctx context.Context) *cluster.Snapshot {
	ctx, cancel := context.WithTimeout(ctx, announceLimit)
	defer cancel()
	snapshot, _ := a.broker.Observe(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartRecords}}) // without an answer the plan's own check stands
	_, lapsed := snapshot.Announcements(time.Now().Add(-time.Hour))
	for _, other := range lapsed {
		_ = steps.DeleteRecord(ctx, a.broker, cluster.RunRecords, other.Run) // it blocks nothing
	}
	return snapshot
}

func (a *announcement) withdraw() {
	ctx, cancel := context.WithTimeout(context.Background(), announceLimit)
	defer cancel()
	_ = steps.DeleteRecord(ctx, a.broker, cluster.RunRecords, a.Run) // it expires
}

// keep renews the announcement even after the run is told to stop, since its last step may take long.
func (a *announcement) keep() (withdraw func()) {
	var renewing sync.WaitGroup
	ended := make(chan struct{})
	renewing.Go(func() {
		for {
			select {
			case <-ended:
				return
			case <-time.After(renewEvery):
				_ = a.renew(context.Background()) // the next renewal may get through
			}
		}
	})
	return func() {
		close(ended)
		renewing.Wait()
		a.withdraw()
	}
}

// announceAction announces a plain run if it has a claim. A rollback has that of the run that it undoes.
func (s *Session) announceAction(ctx context.Context, p *plan.Plan, writer *journal.Writer, hooks Hooks) (withdraw func(), warnings []string, err error) {
	claim := claims[p.Action]
	if p.Undoes != "" {
		if undone, err := s.Journal().Load(p.Undoes); err == nil && claims[undone.Action] == cluster.ClaimMembers {
			claim = cluster.ClaimMembers
		}
	}
	if claim == "" || s.holdsNodes(hooks.Parent) {
		return func() {}, nil, nil
	}
	withdraw, err = s.announce(ctx, p, claim, writer.ID, hooks.Parent, func(warning string) { warnings = append(warnings, warning) })
	return withdraw, warnings, err
}

func (s *Session) holdsNodes(id string) bool {
	_, held := s.exclusive.Load(id)
	return held
}
