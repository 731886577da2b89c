package tui

import (
	"context"
	"slices"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// question is something that a job waits for. It opens only over the job's own view, so that it interrupts nothing.
type question struct {
	open   func() dialog
	dialog dialog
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

// raiseQuestion opens a question that has not been shown yet, if its job is on screen and nothing else is open.
func (c *console) raiseQuestion() {
	s, ok := c.top().(*jobScreen)
	if ok && c.dialog() == nil && c.prompt == nil && len(s.questions) > 0 && s.questions[0].dialog == nil {
		s.openQuestion()
	}
}
