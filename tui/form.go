package tui

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	bindings "github.com/charmbracelet/bubbles/key"

	"github.com/warren/warren/keymap"
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

type form struct {
	title, summary string
	entries        []*entry
	// shown is how many of the entries are in view. The rest are folded, and at can be on the fold.
	shown, at int
	// submit checks the values and, unless it returns an error, goes on from there.
	submit func(command.Args) error
	err    error
}

// entry is one parameter: picked from choices if it has any, else typed.
type entry struct {
	command.Param
	field   *field
	choices []string
	// chosen marks a value that the operator or the screen gave, which the form never changes.
	chosen bool
	// fixed is a given value that a field would cut or alter. It is passed on as it came.
	fixed []string
}

// openParams opens a form for a command's parameters. It closes when submit accepts their values.
// Those that are needed, common or given are in view, and the others fold away unless they are few.
func (c *console) openParams(spec command.Spec, args command.Args, submit func(command.Args) error) {
	const few = 2
	f := &form{title: spec.Name, summary: spec.Summary, submit: submit}
	var folded []*entry
	for _, p := range spec.Params {
		e := c.newEntry(p, args[p.Name])
		if p.Suggest != nil && !e.chosen {
			e.field.set(p.Suggest(args, c.now()))
		}
		switch {
		case p.Hidden:
		case p.Required, p.Positional, p.Common, e.chosen, p.Name == "vhost", slices.Contains(spec.OneOf, p.Name):
			f.entries = append(f.entries, e)
		default:
			folded = append(folded, e)
		}
	}
	f.shown, f.entries = len(f.entries), append(f.entries, folded...)
	if len(folded) <= few || f.shown == 0 {
		f.shown = len(f.entries)
	}
	f.at = slices.IndexFunc(f.entries, func(e *entry) bool { return e.Required && e.field.Value() == "" })
	if f.at < 0 { // what the operator most likely came to type or to change
		f.at = max(slices.IndexFunc(f.entries[:f.shown], func(e *entry) bool {
			return e.Suggest != nil || e.Common && spec.Undecided(args) && slices.Contains(spec.OneOf, e.Name)
		}), 0)
	}
	c.openDialog(f)
}

// openForm asks for a command's arguments, with some filled in.
func (c *console) openForm(request plan.Request, inPlace bool) {
	if own := c.session.OwnForm(request, c.cluster.Snapshot); own != nil {
		c.openParams(own.Spec, own.Args, func(args command.Args) error {
			answered, err := own.Request(args)
			if err == nil {
				c.open(answered, inPlace)
			}
			return err
		})
		return
	}
	spec, _ := actions.Find(request.Action)
	if !slices.ContainsFunc(spec.Params, func(p command.Param) bool { return !p.Hidden }) {
		c.open(request, inPlace)
		return
	}
	c.openParams(spec, request.Args, func(args command.Args) error {
		for _, p := range spec.Params {
			if p.Hidden && request.Args[p.Name] != nil {
				args[p.Name] = request.Args[p.Name]
			}
		}
		err := complete(spec, args)
		if err == nil {
			c.open(plan.Request{Action: spec.Name, Args: args}, inPlace)
		}
		return err
	})
}

// askForEach asks once for the parameters that each lacks, and then takes the action through them.
func (c *console) askForEach(spec command.Spec, each []command.Args) {
	open := spec
	open.Params = slice.Filter(spec.Params, func(p command.Param) bool { return each[0][p.Name] == nil })
	if len(open.Params) == 0 {
		c.runEach(spec.Name, each)
		return
	}
	c.openParams(open, nil, func(args command.Args) error {
		for _, one := range each {
			maps.Copy(one, args)
		}
		err := complete(spec, each[0])
		if err == nil {
			c.runEach(spec.Name, each)
		}
		return err
	})
}

func complete(spec command.Spec, args command.Args) error {
	_, err := spec.Check(args)
	if err == nil && spec.Undecided(args) {
		return fmt.Errorf("set either %s", strings.Join(slice.Map(spec.OneOf, inWords), " or "))
	}
	return err
}

func inWords(name string) string { return strings.ReplaceAll(name, "-", " ") }

