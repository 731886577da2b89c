package main

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// completionLimit keeps a sick cluster from hanging the shell.
const completionLimit = 3 * time.Second

func (a *app) completeFlag(cmd *cobra.Command, name string, p command.Param) {
	_ = cmd.RegisterFlagCompletionFunc(name,
		func(cmd *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
			return a.complete(cmd, p, prefix)
		}) // it fails only for a flag that is not there
}

func (a *app) completeArguments(cmd *cobra.Command, positional []command.Param) {
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if last := len(positional) - 1; len(args) <= last || last >= 0 && positional[last].Repeated {
			return a.complete(cmd, positional[min(len(args), last)], prefix)
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

func (a *app) complete(cmd *cobra.Command, p command.Param, prefix string) ([]string, cobra.ShellCompDirective) {
	if p.ListedBy != "" {
		return a.listed(cmd, p.ListedBy), cobra.ShellCompDirectiveKeepOrder
	}
	if p.Kind == command.Text {
		return nil, cobra.ShellCompDirectiveDefault
	}
	unfit := func(name string) bool {
		return !strings.HasPrefix(name, prefix) || text.Safe(text.Redact(name)) != name
	}
	return slices.DeleteFunc(a.candidates(cmd, p), unfit), cobra.ShellCompDirectiveNoFileComp
}

// listed gives the names of a list's rows, each with its title. The shell offers files only where none fits.
func (a *app) listed(cmd *cobra.Command, list string) (names []string) {
	session, err := a.offlineSession()
	if err != nil {
		return nil
	}
	reader, _ := session.Reader(plan.Request{Action: list}) // a list takes no arguments that could be wrong
	report, _, err := reader.Read(cmd.Context(), resource.Audience{})
	for i := 0; err == nil && i < report.List.Len; i++ {
		name, title := report.List.Ref(i).Name, report.List.Details(i).Title
		names = append(names, cobra.CompletionWithDesc(text.Safe(name), text.Normal.If(title != name, title).String()))
	}
	return names
}

func (a *app) candidates(cmd *cobra.Command, p command.Param) (names []string) {
	if p.Kind == command.Target {
		file, _ := a.config()
		return file.Names()
	}
	part, live := map[command.Kind]cluster.Part{
		command.Node: cluster.PartNodes, command.Queue: cluster.PartQueues, command.Vhost: cluster.PartVhosts,
		command.Exchange: cluster.PartExchanges,
	}[p.Kind]
	session, err := a.openSession()
	if !live || err != nil {
		return slices.Clone(p.Choices)
	}
	want := cluster.Want{Parts: []cluster.Part{part}}
	if flag := cmd.Flags().Lookup("vhost"); flag != nil {
		want.Vhost = flag.Value.String()
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionLimit)
	defer cancel()
	s, err := session.Observe(ctx, "", want)
	if err != nil {
		return nil
	}
	for _, q := range s.Queues {
		names = append(names, q.Name)
	}
	for _, x := range s.Exchanges {
		names = append(names, cmp.Or(x.Name, cluster.DefaultExchange))
	}
	return slices.Concat(names, s.VhostNames(), s.NodeNames())
}
