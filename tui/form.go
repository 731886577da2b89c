package tui

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

// form asks for parameters.
type form struct {
	title, summary string
	entries        []*entry
	at             int
	// submit checks the values and, unless it returns an error, goes on from there.
	submit func(actions.Args) error
	err    error
}

// entry is one parameter: picked from choices if it has any, else typed.
type entry struct {
	actions.Param
	field   *field
	choices []string
	// chosen marks a value that the operator or the screen gave, which the form never changes.
	chosen bool
}

// openParams opens a form for any parameters. It closes when submit accepts their values.
func (c *console) openParams(title, summary string, params []actions.Param, args actions.Args, submit func(actions.Args) error) {
	f := &form{title: title, summary: summary, submit: submit}
	for _, p := range params {
		f.entries = append(f.entries, c.newEntry(p, args[p.Name]))
	}
	f.at = max(slices.IndexFunc(f.entries, func(e *entry) bool { return e.Required && e.field.Value() == "" }), 0)
	c.openDialog(f)
}

// openActionForm asks for an action's parameters. With each, those that it sets are not asked for.
func (c *console) openActionForm(action actions.Action, args actions.Args, each []actions.Args) {
	params := action.Params
	if each != nil {
		if params = slices.DeleteFunc(slices.Clone(params), func(p actions.Param) bool { return each[0][p.Name] != nil }); len(params) == 0 {
			c.runEach(action.Name, each)
			return
		}
	}
	c.openParams(action.Name, action.Summary, params, args, func(args actions.Args) error {
		for _, one := range each {
			maps.Copy(one, args)
		}
		if each != nil {
			args = each[0]
		}
		if _, err := action.Check(args); err != nil {
			return err
		}
		if undecided(action, args) {
			return fmt.Errorf("set either %s", strings.Join(action.OneOf, " or "))
		}
		if each != nil {
			c.runEach(action.Name, each)
		} else {
			c.openPlan(plan.Request{Action: action.Name, Args: args})
		}
		return nil
	})
}

func (c *console) newEntry(p actions.Param, values []string) *entry {
	e := &entry{Param: p, field: newField(p.Default), chosen: len(values) > 0}
	switch {
	case p.Repeated && len(values) > 0:
		e.field.set(text.Command(values...))
	case len(values) > 0:
		e.field.set(values[0])
	}
	switch {
	case p.Repeated:
	case p.Kind == actions.Bool:
		e.choices = []string{"false", "true"}
		e.field.set(fmt.Sprint(actions.Args{"": {e.field.Value()}}.Bool("")))
	case p.Kind == actions.Choice, p.Kind == actions.Node:
		if e.choices = c.suggest(p, ""); len(e.choices) > 0 && !slices.Contains(e.choices, e.field.Value()) {
			e.choices = append([]string{e.field.Value()}, e.choices...)
		}
	}
	return e
}

// suggest lists the values of a parameter that start with prefix, as far as the console knows them.
func (c *console) suggest(p actions.Param, prefix string) (values []string) {
	const most = 200
	add := func(candidates ...string) {
		for _, value := range candidates {
			if strings.HasPrefix(value, prefix) && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
	}
	switch p.Kind {
	case actions.Choice:
		add(p.Choices...)
	case actions.Node:
		add(c.cluster.NodeNames()...)
	case actions.Target:
		add(c.session.Config().Names()...)
	case actions.Queue, actions.Vhost:
		for i := 0; i < len(c.cluster.Queues) && len(values) < most; i++ {
			if id := c.cluster.Queues[i].QueueID; p.Kind == actions.Queue {
				add(id.Name)
			} else if i == 0 || id.Vhost != c.cluster.Queues[i-1].Vhost {
				add(id.Vhost)
			}
		}
		if len(values) == most { // tab must not take the first few for all
			values = append(values, prefix)
		}
	default:
	}
	return values
}

func (e *entry) values() ([]string, error) {
	value := e.field.Value()
	switch {
	case value == "" && e.Required:
		return nil, fmt.Errorf("%s is needed", e.Name)
	case value == "":
		return nil, nil
	case !e.Repeated:
		return []string{value}, e.Check(value)
	}
	words, err := text.Words(value)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", e.Name, err)
	}
	return words, nil
}

func (e *entry) pick(by int) {
	n := len(e.choices)
	e.field.set(e.choices[(slices.Index(e.choices, e.field.Value())+by+n)%n])
}

func (f *form) press(c *console, p press) {
	e := f.entries[f.at]
	value := e.field.Value()
	f.err = nil
	switch {
	case p.name == "esc":
		c.closeDialog(f)
	case p.name == "enter":
		f.finish(c)
	case p.name == "tab" && e.choices == nil && value != "" && completion(value, c.suggest(e.Param, value)) != value:
		e.field.set(completion(value, c.suggest(e.Param, value)))
	case p.name == "tab", p.name == "down":
		f.at = (f.at + 1) % len(f.entries)
	case p.name == "shift+tab", p.name == "up":
		f.at = (f.at + len(f.entries) - 1) % len(f.entries)
	case e.choices == nil:
		e.field.press(p)
	case p.name == "right", p.name == "space", p.name == "l":
		e.pick(1)
	case p.name == "left", p.name == "h":
		e.pick(-1)
	}
	if e.field.Value() != value {
		e.chosen = true
		f.followQueue(c, e)
	}
}

// followQueue fills in the vhost of the queue that was just named, if only one vhost has it.
func (f *form) followQueue(c *console, named *entry) {
	at := slices.IndexFunc(f.entries, func(e *entry) bool { return e.Name == "vhost" })
	if named.Kind != actions.Queue || !named.Positional && named.Name != "queue" || at < 0 || f.entries[at].chosen {
		return
	}
	vhost := f.entries[at]
	vhost.field.set(vhost.Default)
	if found := c.queuesNamed(named.field.Value()); len(found) == 1 && found[0].Name == named.field.Value() {
		vhost.field.set(found[0].Vhost)
	}
}

func (f *form) finish(c *console) {
	args := actions.Args{}
	for i, e := range f.entries {
		values, err := e.values()
		if err != nil {
			f.at, f.err = i, err
			return
		}
		if values != nil {
			args[e.Name] = values
		}
	}
	if f.err = f.submit(args); f.err == nil {
		c.closeDialog(f)
	}
}

func (f *form) view(c *console, area views.Size) []views.Line {
	width := boxWidth(area) - 4
	shown := views.Form{Summary: f.summary, At: f.at, Err: f.err}
	for _, e := range f.entries {
		shown.Entries = append(shown.Entries, views.FormEntry{
			Label: e.Name, Help: e.Help, Value: e.field.Value(), Cursor: e.field.Position(),
			Required: e.Required, Switch: e.Kind == actions.Bool, Picked: e.choices != nil,
		})
	}
	hints := []views.Hint{{Key: "enter", Does: "show the plan"}, {Key: "tab", Does: "next"}}
	if e := f.entries[f.at]; e.choices != nil {
		hints = append(hints, views.Hint{Key: "←→", Does: "change"})
	} else {
		shown.Suggestions = suggestions("", c.suggest(e.Param, e.field.Value()))
	}
	keys := views.Hints(width, hints, views.Hint{Key: "esc", Does: "cancel"})
	return views.Box(views.Strong.Text(f.title), shown.View(views.Size{Width: width, Height: area.Height - 2}), keys, width+4)
}
