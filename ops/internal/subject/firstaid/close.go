package firstaid

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// An empty vhost in a closeRequest is any.
type closeRequest struct{ name, vhost string }

func (r *closeRequest) Params() []command.Param {
	return []command.Param{
		{Name: "name", Into: &r.name, Kind: command.Kind(resource.Connection), Positional: true, Required: true,
			Help: "the connection"},
		{Name: "vhost", Short: "p", Into: &r.vhost, Kind: command.Vhost, Help: "look only in this vhost"},
	}
}

// Observe reads the connection's vhost, and then the queues that may end with it.
func (r *closeRequest) Observe(ctx context.Context, clusters *observe.Clusters) (plan.Observation, error) {
	o, err := clusters.Main(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartConnections}, Vhost: r.vhost})
	if err != nil {
		return o, err
	}
	found := r.find(o.Main().Snapshot)
	if len(found) != 1 {
		return o, nil
	}
	parts := []cluster.Part{cluster.PartChannels, cluster.PartConsumers, cluster.PartBacklog, cluster.PartPolicies}
	if err = clusters.Deepen(ctx, o, cluster.Want{Parts: parts, Vhost: found[0].Vhost}); err != nil {
		return o, err
	}
	s := o.Main().Snapshot
	return o, clusters.Deepen(ctx, o, cluster.Want{
		Details: mayOwn(s, found[0]), Count: cluster.Counting{Queues: mayEndWith(s, found[0]), SkipConsumers: true},
	})
}

// find takes the name for the broker's, or else for the one that a client gave itself.
func (r *closeRequest) find(s *cluster.Snapshot) []cluster.Connection {
	var given []cluster.Connection
	for _, c := range s.Connections {
		switch {
		case r.vhost != "" && c.Vhost != r.vhost:
		case c.Name == r.name:
			return []cluster.Connection{c}
		case c.ClientName == r.name:
			given = append(given, c)
		}
	}
	return given
}

// mayOwn lists the exclusive queues on a connection's node whose owner no consumer gives away.
// The broker names an owner only when it is asked about that one queue.
func mayOwn(s *cluster.Snapshot, c cluster.Connection) []cluster.QueueID {
	consumed := map[cluster.QueueID]bool{}
	for _, consumer := range s.Consumers {
		consumed[consumer.Queue] = true
	}
	return cluster.QueueIDs(s.Queues, func(q *cluster.Queue) bool {
		return q.Exclusive && q.Vhost == c.Vhost && q.Leader == c.Node && !consumed[q.QueueID]
	})
}

func mayEndWith(s *cluster.Snapshot, c cluster.Connection) []cluster.QueueID {
	ids := mayOwn(s, c)
	for _, consumer := range s.Consumers {
		if q, ok := s.Queue(consumer.Queue); ok && consumer.Connection == c.Name && (q.Exclusive || q.AutoDelete) {
			ids = append(ids, q.QueueID)
		}
	}
	return ids
}

func (r *closeRequest) Plan(o plan.Observation) (plan.Plan, error) {
	side, name := o.Main(), r.name
	p := plan.Plan{Title: "Close the connection " + name + " on " + side.Context}
	if !p.Require(side.Snapshot, cluster.PartConnections) {
		return p, nil
	}
	found := r.find(side.Snapshot)
	switch {
	case len(found) == 0:
		p.Note("No open connection is named %q: it has closed already, or is misspelt. `warren clients` lists them.", name)
		return p, nil
	case len(found) > 1:
		return p, plan.BadInput("%d connections call themselves %q; give one by the broker's name for it, such as %q, "+
			"as `warren clients` shows", len(found), name, found[0].Name)
	case !p.Require(side.Snapshot, cluster.PartChannels, cluster.PartConsumers, cluster.PartQueues, cluster.PartPolicies):
		return p, nil
	}
	c := found[0]
	if c.ClientName != "" {
		p.Title = "Close the connection of " + c.ClientName + " on " + side.Context
	}
	checkReturns(&p, side.Snapshot, c)
	checkQueuesDeleted(&p, side.Snapshot, c)
	p.Note("It is %s, of user %s in vhost %s, to %s.", c.Name, c.User, c.Vhost, c.Node)
	p.Note("Work that the client has done and not acknowledged will be done again, " +
		"and its unconfirmed publishes may be lost.")
	p.WayBack = "none; most clients connect again by themselves"
	p.Then("Close", c.Name, plan.NewStep(plan.Main, "Close the connection "+c.Name, closeConnection{c.Name}).Final())
	return p, nil
}

// holding is what a connection has taken from a queue. The broker counts by
// channel, so for a channel with several queues it is only an upper bound.
type holding struct {
	messages int64
	shared   bool
}

func holdings(s *cluster.Snapshot, connection string) (byQueue map[cluster.QueueID]holding, total, fetched int64) {
	byQueue = map[cluster.QueueID]holding{}
	consumers := slice.GroupBy(s.Consumers, func(c cluster.Consumer) string { return c.Channel })
	for _, channel := range s.Channels {
		if channel.Connection != connection || channel.Unacked.Value == 0 {
			continue
		}
		total += channel.Unacked.Value
		room := map[cluster.QueueID]int64{}
		for _, consumer := range consumers[channel.Name] {
			if limit := consumer.Prefetch.Value; limit > 0 && consumer.AckRequired {
				room[consumer.Queue] += limit
			} else if consumer.AckRequired {
				room[consumer.Queue] += channel.Unacked.Value
			}
		}
		if len(room) == 0 {
			fetched += channel.Unacked.Value
		}
		for id, most := range room {
			h := holding{channel.Unacked.Value, len(room) > 1}
			if h.shared {
				h.messages = min(h.messages, most)
			}
			byQueue[id] = holding{byQueue[id].messages + h.messages, byQueue[id].shared || h.shared}
		}
	}
	return byQueue, total, fetched
}

