package actions

import (
	"cmp"
	"context"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/celery"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
)

func moveActions() []Action {
	return []Action{{
		Name: "move", Summary: "Move a queue's messages to another queue, vhost or cluster", Subjects: []Subject{OnQueue},
		Help: `A message leaves the source only when the destination has confirmed it, and
order is kept. A crash loses nothing and repeats at most 2,000 messages; a stop
with ctrl+c repeats none, or says so. Run it again to carry on. The destination
must exist.`,
		Example: `  warren move orders --to-queue orders.quorum
  warren move orders --vhost shop --to green --rate 500 --follow
  warren move celery --vhost old --to-vhost new --celery`,
		Params: []Param{
			queueParam, vhostParam,
			{Name: "to", Kind: Target, Help: "the destination's cluster, if another: a context or a management URL"},
			{Name: "to-vhost", Kind: Vhost, Help: "the destination's vhost, if another"},
			{Name: "to-queue", Kind: Text, Shape: "QUEUE", Help: "the destination queue, if it has another name"},
			{Name: "limit", Kind: Int, Help: "move at most this many messages"},
			{Name: "rate", Kind: Int, Help: "move at most this many messages a second"},
			{Name: "follow", Kind: Bool, Help: "keep moving what arrives, until stopped"},
			{Name: "celery", Kind: Bool, Help: "send Celery tasks with an ETA through the destination's delay levels"},
			{Name: "celery-key", Kind: Text, Shape: "KEY", Help: "the destination's routing key, if its bindings give several"},
			{Name: "celery-prefix", Kind: Text, Shape: "PREFIX", Help: "the prefix of the delay levels' names, if they have one"},
			{Name: "ignore-eta", Kind: Bool, Help: "move Celery tasks with an ETA to a quorum queue as they are"},
			{Name: "parking-queue", Kind: Text, Shape: "QUEUE", Help: "where messages that cannot be moved go (default warren.parked.QUEUE)"},
		},
		unavailable: func(_ *cluster.Snapshot, q *cluster.Queue, _ *cluster.Node) string {
			if q == nil || transfer.Unmovable(q) == "" {
				return ""
			}
			return "it is " + transfer.Unmovable(q)
		},
		observe: observeMove,
		plan: func(o plan.Observation, args Args) (plan.Plan, error) {
			return transfer.Plan(o, moveOf(args))
		},
	}}
}

func moveOf(args Args) transfer.Move {
	m := transfer.Move{
		From:  queueOf(args),
		To:    cluster.QueueID{Vhost: cmp.Or(args.Text("to-vhost"), args.Text("vhost")), Name: cmp.Or(args.Text("to-queue"), args.Text("queue"))},
		Limit: int64(intOf(args, "limit")), Rate: float64(intOf(args, "rate")), Follow: args.Bool("follow"),
		Parking: args.Text("parking-queue"), StopAtETA: !args.Bool("ignore-eta"), Standalone: true,
	}
	if args.Text("to") != "" {
		m.ToRole = plan.Destination
	}
	if args.Bool("celery") {
		m.Celery = &celery.Target{Key: args.Text("celery-key"), Prefix: args.Text("celery-prefix")}
	}
	return m
}

func checkMoveArgs(args Args) error {
	for _, name := range []string{"limit", "rate"} {
		if args.Text(name) != "" && intOf(args, name) == 0 {
			return plan.BadInput("--%s 0 would move nothing; give 1 or more, or leave it out", name)
		}
	}
	switch {
	case args.Text("to")+args.Text("to-vhost")+args.Text("to-queue") == "":
		return plan.BadInput("move needs a destination; give --to-queue, --to-vhost or --to")
	case !args.Bool("celery") && args.Text("celery-key")+args.Text("celery-prefix") != "":
		return plan.BadInput("--celery-key and --celery-prefix only apply with --celery; add it, or leave them out")
	case args.Bool("celery") && args.Bool("ignore-eta"):
		return plan.BadInput("--celery and --ignore-eta ask for opposite things; give one of them")
	}
	return nil
}

func observeMove(ctx context.Context, s *Session, args Args) (plan.Observation, error) {
	if err := checkMoveArgs(args); err != nil {
		return plan.Observation{}, err
	}
	m := moveOf(args)
	want := func(ids ...cluster.QueueID) cluster.Want {
		w := cluster.Want{Parts: []cluster.Part{cluster.PartNodes, cluster.PartQueues, cluster.PartPolicies}, Details: ids, Count: cluster.Counting{Queues: ids, Quick: true}}
		if m.Celery != nil {
			w.Parts = slices.Concat(w.Parts, []cluster.Part{cluster.PartBacklog, cluster.PartExchanges, cluster.PartBindings})
		}
		return w
	}
	looks := []look{{role: plan.Main, want: want(slices.Compact([]cluster.QueueID{m.From, m.To})...)}}
	if m.ToRole != "" {
		looks = []look{{role: plan.Main, want: want(m.From)}, {role: m.ToRole, target: args.Text("to"), want: want(m.To)}}
	}
	return s.observe(ctx, looks...)
}

func init() { register(moveActions()) }
