package firstaid

import (
	"context"
	_ "embed"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

//go:embed log_ends.erl
var logEndsFunction string

func init() { run.RegisterPart(cluster.PartLogEnds, readLogEnds) }

// readLogEnds asks only where a last resort has to choose between survivors.
// It takes the node command, since the management API gives no Raft state while a member is dead.
func readLogEnds(ctx context.Context, c *run.Conn, _ cluster.Want, s *cluster.Snapshot) (cluster.Patch, error) {
	var groups []cluster.QueueID
	var nodes []string
	for _, o := range append(outages(s), metadataOutage(s)...) {
		if o.forcible(s) && len(o.Survivors) > 1 {
			groups, nodes = append(groups, o.groups()...), slice.Distinct(nodes, o.Survivors)
		}
	}
	list := "[" + strings.Join(slice.Map(nodes, text.ErlangBinary), ",") + "]"
	read, err := run.AskQueues[map[string]cluster.LogEnd](ctx, c, s.Overview.Node, groups, logEndsFunction, list)
	var ends []cluster.LogEnds
	for id, members := range read {
		ends = append(ends, cluster.LogEnds{QueueID: id, Members: members})
	}
	slices.SortFunc(ends, func(a, b cluster.LogEnds) int { return a.Compare(b.QueueID) })
	return func(s *cluster.Snapshot) { s.LogEnds = ends }, err
}
