package main

import (
	"context"
	"strings"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/runbook"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// carryOutRunbook prints the outline of a runbook's run, asks, runs it and reports.
func (a *app) carryOutRunbook(ctx context.Context, session *actions.Session, p plan.Plan, c *consent, hooks runbook.Hooks) error {
	result, ok, err := a.confirm(ctx, &p, c)
	if err == nil && ok {
		t := &teller{progress: a.follow(&p)}
		hooks.Began, hooks.Events, hooks.Ask, hooks.Accept = t.began, t.event, t.ask, c.accept
		hooks.Checks = func(checks []plan.Check) { t.checks = checks }
		if !c.yes {
			hooks.Confirm = t.confirm
		}
		result, err = runbook.Run(ctx, session, p, hooks)
		t.finish()
	}
	if err != nil {
		return err
	}
	if !a.json {
		result.Lanes = nil // each was told as it ended
	}
	return a.report(&p, result)
}

// teller tells a runbook's run on stderr: a line for each step, and under it what the step has to say.
type teller struct {
	*progress
	numbers map[string]int
	started time.Time
	checks  []plan.Check
	doing   string
}

func (t *teller) began(outline *plan.Plan, id string, _ []plan.Event) {
	t.numbers = map[string]int{}
	for step := range outline.Steps() {
		t.numbers[step.ID] = len(t.numbers) + 1
	}
	t.out.print(views.Dim.Text("This is run " + id + ". If it is cut off, `warren resume` carries on."))
}

func (t *teller) event(e plan.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	number, own := t.numbers[e.Step]
	if own {
		e.Subject = ""
	}
	switch {
	case e.Kind == plan.Saved:
	case own && e.Kind == plan.StepStarted:
		t.started, t.checks = e.At, nil
		t.say(views.Dim.Textf("[%d/%d] ", number, len(t.numbers)), views.Strong.Text(e.Text))
	case own && e.Kind == plan.StepDone:
		t.say(views.Space(4), views.Join(views.Good.Text("done"), views.Dim.Text(" in "+text.Duration(e.At.Sub(t.started)))))
	case own && e.Kind == plan.Noted:
		t.say(views.Space(4), views.Text(e.Text))
	case own && e.Kind != plan.Progressed:
		t.say(views.Space(4), views.Event(e))
		if strings.HasPrefix(e.Text, "Paused") {
			t.out.print(views.Indent(4, views.Checks(t.checks, t.out.width-4))...)
		}
	case e.Kind == plan.Noted, e.Kind == plan.Warned, e.Kind == plan.StepFailed, e.Kind == plan.StepUnknown:
		t.say(views.Space(4), views.Event(e))
	default:
		t.status(e)
	}
}

func (t *teller) say(prefix, line views.Line) {
	t.clear()
	t.out.print(views.Hang(prefix, line, t.out.width)...)
	t.shownAt = time.Now()
}

// status redraws one line on a terminal, and logs a line now and then elsewhere.
func (t *teller) status(e plan.Event) {
	line := views.Join(views.Space(4), views.Event(e))
	switch since := time.Since(t.shownAt); {
	case t.out.terminal && (since > 200*time.Millisecond || !t.drawn):
		t.redraw(line)
	case !t.out.terminal && (since > time.Minute || since > 2*time.Second && e.Text != t.doing):
		t.out.print(line)
		t.shownAt, t.doing = time.Now(), e.Text
	}
}

func (t *teller) confirm(ctx context.Context, p plan.Plan) (*plan.Plan, error) {
	t.finish()
	_, ok, err := t.app.confirm(ctx, &p, &consent{})
	if !ok {
		return nil, err
	}
	return &p, err
}
