package broker

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
)

const lightOverview = "overview?disable_stats=true"

// Overview reads the cluster's name and version. It has no listeners: those come only
// with the statistics, which hang beside a frozen node.
func (c *api) Overview(ctx context.Context) (cluster.Overview, error) {
	return c.overview(ctx, lightOverview)
}

func (c *api) overview(ctx context.Context, path string) (cluster.Overview, error) {
	var row struct {
		ClusterName string          `json:"cluster_name"`
		Node        string          `json:"node"`
		Version     cluster.Version `json:"rabbitmq_version"`
		RatesMode   string          `json:"rates_mode"`
		Listeners   []struct {
			Node     string           `json:"node"`
			Protocol string           `json:"protocol"`
			Port     cluster.Opt[int] `json:"port"`
		} `json:"listeners"`
	}
	err := c.Get(ctx, path, &row)
	if errors.Is(err, ErrNotFound) {
		return cluster.Overview{}, notManagement(c.inOrder()[0], 404)
	}
	if err == nil && row.ClusterName == "" && !row.Version.Known() {
		return cluster.Overview{}, notManagement(c.inOrder()[0], 200)
	}
	o := cluster.Overview{ClusterName: row.ClusterName, Node: row.Node, Version: row.Version, RatesMode: row.RatesMode}
	for _, l := range row.Listeners {
		o.Listeners = append(o.Listeners, cluster.Listener{Node: l.Node, Protocol: l.Protocol, Port: l.Port.Value})
	}
	return o, err
}

func listenerPort(overview cluster.Overview, node, protocol string) string {
	for _, l := range overview.Listeners {
		if l.Node == node && strings.EqualFold(l.Protocol, protocol) {
			return strconv.Itoa(l.Port)
		}
	}
	return ""
}
