package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// activeMigration is a migration as a step sees it, with the run's ways into both sides.
type activeMigration struct {
	Migration
	env *run.Env
}

func (r activeMigration) sides(ctx context.Context, want func(plan.Role) cluster.Want) (plan.Observation, error) {
	o := plan.Observation{Now: time.Now(), Operator: r.env.Operator, Sides: map[plan.Role]plan.Side{}}
	from, to := r.direction()
	for _, e := range []end{from, to} {
		conn := r.env.Cluster(e.role)
		s, err := conn.Broker.Observe(ctx, want(e.side))
		if err != nil {
			return o, err
		}
		o.Sides[e.side] = plan.Side{Snapshot: s, Target: conn.Access.Target, NodeCommand: conn.Tools.Available()}
	}
	return o, nil
}

// read gives a fresh status. quick is as in cluster.Counting.
func (r activeMigration) read(ctx context.Context, quick bool) (Status, error) {
	m, env := r.Migration, r.env
	from, to := m.direction()
	o, err := r.sides(ctx, m.usageWant)
	if err != nil {
		return Status{}, err
	}
	countSide := func(e end) (Status, error) {
		s, err := recount(ctx, m, env.Cluster(e.role), e.side, o.Sides[e.side].Snapshot, quick)
		o.Sides[e.side] = plan.Side{Snapshot: s}
		status := newStatus(m, o)
		if err == nil && status.Problem != "" {
			err = errors.New(status.Problem)
		}
		return status, err
	}
	status, err := countSide(from)
	// With something to move and consumers still there, the other side's consumers decide.
	if totals := status.totals(); err == nil && (totals.ready > 0 || status.bound > 0) && !status.ConsumersMoved() {
		status, err = countSide(to)
	}
	if leaving := o.Sides[from.side].Snapshot; err == nil && m.ofQueue() && !leaving.Has(cluster.PartDetails) {
		err = fmt.Errorf("the bindings of %s could not be read: %s", from.name, leaving.Readings[cluster.PartDetails].Error)
	}
	if err == nil && m.ofQueue() && !status.Idle() { // for naming who may publish
		channels := cluster.Want{Parts: []cluster.Part{cluster.PartChannels}, Vhost: from.Vhost}
		if s, err := env.Broker.Extend(ctx, o.Sides[from.side].Snapshot, channels); err == nil {
			o.Sides[from.side] = plan.Side{Snapshot: s}
			status = newStatus(m, o)
		}
	}
	return status, err
}

// replan plans again while a run is under way, and carries that out. It refuses at a block that the run's own
// plan has not had accepted.
func (r activeMigration) replan(ctx context.Context, part func(*planner)) error {
	o, err := r.sides(ctx, r.planWant)
	if err != nil {
		return err
	}
	p := newPlanner(o, r.Migration, Options{})
	if p.Accepted = r.env.Plan.Accepted; p.require() {
		part(p)
	}
	if blocks := p.Blocks(); len(blocks) > 0 {
		names := slice.Map(blocks[0].Objects, plan.Object.String)
		return run.Refuse("%s (%s)", blocks[0].Summary, text.List(slices.Insert(slices.Compact(names), 0, blocks[0].ID), 4))
	}
	for step := range p.Steps() {
		if err := r.env.Do(ctx, *step); err != nil {
			return err
		}
	}
	return nil
}

// carryOver copies what was added to the side being left since the last look.
func (r activeMigration) carryOver(ctx context.Context) error {
	var carried []string
	err := r.replan(ctx, func(p *planner) {
		if c := p.compare(); c.recorded {
			additions := c.additions()
			c.carryOver(additions)
			carried = slice.Map(additions.objects(), func(o plan.Object) string { return o.Name + " (" + o.Detail + ")" })
		}
	})
	if err == nil && len(carried) > 0 {
		r.env.Note("Carried over: %s", text.List(carried, 5))
	}
	return err
}

// confirmAlike compares the sides once more before one is deleted.
type confirmAlike struct {
	Migration Migration `json:"migration"`
}

func (confirmAlike) Kind() string { return "confirm-sides-alike" }

func (s confirmAlike) Run(ctx context.Context, env *run.Env) error {
	return activeMigration{s.Migration, env}.replan(ctx, func(p *planner) { p.compare().checkAlike() })
}
