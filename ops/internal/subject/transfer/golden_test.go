package transfer

import (
	"encoding/json"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/warren/warren/ops/internal/subject/celery"
	"github.com/warren/warren/ops/plan"
)

var update = flag.Bool("update", false, "rewrite the golden files")

// requireGolden compares values, as JSON, with a file of testdata.
func requireGolden(t *testing.T, name string, value any) {
	t.Helper()
	got, err := json.MarshalIndent(value, "", " ")
	path := filepath.Join("testdata", name+".json")
	if err == nil && *update {
		err = os.WriteFile(path, got, 0o644)
	}
	want, readErr := os.ReadFile(path)
	if err := errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(string(want), string(got)); diff != "" {
		t.Errorf("%s (-want +got; -update rewrites it):\n%s", path, diff)
	}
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
