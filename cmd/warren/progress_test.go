package main

import (
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/plan"
)

func TestAFailureIsPrintedOnlyWhereNoResultOrPauseTellsItSoon(t *testing.T) {
	now := time.Now()
	failed := plan.Event{At: now, Kind: plan.StepFailed, Step: "1.1.1", Text: "the disk is full"}
	soon := plan.Event{At: now, Kind: plan.StepDone, Step: "1.2.1"}
	later := plan.Event{At: now.Add(time.Minute), Kind: plan.Progressed, Step: "1.2.1"}
	pause := func(why string) plan.Event {
		return plan.Event{At: now, Kind: plan.StepFailed, Paused: true, Text: why}
	}
	for name, c := range map[string]struct {
		next plan.Event
		want int
	}{
		"the run ends":            {soon, 0},
		"the run goes on":         {later, 1},
		"it pauses for that":      {pause("Paused: orders: the disk is full"), 0},
		"it pauses for some more": {pause("Paused: emails: no answer"), 1},
	} {
		var out strings.Builder
		pr := &progress{out: new(app).outputTo(&out), shownAt: now}
		pr.began(&plan.Plan{}, "", nil)
		pr.event(failed)
		pr.event(c.next)
		if got := strings.Count(out.String(), failed.Text); got != c.want {
			t.Errorf("%s: printed %d times:\n%s", name, got, &out)
		}
	}
}
