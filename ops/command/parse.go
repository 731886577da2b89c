package command

import (
	"cmp"
	"errors"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// Parse reads the words that follow a command's name.
func (s Spec) Parse(words []string) (Args, error) {
	flags := pflag.NewFlagSet(s.Name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	collect := s.Bind(flags)
	if err := flags.Parse(words); err != nil {
		return nil, plan.BadInput("%w; see `warren %s --help`", err, s.Name)
	}
	return collect(flags.Args())
}

// Bind adds the command's flags to a set that may hold others. Once that is parsed,
// collect gives the arguments, from those flags and the words that were left.
func (s Spec) Bind(flags *pflag.FlagSet) (collect func(words []string) (Args, error)) {
	args := Args{}
	for _, p := range s.Params {
		if !p.Positional {
			flag := flags.VarPF(flagValue{p, args, s.Writes}, p.Name, p.Short, p.Help)
			if flag.Hidden = p.Hidden; p.Kind == Bool {
				flag.NoOptDefVal = "true"
			}
		}
	}
	return func(words []string) (Args, error) {
		for i, word := range words { // as for a flag; see flagValue.Set
			if s.Writes && word == "" && (i >= len(s.Positional()) || !s.Positional()[i].MayBeEmpty) {
				return nil, plan.BadInput("an argument is empty; write `warren %s`", s.Usage())
			}
		}
		for _, p := range s.Positional() {
			if n := len(words); n > 0 && p.Repeated {
				args[p.Name], words = words, nil
			} else if n > 0 {
				args[p.Name], words = words[:1], words[1:]
			}
		}
		if len(words) > 0 {
			return nil, plan.BadInput("%q is one word too many; write `warren %s`, with quotes around a name that has spaces",
				words[0], s.Usage())
		}
		return args, nil
	}
}

func (s Spec) Positional() []Param {
	return slice.Filter(s.Params, func(p Param) bool { return p.Positional })
}

// Usage is the name with its positional parameters: "grow NODE [all|even]".
func (s Spec) Usage() string {
	words := []string{s.Name}
	for _, p := range s.Positional() {
		word := p.Label()
		if p.Kind == Choice && len(p.Choices) <= 3 {
			word = strings.Join(p.Choices, "|")
		}
		if p.Repeated {
			word += "..."
		}
		if !p.Required {
			word = "[" + word + "]"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// flagValue collects a flag's values as text, for Spec.Check to judge.
type flagValue struct {
	Param
	args   Args
	writes bool
}

func (f flagValue) String() string { return cmp.Or(f.args.Text(f.Name), f.Default) }

func (f flagValue) Set(value string) error {
	// An unset shell variable must not widen a change to every queue, or turn a name into the default.
	if value == "" && (f.writes || f.Inferred) {
		return errors.New("it is empty")
	}
	if f.Kind == Condition && len(f.args[f.Name]) > 0 {
		return errors.New("it is given twice; join the two with && or ||")
	}
	if !f.Repeated {
		delete(f.args, f.Name)
	}
	f.args[f.Name] = append(f.args[f.Name], value)
	return nil
}

func (f flagValue) Type() string {
	switch f.Kind {
	case Bool:
		return "bool"
	case Choice:
		return cmp.Or(f.Shape, strings.Join(f.Choices, "|"))
	}
	return cmp.Or(f.Shape, strings.ToUpper(string(f.Kind)))
}
