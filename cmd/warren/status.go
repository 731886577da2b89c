package main

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/firstaid"
	"github.com/warren/warren/views"
)

// look reads the cluster once. Without the first wanted part there is no answer; the others may be unknown.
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

type statusDocument struct {
	Cluster string          `json:"cluster"`
	Version cluster.Version `json:"version"`
	At      time.Time       `json:"at"`
	// Healthy is true when nothing is worse than a notice.
	Healthy bool             `json:"healthy"`
	Nodes   cluster.Opt[int] `json:"nodes"`
	Queues  cluster.Opt[int] `json:"queues"`
	Risks   []cluster.Risk   `json:"risks"`
}

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status", GroupID: groupLook, Args: takes(0, 0),
		Short: "Show what is at risk, worst first",
		Long: "Show what is at risk, worst first. It exits 3 when a risk is critical.\n" +
			"It names the cause for the few queues that look worst. A backlog that grows for no\n" +
			"known cause takes several readings to see, so only the console lists it.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.look(cmd.Context(), cluster.Want{Parts: []cluster.Part{
				cluster.PartOverview, cluster.PartNodes, cluster.PartQueues, cluster.PartBacklog, cluster.PartPolicies, cluster.PartRecords,
			}})
			if err != nil {
				return err
			}
			session, err := a.session()
			if err != nil {
				return err
			}
			c := views.NewCluster(s)
			c.Risks = firstaid.Explain(s, c.Risks, session.Triage(cmd.Context(), s))
			has := func(severity cluster.Severity) bool {
				return slices.ContainsFunc(c.Risks, func(r cluster.Risk) bool { return r.Severity == severity })
			}
			err = a.show(statusDocument{
				Cluster: s.Context, Version: s.Overview.Version, At: s.TakenAt, Healthy: !has(cluster.Critical) && !has(cluster.Warning),
				Nodes:  cluster.Opt[int]{Value: len(s.Nodes), Known: s.Has(cluster.PartNodes)},
				Queues: cluster.Opt[int]{Value: len(s.Queues), Known: s.Has(cluster.PartQueues)},
				Risks:  append([]cluster.Risk{}, c.Risks...),
			}, func(width int) []views.Line { return views.Status(c, width) })
			if err == nil && has(cluster.Critical) {
				return exitBlocked
			}
			return err
		},
	}
}
