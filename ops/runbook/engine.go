package runbook

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Plan unrolls a runbook into the outline of a whole run, and changes nothing. Its
// checks are those of the first steps; each later step is checked when it is reached.
func Plan(ctx context.Context, s *actions.Session, b *Book, given actions.Args) (plan.Plan, error) {
	args := s.Presets(b.Name)
	maps.Copy(args, given)
	args, err := b.settle(args)
	if err != nil {
		return plan.Plan{}, err
	}
	onMain := false
	x := expansion{stored: s.Stored, nodes: sync.OnceValues(func() ([]string, error) {
		onMain = true
		return nodeNames(ctx, s)
	})}
	if err := x.book(b, args); err != nil {
		return plan.Plan{}, err
	}
	p := x.plan
	p.Title, p.Action, p.Args = "Runbook "+b.Name, action, args
	p.Command = text.Command(commandLine(b, args)...)
	// A runbook of commands alone is still a run on this cluster, to be announced and resumed there.
	onMain = onMain || slices.ContainsFunc(x.tasks, task.onMain) || !slices.ContainsFunc(x.tasks, func(t task) bool { return t.Subject != "" })
	if err := s.Outline(ctx, &p, onMain, slices.ContainsFunc(x.tasks, task.takesNodesDown)); err != nil {
		return p, err
	}
	if err := preview(ctx, s, &p, x.tasks); err != nil {
		return p, err
	}
	describe(&p, x.tasks)
	return p, nil
}

func nodeNames(ctx context.Context, s *actions.Session) ([]string, error) {
	snapshot, err := s.Observe(ctx, "", cluster.Want{Parts: []cluster.Part{cluster.PartNodes}})
	if err != nil {
		return nil, err
	}
	return snapshot.NodeNames(), snapshot.Missing(cluster.PartNodes)
}

func commandLine(b *Book, args actions.Args) []string {
	words := []string{"warren", "runbook", "run", cmp.Or(b.Path, b.Name)}
	for _, param := range b.Params {
		for _, value := range args[param.Name] {
			if value != param.Default {
				words = append(words, "--set", param.Name+"="+value)
			}
		}
	}
	return words
}

// preview adds the checks that can be made now: those that open the runbook, and those of an action that follows them.
func preview(ctx context.Context, s *actions.Session, p *plan.Plan, tasks []task) error {
	for _, t := range tasks {
		switch {
		case t.Host != nil && t.Host.From != nil:
			return nil
		case t.Do == checkKind:
			p.Check(t.judge(ctx, s)...)
			continue
		case t.Do == actionKind && t.Offer == "":
			first, err := s.Plan(ctx, t.requests()[0])
			if err != nil {
				return err
			}
			p.Check(slices.DeleteFunc(first.Checks, func(c plan.Check) bool {
				return slices.ContainsFunc(p.Checks, func(known plan.Check) bool { return known.ID == c.ID })
			})...)
			p.Confirm = first.Confirm
			maps.Copy(p.Clusters, first.Clusters)
		}
		return nil
	}
	return nil
}

func describe(p *plan.Plan, tasks []task) {
	var names []string
	for _, role := range slices.Sorted(maps.Keys(p.Clusters)) {
		names = append(names, p.Clusters[role].Name)
	}
	if len(names) > 0 {
		p.Title += " on " + text.List(slices.Compact(names), 3)
	}
	if slices.ContainsFunc(tasks, task.takesNodesDown) {
		p.Confirm = p.Clusters[plan.Main].Name
	}
	for step := range p.Steps() {
		// A step without a name shows its command already.
		if t, _ := taskOf(step); len(t.Command) > 0 && step.Summary != t.summary() {
			p.Note("Runs: %s", strings.TrimPrefix(t.summary(), "Run "))
		}
	}
	p.Note("Each step is checked against the cluster when it is reached, and a block pauses the run.")
	p.WayBack = "roll the run back, in reverse order, from a pause or with warren rollback"
}

// Hooks connect a run to whoever watches it. All are optional.
type Hooks struct {
	// Began is told the run's outline, its id, and the events of earlier attempts at it.
	Began func(outline *plan.Plan, id string, earlier []plan.Event)
	// Events is told what happens. An event of an action has "STEP/" before its own step.
	Events func(plan.Event)
	// Checks is told the latest checks of the current step.
	Checks func([]plan.Check)
	// Ask settles a pause. A Question without Choices wants a line of text.
	Ask func(context.Context, plan.Question) (string, error)
	// Confirm is shown an action that has a warning or cannot be undone, and returns nil to decline it.
	// Without it such actions go ahead, and offers are passed over.
	Confirm func(context.Context, plan.Plan) (*plan.Plan, error)
	// Accept lists blocks to override, each as CHECK_ID, for the objects of the first such block, or as CHECK_ID=VHOST/NAME.
	Accept []string
	// Skip is the reason to pass over the step at which a resumed run stands. Retry repeats it even if its outcome is unknown.
	Skip  string
	Retry bool
}

// Run carries out a confirmed outline, a resumption or a rollback. When ctx ends
// it stops at the next safe point. An error means that no step was begun.
func Run(ctx context.Context, s *actions.Session, p plan.Plan, hooks Hooks) (plan.Result, error) {
	switch blocks := p.Blocks(); {
	case len(blocks) > 0:
		return plan.Result{Outcome: plan.Refused, Summary: "Nothing was changed. " + blocks[0].Summary}, nil
	case s.ReadOnly() && len(p.Stages) > 0:
		return plan.Result{Outcome: plan.Refused, Summary: "Nothing was changed, because this is a recording or read-only mode is on"}, nil
	case len(p.Stages) == 0 && p.Resumes == "":
		return plan.Result{Outcome: plan.Done, Summary: "Nothing to do"}, nil
	}
	x, err := open(s, p, hooks)
	if err != nil {
		return plan.Result{}, err
	}
	result := x.run(ctx)
	if x.rollBack {
		return rollBackNow(ctx, s, result, hooks)
	}
	return result, nil
}

func rollBackNow(ctx context.Context, s *actions.Session, stopped plan.Result, hooks Hooks) (plan.Result, error) {
	back, err := PlanRollback(ctx, s, stopped.Run)
	confirmed := &back
	if err == nil && hooks.Confirm != nil && len(back.Stages) > 0 {
		confirmed, err = hooks.Confirm(ctx, back)
	}
	switch {
	case err != nil:
		stopped.Notes = append(stopped.Notes, "It was not rolled back: "+text.Error(err))
	case len(back.Stages) == 0:
		stopped.Notes = append(stopped.Notes, "Nothing that it did can be rolled back.")
	case confirmed != nil:
		hooks.Skip, hooks.Retry = "", false
		return Run(ctx, s, *confirmed, hooks)
	}
	return stopped, nil
}
