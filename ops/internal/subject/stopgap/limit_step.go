package stopgap

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

// changeLimit sets one limit of a node, once its checks have passed again.
type changeLimit struct {
	cluster.LimitChange
	Record recordChange `json:"record,omitzero"`
}

func (changeLimit) Kind() string { return "change-node-limit" }

func (c changeLimit) step() plan.Step {
	back := changeLimit{cluster.LimitChange{Node: c.Node, Of: c.Of, Before: c.After, After: c.Before}, c.Record.reversed()}
	return plan.NewStep(plan.Main, c.summary(), c).Locally().
		UndoneBy(plan.NewStep(plan.Main, back.summary(), back).Locally())
}

func (c changeLimit) summary() string {
	if c.Before == c.After {
		return "Update the record of the stopgap"
	}
	return fmt.Sprintf("Set the %s of %s to %s", c.Noun(), c.Node, c.After)
}

// decimal always has a point, which the broker's config needs.
func decimal(share float64) string {
	said := strconv.FormatFloat(share, 'f', -1, 64)
	return said + when(!strings.Contains(said, "."), ".0")
}

// ctlArguments are those of rabbitmqctl.
func ctlArguments(c cluster.LimitChange) []string {
	bytes, share := strconv.FormatInt(c.After.Bytes.Value, 10), decimal(c.After.Share)
	switch relative := c.After.Share > 0; {
	case c.Of == cluster.MemoryLimit && relative:
		return []string{"set_vm_memory_high_watermark", share}
	case c.Of == cluster.MemoryLimit:
		return []string{"set_vm_memory_high_watermark", "absolute", bytes}
	case relative:
		return []string{"set_disk_free_limit", "mem_relative", share}
	}
	return []string{"set_disk_free_limit", bytes}
}

func (c changeLimit) listed(ctx context.Context, conn *run.Conn) (cluster.Node, error) {
	nodes, err := conn.Broker.Nodes(ctx)
	node, _ := (&cluster.Snapshot{Nodes: nodes}).Node(c.Node)
	return node, err
}

// reached takes any other limit for a share whose bytes nobody knows.
func (c changeLimit) reached(g gauge) bool {
	if !g.resolve(c.After).Bytes.Known {
		return g.limit.Bytes.Known && g.limit.Bytes != c.Before.Bytes
	}
	return g.at(c.After)
}

// check judges the change by a fresh look, and reports whether the limit is set already.
func (c changeLimit) check(ctx context.Context, conn *run.Conn, p *plan.Plan) (set bool, err error) {
	node, err := c.listed(ctx, conn)
	if err != nil {
		return false, err
	}
	switch g := readGauge(ctx, conn, node, c.Of); {
	case !g.require(p, c.Node):
	case c.reached(g):
		return true, nil
	case c.Before.Bytes.Known && g.limit.Bytes != c.Before.Bytes:
		p.Refuse(checkChanged, "roll back the later run first, or set the limit that you want with set-limit",
			"The %s of %s has become %s since", c.Noun(), c.Node, g.limit)
	default:
		c.After = g.resolve(c.After)
		g.judge(p, c.LimitChange)
	}
	return false, nil
}

func (c changeLimit) Review(ctx context.Context, conn *run.Conn, p *plan.Plan, _ bool) error {
	set, err := c.check(ctx, conn, p)
	if set && c.Before != c.After {
		p.Note("The %s is %s already, as after a restart.", c.Noun(), c.After)
	}
	return err
}

// alreadySet passes what Precheck saw on to Do, since each look costs a command.
func (c changeLimit) alreadySet(env *run.Env) *bool {
	return run.Shared(env, "limit "+c.StopgapID(), func() *bool { return new(bool) })
}

func (c changeLimit) Precheck(ctx context.Context, env *run.Env) (bool, error) {
	var fresh plan.Plan
	set, err := c.check(ctx, env.Conn, &fresh)
	if *c.alreadySet(env) = set; err != nil {
		return false, err
	} else if !set {
		return false, refusal(env, &fresh)
	}
	return c.Record.done(ctx, env.Broker)
}

func (c changeLimit) Done(ctx context.Context, env *run.Env) (bool, error) {
	if set, err := c.isSet(ctx, env); !set {
		return false, err
	}
	return c.Record.done(ctx, env.Broker)
}

// isSet goes by the statistics, as every operator's Overview does. It asks the node only where they cannot tell.
func (c changeLimit) isSet(ctx context.Context, env *run.Env) (bool, error) {
	node, err := c.listed(ctx, env.Conn)
	g := listedGauge(node, c.Of)
	if err == nil && (!g.limit.Bytes.Known || c.Before.Bytes == c.After.Bytes) {
		g = readGauge(ctx, env.Conn, node, c.Of)
		err = g.err
	}
	return err == nil && c.reached(g), err
}

func (c changeLimit) Do(ctx context.Context, env *run.Env) error {
	return withRecords(ctx, env.Broker, []recordChange{c.Record}, func() error {
		if *c.alreadySet(env) {
			return nil
		}
		isSet := func(ctx context.Context) (bool, error) { return c.isSet(ctx, env) }
		return env.Tool(ctx, isSet, c.Node, "rabbitmqctl", ctlArguments(c.LimitChange)...)
	})
}
