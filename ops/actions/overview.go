package actions

import (
	"context"
	"io"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/watch"
	"github.com/warren/warren/ops/internal/subject/firstaid"
	"github.com/warren/warren/ops/internal/subject/inventory"
	"github.com/warren/warren/ops/resource"
)

// Causes are why the queues that look worst are backing up. The zero value has none.
type Causes struct{ found []firstaid.Diagnosis }

// Causes reads the figures of the few queues that look worst.
func (s *Session) Causes(ctx context.Context, base *cluster.Snapshot) Causes {
	return Causes{firstaid.Triage(ctx, s.Clusters, base)}
}

// Risks are those of the cluster, with the causes among them.
func (c Causes) Risks(d *cluster.Digest) []cluster.Risk {
	return firstaid.Explain(d.Snapshot, d.Risks, c.found)
}

func (c Causes) Dashboard(d *cluster.Digest, risks []cluster.Risk) resource.Dashboard {
	return inventory.NewDashboard(d, risks, c.found)
}

// Watcher keeps a cluster's picture fresh.
type Watcher = watch.Watcher

// ReadRecording reads what `warren snapshot` wrote.
func ReadRecording(r io.Reader) (*cluster.Snapshot, error) { return watch.ReadRecording(r) }
