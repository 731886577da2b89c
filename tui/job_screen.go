package tui

import (
	"slices"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// jobScreen shows a job's progress, and then its result.
type jobScreen struct {
	basic
	*job
	page views.Page
}

func (c *console) showJob(j *job) {
	if _, ok := c.top().(*jobScreen); ok {
		c.pop()
	}
	c.push(&jobScreen{job: j})
}

func (c *console) openJobs() {
	switch active := c.activeJobs(); {
	case len(c.jobs) == 0:
		c.say(text.Dim.Text("Nothing has run since the console opened."))
	case len(active) == 1:
		c.showJob(active[0])
	case len(c.jobs) == 1:
		c.showJob(c.jobs[0])
	default:
		m := &menu{title: "Runs of this console"}
		for _, j := range slices.Backward(c.jobs) {
			m.items = append(m.items, item{label: j.run.Title, help: string(j.outcome()) + ", started " + views.Ago(j.run.Started, c.now()), do: func() { c.showJob(j) }})
		}
		c.openDialog(m)
	}
}

// jobBadge keeps a run in sight on other screens.
func (c *console) jobBadge() views.Line {
	active := slices.DeleteFunc(c.activeJobs(), (*job).showing)
	if len(active) == 0 {
		return nil
	}
	hint := views.Dim.Textf(" (%s)", c.keymap.Key(keymap.ShowRun))
	if slices.ContainsFunc(active, func(j *job) bool { return len(j.questions) > 0 }) {
		return views.Join(views.Alert.Text(" A run waits for your answer "), hint)
	}
	if len(active) > 1 {
		return views.Join(views.Accent.Textf("▶ %d runs", len(active)), hint)
	}
	j := active[0]
	j.mu.Lock()
	defer j.mu.Unlock()
	title := views.Accent.Text("▶ " + j.run.Title).Cut(max(30, c.size.Width/3))
	return views.Join(views.JoinWith(" ", title, views.Text(j.run.Brief())), hint)
}

func (s *jobScreen) title() string { return s.run.Title }

func (s *jobScreen) cursor() cursor { return &s.page }

func (s *jobScreen) view(c *console, size views.Size) []views.Line {
	s.mu.Lock()
	defer s.mu.Unlock()
	var head []views.Line
	switch {
	case s.ended && s.result.Outcome != "":
		result := s.result
		if result.Run != "" { // the steps and the log have what went well
			result.Lanes = slices.DeleteFunc(slices.Clone(result.Lanes), plan.LaneResult.Done)
		}
		head = views.Result(result, size.Width)
	case s.ended:
		head = views.Problem(s.err, size.Width)
	case s.stopping:
		head = []views.Line{views.Warn.Text("Stopping at the next safe point…")}
	case len(s.questions) > 0:
		head = []views.Line{views.Warn.Text("The run waits for your answer.")}
	}
	return s.page.View(s.run.View(c.cluster, head, s.ended, c.now(), size), size.Height)
}

func (s *jobScreen) keys(c *console) []key {
	if s.ended {
		return []key{{keymap.Open, "close", c.pop}}
	}
	keys := []key{{keymap.Stop, "stop", s.halt}, {keymap.Back, "leave it running", c.pop}}
	if len(s.questions) > 0 {
		keys = append([]key{{keymap.Open, "answer", s.openQuestion}}, keys...)
	}
	return keys
}
