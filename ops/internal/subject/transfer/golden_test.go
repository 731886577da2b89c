package transfer

import (
	"encoding/json"
	"testing"

	"gotest.tools/v3/golden"

	"github.com/warren/warren/ops/internal/subject/celery"
	"github.com/warren/warren/ops/plan"
)

// requireGolden compares a value, as JSON, with a file of testdata.
func requireGolden(t *testing.T, name string, value any) {
	t.Helper()
	got, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	golden.Assert(t, string(got), name+".json")
}

func TestGoldenPlans(t *testing.T) {
	for name, change := range map[string]func(*scene){
		"plain":    func(*scene) {},
		"follower": func(s *scene) { s.Follow, s.Rate, s.to.Arguments["x-max-length"] = true, 50, 999 },
		"celery":   func(s *scene) { s.Celery = &celery.Target{} },
	} {
		s := newScene()
		change(&s)
		sides := map[plan.Role]plan.Side{plan.Main: {Snapshot: s.source}, plan.Destination: {Snapshot: s.destination}}
		p, err := Plan(plan.Observation{Sides: sides}, s.Move)
		if err != nil {
			t.Fatal(err)
		}
		requireGolden(t, name, p)
	}
}
