package broker

import (
	"context"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

const clusterIDPath = "global-parameters/internal_cluster_id"

// ConfirmIdentity checks that the endpoint in use leads to the pinned cluster.
func (c *api) ConfirmIdentity(ctx context.Context) error {
	return c.inTurn(ctx, func(at *endpoint) error { return c.confirmIdentity(ctx, at) })
}

func (c *api) confirmIdentity(ctx context.Context, at *endpoint) error {
	if c.pinned == "" {
		return nil
	}
	c.mu.Lock()
	fresh := at.clusterID == c.pinned && time.Since(at.identified) < identityLifetime
	c.mu.Unlock()
	if fresh {
		return nil
	}
	var id struct{ Value string }
	if err := c.readWatched(ctx, at, clusterIDPath, readLimit, decodeInto(&id)); err != nil {
		return err
	}
	nodes := c.nodesBehind(ctx, at)
	if id.Value != c.pinned || !cluster.MayBeNodesOf(c.pinnedNodes, nodes) || c.strayed(ctx, nodes) {
		return text.Fail(ErrOtherCluster, "%s now leads to another cluster than the one that the plan was made for; "+
			"correct the URL, or plan again", at.url)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	at.clusterID, at.identified = id.Value, time.Now()
	return nil
}

// strayed tells a node that is now alone with an imported id from a cluster that has shrunk, by the other URLs.
func (c *api) strayed(ctx context.Context, nodes []string) bool {
	if len(c.all()) == 1 || len(nodes) == 0 || len(nodes) >= len(c.pinnedNodes) {
		return false
	}
	sides := sidesOf(c.ProbeEndpoints(ctx))
	return len(sides) > 1 && len(sides[0][0].Members) > len(nodes)
}

// nodesBehind names the nodes of an endpoint's cluster, or none: beside a frozen node the listing takes too long.
func (c *api) nodesBehind(ctx context.Context, at *endpoint) (names []string) {
	var nodes []struct{ Name string }
	const path = "nodes?disable_stats=true&columns=name"
	if len(c.pinnedNodes) > 0 && c.readFrom(ctx, at, path, suspectAfter, decodeInto(&nodes)) == nil {
		for _, node := range nodes {
			names = append(names, node.Name)
		}
	}
	return names
}
