package kafka

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/kafkaclient"
	"github.com/warren/warren/ops/internal/engine/observe"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Observe serves every action.
func (r *scope) Observe(ctx context.Context, c *observe.Clusters) (plan.Observation, error) {
	return r.observe(ctx, c)
}

// observe reads the topology first: only that shows which queues to read in full, and which topics and groups.
// A Kafka that does not answer is a fact in the Observation.
func (r *scope) observe(ctx context.Context, c *observe.Clusters, more ...cluster.Part) (plan.Observation, error) {
	if err := r.resolve(c.MainConn().Access.Kafka); err != nil {
		return plan.Observation{}, err
	}
	want := wanted(r.vhost)
	want.Parts = append(want.Parts, more...)
	o, err := c.Main(ctx, want)
	if err != nil || c.Recorded() {
		return o, err
	}
	s, err := r.selectMoves(o)
	if err != nil {
		return o, err
	}
	queues, topics, groups := s.needs(r)
	if len(queues) > 0 {
		if err := c.Deepen(ctx, o, cluster.Want{Details: queues}); err != nil {
			return o, err
		}
		recount(ctx, c.MainConn(), o.Main().Snapshot)
	}
	if len(s.kafka.access.Brokers) == 0 {
		return o, nil
	}
	client, err := kafkaclient.Open(s.kafka.access, true)
	if err != nil {
		return o, err
	}
	defer client.Close()
	if o.Kafka, err = client.Observe(ctx, topics, groups); err != nil {
		o.Kafka = &plan.KafkaState{Error: text.Error(err)}
	}
	return o, ctx.Err()
}

// needs lists queues and groups only of the moves that have begun or were asked about,
// since a cluster can have very many others.
func (s *selection) needs(r *scope) (queues []cluster.QueueID, topics, groups []string) {
	topics = s.plannedTopics()
	for _, m := range s.moves {
		if !m.recorded && r.queue == "" && len(r.exchanges) == 0 {
			continue
		}
		queues, topics = append(queues, m.ownQueues()...), append(topics, m.topics...)
		for _, cut := range m.cuts {
			queues, topics, groups = append(queues, cut.queue()), append(topics, cut.Topics...), append(groups, cut.Group)
		}
		for _, g := range m.groups {
			if r.queue == g.Queue || r.queue == "" && (!m.isDefault() || len(r.exchanges) > 0) {
				queues, groups = append(queues, g.id()), append(groups, g.Group)
			}
		}
	}
	return slice.Filter(queues, s.rabbit.exists), slice.Distinct(topics), slice.Distinct(groups)
}

// recount replaces the statistics, which trail by seconds, with the queues' own counts.
// Where AMQP cannot be reached they stand.
func recount(ctx context.Context, conn *run.Conn, s *cluster.Snapshot) {
	byVhost, policies := map[string][]string{}, s.CompilePolicies()
	for _, d := range s.Details {
		// Counting would keep a queue from expiring.
		if q, ok := s.Queue(d.QueueID); ok && q.Reports() && !q.Exclusive && !policies.Settings(q).Expires.Known {
			byVhost[d.Vhost] = append(byVhost[d.Vhost], d.Name)
		}
	}
	for vhost, names := range byVhost {
		endpoint, err := conn.AMQP(ctx, vhost)
		if err != nil {
			return
		}
		depths, _ := endpoint.CountAll(ctx, names...)
		for name, depth := range depths {
			d, _ := s.Detail(cluster.QueueID{Vhost: vhost, Name: name})
			if depth.Consumers == 0 {
				d.Unacked = none
			}
			d.Ready, d.ConsumerCount = cluster.Known(depth.Ready), cluster.Known(depth.Consumers)
			d.Messages = cluster.Known(depth.Ready + d.Unacked.Value + d.Delayed.Value + d.DeadLetters.Value)
		}
	}
}
