package actions

import (
	"context"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/internal/subject/migrate"
	"github.com/warren/warren/ops/plan"
)

func migrateActions() []Action {
	wait := Param{Name: "wait", Kind: Duration, Help: "follow the backlog this long while clients move"}
	retention := Param{Name: "retention", Kind: Duration, Help: "how long the old side must be empty and unused before it is retired (default 24h)"}
	idle := Param{Name: "idle", Kind: Duration, Default: "30s", Help: "in place: how long the default exchange must be idle first"}
	celery := []Param{
		{Name: "celery", Kind: Bool, Help: "let new Celery workers declare the queues, and delay tasks that are not yet due"},
		{Name: "celery-prefix", Kind: Text, Shape: "PREFIX", Help: "the prefix of Celery's delay levels, if they have one"},
	}
	named := []Param{
		{Name: "source", Kind: Text, Positional: true, Repeated: true, Help: "the old queue or vhost, or the word cluster; default: the open one"},
		{Name: "vhost", Short: "p", Kind: Vhost, Help: "the vhost of that queue or cluster migration"},
		{Name: "to", Kind: Target, Help: "the new cluster, if you know it by another name than whoever began"},
	}
	const carriesOn = "It runs until it must wait for people, says for what, and exits 3. Repeat it to carry on, from any host."
	return []Action{
		forwardAction(Action{
			Name: "migrate queue", Summary: "Turn a classic queue into a quorum queue, under a new name or in place",
			Help: "With --to-queue, clients keep running and move to the new name one by one. " + carriesOn + "\n" +
				"With --in-place, the name stays, consumers must be stopped, and it finishes in one run.",
			Example:  "  warren migrate queue orders --vhost shop --to-queue orders.v2 --wait 1h\n  warren migrate queue reports --in-place",
			Subjects: []Subject{OnQueue},
			Params: []Param{
				queueParam, vhostParam, {Name: "to-queue", Kind: Text, Shape: "QUEUE", Help: "the name of the new quorum queue"},
				{Name: "in-place", Kind: Bool, Help: "keep the name, by way of a holding queue"}, wait, retention, idle,
			},
			OneOf: []string{"to-queue", "in-place"}, unavailable: notMigratable,
		}, wantedQueue),
		forwardAction(Action{
			Name: "migrate vhost", Summary: "Move a vhost to a new one that has quorum queues",
			Help:     "Topology, policies, permissions and limits are converted and copied, and the backlog follows. " + carriesOn,
			Example:  "  warren migrate vhost shop shop-v2 --wait 2h\n  warren migrate vhost tasks tasks-v2 --celery",
			Subjects: []Subject{OnCutover},
			Params: append([]Param{
				{Name: "old", Kind: Vhost, Positional: true, Required: true, Help: "the vhost to leave"},
				{Name: "new", Kind: Text, Positional: true, Required: true, Help: "the vhost to create"}, wait, retention,
			}, celery...),
		}, func(args Args) (migrate.Migration, error) {
			return migrate.Migration{Route: migrate.ToVhost, From: migrate.Place{Vhost: args.Text("old")}, To: migrate.Place{Vhost: args.Text("new")}}, nil
		}),
		forwardAction(Action{
			Name: "migrate cluster", Summary: "Move to another cluster, blue-green, with mirrored queues as quorum queues",
			Help:     "Definitions are converted, copied and verified; then consumers move, then publishers, and the rest is drained. " + carriesOn,
			Example:  "  warren migrate cluster --context blue --to green --wait 4h",
			Subjects: []Subject{OnCutover},
			Params: append([]Param{
				{Name: "to", Kind: Target, Required: true, Help: "the new cluster: a context or a management URL"},
				{Name: "vhost", Short: "p", Kind: Vhost, Help: "move only this vhost"},
				{Name: "all", Kind: Bool, Help: "convert every eligible classic queue, not only the mirrored ones"}, wait, retention,
			}, celery...),
		}, func(args Args) (migrate.Migration, error) {
			place := migrate.Place{Vhost: args.Text("vhost")}
			return migrate.Migration{Route: migrate.ToCluster, From: place, To: place, All: args.Bool("all"), Target: plan.Identity{Target: args.Text("to")}}, nil
		}),
		namedAction(Action{
			Name: "migrate rollback", Summary: "Take a migration's bindings, clients and messages back to the old side",
			Help:    "It needs only the record on the cluster, not the journal of whoever began. " + carriesOn,
			Example: "  warren migrate rollback orders --vhost shop", Subjects: []Subject{OnCutover},
			Params: append(named[:3:3], wait, idle, Param{Name: "abandon", Kind: Bool, Help: "the new cluster is gone for good: only close the record"}),
		}, true, func(o plan.Observation, m migrate.Migration, args Args) plan.Plan {
			if args.Bool("abandon") {
				return migrate.PlanAbandon(m)
			}
			return migrate.PlanRollback(o, m, migrateOptions(args))
		}),
		namedAction(Action{
			Name: "migrate retire", Summary: "Delete a migration's old side, once it is empty, unused and past its retention",
			Example: "  warren migrate retire orders --vhost shop\n  warren migrate retire cluster --context blue --retention 7d", Subjects: []Subject{OnCutover},
			Params: append(named[:3:3], Param{Name: "retention", Kind: Duration, Help: "replaces the period that the migration began with"},
				Param{Name: "new-side", Kind: Bool, Help: "delete the new side of a migration that was rolled back"}),
		}, false, func(o plan.Observation, m migrate.Migration, args Args) plan.Plan {
			return migrate.PlanRetire(o, m, args.Bool("new-side"), migrateOptions(args))
		}),
	}
}

