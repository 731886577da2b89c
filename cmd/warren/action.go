package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/plan"
)

// addActions gives each action of the catalogue its command.
func (a *app) addActions(root *cobra.Command) {
	for _, action := range actions.All() {
		cmd := a.actionCommand(action)
		family, _, nested := strings.Cut(action.Name, " ")
		if !nested {
			cmd.GroupID = groupChange
			root.AddCommand(cmd)
			continue
		}
		if !slices.ContainsFunc(root.Commands(), func(c *cobra.Command) bool { return c.Name() == family }) {
			root.AddCommand(parent(family, groupJobs, ""))
		}
		holder, _, _ := root.Find([]string{family})
		holder.AddCommand(cmd)
	}
}

func (a *app) actionCommand(action actions.Action) *cobra.Command {
	positional := slices.DeleteFunc(slices.Clone(action.Params), func(p actions.Param) bool { return !p.Positional })
	most := len(positional)
	if most > 0 && positional[most-1].Repeated {
		most = -1
	}
	cmd := &cobra.Command{
		Use:     usage(action.Name[strings.LastIndexByte(action.Name, ' ')+1:], positional),
		Short:   action.Summary,
		Long:    strings.TrimSpace(action.Summary+".\n\n"+action.Help) + explain(positional),
		Example: action.Example,
		Args:    takes(0, most),
	}
	a.completeArguments(cmd, positional)
	flagged := a.addParamFlags(cmd, action.Params)
	consent := addConsentFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		args := flagged()
		for i, word := range words {
			name := positional[min(i, len(positional)-1)].Name
			args[name] = append(args[name], word)
		}
		session, err := a.session()
		if err != nil {
			return err
		}
		p, err := session.Plan(cmd.Context(), plan.Request{Action: action.Name, Args: args})
		if err != nil {
			return err
		}
		return a.carryOut(cmd.Context(), session, p, consent)
	}
	return cmd
}

func usage(name string, positional []actions.Param) string {
	words := []string{name}
	for _, p := range positional {
		word := p.Label()
		if p.Kind == actions.Choice && len(p.Choices) <= 3 {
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

// explain lists the arguments, for the end of a command's description.
func explain(positional []actions.Param) string {
	if len(positional) == 0 {
		return ""
	}
	list := "\n\nArguments:"
	for _, p := range positional {
		list += fmt.Sprintf("\n  %-9s %s", p.Label(), p.Help)
	}
	return list
}

// paramFlag collects a flag's values as text; the catalogue checks them.
type paramFlag struct {
	actions.Param
	values []string
}

func (f *paramFlag) String() string {
	if len(f.values) > 0 {
		return f.values[len(f.values)-1]
	}
	return f.Default
}

func (f *paramFlag) Set(value string) error {
	// An unset shell variable must not widen a pattern to every queue, or a name to the default.
	if value == "" {
		return plan.BadInput("it is empty")
	}
	if !f.Repeated {
		f.values = nil
	}
	f.values = append(f.values, value)
	return nil
}

func (f *paramFlag) Type() string {
	switch f.Kind {
	case actions.Bool:
		return "bool"
	case actions.Choice:
		return strings.Join(f.Choices, "|")
	}
	return cmp.Or(f.Shape, strings.ToUpper(string(f.Kind)))
}

// addParamFlags adds the parameters that are flags, and returns a function that gives their values.
func (a *app) addParamFlags(cmd *cobra.Command, params []actions.Param) func() actions.Args {
	var flags []*paramFlag
	for _, p := range params {
		if p.Positional {
			continue
		}
		value := &paramFlag{Param: p}
		if flag := cmd.Flags().VarPF(value, p.Name, p.Short, p.Help); p.Kind == actions.Bool {
			flag.NoOptDefVal = strconv.FormatBool(true)
		}
		a.completeFlag(cmd, p.Name, p)
		flags = append(flags, value)
	}
	return func() actions.Args {
		args := actions.Args{}
		for _, flag := range flags {
			if len(flag.values) > 0 {
				args[flag.Name] = flag.values
			}
		}
		return args
	}
}
