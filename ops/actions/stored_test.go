package actions

import (
	"path/filepath"
	"testing"

	"github.com/warren/warren/ops/internal/adapter/journal"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
)

func TestEveryStepThatAnEarlierReleaseJournaledCanStillRun(t *testing.T) {
	states, _ := filepath.Glob("../internal/e2e/testdata/stored/*/*/home/.local/state/warren")
	migrated := map[string]bool{}
	for _, state := range states {
		stored := journal.At(state)
		summaries, err := stored.List()
		if err != nil {
			t.Fatal(err)
		}
		for _, summary := range summaries {
			old, err := stored.Load(summary.ID)
			if err != nil {
				t.Fatal(err)
			}
			for first := range old.Plan.Steps() {
				for _, step := range append([]plan.Step{*first}, first.Undo...) {
					args, err := run.Decode(step)
					if deletion, ok := args.(steps.Deletion); ok {
						migrated[step.Kind] = true
						if deletion.Vhost == "" || deletion.Name == "" || (deletion.Guard == nil) != (step.Kind == "delete-empty-queue") {
							t.Errorf("%s %s is read as %+v", step.Kind, step.Args, deletion)
						}
					} else if err != nil && !old.Plan.IsRunbook() {
						t.Errorf("run %s: %v", old.ID, err)
					}
				}
			}
		}
	}
	if len(migrated) < 3 {
		t.Errorf("of the former deletions, only these were met: %v", migrated)
	}
}
