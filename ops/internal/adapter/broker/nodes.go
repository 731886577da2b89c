package broker

import (
	"context"
	"errors"
	"slices"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

type nodeRow struct {
	Name           string                `json:"name"`
	Type           string                `json:"type"`
	Running        bool                  `json:"running"`
	Drained        cluster.Opt[bool]     `json:"being_drained"`
	Partitions     cluster.Opt[[]string] `json:"partitions"`
	MemoryAlarm    cluster.Opt[bool]     `json:"mem_alarm"`
	DiskAlarm      cluster.Opt[bool]     `json:"disk_free_alarm"`
	MemoryUsed     cluster.Opt[int64]    `json:"mem_used"`
	MemoryLimit    cluster.Opt[int64]    `json:"mem_limit"`
	DiskFree       cluster.Opt[int64]    `json:"disk_free"`
	DiskLimit      cluster.Opt[int64]    `json:"disk_free_limit"`
	FilesUsed      cluster.Opt[int64]    `json:"fd_used"`
	FilesLimit     cluster.Opt[int64]    `json:"fd_total"`
	ProcessesUsed  cluster.Opt[int64]    `json:"proc_used"`
	ProcessesLimit cluster.Opt[int64]    `json:"proc_total"`
	UptimeMillis   cluster.Opt[int64]    `json:"uptime"`
	Process        cluster.Opt[string]   `json:"os_pid"`
	Version        cluster.Version       `json:"rabbitmq_version"`
	Plugins        cluster.Opt[[]string] `json:"enabled_plugins"`
	Applications   []struct {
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
	uptime := time.Duration(r.UptimeMillis.Value) * time.Millisecond
	return cluster.Node{
		Name: r.Name, Type: r.Type, Running: r.Running, Drained: r.Drained.Value,
		Partitions: append([]string{}, r.Partitions.Value...), MemoryAlarm: r.MemoryAlarm.Value, DiskAlarm: r.DiskAlarm.Value,
		MemoryUsed: r.MemoryUsed, MemoryLimit: r.MemoryLimit, DiskFree: r.DiskFree, DiskLimit: r.DiskLimit,
		Files:     cluster.Quota{Used: r.FilesUsed, Limit: r.FilesLimit},
		Processes: cluster.Quota{Used: r.ProcessesUsed, Limit: r.ProcessesLimit},
		Uptime:    cluster.Opt[time.Duration]{Value: uptime, Known: r.UptimeMillis.Known},
		Process:   r.Process.Value, Version: r.Version, Plugins: r.Plugins.Value,
	}
}

const lightNodes = "nodes?disable_stats=true"

// Nodes lists the nodes. Beside a frozen node the full listing hangs for a
// minute, so a slow one is raced by the light listing, which has no figures.
func (c nodesAPI) Nodes(ctx context.Context) ([]cluster.Node, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		nodes []cluster.Node
		err   error
	}
	answers := make(chan answer, 2)
	ask := func(path string) {
		nodes, err := c.listNodes(ctx, path)
		answers <- answer{nodes, err}
	}
	go ask("nodes")
	light := time.AfterFunc(2*suspectAfter, func() { ask(lightNodes) })
	defer light.Stop()
	first := <-answers
	if found, silent := errors.AsType[*silence](first.err); silent {
		first = answer{nodes: slices.Clone(found.nodes)}
	}
	c.Place(ctx, first.nodes)
	return first.nodes, first.err
}

func (c *api) listNodes(ctx context.Context, path string) ([]cluster.Node, error) {
	lackAlarms := false
	nodes, err := list(ctx, c, path, func(r *nodeRow) cluster.Node {
		lackAlarms = lackAlarms || r.Running && !r.MemoryAlarm.Known
		return r.node()
	})
	if err != nil {
		return nil, err
	} else if lackAlarms {
		c.raiseAlarms(ctx, nodes)
	}
	slices.SortFunc(nodes, func(a, b cluster.Node) int { return cluster.CompareNodes(a.Name, b.Name) })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.nodes = slice.Map(nodes, func(n cluster.Node) string { return n.Name })
	return nodes, nil
}

// NodeTrends returns a copy of nodes with the broker's samples of their memory and free disk.
func (c nodesAPI) NodeTrends(ctx context.Context, nodes []cluster.Node) ([]cluster.Node, error) {
	type trendRow struct {
		Name   string                  `json:"name"`
		Memory cluster.Opt[samplesRow] `json:"mem_used_details"`
		Disk   cluster.Opt[samplesRow] `json:"disk_free_details"`
	}
	rows, err := list(ctx, c.api, "nodes"+historyQuery, same[trendRow])
	beforeStart := func(s cluster.Sample) bool { return s.Value == 0 }
	nodes = slices.Clone(nodes)
	for _, row := range rows {
		if i := slices.IndexFunc(nodes, func(n cluster.Node) bool { return n.Name == row.Name }); i >= 0 {
			nodes[i].MemoryTrend = slices.DeleteFunc(row.Memory.Value.trend(), beforeStart)
			nodes[i].DiskTrend = slices.DeleteFunc(row.Disk.Value.trend(), beforeStart)
		}
	}
	return nodes, err
}

func (c nodesAPI) featureFlags(ctx context.Context) ([]cluster.FeatureFlag, error) {
	return listVia(ctx, c.api, library.ListFeatureFlags, func(f rabbithole.FeatureFlag) cluster.FeatureFlag {
		return cluster.FeatureFlag{Name: f.Name, State: string(f.State), Stability: string(f.Stability)}
	})
}

// EnableFeatureFlag enables a flag for good.
func (c nodesAPI) EnableFeatureFlag(ctx context.Context, name string) error {
	return written(c.library(ctx).EnableFeatureFlag(name))
}

// Headcount is how much of its cluster the answering node sees running. It is zero if that cannot be read at once.
func (c nodesAPI) Headcount(ctx context.Context) cluster.Headcount {
	ctx, cancel := context.WithTimeout(ctx, suspectAfter)
	defer cancel()
	rows, _ := list(ctx, c.api, lightNodes+"&columns=running", same[nodeRow])
	return cluster.Headcount{Running: slice.Count(rows, func(r nodeRow) bool { return r.Running }), Nodes: len(rows)}
}
