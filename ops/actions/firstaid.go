package actions

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/firstaid"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
)

func firstAidActions() []Action {
	aside := Param{Name: "aside", Kind: Text, Help: "first move the messages to this queue, which is declared if need be"}
	return []Action{{
		Name: "close-connection", Summary: "Close a client's connection; what it holds goes back", Subjects: []Subject{OnConnection},
		Help: `NAME is the broker's name for the connection, as ` + "`warren clients`" + ` shows it, or the
name that the client gave itself, if only one has it.`,
		Example: "  warren close-connection '10.0.0.7:51234 -> 10.0.0.2:5672'\n  warren close-connection email-worker --vhost shop",
		Params: []Param{
			{Name: "name", Kind: Text, Positional: true, Required: true, Help: "the connection"},
			{Name: "vhost", Short: "p", Kind: Vhost, Help: "look only in this vhost"},
		},
		observe: observeConnection,
		plan: func(o plan.Observation, args Args) (plan.Plan, error) {
			return firstaid.PlanClose(o, args.Text("vhost"), args.Text("name"))
		},
	}, {
		Name: "replay", Summary: "Send dead letters back to the queues that they came from", Subjects: []Subject{OnQueue},
		Help: `Each message goes to the queue in which it last died, and to no other. One with
no known origin stays, and is counted. Only the messages that are ready at the
start are looked at, so one that dies again is not replayed twice.`,
		Example: "  warren replay payments.dead --vhost shop --limit 10\n  warren replay payments.dead --vhost shop --rate 200",
		Params: []Param{
			queueParam, vhostParam,
			{Name: "limit", Kind: Int, Help: "replay at most this many messages"},
			{Name: "rate", Kind: Int, Help: "replay at most this many messages a second"},
		},
		unavailable: func(_ *cluster.Snapshot, q *cluster.Queue, _ *cluster.Node) string {
			if q == nil || transfer.Unmovable(q) == "" {
				return ""
			}
			return "it is " + transfer.Unmovable(q)
		},
		observe: observeReplay,
		plan: func(o plan.Observation, args Args) (plan.Plan, error) {
			return firstaid.PlanReplay(o, firstaid.Replay{QueueID: queueOf(args), Limit: int64(intOf(args, "limit")), Rate: float64(intOf(args, "rate"))})
		},
	}, {
		Name: "purge", Summary: "Discard a queue's ready messages, or move them aside", Subjects: []Subject{OnQueue},
		Help:    "Messages that consumers hold unacknowledged are left. The queue's name must be typed.",
		Example: "  warren purge reports --vhost shop\n  warren purge reports --vhost shop --aside reports.old",
		Params:  []Param{queueParam, vhostParam, aside},
		unavailable: func(_ *cluster.Snapshot, q *cluster.Queue, _ *cluster.Node) string {
			if q != nil && q.Type == cluster.Stream {
				return "a stream cannot be purged"
			}
			return ""
		},
		observe: observeQueue,
		plan: func(o plan.Observation, args Args) (plan.Plan, error) {
			return firstaid.PlanPurge(o, queueOf(args), args.Text("aside"))
		},
	}, {
		Name: "delete-queue", Summary: "Delete a queue, with its messages or after moving them aside", Subjects: []Subject{OnQueue},
		Help:    "Its bindings go, and its consumers are cancelled. The queue's name must be typed.",
		Example: "  warren delete-queue reports --vhost shop --aside reports.old",
		Params:  []Param{queueParam, vhostParam, aside},
		observe: observeQueue,
		plan: func(o plan.Observation, args Args) (plan.Plan, error) {
			return firstaid.PlanDelete(o, queueOf(args), args.Text("aside"))
		},
	}}
}

func observeConnection(ctx context.Context, s *Session, args Args) (plan.Observation, error) {
	o, err := s.observeMain(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartConnections}, Vhost: args.Text("vhost")})
	if err != nil {
		return o, err
	}
	found := firstaid.Named(o.Main().Snapshot, args.Text("vhost"), args.Text("name"))
	if len(found) != 1 {
		return o, nil
	}
	want := cluster.Want{Vhost: found[0].Vhost, Parts: []cluster.Part{cluster.PartChannels, cluster.PartConsumers, cluster.PartBacklog, cluster.PartPolicies}}
	if err = s.deepen(ctx, o, want); err != nil {
		return o, err
	}
	return o, s.deepen(ctx, o, cluster.Want{
		Details: firstaid.MayOwn(o.Main().Snapshot, found[0]),
		Count:   cluster.Counting{Queues: firstaid.MayEndWith(o.Main().Snapshot, found[0]), SkipConsumers: true},
	})
}

// observeQueue reads a queue, and the one that its messages are to be moved aside to, with their own fresh counts.
func observeQueue(ctx context.Context, s *Session, args Args) (plan.Observation, error) {
	ids := []cluster.QueueID{queueOf(args)}
	if aside := args.Text("aside"); aside != "" && aside != ids[0].Name {
		ids = append(ids, cluster.QueueID{Vhost: ids[0].Vhost, Name: aside})
	}
	return s.observeMain(ctx, cluster.Want{
		Parts: []cluster.Part{cluster.PartNodes, cluster.PartQueues, cluster.PartPolicies}, Details: ids, Count: cluster.Counting{Queues: ids},
	})
}

func observeReplay(ctx context.Context, s *Session, args Args) (plan.Observation, error) {
	for _, name := range []string{"limit", "rate"} {
		if args.Text(name) != "" && intOf(args, name) == 0 {
			return plan.Observation{}, plan.BadInput("--%s 0 would replay nothing; give 1 or more, or leave it out", name)
		}
	}
	o, err := observeQueue(ctx, s, args)
	if err != nil {
		return o, err
	}
	return o, s.deepen(ctx, o, cluster.Want{Parts: []cluster.Part{cluster.PartExchanges, cluster.PartBindings}, Vhost: args.Text("vhost")})
}

func init() { register(firstAidActions()) }
