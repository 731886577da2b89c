package broker

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
)

const lightOverview = "overview?disable_stats=true"

// Overview reads the cluster's name and version. It has no listeners: those come only
// with the statistics, which hang beside a frozen node.
func (c *api) Overview(ctx context.Context) (cluster.Overview, error) {
	off := make(chan bool, 1)
	go func() { off <- c.lacksStatistics(ctx) }()
	overview, err := c.overview(ctx, lightOverview)
	if found, silent := errors.AsType[*silence](err); silent {
		overview, err = found.overview, nil
	}
	if overview.ClusterName = c.steadyName(ctx, overview.ClusterName); err == nil && <-off {
		overview.StatisticsOff, overview.RatesMode = true, "none" // it goes on naming the mode that it would use
	}
	return overview, err
}

// lacksStatistics asks for a channel that does not exist, which only a broker with statistics looks for.
// The overview's own word for it is true whenever it is asked without them, and with them it is costly.
func (c *api) lacksStatistics(ctx context.Context) bool {
	c.mu.Lock()
	off, fresh := c.statisticsOff, time.Since(c.statisticsSeen) < identityLifetime
	c.mu.Unlock()
	if fresh {
		return off
	}
	ctx, cancel := context.WithTimeout(ctx, probeLimit) // the search hangs beside a frozen node
	defer cancel()
	err := c.read(ctx, "channels/warren", readLimit, skipBody)
	c.mu.Lock()
	defer c.mu.Unlock()
	if off = errors.Is(err, ErrNoStatistics); off || errors.Is(err, ErrNotFound) {
		c.statisticsOff, c.statisticsSeen = off, time.Now()
	}
	return c.statisticsOff
}

func (c *api) overview(ctx context.Context, path string) (cluster.Overview, error) {
	var row struct {
		ClusterName string          `json:"cluster_name"`
		Node        string          `json:"node"`
		Version     cluster.Version `json:"rabbitmq_version"`
		RatesMode   string          `json:"rates_mode"`
		Erlang      cluster.Version `json:"erlang_version"`
		MayChange   *bool           `json:"is_op_policy_updating_enabled"`
		Listeners   []struct {
			Node     string           `json:"node"`
			Protocol string           `json:"protocol"`
			Port     cluster.Opt[int] `json:"port"`
		} `json:"listeners"`
		Totals cluster.Opt[struct{ Queues, Exchanges int64 }] `json:"object_totals"`
	}
	err := c.Get(ctx, path, &row)
	if errors.Is(err, ErrNotFound) {
		return cluster.Overview{}, notManagement(c.inOrder()[0], 404)
	}
	if err == nil && row.ClusterName == "" && !row.Version.Known() {
		return cluster.Overview{}, notManagement(c.inOrder()[0], 200)
	}
	o := cluster.Overview{ClusterName: row.ClusterName, Node: row.Node, Version: row.Version, RatesMode: row.RatesMode}
	o.Totals, o.Erlang = row.Totals.Value, row.Erlang
	if err == nil {
		c.expectQueues(o.Totals.Queues)
	}
	o.OperatorPoliciesLocked = row.MayChange != nil && !*row.MayChange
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
