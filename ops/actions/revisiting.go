package actions

import (
	"context"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/journal"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

var identityWant = cluster.Want{Parts: []cluster.Part{cluster.PartRecords, cluster.PartNodes}}

// Unfinished finds the main cluster's last run that can be resumed. Steps of a runbook are left to their runbook.
func (s *Session) Unfinished(ctx context.Context) (journal.Summary, bool, error) {
	runs, err := s.Journal().List()
	runs = slices.DeleteFunc(runs, func(r journal.Summary) bool { return !r.Unfinished() || r.Parent != "" })
	if err != nil || len(runs) == 0 || s.Recorded() {
		return journal.Summary{}, false, err
	}
	snapshot, _ := s.Observe(ctx, "", identityWant) // without an answer the target decides
	for _, r := range runs {
		for _, identity := range r.Clusters {
			if identity.Target == s.Target() || identity.Is(snapshot) {
				return r, true, nil
			}
		}
	}
	return journal.Summary{}, false, nil
}

// PlanResume shows what is left of a journaled run; Run carries it on. Nothing is planned again.
func (s *Session) PlanResume(ctx context.Context, id string) (plan.Plan, error) {
	earlier, p, err := s.revisit(ctx, id, "Resume", "resume")
	if err != nil {
		return p, err
	}
	if earlier.Outcome == plan.Done || earlier.Outcome == plan.RolledBack {
		p.Note("This run is %s.", earlier.Outcome)
		return p, nil
	}
	p.Resumes, p.Stages = earlier.ID, run.Remaining(&earlier.Plan, earlier.Events)
	p.Confirm, p.WayBack, p.Urgent = earlier.Plan.Confirm, earlier.Plan.WayBack, earlier.Plan.Urgent
	p.Note("Left to do: %s of %s, each checked against the cluster before it runs.", text.Number(p.StepCount()), text.Count(earlier.Plan.StepCount(), "step"))
	return p, nil
}

// PlanRollback plans the undoing of what a journaled run changed, in reverse order.
func (s *Session) PlanRollback(ctx context.Context, id string) (plan.Plan, error) {
	earlier, p, err := s.revisit(ctx, id, "Roll back", "rollback")
	if err != nil || earlier.Outcome == plan.RolledBack {
		return p, err
	}
	var final []plan.Step
	p.Stages, final = run.Reverse(&earlier.Plan, earlier.Events)
	p.Undoes, p.Confirm = earlier.ID, earlier.Plan.Confirm
	p.Number()
	if len(final) > 0 {
		check := plan.Check{ID: "cannot-be-undone", Verdict: plan.Warn, Summary: text.Count(len(final), "step") + " cannot be undone"}
		for _, step := range final {
			check.Objects = append(check.Objects, plan.Object{Name: step.Summary})
		}
		p.Check(check)
	}
	return p, nil
}

// revisit loads a run and starts a plan that checks its clusters again.
func (s *Session) revisit(ctx context.Context, id, verb, command string) (*journal.Run, plan.Plan, error) {
	earlier, err := s.Journal().Load(id)
	if err != nil {
		return nil, plan.Plan{}, err
	}
	p := plan.Plan{
		Title: verb + ": " + earlier.Title, Action: command, Command: text.Command("warren", command, earlier.ID),
		Clusters: earlier.Plan.Clusters, Checks: []plan.Check{}, Stages: []plan.Stage{},
	}
	p.Note("%s started it %s.", earlier.Operator, earlier.Started.Format("on 2 Jan at 15:04 MST"))
	if earlier.Outcome == plan.Running {
		p.Check(plan.Check{ID: "still-running", Verdict: plan.Block, Final: true, Summary: "The run is going on in another warren", Remedy: "wait for it, or stop it there"})
	}
	if earlier.Unreadable != nil {
		p.Check(plan.Check{
			ID: "journal-key", Verdict: plan.Block, Final: true, Summary: "The " + text.Error(earlier.Unreadable),
			Remedy: "copy journal.key from beside the folder of runs in which it was written",
		})
	}
	s.adoptMain(ctx, p.Clusters)
	var looks []look
	for role, identity := range p.Clusters {
		looks = append(looks, look{role: role, target: identity.Target, want: identityWant, mayBeLost: len(p.Clusters) > 1})
	}
	o, err := s.observe(ctx, looks...)
	if err != nil {
		return nil, p, err
	}
	for role, identity := range p.Clusters {
		side := o.Sides[role]
		if checkWritable(&p, side); identity.Differs(side.Snapshot) {
			p.Check(plan.Check{
				ID: "cluster-identity", Verdict: plan.Block, Final: true, Remedy: "point it at the right cluster, or plan afresh",
				Summary: fmt.Sprintf("%s is no longer the cluster that the run was planned for", identity.Name),
			})
		}
	}
	return earlier, p, nil
}

// adoptMain reaches a journaled cluster the way that the operator reaches it now,
// since its old URL may have been the node that died, and has no password.
func (s *Session) adoptMain(ctx context.Context, clusters map[plan.Role]plan.Identity) {
	if s.options.Context == "" && len(s.options.Flags.URLs) == 0 {
		return
	}
	snapshot, err := s.Observe(ctx, "", identityWant)
	targets := map[string]bool{}
	for _, identity := range clusters {
		if err == nil && identity.Is(snapshot) {
			targets[identity.Target] = true
		}
	}
	if len(targets) != 1 { // two sides that look alike are each reached as they were
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for target := range targets {
		s.conns[target] = s.main
	}
}
