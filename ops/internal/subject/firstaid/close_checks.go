package firstaid

import (
	"fmt"
	"maps"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// closeImpact is a cluster, and the connections that are to be closed on it.
type closeImpact struct {
	*cluster.Snapshot
	connections []cluster.Connection
	names       map[string]bool
}

func newCloseImpact(s *cluster.Snapshot, connections []cluster.Connection) closeImpact {
	return closeImpact{s.WithSessions(), connections, namesOf(connections)}
}

func (s closeImpact) agree(one, many string) string { return text.Agree(len(s.names), one, many) }

// mayOwn lists the exclusive queues on the connections' nodes whose owner no consumer gives away.
// The broker names an owner only when it is asked about that one queue.
func (s closeImpact) mayOwn() []cluster.QueueID {
	consumed := map[cluster.QueueID]bool{}
	for _, consumer := range s.Consumers {
		consumed[consumer.Queue] = consumed[consumer.Queue] || consumer.Connection != ""
	}
	places := slice.GroupBy(s.connections, func(c cluster.Connection) [2]string { return [2]string{c.Vhost, c.Node} })
	return cluster.QueueIDs(s.Queues, func(q *cluster.Queue) bool {
		return q.Exclusive && places[[2]string{q.Vhost, q.Leader}] != nil && !consumed[q.QueueID]
	})
}

func (s closeImpact) mayEnd() []cluster.QueueID {
	ids := s.mayOwn()
	for _, consumer := range s.Consumers {
		if q, ok := s.Queue(consumer.Queue); ok && s.names[consumer.Connection] && (q.Exclusive || q.AutoDelete) {
			ids = append(ids, q.QueueID)
		}
	}
	slices.SortFunc(ids, cluster.QueueID.Compare)
	return slices.Compact(ids)
}

// unmeasured counts the connections of which the broker does not say what they hold.
func (s closeImpact) unmeasured() int {
	measured := map[string]bool{}
	for _, channel := range s.Channels {
		measured[channel.Connection] = measured[channel.Connection] || channel.Unacked.Known
	}
	return slice.Count(s.connections, func(c cluster.Connection) bool {
		return !measured[c.Name] && c.Channels != cluster.Known[int64](0)
	})
}

// holding is what a connection has taken from a queue. The broker counts by
// channel, so for a channel with several queues it is only an upper bound.
type holding struct {
	messages int64
	shared   bool
}

func (s closeImpact) holdings() (byQueue map[cluster.QueueID]holding, total, fetched int64) {
	byQueue = map[cluster.QueueID]holding{}
	consumers := slice.GroupBy(s.Consumers, func(c cluster.Consumer) string { return c.Channel })
	for _, channel := range s.Channels {
		if !s.names[channel.Connection] || channel.Unacked.Value == 0 {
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

func (s closeImpact) checkReturns(p *plan.Plan) {
	byQueue, total, fetched := s.holdings()
	returns := plan.Check{ID: "messages-return", Verdict: plan.Warn}
	drops := plan.Check{
		ID: "delivery-limit", Verdict: plan.Block,
		Summary: "The messages that " + s.agree("it holds", "they hold") + " would be dropped, not returned",
		Remedy:  "raise the queue's delivery limit or give it a dead-letter exchange",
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
	unmeasured := s.unmeasured()
	if unmeasured > 0 && total > 0 {
		returns.Objects = append(returns.Objects, plan.Object{
			Name: "not counted", Detail: "the broker has no figures for " + text.Count(unmeasured, "connection"),
		})
	}
	switch {
	case total > 0:
		returns.Summary = text.CountVerb(total, "unacknowledged message", "goes", "go") + " back, to be delivered again"
	case unmeasured == 0:
		returns.Verdict, returns.Summary = plan.Pass, s.agree("It holds", "They hold")+" no unacknowledged message"
	case len(s.names) > 1:
		returns.Summary = "The broker has no figures for " + text.Number(unmeasured) + " of them, as for MQTT and in " +
			"their first 10 s. What they hold goes back, which counts towards any delivery limit"
	default:
		returns.Summary = "The broker has no figures for its channels, as in their first 10 s. What it holds goes back, " +
			"which counts towards any delivery limit"
	}
	p.Check(returns)
	p.Flag(drops, drops.Objects)
	s.checkOverflow(p)
}

// mayOverflow has, for each queue that drops its oldest messages at a limit, the most that the connections hold of it.
func (s closeImpact) mayOverflow() map[cluster.QueueID]int64 {
	byQueue, _, fetched := s.holdings()
	consumed, vhosts := map[cluster.QueueID]bool{}, slice.GroupBy(s.connections, func(c cluster.Connection) string {
		return c.Vhost
	})
	for _, consumer := range s.Consumers {
		consumed[consumer.Queue] = consumed[consumer.Queue] || s.names[consumer.Connection]
	}
	held, policies, unmeasured := map[cluster.QueueID]int64{}, s.CompilePolicies(), s.unmeasured() > 0
	for i := range s.Queues {
		q := &s.Queues[i]
		most := byQueue[q.QueueID].messages + fetched
		if unmeasured && consumed[q.QueueID] {
			most = q.Unacked.Value
		}
		if q.Unacked.Known {
			most = min(most, q.Unacked.Value)
		}
		if (most > 0 || consumed[q.QueueID]) && vhosts[q.Vhost] != nil && q.Type != cluster.Stream &&
			policies.Settings(q).DropsHead() {
			held[q.QueueID] = most
		}
	}
	return held
}

func (s closeImpact) checkOverflow(p *plan.Plan) {
	check := plan.Check{
		ID: "length-limit", Verdict: plan.Block, Summary: "The messages that go back would push others over a length limit",
		Remedy: "raise the limit first, with set-policy, or move the ready messages to another queue",
	}
	held, policies := s.mayOverflow(), s.CompilePolicies()
	for _, id := range slices.SortedFunc(maps.Keys(held), cluster.QueueID.Compare) {
		q, _ := s.Queue(id)
		detail, _ := s.Detail(id)
		settings := policies.Settings(q)
		if over := min(settings.Excess(q.Holdings().Queued().Value+held[id], detail), held[id]); over > 0 {
			check.Objects = append(check.Objects,
				plan.About(id, "up to %s %s, oldest first", text.Count(over, "message"), onDeath(settings)))
		}
	}
	p.Flag(check, check.Objects)
}

func costOfReturn(settings cluster.Settings) (cost string) {
	if settings.Retry.OnClose() {
		cost = "delayed by " + settings.Retry.Span() + " first; "
	}
	if !settings.DeliveryLimit.Known {
		return cost + "the queue has no delivery limit"
	}

	return cost + fmt.Sprintf("this counts towards its delivery limit of %d, past which a message is %s",
		settings.DeliveryLimit.Value, onDeath(settings))
}

func (s closeImpact) checkQueuesDeleted(p *plan.Plan) {
	check := plan.Check{ID: "queues-deleted", Verdict: plan.Warn}
	mine, theirs := map[cluster.QueueID]bool{}, map[cluster.QueueID]bool{}
	for _, consumer := range s.Consumers {
		mine[consumer.Queue] = mine[consumer.Queue] || s.names[consumer.Connection]
		theirs[consumer.Queue] = theirs[consumer.Queue] || !s.names[consumer.Connection]
	}
	unsure := plan.Check{
		ID: "owner-unknown", Verdict: plan.Warn,
		Summary: "The broker does not say who owns these exclusive queues. If " +
			s.agree("this connection does", "one of these connections does") + ", they are deleted with it",
	}
	unknown := slice.Set(s.mayOwn())
	for i := range s.Queues {
		q := &s.Queues[i]
		detail, read := s.Detail(q.QueueID)
		var why string
		switch {
		case q.Exclusive && (mine[q.QueueID] || read && s.names[detail.Owner]):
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
	check.Summary = "The broker deletes " + text.Count(len(check.Objects), "queue") + " with " +
		s.agree("this connection", "these connections")
	p.Flag(check, check.Objects)
	p.Flag(unsure, unsure.Objects)
}

func messages(count cluster.Opt[int64]) string { return cluster.Amount(count, "message") }
