package migrate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/audit"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// usageParts are the least from which to tell whether a side is empty and unused.
var usageParts = []cluster.Part{
	cluster.PartVhosts, cluster.PartQueues, cluster.PartBacklog, cluster.PartConsumers, cluster.PartConnections,
}

func (m Migration) usageWant(side plan.Role) cluster.Want {
	e := m.end(side)
	want := cluster.Want{Parts: slices.Clone(usageParts), Vhost: e.Vhost}
	want.Parts = append(want.Parts, cluster.PartOverview, cluster.PartPolicies)
	if e.Queue != "" {
		want.Details = []cluster.QueueID{e.id()}
	}
	if m.Route == InPlace {
		want.Details = append(want.Details, m.holding().QueueID)
	}
	return want
}

// statusWant is what newStatus needs of a side, which is plan.Main or plan.Destination.
func (m Migration) statusWant(side plan.Role) cluster.Want {
	want := m.usageWant(side)
	want.Parts = append(want.Parts, cluster.PartChannels, cluster.PartNodes)
	if !m.ofQueue() {
		want.Parts = append(want.Parts, cluster.PartQueueStats)
	}
	return want
}

func (m Migration) planWant(side plan.Role) cluster.Want {
	want := m.statusWant(side)
	want.Parts = append(want.Parts, cluster.PartRecords, cluster.PartExchanges, cluster.PartBindings, cluster.PartUsers)
	want.Parts = append(want.Parts, audit.Parts()...)
	if !m.ofQueue() {
		want.Parts = append(want.Parts, cluster.PartLimits, cluster.PartShovels, cluster.PartListeners)
	}
	return want
}

// recount returns s, a snapshot of the side, with fresh counts in place of the statistics', which trail by seconds.
func recount(
	ctx context.Context, m Migration, conn *run.Conn, side plan.Role, s *cluster.Snapshot, quick bool,
) (*cluster.Snapshot, error) {
	counting := cluster.Counting{Quick: quick}
	for _, q := range queuesAt(s, m.end(side).Place) {
		if treatment := m.treatmentOf(q); treatment == moveMessages || treatment == awaitDelay {
			counting.Queues = append(counting.Queues, q.QueueID)
		}
	}
	counts, err := conn.Count(ctx, counting)
	if err != nil {
		return s, err
	}
	for id, h := range counts {
		// It must not hold a rollback up. Deleting it is refused all the same.
		if none := cluster.Known[int64](0); !h.Total().Known && m.ofQueue() && steps.Unstarted(ctx, conn, id) {
			counts[id] = cluster.Holdings{Ready: none, Unacked: none, Held: none}
		}
	}
	fresh := s.WithHoldings(counts)
	for id := range counts {
		// A task that is no longer ready may be between two levels.
		if q, _ := fresh.Queue(id); m.treatmentOf(q) == awaitDelay {
			was, _ := s.Queue(id)
			q.Messages.Value = max(q.Messages.Value, was.Messages.Value)
		}
	}
	fresh.Consumers = slice.Filter(s.Consumers, func(c cluster.Consumer) bool {
		consumers := counts[c.Queue].Consumers
		return !consumers.Known || consumers.Value > 0 && !c.Own()
	})
	return fresh, nil
}

// publishedByName reports whether the queue is yet to be redeclared while the statistics show
// publishing to its default exchange.
func publishedByName(m Migration, s *cluster.Snapshot) bool {
	q, exists := s.Queue(m.From.id())
	return m.Route == InPlace && exists && (q.Type == cluster.Quorum) == m.Back() &&
		slices.ContainsFunc(s.Exchanges, func(x cluster.Exchange) bool {
			return x.Vhost == q.Vhost && x.Name == "" && x.PublishIn.Rate.Value > 0
		})
}

// observer reads the two sides of a migration, for a plan or a status.
type observer struct {
	Migration
	clusters *observe.Clusters
}

// via swaps the recorded way to the new cluster for this operator's, if one is given.
func (v observer) via(target string) observer {
	if target != "" && v.Route == ToCluster {
		v.Target.Target = target
	}
	return v
}

func (v observer) sides(ctx context.Context, want func(plan.Role) cluster.Want) (plan.Observation, error) {
	if _, err := v.clusters.Conn(v.Target.Target); err != nil && v.Target.Name != "" {
		return plan.Observation{}, plan.BadInput("this migration goes to what %s called %s; name that cluster with --to",
			v.Operator, v.Target.Name)
	}
	o, err := v.clusters.Sides(ctx, observe.Look{Role: plan.Main, Want: want(plan.Main)},
		observe.Look{Role: plan.Destination, Target: v.Target.Target, Want: want(plan.Destination)})
	if err != nil && v.Target.Name != "" && o.Main().Reachable() {
		err = fmt.Errorf("%w. To reach the new cluster another way, name it with --to", err)
	}
	return o, err
}

// toPlan reads both sides, with fresh counts of the one that is being left.
func (v observer) toPlan(ctx context.Context) (plan.Observation, error) {
	leaving := plan.Main
	if v.Back() && v.Route != InPlace {
		leaving = plan.Destination
	}
	read := func() (plan.Observation, error) { return v.sides(ctx, v.planWant) }
	o, err := read()
	if err == nil {
		o, err = v.clusters.CatchUp(ctx, o, v.mayLag, read)
	}
	if err != nil || v.clusters.Recorded() {
		return o, err
	}
	side := o.Sides[leaving]
	conn, err := v.clusters.Conn(side.Target)
	if err == nil { // without a count the statistics serve, and each step counts again
		side.Snapshot, _ = recount(ctx, v.Migration, conn, leaving, side.Snapshot, false)
		o.Sides[leaving] = side
	}
	return o, err
}

// mayLag reports whether the statistics show something in the way that may be over already: publishing by name or
// to a ring whose bindings are to be switched, or connections of which none has statistics.
func (v observer) mayLag(o plan.Observation) bool {
	from, _ := v.direction()
	if s := o.Main().Snapshot; v.ofQueue() {
		fed := func(x cluster.Exchange) bool { return steps.Fed(s, x) }
		return publishedByName(v.Migration, s) || slices.ContainsFunc(steps.Rings(s, steps.To(s.Bindings, from.id())), fed)
	}
	there := slice.Filter(o.Sides[from.side].Connections, func(c cluster.Connection) bool {
		return from.hasVhost(c.Vhost) && !c.Own()
	})
	return there != nil && !slices.ContainsFunc(there, cluster.Connection.Described)
}

// status reads both sides. What fails is in its Problem.
func (v observer) status(ctx context.Context) Status {
	o, err := v.sides(ctx, v.statusWant)
	if conn, unknown := v.clusters.Conn(v.Target.Target); unknown == nil && v.Target.Target != "" {
		v.Target.Target, v.Target.Name = conn.Access.Target, conn.Access.Name // never with a password
	}
	switch {
	case err != nil:
		return recordedStatus(v.Migration, time.Now(), text.Error(err))
	case v.Phase != Watched && v.goesElsewhere(o):
		return recordedStatus(v.Migration, o.Now,
			v.Target.Name+" is not the cluster that this migration goes to; name that one with --to")
	}
	return newStatus(v.Migration, o)
}
