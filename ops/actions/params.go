package actions

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// Kind says how a parameter is checked, completed and asked for.
type Kind string

// The kinds of parameter.
const (
	Text     Kind = "text"
	Int      Kind = "number" // not negative
	Bool     Kind = "switch"
	Duration Kind = "duration" // such as 90s, 2h or 7d
	Choice   Kind = "choice"
	Pattern  Kind = "pattern"
	Node     Kind = "node"
	Queue    Kind = "queue"
	Vhost    Kind = "vhost"
	Target   Kind = "target" // a context or a management URL
)

// Param is an argument or flag of an action.
type Param struct {
	Name       string
	Short      string
	Kind       Kind
	Help       string
	Positional bool
	Required   bool
	Repeated   bool
	Default    string
	Choices    []string
	// Shape stands for the value in help, such as FILE. Empty is the Kind.
	Shape string
}

// Args are an action's arguments by parameter name, as text.
type Args map[string][]string

// Text is the value of a parameter, or "".
func (a Args) Text(name string) string {
	if values := a[name]; len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

// Int is the value of a checked Int parameter, or 0.
func (a Args) Int(name string) int {
	n, _ := strconv.Atoi(a.Text(name))
	return n
}

// Bool is the value of a checked Bool parameter.
func (a Args) Bool(name string) bool {
	on, _ := strconv.ParseBool(a.Text(name))
	return on
}

// Duration is the value of a checked Duration parameter, or 0.
func (a Args) Duration(name string) time.Duration {
	d, _ := ParseDuration(a.Text(name))
	return d
}

// queue is the queue that the parameters "queue" and "vhost" name.
func (a Args) queue() cluster.QueueID {
	return cluster.QueueID{Vhost: a.Text("vhost"), Name: a.Text("queue")}
}

var (
	queueParam = Param{Name: "queue", Kind: Queue, Positional: true, Required: true, Help: "the queue"}
	nodeParam  = Param{Name: "node", Kind: Node, Positional: true, Required: true, Help: "the node, or a part of its name"}
	vhostParam = Param{Name: "vhost", Short: "p", Kind: Vhost, Default: "/", Help: "the queue's vhost"}
)

var leadingDays = regexp.MustCompile(`^(\d{1,4})d(.*)$`)

// ParseDuration reads "90s", "2h30m" or "7d".
func ParseDuration(s string) (time.Duration, error) {
	days, rest := 0, s
	if match := leadingDays.FindStringSubmatch(s); match != nil {
		days, _ = strconv.Atoi(match[1])
		rest = "0s" + match[2]
	}
	d, err := time.ParseDuration(rest)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%q is not a duration; write it with a unit, as 90s, 2h or 7d", s)
	}
	return d + time.Duration(days)*24*time.Hour, nil
}

// Label is the parameter as a command line shows it: NODE or --vhost.
func (p Param) Label() string {
	if p.Positional {
		return strings.ToUpper(p.Name)
	}
	return "--" + p.Name
}

// Check says what is wrong with one value, if anything is.
func (p Param) Check(value string) (err error) {
	switch p.Kind {
	case Int:
		if n, bad := strconv.Atoi(value); bad != nil || n < 0 {
			err = fmt.Errorf("%q is not a whole number of 0 or more; write digits only", value)
		}
	case Bool:
		if _, bad := strconv.ParseBool(value); bad != nil {
			err = fmt.Errorf("%q is neither true nor false; write one of them", value)
		}
	case Duration:
		_, err = ParseDuration(value)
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

// Check returns the arguments with defaults filled in, or says what is wrong with them. An empty value is no value.
func (a Action) Check(args Args) (Args, error) {
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if !slices.ContainsFunc(a.Params, func(p Param) bool { return p.Name == name }) {
			return nil, plan.BadInput("%s takes no %q; see `warren %s --help`", a.Name, name, a.Name)
		}
	}
	checked := Args{}
	for _, p := range a.Params {
		values := slices.DeleteFunc(slices.Clone(args[p.Name]), func(v string) bool { return v == "" })
		switch {
		case len(values) == 0 && p.Default != "":
			values = []string{p.Default}
		case len(values) == 0 && p.Required:
			return nil, plan.BadInput("%s needs %s (%s); see `warren %s --help`", a.Name, p.Label(), p.Help, a.Name)
		case len(values) == 0:
			continue
		case len(values) > 1 && !p.Repeated:
			return nil, plan.BadInput("%s takes one %s, not %d; see `warren %s --help`", a.Name, p.Label(), len(values), a.Name)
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

// commandLine is the headless command for checked arguments; connection is the flags that choose the cluster.
func (a Action) commandLine(args Args, connection ...string) string {
	var positional, flags []string
	for _, p := range a.Params {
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
	command := append([]string{"warren"}, strings.Fields(a.Name)...)
	if slices.ContainsFunc(positional, func(v string) bool { return strings.HasPrefix(v, "-") }) {
		return text.Command(slices.Concat(command, flags, connection, []string{"--"}, positional)...)
	}
	return text.Command(slices.Concat(command, positional, flags, connection)...)
}
