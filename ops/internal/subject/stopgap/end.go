package stopgap

import (
	"cmp"
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type endRequest struct {
	names []string
	vhost string
	keep  bool

	// gauges are by stopgap, and looks by vhost: each has the counts for its own edits.
	gauges map[string]gauge
	looks  map[string]*cluster.Snapshot
}

func (r *endRequest) Params() []command.Param {
	return []command.Param{
		{
			Name: "stopgap", Into: &r.names, Kind: command.Kind(kind), Positional: true, Required: true,
			Help: "its id in `warren stopgaps`, or the name of its queue, policy or node",
		},
		command.VhostFilter(&r.vhost),
		{Name: "keep", Into: &r.keep, Common: true, Help: "leave the change as it is, and only stop showing it"},
	}
}

// endParts has the vhosts in place of the nodes for a user who may not see those.
func endParts(s *cluster.Snapshot) []cluster.Part {
	if s.SeesOnlyOwn() {
		return append([]cluster.Part{cluster.PartRecords, cluster.PartVhosts}, policyParts...)
	}
	return append([]cluster.Part{cluster.PartRecords, cluster.PartNodes}, policyParts...)
}

func (r *endRequest) find(s *cluster.Snapshot) (found []cluster.Stopgap, err error) {
	all := visible(s)
	for _, name := range r.names {
		if fault := cluster.StopgapRecords.In(s, name).Fault; fault != nil {
			return nil, fault
		}
		node, _ := cluster.ResolveNode(s.NodeNames(), name)
		fitting := slice.Filter(all, func(g cluster.Stopgap) bool {
			about := g.About()
			return g.ID() == name || about.Name == name && (r.vhost == "" || about.Vhost == r.vhost)
		})
		if fitting == nil {
			fitting = slice.Filter(all, func(g cluster.Stopgap) bool { return g.Limit != nil && g.Limit.Node == node })
		}
		switch {
		case len(fitting) == 0:
			return nil, plan.BadInput("%s has no stopgap %q; `warren stopgaps` lists them", s.Context, name)
		case len(fitting) > 1:
			choices := slice.Map(fitting, func(g cluster.Stopgap) string {
				return g.ID() + " (" + g.Name() + ": " + g.Words() + ")"
			})
			return nil, plan.BadInput("%q has several stopgaps; give the id of one: %s", name, text.List(choices, 5))
		case !slices.ContainsFunc(found, func(g cluster.Stopgap) bool { return g.ID() == fitting[0].ID() }):
			found = append(found, fitting[0])
		}
	}
	return found, nil
}

// undoing gives, by vhost, the edits that undo the stopgaps on policies. Where somebody has changed the same keys
// since, there is only a record to remove: those are theirs.
func undoing(s *cluster.Snapshot, all []cluster.Stopgap) (edits map[string][]edit, theirs []cluster.Stopgap) {
	edits = map[string][]edit{}
	for _, g := range all {
		if g.Policy == nil {
			continue
		}
		id := g.Policy.PolicyID()
		now := s.WithoutAdded(s.FindPolicy(id), g.Policy.Before, g.Policy.After)
		back, ok := rebase(reversed(*g.Policy), now)
		if !ok || now.Same(back) {
			theirs = append(theirs, g)
			continue
		}
		edits[id.Vhost] = append(edits[id.Vhost], edit{
			cluster.PolicyChange{Before: now, After: back, Queue: g.Policy.Queue}, recordChange{ID: g.ID(), Before: &g},
		})
	}
	return edits, theirs
}

func (r *endRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	o, err := c.Main(ctx, cluster.Want{Parts: append(endParts(&cluster.Snapshot{}), cluster.PartVhosts)})
	if err != nil || !o.Main().Has(endParts(o.Main().Snapshot)...) || r.keep {
		return o, err
	}
	s := o.Main().Snapshot
	all, err := r.find(s)
	if err != nil {
		return o, nil // Plan says why
	}
	r.gauges, r.looks = map[string]gauge{}, map[string]*cluster.Snapshot{}
	for _, g := range all {
		if g.Limit != nil {
			node, _ := s.Node(g.Limit.Node)
			r.gauges[g.ID()] = observeGauge(ctx, c, node, g.Limit.Of)
		}
	}
	byVhost, _ := undoing(s, all)
	for vhost, edits := range byVhost {
		if !c.Recorded() && err == nil {
			r.looks[vhost], err = deepen(ctx, c.MainConn(), s, edits)
		}
	}
	return o, err
}

func (r *endRequest) Plan(o plan.Observation) (plan.Plan, error) {
	s := o.Main().Snapshot
	p := plan.Plan{Title: "End a stopgap on " + s.Context}
	if !p.Require(s, endParts(s)...) {
		return p, nil
	}
	all, err := r.find(s)
	if err != nil {
		return p, err
	}
	what := "the stopgap on " + all[0].Name()
	if len(all) > 1 {
		what = text.Count(len(all), "stopgap")
	}
	p.Title, p.WayBack = "Undo "+what+" on "+s.Context, "`warren rollback` with this run's id"
	p.Note("%s set it %s: %s.", all[0].Operator, text.Ago(all[0].Since, o.Now), all[0].Words())
	if r.keep {
		p.Title = "Keep " + what + " on " + s.Context
		p.Note("The change stays, and is no longer shown.%s",
			when(all[0].Limit != nil, " The node still forgets it when it restarts."))
		removeRecords(&p, s, all)
		return p, nil
	}
	byVhost, spent := undoing(s, all)
	for _, g := range spent {
		if lapsed := g.Lapsed(s); lapsed != "" {
			p.Pass(checkChanged, "There is nothing to undo on %s: %s", g.Name(), lapsed)
			continue
		}
		id := g.Policy.PolicyID()
		p.Flag(plan.Check{
			ID: checkChanged, Verdict: plan.Block, Summary: "The policy has been changed since, so it would be left as it is",
			Remedy: "accept this to remove only the record, and set the values that you want with set-policy",
		}, []plan.Object{{Vhost: id.Vhost, Name: id.Name, Detail: describePolicy(s.FindPolicy(id))}})
	}
	for _, vhost := range slice.Keys(byVhost) {
		for _, e := range byVhost[vhost] {
			checkUnlocked(&p, s, e.PolicyID())
		}
		newPreview(cmp.Or(r.looks[vhost], s), byVhost[vhost]).judge(&p)
		addStage(&p, "vhost "+vhost, policyStep(byVhost[vhost]))
	}
	for _, g := range all {
		if g.Limit != nil && !r.undoLimit(&p, o, g) {
			spent = append(spent, g)
		}
	}
	removeRecords(&p, s, spent)
	return p, nil
}

// undoLimit is false if the node no longer has the limit.
func (r *endRequest) undoLimit(p *plan.Plan, o plan.Observation, g cluster.Stopgap) bool {
	now := r.gauges[g.ID()]
	lapsed := g.Lapsed(now.into(o).Main().Snapshot)
	if lapsed == "" && now.down {
		lapsed = "the node is down, and forgets the limit when it starts"
	}
	if lapsed != "" {
		p.Pass(checkChanged, "There is nothing to undo on %s: %s", g.Name(), lapsed)
		return false
	}
	if now.require(p, g.Limit.Node) {
		back := cluster.LimitChange{Node: g.Limit.Node, Of: g.Limit.Of, Before: now.limit, After: now.resolve(g.Limit.Before)}
		now.judge(p, back)
		addStage(p, back.Node, changeLimit{back, recordChange{ID: g.ID(), Before: &g}}.step())
	}
	return true
}

func removeRecords(p *plan.Plan, s *cluster.Snapshot, all []cluster.Stopgap) {
	p.Add("Remove the record", 0, slice.Map(all, func(g cluster.Stopgap) plan.Lane {
		step := record.Set(plan.Main, "Remove the record of the stopgap on "+g.Name(), s, cluster.StopgapRecords, g.ID(), nil)
		return plan.Lane{Subject: g.Name(), Steps: []plan.Step{step}}
	})...)
}
