package main

import (
	"cmp"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
	"github.com/warren/warren/views"
)

func (a *app) contextCommand() *cobra.Command {
	list := &cobra.Command{
		Use: "list", Short: "List the contexts, and the aliases of rabbitmqadmin", Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error { return a.changeContexts(func(*config.File) error { return nil }) },
	}
	use := &cobra.Command{
		Use: "use NAME", Short: "Make a context the one that is used without --context or --url", Args: takes(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			return a.changeContexts(func(file *config.File) error { return file.Use(args[0]) })
		},
	}
	a.completeArguments(use, []actions.Param{{Kind: actions.Target}})
	return parent("context", groupSetUp, "Name clusters in the config", a.contextAddCommand(), list, use)
}

func (a *app) contextAddCommand() *cobra.Command {
	c := &a.connection
	cmd := &cobra.Command{
		Use: "add NAME --url URL", Short: "Save the connection flags as a context", Args: takes(1, 1),
		Example: "  warren context add prod --url https://mq1:15671,https://mq2:15671 --user ops \\\n" +
			"    --password-command 'pass show rabbit/prod' --node-command 'ssh {host} sudo'",
		RunE: func(_ *cobra.Command, args []string) error {
			for _, path := range []*string{&c.CAFile, &c.CertFile, &c.KeyFile, &c.TokenFile, &c.PasswordFile} {
				if absolute, err := filepath.Abs(*path); *path != "" && err == nil {
					*path = absolute
				}
			}
			return a.changeContexts(func(file *config.File) error { return file.Add(args[0], *c) })
		},
	}
	cmd.Flags().StringVar(&c.User, "user", "", "the user's `NAME`")
	cmd.Flags().StringVar(&c.PasswordEnv, "password-env", "", "read the password from this `VARIABLE`")
	cmd.Flags().StringVar(&c.PasswordFile, "password-file", "", "read the password from this `FILE`")
	cmd.Flags().StringVar(&c.PasswordCommand, "password-command", "", "take the password from this `COMMAND`")
	cmd.Flags().StringVar(&c.TokenCommand, "token-command", "", "take an OAuth 2 token from this `COMMAND`")
	return cmd
}

type contextRow struct {
	Name     string   `json:"name"`
	Current  bool     `json:"current"`
	URLs     []string `json:"urls"`
	User     string   `json:"user,omitempty"`
	ReadOnly bool     `json:"read_only"`
}

// changeContexts applies a change to the config, which need not exist yet, and lists the result.
func (a *app) changeContexts(change func(*config.File) error) error {
	file, err := a.config()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := change(file); err != nil {
		return plan.BadInput("%w", err)
	}
	if err := file.AliasError(); err != nil {
		a.stderr().print(views.Warn.Text("warren: " + text.Error(err)))
	}
	rows := []contextRow{}
	for _, name := range file.Names() {
		c, _ := file.Context(name)
		urls := slices.DeleteFunc(append([]string{c.URL}, c.URLs...), func(u string) bool { return u == "" })
		for i := range urls {
			urls[i] = text.Redact(urls[i])
		}
		rows = append(rows, contextRow{name, name == file.Current, urls, c.User, c.ReadOnly})
	}
	return a.show(rows, func(int) []views.Line { return contextLines(rows) })
}

func contextLines(rows []contextRow) []views.Line {
	if len(rows) == 0 {
		return []views.Line{views.Text("No contexts yet; add one with `warren context add NAME --url URL`")}
	}
	grid := [][]views.Line{views.Titles("", "NAME", "USER", "MODE", "URLS")}
	for _, row := range rows {
		mark, mode := "", "read-write"
		if row.Current {
			mark = "*"
		}
		if row.ReadOnly {
			mode = "read-only"
		}
		grid = append(grid, []views.Line{views.Text(mark), views.Text(row.Name), views.Text(cmp.Or(row.User, "-")), views.Text(mode), views.Text(strings.Join(row.URLs, " "))})
	}
	return views.Grid(grid...)
}
