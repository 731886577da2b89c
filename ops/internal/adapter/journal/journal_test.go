package journal

import (
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/warren/warren/ops/plan"
)

func begin(t *testing.T, j *Journal) *Writer {
	t.Helper()
	w, err := j.Begin(plan.Plan{Title: "Drain mq2", Action: "drain"}, "ana@jump", "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	if err := w.Record(plan.Event{Kind: plan.StepStarted, Step: "1.1.1"}); err != nil {
		t.Fatal(err)
	}
	return w
}

func requireOutcome(t *testing.T, j *Journal, id string, want plan.Outcome) *Run {
	t.Helper()
	runs, listErr := j.List()
	run, err := j.Load(id[len(id)-5:])
	if err != nil || listErr != nil || run.Outcome != want || runs[0].Outcome != want {
		t.Fatalf("got %+v and %+v (%v, %v), want %s", run, runs, err, listErr, want)
	}
	return run
}

func TestARunIsRunningThenInterruptedThenDone(t *testing.T) {
	j := At(t.TempDir())
	w := begin(t, j)
	requireOutcome(t, j, w.ID, plan.Running)
	if _, _, err := j.Reopen(w.ID); err == nil || !strings.Contains(err.Error(), "another warren") {
		t.Fatalf("a running run was taken over: %v", err)
	}
	w.Close()
	requireOutcome(t, j, w.ID, plan.Interrupted)

	again, _, err := j.Reopen(w.ID)
	if err != nil {
		t.Fatal(err)
	}
	if err := again.End(plan.Result{Outcome: plan.Done, Summary: strings.Repeat("\x01", 5000)}); err != nil {
		t.Fatal(err)
	}
	again.Close()
	requireOutcome(t, j, w.ID, plan.Done)
}

func TestATornLineLosesNothingElse(t *testing.T) {
	j := At(t.TempDir())
	w := begin(t, j)
	if _, err := w.file.WriteString(`{"event":{"kind":"do`); err != nil {
		t.Fatal(err)
	}
	w.Close()
	again, _, err := j.Reopen(w.ID)
	if err != nil {
		t.Fatal(err)
	}
	if err := again.Record(plan.Event{Kind: plan.StepDone, Step: "1.1.1"}); err != nil {
		t.Fatal(err)
	}
	again.Close()
	if run := requireOutcome(t, j, w.ID, plan.Interrupted); len(run.Events) != 2 || run.Events[1].Kind != plan.StepDone {
		t.Errorf("got %+v", run.Events)
	}
}

func TestWarrensShareAJournal(t *testing.T) {
	dir := t.TempDir()
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if w, err := At(dir).Begin(plan.Plan{}, "", ""); err == nil {
				_ = w.End(plan.Result{Outcome: plan.Done})
				w.Close()
			}
		})
	}
	wg.Wait()
	if runs, err := At(dir).List(); len(runs) != 8 || err != nil {
		t.Errorf("got %d runs (%v)", len(runs), err)
	}
}

func TestAJournalThatCannotBeWrittenSaysSo(t *testing.T) {
	blocked := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(blocked, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := At(blocked).Begin(plan.Plan{}, "", ""); err == nil || !strings.Contains(err.Error(), "XDG_STATE_HOME") {
		t.Errorf("got %v", err)
	}

	w := begin(t, At(t.TempDir()))
	_ = w.file.Close()
	if err := w.Record(plan.Event{Kind: plan.StepStarted}); err == nil {
		t.Error("an intent that was not written passed")
	}
}

func TestFormatOneOpensAndALaterOneIsRefused(t *testing.T) {
	const stored = `{"run":{"version":1,"id":"a","started":"2026-01-02T03:04:05Z","operator":"ana@jump",` +
		`"action":"drain","title":"Drain","clusters":{"main":{"target":"prod","name":"prod","id":"c1"}}}}
{"plan":{"title":"Drain","stages":[{"title":"Drain","lanes":[{"subject":"mq2",` +
		`"steps":[{"id":"1.1.1","kind":"drain","role":"main","args":{"node":"mq2"}}]}]}]}}
{"event":{"at":"2026-01-02T03:04:06Z","kind":"started","step":"1.1.1"}}
{"end":{"at":"2026-01-02T03:04:07Z","outcome":"stopped","summary":"Stopped"}}
`
	j := At(t.TempDir())
	_ = os.MkdirAll(filepath.Dir(j.path("a")), 0o700)
	_ = os.WriteFile(j.path("a"), []byte(stored), 0o600)
	_ = os.WriteFile(j.path("b"), []byte(strings.Replace(stored, `"version":1`, `"version":3`, 1)), 0o600)
	run, err := j.Load("a")
	if err != nil || run.Plan.StepCount() != 1 || !run.Unfinished() || run.Clusters[plan.Main].ID != "c1" {
		t.Errorf("got %+v, %v", run, err)
	}
	if _, err := j.Load("b"); err == nil || !strings.Contains(err.Error(), "upgrade warren") {
		t.Errorf("got %v", err)
	}
}

func TestADamagedRunIsListedAndOneThatNeverBeganIsNot(t *testing.T) {
	j := At(t.TempDir())
	path := j.path(begin(t, j).ID)
	for content, want := range map[string]int{"": 0, `{"run":{"ver`: 0, "{\"run\":{\"ver\n{}\n": 1} {
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if runs, err := j.List(); err != nil || len(runs) != want || want > 0 && runs[0].Outcome != plan.Unknown {
			t.Errorf("%q: got %+v (%v)", content, runs, err)
		}
	}
}

func TestAnOldRunbooksEventsGetTheirFields(t *testing.T) {
	j := At(t.TempDir())
	w, err := j.Begin(plan.Plan{Action: plan.RunbookAction}, "oncall", "")
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	for _, e := range []plan.Event{
		{Kind: plan.Noted, Text: "By hand: Call the team."},
		{Kind: plan.StepFailed, Text: "Paused: exit status 1"},
		{Kind: plan.Noted, Text: "| By hand: a command's output"},
	} {
		if err := w.Record(e); err != nil {
			t.Fatal(err)
		}
	}
	run, err := j.Load(w.ID)
	if err != nil {
		t.Fatal(err)
	}
	if e := run.Events; !e[0].ByHand || !e[1].Paused || e[2].ByHand || e[2].Paused {
		t.Errorf("got %+v", e)
	}
}
