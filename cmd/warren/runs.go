package main

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/journal"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/runbook"
	"github.com/warren/warren/views"
)

func (a *app) runCommands() []*cobra.Command {
	return []*cobra.Command{a.runsCommand(), a.resumeCommand(), a.rollbackCommand(), a.runbookCommand()}
}

func (a *app) runsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "runs [ID]", GroupID: groupLook, Args: takes(0, 1),
		Short:             "List the journal, or show one run",
		Long:              "List the journal, or show one run. Any unambiguous part of an id will do.",
		ValidArgsFunction: completeRuns,
	}
	markdown := cmd.Flags().Bool("markdown", false, "write the run as a timeline for a ticket or post-mortem")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		switch {
		case *markdown && (len(args) == 0 || a.json):
			return plan.BadInput("--markdown writes one run, and not as JSON; write `warren runs ID --markdown`")
		case len(args) == 0:
			return a.listRuns()
		}
		timeline, err := runbook.LoadTimeline(journal.Default(), args[0])
		if err != nil {
			return err
		}
		if *markdown {
			_, err = io.WriteString(a.out, views.RunMarkdown(timeline))
			return err
		}
		return a.show(timeline, func(width int) []views.Line { return views.RunDetails(timeline, width) })
	}
	return cmd
}

func (a *app) listRuns() error {
	runs, err := journal.Default().List()
	if err != nil {
		return err
	}
	list := views.NewRuns()
	list.Show(runs)
	return a.show(runs, list.Print)
}

func completeRuns(_ *cobra.Command, args []string, _ string) (ids []string, _ cobra.ShellCompDirective) {
	runs, _ := journal.Default().List() // nothing to offer is answer enough
	for _, run := range runs {
		if len(args) == 0 && run.Parent == "" {
			ids = append(ids, cobra.CompletionWithDesc(run.ID, views.Text(run.Title).String()))
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
}

func (a *app) resumeCommand() *cobra.Command {
	cmd, consent := a.recoveryCommand(func(r actions.Recovery, ctx context.Context, id string) (plan.Plan, error) {
		return r.PlanResume(ctx, id, "")
	})
	cmd.Use, cmd.Args = "resume [ID]", takes(0, 1)
	cmd.Short = "Finish an interrupted or paused run, by default this cluster's last"
	cmd.Flags().StringVar(&consent.skip, "skip", "", "pass over the step at which a runbook stands, for this `REASON`; journaled")
	cmd.Flags().BoolVar(&consent.retry, "retry", false, "run a runbook's command again although its outcome is unknown")
	cmd.MarkFlagsMutuallyExclusive("skip", "retry")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("skip") && strings.TrimSpace(consent.skip) == "" {
			return plan.BadInput("--skip is empty; give the reason, which goes in the journal")
		}
		return nil
	}
	return cmd
}

func (a *app) rollbackCommand() *cobra.Command {
	cmd, _ := a.recoveryCommand(actions.Recovery.PlanRollback)
	cmd.Use, cmd.Args = "rollback ID", takes(1, 1)
	cmd.Short = "Undo what a run changed, in reverse order"
	return cmd
}

// recoveryCommand makes a command that plans from a journaled run.
func (a *app) recoveryCommand(
	planFrom func(actions.Recovery, context.Context, string) (plan.Plan, error),
) (*cobra.Command, *consent) {
	cmd := &cobra.Command{GroupID: groupChange, ValidArgsFunction: completeRuns}
	consent := addConsentFlags(cmd)
	targets := cmd.Flags().StringArray("also", nil, "the `URL`, with its password, of another cluster of the run")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		session, err := a.session()
		if err != nil {
			return err
		}
		for _, target := range *targets {
			if err := session.Learn(target); err != nil {
				return err
			}
		}
		if len(args) == 0 {
			last, found, err := session.Recovery.Unfinished(cmd.Context())
			if err != nil {
				return err
			}
			if !found {
				return a.report(nil, plan.Result{Outcome: plan.Done, Summary: noUnfinishedRun(session, cmd.Name())})
			}
			args = []string{last.ID}
		}
		p, err := planFrom(session.Recovery, cmd.Context(), args[0])
		switch {
		case err != nil:
			return err
		case !p.IsRunbook() && (consent.skip != "" || consent.retry):
			return plan.BadInput("--skip and --retry are for the steps of a runbook, and this run is not one; leave them out")
		}
		return a.carryOut(cmd.Context(), session, p, consent)
	}
	return cmd, consent
}

// noUnfinishedRun names another cluster's, which an operator who gave no context may have meant.
func noUnfinishedRun(session *actions.Session, command string) string {
	runs, _ := session.Journal().List() // it has just been read
	for _, r := range runs {
		if r.Unfinished() && r.Parent == "" {
			return "This cluster has no unfinished run, but another has: `warren " + command + " " + r.ID + "` takes that one"
		}
	}
	return "This cluster has no unfinished run; `warren runs` lists all runs"
}
