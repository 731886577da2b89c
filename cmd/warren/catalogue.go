package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	_ "github.com/warren/warren/ops/runbook" // it builds on package actions, which so cannot register it
	"github.com/warren/warren/ops/text"
)

// addCatalogue gives each action, list and report its command, under its family if its name has two words.
func (a *app) addCatalogue(root *cobra.Command) {
	for _, spec := range actions.Commands(command.Shell) {
		cmd, holder := a.catalogueCommand(spec), root
		if name, _, nested := strings.Cut(spec.Name, " "); nested {
			family, _ := actions.Find(name)
			if !slices.ContainsFunc(root.Commands(), func(c *cobra.Command) bool { return c.Name() == name }) {
				root.AddCommand(parent(name, string(command.Jobs), family.Summary))
			}
			holder, _, _ = root.Find([]string{name})
			cmd.Use, cmd.GroupID, holder.Long = strings.TrimPrefix(cmd.Use, name+" "), "", family.Help
		}
		holder.AddCommand(cmd)
	}
}

func (a *app) catalogueCommand(spec command.Spec) *cobra.Command {
	cmd := &cobra.Command{
		Use: spec.Usage(), GroupID: string(spec.Group), Short: spec.Summary, Example: spec.Example,
		Long: strings.TrimSpace(spec.Summary+".\n\n"+spec.Help) + explain(spec.Positional()),
	}
	collect := spec.Bind(cmd.Flags())
	a.completeArguments(cmd, spec.Positional())
	for _, p := range spec.Params {
		a.completeFlag(cmd, p.Name, p)
	}
	do := a.reading(cmd, spec)
	if spec.Writes {
		do = a.acting(cmd, spec)
	}
	cmd.RunE = func(cmd *cobra.Command, words []string) error {
		args, err := collect(words)
		if err != nil {
			return err
		}
		return do(cmd.Context(), plan.Request{Action: spec.Name, Args: args})
	}
	return cmd
}

// explain lists the arguments, for the end of a command's description.
func explain(positional []command.Param) (list string) {
	for i, p := range positional {
		if i == 0 {
			list = "\n\nArguments:"
		}
		list += fmt.Sprintf("\n  %-9s %s", p.Label(), p.Help)
	}
	return list
}

func (a *app) acting(cmd *cobra.Command, spec command.Spec) func(context.Context, plan.Request) error {
	consent, edit := addConsentFlags(cmd), false
	if actions.Edits(spec) {
		cmd.Flags().BoolVar(&edit, "edit", false, "with one --mark, change its body in $VISUAL or $EDITOR first")
	}
	return func(ctx context.Context, request plan.Request) error {
		session, err := a.session(ctx)
		if err == nil && edit {
			request, err = a.edit(ctx, session, request, consent)
		}
		if err != nil {
			return err
		}
		p, err := a.plan(ctx, session, request)
		if err == nil && p.First != nil && consent.asks(a) {
			p, err = a.lookFirst(ctx, session, request, p)
		}
		if err != nil {
			return err
		}
		return a.carryOut(ctx, session, p, consent)
	}
}

func (a *app) plan(ctx context.Context, session *actions.Session, request plan.Request) (plan.Plan, error) {
	ctx, stop := actions.Attend(ctx, a.stderr().wrap)
	defer stop()
	return session.Plan(ctx, request)
}

func (a *app) reading(cmd *cobra.Command, spec command.Spec) func(context.Context, plan.Request) error {
	if !spec.Writes && spec.Only != command.Shell {
		cmd.Flags().BoolVar(&a.markdown, "markdown", false, "print Markdown, for a ticket")
	}
	var consent *consent
	if spec.MayPlan {
		consent = addConsentFlags(cmd)
	}
	return func(ctx context.Context, request plan.Request) error {
		to := resource.Audience{Now: time.Now(), Emit: a.emit, Tell: func(line text.Line) { a.stderr().say(line) }}
		switch {
		case a.markdown && a.json:
			return plan.BadInput("--markdown and --json are two formats; choose one")
		case a.markdown:
			to.Format = resource.AsMarkdown
		case a.json:
			to.Format = resource.AsJSON
		}
		to.DryRun = spec.MayPlan && consent.dryRun
		if !isTerminal(a.in) {
			to.Stdin = a.in
		}
		session, err := a.session(ctx)
		if err != nil && spec.Offline != nil && spec.Offline(request.Args) {
			session, err = a.offlineSession()
		}
		if err != nil {
			return err
		}
		report, err := a.read(ctx, session, request, to, consent)
		if err != nil {
			return err
		}
		return a.present(report)
	}
}

// read gives a report, after the plan that it needs, if any.
func (a *app) read(
	ctx context.Context, session *actions.Session, request plan.Request, to resource.Audience, c *consent,
) (*resource.Report, error) {
	reader, err := session.Reader(request)
	if err != nil {
		return nil, err
	}
	report, _, err := reader.Read(ctx, to)
	if errors.Is(err, actions.ErrNeedsPlan) {
		a.stderr().wrap(text.Plain(text.Error(err) + "."))
		if err = a.prepareRead(ctx, session, request, c); err == nil {
			report, _, err = reader.Read(ctx, to)
		}
	}
	return report, err
}

// offlineSession is for a command that needs no cluster, and so works although the chosen one cannot be opened.
func (a *app) offlineSession() (_ *actions.Session, err error) {
	file, _ := a.config()
	a.opened, err = actions.Open(actions.Options{Config: &config.File{Path: file.Path}, Journal: actions.DefaultJournal()})
	return a.opened, err
}

// ownFailure lets a command that has its own exit codes answer for an error.
func (a *app) ownFailure(cmd *cobra.Command, err error) error {
	spec, _ := actions.Find(strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" "))
	if _, said := errors.AsType[exit](err); said || err == nil || spec.Failed == nil {
		return err
	}
	args, format := command.Args{}, resource.AsText
	cmd.Flags().Visit(func(f *pflag.Flag) { args[f.Name] = []string{f.Value.String()} })
	if a.json {
		format = resource.AsJSON
	}
	report := spec.Failed(args, format, err)
	_ = a.present(report) // the exit code is the same if nobody reads
	return exit(report.Answer)
}
