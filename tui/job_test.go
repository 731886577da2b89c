package tui

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/plan"
)

// startRun starts a job that shows the events, with the one at index i stamped i seconds after the job's start.
// It ends with result when it is stopped.
func (s *scenario) startRun(p plan.Plan, earlier, events []plan.Event, result plan.Result) *scenario {
	p.Number()
	began, shown := s.clock, make(chan struct{})
	s.startJob(p.Title, func(ctx context.Context, j *job) (plan.Result, error) {
		j.update(func() { j.run.Begin(&p, earlier, began) })
		for i, e := range events {
			e.At = began.Add(time.Duration(i) * time.Second)
			j.event(e)
		}
		close(shown)
		<-ctx.Done()
		return result, nil
	})
	<-shown
	return s.pass(time.Duration(len(events)) * time.Second)
}

func rollingRestart() (p plan.Plan) {
	p.Title, p.Action = "Runbook rolling-restart on prod", plan.RunbookAction
	for _, node := range []string{"rabbit@mq1", "rabbit@mq2", "rabbit@mq3", "rabbit@mq4"} {
		p.Then(node, node, plan.Step{Summary: "Wait until " + node + " can stop safely"}, plan.Step{Summary: "Drain " + node},
			plan.Step{Summary: "Restart " + node, Irreversible: true},
			plan.Step{Summary: "Wait until " + node + " has caught up"})
	}
	return p
}

func TestGoldenJobOfARunbook(t *testing.T) {
	var events []plan.Event
	outline := rollingRestart()
	outline.Number()
	for step := range outline.Steps() {
		events = append(events, plan.Event{Kind: plan.StepStarted, Step: step.ID, Text: step.Summary})
		if step.ID == "3.1.3" {
			break
		}
		events = append(events, plan.Event{Kind: plan.StepDone, Step: step.ID, Text: step.Summary})
	}
	checks := []plan.Check{{Verdict: plan.Pass, Summary: "Every queue keeps its majority"}}
	events = append(events,
		plan.Event{Kind: plan.Progressed, Step: "3.1.3", Checks: checks},
		plan.Event{Kind: plan.Noted, Step: "3.1.3", ByHand: true, Text: "By hand: Restart RabbitMQ on rabbit@mq3."},
		plan.Event{Kind: plan.Progressed, Step: "3.1.3", Text: "waiting: rabbit@mq3 is not back yet"})
	s := play(t, busyCluster()).startRun(outline, nil, events, plan.Result{})
	s.see("10 of 16 steps", "By hand: Restart", "mq3 is not back yet", "✕ down", "▶ Restart mq3").golden("job-runbook")
}

func TestGoldenJobThatFails(t *testing.T) {
	p := plan.Plan{Title: "Move the messages of 3 queues"}
	var lanes []plan.Lane
	for _, queue := range []string{"prod/orders", "prod/emails", "prod/audit"} {
		steps := []plan.Step{{Summary: "Declare its successor"}, {Summary: "Move its messages"}}
		lanes = append(lanes, plan.Lane{Subject: queue, Steps: steps})
	}
	p.Add("Move", 0, lanes...)
	moving := &plan.Progress{Done: 2500, Total: 10000, Unit: "message", Rate: 250}
	s := play(t, busyCluster()).startRun(p, nil, []plan.Event{
		{Kind: plan.StepStarted, Step: "1.1.1", Subject: "prod/orders", Text: "Declare its successor"},
		{Kind: plan.StepDone, Step: "1.1.1", Subject: "prod/orders", Text: "Declare its successor"},
		{Kind: plan.StepStarted, Step: "1.2.1", Subject: "prod/emails", Text: "Declare its successor"},
		{Kind: plan.StepFailed, Step: "1.2.1", Subject: "prod/emails", Text: "the vhost is at its limit of queues"},
		{Kind: plan.StepStarted, Step: "1.1.2", Subject: "prod/orders", Text: "Move its messages"},
		{Kind: plan.Progressed, Step: "1.1.2", Progress: moving},
	}, plan.Result{
		Run: "20300102-030000-k2x7q", Outcome: plan.Failed,
		Summary: "prod/emails: the vhost is at its limit of queues (and 2 more not done)",
		Account: &plan.Account{Tally: plan.Tally{Taken: 2500, Arrived: 2500, Left: 7500}},
	})
	s.see("2 of 6 steps", "1 failed", "prod/orders: Move its messages", "2,500 of 10,000 messages · 250/s · 30s left")
	s.golden("job-running").press("X").see("FAILED", "Account").golden("job-failed")
	if n := strings.Count(s.resize(160, 45).View(), "at its limit"); n != 1 {
		t.Errorf("the failure is told %d times:\n%s", n, s.View())
	}
}

func TestAJobKeepsItsCurrentStepAndNewestOutputInViewUntilTheyAreScrolled(t *testing.T) {
	outline := plan.Plan{Action: plan.RunbookAction}
	for i := range 40 {
		outline.Then("", "", plan.Step{Summary: fmt.Sprintf("Step %d.", i+1)})
	}
	block := []plan.Check{{Verdict: plan.Block, Summary: "2 queues would lose their majority"}}
	events := []plan.Event{
		{Kind: plan.StepStarted, Step: "30.1.1"}, {Kind: plan.Progressed, Step: "30.1.1", Checks: block},
	}
	for i := range 50 {
		events = append(events, plan.Event{Kind: plan.Noted, Step: "30.1.1", Text: fmt.Sprintf("line %d.", i+1)})
	}
	// A resumed step has been under way since its first start.
	earlier := []plan.Event{
		{Kind: plan.StepSkipped, Step: "29.1.1"}, {At: threeAM.Add(-time.Minute), Kind: plan.StepStarted, Step: "30.1.1"},
	}
	s := play(t, sampleCluster()).startRun(outline, earlier, events, plan.Result{})
	s.see("BLOCK 2 queues", "Step 29. skipped", "Step 30. 1m52s", "1/40", "line 50.")
	s.press("g").see("Step 1.", "line 50.").press("right", "g").see("Step 1.", "line 1.").seeNo("line 50.")
}