func notMigratable(_ *cluster.Snapshot, q *cluster.Queue, _ *cluster.Node) string {
	switch {
	case q == nil:
		return ""
	case q.Type != cluster.Classic:
		return "it is replicated already"
	case definitions.Owner(q) != "":
		return "it is " + definitions.StaysClassic(q)
	case q.Exclusive || q.AutoDelete:
		return "a quorum queue cannot be " + definitions.Ineligible(q)
	}
	return ""
}

func wantedQueue(args Args) (migrate.Migration, error) {
	from := migrate.Place{Vhost: args.Text("vhost"), Queue: args.Text("queue")}
	switch to := args.Text("to-queue"); {
	case (to != "") == args.Bool("in-place"):
		return migrate.Migration{}, plan.BadInput("choose one of --to-queue NEW, which lets clients keep running, and --in-place, which keeps the name")
	case to != "":
		return migrate.Migration{Route: migrate.ToQueue, From: from, To: migrate.Place{Vhost: from.Vhost, Queue: to}}, nil
	}
	return migrate.Migration{Route: migrate.InPlace, From: from, To: from}, nil
}

func migrateOptions(args Args) migrate.Options {
	return migrate.Options{
		Wait: DurationOf(args, "wait"), Idle: DurationOf(args, "idle"),
		Retention: cluster.Opt[time.Duration]{Value: DurationOf(args, "retention"), Known: args.Text("retention") != ""},
	}
}

// forwardAction completes an action that begins a migration or carries it on.
func forwardAction(a Action, route func(Args) (migrate.Migration, error)) Action {
	wanted := func(args Args) (migrate.Migration, error) {
		m, err := route(args)
		m.Celery, m.CeleryPrefix = args.Bool("celery"), args.Text("celery-prefix")
		if err == nil && m.CeleryPrefix != "" && !m.Celery {
			err = plan.BadInput("--celery-prefix needs --celery")
		}
		return m, err
	}
	a.observe = func(ctx context.Context, s *Session, args Args) (plan.Observation, error) {
		m, err := wanted(args)
		if err != nil {
			return plan.Observation{}, err
		}
		return s.observeToPlan(ctx, m)
	}
	a.plan = func(o plan.Observation, args Args) (plan.Plan, error) {
		m, _ := wanted(args) // observe has checked it
		return migrate.Plan(o, m, migrateOptions(args))
	}
	return a
}

// namedAction completes an action on a migration that has a record.
func namedAction(a Action, turnsBack bool, planner func(plan.Observation, migrate.Migration, Args) plan.Plan) Action {
	name := func(args Args) migrate.Name { return migrate.Name{Words: args["source"], Vhost: args.Text("vhost")} }
	a.observe = func(ctx context.Context, s *Session, args Args) (plan.Observation, error) {
		o, err := s.observeMain(ctx, cluster.Want{})
		if err != nil || !o.Main().Has(cluster.PartRecords) {
			return o, err
		}
		m, err := name(args).Find(o.Main().Snapshot)
		if err != nil || m.Phase == migrate.Retired || args.Bool("abandon") {
			return o, err
		}
		if turnsBack {
			m.Phase = migrate.RollingBack
		}
		return s.observeToPlan(ctx, reachedBy(m, args.Text("to")))
	}
	a.plan = func(o plan.Observation, args Args) (p plan.Plan, err error) {
		if p.Title = a.Summary; !p.Require(o.Main().Snapshot, cluster.PartRecords) {
			return p, nil
		}
		m, err := name(args).Find(o.Main().Snapshot)
		if err != nil {
			return p, err
		}
		return planner(o, m, args), nil
	}
	return a
}

func init() { register(migrateActions()) }
