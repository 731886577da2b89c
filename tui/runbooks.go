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
	shelf := runbook.Beside(c.session.Config())
	s.entries.poll(c, 5*time.Second, func(context.Context) ([]runbook.Entry, error) { return shelf.List() })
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
	c.openParams(book.Name, book.Summary, params, given, func(args actions.Args) error {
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

// runRunbook runs a confirmed outline, and shows the job as a checklist.
func (j *job) runRunbook(ctx context.Context, session *actions.Session, p plan.Plan) (plan.Result, error) {
	list := &views.Checklist{}
	return runbook.Run(ctx, session, p, runbook.Hooks{
		Began: func(outline *plan.Plan, _ string, earlier []plan.Event) {
			j.update(func() {
				list.Begin(outline, earlier)
				j.checklist = list
			})
		},
		Events:  func(e plan.Event) { j.update(func() { list.Apply(e) }) },
		Checks:  func(checks []plan.Check) { j.update(func() { list.Checks = checks }) },
		Confirm: j.confirm,
		Ask: func(ctx context.Context, q plan.Question) (string, error) {
			if len(q.Choices) > 0 {
				return j.ask(ctx, q)
			}
			return await(ctx, j, func(answer func(string)) dialog {
				return &lineDialog{title: p.Title, question: q.Text, field: newField(""), answer: answer}
			})
		},
	})
}

// lineDialog asks for a line of text. To cancel it is to answer with none.
type lineDialog struct {
	title, question string
	field           *field
	answer          func(string)
}

func (d *lineDialog) view(_ *console, area views.Size) []views.Line {
	width := boxWidth(area) - 4
	body := views.Stack(views.Text(d.question).Wrap(width), []views.Line{views.Join(views.Accent.Text("> "), d.field.view(width-2))})
	return views.Box(views.Strong.Text(d.title), body, views.Hints(width, []views.Hint{{Key: "enter", Does: "confirm"}, {Key: "esc", Does: "back"}}), width+4)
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

// checklistCursor moves a checklist away from its current step.
type checklistCursor struct{ *jobScreen }

func (checklistCursor) PageSize() int { return 10 }

func (c checklistCursor) Move(by int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.scrolled = c.checklist.Scroll(c.scrolled + by)
}

// checklistView is called with the job locked.
func (s *jobScreen) checklistView(c *console, size views.Size, state []views.Line) []views.Line {
	var ending []views.Line
	if s.ended {
		result := s.result
		result.Lanes = nil // the checklist shows them
		ending = append(views.Result(result, size.Width), views.Problem(s.err, size.Width)...)
	}
	size.Height -= len(state)
	return append(state, s.checklist.View(c.cluster, c.now(), size, s.scrolled, ending)...)
}
