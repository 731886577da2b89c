package run

import (
	"context"
	"encoding/json"
	"slices"
	"testing"

	"github.com/warren/warren/ops/plan"
)

// countOn goes on from the number that an earlier attempt saved.
type countOn struct{ Name string }

func (countOn) Kind() string { return "test-count-on" }

func (s countOn) Run(_ context.Context, env *Env) error {
	var n int64
	env.Load(&n)
	env.Count(s.Name, n+1)
	return nil
}

func init() {
	type old struct{ Label string }
	Formerly("test-old-put", func(o old) put { return put{Name: o.Label} })
	Formerly("test-old-count", func(o old) countOn { return countOn{o.Label} })
}

func TestStepsOfFormerKindsResumeWithWhatTheySavedAndRollBack(t *testing.T) {
	former := func(kind, label string) plan.Step {
		return plan.Step{Kind: kind, Role: plan.Main, Args: json.RawMessage(`{"Label":"` + label + `"}`)}
	}
	p := stages([]plan.Lane{{Steps: []plan.Step{
		former("test-old-count", "n"), former("test-old-put", "a").UndoneBy(former("test-old-put", "una")),
	}}})
	saved := plan.Event{Kind: plan.Saved, Step: p.Stages[0].Lanes[0].Steps[0].ID, Data: json.RawMessage("41")}
	result, events := carryOut(t.Context(), t, p, []plan.Event{saved})
	if result.Outcome != plan.Done || result.Counts["n"] != 42 {
		t.Fatalf("got %+v", result)
	}
	var back plan.Plan
	back.Stages = plan.NewHistory(events).Reverse(p, plan.UndoAsPlanned).Stages
	back.Number()
	if carryOut(t.Context(), t, &back, nil); !slices.Equal(world.writes, []string{"a", "una"}) {
		t.Errorf("the writes were %v", world.writes)
	}
}
