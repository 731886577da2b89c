package tui

import (
	"context"
	"time"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/journal"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/runbook"
	"github.com/warren/warren/views"
)

const journalEvery = 3 * time.Second

type runsScreen struct {
	basic
	list *views.Runs
	runs loader[[]journal.Summary]
}

func newRunsScreen() screen { return &runsScreen{list: views.NewRuns()} }

func (*runsScreen) title() string    { return "Runs" }
func (s *runsScreen) cursor() cursor { return s.list }

func (s *runsScreen) refresh(c *console) {
	j := c.session.Journal()
	s.runs.poll(c, journalEvery, func(context.Context) ([]journal.Summary, error) { return j.List() })
	if s.runs.arrived() {
		s.list.Show(s.runs.value)
	}
}

func (s *runsScreen) view(_ *console, size views.Size) []views.Line {
	if status := s.runs.status("Reading the journal", size.Width); status != nil {
		return status
	}
	return s.list.View(size)
}

func (s *runsScreen) keys(c *console) []key {
	run, ok := s.list.Selected()
	if !ok {
		return nil
	}
	return append([]key{{keymap.Open, "timeline", func() { c.push(&runScreen{id: run.ID}) }}}, runKeys(c, run)...)
}

func runKeys(c *console, run journal.Summary) (keys []key) {
	if run.Unfinished() {
		keys = append(keys, key{keymap.ResumeRun, "resume", func() { c.openResume(run.ID) }})
	}
	if run.Outcome != plan.Running && run.Outcome != plan.RolledBack && run.Outcome != plan.Refused {
		keys = append(keys, key{keymap.RollBackRun, "roll back", func() { c.openRollback(run.ID) }})
	}
	return keys
}

// runScreen is one journaled run.
type runScreen struct {
	basic
	id       string
	timeline loader[runbook.Timeline]
	page     views.Page
	// lines are kept between frames, since a run can have thousands of events.
	lines []views.Line
	drawn [2]int
}

func (s *runScreen) title() string  { return s.id }
func (s *runScreen) cursor() cursor { return &s.page }

func (s *runScreen) refresh(c *console) {
	j, id, every := c.session.Journal(), s.id, time.Duration(0)
	if s.timeline.loaded && s.timeline.value.Outcome == plan.Running {
		every = journalEvery
	}
	s.timeline.poll(c, every, func(context.Context) (runbook.Timeline, error) { return runbook.LoadTimeline(j, id) })
}

func (s *runScreen) view(_ *console, size views.Size) []views.Line {
	if status := s.timeline.status("Reading the run", size.Width); status != nil {
		return status
	}
	if now := [2]int{s.timeline.version, size.Width}; now != s.drawn {
		s.drawn, s.lines = now, views.RunDetails(s.timeline.value, size.Width)
	}
	return s.page.View(s.lines, size.Height)
}

func (s *runScreen) keys(c *console) []key {
	if !s.timeline.loaded {
		return nil
	}
	return runKeys(c, s.timeline.value.Summary)
}

func init() { oldScreens["runs"] = newRunsScreen }
