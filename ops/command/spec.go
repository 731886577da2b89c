// Package command describes warren's commands, and holds the one parser of their
// arguments. The command line, the console's prompt and forms, and runbooks all use it.
package command

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Spec describes an action or a reading command. Its help, form, menu entry and runbook step follow from it.
type Spec struct {
	// Name is the command: "grow", "dr failover".
	Name string
	// Summary is one short line, for menus and help.
	Summary string
	// Help is the rest of the command's help; it may be empty.
	Help, Example string
	// Group is its place in the help; by default Change for an action, and Look for any other.
	Group Group
	// Only keeps it to one front end.
	Only Place
	// Offline reports whether these arguments need no cluster, so that a context that cannot be opened does not matter.
	Offline func(Args) bool
	// Failed gives the output and the exit code for any error, bad usage included, where they are not the usual ones.
	Failed func(Args, resource.Format, error) *resource.Report
	// OneOf names parameters of which one must be given, so that the console asks first.
	OneOf []string

	// Takes are the kinds of selection that it is offered for, the most fitting first.
	Takes []resource.Kind
	// Key is the name of the binding that opens it for such a selection, and Hint the word beside that key.
	Key, Hint string
	// Unavailable says why it cannot apply to a selection, which may be of any kind, or "" if it can.
	Unavailable func(*cluster.Snapshot, resource.Ref) string
	// Likely puts it first in the menu when the selection's state calls for it.
	Likely func(*cluster.Snapshot, resource.Ref) bool
	// Drastic puts it after the others.
	Drastic bool
	// Claim is what a run needs for itself. Runs without one go side by side, unannounced.
	Claim cluster.Claim

	// The catalogue fills these in. Writes is true for an action, which has a plan.
	// MayPlan is true for a reading command that has one too, for when it cannot read without an effect.
	Params  []Param
	Writes  bool
	MayPlan bool
}

// Form is what the console asks for in place of a command's own parameters, as for a runbook's.
type Form struct {
	Spec
	Args Args
	// Request makes the command's request from the answers, or says what is wrong with them.
	Request func(Args) (plan.Request, error)
}

// Group is a heading of the help.
type Group string

const (
	Look   Group = "Look:"
	Change Group = "Change (each shows its plan and asks first):"
	Jobs   Group = "Longer jobs:"
	SetUp  Group = "Set up:"
)

// Place is a front end.
type Place string

const (
	Console Place = "console"
	Shell   Place = "shell"
)

// Args are a command's arguments by parameter name, as text.
type Args map[string][]string

// Text is the value of a parameter, or "".
func (a Args) Text(name string) string {
	if values := a[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// Bool is the value of a checked Bool parameter.
func (a Args) Bool(name string) bool {
	on, _ := strconv.ParseBool(a.Text(name))
	return on
}

// Request makes a request from pairs of a parameter's name and its value. An empty value is left out.
func Request(name string, pairs ...string) plan.Request {
	return With(plan.Request{Action: name}, pairs...)
}

// With returns a request in which pairs of a name and a value replace those given. An empty value removes one.
func With(request plan.Request, pairs ...string) plan.Request {
	args := Args{}
	maps.Copy(args, request.Args)
	for i := 0; i < len(pairs); i += 2 {
		delete(args, pairs[i])
	}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			args[pair[0]] = append(args[pair[0]], pair[1])
		}
	}
	return plan.Request{Action: request.Action, Args: args}
}

func (s Spec) Param(name string) (Param, bool) {
	return s.first(func(p Param) bool { return p.Name == name })
}

func (s Spec) first(fits func(Param) bool) (Param, bool) {
	if i := slices.IndexFunc(s.Params, fits); i >= 0 {
		return s.Params[i], true
	}
	return Param{}, false
}

// Check returns the arguments with defaults filled in, or says what is wrong with them. An empty value is no value.
func (s Spec) Check(args Args) (Args, error) {
	for _, name := range slice.Keys(args) {
		if _, known := s.Param(name); !known {
			return nil, s.misused("takes no %q", name)
		}
	}
	checked := Args{}
	for _, p := range s.Params {
		values := slice.Filter(args[p.Name], func(v string) bool { return v != "" })
		switch {
		case len(values) == 0 && p.Default != "":
			values = []string{p.Default}
		case len(values) == 0 && p.Required:
			return nil, s.misused("needs %s (%s)", p.Label(), p.Help)
		case len(values) == 0:
			continue
		case len(values) > 1 && !p.Repeated:
			return nil, s.misused("takes one %s, not %d", p.Label(), len(values))
		}
		for _, value := range values {
			if err := p.Check(value); err != nil {
				return nil, err
			}
		}
		checked[p.Name] = values
	}
	return checked, nil
}

func (s Spec) misused(format string, args ...any) error {
	return plan.BadInput(s.Name+" "+format+"; see `warren "+s.Name+" --help`", args...)
}

// Undecided reports whether args lack all of the parameters of which the command needs one.
func (s Spec) Undecided(args Args) bool {
	_, decided := s.first(func(p Param) bool {
		return slices.Contains(s.OneOf, p.Name) && args.Text(p.Name) != "" && (p.Kind != Bool || args.Bool(p.Name))
	})
	return s.OneOf != nil && !decided
}

// Incomplete reports whether a form must ask for more.
func (s Spec) Incomplete(args Args) bool {
	_, missing := s.first(func(p Param) bool { return p.Required && p.Default == "" && args.Text(p.Name) == "" })
	return missing || s.Undecided(args)
}

// Line is the command line for arguments; connection is the flags that choose the cluster.
func (s Spec) Line(args Args, connection ...string) string {
	var positional, flags []string
	for _, p := range s.Params {
		for _, value := range args[p.Name] {
			switch {
			case p.Positional:
				positional = append(positional, value)
			case value == p.Default, p.Kind == Bool && p.Default == "" && !args.Bool(p.Name):
			case p.Kind == Bool && args.Bool(p.Name):
				flags = append(flags, p.Label())
			case p.Kind == Bool:
				flags = append(flags, p.Label()+"=false")
			default:
				flags = append(flags, p.Label(), value)
			}
		}
	}
	command := append([]string{"warren"}, strings.Fields(s.Name)...)
	if slices.ContainsFunc(positional, func(v string) bool { return strings.HasPrefix(v, "-") }) {
		return text.Command(slices.Concat(command, flags, connection, []string{"--"}, positional)...)
	}
	return text.Command(slices.Concat(command, positional, flags, connection)...)
}
