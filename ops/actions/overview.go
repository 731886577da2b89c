package actions

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/subject/firstaid"
	"github.com/warren/warren/ops/internal/subject/inventory"
	"github.com/warren/warren/ops/resource"
)

// Causes are why the queues that look worst are backing up. The zero value has none.
type Causes struct{ found []firstaid.Diagnosis }

// Causes reads the figures of the few queues that look worst.
func (s *Session) Causes(ctx context.Context, base *cluster.Snapshot) Causes {
	return Causes{s.Triage(ctx, base)}
}

// Risks are those of the cluster, with the causes among them.
func (c Causes) Risks(d *cluster.Digest) []cluster.Risk {
	if len(c.found) == 0 {
		return d.Risks
	}
	return firstaid.Explain(d.Snapshot, d.Risks, c.found)
}

// Dashboard gives the panes of the Overview.
func (c Causes) Dashboard(d *cluster.Digest, risks []cluster.Risk) resource.Dashboard {
	return inventory.NewDashboard(d, risks, c.found)
}

// The status belongs in package inventory, and moves there once Triage is in firstaid.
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
	d, err := env.Look(ctx, cluster.Want{Parts: []cluster.Part{
		cluster.PartOverview, cluster.PartNodes, cluster.PartQueues, cluster.PartBacklog, cluster.PartPolicies, cluster.PartRecords,
	}})
	if err != nil {
		return nil, err
	}
	causes := (&Session{Clusters: env.Clusters, main: env.MainConn()}).Causes(ctx, d.Snapshot)
	report := inventory.Status(d, causes.Risks(d), env.Stale)
	report.Every = cluster.HistoryStep
	return report, nil
}
