package migrate

import (
	"cmp"
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
)

// refKind is that of a migration's screen and of its rows.
const refKind resource.Kind = "migration"

func init() {
	const carriesOn = "It runs until it must wait for people, says for what, and exits 3. " +
		"Repeat it to carry on, from any host."
	onScreen := []resource.Kind{refKind}
	catalogue.Family("migrate", "Move queues, vhosts and clusters to quorum queues without losing a message", "")
	catalogue.Report[statusRequest](command.Spec{
		Name: "migrate status", Summary: "Show migrations, old beside new, and what each waits for",
		Help: "With --to-queue, --to-vhost or --to it shows any two queues, vhosts or clusters, " +
			"whoever is cutting them over.",
		Example: `  warren migrate status
  warren migrate status orders --vhost shop --to-queue orders.v2
  warren migrate status shop --to-vhost shop-v2`,
		Likely: func(s *cluster.Snapshot, _ resource.Ref) bool { return records.Keys(s) != nil },
	})
	catalogue.Action[queueRequest](command.Spec{
		Name: "migrate queue", Summary: "Turn a classic queue into a quorum queue, under a new name or in place",
		Help: "With --to-queue, clients keep running and move to the new name one by one. " + carriesOn + "\n" +
			"With --in-place, the name stays, consumers must be stopped, and it finishes in one run.",
		Example: `  warren migrate queue orders --vhost shop --to-queue orders.v2 --wait 1h
  warren migrate queue reports --in-place`,
		Takes: []resource.Kind{resource.Queue, refKind}, OneOf: []string{"to-queue", "in-place"}, Unavailable: notMigratable,
		Likely: func(s *cluster.Snapshot, ref resource.Ref) bool {
			q, ok := ref.Queue(s)
			return ok && q.Mirrored()
		},
	})
	catalogue.Action[vhostRequest](command.Spec{
		Name: "migrate vhost", Summary: "Move a vhost to a new one that has quorum queues", Takes: onScreen,
		Help:    "Topology, policies, permissions and limits are converted and copied, and the backlog follows. " + carriesOn,
		Example: "  warren migrate vhost shop shop-v2 --wait 2h\n  warren migrate vhost tasks tasks-v2 --celery",
	})
	catalogue.Action[clusterRequest](command.Spec{
		Name: "migrate cluster", Summary: "Move to another cluster, blue-green, with mirrored queues as quorum queues",
		Help: "Definitions are converted, copied and verified; then consumers move, then publishers, " +
			"and the rest is drained. " + carriesOn,
		Example: "  warren migrate cluster --context blue --to green --wait 4h", Takes: onScreen,
	})
	catalogue.Action[rollbackRequest](command.Spec{
		Name: "migrate rollback", Summary: "Take a migration's bindings, clients and messages back to the old side",
		Help:    "It needs only the record on the cluster, not the journal of whoever began. " + carriesOn,
		Example: "  warren migrate rollback orders --vhost shop",
	})
	catalogue.Action[retireRequest](command.Spec{
		Name: "migrate retire", Summary: "Delete a migration's old side, once it is empty, unused and past its retention",
		Example: "  warren migrate retire orders --vhost shop\n  warren migrate retire cluster --context blue --retention 7d",
	})
}

func commandLine(request plan.Request) string {
	entry, _ := catalogue.Find(request.Action)
	return entry.Line(request.Args)
}

func notMigratable(s *cluster.Snapshot, ref resource.Ref) string {
	switch q, ok := ref.Queue(s); {
	case !ok:
	case q.Type != cluster.Classic:
		return "it is replicated already"
	case definitions.Owner(q) != "":
		return "it is " + definitions.StaysClassic(q)
	case q.Exclusive || q.AutoDelete:
		return "a quorum queue cannot be " + definitions.Ineligible(q)
	}
	return ""
}

func (o *Options) waitParam() command.Param {
	return command.Param{
		Name: "wait", Into: &o.Wait, Common: true, Help: "follow the backlog this long while clients move",
	}
}

func (o *Options) idleParam() command.Param {
	const help = "in place: how long the default exchange must be idle first"
	return command.Param{Name: "idle", Into: &o.Idle, Default: "30s", Help: help}
}

// forwardRequest begins a migration or carries it on. Each route's Observe completes what is wanted.
type forwardRequest struct {
	Options
	wanted Migration
}

func (r *forwardRequest) params(own ...command.Param) []command.Param {
	return append(own, r.waitParam(), command.Param{Name: "retention", Into: &r.Retention,
		Help: "how long the old side must be empty and unused before it is retired (default 24h)"})
}

func (r *forwardRequest) celeryParams(own ...command.Param) []command.Param {
	return append(r.params(own...),
		command.Param{Name: "celery", Into: &r.wanted.Celery,
			Help: "let new Celery workers declare the queues, and delay tasks that are not yet due"},
		command.Param{Name: "celery-prefix", Into: &r.wanted.CeleryPrefix, Shape: "PREFIX",
			Help: "the prefix of Celery's delay levels, if they have one"})
}

func (r *forwardRequest) observe(ctx context.Context, c *observe.Clusters, route Route) (plan.Observation, error) {
	if r.wanted.Route = route; r.wanted.CeleryPrefix != "" && !r.wanted.Celery {
		return plan.Observation{}, plan.BadInput("--celery-prefix needs --celery")
	}
	return observer{r.wanted, c}.toPlan(ctx)
}

