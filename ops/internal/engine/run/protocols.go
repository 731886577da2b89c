package run

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
)

// AMQP 0-9-1 cannot carry a message of AMQP 1.0 or MQTT 5 whole, and no delivery tells its protocol. But a queue's
// statistics count only what 0-9-1 has published to it, so a queue that has had more may have such messages.

// rememberLikely spares the steps of a run the wait that its plan has made.
const rememberLikely = 5 * time.Minute

type protocolCache struct {
	mu       sync.Mutex
	likely   map[cluster.QueueID]time.Time
	evidence map[string]evidence
}

// evidence is what a cluster shows of other protocols, for one vhost.
type evidence struct {
	at time.Time
	// connected is for clients of the vhost now, and published for any vhost since the nodes started.
	connected, published bool
	// received is all that the nodes have counted.
	received cluster.Opt[int64]
}

// PassOnSigns notes that one queue's messages go, whole, to another.
func (c *Conn) PassOnSigns(from, to cluster.QueueID) {
	if c.expected(from) {
		c.expect(to)
	}
}

func (c *Conn) expect(id cluster.QueueID) {
	c.protocols.mu.Lock()
	defer c.protocols.mu.Unlock()
	c.protocols.likely[id] = time.Now()
}

func (c *Conn) expected(id cluster.QueueID) bool {
	c.protocols.mu.Lock()
	defer c.protocols.mu.Unlock()
	return time.Since(c.protocols.likely[id]) < rememberLikely
}

// MayHaveOtherProtocols is false only where a queue's messages are all accounted for.
// With patience it waits for the statistics.
func (c *Conn) MayHaveOtherProtocols(
	ctx context.Context, id cluster.QueueID, holding int64, patience time.Duration,
) (bool, error) {
	e, err := c.evidenceFor(ctx, id.Vhost)
	if err != nil || c.expected(id) {
		return true, err
	}
	// Where the nodes have counted fewer, some may be from before a restart.
	if !e.connected && !e.published && e.received.Known && e.received.Value >= holding {
		return false, nil
	}
	doubtful, err := c.doubtful(ctx, id.Vhost, map[string]int64{id.Name: holding}, e, patience)
	return len(doubtful) > 0, err
}

// LikelyOtherProtocols picks, from queues of one vhost and how many messages each holds, those with signs of such
// messages. Those that only cannot be cleared are possible. With connectedOnly, it is no sign that clients have
// published them somewhere in the cluster.
func (c *Conn) LikelyOtherProtocols(
	ctx context.Context, vhost string, holding map[string]int64, connectedOnly bool,
) (likely, possible []string, err error) {
	e, err := c.evidenceFor(ctx, vhost)
	open := map[string]int64{}
	for name, n := range holding {
		if c.expected(cluster.QueueID{Vhost: vhost, Name: name}) {
			likely = append(likely, name)
		} else if e.connected || e.published && !connectedOnly {
			open[name] = n
		}
	}
	if err != nil || len(open) == 0 {
		return likely, nil, err
	}
	doubtful, err := c.doubtful(ctx, vhost, open, e, cluster.StatisticsLag)
	if err == nil && len(doubtful) > 0 && !e.connected { // a new connection shows only now
		e, err = c.evidenceFor(ctx, vhost)
	}
	died := sync.OnceValue(func() map[string]int64 { return c.deadLetters(ctx, vhost) })
	for name, surplus := range doubtful {
		// Messages that left without an acknowledgement can hide any number of others.
		if e.connected || surplus > 0 && surplus > died()[name] || surplus < 0 && open[name] > 0 {
			likely = append(likely, name)
			c.expect(cluster.QueueID{Vhost: vhost, Name: name})
		} else {
			possible = append(possible, name)
		}
	}
	return likely, possible, err
}

// doubtful gives the queues whose statistics do not come to explain them, each with its least surplus.
func (c *Conn) doubtful(
	ctx context.Context, vhost string, holding map[string]int64, e evidence, patience time.Duration,
) (map[string]int64, error) {
	surplus := maps.Clone(holding)
	var first map[string]cluster.QueueDetail
	for began := time.Now(); ; {
		now, err := c.statistics(ctx, vhost, slices.Collect(maps.Keys(surplus)))
		if err != nil {
			return nil, err
		} else if first == nil {
			first = now
		}
		var even []cluster.QueueID
		for name := range surplus {
			flow := now[name].Flow
			surplus[name] = unexplained(holding[name], first[name].Flow, flow)
			// Where other clients both publish and consume, the statistics show nothing at all.
			seen := flow.Publish.Total.Value > 0 || !e.connected
			// Under traffic, figures can agree by chance.
			quiet := flow.Ack.Rate.Value+flow.AutoAck.Rate.Value == 0
			if seen && quiet && unexplained(holding[name], flow, flow) == 0 {
				even = append(even, cluster.QueueID{Vhost: vhost, Name: name})
			}
		}
		counts, err := c.Count(ctx, cluster.Counting{Queues: even, Quick: true})
		for _, id := range even {
			if counts[id].Total().Value == holding[id.Name] {
				delete(surplus, id.Name)
			}
		}
		if err != nil || len(surplus) == 0 || time.Since(began) >= patience {
			return surplus, err
		}
		if err := Pause(ctx, 2*countPause); err != nil {
			return nil, err
		}
	}
}

