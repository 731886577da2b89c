package tui

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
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
	// remedy opens the plan that would clear a check.
	remedy func(plan.Request)
	// first, if set, opens the plan's First. then is that of a look's job.
	first func(plan.Request)
	then  func(watched bool)
	// why stands over a plan that the operator did not ask for.
	why text.Line
	// recorded plans can be read, and not run.
	recorded bool

	loader loader[plan.Plan]
	// delays say why the plan is slow to come.
	delays   []text.Line
	plan     *plan.Plan
	scroll   views.Scroll
	expanded bool
	guard    guard
	typing   *typing
	// notice answers the last key.
	notice text.Line
}

// typing is a name or a reason that the operator is giving.
type typing struct {
	ask    text.Line
	field  *field
	submit func(value string)
	// burst is when several keys last came at once.
	burst time.Time
}

func (d *planDialog) replan(c *console) {
	d.plan, d.typing, d.delays = nil, nil, nil
	d.loader.err = nil
	observe := d.observe
	d.loader.load(c, func(ctx context.Context) (plan.Plan, error) {
		attended, stop := actions.Attend(ctx, func(delay text.Line) {
			c.post(func() {
				if ctx.Err() == nil {
					d.delays = append(d.delays, delay)
				}
			})
		})
		defer stop()
		return observe(attended)
	})
}

// adopt takes up a plan that has arrived. It is called for a frame, so the guard counts from when the plan can be seen.
func (d *planDialog) adopt(c *console) {
	if d.loader.arrived() {
		d.plan, d.scroll = &d.loader.value, views.Scroll{}
		d.guard.arm(c)
	}
}

func (d *planDialog) view(c *console, area views.Size) []string {
	d.adopt(c)
	t, width := c.theme, boxWidth(area)-4
	title, body := d.title, t.Report(new(resource.Report).Problem(d.loader.err), width)
	if d.plan != nil {
		title, body = d.plan.Title, t.Report(new(resource.Report).Say(d.why).Append(views.Plan(d.plan, d.expanded)), width)
	} else if body == nil {
		delays := t.Report(new(resource.Report).Say(d.delays...), width)
		body = views.Paragraphs([]string{c.waiting("Looking at the cluster")}, delays)
	}
	// The verdict stays in view however far the plan is scrolled.
	foot, hints := t.Report(new(resource.Report).Say(d.verdict(c)), width), c.hints(width, d.keys(c, press{}))
	if d.typing != nil {
		foot, hints = c.typed(d.typing.ask, d.typing.field, width)
	}
	foot = append(foot, t.Report(new(resource.Report).Say(d.notice), width)...)
	room := views.Size{Width: width, Height: area.Height - 2 - len(foot) - min(len(foot), 1)}
	if len(body) > room.Height {
		room.Height--
	}
	if body = d.scroll.View(body, room); d.scroll.Status() != nil {
		body = append(slices.Clip(body), t.Line(d.scroll.Status()))
	}
	return t.Dialog(title, width+4, views.Paragraphs(body, foot), hints, nil)
}

func (d *planDialog) verdict(c *console) text.Line {
	switch {
	case d.plan == nil:
		return nil
	case d.plan.Blocked():
		return text.Bad.Text("This plan is blocked, and cannot run.")
	case d.recorded && c.inPast():
		return text.Warn.Text("This is the past, so the plan cannot run. Return to the present and plan again.")
	case d.recorded:
		return text.Warn.Text("This is a recording, so the plan cannot run.")
	}
	return text.Accent.If(d.plan.First != nil && d.first != nil,
		"Press "+c.keymap.Key(keymap.LookFirst)+" to look at the messages first, and see how many match.")
}

func (d *planDialog) keys(c *console, p press) []key {
	cancel := func() {
		d.close(c)
		if d.cancelled != nil {
			d.cancelled()
		}
	}
	keys := movingKeys(&d.scroll)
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
				d.notice = text.Warn.Text(tooSoon)
			}
		}
	}
	blocks := d.plan.Blocks()
	if len(blocks) == 0 && d.plan.StepCount() > 0 && !d.recorded {
		keys = append(keys, key{keymap.Confirm, "run", guarded(func() { d.confirm(c) })})
	}
	if look := d.plan.First; look != nil && d.first != nil {
		keys = append(keys, key{keymap.LookFirst, "look first", func() { d.first(*look) }})
	}
	for _, check := range d.plan.Checks { // the worst has the key
		if fix := check.Fix; fix != nil && check.Verdict != plan.Pass {
			hint := cmp.Or(check.FixLabel, "remedy: "+fix.Action)
			keys = append(keys, key{keymap.Remedy, hint, func() { d.remedy(*fix) }})
		}
		if saving := check.SaveFirst; saving != nil {
			keys = append(keys, key{keymap.SaveFirst, "save first", func() { d.remedy(*saving) }})
		}
	}
	if len(blocks) > 0 && !slices.ContainsFunc(blocks, func(check plan.Check) bool { return check.Final }) {
		keys = append(keys, key{keymap.Accept, "accept the risk", guarded(func() { d.accept(blocks[0]) })})
	}
	if views.Folds(d.plan) {
		keys = append(keys, key{keymap.Expand, "view all", func() { d.expanded = !d.expanded }})
	}
	if command := text.Plain(d.plan.Command); len(command) > 0 {
		keys = append(keys, key{keymap.CopyCommand, "copy", func() {
			c.copy(command.String())
			d.notice = text.Dim.Text("Copied the command.")
		}})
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
	name := d.plan.ShortConfirm()
	if name == "" && len(d.plan.Accepted) > 0 {
		name = "yes"
	}
	if name == "" {
		start()
		return
	}
	ask := text.Join(text.Plain("Type "), text.Strong.Text(name), text.Plain(" to run this plan:"))
	d.typing = &typing{ask: ask, field: newField(""), submit: func(typed string) {
		// A name is typed as it is shown, which differs where it holds what no keyboard has.
		is := func(name string) bool {
			return strings.TrimSpace(typed) == strings.TrimSpace(text.Plain(name).String())
		}
		if is(name) || is(cmp.Or(d.plan.Confirm, name)) {
			start()
		} else {
			d.notice = text.Warn.Text("That is not the name.")
		}
	}}
}

func (d *planDialog) accept(check plan.Check) {
	ask := text.Join(text.Plain("To accept "), text.Strong.Text(check.ID),
		text.Plain(", type your reason. It goes in the journal:"))
	d.typing = &typing{ask: ask, field: newField(""), submit: func(reason string) {
		if reason = strings.TrimSpace(reason); reason == "" {
			d.notice = text.Warn.Text("A reason is needed.")
			return
		}
		d.typing = nil
		if err := d.plan.Accept(check.ID, reason); err != nil {
			d.notice = text.Warn.Text(err.Error())
		}
	}}
}

func (d *planDialog) press(c *console, p press) {
	// An enter this close behind a burst came with it.
	const sameBurst = 50 * time.Millisecond
	d.notice = nil
	switch t := d.typing; {
	case t == nil:
		c.dispatch(p, d.keys(c, p))
	case p.name == "esc":
		d.typing = nil
	case p.name == "paste":
		d.notice = text.Warn.Text("A paste confirms nothing: type it.")
	case p.name == "enter" && c.now().Sub(t.burst) < sameBurst:
		d.notice = text.Warn.Text("That may have been a paste. Press enter to confirm.")
	case p.name == "enter":
		t.submit(t.field.Value())
	default:
		if t.field.press(p); p.burst {
			t.burst = c.now()
		}
	}
}
