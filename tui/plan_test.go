package tui

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/plan"
)

func samplePlan(confirm string, checks ...plan.Check) plan.Plan {
	p := plan.Plan{
		Title: "Drain rabbit@mq2", Confirm: confirm, Command: "warren drain rabbit@mq2", WayBack: "revive rabbit@mq2",
	}
	p.Check(checks...)
	p.Then("Drain", "rabbit@mq2", plan.Step{Summary: "drain rabbit@mq2"})
	return p
}

// offer opens a plan's dialog, and returns where the plans that are run get listed.
func (s *scenario) offer(p plan.Plan) *[]plan.Plan {
	s.t.Helper()
	var ran []plan.Plan
	d := &planDialog{
		observe: func(context.Context) (plan.Plan, error) { return p, nil }, run: func(p plan.Plan) { ran = append(ran, p) },
	}
	s.openDialog(d)
	d.replan(s.console)
	return &ran
}

func expectRuns(t *testing.T, ran *[]plan.Plan, want int) {
	t.Helper()
	if len(*ran) != want {
		t.Fatalf("%d plans ran, want %d", len(*ran), want)
	}
}

func TestCancelIsTheDefault(t *testing.T) {
	s := play(t, sampleCluster())
	ran := s.offer(samplePlan(""))
	s.see("prod-eu", "Drain rabbit@mq2", "Way back: revive", "Same as: warren drain rabbit@mq2", "y run", "esc cancel").
		press("enter").seeNo("Drain")
	expectRuns(t, ran, 0)
}

func TestTypeAheadAndPastesConfirmNothing(t *testing.T) {
	s := play(t, sampleCluster())
	ran := s.offer(samplePlan(""))
	s.press("y", "enter").see("y run") // while the plan was being made
	s.rush("y").see("too soon")
	for range 20 { // a key that is held down
		s.pass(readingTime / 4).rush("y")
	}
	s.pass(2 * readingTime).paste("y").rush("yy")
	expectRuns(t, ran, 0)
	s.press("y")
	expectRuns(t, ran, 1)
}

func TestARiskyPlanNeedsItsNameTyped(t *testing.T) {
	s := play(t, sampleCluster())
	ran := s.offer(samplePlan("mq2"))
	s.see("y run").press("y").see("Type mq2 to run").press("enter").see("That is not the name")
	s.paste("mq2").see("A paste confirms nothing").press("enter")
	s.typeText("mq1").press("enter", "ctrl+u")
	s.rush("mq2", "enter").see("may have been a paste")
	expectRuns(t, ran, 0)
	s.press("enter")
	expectRuns(t, ran, 1)
}

func TestABlockIsAcceptedOnlyWithAReason(t *testing.T) {
	s := play(t, sampleCluster())
	block := plan.Check{
		ID: "majority", Verdict: plan.Block, Summary: "1 queue would stop",
		Objects: []plan.Object{{Vhost: "prod", Name: "orders"}},
	}
	ran := s.offer(samplePlan("", block))
	s.see("BLOCK 1 queue would stop", "prod/orders", "cannot run").seeNo("y run").press("y", "A", "enter").
		see("A reason is needed")
	s.typeText("test queue").press("enter").see("RISK 1 queue would stop (accepted)").press("y")
	expectRuns(t, ran, 0)
	s.typeText("yes").press("enter")
	expectRuns(t, ran, 1)
	if a := (*ran)[0].Accepted; len(a) != 1 || a[0].Reason != "test queue" || a[0].Objects[0].Name != "orders" {
		t.Errorf("accepted %+v", a)
	}

	block.Final = true
	ran = s.offer(samplePlan("", block))
	s.see("BLOCK").seeNo("accept").press("A", "y").seeNo("reason")
	expectRuns(t, ran, 0)
}

func TestALongPlanScrollsAndNoListHidesACheck(t *testing.T) {
	s := play(t, sampleCluster())
	block := plan.Check{ID: "majority", Verdict: plan.Block, Summary: "60 queues would stop"}
	for i := range 60 {
		block.Objects = append(block.Objects, plan.Object{Name: fmt.Sprint("q", i)})
	}
	s.offer(samplePlan("", block, plan.Check{Verdict: plan.Warn, Summary: "Clients will drop"}))
	s.see("q3", "and 56 more", "WARN Clients will drop").press("v").see("q9", "more lines", "cannot run").press("G").
		see("q59", "Same as", "cannot run")
}

