package inventory

import (
	"context"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/watch"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

func init() {
	catalogue.Report[status](command.Spec{
		Name: "status", Summary: "Show what is at risk, worst first",
		Help: "It exits 3 when a risk is critical, and else 1 when it could not read what the risks rest on. " +
			"It examines every queue that holds messages, and names the cause of a backlog.",
	})
}

type status struct{}

func (*status) Params() []command.Param { return nil }

func (*status) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	d, err := env.Look(ctx, cluster.Want{Parts: watch.Always, AllCauses: true, Timeline: true})
	if err != nil {
		return nil, err
	}
	report := Status(d, d.Risks, env.Stale || !d.Judged())
	return report, nil
}

type statusDocument struct {
	Cluster string          `json:"cluster"`
	Version cluster.Version `json:"version"`
	At      time.Time       `json:"at"`
	// Healthy is true when the reading is complete, and nothing is worse than a notice.
	Healthy  bool             `json:"healthy"`
	Complete bool             `json:"complete"`
	Nodes    cluster.Opt[int] `json:"nodes"`
	Queues   cluster.Opt[int] `json:"queues"`
	// Messages lacks those of streams, and of the QueuesUnknown, which gave no count.
	Messages      cluster.Opt[int64] `json:"messages"`
	QueuesUnknown cluster.Opt[int]   `json:"queues_unknown"`
	Risks         []cluster.Risk     `json:"risks"`
}

func newStatusDocument(d *cluster.Digest, risks []cluster.Risk) statusDocument {
	return statusDocument{
		Cluster: d.Context, Version: d.Overview.Version, At: d.TakenAt, Risks: append([]cluster.Risk{}, risks...),
		Healthy:  complete(risks) && !anyIs(cluster.Critical, risks) && !anyIs(cluster.Warning, risks),
		Complete: complete(risks),
		Nodes:    cluster.Opt[int]{Value: len(d.Nodes), Known: d.Has(cluster.PartNodes)},
		Queues:   cluster.Opt[int]{Value: len(d.Queues), Known: d.Has(cluster.PartQueues)},
		Messages: messages(d), QueuesUnknown: cluster.Opt[int]{Value: d.Uncounted, Known: d.Has(cluster.PartQueues)},
	}
}

func anyIs(severity cluster.Severity, risks []cluster.Risk) bool {
	return slices.ContainsFunc(risks, func(r cluster.Risk) bool { return r.Severity == severity })
}

func complete(risks []cluster.Risk) bool {
	return !slices.ContainsFunc(risks, func(r cluster.Risk) bool { return r.Incomplete })
}

func Status(d *cluster.Digest, risks []cluster.Risk, stale bool) *resource.Report {
	r := &resource.Report{JSON: newStatusDocument(d, risks), About: resource.ClusterRef(d.Snapshot)}
	if anyIs(cluster.Critical, risks) {
		r.Answer = resource.No
	} else if !complete(risks) {
		r.Answer = resource.Incomplete
	}
	r.Say(text.Facts(text.Strong.Text(d.Context), text.Join(text.Plain("RabbitMQ "), version(d.Overview.Version)),
		text.Normal.If(d.Has(cluster.PartNodes), text.Count(len(d.Nodes), "node"))))
	r.Say(text.Facts(queueKinds(d), backlog(d)), source(d))
	r.Section("").Say(text.Good.If(len(risks) == 0 && !stale, "✓ Nothing is at risk."))
	for _, risk := range risks {
		addRisk(r, risk, d.TakenAt)
	}
	return r
}
