package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/views"
)

// progress tells a run on stderr: on a terminal as one line that is redrawn, in a log as a line now and then.
type progress struct {
	app *app
	out output

	mu      sync.Mutex
	run     views.Run
	shownAt time.Time
	drawn   bool
}

func (a *app) follow(p *plan.Plan) *progress {
	pr := &progress{app: a, out: a.stderr(), shownAt: time.Now()}
	pr.run.Begin(p, time.Now())
	return pr
}

func (pr *progress) event(e plan.Event) {
	pr.mu.Lock()
	defer pr.mu.Unlock()
	pr.run.Apply(e)
	every := 2 * time.Second
	if pr.out.terminal {
		every = 200 * time.Millisecond
	}
	switch {
	case slices.Contains([]plan.EventKind{plan.Noted, plan.Warned, plan.StepFailed, plan.StepUnknown}, e.Kind):
		pr.clear()
		pr.out.print(views.Event(e))
	case time.Since(pr.shownAt) < every && (e.Kind != plan.StepStarted || !pr.out.terminal || pr.drawn):
	case pr.out.terminal:
		pr.redraw(pr.status(e))
	default:
		pr.out.print(pr.status(e))
		pr.shownAt = time.Now()
	}
}

func (pr *progress) status(e plan.Event) views.Line {
	line := views.JoinWith("  ", views.Text(pr.run.Brief()), views.Event(e))
	if e.Progress == nil || line.Width() < pr.out.width {
		return line
	}
	// Where not all fits, what holds it up matters most, and else the rate and the time left.
	if strings.HasPrefix(e.Text, "waiting") {
		return views.Text(e.Text)
	}
	return views.JoinWith("  ", views.Progress(*e.Progress), views.Text(e.Subject))
}

func (pr *progress) redraw(line views.Line) {
	pr.clear()
	fmt.Fprint(pr.out, pr.out.theme.Render(line.Cut(pr.out.width-1)))
	pr.shownAt, pr.drawn = time.Now(), true
}

func (pr *progress) clear() {
	if pr.drawn {
		fmt.Fprint(pr.out, "\r\x1b[K")
		pr.drawn = false
	}
}

func (pr *progress) finish() {
	pr.mu.Lock()
	defer pr.mu.Unlock()
	pr.clear()
}

// ask puts a run's question to the terminal. An empty answer is the first choice, which is the safest.
func (pr *progress) ask(ctx context.Context, q plan.Question) (string, error) {
	pr.mu.Lock()
	defer pr.mu.Unlock()
	pr.clear()
	if !isTerminal(pr.app.in) {
		return "", plan.ErrNoOperator
	}
	pr.out.print(views.Question(q, pr.out.width)...)
	if len(q.Choices) == 0 {
		return pr.app.prompt(ctx, ">")
	}
	for {
		answer, err := pr.app.prompt(ctx, "["+strings.Join(q.Choices, " / ")+"]")
		if err != nil {
			return answer, err
		}
		if i := slices.IndexFunc(q.Choices, func(c string) bool { return strings.HasPrefix(strings.ToLower(c), strings.ToLower(answer)) }); i >= 0 {
			return q.Choices[i], nil
		}
	}
}
