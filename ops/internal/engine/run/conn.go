package run

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/adapter/kube"
	"github.com/warren/warren/ops/internal/adapter/nodecmd"
)

// Conn is the ways into one cluster.
type Conn struct {
	Access config.Access
	Broker *broker.Client
	Tools  nodecmd.Runner
	// Kube is nil for a cluster that is not reached through Kubernetes.
	Kube *kube.Cluster
	// LastLook is what a step saw of a queue's messages, until the next run. They are users' data, and so are
	// kept nowhere else.
	LastLook *atomic.Pointer[any]

	protocols *protocolCache
	counters  *counters
}

// Connect prepares the ways into a cluster; nothing is dialled yet.
func Connect(access config.Access) *Conn {
	c := &Conn{
		Access: access, Tools: nodecmd.Runner{Prefix: access.NodeCommand, ReadOnly: access.ReadOnly},
		LastLook:  new(atomic.Pointer[any]),
		protocols: &protocolCache{likely: map[cluster.QueueID]time.Time{}, evidence: map[string]evidence{}},
		counters:  &counters{open: map[string]*sharedCounter{}},
	}
	if !access.OnKube() {
		c.Broker = broker.New(access)
		return c
	}
	c.Kube, c.Access = kube.Open(access)
	c.Broker, c.Tools.Pods = broker.NewRouted(c.Access, c.Kube), c.Kube
	return c
}

// AMQP is the way into one vhost for messages. Each connection that it opens is first
// proved to reach the cluster of the management API, or fails with broker.ErrOtherCluster.
func (c *Conn) AMQP(ctx context.Context, vhost string) (amqp.Endpoint, error) {
	urls, err := c.Broker.AMQPURLs(ctx)
	endpoint := amqp.Endpoint{
		URLs: urls, TLS: c.Access.TLS, Vhost: vhost, ReadOnly: c.Access.ReadOnly, Prove: c.Broker.ProveConnection,
	}
	if c.Kube != nil && len(c.Access.AMQPURLs) == 0 {
		endpoint.Dial = c.Kube.DialAlone
	}
	return endpoint, err
}

type counters struct {
	mu   sync.Mutex
	open map[string]*sharedCounter
}

type sharedCounter struct {
	*amqp.Counter
	users int
}

// Counter is the connection over which a vhost's queues are counted. It stays open until all have released it, so
// work that counts often holds it. Nothing else may, since a wait for a vhost's clients to leave would see it.
func (c *Conn) Counter(vhost string) (_ *amqp.Counter, release func()) {
	all := c.counters
	all.mu.Lock()
	defer all.mu.Unlock()
	shared := all.open[vhost]
	if shared == nil {
		locate := func(ctx context.Context) (amqp.Endpoint, error) { return c.AMQP(ctx, vhost) }
		shared = &sharedCounter{Counter: amqp.NewCounter(locate)}
		all.open[vhost] = shared
	}
	shared.users++
	return shared.Counter, func() {
		all.mu.Lock()
		shared.users--
		last := shared.users == 0
		if last {
			delete(all.open, vhost)
		}
		if all.mu.Unlock(); last {
			shared.Close()
		}
	}
}

// Bind adds a binding with the types that its arguments have in the original. The management API can give only some.
func (c *Conn) Bind(ctx context.Context, b cluster.Binding) error {
	exact := b.ExactArguments()
	if exact.Typed == nil {
		return c.Broker.Bind(ctx, b)
	}
	// The fields of a nested table go in any order, so a repeat would add a second binding.
	_, err := c.Broker.Binding(ctx, b)
	if exists, err := broker.Found(err); exists || err != nil {
		return err
	}
	endpoint, err := c.AMQP(ctx, b.Vhost)
	if err != nil {
		return err
	}
	return endpoint.Bind(ctx, b, exact.Typed)
}
