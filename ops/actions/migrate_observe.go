package actions

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/migrate"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// reachedBy swaps the recorded way to the new cluster for this operator's, if one is given.
func reachedBy(m migrate.Migration, target string) migrate.Migration {
	if target != "" && m.Route == migrate.ToCluster {
		m.Target.Target = target
	}
	return m
}

func (s *Session) observeSides(ctx context.Context, m migrate.Migration, want func(plan.Role) cluster.Want) (plan.Observation, error) {
	if _, err := s.conn(m.Target.Target); err != nil && m.Target.Name != "" {
		return plan.Observation{}, plan.BadInput("this migration goes to what %s called %s; name that cluster with --to", m.Operator, m.Target.Name)
	}
	o, err := s.observe(ctx, look{role: plan.Main, want: want(plan.Main)}, look{role: plan.Destination, target: m.Target.Target, want: want(plan.Destination)})
	if err != nil && m.Target.Name != "" && o.Main().Reachable() {
		err = fmt.Errorf("%w. To reach the new cluster another way, name it with --to", err)
	}
	return o, err
}

// observeToPlan reads both sides, with fresh counts of the one that is being left.
func (s *Session) observeToPlan(ctx context.Context, m migrate.Migration) (plan.Observation, error) {
	// A publisher that has stopped still has a rate for two statistics intervals, and a ghost takes as long to tell.
	const catchUp = cluster.GhostAge + 2*time.Second
	leaving := plan.Main
	if m.Back() && m.Route != migrate.InPlace {
		leaving = plan.Destination
	}
	o, err := s.observeSides(ctx, m, m.PlanWant)
	if err != nil || s.Recorded() {
		return o, err
	}
	for began := time.Now(); (m.PublishedByName(o.Main().Snapshot) || m.RingIsFed(o.Main().Snapshot) || m.MayBeHeldByGhosts(o.Sides[leaving].Snapshot)) && time.Since(began) < catchUp; {
		if err := run.Pause(ctx, time.Second); err != nil {
			return o, err
		}
		if o, err = s.observeSides(ctx, m, m.PlanWant); err != nil {
			return o, err
		}
	}
	side := o.Sides[leaving]
	conn, err := s.conn(side.Target)
	if err != nil {
		return o, err
	}
	side.Snapshot, _ = m.Recount(ctx, conn, leaving, side.Snapshot) // without it the statistics serve, and each step counts again
	o.Sides[leaving] = side
	return o, nil
}

// Migrations surveys the main cluster's migrations that have the name, and says why any record could
// not be read. to, if not empty, is this operator's way to the new cluster. Those that are over are not surveyed.
func (s *Session) Migrations(ctx context.Context, name migrate.Name, to string) (statuses []migrate.Status, unreadable []*cluster.RecordFault, err error) {
	o, err := s.observeMain(ctx, cluster.Want{})
	if err != nil {
		return nil, nil, err
	}
	snapshot := o.Main().Snapshot
	if !snapshot.Has(cluster.PartRecords) {
		return nil, nil, errors.New("cannot read the records of migrations: " + snapshot.Readings[cluster.PartRecords].Error)
	}
	migrations := name.Pick(snapshot)
	if len(migrations) == 0 && len(name.Words) > 0 {
		return nil, nil, name.Unknown(snapshot)
	}
	statuses = make([]migrate.Status, len(migrations))
	var group errgroup.Group
	group.SetLimit(2)
	for i, m := range migrations {
		group.Go(func() error {
			if statuses[i] = migrate.Brief(m, o.Now, ""); m.Phase.Open() || m.Phase != migrate.Retired && len(migrations) == 1 {
				statuses[i] = s.Survey(ctx, reachedBy(m, to))
			}
			return nil
		})
	}
	_, unreadable = migrate.List(snapshot)
	return statuses, unreadable, errors.Join(group.Wait(), ctx.Err())
}

// Survey reads both sides of a migration or of a watched cutover. What fails is in the Status's Problem.
func (s *Session) Survey(ctx context.Context, m migrate.Migration) migrate.Status {
	o, err := s.observeSides(ctx, m, m.StatusWant)
	if m.Target.Target != "" {
		if conn, unknown := s.conn(m.Target.Target); unknown == nil {
			m.Target.Target, m.Target.Name = conn.Access.Target, conn.Access.Name // never with a password
		}
	}
	if err != nil {
		return migrate.Brief(m, time.Now(), text.Error(err))
	}
	if m.Phase != migrate.Watched && m.GoesElsewhere(o) {
		return migrate.Brief(m, o.Now, m.Target.Name+" is not the cluster that this migration goes to; name that one with --to")
	}
	return migrate.Survey(m, o)
}

// WatchParams are the choices of a cutover to watch, for Watched.
func WatchParams() []Param {
	return []Param{
		{Name: "vhost", Kind: Vhost, Help: "the old vhost; leave it empty for the whole cluster"},
		{Name: "queue", Kind: Queue, Help: "the old queue; leave it empty for the whole vhost"},
		{Name: "to", Kind: Target, Help: "the new cluster, if it is another"},
		{Name: "to-vhost", Kind: Vhost, Help: "the new vhost, if it is another"},
		{Name: "to-queue", Kind: Text, Shape: "QUEUE", Help: "the new queue, if it is another"},
	}
}

// Watched describes, for Survey, two queues, vhosts or clusters whose cutover someone else is doing.
func (s *Session) Watched(args Args) (migrate.Migration, error) {
	var target plan.Identity
	if to := args.Text("to"); to != "" {
		conn, err := s.conn(to)
		if err != nil {
			return migrate.Migration{}, err
		}
		target = plan.Identity{Target: conn.Access.Target, Name: conn.Access.Name}
	}
	return migrate.Watch(migrate.Place{Vhost: args.Text("vhost"), Queue: args.Text("queue")},
		migrate.Place{Vhost: args.Text("to-vhost"), Queue: args.Text("to-queue")}, target)
}
