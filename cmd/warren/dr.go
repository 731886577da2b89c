package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/dr"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

func (a *app) drCommand() *cobra.Command {
	return parent("dr", groupJobs, "Keep a standby cluster ready, and change roles with it", a.drStatusCommand(), a.drWatchCommand())
}

func (a *app) drStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "status", Args: takes(0, 0), Short: "Show whether the standby could take over",
		Long: "Show both clusters and each link. It exits 0 when the standby could take over, and 3 when it could not.",
	}
	flagged := a.addParamFlags(cmd, actions.PairParams())
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		session, err := a.session()
		if err != nil {
			return err
		}
		statuses, err := session.DRStatus(cmd.Context(), flagged())
		if err != nil {
			return err
		}
		document := struct {
			Ready  bool        `json:"ready"`
			Vhosts []dr.Status `json:"vhosts"`
		}{!slices.ContainsFunc(statuses, func(s dr.Status) bool { return !s.Ready }), statuses}
		err = a.show(document, func(width int) (lines []views.Line) {
			for _, status := range statuses {
				lines = views.Stack(lines, views.DRReport(status, time.Now(), width))
			}
			return lines
		})
		if err == nil && !document.Ready {
			return exitBlocked
		}
		return err
	}
	return cmd
}

func (a *app) drWatchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "watch", Args: takes(0, 0), Short: "Log changes of state, and fence an old primary that comes back",
		Long: "Watch a pair until stopped: log each change of state, and fence an old primary that comes back.\n" +
			"It never promotes, because two sites cannot tell a loss from a cut. With --json, each change is one line.",
		Example: "  warren dr watch --pair shop --on-change 'page-oncall {state} {vhost} {summary}'",
	}
	params := append(actions.PairParams(),
		actions.Param{Name: "interval", Kind: actions.Duration, Default: "5s", Help: "the pause between looks"},
		actions.Param{Name: "on-change", Kind: actions.Text, Shape: "COMMAND", Help: "a command to run on each change, without a shell; {state}, {vhost} and {summary} are filled in"})
	flagged := a.addParamFlags(cmd, params)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		args, err := actions.Action{Name: "dr watch", Params: params}.Check(flagged())
		if err != nil {
			return err
		}
		watch := actions.DRWatch{Args: args, Every: actions.DurationOf(args, "interval"), Report: a.logChange}
		if watch.Every < 100*time.Millisecond {
			return plan.BadInput("--interval is too short; give 100ms or more")
		}
		if watch.Command, err = text.Words(args.Text("on-change")); err != nil {
			return plan.BadInput("--on-change has an unclosed quote; close it")
		}
		session, err := a.session()
		if err != nil {
			return err
		}
		return session.WatchDR(cmd.Context(), watch)
	}
	return cmd
}

func (a *app) logChange(change actions.DRChange) {
	if !a.json {
		a.stdout().print(views.JoinWith("  ", views.Dim.Text(change.At.Format(time.RFC3339)), views.Text(change.Vhost), views.Strong.Text(change.State), views.Text(change.Summary)))
		return
	}
	line, _ := json.Marshal(change) // plain data
	fmt.Fprintf(a.out, "%s\n", text.ShownJSON(line))
}
