package main

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/audit"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/views"
)

// targetFlag is the version being moved to.
type targetFlag struct{ *cluster.Version }

func (targetFlag) Type() string { return "VERSION" }

func (f targetFlag) String() string {
	if !f.Known() {
		return ""
	}
	return audit.Series(*f.Version)
}

func (f targetFlag) Set(value string) (err error) {
	*f.Version, err = audit.ParseTarget(value)
	return err
}

func (a *app) auditCommand() *cobra.Command {
	var options audit.Options
	var markdown, full bool
	cmd := &cobra.Command{
		Use: "audit [FILE]", GroupID: groupLook, Args: takes(0, 1),
		Short: "Find what a move to quorum queues and a later RabbitMQ will break",
		Long: "Audit the cluster or, given FILE, a definitions export (- is standard input).\n" +
			"A file shows no clients, nodes or feature flags; the report lists what was not checked.\nBlocking findings exit 3.",
		Example: "  warren audit --target 4.2\n  warren audit definitions.json --markdown > ticket.md",
	}
	flags := cmd.Flags()
	flags.Var(targetFlag{&options.Target}, "target", "the version being moved to (default 4.2, or the running one if that is later)")
	flags.BoolVar(&options.All, "all", false, "every durable classic queue is to become a quorum queue, not only the mirrored ones")
	flags.StringVarP(&options.Vhost, "vhost", "p", "", "only the queues, policies and clients of this `VHOST`")
	flags.StringSliceVar(&options.Ignore, "ignore", nil, "leave these `RULES` out, such as U2,D1; they are listed as not checked")
	flags.BoolVar(&markdown, "markdown", false, "print Markdown, for a change ticket")
	flags.BoolVar(&full, "full", false, "list every finding and every queue's verdict")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if markdown && a.json {
			return plan.BadInput("--markdown and --json are two formats; choose one")
		}
		report, err := a.audit(cmd.Context(), args, options)
		if err != nil {
			return err
		}
		switch {
		case markdown:
			_, err = io.WriteString(a.out, views.AuditMarkdown(report, full))
		case a.json:
			err = a.printAuditJSON(report)
		default:
			err = a.show(report, func(width int) []views.Line { return views.AuditText(report, width, full) })
		}
		if err == nil && report.Blocked() {
			return exitBlocked
		}
		return err
	}
	return cmd
}

func (a *app) audit(ctx context.Context, args []string, options audit.Options) (*audit.Report, error) {
	for i, id := range options.Ignore {
		rule, ok := audit.FindRule(id)
		if !ok {
			return nil, plan.BadInput("--ignore: there is no rule %q; give ids as the report shows them, such as U2", id)
		}
		options.Ignore[i] = rule.ID
	}
	if len(args) == 0 {
		session, err := a.session()
		if err != nil {
			return nil, err
		}
		return session.Audit(ctx, options)
	}
	file, err := a.openDefinitions(args[0])
	if err != nil {
		return nil, err
	}
	if err := audit.CheckVhost(file.Snapshot, options.Vhost); err != nil {
		return nil, err
	}
	return audit.Run(file.Snapshot, options), nil
}

// openDefinitions reads an export, and passes its warnings on.
func (a *app) openDefinitions(path string) (*definitions.File, error) {
	if path == "-" && isTerminal(a.in) {
		return nil, plan.BadInput("- reads definitions from a pipe, and standard input is a terminal; name the file instead")
	}
	file, err := definitions.Open(path, a.in)
	if err != nil {
		return nil, plan.BadInput("%w", err)
	}
	for _, warning := range file.Warnings {
		a.stderr().print(views.Warn.Textf("warren: %s: %s", file.Snapshot.Context, warning))
	}
	return file, nil
}
