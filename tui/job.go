package tui

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/plan"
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
