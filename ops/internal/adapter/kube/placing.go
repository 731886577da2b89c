package kube

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Place gives each node its pod, as last seen. answering has the node that answered at each URL's host.
// It reports whether every running node has one.
func (c *Cluster) Place(nodes []cluster.Node, answering map[string]string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for host, node := range answering {
		c.podOf[node] = cluster.ShortHost(host)
	}
	var unplaced []*cluster.Node
	spare := c.seen.pods
	for i := range nodes {
		p, found := c.seen.pod(c.podName(nodes[i].Name))
		if nodes[i].Pod = p; !found {
			unplaced = append(unplaced, &nodes[i])
		}
		spare = slice.Filter(spare, func(other cluster.Pod) bool { return other.Name != p.Name })
	}
	if len(unplaced) == 1 && len(spare) == 1 && len(nodes) == len(c.seen.pods) {
		c.podOf[unplaced[0].Name], unplaced[0].Pod, unplaced = spare[0].Name, spare[0], nil
	}
	for i := range nodes {
		if nodes[i].Pod.Name != "" {
			nodes[i].Pod.Stale = text.Error(c.err)
		}
	}
	return !slices.ContainsFunc(unplaced, func(n *cluster.Node) bool { return n.Serving() })
}

// podName goes by the node's name, as rabbit@POD.SERVICE, unless the node was seen elsewhere. It needs c.mu.
func (c *Cluster) podName(node string) string {
	name := cluster.ShortHost(cluster.Host(node))
	if _, exists := c.seen.pod(name); !exists {
		name, _, _ = strings.Cut(node, "@")
	}
	return cmp.Or(c.podOf[node], name)
}

// PodOf takes a node's full name, or a pod's own.
func (c *Cluster) PodOf(ctx context.Context, node string) (cluster.Pod, error) {
	s, err := c.known(ctx)
	if err != nil {
		return cluster.Pod{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if p, found := s.pod(c.podName(node)); found {
		return p, nil
	}
	return cluster.Pod{}, text.Fail(ErrNoPod, "%s is none of the pods of %s, nor known to run in one; they are %s",
		node, config.Kube(c.kubectl), text.List(slice.Map(s.pods, func(p cluster.Pod) string { return p.Name }), 9))
}
