package migrate

import (
	"context"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// replan plans again while a run is under way, and carries that out. It refuses at a block that the run's own plan has not had accepted.
func (m Migration) replan(ctx context.Context, env *run.Env, part func(*planner)) error {
	o := plan.Observation{Now: time.Now(), Operator: env.Operator, Sides: map[plan.Role]plan.Side{}}
	for _, e := range []end{m.oldEnd(), m.newEnd()} {
		conn, want := env.Cluster(e.role), m.PlanWant(e.side)
		want.Parts = append(want.Parts, cluster.PartRecords)
		s, err := conn.Broker.Observe(ctx, want)
		if err != nil {
			return err
		}
		o.Sides[e.side] = plan.Side{Snapshot: s, Target: conn.Access.Target, NodeCommand: conn.Tools.Available()}
	}
	p := newPlanner(o, m, Options{})
	if p.Accepted = env.Plan.Accepted; p.require() {
		part(p)
	}
	if blocks := p.Blocks(); len(blocks) > 0 {
		var names []string
		for _, object := range blocks[0].Objects {
			names = append(names, object.String())
		}
		return run.Refuse("%s (%s)", blocks[0].Summary, text.List(slices.Insert(slices.Compact(names), 0, blocks[0].ID), 4))
	}
	for step := range p.Steps() {
		if err := env.Do(ctx, *step); err != nil {
			return err
		}
	}
	return nil
}

// carryOver copies what was added to the side being left since the last look.
func (m Migration) carryOver(ctx context.Context, env *run.Env) error {
	var carried []string
	err := m.replan(ctx, env, func(p *planner) {
		if c := p.compare(); c.kept {
			additions := c.additions()
			p.carryOver(c, additions)
			for _, o := range additions.objects() {
				carried = append(carried, o.Name+" ("+o.Detail+")")
			}
		}
	})
	if err == nil && carried != nil {
		env.Note("Carried over: %s", text.List(carried, 5))
	}
	return err
}

// confirmAlike compares the sides once more before one is deleted.
type confirmAlike struct {
	Migration Migration `json:"migration"`
}

func (confirmAlike) Kind() string { return "confirm-sides-alike" }

func (s confirmAlike) Run(ctx context.Context, env *run.Env) error {
	return s.Migration.replan(ctx, env, (*planner).checkAlike)
}
