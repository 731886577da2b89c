package stopgap

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// gauge is one limit of a node, and how near the node is to it.
type gauge struct {
	node, of string
	limit    cluster.Watermark
	// level is the memory in use, or the free disk space. total is the host's memory.
	level, total cluster.Opt[int64]
	alarm, down  bool
	// asked is true if the node itself gave these. Its statistics trail, and lack the share and the total.
	asked bool
	// recorded is true for a recording, whose nodes cannot be asked whether or not there is a node command.
	recorded bool
	err      error
}

// gaugeQueries give the share, the limit, the level and the total. The broker keeps a disk limit only in bytes.
var gaugeQueries = map[string]string{
	cluster.MemoryLimit: `{Used, Limit} = vm_memory_monitor:get_memory_use(bytes), ` +
		`Share = case vm_memory_monitor:get_vm_memory_high_watermark() of ` +
		`{absolute, _} -> 0; {relative, R} -> R; R -> R end, ` +
		`{gauge, Share, Limit, Used, vm_memory_monitor:get_total_memory()}.`,
	cluster.DiskLimit: `{gauge, 0, rabbit_disk_monitor:get_disk_free_limit(), rabbit_disk_monitor:get_disk_free(), ` +
		`vm_memory_monitor:get_total_memory()}.`,
}

var gaugeAnswer = regexp.MustCompile(`\{gauge,\s*([^,\s]+),\s*([^,\s]+),\s*([^,\s]+),\s*([^}\s]+)\}`)

func listedGauge(node cluster.Node, of string) gauge {
	g := gauge{node: node.Name, of: of, down: !node.Running, level: node.DiskFree, alarm: node.DiskAlarm}
	if g.limit.Bytes = node.Limit(of); of == cluster.MemoryLimit {
		g.level, g.alarm = node.MemoryUsed, node.MemoryAlarm
	}
	return g
}

func readGauge(ctx context.Context, conn *run.Conn, node cluster.Node, of string) gauge {
	g := listedGauge(node, of)
	if g.down || !conn.Tools.Available() {
		return g
	}
	output, err := conn.Tools.Ask(ctx, time.Minute, node.Name, "rabbitmqctl", "eval", gaugeQueries[of])
	fields := gaugeAnswer.FindStringSubmatch(output)
	if g.err = err; err == nil && fields == nil {
		g.err = fmt.Errorf("it answered %.200q", output)
	}
	if g.err != nil {
		return g
	}
	number := func(i int) cluster.Opt[int64] {
		n, err := strconv.ParseInt(fields[i], 10, 64)
		return cluster.Opt[int64]{Value: n, Known: err == nil}
	}
	g.limit.Share, _ = strconv.ParseFloat(fields[1], 64)
	g.limit.Bytes, g.level, g.total, g.asked = number(2), number(3), number(4), true
	if g.alarm = g.level.Known && g.level.Value < g.limit.Bytes.Value; of == cluster.MemoryLimit {
		g.alarm = g.level.Value > g.limit.Bytes.Value
	}
	return g
}

// observeGauge runs no command for a recording.
func observeGauge(ctx context.Context, c *observe.Clusters, node cluster.Node, of string) gauge {
	if c.Recorded() {
		g := listedGauge(node, of)
		g.recorded = true
		return g
	}
	return readGauge(ctx, c.MainConn(), node, of)
}

// require blocks a plan unless the present limit is known, without which there is no way back.
func (g gauge) require(p *plan.Plan, node string) bool {
	switch {
	case g.down:
		p.Refuse("node-down", "start it; it comes up with the limit in its rabbitmq.conf", "%s is down", node)
	case g.err != nil:
		p.Refuse("node-command", "correct the node command; `warren doctor` tries it",
			"%s could not be asked for its limit: %s", node, text.Error(g.err))
	case !g.limit.Bytes.Known:
		p.Refuse("not-observed", g.howToAsk(), "The broker's statistics do not give the present limit of %s", node)
	default:
		return true
	}
	return false
}

func (g gauge) howToAsk() string {
	if g.recorded {
		return "plan it on the cluster itself"
	}
	return "set a node command"
}

// resolve works out the bytes of a share as the broker does.
func (g gauge) resolve(w cluster.Watermark) cluster.Watermark {
	if bytes := w.Share * float64(g.total.Value); w.Share > 0 && g.total.Known {
		if g.of == cluster.DiskLimit {
			bytes = math.Round(bytes)
		}
		w.Bytes = cluster.Known(int64(bytes))
	}
	return w
}

// at reports whether the limit is w, as far as can be told.
func (g gauge) at(w cluster.Watermark) bool {
	if g.asked && g.of == cluster.MemoryLimit && g.limit.Share != w.Share {
		return false
	}
	return g.limit.Bytes.Known && g.limit.Bytes == g.resolve(w).Bytes
}

// into gives the observation with this limit in place of what the statistics say.
func (g gauge) into(o plan.Observation) plan.Observation {
	side := o.Main()
	side.Snapshot = new(*side.Snapshot)
	side.Nodes = slices.Clone(side.Nodes)
	for i := range side.Nodes {
		if n := &side.Nodes[i]; n.Name == g.node && g.of == cluster.MemoryLimit {
			n.MemoryLimit = g.limit.Bytes
		} else if n.Name == g.node {
			n.DiskLimit = g.limit.Bytes
		}
	}
	o.Sides = map[plan.Role]plan.Side{plan.Main: side}
	return o
}
