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
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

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
	// A publisher that has stopped still has a rate for two statistics intervals, and a ghost takes as long to tell.
	const catchUp = cluster.GhostAge + 2*time.Second
	leaving := plan.Main
	if v.Back() && v.Route != InPlace {
		leaving = plan.Destination
	}
	o, err := v.sides(ctx, v.planWant)
	for began := time.Now(); err == nil && !v.clusters.Recorded() && v.mayLag(o) && time.Since(began) < catchUp; {
		if err = run.Pause(ctx, time.Second); err == nil {
			o, err = v.sides(ctx, v.planWant)
		}
	}
	if err != nil || v.clusters.Recorded() {
		return o, err
	}
	side := o.Sides[leaving]
	conn, err := v.clusters.Conn(side.Target)
	if err == nil { // without a count the statistics serve, and each step counts again
		side.Snapshot, _ = v.recount(ctx, conn, leaving, side.Snapshot, false)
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
		return v.publishedByName(s) || slices.ContainsFunc(steps.Rings(s, steps.To(s.Bindings, from.id())), fed)
	}
	there := filter(o.Sides[from.side].Connections, func(c cluster.Connection) bool {
		return from.hasVhost(c.Vhost) && !c.Own()
	})
	return there != nil && !slices.ContainsFunc(there, cluster.Connection.Described)
}

// survey gives the status. What fails is in its Problem.
func (v observer) survey(ctx context.Context) Status {
	o, err := v.sides(ctx, v.statusWant)
	if conn, unknown := v.clusters.Conn(v.Target.Target); unknown == nil && v.Target.Target != "" {
		v.Target.Target, v.Target.Name = conn.Access.Target, conn.Access.Name // never with a password
	}
	switch {
	case err != nil:
		return brief(v.Migration, time.Now(), text.Error(err))
	case v.Phase != Watched && v.goesElsewhere(o):
		return brief(v.Migration, o.Now,
			v.Target.Name+" is not the cluster that this migration goes to; name that one with --to")
	}
	return Survey(v.Migration, o)
}
