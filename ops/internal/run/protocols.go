package run

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/broker"
)

// Sign is how much speaks for a queue's having messages of AMQP 1.0 or MQTT 5, which AMQP 0-9-1 cannot carry whole.
// No delivery tells its protocol, but a queue's statistics count only what 0-9-1 has published to it.
type Sign int

// The signs, from the weakest.
const (
	NoSign Sign = iota
	Possible
	Likely
)

// rememberLikely spares the steps of a run the wait that its plan has made.
const rememberLikely = 5 * time.Minute

type signs struct {
	mu       sync.Mutex
	likely   map[cluster.QueueID]time.Time
	evidence map[string]evidence
}

func newSigns() *signs {
	return &signs{likely: map[cluster.QueueID]time.Time{}, evidence: map[string]evidence{}}
}

// evidence is what a cluster shows of other protocols, for one vhost.
type evidence struct {
	at time.Time
	// connected is for clients of the vhost now, and published for any vhost since the nodes started.
	connected, published bool
	// received is all that the nodes have counted.
	received cluster.Opt[int64]
}

// ExpectOtherProtocols notes that a queue has such messages.
func (c *Conn) ExpectOtherProtocols(id cluster.QueueID) {
	c.signs.mu.Lock()
	defer c.signs.mu.Unlock()
	c.signs.likely[id] = time.Now()
}

// OtherProtocols judges queues of one vhost, given how many messages each holds now. Where that is more than the
// statistics explain, it waits for them; with onlyLikely, only if the answer could be Likely.
func (c *Conn) OtherProtocols(ctx context.Context, vhost string, holding map[string]int64, onlyLikely bool) (map[string]Sign, error) {
	e, err := c.evidenceFor(ctx, vhost)
	if err != nil {
		return nil, err
	}
	found, seen := map[string]Sign{}, e.connected || e.published
	var open []string
	c.signs.mu.Lock()
	for name, n := range holding {
		switch {
		case time.Since(c.signs.likely[cluster.QueueID{Vhost: vhost, Name: name}]) < rememberLikely:
			found[name] = Likely
		case seen || !onlyLikely && (!e.received.Known || e.received.Value < n):
			open = append(open, name)
		}
	}
	c.signs.mu.Unlock()

	first, err := c.statistics(ctx, vhost, open)
	for began, now := time.Now(), first; err == nil; now, err = c.statistics(ctx, vhost, open) {
		open = slices.DeleteFunc(open, func(name string) bool {
			switch flow := now[name].Flow; {
			case unexplained(holding[name], flow, flow) == 0 && (flow.Publish.Total.Value > 0 || !e.connected):
			case unexplained(holding[name], flow, flow) < 0 && !e.connected: // expired or rejected ones could hide some
				found[name] = Possible
			default:
				return false
			}
			return true
		})
		if len(open) == 0 || time.Since(began) > cluster.StatisticsLag {
			died := sync.OnceValue(func() int64 { return c.vanished(ctx, vhost) })
			for _, name := range open {
				surplus := unexplained(holding[name], first[name].Flow, now[name].Flow)
				if found[name] = Possible; e.connected || e.published && surplus > 0 && surplus > died() {
					found[name] = Likely
					c.ExpectOtherProtocols(cluster.QueueID{Vhost: vhost, Name: name})
				}
			}
			return found, ctx.Err()
		}
		if err := Pause(ctx, 2*countPause); err != nil {
			return nil, err
		}
	}
	return nil, err
}

// unexplained is how many more messages a queue has had than 0-9-1 published. With statistics from before and after the count, it is the least.
func unexplained(holding int64, before, after cluster.Flow) int64 {
	return holding + before.Ack.Total.Value + before.AutoAck.Total.Value - after.Publish.Total.Value
}

// vanished is how many of a vhost's 0-9-1 messages may have been dead-lettered, which no queue counts as a publish.
func (c *Conn) vanished(ctx context.Context, vhost string) (n int64) {
	all, _ := c.vhostStatistics(ctx, vhost) // without them nothing is explained
	for _, d := range all {
		n += max(-unexplained(d.Messages.Value, d.Flow, d.Flow), 0)
	}
	return n
}

func (c *Conn) statistics(ctx context.Context, vhost string, names []string) (map[string]cluster.QueueDetail, error) {
	if len(names) > 2 {
		return c.vhostStatistics(ctx, vhost)
	}
	details := map[string]cluster.QueueDetail{}
	for _, name := range names {
		detail, err := c.Broker.Detail(ctx, cluster.QueueID{Vhost: vhost, Name: name})
		if _, err := broker.Found(err); err != nil {
			return nil, err
		}
		details[name] = detail
	}
	return details, nil
}

func (c *Conn) vhostStatistics(ctx context.Context, vhost string) (map[string]cluster.QueueDetail, error) {
	s, err := c.Broker.Observe(ctx, cluster.Want{Parts: []cluster.Part{cluster.PartQueueStats}, Vhost: vhost})
	details := map[string]cluster.QueueDetail{}
	for _, d := range s.Details {
		details[d.Name] = d
	}
	return details, err
}

func (c *Conn) evidenceFor(ctx context.Context, vhost string) (evidence, error) {
	c.signs.mu.Lock()
	defer c.signs.mu.Unlock()
	if e := c.signs.evidence[vhost]; time.Since(e.at) < cluster.StatisticsLag {
		return e, nil
	}
	overview, err := c.Broker.Overview(ctx)
	if err != nil {
		return evidence{}, err
	}
	native := overview.Version.AtLeast(4, 0, 0) // before, the plugin stores AMQP 1.0 as 0-9-1
	e := evidence{}
	if counters, err := c.Broker.Counters(ctx); err == nil {
		for protocol, n := range counters.Received {
			e.received = cluster.Known(e.received.Value + n)
			e.published = e.published || n > 0 && (protocol == "mqtt50" || protocol == "amqp10" && native)
		}
	}
	connections, err := c.Broker.DescribedConnections(ctx, vhost)
	e.at, e.connected = time.Now(), slices.ContainsFunc(connections, func(client cluster.Connection) bool {
		return strings.Contains(client.Protocol, "MQTT 5") || strings.Contains(client.Protocol, "AMQP 1") && native
	})
	if _, err := broker.Found(err); broker.Lost(err) {
		return e, err
	}
	c.signs.evidence[vhost] = e
	return e, ctx.Err()
}
