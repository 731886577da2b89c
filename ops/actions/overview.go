package actions

import (
	"io"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/watch"
	"github.com/warren/warren/ops/internal/subject/inventory"
	"github.com/warren/warren/ops/resource"
)

// Dashboard is the Overview's panes.
func Dashboard(d *cluster.Digest) resource.Dashboard { return inventory.NewDashboard(d) }

// Watcher keeps a cluster's picture fresh.
type Watcher = watch.Watcher

// ReadRecording reads what `warren snapshot` wrote.
func ReadRecording(r io.Reader) (*cluster.Snapshot, error) { return watch.ReadRecording(r) }
