package broker

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
)

const lightOverview = "overview?disable_stats=true"

// Overview reads the cluster's name and version. It has no listeners: those come only
// with the statistics, which hang beside a frozen node.
func (c *Client) Overview(ctx context.Context) (cluster.Overview, error) {
	return c.overview(ctx, lightOverview)
}

func (c *Client) overview(ctx context.Context, path string) (cluster.Overview, error) {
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
	overview := cluster.Overview{ClusterName: row.ClusterName, Node: row.Node, Version: row.Version, RatesMode: row.RatesMode}
	for _, l := range row.Listeners {
		overview.Listeners = append(overview.Listeners, cluster.Listener{Node: l.Node, Protocol: l.Protocol, Port: l.Port.Value})
	}
	return overview, err
}

type nodeRow struct {
	Name         string                `json:"name"`
	Type         string                `json:"type"`
	Running      bool                  `json:"running"`
	Drained      cluster.Opt[bool]     `json:"being_drained"`
	Partitions   cluster.Opt[[]string] `json:"partitions"`
	MemoryAlarm  cluster.Opt[bool]     `json:"mem_alarm"`
	DiskAlarm    cluster.Opt[bool]     `json:"disk_free_alarm"`
	MemoryUsed   cluster.Opt[int64]    `json:"mem_used"`
	MemoryLimit  cluster.Opt[int64]    `json:"mem_limit"`
	DiskFree     cluster.Opt[int64]    `json:"disk_free"`
	DiskLimit    cluster.Opt[int64]    `json:"disk_free_limit"`
	UptimeMillis cluster.Opt[int64]    `json:"uptime"`
	Process      cluster.Opt[string]   `json:"os_pid"`
	Version      cluster.Version       `json:"rabbitmq_version"`
	Plugins      cluster.Opt[[]string] `json:"enabled_plugins"`
	Applications []struct {
		Name    string          `json:"name"`
		Version cluster.Version `json:"version"`
	} `json:"applications"`
}

func (r *nodeRow) node() cluster.Node {
	for _, application := range r.Applications {
		if application.Name == "rabbit" && !r.Version.Known() {
			r.Version = application.Version
		}
	}
	return cluster.Node{
		Name: r.Name, Type: r.Type, Running: r.Running, Drained: r.Drained.Value, Partitions: append([]string{}, r.Partitions.Value...),
		MemoryAlarm: r.MemoryAlarm.Value, DiskAlarm: r.DiskAlarm.Value,
		MemoryUsed: r.MemoryUsed, MemoryLimit: r.MemoryLimit, DiskFree: r.DiskFree, DiskLimit: r.DiskLimit,
		Uptime:  cluster.Opt[time.Duration]{Value: time.Duration(r.UptimeMillis.Value) * time.Millisecond, Known: r.UptimeMillis.Known},
		Process: r.Process.Value, Version: r.Version, Plugins: r.Plugins.Value,
	}
}

// Nodes lists the nodes. Beside a frozen node the full listing hangs for a
// minute, so a slow one is raced by the light listing, which has no figures.
func (c *Client) Nodes(ctx context.Context) ([]cluster.Node, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		nodes []cluster.Node
		err   error
	}
	answers := make(chan answer, 2)
	ask := func(path string) {
		nodes, err := list(ctx, c, path, (*nodeRow).node)
		answers <- answer{nodes, err}
	}
	go ask("nodes")
	light := time.AfterFunc(2*suspectAfter, func() { ask("nodes?disable_stats=true") })
	defer light.Stop()
	first := <-answers
	slices.SortFunc(first.nodes, func(a, b cluster.Node) int { return cluster.CompareNodes(a.Name, b.Name) })
	return first.nodes, first.err
}
