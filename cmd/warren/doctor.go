package main

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/views"
)

func (a *app) doctorCommand() *cobra.Command {
	return &cobra.Command{
		Use: "doctor", GroupID: groupSetUp, Args: takes(0, 0),
		Short: "Check every way into the cluster, and say what each failure costs",
		Long: "Check reachability, TLS, rights, plugins, AMQP, the node command and the journal, and say which features each failure costs.\n" +
			"It exits 1 only when the cluster cannot be used at all.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if a.recording != "" {
				return plan.BadInput("doctor examines a live cluster; drop --from")
			}
			session, err := a.session()
			if err != nil {
				return err
			}
			checks := session.Doctor(cmd.Context())
			usable := !slices.ContainsFunc(checks, func(c plan.Check) bool { return c.Verdict == plan.Block })
			report := struct {
				OK     bool         `json:"ok"`
				Checks []plan.Check `json:"checks"`
			}{usable, checks}
			if err := a.show(report, func(width int) []views.Line { return views.Checks(checks, width) }); err != nil || usable {
				return err
			}
			return exitFailed
		},
	}
}
