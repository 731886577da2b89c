package tui

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// job is work that changes a cluster: one plan, or several. It goes on whatever is
// on screen. Its methods begin, event, ask and confirm are for the work's goroutines.
type job struct {
	c    *console
	stop context.CancelFunc
	// session is the one that it began on, which the console may have left.
	session *actions.Session

	mu    sync.Mutex
	run   views.Run
	dirty atomic.Bool

	// The work sets these; read them only once it has ended.
	result plan.Result
	err    error

	// The rest belongs to the console's goroutine.
	stopping, ended bool
	questions       []*question
	// then is set for a look, and is called if that is done. Its result is then not worth a screen.
	then func(watched bool)
}

// question is something that a job waits for. It opens only over the job's own view, so that it interrupts nothing.
type question struct {
	open   func() dialog
	dialog dialog
}

// startJob runs work in the background and shows its progress. The context ends when
// the operator stops the job or the console closes; the console waits for work to return.
func (c *console) startJob(title string, work func(context.Context, *job) (plan.Result, error)) *job {
	ctx, stop := context.WithCancel(c.life)
	j := &job{c: c, stop: stop, session: c.session, run: views.Run{Title: title, Started: c.now()}}
	const kept = 10
	if i := slices.IndexFunc(c.jobs, func(j *job) bool { return j.ended }); i >= 0 && len(c.jobs) >= kept {
		c.jobs = slices.Delete(c.jobs, i, i+1)
	}
	c.jobs = append(c.jobs, j)
	c.showJob(j)
	c.running.Add(1)
	c.spawn(func() {
		defer c.running.Done()
		defer stop()
		j.result, j.err = work(ctx, j)
		c.post(j.end)
	})
	return j
}

func (j *job) end() {
	c := j.c
	j.ended = true
	if j.then == nil {
		c.changes++
	}
	watched := j.showing()
	if !watched {
		c.say(text.Strong.Textf("%s: %s", j.title(), j.outcome()))
	}
	if j.then != nil && j.outcome() == plan.Done {
		if j.then(watched); watched {
			c.pop()
		}
	}
	c.reload()
}

func (j *job) title() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.run.Title
}

func (j *job) outcome() plan.Outcome {
	switch {
	case !j.ended:
		return plan.Running
	case j.result.Outcome == "":
		return plan.Failed
	}
	return j.result.Outcome
}

func (j *job) begin(whole *plan.Plan, _ string, earlier []plan.Event) {
	j.update(func() { j.run.Begin(whole, earlier, time.Now()) })
}

// event never waits for the screen.
func (j *job) event(e plan.Event) { j.update(func() { j.run.Apply(e) }) }

func (j *job) update(change func()) {
	const redraw = 100 * time.Millisecond
	j.mu.Lock()
	change()
	j.mu.Unlock()
	if !j.dirty.Swap(true) {
		time.AfterFunc(redraw, func() { j.c.post(func() { j.dirty.Store(false) }) })
	}
}

func (j *job) ask(ctx context.Context, q plan.Question) (string, error) {
	return await(ctx, j, func(answer func(string)) dialog {
		if len(q.Choices) == 0 {
			return &lineDialog{title: j.title(), question: q.Text, field: newField(""), answer: answer}
		}
		m := &menu{title: j.title(), intro: new(resource.Report).Say(text.Plain(q.Text))}
		for _, choice := range q.Choices {
			m.items = append(m.items, item{label: choice, do: func() { answer(choice) }})
		}
		m.guard.arm(j.c)
		return m
	})
}

// lineDialog asks for a line of text. To cancel it is to answer with none.
type lineDialog struct {
	title, question string
	field           *field
	answer          func(string)
}

func (d *lineDialog) view(c *console, area views.Size) []string {
	body, keys := c.typed(text.Plain(d.question), d.field, boxWidth(area)-4)
	return c.theme.Dialog(d.title, boxWidth(area), body, keys, nil)
}

func (d *lineDialog) press(_ *console, p press) {
	switch p.name {
	case "esc":
		d.answer("")
	case "enter":
		d.answer(d.field.Value())
	default:
		d.field.press(p)
	}
}

// confirm shows a plan, and returns it with any blocks that were accepted, or nil if it was declined.
func (j *job) confirm(ctx context.Context, p plan.Plan) (*plan.Plan, error) {
	return j.confirmOrChange(ctx, p, false)
}

// confirmOrChange with changeable set lets a remedy that is the same action, such as a purge aside, take p's place.
func (j *job) confirmOrChange(ctx context.Context, p plan.Plan, changeable bool) (*plan.Plan, error) {
	return await(ctx, j, func(answer func(*plan.Plan)) dialog {
		d := &planDialog{title: p.Title, plan: &p, run: func(p plan.Plan) { answer(&p) }, cancelled: func() { answer(nil) }}
		d.remedy = func(fix plan.Request) {
			switch {
			case changeable && fix.Action == p.Action:
				d.observe = func(ctx context.Context) (plan.Plan, error) { return j.session.Plan(ctx, fix) }
				d.replan(j.c)
			case j.session.Target() != j.c.session.Target():
				d.notice = text.Warn.Text("This run is on another cluster than the one on screen. Switch to that first.")
			default:
				j.c.open(fix, false)
			}
		}
		d.guard.arm(j.c)
		return d
	})
}

func await[T any](ctx context.Context, j *job, open func(answer func(T)) dialog) (answer T, err error) {
	answers, q := make(chan T, 1), &question{}
	withdraw := func() {
		j.c.closeDialog(q.dialog)
		j.questions = slices.DeleteFunc(j.questions, func(other *question) bool { return other == q })
	}
	q.open = func() dialog {
		return open(func(answer T) {
			withdraw()
			answers <- answer
		})
	}
	j.c.post(func() { j.questions = append(j.questions, q) })
	select {
	case answer = <-answers:
		return answer, nil
	case <-ctx.Done():
		j.c.post(withdraw)
		return answer, ctx.Err()
	}
}

func (j *job) openQuestion() {
	q := j.questions[0]
	q.dialog = q.open()
	j.c.openDialog(q.dialog)
}

func (j *job) halt() {
	j.stopping = true
	j.stop()
}

func (j *job) showing() bool {
	s, ok := j.c.top().(*jobScreen)
	return ok && s.job == j
}

func (c *console) activeJobs() []*job {
	return slice.Filter(c.jobs, func(j *job) bool { return !j.ended })
}

// raiseQuestion opens a question that has not been shown yet, if its job is on screen and nothing else is open.
func (c *console) raiseQuestion() {
	s, ok := c.top().(*jobScreen)
	if ok && c.dialog() == nil && c.prompt == nil && len(s.questions) > 0 && s.questions[0].dialog == nil {
		s.openQuestion()
	}
}

// quit closes the console, once any run has stopped. Asked again meanwhile, it closes the screen at once.
func (c *console) quit() {
	active := c.activeJobs()
	if len(active) == 0 || c.quitting {
		c.quitNow = true
		return
	}
	const title = "A run is in progress"
	if m, ok := c.dialog().(*menu); ok && m.title == title {
		return
	}
	c.ask(title, active[0].title()+" has not finished.",
		item{label: "Stay", help: "Let it go on"},
		item{label: "Stop and quit", help: "Stop at the next safe point; it can be resumed", do: func() {
			c.quitting, c.dialogs = true, nil
			for _, j := range c.activeJobs() {
				j.halt()
				c.showJob(j)
			}
		}})
}

func (c *console) finished() bool { return c.quitNow || c.quitting && len(c.activeJobs()) == 0 }
