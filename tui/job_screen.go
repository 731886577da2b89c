package tui

import (
	"slices"

	"github.com/charmbracelet/x/ansi"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// jobScreen shows a job's progress, and then its result.
type jobScreen struct {
	*job
	panes views.JobPanes
	// health keeps the figures that stand beside the steps.
	health overview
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
			j.mu.Lock()
			help := string(j.outcome()) + ", started " + text.Ago(j.run.Started, c.now())
			j.mu.Unlock()
			m.items = append(m.items, item{label: j.title(), help: help, do: func() { c.showJob(j) }})
		}
		c.openDialog(m)
	}
}

// jobBadge keeps a run in sight on other screens.
func (c *console) jobBadge() string {
	active := slices.DeleteFunc(c.activeJobs(), (*job).showing)
	hint := text.Dim.Textf(" (%s)", c.keymap.Key(keymap.ShowRun))
	switch {
	case len(active) == 0:
		return ""
	case slices.ContainsFunc(active, func(j *job) bool { return len(j.questions) > 0 }):
		return c.theme.Line(text.Join(text.Alert.Text(" A run waits for your answer "), hint))
	case len(active) > 1:
		return c.theme.Line(text.Join(text.Accent.Textf("▶ %d runs", len(active)), hint))
	}
	j := active[0]
	j.mu.Lock()
	defer j.mu.Unlock()
	title, brief := c.theme.Line(text.Accent.Text("▶ "+j.run.Title)), j.run.Brief()
	title = ansi.Truncate(title, max(30, c.size.Width/3), "…")
	return title + c.theme.Line(text.Join(text.Normal.If(brief != "", " "+brief), hint))
}

func (s *jobScreen) cursor() cursor               { return &s.panes }
func (s *jobScreen) refresh(c *console)           { s.health.refresh(c) }
func (s *jobScreen) release()                     { s.health.release() }
func (s *jobScreen) want(c *console) cluster.Want { return s.health.want(c) }
func (*jobScreen) selection(*console) selection   { return selection{} }

func (s *jobScreen) draw(c *console, size views.Size) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	shown := views.Job{Run: &s.run, Cluster: c.cluster, Board: s.health.board, Stale: c.stale(), Now: c.now()}
	switch {
	case s.ended && s.result.Outcome == "":
		shown.Result = new(resource.Report).Problem(s.err)
	case s.ended:
		result := s.result
		if result.Run != "" { // the steps and the log have what went well
			result.Lanes = slices.DeleteFunc(slices.Clone(result.Lanes), plan.LaneResult.Done)
		}
		shown.Result = resource.Result(result)
	case s.stopping:
		shown.State = c.waiting("Stopping at the next safe point")
	case len(s.questions) > 0:
		shown.State = c.theme.Line(text.Warn.Text("■ Waiting for your answer"))
	default:
		shown.State = c.waiting("Running")
	}
	return c.theme.Job(shown, &s.panes, size)
}

func (s *jobScreen) keys(c *console) []key {
	pane := key{keymap.NextPane, "next pane", s.panes.Next}
	if s.ended {
		return []key{{keymap.Open, "close", c.pop}, pane}
	}
	keys := []key{{keymap.Stop, "stop", s.halt}, {keymap.Back, "leave it running", c.pop}, pane}
	if len(s.questions) > 0 {
		keys = append([]key{{keymap.Open, "answer", s.openQuestion}}, keys...)
	}
	return keys
}
