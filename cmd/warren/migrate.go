package main

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/migrate"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/views"
)

func (a *app) migrateCommand() *cobra.Command {
	status := &cobra.Command{
		Use:   "status [SOURCE]",
		Short: "Show migrations, old beside new, and what each waits for",
		Long: "Show migrations, old beside new, and what each waits for.\n\n" +
			"With --to-queue, --to-vhost or --to it shows any two queues, vhosts or clusters, whoever is cutting them over.",
		Example: "  warren migrate status\n  warren migrate status orders --vhost shop --to-queue orders.v2\n  warren migrate status shop --to-vhost shop-v2",
		Args:    takes(0, 2),
	}
	flags := a.addParamFlags(status, []actions.Param{
		{Name: "vhost", Short: "p", Kind: actions.Vhost, Help: "only migrations in this vhost"},
		{Name: "to", Kind: actions.Target, Help: "the new cluster"},
		{Name: "to-vhost", Kind: actions.Vhost, Help: "watch SOURCE beside this vhost"},
		{Name: "to-queue", Kind: actions.Queue, Help: "watch the queue SOURCE beside this queue"},
	})
	status.RunE = func(cmd *cobra.Command, words []string) error {
		session, err := a.session()
		if err != nil {
			return err
		}
		statuses, unreadable, err := migrationStatuses(cmd.Context(), session, words, flags())
		if err != nil {
			return err
		}
		return a.showMigrations(statuses, unreadable)
	}
	return parent("migrate", groupJobs, "Move queues, vhosts and clusters to quorum queues without losing a message", status)
}

// migrationStatuses gives the recorded migrations that fit, or else the two sides that the flags name.
func migrationStatuses(ctx context.Context, session *actions.Session, words []string, args actions.Args) ([]migrate.Status, []*cluster.RecordFault, error) {
	if args.Text("to-queue") == "" && args.Text("to-vhost") == "" {
		statuses, unreadable, err := session.Migrations(ctx, migrate.Name{Words: words, Vhost: args.Text("vhost")}, args.Text("to"))
		recorded := slices.ContainsFunc(statuses, func(s migrate.Status) bool { return s.Route == migrate.ToCluster && s.Phase != migrate.Retired })
		if args.Text("to") == "" || recorded || err != nil && !errors.Is(err, plan.ErrBadInput) {
			return statuses, unreadable, err
		}
	}
	switch kind := words[:max(len(words)-1, 0)]; {
	case len(words) == 0, len(words) == 1 && words[0] == "cluster":
	case len(kind) > 0 && kind[0] == "queue", len(kind) == 0 && cmp.Or(args.Text("to-queue"), args.Text("vhost")) != "":
		args["queue"] = words
	default:
		args["vhost"] = words
	}
	m, err := session.Watched(args)
	if err != nil {
		return nil, nil, err
	}
	status := session.Survey(ctx, m)
	if status.Problem == "" && (len(status.Queues) == 0 || !status.Queues[0].Old.Exists() && !status.Queues[0].New.Exists()) {
		return nil, nil, plan.BadInput("there is no queue to watch in %s; `warren queues` lists the queues and their vhosts", m.Source())
	}
	return []migrate.Status{status}, nil, nil
}

func (a *app) showMigrations(statuses []migrate.Status, unreadable []*cluster.RecordFault) error {
	failed := len(unreadable) > 0
	for _, problem := range unreadable {
		a.stderr().print(views.Warn.Text(problem.Error()))
	}
	for _, s := range statuses {
		failed = failed || s.Problem != ""
	}
	err := a.show(statuses, func(width int) []views.Line {
		if len(statuses) == 0 && len(unreadable) > 0 {
			return nil
		}
		if len(statuses) == 0 {
			return views.Text("No migration is recorded on this cluster. One to another cluster is recorded on the old one.").Wrap(width)
		}
		return views.Cutovers(statuses, width)
	})
	if err == nil && failed {
		return exitFailed
	}
	return err
}