func checkReturns(p *plan.Plan, s *cluster.Snapshot, c cluster.Connection) {
	byQueue, total, fetched := holdings(s, c.Name)
	returns := plan.Check{ID: "messages-return", Verdict: plan.Warn}
	drops := plan.Check{
		ID: "delivery-limit", Verdict: plan.Block, Summary: "The messages that it holds would be dropped, not returned",
		Remedy: "raise the queue's delivery limit or give it a dead-letter exchange",
	}
	policies := s.CompilePolicies()
	for _, id := range slices.SortedFunc(maps.Keys(byQueue), cluster.QueueID.Compare) {
		var settings cluster.Settings
		if q, ok := s.Queue(id); ok {
			settings = policies.Settings(q)
		}
		count := text.Count(byQueue[id].messages, "message")
		if byQueue[id].shared {
			count = "up to " + count
		}
		returns.Objects = append(returns.Objects, plan.About(id, "%s; %s", count, costOfReturn(settings)))
		if settings.DeliveryLimit == cluster.Known[int64](0) && !settings.DeadLetterExchange.Known {
			drops.Objects = append(drops.Objects, plan.About(id, "%s; its delivery limit is 0", count))
		}
	}
	if fetched > 0 {
		returns.Objects = append(returns.Objects, plan.Object{
			Name:   "queues not known",
			Detail: text.Count(fetched, "message") + " held without a consumer; this counts towards any delivery limit",
		})
	}
	measured := slices.ContainsFunc(s.Channels, func(ch cluster.Channel) bool {
		return ch.Connection == c.Name && ch.Unacked.Known
	})
	switch {
	case total > 0:
		returns.Summary = text.CountVerb(total, "unacknowledged message", "goes", "go") + " back, to be delivered again"
	case measured:
		returns.Verdict, returns.Summary = plan.Pass, "It holds no unacknowledged message"
	default:
		returns.Summary = "The broker has no figures for its channels, as in their first 10 s. What it holds goes back, " +
			"which counts towards any delivery limit"
	}
	p.Check(returns)
	p.Flag(drops, drops.Objects)
}

func costOfReturn(settings cluster.Settings) string {
	if !settings.DeliveryLimit.Known {
		return "the queue has no delivery limit"
	}
	outcome := "dropped"
	if settings.DeadLetterExchange.Known {
		outcome = "dead-lettered"
	}
	return fmt.Sprintf("this counts towards its delivery limit of %d, past which a message is %s",
		settings.DeliveryLimit.Value, outcome)
}

func checkQueuesDeleted(p *plan.Plan, s *cluster.Snapshot, c cluster.Connection) {
	check := plan.Check{ID: "queues-deleted", Verdict: plan.Warn}
	mine, theirs := map[cluster.QueueID]bool{}, map[cluster.QueueID]bool{}
	for _, consumer := range s.Consumers {
		mine[consumer.Queue] = mine[consumer.Queue] || consumer.Connection == c.Name
		theirs[consumer.Queue] = theirs[consumer.Queue] || consumer.Connection != c.Name
	}
	unsure := plan.Check{
		ID: "owner-unknown", Verdict: plan.Warn,
		Summary: "The broker does not say who owns these exclusive queues. If this connection does, they are deleted with it",
	}
	unknown := map[cluster.QueueID]bool{}
	for _, id := range mayOwn(s, c) {
		unknown[id] = true
	}
	for i := range s.Queues {
		q := &s.Queues[i]
		detail, read := s.Detail(q.QueueID)
		var why string
		switch {
		case q.Exclusive && (mine[q.QueueID] || read && detail.Owner == c.Name):
			why = "exclusive"
		case unknown[q.QueueID] && (!read || detail.Owner == "") && q.Messages != cluster.Known[int64](0):
			unsure.Objects = append(unsure.Objects, plan.About(q.QueueID, "holds %s", messages(q.Messages)))
			continue
		case q.AutoDelete && mine[q.QueueID] && !theirs[q.QueueID]:
			why = "auto-delete, with no other consumer"
		default:
			continue
		}
		check.Objects = append(check.Objects, plan.About(q.QueueID, "%s; holds %s", why, messages(q.Messages)))
		if q.Messages != cluster.Known[int64](0) {
			check.Verdict, check.Remedy = plan.Block, "let the client finish, or accept that these messages are lost"
		}
	}
	check.Summary = "The broker deletes " + text.Count(len(check.Objects), "queue") + " with this connection"
	p.Flag(check, check.Objects)
	p.Flag(unsure, unsure.Objects)
}

func messages(count cluster.Opt[int64]) string { return cluster.Amount(count, "message") }

type closeConnection struct {
	Name string `json:"name"`
}

func (closeConnection) Kind() string { return "close-connection" }

func (s closeConnection) Done(ctx context.Context, env *run.Env) (bool, error) {
	open, err := env.Broker.OpenConnections(ctx)
	return err == nil && !slices.ContainsFunc(open, func(c cluster.Connection) bool { return c.Name == s.Name }), err
}

func (s closeConnection) Do(ctx context.Context, env *run.Env) error {
	return env.Broker.CloseConnection(ctx, s.Name)
}
