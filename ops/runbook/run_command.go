package runbook

import (
	"context"
	"slices"
	"strings"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

func init() {
	catalogue.Register(command.Spec{
		Name: plan.RunbookAction, Summary: "Run a runbook",
		Help: "Each step is checked against the cluster when it is reached. A block pauses the run: " +
			"on a terminal warren asks what to do, and otherwise it exits 3 and `warren resume` carries on.",
		Example: "  warren runbook run rolling-restart --set restart='ssh {host} sudo systemctl restart rabbitmq-server'\n" +
			"  warren runbook run decommission-node --set node=mq4 --dry-run",
	}, func() catalogue.Request { return new(runRequest) })
}

type runRequest struct {
	name     string
	settings []string
	// whole is set by the form, which has shown the context's presets. One that was cleared there stays so.
	whole bool
}

func (r *runRequest) Params() []command.Param {
	return []command.Param{
		nameArg(&r.name, true),
		{Name: "set", Into: &r.settings, Shape: "KEY=VALUE", Help: "a parameter; warren runbook show lists them"},
		{Name: "no-presets", Into: &r.whole, Hidden: true},
	}
}

// open gives the runbook, and its parameters as the context presets them and the request sets them.
func (r *runRequest) open(s *actions.Session) (*Book, command.Args, error) {
	b, err := libraryOf(s.Config()).Open(r.name)
	if err != nil {
		return nil, nil, err
	}
	for i, param := range b.Params {
		b.Params[i].Required = param.Required && (param.Kind != hostParam || kubectlOf(s) == nil)
	}
	args, err := parseSettings(r.settings)
	if err != nil {
		return nil, nil, err
	}
	for key, value := range s.Config().Contexts[s.Target()].Runbooks[b.Name] {
		if args[key] == nil && !r.whole {
			args[key] = []string{value}
		}
	}
	return b, args, nil
}

// parseSettings reads KEY=VALUE pairs. A key that is given again has several values.
func parseSettings(pairs []string) (command.Args, error) {
	args := command.Args{}
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		switch {
		case !ok || key == "":
			return nil, plan.BadInput("--set %q has no name and value; write --set KEY=VALUE", pair)
		case value == "": // an unset shell variable must not widen a list of nodes to all of them
			return nil, plan.BadInput("--set %s is empty; give it a value, or leave it out", key)
		}
		args[key] = append(args[key], value)
	}
	return args, nil
}

func (r *runRequest) Compose(ctx context.Context, s *actions.Session) (plan.Plan, error) {
	b, args, err := r.open(s)
	if err != nil {
		return plan.Plan{}, err
	}
	return outline(ctx, s, b, args)
}

// Form asks for the runbook's own parameters.
func (r *runRequest) Form(s *actions.Session) *command.Form {
	// askMe is the answer that leaves a switch unset, so that its step is offered.
	const askMe = "ask"
	b, args, err := r.open(s)
	if err != nil || len(b.Params) == 0 {
		return nil // the plan says what is wrong
	}
	spec := command.Spec{Name: b.Name, Summary: b.Summary, Params: slices.Clone(b.Params)}
	for i := range spec.Params {
		p := &spec.Params[i]
		if p.Common = true; b.offers(p.Name) && p.Default == "" {
			p.Kind, p.Choices, p.Default = command.Choice, []string{askMe, "true", "false"}, askMe
		}
	}
	return &command.Form{Spec: spec, Args: args, Request: func(answers command.Args) (plan.Request, error) {
		pairs := []string{"runbook", r.name, "no-presets", "true"}
		for _, key := range slice.Keys(answers) {
			for _, value := range answers[key] {
				if value != askMe || !b.offers(key) {
					pairs = append(pairs, "set", key+"="+value)
				}
			}
		}
		return command.Request(plan.RunbookAction, pairs...), nil
	}}
}
