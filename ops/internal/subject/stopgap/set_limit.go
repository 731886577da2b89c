package stopgap

import (
	"context"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

type limitRequest struct {
	node, memory, disk string
	lasts              cluster.Opt[time.Duration]

	gauge gauge
}

func (r *limitRequest) Params() []command.Param {
	return []command.Param{
		command.NodeArg(&r.node),
		{Name: "memory", Into: &r.memory, Shape: "X",
			Help: "the watermark: 6GiB, or 70% of the host's memory"},
		{Name: "disk", Into: &r.disk, Shape: "X",
			Help: "the least free space: 2GB, or 150% of the host's memory"},
		forParam(&r.lasts),
	}
}

// wanted is the limit that was asked for.
func (r *limitRequest) wanted() (of string, w cluster.Watermark, err error) {
	if (r.memory == "") == (r.disk == "") {
		return "", w, plan.BadInput("set-limit changes one limit; give either --memory or --disk")
	}
	if of = cluster.MemoryLimit; r.disk != "" {
		of = cluster.DiskLimit
	}
	if w, err = parseWatermark(r.memory + r.disk); err == nil && of == cluster.MemoryLimit && w.Share > 1 {
		err = fmt.Errorf("%s is more than the host has; give a share up to 100%%, or a size with its unit", r.memory)
	}
	if err != nil {
		return of, w, plan.BadInput("--%s: %w", of, err)
	}
	return of, w, checkLasts(r.lasts)
}

// parseWatermark takes a bare number for a share, unless it can only be bytes.
func parseWatermark(typed string) (cluster.Watermark, error) {
	const largestShare, fewestBytes = 10, 1 << 20
	digits, percent := strings.CutSuffix(typed, "%")
	share, err := strconv.ParseFloat(digits, 64)
	if percent {
		share /= 100
	}
	switch {
	case err != nil, !percent && (share == 0 || share >= fewestBytes):
		n, err := parseSize(typed)
		return cluster.Watermark{Bytes: cluster.Known(n)}, err
	case share >= 1e-6 && share <= largestShare:
		return cluster.Watermark{Share: math.Round(share*1e9) / 1e9}, nil
	}
	return cluster.Watermark{}, fmt.Errorf("%q is neither a share nor a size; write it as 70%% or 6GiB", typed)
}

func (r *limitRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	of, _, err := r.wanted()
	if err != nil {
		return plan.Observation{}, err
	}
	o, err := c.Main(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartNodes}})
	if err != nil || !o.Main().Has(cluster.PartNodes) {
		return o, err
	}
	node, err := o.Main().FindNode(r.node)
	if err == nil {
		r.gauge = observeGauge(ctx, c, node, of)
	}
	return o, err
}

func (r *limitRequest) Plan(o plan.Observation) (plan.Plan, error) {
	side := o.Main()
	of, wanted, err := r.wanted()
	change := cluster.LimitChange{Of: of, Before: r.gauge.limit, After: r.gauge.resolve(wanted)}
	p := plan.Plan{Title: "Set the " + change.Noun() + " on " + side.Context}
	if err != nil || !p.Require(side.Snapshot, cluster.PartNodes) {
		return p, err
	}
	node, err := side.FindNode(r.node)
	change.Node, p.Title = node.Name, fmt.Sprintf("Set the %s of %s on %s", change.Noun(), node.Name, side.Context)
	if err != nil || !r.gauge.require(&p, node.Name) {
		return p, err
	}
	step := changeLimit{LimitChange: change}
	if step.Record, err = recordOf(r.gauge.into(o), cluster.Stopgap{Limit: &change}, r.lasts); err != nil {
		return p, err
	}
	if r.gauge.at(change.After) && step.Record.idle() {
		p.Note("The %s is %s already.", change.Noun(), change.After)
		return p, nil
	}
	r.gauge.judge(&p, change)
	p.Note("The node forgets this when it restarts. To keep it, put %s in its rabbitmq.conf.", configLine(change))
	if !r.gauge.asked && !r.gauge.recorded && of == cluster.MemoryLimit {
		p.Note("Without a node command the present watermark is known only in bytes, and would be restored as such.")
	}
	noteRecord(&p, o, step.Record, r.lasts)
	addStage(&p, node.Name, step.step())
	return p, nil
}

func configLine(c cluster.LimitChange) string {
	key := map[string]string{cluster.MemoryLimit: "vm_memory_high_watermark", cluster.DiskLimit: "disk_free_limit"}[c.Of]
	if c.After.Share > 0 {
		return key + ".relative = " + decimal(c.After.Share)
	}
	return fmt.Sprint(key, ".absolute = ", c.After.Bytes.Value)
}

// judge adds the checks of a change to a limit, in either direction.
func (g gauge) judge(p *plan.Plan, c cluster.LimitChange) {
	const (
		mostShare = 0.8
		leastFree = 50_000_000
	)
	if g.at(c.After) {
		return
	}
	p.Change(c.Noun(), g.limit.String(), c.After.String())
	next, memory := c.After.Bytes, c.Of == cluster.MemoryLimit
	level, raises := "has "+text.Bytes(g.level.Value)+" free", g.level.Value < next.Value
	if memory {
		level, raises = "uses "+text.Bytes(g.level.Value), g.level.Value > next.Value
	}
	switch {
	case !next.Known || !g.level.Known:
		p.Block("raises-alarm", "give a size instead of a share, or "+g.howToAsk(),
			"Whether this raises an alarm on %s cannot be told", c.Node)
	case raises && g.alarm:
		p.Warn("alarm-stays", "", "The alarm stays: %s %s", c.Node, level)
	case raises:
		p.Block("raises-alarm", "leave more room",
			"%s %s, so this raises an alarm at once, which blocks every publisher of the cluster", c.Node, level)
	case g.alarm:
		p.Pass("raises-alarm", "The alarm clears: %s %s", c.Node, level)
	default:
		p.Pass("raises-alarm", "No alarm is raised: %s %s", c.Node, level)
	}
	switch raised := next.Value > g.limit.Bytes.Value; {
	case !memory && !raised && next.Known && next.Value < leastFree:
		p.Warn("disk-margin", "",
			"That leaves less than the broker's default of 50 MB, and a node whose disk fills up crashes")
	case !memory, !raised:
	case !g.total.Known:
		p.Warn("host-memory", g.howToAsk(), "The host's memory is not known. A node that outgrows it is killed")
	case next.Value > g.total.Value:
		p.Refuse("host-memory", "give less", "That is more than the %s that the host has", text.Bytes(g.total.Value))
	case float64(next.Value) > mostShare*float64(g.total.Value):
		p.Warn("host-memory", "", "That leaves little of the host's %s. A node that outgrows it is killed",
			text.Bytes(g.total.Value))
	}
	if !g.asked && !g.recorded {
		p.Warn("node-command", "set node_command in the context, or pass --node-command",
			"No node command is set, so you will be asked to run: %s",
			text.Command(append([]string{"rabbitmqctl", "-n", c.Node}, ctlArguments(c)...)...))
	}
}
