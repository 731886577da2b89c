package journal

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/warren/warren/ops/plan"
)

func TestSecretsAreSealedAndComeBackOnlyWithTheKey(t *testing.T) {
	const args = `{"arguments":{"x-token":"hunter2","x-uri":"amqp://a:hunter2@h"}}`
	j, p := At(t.TempDir()), plan.Plan{Title: "Delete q"}
	p.Then("Delete", "q", plan.Step{Kind: "declare-queue", Args: json.RawMessage(args)})
	w, err := j.Begin(p, "ana@jump", "")
	if err != nil {
		t.Fatal(err)
	}
	if err := w.Record(plan.Event{Kind: plan.Saved, Data: json.RawMessage(args)}); err != nil {
		t.Fatal(err)
	}
	if err := w.End(plan.Result{Outcome: plan.Failed, Summary: "password=hunter2 was refused"}); err != nil {
		t.Fatal(err)
	}
	w.Close()

	if stored, _ := os.ReadFile(j.path(w.ID)); strings.Contains(string(stored), "hunter2") {
		t.Errorf("the file holds the secret:\n%s", stored)
	}
	run := requireOutcome(t, j, w.ID, plan.Failed)
	step := run.Plan.Stages[0].Lanes[0].Steps[0]
	if string(step.Args) != args || string(run.Events[0].Data) != args || run.Version != 2 {
		t.Errorf("got %s and %s in version %d", step.Args, run.Events[0].Data, run.Version)
	}

	for name, spoil := range map[string]func() error{
		"another key": func() error { return os.WriteFile(j.keyPath(), make([]byte, keySize), 0o600) },
		"no key":      func() error { return os.Remove(j.keyPath()) },
	} {
		if err := spoil(); err != nil {
			t.Fatal(err)
		}
		if run := requireOutcome(t, j, w.ID, plan.Failed); run.Unreadable == nil || run.Plan.Title != p.Title {
			t.Errorf("with %s the run reads as %+v", name, run)
		}
		if _, _, err := j.Reopen(w.ID); err == nil || !strings.Contains(err.Error(), "journal.key") {
			t.Errorf("with %s, taking the run over gives %v", name, err)
		}
	}
}
