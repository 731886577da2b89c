package runbook

import (
	"cmp"
	"context"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// subjects lists what a step of this kind can name: an action that plans a change, or else a condition.
func (k kind) subjects() []catalogue.Entry {
	if k != actionKind {
		return catalogue.Conditions()
	}
	return slice.Filter(catalogue.All(), func(entry catalogue.Entry) bool {
		if !entry.Writes {
			return false
		}
		_, plans := entry.New().(catalogue.Planner)
		return plans
	})
}

func (k kind) subject(name string) (catalogue.Entry, bool) {
	for _, entry := range k.subjects() {
		if entry.Name == name {
			return entry, true
		}
	}
	return catalogue.Entry{}, false
}

func (t task) awaited() string {
	c, _ := t.Do.subject(t.Subject)
	args, _ := c.Check(t.With) // the expansion has checked them
	return text.Substitute(c.Summary, func(name string) string { return cmp.Or(text.List(args[name], 9), "every "+name) })
}

// judge reads the cluster and checks the task's condition. What cannot be read blocks.
func (t task) judge(ctx context.Context, s *actions.Session) []plan.Check {
	c, known := t.Do.subject(t.Subject)
	if !known {
		return catalogue.Never("unknown-condition", "This warren does not know the condition "+t.Subject)
	}
	request, err := c.Read(t.With)
	if err != nil {
		return catalogue.Never("unknown-condition", text.Error(err))
	}
	judge := request.(catalogue.Judge)
	want, target := judge.Want(), t.With.Text(catalogue.ClusterParam)
	snapshot, err := s.Observe(ctx, target, want)
	if deeper, ok := judge.(catalogue.Deepener); ok && err == nil {
		snapshot, err = s.Extend(ctx, target, snapshot, deeper.More(snapshot))
	}
	if err != nil {
		return []plan.Check{{ID: "not-observed", Verdict: plan.Block, Final: true, Transient: true, Summary: text.Error(err)}}
	}
	// A recording has no endpoints, and its plans do not run.
	needed := slice.Filter(want.Parts, func(p cluster.Part) bool { return p != cluster.PartEndpoints })
	if p := (plan.Plan{}); !p.Require(snapshot, needed...) {
		return p.Checks
	}
	return judge.Judge(snapshot)
}
