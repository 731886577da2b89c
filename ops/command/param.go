package command

import (
	"cmp"
	"encoding"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// Kind says how a parameter is checked, completed and asked for.
// One that is also a resource.Kind is filled in from a selection of that kind.
type Kind string

// The kinds of parameter. The first five follow from a Param's Into and Choices.
const (
	Text     Kind = "text"
	Int      Kind = "number" // not negative
	Bool     Kind = "switch"
	Duration Kind = "duration" // such as 90s, 2h or 7d
	Choice   Kind = "choice"

	// Condition is an expression. A second one is refused, since to drop the first would widen a change.
	Condition Kind = "expression"

	Pattern  Kind = "pattern"
	Vhost    Kind = "vhost"
	Target   Kind = "target" // a context or a management URL
	Node          = Kind(resource.Node)
	Queue         = Kind(resource.Queue)
	Exchange      = Kind(resource.Exchange)
)

// Param is an argument or flag of a command.
type Param struct {
	Name, Short string
	// Into points at the field of the typed request that takes the value: a string, []string, bool, int, int64,
	// time.Duration, cluster.Opt of int64 or time.Duration, or an encoding.TextUnmarshaler. A slice can be repeated.
	Into    any
	Kind    Kind
	Help    string
	Default string
	Choices []string
	// Shape stands for the value in help, such as FILE. Empty is the Kind.
	Shape string
	// Suggest gives the value that a form starts with, from the other arguments.
	Suggest func(Args, time.Time) string
	// ListedBy is the list whose rows' names complete the value in a shell, such as "runs".
	ListedBy string

	Positional, Required, Repeated bool
	// MayBeEmpty lets an action take "" for an argument, as is usual for the default exchange and for a routing key.
	MayBeEmpty bool
	// Positive refuses the number 0.
	Positive bool
	// Common keeps an optional flag in view in the form, which folds the others.
	Common bool
	// Hidden leaves it out of help, completion and forms.
	Hidden bool
	// Private marks users' data, such as a body. A plan's Args and Command have a placeholder for it.
	Private bool
	// Inferred marks a string that the action may work out as it observes. The plan then has that value.
	// Even a reading command refuses it empty, since it would answer about something else.
	Inferred bool
}

func NodeArg(into any) Param {
	const help = "the node, or a part of its name"
	return Param{Name: "node", Into: into, Kind: Node, Positional: true, Required: true, Help: help}
}

func QueueArg(into *cluster.QueueID, more ...Param) []Param {
	return append([]Param{
		{Name: "queue", Into: &into.Name, Kind: Queue, Positional: true, Required: true, Help: "the queue"},
		{Name: "vhost", Short: "p", Into: &into.Vhost, Kind: Vhost, Default: "/", Help: "the queue's vhost"},
	}, more...)
}

func RunArg(into *string, required bool) Param {
	const help = "the run's id, or any unambiguous part of it"
	return Param{Name: "id", Into: into, Positional: true, Required: required, ListedBy: "runs", Help: help}
}

func VhostFilter(into *string) Param {
	return Param{Name: "vhost", Short: "p", Into: into, Kind: Vhost, Help: "only those in this vhost"}
}

// Describe gives parameters as a Spec holds them: with the Kinds that follow from their fields, and without the fields.
func Describe(params []Param) []Param {
	for i := range params {
		p, kind := &params[i], Text
		switch p.Into.(type) {
		case *bool:
			kind = Bool
		case *int, *int64, *cluster.Opt[int64]:
			kind = Int
		case *time.Duration, *cluster.Opt[time.Duration]:
			kind = Duration
		case *[]string:
			p.Repeated = true
		}
		if p.Choices != nil {
			kind = Choice
		}
		p.Kind, p.Into = cmp.Or(p.Kind, kind), nil
	}
	return params
}

// Fill sets the fields that params point at, from arguments that Spec.Check has passed.
func Fill(params []Param, args Args) error {
	for _, p := range params {
		for _, value := range args[p.Name] {
			if err := p.set(value); err != nil {
				return plan.BadInput("%s: %w", p.Label(), err)
			}
		}
	}
	return nil
}

// Infer puts into args what the fields of the Inferred params hold now.
func Infer(params []Param, args Args) {
	for _, p := range params {
		if value, ok := p.Into.(*string); ok && p.Inferred && *value != "" {
			args[p.Name] = []string{*value}
		}
	}
}

// Withhold replaces the values of Private params, but for a file's name, by ones that would be refused.
func Withhold(params []Param, args Args) {
	for _, p := range params {
		switch value := args.Text(p.Name); {
		case !p.Private || value == "":
		case p.Repeated:
			args[p.Name] = slices.Repeat([]string{strings.ToUpper(p.Name)}, len(args[p.Name]))
		case !strings.HasPrefix(value, "@") || strings.HasPrefix(value, "@@"):
			args[p.Name] = []string{"@FILE"}
		}
	}
}

func (p Param) set(value string) (err error) {
	switch into := p.Into.(type) {
	case *string:
		*into = value
	case *[]string:
		*into = append(*into, value)
	case *bool:
		*into, err = strconv.ParseBool(value)
	case *int:
		*into, err = strconv.Atoi(value)
	case *int64:
		*into, err = strconv.ParseInt(value, 10, 64)
	case *time.Duration:
		*into, err = text.ParseDuration(value)
	case *cluster.Opt[int64]:
		into.Known, err = true, Param{Into: &into.Value}.set(value)
	case *cluster.Opt[time.Duration]:
		into.Known, err = true, Param{Into: &into.Value}.set(value)
	case encoding.TextUnmarshaler:
		err = into.UnmarshalText([]byte(value))
	case nil: // a flag that is taken and ignored
	default:
		panic(fmt.Sprintf("the parameter %s cannot be read into a %T", p.Name, p.Into))
	}
	return err
}

// Label is the parameter as a command line shows it: NODE or --vhost.
func (p Param) Label() string {
	if p.Positional {
		return strings.ToUpper(p.Name)
	}
	return "--" + p.Name
}

func (p Param) Check(value string) (err error) {
	switch p.Kind {
	case Int:
		if n, bad := strconv.Atoi(value); bad != nil || n < 0 {
			err = fmt.Errorf("%q is not a whole number of 0 or more; write digits only", value)
		} else if n == 0 && p.Positive {
			return plan.BadInput("%s 0 would do nothing; give 1 or more, or leave it out", p.Label())
		}
	case Bool:
		if _, bad := strconv.ParseBool(value); bad != nil {
			err = fmt.Errorf("%q is neither true nor false; write one of them", value)
		}
	case Duration:
		_, err = text.ParseDuration(value)
	case Pattern:
		_, err = cluster.CompilePattern(value)
	case Choice:
		if !slices.Contains(p.Choices, value) {
			err = fmt.Errorf("%q is not known; choose from %s", value, text.List(p.Choices, 20))
		}
	}
	if err != nil {
		return plan.BadInput("%s: %w", p.Label(), err)
	}
	return nil
}
