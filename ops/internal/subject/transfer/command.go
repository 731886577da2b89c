package transfer

import (
	"cmp"
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/subject/celery"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
)

func init() {
	catalogue.Action[moveRequest](command.Spec{
		Name: "move", Summary: "Move a queue's messages to another queue, vhost or cluster",
		Help: `A message leaves the source only when the destination has confirmed it, and
order is kept. A crash loses nothing and repeats at most 2,000 messages; a stop
with ctrl+c repeats none, or says so. Run it again to carry on. The destination
must exist.`,
		Example: `  warren move orders --to-queue orders.quorum
  warren move orders --vhost shop --to green --rate 500 --follow
  warren move orders --to-queue orders.eu --where 'json.region == "eu"'
  warren move celery --vhost old --to-vhost new --celery`,
		Takes: []resource.Kind{resource.Queue}, OneOf: []string{"to-queue", "to-vhost", "to"},
		Unavailable: func(s *cluster.Snapshot, ref resource.Ref) string {
			if q, ok := ref.Queue(s); ok && Unmovable(q) != "" {
				return "it is " + Unmovable(q)
			}
			return ""
		},
	})
}

type moveRequest struct {
	from, to          cluster.QueueID
	target, parking   string
	limit, rate       int64
	follow, ignoreETA bool
	celery            bool
	levels            celery.Target
	only              Selection
}

func (r *moveRequest) Params() []command.Param {
	return command.QueueArg(&r.from, slices.Insert([]command.Param{
		{Name: "to", Into: &r.target, Kind: command.Target,
			Help: "the destination's cluster, if another: a context or a management URL"},
		{Name: "to-vhost", Into: &r.to.Vhost, Kind: command.Vhost, Help: "the destination's vhost, if another"},
		{Name: "to-queue", Into: &r.to.Name, Shape: "QUEUE", Common: true,
			Help: "the destination queue, if it has another name"},
		{Name: "limit", Into: &r.limit, Positive: true, Help: "move at most this many messages"},
		{Name: "rate", Into: &r.rate, Positive: true, Help: "move at most this many messages a second"},
		{Name: "follow", Into: &r.follow, Help: "keep moving what arrives, until stopped"},
		{Name: "celery", Into: &r.celery, Help: "send Celery tasks with an ETA through the destination's delay levels"},
		{Name: "celery-key", Into: &r.levels.Key, Shape: "KEY",
			Help: "the destination's routing key, if its bindings give several"},
		{Name: "celery-prefix", Into: &r.levels.Prefix, Shape: "PREFIX",
			Help: "the prefix of the delay levels' names, if they have one"},
		{Name: "ignore-eta", Into: &r.ignoreETA, Help: "move Celery tasks with an ETA to a quorum queue as they are"},
		{Name: "parking-queue", Into: &r.parking, Shape: "QUEUE",
			Help: "where messages that cannot be moved go (default warren.parked.QUEUE)"},
	}, 3, r.only.Params()...)...)
}

func (r *moveRequest) move() Move {
	m := Move{
		From: r.from, To: cluster.QueueID{Vhost: cmp.Or(r.to.Vhost, r.from.Vhost), Name: cmp.Or(r.to.Name, r.from.Name)},
		Limit: r.limit, Rate: float64(r.rate), Follow: r.follow, Parking: r.parking,
		StopAtETA: !r.ignoreETA, Standalone: true, Only: r.only,
	}
	if r.target != "" {
		m.ToRole = plan.Destination
	}
	if r.celery {
		m.Celery = &r.levels
	}
	return m
}

func (r *moveRequest) Observe(ctx context.Context, c *observe.Clusters) (o plan.Observation, err error) {
	switch {
	case r.target+r.to.Vhost+r.to.Name == "":
		return o, plan.BadInput("move needs a destination; give --to-queue, --to-vhost or --to")
	case !r.celery && r.levels != celery.Target{}:
		return o, plan.BadInput("--celery-key and --celery-prefix only apply with --celery; add it, or leave them out")
	case r.follow && !r.only.IsZero():
		return o, plan.BadInput("--follow cannot choose among messages, since the others would never be given back; " +
			"leave it out, and repeat the move")
	case r.celery && r.ignoreETA:
		return o, plan.BadInput("--celery and --ignore-eta ask for opposite things; give one of them")
	}
	m, parts := r.move(), []cluster.Part{cluster.PartNodes, cluster.PartQueues, cluster.PartPolicies}
	if r.celery {
		parts = append(parts, cluster.PartBacklog, cluster.PartExchanges, cluster.PartBindings)
	}
	want := func(ids ...cluster.QueueID) cluster.Want {
		ids = slices.Compact(ids)
		return cluster.Want{Parts: parts, Details: ids, Count: cluster.Counting{Queues: ids, Quick: true}}
	}
	if r.target == "" {
		o, err = c.Main(ctx, want(m.From, m.To))
	} else {
		o, err = c.Sides(ctx,
			observe.Look{Role: plan.Main, Want: want(m.From)}, observe.Look{Role: m.ToRole, Target: r.target, Want: want(m.To)})
	}
	if err != nil {
		return o, err
	}
	return o, r.only.Observe(ctx, c, o, r.from)
}

func (r *moveRequest) Plan(o plan.Observation) (plan.Plan, error) { return Plan(o, r.move()) }
