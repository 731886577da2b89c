package observe

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/watch"
	"github.com/warren/warren/ops/plan"
)

// Observe reads a cluster once. A part that fails is marked in its Readings. With
// an error for a cluster that could not be reached comes a Snapshot that says so.
func (c *Clusters) Observe(ctx context.Context, target string, want cluster.Want) (*cluster.Snapshot, error) {
	want.Parts = append(slices.Clip(want.Parts), cluster.PartOverview)
	return c.Extend(ctx, target, &cluster.Snapshot{}, want)
}

func (c *Clusters) Extend(
	ctx context.Context, target string, base *cluster.Snapshot, want cluster.Want,
) (*cluster.Snapshot, error) {
	conn, err := c.Conn(target)
	if err != nil {
		return nil, err
	} else if c.past || c.Recorded() && target == "" {
		return c.options.Recording, nil
	}
	s, err := conn.Extend(ctx, base, want)
	if want.Timeline && err == nil && conn == c.main {
		s.Timeline = c.archive.TimelineOf(s)
	}
	return s, err
}

// Watch makes a watcher for a cluster; the caller runs it.
func (c *Clusters) Watch(target string) (*watch.Watcher, error) {
	if c.Recorded() && target == "" {
		return watch.Recorded(c.options.Recording), nil
	}
	conn, err := c.Conn(target)
	if err != nil {
		return nil, err
	}
	return watch.New(conn), nil
}

// Look says what to read from which cluster, for one role of an action.
type Look struct {
	Role   plan.Role
	Target string
	Want   cluster.Want
	// MayBeLost makes an unreachable cluster a fact in the Observation, not an error.
	MayBeLost bool
}

// Sides reads the clusters at once. The overview, the records and what each URL leads to come with each.
func (c *Clusters) Sides(ctx context.Context, looks ...Look) (plan.Observation, error) {
	sides, errs := make([]plan.Side, len(looks)), make([]error, len(looks))
	var wg sync.WaitGroup
	for i, l := range looks {
		wg.Go(func() { sides[i], errs[i] = c.side(ctx, l) })
	}
	wg.Wait()
	o := plan.Observation{Now: time.Now(), Operator: c.operator, Sides: map[plan.Role]plan.Side{}}
	if c.Recorded() {
		o.Now = c.options.Recording.TakenAt
	}
	for i, l := range looks {
		o.Sides[l.Role] = sides[i]
	}
	return o, cmp.Or(errs...)
}

// Main is Sides for an action on the main cluster alone.
func (c *Clusters) Main(ctx context.Context, want cluster.Want) (plan.Observation, error) {
	return c.Sides(ctx, Look{Role: plan.Main, Want: want})
}

func (c *Clusters) side(ctx context.Context, l Look) (plan.Side, error) {
	conn, err := c.Conn(l.Target)
	if err != nil {
		return plan.Side{}, err
	}
	l.Want.Parts = append(slices.Clip(l.Want.Parts), cluster.PartRecords, cluster.PartEndpoints)
	snapshot, err := c.Observe(ctx, l.Target, l.Want)
	if l.MayBeLost && errors.Is(err, broker.ErrUnreachable) {
		err = nil
	} else if c.past && err == nil {
		if _, stale := snapshot.Freshness(snapshot.TakenAt); stale {
			err = errors.New("the cluster was not answering at that moment, so nothing can be judged by it; choose another")
		}
	}
	return plan.Side{
		Snapshot: snapshot, Target: conn.Access.Target, ReadOnly: conn.Access.ReadOnly,
		NodeCommand: conn.Tools.Available() || c.Recorded(),
	}, err
}

// Deepen adds parts or details to the main cluster, for when a first reading decides what else is needed.
func (c *Clusters) Deepen(ctx context.Context, o plan.Observation, want cluster.Want) error {
	side := o.Main()
	if c.Recorded() && side.Snapshot == c.options.Recording {
		return nil
	}
	conn, err := c.Conn(side.Target)
	if err != nil {
		return err
	}
	side.Snapshot, err = conn.Extend(ctx, side.Snapshot, want)
	o.Sides[plan.Main] = side
	return err
}

// CatchUp reads again while the statistics show something that may be over already, and until they must have caught
// up: a publisher that has stopped keeps a rate for two intervals, and a closed connection takes as long to tell.
func (c *Clusters) CatchUp(
	ctx context.Context, o plan.Observation, mayLag func(plan.Observation) bool, read func() (plan.Observation, error),
) (_ plan.Observation, err error) {
	caughtUp := time.Now().Add(cluster.GhostAge + time.Second)
	for last := c.Recorded(); !last && err == nil && mayLag(o); {
		if err = run.Pause(ctx, time.Second); err == nil {
			last = time.Now().After(caughtUp)
			o, err = read()
		}
	}
	return o, err
}
