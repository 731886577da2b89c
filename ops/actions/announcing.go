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
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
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

// ClaimOf is what a run of the action needs for itself.
func ClaimOf(action string) cluster.Claim {
	spec, _ := Find(action)
	return spec.Claim
}

// announcer keeps runs that conflict apart, by a record on the cluster for each.
type announcer struct {
	// journal tells which of this account's runs have died. It may be nil.
	journal  *journal.Journal
	operator string
	// holdingNodes has the ids of the runbook runs whose announcement covers their steps.
	holdingNodes sync.Map
}

// announcementOf is what p would announce, but for who runs it and when.
func announcementOf(p *plan.Plan, claim cluster.Claim) cluster.Announcement {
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
func (n *announcer) rivals(
	s *cluster.Snapshot, now time.Time, mine cluster.Announcement, own ...string,
) []cluster.Announcement {
	live, _ := s.Announcements(now)
	return slices.DeleteFunc(live, func(other cluster.Announcement) bool {
		return !mine.Conflicts(other) || slices.Contains(own, other.Run) || n.diedHere(other.Run)
	})
}

// diedHere reports whether the journal shows that a run has no process left. A
// killed runbook keeps its claim, since a restart that it began may be in flight.
func (n *announcer) diedHere(id string) bool {
	if n.journal == nil {
		return false
	}
	earlier, err := n.journal.Load(id)
	return err == nil && earlier.Outcome != plan.Running &&
		(earlier.Outcome != plan.Interrupted || ClaimOf(earlier.Action) != "")
}

func conflict(rivals []cluster.Announcement) plan.Check {
	first := rivals[0]
	since, lapses := first.Since.Local().Format("15:04"), first.Expires.Local().Format("15:04:05")
	check := plan.Check{
		ID: anotherRun, Verdict: plan.Block, Transient: true,
		Summary: fmt.Sprintf("%s has been running %q since %s", first.Operator, first.Title, since),
		Remedy:  "talk to them, and wait for it to end; if their warren has died, its claim lapses at " + lapses,
	}
	for _, rival := range rivals {
		check.Objects = append(check.Objects, plan.Object{Name: rival.Run, Detail: rival.Title})
	}
	return check
}

func (n *announcer) checkRivals(p *plan.Plan, o plan.Observation, claim cluster.Claim, own ...string) {
	side, ok := o.Sides[plan.Main]
	if !ok || p.Urgent || len(p.Stages) == 0 {
		return
	}
	if rivals := n.rivals(side.Snapshot, o.Now, announcementOf(p, claim), own...); len(rivals) > 0 {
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

// claim is what a run of p needs. The rollback of a change of members needs what that did.
func (n *announcer) claim(p *plan.Plan) cluster.Claim {
	if p.Undoes != "" {
		if undone, err := n.journal.Load(p.Undoes); err == nil && ClaimOf(undone.Action) == cluster.ClaimMembers {
			return cluster.ClaimMembers
		}
	}
	return engineOf(p).Claim(p)
}

// announce tells the main cluster of a runbook's run, or of one with a claim, until withdraw is called.
// It writes before it reads, so of two runs that start at once at least one sees the other. A cluster that
// takes no record gives a warning: the only error is a conflict, or a rival's record that cannot be read.
func (n *announcer) announce(ctx context.Context, attempt *Attempt) (withdraw func(), err error) {
	p, id, claim := attempt.Plan, attempt.Journal.ID, n.claim(attempt.Plan)
	identity, onMain := p.Clusters[plan.Main]
	if _, covered := n.holdingNodes.Load(attempt.Parent); covered || !onMain || p.Urgent {
		return func() {}, nil
	}
	pinned := attempt.clusters[plan.Main].Broker.Pinned(identity.ID, identity.Nodes)
	if claim == "" && !p.IsRunbook() {
		if p.Undoes != "" {
			n.read(ctx, pinned) // for the announcement of the run that it undoes
		}
		return func() {}, nil
	}
	mine := announcementOf(p, claim)
	mine.Run, mine.Operator, mine.Since = id, n.operator, time.Now()
	lease := &record.Lease[cluster.Announcement]{
		Broker: pinned, Kind: cluster.RunRecords, Key: id, Every: renewEvery, Limit: announceLimit,
		Value: func() cluster.Announcement {
			mine.Expires = time.Now().Add(announcedFor)
			return mine
		},
	}
	unannounced := lease.Renew(ctx)
	if err := n.conflicting(n.read(ctx, pinned), mine, attempt); err != nil {
		lease.Release()
		return nil, err
	}
	if unannounced != nil {
		warning := "Other operators will not see this run, because it could not be announced: " + text.Error(unannounced)
		attempt.Note(run.NewEvent(plan.Warned, "", "", warning))
	}
	if claim == cluster.ClaimNodes {
		n.holdingNodes.Store(id, true)
	}
	lease.Hold()
	return func() {
		n.holdingNodes.Delete(id)
		lease.Release()
	}, nil
}

// conflicting finds a rival in others that the operator has not accepted.
func (n *announcer) conflicting(others *cluster.Snapshot, mine cluster.Announcement, attempt *Attempt) error {
	if faults := unknownRivals(others, mine.Claim); len(faults) > 0 {
		return faults[0]
	}
	harmless := []string{mine.Run, attempt.Parent, attempt.Plan.Undoes}
	if attempt.Plan.Undoes != "" { // a killed runbook keeps its claim, but not against its own rollback
		if undone, err := n.journal.Load(attempt.Plan.Undoes); err == nil {
			harmless = append(harmless, undone.Parent)
		}
	}
	accepted, _ := attempt.Plan.AcceptedFor(anotherRun)
	for rival := range accepted {
		harmless = append(harmless, rival.Name)
	}
	if rivals := n.rivals(others, time.Now(), mine, harmless...); len(rivals) > 0 {
		return errors.New(conflict(rivals).Summary)
	}
	return nil
}

// read reads the records. It clears away announcements that lapsed long ago, and those of runs that have died here,
// which would block other operators.
func (n *announcer) read(ctx context.Context, b *broker.Client) *cluster.Snapshot {
	ctx, cancel := context.WithTimeout(ctx, announceLimit)
	defer cancel()
	// Without an answer the plan's own check stands.
	snapshot, _ := b.Observe(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartRecords}})
	recent, lapsed := snapshot.Announcements(time.Now().Add(-time.Hour))
	dead := slice.Filter(recent, func(a cluster.Announcement) bool { return n.diedHere(a.Run) })
	for _, other := range append(lapsed, dead...) {
		_ = record.Delete(ctx, b, cluster.RunRecords, other.Run) // it lapses by itself
	}
	return snapshot
}