func (c *console) newEntry(p command.Param, values []string) *entry {
	e := &entry{Param: p, field: newField(p.Default), chosen: len(values) > 0}
	if len(values) > 0 {
		given, size := values[0], text.Bytes(int64(len(values[0])))
		if p.Repeated {
			given, size = text.Command(values...), text.Count(len(values), "value")
		}
		if e.field.set(given); e.field.Value() != given {
			e.fixed = values
			e.field.set("(" + size + ", as given)")
		}
	}
	switch {
	case p.Repeated:
	case p.Kind == command.Bool:
		e.choices = []string{"false", "true"}
		e.field.set(fmt.Sprint(command.Args{"": {e.field.Value()}}.Bool("")))
	case p.Kind == command.Choice, p.Kind == command.Node:
		if e.choices = c.suggest(p, ""); len(e.choices) > 0 && !slices.Contains(e.choices, e.field.Value()) {
			e.choices = append([]string{e.field.Value()}, e.choices...)
		}
	}
	return e
}

// suggest lists the values of a parameter that start with prefix, as far as the console knows them.
func (c *console) suggest(p command.Param, prefix string) (values []string) {
	const most = 200
	add := func(candidates ...string) {
		for _, value := range candidates {
			if strings.HasPrefix(value, prefix) && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
	}
	switch p.Kind {
	case command.Choice:
		add(p.Choices...)
	case command.Node:
		add(c.cluster.NodeNames()...)
	case command.Target:
		add(c.session.Config().Names()...)
	case command.Queue, command.Vhost:
		for i := 0; i < len(c.cluster.Queues) && len(values) < most; i++ {
			if id := c.cluster.Queues[i].QueueID; p.Kind == command.Queue {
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
	case e.fixed != nil:
		return e.fixed, nil
	case value == "" && e.Required:
		return nil, fmt.Errorf("%s is needed", inWords(e.Name))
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
	lines, completed := min(f.shown+1, len(f.entries)), completion(value, c.suggest(e.Param, value))
	switch {
	case p.name == "esc":
		c.closeDialog(f)
	case f.at == f.shown && slices.Contains([]string{"enter", "space", "right"}, p.name):
		f.shown = len(f.entries)
	case p.name == "enter":
		f.finish(c)
	case p.name == "tab" && e.choices == nil && value != "" && completed != value && f.at < f.shown:
		e.field.set(completed)
	case p.name == "tab", p.name == "down":
		f.at = (f.at + 1) % lines
	case p.name == "shift+tab", p.name == "up":
		f.at = (f.at + lines - 1) % lines
	case f.at == f.shown, e.fixed != nil:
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
	if named.Kind != command.Queue || !named.Positional && named.Name != "queue" || at < 0 || f.entries[at].chosen {
		return
	}
	vhost := f.entries[at]
	vhost.field.set(vhost.Default)
	if found := c.queuesNamed(named.field.Value()); len(found) == 1 && found[0].Name == named.field.Value() {
		vhost.field.set(found[0].Vhost)
	}
}

func (f *form) finish(c *console) {
	args := command.Args{}
	for i, e := range f.entries {
		values, err := e.values()
		if err != nil {
			f.at, f.err, f.shown = i, err, max(f.shown, i+1)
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

func (f *form) view(c *console, area views.Size) []string {
	width := boxWidth(area) - 4
	shown := views.Form{Summary: f.summary, At: f.at, Err: f.err}
	for _, e := range f.entries[:f.shown] {
		shown.Entries = append(shown.Entries, views.FormEntry{
			Label: inWords(e.Name), Help: e.Help, Input: e.field.Model,
			Required: e.Required, Switch: e.Kind == command.Bool, Picked: e.choices != nil,
		})
	}
	if folded := slice.Map(f.entries[f.shown:], func(e *entry) string { return inWords(e.Name) }); len(folded) > 0 {
		shown.Entries = append(shown.Entries,
			views.FormEntry{Label: "more…", Help: text.List(folded, len(folded)), Fold: true})
	}
	hints := []bindings.Binding{keymap.Hint("enter", "go on"), keymap.Hint("tab", "next")}
	switch e := f.entries[f.at]; {
	case f.at == f.shown:
		hints[0] = keymap.Hint("enter", "unfold")
	case e.choices != nil:
		hints = append(hints, keymap.Hint("←→", "change"))
	default:
		shown.Suggestions = suggestions("", c.suggest(e.Param, e.field.Value()))
	}
	body := c.theme.Form(shown, views.Size{Width: width, Height: area.Height - 2})
	return c.theme.Dialog(f.title, width+4, body, c.theme.Hints(width, hints, keymap.Hint("esc", "cancel")), nil)
}
