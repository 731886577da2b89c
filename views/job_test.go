package views

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/journal"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/runbook"
)

func TestAChecklistKeepsTheCurrentStepAndItsNewestOutputInView(t *testing.T) {
	var outline plan.Plan
	for i := range 40 {
		outline.Then("", "", plan.Step{Summary: fmt.Sprintf("Step %d.", i+1)})
	}
	outline.Number()
	now := time.Now()
	list := Run{Started: now}
	list.Begin(&outline, []plan.Event{{At: now, Kind: plan.StepSkipped, Step: "29.1.1"}}, now)
	list.Apply(plan.Event{At: now, Kind: plan.StepStarted, Step: "30.1.1"})
	for i := range 50 {
		list.Apply(plan.Event{Kind: plan.Noted, Step: "30.1.1", Text: fmt.Sprintf("line %d", i+1)})
	}
	list.Checks = []plan.Check{{Verdict: plan.Block, Summary: "2 queues would lose their majority"}}
	c := cluster.NewDigest(&cluster.Snapshot{Nodes: []cluster.Node{{Name: "rabbit@mq1", Running: true, Drained: true}, {Name: "rabbit@mq2"}}})
	lines := list.View(c, nil, false, now, Size{Width: 80, Height: 20})[:20]
	screen := strings.Join(strings.Fields(Theme{}.Print(lines)), " ")
	for _, want := range []string{"Steps 1/40", "Step 29. skipped", "Step 30. 0s", "drained", "1 node down", "BLOCK 2 queues", "line 50"} {
		if !strings.Contains(screen, want) || len(lines) > 20 {
			t.Errorf("want %q in 20 lines:\n%s", want, Theme{}.Print(lines))
		}
	}
}

func TestATimelineKeepsTextAsTextInMarkdown(t *testing.T) {
	run := &journal.Run{Events: []plan.Event{{Kind: plan.Noted, Text: "a|b <img src=x>\n# amqp://me:hunter2@mq"}}}
	report := RunMarkdown(runbook.Timeline{Run: run})
	row := report[strings.LastIndex(strings.TrimSpace(report), "\n")+1:]
	if strings.Count(strings.ReplaceAll(row, `\|`, ""), "|") != 5 || strings.Contains(row, " <img") || strings.Contains(row, "hunter2") {
		t.Errorf("got %s", report)
	}
}

func TestAResumedStepKeepsItsTimeAndNodesAreNamedShortly(t *testing.T) {
	var outline plan.Plan
	outline.Then("", "", plan.Step{Summary: "Restart rabbit@mq1"})
	outline.Number()
	began := time.Now()
	var list Run
	list.Begin(&outline, []plan.Event{{At: began, Kind: plan.StepStarted, Step: "1.1.1"}}, began)
	for _, kind := range []plan.EventKind{plan.StepStarted, plan.StepDone} {
		list.Apply(plan.Event{At: began.Add(70 * time.Second), Kind: kind, Step: "1.1.1"})
	}
	c := cluster.NewDigest(&cluster.Snapshot{Nodes: []cluster.Node{{Name: "rabbit@mq1"}, {Name: "rabbit@mq2"}}})
	expectText(t, Theme{}.Render(list.checklist(c, began, Size{Width: 30, Height: 1})...), "✓ Restart mq1            1m10s")
}

func TestATimelineSaysAStepOnce(t *testing.T) {
	at := time.Now()
	done := plan.Event{At: at, Kind: plan.StepDone, Text: "Drain rabbit@mq1"}
	action := &journal.Run{Events: []plan.Event{done}}
	done.At = at.Add(time.Millisecond)
	shown := Theme{}.Print(RunDetails(runbook.Timeline{Run: &journal.Run{Events: []plan.Event{done}}, Actions: []*journal.Run{action}}, 80))
	if strings.Count(shown, "Drain rabbit@mq1") != 1 {
		t.Errorf("got\n%s", shown)
	}
}
