package runbook

import (
	"maps"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// scope is what the placeholders stand for at one place in a runbook.
type scope struct {
	book   *Book
	values command.Args
}

func (s scope) with(name string, values ...string) scope {
	s.values = maps.Clone(s.values)
	s.values[name] = values
	return s
}

func (s scope) onHost(host string) scope {
	return s.with("host", host).with("short_host", cluster.ShortHost(host))
}

func (s scope) onNode(node string) scope { return s.with("node", node).onHost(cluster.Host(node)) }

// isSet reports whether a parameter has a value, and a switch is on.
func (s scope) isSet(name string) bool {
	if param, _ := s.book.Param(name); param.Kind == command.Bool {
		return s.values.Bool(name)
	}
	return len(s.values[name]) > 0
}

func (s scope) sentence(template string) string {
	return text.Substitute(template, func(name string) string {
		return strings.ReplaceAll(text.List(s.values[name], 9), hostNodes, "its brokers")
	})
}

// arguments fills templates in. One that is only a placeholder gives all its values, or none.
func (s scope) arguments(templates ...string) (values []string) {
	for _, template := range templates {
		if name, ok := solePlaceholder(template); ok {
			values = append(values, s.values[name]...)
		} else if value := text.Substitute(template, s.values.Text); value != "" {
			values = append(values, value)
		}
	}
	return values
}

func solePlaceholder(template string) (name string, ok bool) {
	names := text.Placeholders(template)
	if len(names) == 1 && template == "{"+names[0]+"}" {
		return names[0], true
	}
	return "", false
}

// command splits the command parameters among words, and only then fills in
// the placeholders, so that no value becomes more than one argument.
func (s scope) command(templates []string) ([]string, error) {
	var split []string
	for i, template := range templates {
		name, _ := solePlaceholder(template)
		if param, _ := s.book.Param(name); param.Kind != commandParam {
			split = append(split, template)
			continue
		}
		words, _ := text.SplitCommand(s.values.Text(name)) // checkArgs has checked it
		if split = append(split, words...); len(words) == 0 && i == 0 {
			return nil, nil
		}
	}
	var words []string
	remote := text.RemoteFrom(split)
	for i, template := range split {
		filled, err := s.word(template, i >= remote)
		if err != nil {
			return nil, err
		}
		words = append(words, filled...)
	}
	return words, nil
}

func (s scope) word(template string, remote bool) ([]string, error) {
	quote := func(value string) string {
		if remote && value != hostNodes {
			return text.Command(value)
		}
		return value
	}
	name, whole := solePlaceholder(template)
	for _, used := range text.Placeholders(template) {
		switch _, declared := s.book.Param(used); {
		case !declared && s.values[used] == nil:
			return nil, plan.BadInput("the command holds {%s}, which stands for nothing here; "+
				"correct it, or write {{%[1]s}} for the braces themselves", used)
		case len(s.values[used]) == 0:
			return nil, plan.BadInput("a command needs {%s}; give it with --set %[1]s=VALUE", used)
		case !whole && (len(s.values[used]) > 1 || s.values.Text(used) == hostNodes):
			return nil, plan.BadInput("{%s} stands for several words; give it a word of its own in the command", used)
		}
	}
	if !whole {
		return []string{text.Substitute(template, func(name string) string { return quote(s.values.Text(name)) })}, nil
	}
	return slice.Map(s.values[name], quote), nil
}