// startWaiting starts a job that reports progress and waits until it is stopped.
func (s *scenario) startWaiting() *scenario {
	s.startJob("Move orders", func(ctx context.Context, j *job) (plan.Result, error) {
		p := samplePlan("")
		j.begin(&p, "", nil)
		j.event(plan.Event{
			Kind: plan.Progressed, Step: "1", Text: "move",
			Progress: &plan.Progress{Done: 100, Total: 400, Unit: "message", Rate: 10},
		})
		<-ctx.Done()
		return plan.Result{Outcome: plan.Stopped, Summary: "100 messages moved"}, nil
	})
	return s.see("100 of 400 messages · 10/s · 30s left")
}

func TestARunGoesOnBehindOtherScreensAndCanBeStopped(t *testing.T) {
	s := play(t, sampleCluster()).startWaiting()
	s.press("2").see("prod orders", "▶ Move orders (R)").press("X", "R").see("30s left")
	s.press("X").see("STOPPED 100 messages moved").press("enter").see("prod orders")
}

func TestQuittingWaitsForARunToStop(t *testing.T) {
	s := play(t, sampleCluster()).startWaiting()
	s.press("q").see("A run is in progress", "> Stay").press("enter").see("30s left")
	if s.press("ctrl+c", "j", "enter").finished() {
		t.Fatal("the console closed before the run had stopped")
	}
	s.until("the end", s.finished)
}

func TestAQuestionWaitsUntilTheOperatorLooks(t *testing.T) {
	s := play(t, sampleCluster())
	away := make(chan struct{})
	s.startJob("Runbook", func(ctx context.Context, j *job) (plan.Result, error) {
		<-away
		answer, err := j.ask(ctx, plan.Question{
			Text: "Run this by hand: rabbitmq-upgrade drain", Choices: []string{"stop", "done"},
		})
		declined, _ := j.confirm(ctx, samplePlan(""))
		return plan.Result{Outcome: plan.Done, Summary: fmt.Sprint("answered ", answer, ", declined ", declined == nil)}, err
	})
	s.press("2")
	close(away)
	s.see("A run waits for your answer").seeNo("by hand").press("R").
		see("Run this by hand", "rabbitmq-upgrade drain", "> stop")
	s.rush("j", "enter").see("too soon").press("esc").see("enter answer").press("enter", "j", "enter")
	s.see("y run").press("esc").see("DONE answered done, declined true")
}

func TestAJobThatCannotStartSaysWhy(t *testing.T) {
	s := play(t, sampleCluster())
	s.startJob("Drain", func(context.Context, *job) (plan.Result, error) {
		return plan.Result{}, errors.New("dial amqp://ops:secret@mq1 failed")
	})
	s.see("dial amqp://ops:***@mq1 failed")
}

func TestAPanicInTheBackgroundReachesTheConsolesGoroutine(t *testing.T) {
	s := play(t, sampleCluster())
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.Contains(cause, "broken") {
			t.Errorf("recovered %s", cause)
		}
	}()
	s.spawn(func() { panic("broken") })
	s.see("nothing")
}

func TestANodeIsConfirmedByEitherOfItsNames(t *testing.T) {
	p := samplePlan("rabbit@mq2")
	p.Clusters = map[plan.Role]plan.Identity{plan.Main: {Nodes: []string{"rabbit@mq1", "rabbit@mq2"}}}
	for typed, runs := range map[string]int{"mq2": 1, "rabbit@mq2": 1, "mq1": 0, "mq": 0, "rabbit": 0} {
		s := play(t, sampleCluster())
		ran := s.offer(p)
		s.see("y run").press("y").see("Type mq2 to run").typeText(typed).press("enter")
		expectRuns(t, ran, runs)
	}
}

func TestASlowPlanSaysWhatItWaitsFor(t *testing.T) {
	frozen := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer frozen.Close()
	defer frozen.CloseClientConnections()
	session, err := actions.Open(actions.Options{
		Config: &config.File{}, Flags: config.Context{URLs: []string{frozen.URL}}, Journal: t.TempDir(),
	})
	if err != nil {
		t.Fatal(err)
	}
	s := play(t, sampleCluster())
	d := &planDialog{title: "drain", observe: func(ctx context.Context) (plan.Plan, error) {
		return session.Plan(ctx, command.Request("drain", "node", "mq2"))
	}}
	s.openDialog(d)
	d.replan(s.console)
	s.see("Looking at the cluster", "Waiting: "+frozen.URL+" does not answer.").press("esc").seeNo("Waiting")
}