// unexplained is how many more messages a queue has had than 0-9-1 published.
// With statistics from before and after the count, it is the least.
func unexplained(holding int64, before, after cluster.Flow) int64 {
	return holding + before.Finished() - after.Publish.Total.Value
}

// deadLetters is the most 0-9-1 messages that each queue of a vhost can have got as dead letters, which are no publish.
func (c *Conn) deadLetters(ctx context.Context, vhost string) map[string]int64 {
	parts := []cluster.Part{
		cluster.PartOverview, cluster.PartQueues, cluster.PartQueueStats, cluster.PartPolicies, cluster.PartBindings,
	}
	s, _ := c.Broker.Observe(ctx, cluster.Want{Parts: parts, Vhost: vhost}) // what cannot be read explains nothing
	got, through, policies := map[string]int64{}, map[string]int64{}, s.CompilePolicies()
	for _, d := range s.Details {
		q, ok := s.Queue(d.QueueID)
		if !ok {
			continue
		}
		settings, vanished := policies.Settings(q), max(-unexplained(d.Messages.Value, d.Flow, d.Flow), 0)
		if exchange := settings.DeadLetterExchange; exchange == cluster.Known("") {
			got[settings.DeadLetterRoutingKey.Value] += vanished
		} else if exchange.Known {
			through[exchange.Value] += vanished
		}
	}
	counted := map[[2]string]bool{}
	for _, b := range s.Bindings {
		if route := [2]string{b.Source, b.Destination}; b.DestinationType == cluster.ToQueue && !counted[route] {
			got[b.Destination], counted[route] = got[b.Destination]+through[b.Source], true
		}
	}
	return got
}

func (c *Conn) statistics(ctx context.Context, vhost string, names []string) (map[string]cluster.QueueDetail, error) {
	details := map[string]cluster.QueueDetail{}
	if len(names) > 2 {
		s, err := c.Broker.Observe(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartQueueStats}, Vhost: vhost})
		for _, d := range s.Details {
			details[d.Name] = d
		}
		return details, err
	}
	for _, name := range names {
		detail, err := c.Broker.Detail(ctx, cluster.QueueID{Vhost: vhost, Name: name})
		if _, err := broker.Found(err); err != nil {
			return nil, err
		}
		details[name] = detail
	}
	return details, nil
}

func (c *Conn) evidenceFor(ctx context.Context, vhost string) (evidence, error) {
	c.protocols.mu.Lock()
	defer c.protocols.mu.Unlock()
	if e := c.protocols.evidence[vhost]; time.Since(e.at) < cluster.StatisticsLag {
		return e, nil
	}
	overview, err := c.Broker.Overview(ctx)
	if err != nil {
		return evidence{}, err
	}
	e := evidence{}
	if counters, err := c.Broker.Counters(ctx); err == nil {
		for protocol, n := range counters.Received {
			e.received = cluster.Known(e.received.Value + n)
			e.published = e.published || n > 0 && (protocol == "mqtt50" || protocol == "amqp10" && keepsAMQP10(overview.Version))
		}
	}
	e.connected, err = c.OtherClients(ctx, vhost, overview.Version)
	e.at = time.Now()
	if _, err := broker.Found(err); broker.Lost(err) {
		return e, err
	}
	c.protocols.evidence[vhost] = e
	return e, ctx.Err()
}

// OtherClients reports whether a client of those protocols is connected to the vhost.
func (c *Conn) OtherClients(ctx context.Context, vhost string, version cluster.Version) (bool, error) {
	connections, err := c.Broker.DescribedConnections(ctx, vhost)
	return slices.ContainsFunc(connections, func(client cluster.Connection) bool {
		return strings.Contains(client.Protocol, "MQTT 5") ||
			strings.Contains(client.Protocol, "AMQP 1") && keepsAMQP10(version)
	}), err
}

// keepsAMQP10 is false where a plugin stores AMQP 1.0 as 0-9-1.
func keepsAMQP10(version cluster.Version) bool { return version.AtLeast(4, 0, 0) }
