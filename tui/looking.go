package tui

import (
	"errors"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// A look is a reading command that may need a plan. It costs the broker much even where it needs none, so the
// console reads it only for a key or after a run, and opens its plan only for a key.

// lookAgain drops what the screen shows, which may be gone, and keeps its filter and its groups.
func (s *reading) lookAgain(c *console, request plan.Request, asked bool) {
	s.leave()
	if s.changes != c.changes { // a mark may now be that of another row, which is just alike
		s.list.Unmark()
	}
	s.request, s.asked, s.changes = request, asked, c.changes
	s.main, s.report, s.from = c.newSource(request), nil, parts{}
}

// leave ends the work for a look that nobody waits for any more.
func (s *reading) leave() {
	if s.answering.end(); s.isLook() {
		s.main.loader.stop()
	}
}

func (s *reading) isLook() bool { return s.main != nil && s.main.once }

func (s *reading) needsPlan() bool { return s.isLook() && errors.Is(s.main.err, actions.ErrNeedsPlan) }

// offerPlan opens the plan that the operator's key turned out to need, unless they have gone on to something else.
func (s *reading) offerPlan(c *console) {
	if !s.asked || !s.needsPlan() {
		return
	}
	if s.asked = false; c.top() == s && c.dialog() == nil && c.prompt == nil {
		s.planLook(c, s.request).cancelled = func() {
			if c.top() == s && s.named == "" {
				c.pop()
			}
		}
	}
}

// planLook opens the plan of a look. Once that has run, this screen shows what it saw.
func (s *reading) planLook(c *console, request plan.Request) *planDialog {
	d := c.openPlan(request)
	d.edit = func() { c.openForm(request, true) }
	if s.needsPlan() {
		d.why = s.whyPlan()
	}
	d.then = func(bool) { s.request = request }
	return d
}

func (s *reading) planKeys(c *console) []key {
	look := func() { s.planLook(c, s.request) }
	return []key{{keymap.Open, "see the plan of a look", look}, {keymap.Reload, "", look}}
}

func (s *reading) whyPlan() text.Line { return text.Plain(text.Error(s.main.err) + ".") }

func (s *reading) planNeeded(c *console) *resource.Report {
	r := new(resource.Report).Say(text.Dim.If(s.named != "", "What was shown here may be out of date."))
	return r.Say(s.whyPlan()).Section("").Say(
		text.Accent.Textf("Press %s to see what a look would cost.", c.keymap.Key(keymap.Open)))
}
