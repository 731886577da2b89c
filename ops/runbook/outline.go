package runbook

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// outline unrolls a runbook into the plan of a whole run, and changes nothing. Its
// checks are those of the first steps; each later step is checked when it is reached.
func outline(ctx context.Context, s *actions.Session, b *Book, given command.Args) (plan.Plan, error) {
	args, err := b.checkArgs(given)
	if err != nil {
		return plan.Plan{}, err
	}
	onMain := false
	x := expansion{nodes: sync.OnceValues(func() ([]string, error) {
		onMain = true
		return nodeNames(ctx, s)
	})}
	if x.kubectl = kubectlOf(s); x.kubectl != nil {
		x.pods = sync.OnceValues(func() (*cluster.Snapshot, error) {
			return readMain(ctx, s, cluster.PartNodes, cluster.PartPods)
		})
	}
	x.stored = func(target string) (string, error) {
		conn, err := s.Conn(target)
		if err != nil {
			return "", err
		}
		return conn.Access.Target, nil
	}
	if err := x.book(b, args); err != nil {
		return plan.Plan{}, err
	}
	p := x.plan
	p.Title, p.Action, p.Args = "Runbook "+b.Name, plan.RunbookAction, args
	p.Command = text.Command(commandLine(b, args)...)
	// A runbook of commands alone is still a run on this cluster, to be announced and resumed there.
	commandsAlone := !slices.ContainsFunc(x.tasks, func(t task) bool { return t.Subject != "" })
	onMain = onMain || commandsAlone || slices.ContainsFunc(x.tasks, task.onMain)
	if err := s.Outline(ctx, &p, onMain); err != nil {
		return p, err
	}
	if err := preview(ctx, s, &p, x.tasks); err != nil {
		return p, err
	}
	if err := checkHosts(ctx, s, &p, x.tasks); err != nil {
		return p, err
	}
	describe(&p, x.tasks)
	return p, nil
}

// readMain reads the main cluster, and fails unless every part was read.
func readMain(ctx context.Context, s *actions.Session, parts ...cluster.Part) (*cluster.Snapshot, error) {
	snapshot, err := s.Observe(ctx, "", cluster.Want{Parts: parts})
	if err != nil {
		return nil, err
	}
	return snapshot, snapshot.Missing(parts...)
}

func nodeNames(ctx context.Context, s *actions.Session) ([]string, error) {
	snapshot, err := readMain(ctx, s, cluster.PartNodes)
	if err != nil {
		return nil, err
	}
	return snapshot.NodeNames(), nil
}

func commandLine(b *Book, args command.Args) []string {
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
		case t.Host.listed():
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
	for _, role := range slice.Keys(p.Clusters) {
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
			p.Note("Runs: %s", t.commandLine())
		}
	}
	p.Note("Each step is checked against the cluster when it is reached, and a block pauses the run.")
	p.WayBack = "roll the run back, in reverse order, from a pause or with warren rollback"
}
