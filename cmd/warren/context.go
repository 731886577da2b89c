package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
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
	a.completeArguments(use, []command.Param{{Kind: command.Target}})
	return parent("context", groupSetUp, "Name clusters in the config", a.contextAddCommand(), list, use)
}

func (a *app) contextAddCommand() *cobra.Command {
	c := &a.connection
	cmd := &cobra.Command{
		Use: "add NAME [--url URL | --kube NAMESPACE/NAME]", Short: "Save the connection flags as a context",
		Long: "It saves the connection flags as a context. Without --url or --kube it looks for clusters with kubectl, " +
			"and saves the only one, or the one of that NAME, or else asks. No secret of Kubernetes is stored.",
		Args: takes(1, 1),
		Example: "  warren context add prod --url https://mq1:15671,https://mq2:15671 --user ops \\\n" +
			"    --password-command 'pass show rabbit/prod' --node-command 'ssh {host} sudo'\n" +
			"  warren context add prod --kube messaging/rabbitmq",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(c.URLs) == 0 {
				found, err := a.chooseKube(cmd.Context(), args[0])
				if err != nil {
					return err
				}
				c.Kube, c.KubeContext = found.String(), found.Context
			}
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
	cmd.Flags().StringVar(&c.Color, "color", "", "mark the console in this `COLOR`: "+strings.Join(config.Colors, ", "))
	return cmd
}

// chooseKube gives the cluster with its namespace and context, which so stay when kubectl's current ones change.
func (a *app) chooseKube(ctx context.Context, name string) (config.Kube, error) {
	found, err := actions.FindOnKube(ctx, a.connection)
	const noneFound = "give the cluster with --url or --kube; none was found on Kubernetes"
	switch {
	case err != nil && a.connection.Kube != "":
		return config.Kube{}, err
	case err != nil:
		return config.Kube{}, plan.BadInput(noneFound+", since %s", text.Error(err))
	case len(found) == 0:
		return config.Kube{}, plan.BadInput(noneFound)
	}
	named := slice.Filter(found, func(k config.Kube) bool { return k.Name == name || k.Namespace == name })
	if len(named) == 1 {
		found = named
	}
	names := slice.Map(found, config.Kube.String)
	if len(found) == 1 {
		return found[0], nil
	} else if isTerminal(a.in) {
		for i, name := range names {
			a.stderr().say(text.Plainf("%3d  %s", i+1, name))
		}
		answer, err := a.prompt(ctx, fmt.Sprintf("Which one is %s? [1-%d]", name, len(found)))
		if i, _ := strconv.Atoi(answer); err != nil || i >= 1 && i <= len(found) {
			return found[max(i-1, 0)], err
		}
	}
	return config.Kube{}, plan.BadInput("Kubernetes has %d clusters; choose with --kube from %s",
		len(found), text.List(names, 30))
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
		a.stderr().say(text.Warn.Text("warren: " + text.Error(err)))
	}
	rows := []contextRow{}
	for _, name := range file.Names() {
		c, _ := file.Context(name)
		urls := slice.Filter(append([]string{c.URL}, c.URLs...), func(u string) bool { return u != "" })
		if k, err := config.ParseKube(c.Kube, c.KubeContext); err == nil {
			urls = append(urls, k.URL().String())
		}
		rows = append(rows, contextRow{name, name == file.Current, slice.Map(urls, text.Redact), c.User, c.ReadOnly})
	}
	r := &resource.Report{JSON: rows}
	r.Say(text.Normal.If(len(rows) == 0, "No contexts yet; add one with `warren context add NAME --url URL`"))
	return a.present(r.Add(wholeRows(slice.Map(rows, contextRow.cells), "", "NAME", "USER", "MODE", "URLS")...))
}

func (row contextRow) cells() []string {
	mark, mode := "", "read-write"
	if row.Current {
		mark = "*"
	}
	if row.ReadOnly {
		mode = "read-only"
	}
	return []string{mark, row.Name, cmp.Or(row.User, "-"), mode, strings.Join(row.URLs, " ")}
}