func (r *forwardRequest) Plan(o plan.Observation) (plan.Plan, error) {
	return planForward(o, r.wanted, r.Options)
}

type queueRequest struct {
	forwardRequest
	queue   cluster.QueueID
	newName string
	inPlace bool
}

func (r *queueRequest) Params() []command.Param {
	return append(r.params(command.QueueArg(&r.queue,
		command.Param{Name: "to-queue", Into: &r.newName, Shape: "QUEUE", Help: "the name of the new quorum queue"},
		command.Param{Name: "in-place", Into: &r.inPlace, Help: "keep the name, by way of a holding queue"},
	)...), r.idleParam())
}

func (r *queueRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	r.wanted.From, r.wanted.To = Place{r.queue.Vhost, r.queue.Name}, Place{r.queue.Vhost, cmp.Or(r.newName, r.queue.Name)}
	switch {
	case (r.newName != "") == r.inPlace:
		return plan.Observation{}, plan.BadInput(
			"choose one of --to-queue NEW, which lets clients keep running, and --in-place, which keeps the name")
	case r.inPlace:
		return r.observe(ctx, c, InPlace)
	}
	return r.observe(ctx, c, ToQueue)
}

type vhostRequest struct{ forwardRequest }

func (r *vhostRequest) Params() []command.Param {
	return r.celeryParams([]command.Param{
		{Name: "old", Into: &r.wanted.From.Vhost, Kind: command.Vhost, Positional: true, Required: true,
			Help: "the vhost to leave"},
		{Name: "new", Into: &r.wanted.To.Vhost, Positional: true, Required: true, Help: "the vhost to create"},
	}...)
}

func (r *vhostRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	return r.observe(ctx, c, ToVhost)
}

type clusterRequest struct{ forwardRequest }

func (r *clusterRequest) Params() []command.Param {
	return r.celeryParams([]command.Param{
		{Name: "to", Into: &r.wanted.Target.Target, Kind: command.Target, Required: true,
			Help: "the new cluster: a context or a management URL"},
		{Name: "vhost", Short: "p", Into: &r.wanted.From.Vhost, Kind: command.Vhost, Help: "move only this vhost"},
		{Name: "all", Into: &r.wanted.All, Help: "convert every eligible classic queue, not only the mirrored ones"},
	}...)
}

func (r *clusterRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	r.wanted.To = r.wanted.From
	return r.observe(ctx, c, ToCluster)
}

// namedRequest is about a migration that has a record.
type namedRequest struct {
	Options
	name   Name
	target string
}

func (r *namedRequest) params(own ...command.Param) []command.Param {
	return append([]command.Param{
		{Name: "source", Into: &r.name.Words, Positional: true,
			Help: "the old queue or vhost, or the word cluster; default: the open one"},
		{Name: "vhost", Short: "p", Into: &r.name.Vhost, Kind: command.Vhost,
			Help: "the vhost of that queue or cluster migration"},
		{Name: "to", Into: &r.target, Kind: command.Target,
			Help: "the new cluster, if you know it by another name than whoever began"},
	}, own...)
}

// observe reads the sides as they are in a phase, which "" leaves as it is recorded.
func (r *namedRequest) observe(ctx context.Context, c *observe.Clusters, phase Phase) (plan.Observation, error) {
	o, err := c.Main(ctx, cluster.Want{})
	if err != nil || !o.Main().Has(cluster.PartRecords) {
		return o, err
	}
	m, err := r.name.Find(o.Main().Snapshot)
	if err != nil || m.Phase == Retired {
		return o, err
	}
	return observer{m.inPhase(cmp.Or(phase, m.Phase)), c}.via(r.target).toPlan(ctx)
}

func (r *namedRequest) plan(o plan.Observation, title string, then func(Migration) plan.Plan) (plan.Plan, error) {
	if p := (plan.Plan{Title: title}); !p.Require(o.Main().Snapshot, cluster.PartRecords) {
		return p, nil
	}
	m, err := r.name.Find(o.Main().Snapshot)
	if err != nil {
		return plan.Plan{}, err
	}
	return then(m), nil
}

type rollbackRequest struct {
	namedRequest
	abandon bool
}

func (r *rollbackRequest) Params() []command.Param {
	return r.params(r.waitParam(), r.idleParam(),
		command.Param{Name: "abandon", Into: &r.abandon, Help: "the new cluster is gone for good: only close the record"})
}

func (r *rollbackRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	if r.abandon {
		return c.Main(ctx, cluster.Want{})
	}
	return r.observe(ctx, c, RollingBack)
}

func (r *rollbackRequest) Plan(o plan.Observation) (plan.Plan, error) {
	return r.plan(o, "Roll back a migration", func(m Migration) plan.Plan {
		if r.abandon {
			return planAbandon(m)
		}
		return planRollback(o, m, r.Options)
	})
}

type retireRequest struct {
	namedRequest
	newSide bool
}

func (r *retireRequest) Params() []command.Param {
	return r.params(
		command.Param{Name: "retention", Into: &r.Retention, Help: "replaces the period that the migration began with"},
		command.Param{Name: "new-side", Into: &r.newSide, Help: "delete the new side of a migration that was rolled back"})
}

func (r *retireRequest) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	return r.observe(ctx, c, "")
}

func (r *retireRequest) Plan(o plan.Observation) (plan.Plan, error) {
	return r.plan(o, "Retire a migration", func(m Migration) plan.Plan { return planRetire(o, m, r.newSide, r.Options) })
}
