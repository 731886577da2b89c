package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
)

// What the hand-written commands still use. It goes with the last of them.

func (a *app) addParamFlags(cmd *cobra.Command, params []command.Param) func() command.Args {
	collect := command.Spec{Params: params, Writes: true}.Bind(cmd.Flags())
	return func() command.Args {
		args, _ := collect(nil)
		return args
	}
}

func (a *app) look(ctx context.Context, want cluster.Want) (*cluster.Snapshot, error) {
	session, err := a.session()
	if err != nil {
		return nil, err
	}
	s, err := session.Observe(ctx, "", want)
	if err != nil {
		return nil, err
	}
	return s, s.Missing(want.Parts[0])
}

func (a *app) vhostFlag(cmd *cobra.Command, vhost *string) {
	cmd.Flags().StringVarP(vhost, "vhost", "p", "", "only those in this `VHOST`")
}

func (a *app) lookInVhost(ctx context.Context, vhost string, parts ...cluster.Part) (*cluster.Snapshot, error) {
	s, err := a.look(ctx, cluster.Want{Parts: append(parts, cluster.PartVhosts), Vhost: vhost})
	if err == nil && vhost != "" && s.Has(cluster.PartVhosts) && !s.HasVhost(vhost) {
		return nil, plan.BadInput("%s has no vhost %q", s.Context, vhost)
	}
	return s, err
}
