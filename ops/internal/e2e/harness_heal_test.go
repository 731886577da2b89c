package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/warren/warren/ops/lab"
)

func discardMarker(c *lab.Cluster) string { return filepath.Join(c.Dir, "discard") }

func nodesIn(c *lab.Cluster, state lab.State) []*lab.Node {
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *lab.Node) bool { return n.State() != state })
}

func lostMajority(c *lab.Cluster) bool { return 2*len(nodesIn(c, lab.Running)) <= len(c.Nodes) }

// beyondHealing says why a cluster must be thrown away, if it must.
func beyondHealing(c *lab.Cluster) error {
	if _, err := os.Stat(discardMarker(c)); err == nil {
		return errors.New("a test discarded it")
	}
	switch {
	case len(nodesIn(c, lab.Frozen)) > 0:
		return errors.New("a node is frozen")
	case lostMajority(c):
		return errors.New("it has lost its majority")
	case slices.ContainsFunc(c.Nodes, func(n *lab.Node) bool { return n.Version() != c.Version }):
		return errors.New("a node has changed version")
	}
	return nil
}

// releaseCluster stops a test's leftovers from using the machine. Errors are
// left for the next holder, which heals or replaces the cluster.
func releaseCluster(c *lab.Cluster) {
	switch {
	case beyondHealing(c) != nil:
		_ = c.Down()
	case len(nodesIn(c, lab.Stopped)) == 0:
		_ = emptyCluster(c)
	}
}

// healCluster makes a used cluster as good as new: every node running and not
// drained, and nothing on it.
func healCluster(c *lab.Cluster, spec lab.Spec) error {
	if len(c.Nodes) != spec.Size {
		return errors.New("it has grown")
	}
	if err := beyondHealing(c); err != nil {
		return err
	}
	if err := lab.Each(context.Background(), c.Nodes, (*lab.Node).Start); err != nil {
		return err
	}
	listed, err := listNodes(c)
	if err != nil {
		return err
	}
	if len(listed) != spec.Size {
		return fmt.Errorf("it has %d members", len(listed))
	}
	for _, n := range c.Nodes {
		if slices.ContainsFunc(listed, func(l brokerNode) bool { return l.Name == n.Name && l.BeingDrained }) {
			if _, err := runTool(n, "rabbitmq-upgrade", "revive"); err != nil {
				return err
			}
		}
	}
	if err := emptyCluster(c); err != nil {
		return err
	}
	return retryUntil(waitLimit/2, func() error { return checkNodes(c, c.Nodes, brokerNode.healthy) })
}

// emptyCluster deletes whatever a new cluster lacks.
func emptyCluster(c *lab.Cluster) error {
	stock := map[string][]string{
		"vhosts":            {"/"},
		"users":             {lab.User},
		"global-parameters": {"cluster_name", "internal_cluster_id", "cluster_tags", "imported_definition_hash"},
	}
	for _, kind := range []string{"vhosts", "users", "global-parameters", "parameters", "queues", "policies",
		"operator-policies"} {
		var objects []struct{ Name, Vhost, Component string }
		if err := callCluster(c, http.MethodGet, kind+"?disable_stats=true", nil, &objects); err != nil {
			return err
		}
		for _, o := range objects {
			if slices.Contains(stock[kind], o.Name) {
				continue
			}
			path := slices.DeleteFunc([]string{kind, o.Component, o.Vhost, o.Name}, func(s string) bool { return s == "" })
			if err := callCluster(c, http.MethodDelete, apiPath(path...), nil, nil); err != nil && !isNotFound(err) {
				return err
			}
		}
	}
	return nil
}

// listNodes retries, because 4.2 can answer 500 just after a node has started.
func listNodes(c *lab.Cluster) (nodes []brokerNode, err error) {
	err = retryUntil(waitLimit/8, func() error { return callCluster(c, http.MethodGet, "nodes", nil, &nodes) })
	return nodes, err
}

// checkNodes asks the cluster whether each of nodes is as wanted.
func checkNodes(c *lab.Cluster, nodes []*lab.Node, want func(brokerNode) bool) error {
	listed, err := listNodes(c)
	if err != nil {
		return err
	}
	for _, n := range nodes {
		if !slices.ContainsFunc(listed, func(l brokerNode) bool { return l.Name == n.Name && want(l) }) {
			return fmt.Errorf("%s is not yet as wanted in %+v", n.Name, listed)
		}
	}
	return nil
}

func runTool(n *lab.Node, tool string, args ...string) (string, error) {
	cmd, err := n.Command(context.Background(), tool, args...)
	if err != nil {
		return "", err
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s on %s: %w\n%s", tool, strings.Join(args, " "), n.Name, err, out)
	}
	return string(out), err
}
