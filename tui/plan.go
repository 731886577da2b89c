package tui

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/views"
)

// planDialog shows a plan and takes the operator's decision.
type planDialog struct {
	title string
	// observe makes the plan, and makes it again on request. It is nil when a job hands the plan in.
	observe func(context.Context) (plan.Plan, error)
	run     func(plan.Plan)
	// cancelled and edit may be nil.
	cancelled, edit func()
	// recorded plans can be read, and not run.
	recorded bool

	loader   loader[plan.Plan]
	plan     *plan.Plan
	page     views.Page
	expanded bool
	guard    guard
	typing   *typing
	warning  string
}

// typing is a name or a reason that the operator is giving.
type typing struct {
	ask    views.Line
	field  *field
	submit func(value string)
	// burst is when several keys last came at once.
	burst time.Time
}

func (d *planDialog) replan(c *console) {
	d.plan, d.typing = nil, nil
	d.loader.err = nil
	d.loader.load(c, d.observe)
}

// adopt takes up a plan that has arrived. It is called for a frame, so the guard counts from when the plan can be seen.
func (d *planDialog) adopt(c *console) {
	if d.loader.arrived() {
		d.plan, d.page = &d.loader.value, views.Page{}
		d.guard.arm(c)
	}
}

func (d *planDialog) view(c *console, area views.Size) []views.Line {
	d.adopt(c)
	width := boxWidth(area) - 4
	title, body := d.title, views.Problem(d.loader.err, width)
	if d.plan != nil {
		title, body = d.plan.Title, views.Plan(d.plan, width, d.expanded)
	} else if body == nil {
		body = []views.Line{views.Dim.Text("Looking at the cluster…")}
	}
	foot, hints := d.verdict(width), c.hints(width, d.keys(c, press{}))
	if d.typing != nil {
		foot = append(d.typing.ask.Wrap(width), views.Join(views.Accent.Text("> "), d.typing.field.view(width-2)))
		hints = views.Hints(width, nil, views.Hint{Key: "enter", Does: "confirm"}, views.Hint{Key: "esc", Does: "back"})
	}
	if d.warning != "" {
		foot = append(foot, views.Warn.Text(d.warning).Wrap(width)...)
	}
	room := area.Height - 2
	if len(foot) > 0 {
		room -= len(foot) + 1
	}
	return views.Box(views.Strong.Text(title), views.Stack(d.page.View(body, room), foot), hints, width+4)
}

// verdict stays in view however far the plan is scrolled.
func (d *planDialog) verdict(width int) []views.Line {
	switch {
	case d.plan == nil:
	case d.plan.Blocked():
		return views.Bad.Text("This plan is blocked, and cannot run.").Wrap(width)
	case d.recorded:
		return views.Warn.Text("This is a recording, so the plan cannot run.").Wrap(width)
	}
	return nil
}

func (d *planDialog) keys(c *console, p press) []key {
	cancel := func() {
		d.close(c)
		if d.cancelled != nil {
			d.cancelled()
		}
	}
	keys := movingKeys(&d.page)
	if d.plan != nil {
		keys = append(keys, d.planKeys(c, p)...)
	}
	if d.edit != nil {
		keys = append(keys, key{keymap.Edit, "options", func() { d.close(c); d.edit() }})
	}
	if d.observe != nil && !d.loader.busy() {
		keys = append(keys, key{keymap.Replan, "plan again", func() { d.replan(c) }})
	}
	if !d.loader.busy() && !c.now().Before(d.guard.until) {
		// Enter takes the default, unless it is left over from the form.
		keys = append(keys, key{keymap.Open, "", cancel})
	}
	return append(keys, key{keymap.Back, "cancel", cancel})
}

func (d *planDialog) planKeys(c *console, p press) (keys []key) {
	guarded := func(do func()) func() {
		return func() {
			if d.guard.admits(c, p) {
				do()
			} else {
				d.warning = tooSoon
			}
		}
	}
	blocks := d.plan.Blocks()
	if len(blocks) == 0 && d.plan.StepCount() > 0 && !d.recorded {
		keys = append(keys, key{keymap.Confirm, "run", guarded(func() { d.confirm(c) })})
	}
	if i := slices.IndexFunc(d.plan.Checks, func(check plan.Check) bool { return check.Fix != nil && check.Verdict != plan.Pass }); i >= 0 {
		fix := *d.plan.Checks[i].Fix
		keys = append(keys, key{keymap.Remedy, cmp.Or(d.plan.Checks[i].FixLabel, "remedy: "+fix.Action), func() { c.openPlan(fix) }})
	}
	if len(blocks) > 0 && !slices.ContainsFunc(blocks, func(check plan.Check) bool { return check.Final }) {
		keys = append(keys, key{keymap.Accept, "accept the risk", guarded(func() { d.accept(blocks[0]) })})
	}
	if views.Folds(d.plan) {
		keys = append(keys, key{keymap.Expand, "view all", func() { d.expanded = !d.expanded }})
	}
	return keys
}

func (d *planDialog) close(c *console) {
	d.loader.stop()
	c.closeDialog(d)
}

func (d *planDialog) confirm(c *console) {
	start := func() {
		d.close(c)
		d.run(*d.plan)
	}
	name := d.plan.Confirm
	if name == "" && len(d.plan.Accepted) > 0 {
		name = "yes"
	}
	if name == "" {
		start()
		return
	}
	ask := views.Join(views.Text("Type "), views.Strong.Text(name), views.Text(" to run this plan:"))
	d.typing = &typing{ask: ask, field: newField(""), submit: func(typed string) {
		// A name is typed as it is shown, which differs where it holds what no keyboard has.
		if typed = strings.TrimSpace(typed); typed == strings.TrimSpace(views.Text(name).String()) {
			start()
		} else {
			d.warning = "That is not the name."
		}
	}}
}

func (d *planDialog) accept(check plan.Check) {
	ask := views.Join(views.Text("To accept "), views.Strong.Text(check.ID), views.Text(", type your reason. It goes in the journal:"))
	d.typing = &typing{ask: ask, field: newField(""), submit: func(reason string) {
		if reason = strings.TrimSpace(reason); reason == "" {
			d.warning = "A reason is needed."
			return
		}
		d.typing = nil
		if err := d.plan.Accept(check.ID, reason); err != nil {
			d.warning = err.Error()
		}
	}}
}

func (d *planDialog) press(c *console, p press) {
	// An enter this close behind a burst came with it.
	const sameBurst = 50 * time.Millisecond
	d.warning = ""
	switch t := d.typing; {
	case t == nil:
		c.dispatch(p, d.keys(c, p))
	case p.name == "esc":
		d.typing = nil
	case p.name == "paste":
		d.warning = "A paste confirms nothing: type it."
	case p.name == "enter" && c.now().Sub(t.burst) < sameBurst:
		d.warning = "That may have been a paste. Press enter to confirm."
	case p.name == "enter":
		t.submit(t.field.Value())
	default:
		if t.field.press(p); p.burst {
			t.burst = c.now()
		}
	}
}
