package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

const (
	redrawEvery = 200 * time.Millisecond
	// A log gets a status that has changed after logEvery, and the same one again after repeatEvery.
	logEvery    = 2 * time.Second
	repeatEvery = 55 * time.Second
)

// run carries out a confirmed plan, with its progress on stderr and its questions on the terminal.
func (a *app) run(ctx context.Context, session *actions.Session, p plan.Plan, c *consent) (plan.Result, error) {
	pr := &progress{app: a, out: a.stderr(), shownAt: time.Now()}
	hooks := actions.Hooks{Began: pr.began, Events: pr.event, Ask: pr.ask, Accept: c.accept}
	if !c.yes {
		hooks.Confirm = pr.confirm
	}
	result, err := session.Runner.Run(ctx, p, hooks)
	if pr.clear(); a.json {
		pr.printFailures("")
	} else if p.IsRunbook() {
		result.Lanes = nil // each was printed as it ended
	}
	return result, err
}

// progress shows a run: on a terminal with a status line that is redrawn, in a log with one now and then.
// A run calls its hooks one at a time.
type progress struct {
	app *app
	out output
	run views.Run

	status  string
	shownAt time.Time
	drawn   bool
	// failures wait to be printed until the run is seen to go on, since its result or its pause tells them too.
	failures []plan.Event
}

func (pr *progress) began(whole *plan.Plan, id string, earlier []plan.Event) {
	if pr.run.Begin(whole, earlier, time.Now()); whole.IsRunbook() {
		pr.say(text.Dim.Text("This is run " + id + ". If it is cut off, `warren resume` carries on."))
	}
}

func (pr *progress) event(e plan.Event) {
	pr.run.Apply(e)
	if e.Paused {
		pr.printFailures(e.Text)
	} else if len(pr.failures) > 0 && e.At.Sub(pr.failures[0].At) >= logEvery {
		pr.printFailures("")
	}
	switch lasting := pr.out.theme.Lasting(&pr.run, e, pr.out.width); {
	case e.Failure() && !e.Paused:
		pr.failures = append(pr.failures, e)
	case lasting != nil:
		pr.print(lasting...)
	case e.Checks == nil && !e.Paused:
		pr.showStatus(e)
	}
}

// printFailures prints those that wait, but for any that is part of the sentence told.
func (pr *progress) printFailures(told string) {
	for _, e := range pr.failures {
		if !strings.Contains(told, e.Text) {
			pr.print(pr.out.theme.Lasting(&pr.run, e, pr.out.width)...)
		}
	}
	pr.failures = nil
}

func (pr *progress) showStatus(e plan.Event) {
	switch since := time.Since(pr.shownAt); {
	case pr.out.terminal && (since >= redrawEvery || !pr.drawn):
		pr.clear()
		fmt.Fprint(pr.out, pr.out.theme.Spell(pr.out.theme.Status(&pr.run, e, pr.out.width-1)))
		pr.shownAt, pr.drawn = time.Now(), true
	case !pr.out.terminal && since >= logEvery:
		if line := pr.out.theme.Status(&pr.run, e, pr.out.width); line != pr.status || since >= repeatEvery {
			pr.print(line)
			pr.status = line
		}
	}
}

func (pr *progress) say(line text.Line) { pr.print(pr.out.theme.Wrap(line, pr.out.width)...) }

func (pr *progress) print(lines ...string) {
	pr.clear()
	fmt.Fprint(pr.out, pr.out.theme.Text(lines...))
	pr.shownAt = time.Now()
}

func (pr *progress) clear() {
	if pr.drawn {
		fmt.Fprint(pr.out, "\r\x1b[K")
		pr.drawn = false
	}
}

// ask puts a run's question to the terminal. An empty answer is the first choice, which is the safest.
func (pr *progress) ask(ctx context.Context, q plan.Question) (string, error) {
	if !isTerminal(pr.app.in) {
		return "", plan.ErrNoOperator
	}
	pr.say(text.Plain(q.Text))
	if len(q.Choices) == 0 {
		return pr.app.prompt(ctx, ">")
	}
	for {
		answer, err := pr.app.prompt(ctx, "["+strings.Join(q.Choices, " / ")+"]")
		if err != nil {
			return answer, err
		}
		begun := func(choice string) bool { return strings.HasPrefix(choice, strings.ToLower(answer)) }
		if i := slices.IndexFunc(q.Choices, begun); i >= 0 {
			return q.Choices[i], nil
		}
	}
}

func (pr *progress) confirm(ctx context.Context, p plan.Plan) (*plan.Plan, error) {
	pr.clear()
	_, ok, err := pr.app.confirm(ctx, &p, &consent{})
	if !ok {
		return nil, err
	}
	return &p, err
}
