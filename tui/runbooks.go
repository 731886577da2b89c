package tui

import (
	"context"
	"slices"
	"time"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/runbook"
	"github.com/warren/warren/views"
)

type runbooksScreen struct {
	basic
	list    *views.Runbooks
	entries loader[[]runbook.Entry]
}

func newRunbooksScreen() screen { return &runbooksScreen{list: views.NewRunbooks()} }

func (*runbooksScreen) title() string    { return "Runbooks" }
func (s *runbooksScreen) cursor() cursor { return s.list }

func (s *runbooksScreen) refresh(c *console) {
	library := runbook.Beside(c.session.Config())
	s.entries.poll(c, 5*time.Second, func(context.Context) ([]runbook.Entry, error) { return library.List() })
	if s.entries.arrived() {
		s.list.SetRows(s.entries.value)
	}
}

func (s *runbooksScreen) view(_ *console, size views.Size) []views.Line {
	if status := s.entries.status("Reading the runbooks", size.Width); status != nil {
		return status
	}
	return s.list.View(size)
}

func (s *runbooksScreen) keys(c *console) []key {
	switch entry, ok := s.list.Selected(); {
	case !ok:
		return nil
	case entry.Err != nil:
		return []key{{keymap.Open, "its mistakes", func() {
			c.pushText(entry.Name, func(width int) []views.Line { return views.RunbookProblem(entry.Err, width) })
		}}}
	default:
		return []key{
			{keymap.Open, "set up a run", func() { c.openRunbookForm(entry.Book, c.session.Presets(entry.Name)) }},
			{keymap.RunbookSource, "read it", func() {
				c.pushText(entry.Name, func(width int) []views.Line { return views.RunbookSource(entry.Book, width) })
			}},
		}
	}
}

// askMe is the form's value for a switch that is left unset, so that its step is offered.
const askMe = "ask"

func (c *console) openRunbookForm(book *runbook.Book, given actions.Args) {
	if len(book.Params) == 0 {
		c.openRunbookPlan(book, nil)
		return
	}
	params := slices.Clone(book.Params)
	for i, p := range params {
		if book.Offers(p.Name) && p.Default == "" {
			params[i].Kind, params[i].Choices, params[i].Default = actions.Choice, []string{askMe, "true", "false"}, askMe
		}
	}
	c.oldParams(book.Name, book.Summary, params, given, func(args actions.Args) error {
		for _, p := range params {
			// Being present and empty, a cleared field also clears the context's preset.
			if args[p.Name] == nil || book.Offers(p.Name) && args.Text(p.Name) == askMe {
				args[p.Name] = nil
			}
		}
		c.openRunbookPlan(book, args)
		return nil
	})
}

func (c *console) openRunbookPlan(book *runbook.Book, args actions.Args) {
	session := c.session
	d := c.openPlanned(book.Name, func(ctx context.Context) (plan.Plan, error) { return runbook.Plan(ctx, session, book, args) })
	if len(book.Params) > 0 {
		d.edit = func() { c.openRunbookForm(book, args) }
	}
}

func init() { oldScreens["runbook list"] = newRunbooksScreen }
