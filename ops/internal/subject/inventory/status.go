package inventory

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/watch"
	"github.com/warren/warren/ops/internal/subject/firstaid"
	"github.com/warren/warren/ops/resource"
)

func init() {
	catalogue.Report[status](command.Spec{
		Name: "status", Summary: "Show what is at risk, worst first",
		Help: "It exits 3 when a risk is critical. It names the cause for the few queues that look worst. " +
			"A backlog that grows for no known cause takes several readings to see, so only the console lists it.",
	})
}

type status struct{}

func (*status) Params() []command.Param { return nil }

func (*status) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	d, err := env.Look(ctx, cluster.Want{Parts: watch.Always})
	if err != nil {
		return nil, err
	}
	risks := firstaid.Explain(d.Snapshot, d.Risks, firstaid.Triage(ctx, env.Clusters, d.Snapshot))
	report := Status(d, risks, env.Stale)
	report.Every = cluster.HistoryStep
	return report, nil
}
