package runbook

import (
	"errors"
	"fmt"
	"strings"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// hostNodes stands in for {nodes} until a host is reached, since pods move during a run. No argument can hold a NUL.
const hostNodes = "\x00nodes"

// placeholders lists the names that steps may use, in a loop over nodes or hosts or in none.
func (b *Book) placeholders(loop string) []string {
	names := append(paramNames(b.Params), kubectlWords)
	if node, _ := b.Param("node"); loop == eachNode || node.Kind == command.Node && !node.Repeated {
		names = append(names, "node", "host", "short_host")
	}
	if loop == eachHost {
		names = append(names, "host", "short_host", "nodes")
	}
	return names
}

func checkValue(param command.Param, value string) error {
	if err := param.Check(value); err != nil {
		return errors.New(param.Name + strings.TrimPrefix(err.Error(), param.Label()))
	}
	if param.Kind == commandParam {
		if _, err := text.SplitCommand(value); err != nil {
			return fmt.Errorf("%s: %w", param.Name, err)
		}
	}
	return nil
}

// checkArgs returns the arguments with defaults filled in, or says what is wrong with them.
func (b *Book) checkArgs(given command.Args) (command.Args, error) {
	for _, name := range slice.Keys(given) {
		if _, ok := b.Param(name); !ok {
			return nil, plan.BadInput("%s has no parameter %q; %s", b.Name, name, text.Suggest(name, paramNames(b.Params)))
		}
	}
	args := command.Args{}
	for _, p := range b.Params {
		values := slice.Filter(given[p.Name], func(v string) bool { return v != "" })
		if len(values) == 0 && p.Default != "" {
			values = []string{p.Default}
		}
		switch {
		case len(values) == 0 && p.Required:
			return nil, plan.BadInput("%s needs --set %s=VALUE: %s", b.Name, p.Name, p.Help)
		case len(values) == 0:
			continue
		case len(values) > 1 && !p.Repeated:
			return nil, plan.BadInput("%s takes one %s, not %d; set it once", b.Name, p.Name, len(values))
		case p.Repeated && p.Kind == command.Node:
			values = splitCommas(values)
		}
		if p.Repeated && len(splitCommas(values)) == 0 {
			return nil, plan.BadInput("%s is empty; give it a value, or leave it out", p.Name)
		}
		for _, value := range values {
			if err := checkValue(p, value); err != nil {
				return nil, plan.BadInput("%w", err)
			}
		}
		args[p.Name] = values
	}
	return args, nil
}

func splitCommas(values []string) []string {
	return strings.FieldsFunc(strings.Join(values, ","), func(r rune) bool { return r == ',' || r == ' ' })
}
