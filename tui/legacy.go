package tui

// What the hand-written screens still use. It goes with the last of them.

import (
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/views"
)

// rootScreen is a tab's list or report or, until that is in the catalogue, its hand-written screen.
func (c *console) rootScreen(name, title string) screen {
	if _, ok := actions.Find(name); !ok {
		return oldScreens[name]()
	}
	return &reading{name: title, request: plan.Request{Action: name}}
}

var oldScreens = map[string]func() screen{}

type oldSelection struct {
	queues []cluster.QueueID
	nodes  []string
	items  []item
	about  string
	only   bool
}

func (s selection) current(*console) selection {
	if !s.only {
		s.chosen = append(append(s.chosen, resource.Map(s.queues, resource.QueueRef)...), resource.Map(s.nodes, resource.NodeRef)...)
	}
	return s
}

func (c *console) drawTop(size views.Size) []string {
	if s, ok := c.top().(drawer); ok {
		return s.draw(c, size)
	}
	old := c.top().(interface {
		view(*console, views.Size) []views.Line
	})
	pane := views.Pane{Title: views.Old(views.Strong.Text(c.top().title())), Focused: true}
	return c.theme.Pane(pane, size, resource.Map(old.view(c, pane.Inner(size)), func(l views.Line) string { return c.theme.Line(views.Old(l)) }))
}

type textScreen struct {
	basic
	name  string
	lines func(width int) []views.Line
	page  views.Page
}

func (c *console) pushText(title string, lines func(width int) []views.Line) {
	c.push(&textScreen{name: title, lines: lines})
}

func (s *textScreen) title() string  { return s.name }
func (s *textScreen) cursor() cursor { return &s.page }

func (s *textScreen) view(_ *console, size views.Size) []views.Line {
	return s.page.View(s.lines(size.Width), size.Height)
}

func (c *console) pushQueue(id cluster.QueueID) {
	c.open(command.Request("queue", "queue", id.Name, "vhost", id.Vhost), false)
}

func (c *console) oldPlan(request plan.Request) { c.open(request, false) }
func (c *console) oldForm(request plan.Request) { c.openForm(request, false) }

func (c *console) oldParams(title, summary string, params []command.Param, args command.Args, submit func(command.Args) error) {
	c.openParams(command.Spec{Name: title, Summary: summary, Params: params}, args, submit)
}

// status is the last error, or waiting until the first value is there, or nothing.
func (l *loader[T]) status(waiting string, width int) []views.Line {
	if l.err == nil && !l.loaded {
		return []views.Line{views.Dim.Text(waiting + "…")}
	}
	return views.Problem(l.err, width)
}
