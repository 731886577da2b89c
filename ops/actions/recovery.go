package actions

import (
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/journal"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

var identityWant = cluster.Want{Parts: []cluster.Part{cluster.PartRecords, cluster.PartNodes}}

// Recovery plans how to resume or roll back a journaled run of any sort. Nothing is planned afresh.
type Recovery struct{ session *Session }

// unfinished lists the runs that can be resumed. Steps of a runbook are left to their runbook.
func (r Recovery) unfinished() ([]journal.Summary, error) {
	runs, err := r.session.Journal().List()
	return slices.DeleteFunc(runs, func(run journal.Summary) bool { return !run.Unfinished() || run.Parent != "" }), err
}

// Unfinished finds the main cluster's last run that can be resumed.
func (r Recovery) Unfinished(ctx context.Context) (journal.Summary, bool, error) {
	runs, err := r.unfinished()
	if err != nil || len(runs) == 0 || r.session.Recorded() {
		return journal.Summary{}, false, err
	}
	snapshot, _ := r.session.Observe(ctx, "", identityWant) // without an answer the target decides
	for _, run := range runs {
		for _, identity := range run.Clusters {
			if identity.Target == r.session.Target() || identity.Is(snapshot) {
				return run, true, nil
			}
		}
	}
	return journal.Summary{}, false, nil
}

// nothingToResume names another cluster's run, which an operator who gave no context may have meant.
func (r Recovery) nothingToResume() plan.Plan {
	p := plan.Plan{Title: "Resume", Action: "resume", Command: "warren resume"}
	identify(&p, plan.Observation{})
	if runs, _ := r.unfinished(); len(runs) > 0 { // the journal has just been read
		p.Note("This cluster has no unfinished run, but another has: `warren resume %s` takes that one.", runs[0].ID)
	} else {
		p.Note("This cluster has no unfinished run; `warren runs` lists all runs.")
	}
	return p
}

// PlanResume shows what is left of a run. A step of a runbook is resumed only by that runbook's run, parent.
func (r Recovery) PlanResume(ctx context.Context, id, parent string) (plan.Plan, error) {
	earlier, err := r.session.Journal().Load(id)
	if err != nil {
		return plan.Plan{}, err
	}
	if earlier.Parent != parent {
		return plan.Plan{}, plan.BadInput("run %s is a step of a runbook; carry that on with `warren resume %s`",
			earlier.ID, earlier.Parent)
	}
	p, err := r.recheck(ctx, earlier, "Resume", "resume")
	if earlier.Over() {
		p.Note("This run is %s.", earlier.Outcome)
		return p, err
	}
	p.Resumes, p.Stages = earlier.ID, plan.NewHistory(earlier.Events).Remaining(&earlier.Plan)
	p.Confirm, p.WayBack, p.Urgent = earlier.Plan.Confirm, earlier.Plan.WayBack, earlier.Plan.Urgent
	for step := range p.Steps() {
		if step.IfResumed != "" {
			p.Warn("resumed-later", "if that is not meant, leave this run, and plan a new one", "%s", step.IfResumed)
		}
	}
	r.session.recheckMinority(ctx, &p)
	p.Note("Left to do: %s of %s, each checked against the cluster before it runs.",
		text.Number(p.StepCount()), text.Count(earlier.Plan.StepCount(), "step"))
	return p, err
}

// PlanRollback plans the undoing of what a run changed, in reverse order.
func (r Recovery) PlanRollback(ctx context.Context, id string) (plan.Plan, error) {
	earlier, err := r.session.Journal().Load(id)
	if err != nil {
		return plan.Plan{}, err
	}
	p, err := r.recheck(ctx, earlier, "Roll back", "rollback")
	if err != nil || earlier.Outcome == plan.RolledBack {
		return p, err
	}
	back, err := engineOf(&earlier.Plan).Reverse(r.session.Journal(), earlier)
	p.Undoes, p.Confirm, p.Stages = earlier.ID, earlier.Plan.Confirm, append(p.Stages, back.Stages...)
	p.Number()
	r.session.recheckMinority(ctx, &p)
	summary := text.Count(len(back.Irreversible), "step") + " cannot be undone"
	p.Flag(plan.Check{ID: "cannot-be-undone", Verdict: plan.Warn, Summary: summary}, back.Irreversible)
	if err == nil && !p.Blocked() {
		err = r.review(ctx, &p)
	}
	return p, err
}

// review lets the steps of a rollback judge the cluster as it is now.
func (r Recovery) review(ctx context.Context, p *plan.Plan) error {
	for step := range p.Steps() {
		args, _ := run.Decode(*step) // the run reports a kind that is not known
		reviewer, ok := args.(run.Reviewer)
		if !ok {
			continue
		}
		conn, err := r.session.Conn(p.Clusters[step.Role].Target)
		if err == nil {
			err = reviewer.Review(ctx, conn, p, step.UndoesUnfinished)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// recheck starts a plan that checks a run's clusters again.
func (r Recovery) recheck(ctx context.Context, earlier *journal.Run, verb, command string) (plan.Plan, error) {
	p := plan.Plan{
		Title: verb + ": " + earlier.Title, Action: command, Command: text.Command("warren", command, earlier.ID),
		Clusters: earlier.Plan.Clusters, Checks: []plan.Check{}, Stages: []plan.Stage{},
	}
	if earlier.Plan.IsRunbook() {
		p.Action = plan.RunbookAction
	}
	p.Note("%s started it %s.", earlier.Operator, earlier.Started.Format("on 2 Jan at 15:04 MST"))
	if earlier.Outcome == plan.Running {
		p.Refuse("still-running", "wait for it, or stop it there", "The run is going on in another warren")
	}
	if earlier.Unreadable != nil {
		p.Refuse("journal-key", "copy journal.key from beside the folder of runs in which it was written",
			"The %s", text.Error(earlier.Unreadable))
	}
	r.adoptMain(ctx, p.Clusters)
	var looks []observe.Look
	for role, identity := range p.Clusters {
		look := observe.Look{Role: role, Target: identity.Target, Want: identityWant, MayBeLost: len(p.Clusters) > 1}
		looks = append(looks, look)
	}
	o, err := r.session.Sides(ctx, looks...)
	if err != nil {
		return p, err
	}
	for role, identity := range p.Clusters {
		side := o.Sides[role]
		if !earlier.Plan.ReadsOnly() {
			checkWritable(&p, side)
		}
		if identity.Differs(side.Snapshot) {
			p.Refuse("cluster-identity", "point it at the right cluster, or plan afresh",
				"%s is no longer the cluster that the run was planned for", identity.Name)
		}
	}
	carryAcceptance(&p, &earlier.Plan)
	return p, nil
}

// adoptMain reaches a journaled cluster the way that the operator reaches it now,
// since its old URL may have been the node that died, and has no password.
func (r Recovery) adoptMain(ctx context.Context, clusters map[plan.Role]plan.Identity) {
	s := r.session
	if !s.Chosen() {
		return
	}
	snapshot, err := s.Observe(ctx, "", identityWant)
	var targets []string
	for _, identity := range clusters {
		if err == nil && identity.Is(snapshot) && !slices.Contains(targets, identity.Target) {
			targets = append(targets, identity.Target)
		}
	}
	if len(targets) == 1 { // two sides that look alike are each reached as they were
		s.Adopt(targets[0])
	}
}
