package runbook

import (
	"cmp"
	"context"
	"slices"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// condition is something that a step checks or waits for.
type condition struct {
	Name string
	// Summary completes "wait until", with placeholders for the parameters.
	Summary string
	Params  []actions.Param

	want func(actions.Args) cluster.Want
	// more picks, from a first reading, the Raft state and the counts that judge needs as well. It may be nil.
	more func(*cluster.Snapshot, actions.Args) cluster.Want
	// judge is pure, and is called only when every part was read. A block that waiting may clear is Transient.
	judge func(*cluster.Snapshot, actions.Args) []plan.Check
}

func conditions() []condition {
	return slices.Concat(
		nodeConditions(),
		queueConditions(),
		auditConditions(),
		migrationConditions(),
		kafkaConditions(),
	)
}

func findCondition(name string) (condition, bool) {
	all := conditions()
	i := slices.IndexFunc(all, func(c condition) bool { return c.Name == name })
	if i < 0 {
		return condition{}, false
	}
	return all[i], true
}

var clusterParam = actions.Param{Name: "cluster", Kind: actions.Target, Help: "the cluster to look at, if not the main one"}

func (c condition) params() []actions.Param { return append(slices.Clip(c.Params), clusterParam) }

func (c condition) withDefaults(given actions.Args) actions.Args {
	args := actions.Args{}
	for _, param := range c.params() {
		if args[param.Name] = given[param.Name]; len(given[param.Name]) == 0 && param.Default != "" {
			args[param.Name] = []string{param.Default}
		}
	}
	return args
}

func parts(parts ...cluster.Part) func(actions.Args) cluster.Want {
	return func(actions.Args) cluster.Want { return cluster.Want{Parts: parts} }
}

// awaited words the task's condition.
func (t task) awaited() string {
	c, _ := findCondition(t.Subject)
	args := c.withDefaults(t.With)
	return substitute(c.Summary, func(name string) string { return cmp.Or(text.List(args[name], 9), "every "+name) })
}

// judge reads the cluster and checks the task's condition. What cannot be read blocks.
func (t task) judge(ctx context.Context, s *actions.Session) []plan.Check {
	c, ok := findCondition(t.Subject)
	if !ok {
		return []plan.Check{{ID: "unknown-condition", Verdict: plan.Block, Final: true, Summary: "This warren does not know the condition " + t.Subject}}
	}
	args := c.withDefaults(t.With)
	want, target := c.want(args), args.Text(clusterParam.Name)
	snapshot, err := s.Observe(ctx, target, want)
	if err == nil && c.more != nil {
		snapshot, err = s.Extend(ctx, target, snapshot, c.more(snapshot, args))
	}
	if err != nil {
		return []plan.Check{{ID: "not-observed", Verdict: plan.Block, Final: true, Transient: true, Summary: text.Error(err)}}
	}
	var p plan.Plan
	// A recording has no endpoints, and its plans do not run.
	needed := slices.DeleteFunc(slices.Clone(want.Parts), func(part cluster.Part) bool { return part == cluster.PartEndpoints })
	if !p.Require(snapshot, needed...) {
		return p.Checks
	}
	return c.judge(snapshot, args)
}

// holds is the check of a condition with one answer, which waiting may change.
func holds(id string, ok bool, yes, no string, objects ...plan.Object) []plan.Check {
	if ok {
		return []plan.Check{{ID: id, Verdict: plan.Pass, Summary: yes}}
	}
	return []plan.Check{{ID: id, Verdict: plan.Block, Transient: true, Summary: no, Objects: objects}}
}
