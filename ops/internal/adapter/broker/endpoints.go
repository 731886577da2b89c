package broker

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	suspectAfter = 2 * time.Second
	// probeLimit is generous: whoami takes 25 ms even beside a frozen node.
	probeLimit = 5 * time.Second
	// identityLifetime is how long an endpoint is trusted to lead to the same cluster.
	identityLifetime = 10 * time.Second
)

type endpoint struct {
	url *url.URL
	// The rest is guarded by endpoints.mu.
	node       string // that last answered
	survey     survey
	clusterID  string
	identified time.Time
	passages   map[string]passageSeen // by escape
	openVhosts map[string]time.Time   // when each was last seen to be open to the user
	amqp       []cluster.Listener     // as found by asking the node
}

// endpoints are a cluster's management URLs, and which of them is in use.
type endpoints struct {
	// list is replaced, under mu, as the route's nodes come and go, if it is moving.
	list   atomic.Pointer[[]*endpoint]
	moving bool
	shared singleflight.Group

	mu      sync.Mutex
	current int
	// nodes are the names in the last listing of the nodes.
	nodes []string
	// statisticsOff is as it was found at statisticsSeen.
	statisticsOff  bool
	statisticsSeen time.Time

	// queueTotal is that of the last overview.
	queueTotal atomic.Pointer[int64]
	// lengths are those of the long listings, by path. Growing one row by row takes five times its memory.
	lengths sync.Map
}

func newEndpoints(urls []*url.URL) *endpoints {
	e := new(endpoints)
	e.list.Store(new(slice.Map(urls, newEndpoint)))
	return e
}

func newEndpoint(u *url.URL) *endpoint {
	return &endpoint{url: u, passages: map[string]passageSeen{}, openVhosts: map[string]time.Time{}}
}

func (e *endpoints) all() []*endpoint { return *e.list.Load() }

func (e *endpoints) inOrder() []*endpoint {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Concat(e.all()[e.current:], e.all()[:e.current])
}

func (e *endpoints) knownNodes() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.nodes
}

func (e *endpoints) use(at *endpoint) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.current = max(slices.Index(e.all(), at), 0)
}

func (e *endpoints) passOver(at *endpoint) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.all()[e.current] == at {
		e.current = (e.current + 1) % len(e.all())
	}
}

// Leave moves to an endpoint that is known to be on another node, if there is one.
func (e *endpoints) Leave(node string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.all()[e.current].node != node {
		return
	}
	if i := slices.IndexFunc(e.all(), func(at *endpoint) bool { return at.node != "" && at.node != node }); i >= 0 {
		e.current = i
	}
}

// Describe fills in who is asking, and where.
func (c *api) Describe(s *cluster.Snapshot) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.Context, s.User = c.access.Name, c.User()
	if c.route != nil {
		s.Kube = c.access.Kube.URL().String()
	}
	s.Endpoints = slice.Map(c.all(), func(at *endpoint) cluster.Endpoint {
		if at.survey.balanced {
			return cluster.Endpoint{URL: at.url.String(), Balanced: true}
		}
		return cluster.Endpoint{URL: at.url.String(), Node: at.node}
	})
	s.Endpoint = s.Endpoints[c.current]
}

// greet asks a question that a node answers by itself, and at once.
func (c *api) greet(ctx context.Context, at *endpoint, limit time.Duration) error {
	return c.readFrom(ctx, at, "whoami", limit, decodeInto(&struct{}{}))
}

// proxyAnswered reports whether err is of a kind in which something else answered, although the broker is there.
func (c *api) proxyAnswered(at *endpoint, err, kind error) bool {
	return errors.Is(err, kind) && c.probe(at) == nil
}

// probe greets an endpoint once for all who doubt it at the same time.
func (c *api) probe(at *endpoint) error {
	_, err, _ := c.shared.Do("probe "+at.url.String(), func() (any, error) {
		err := c.greet(context.Background(), at, probeLimit)
		if errors.Is(err, context.DeadlineExceeded) {
			err = text.Fail(ErrUnreachable, "%s did not answer in %s; the node may be frozen or cut off, "+
				"so give another node's URL too", at.url, text.Duration(probeLimit))
		}
		return nil, err
	})
	return err
}

// Silent asks all endpoints at once, and is ErrUnreachable if none has answered within limit.
func (c *api) Silent(ctx context.Context, limit time.Duration) error {
	if err := c.locate(ctx); err != nil {
		return nil // a read finds that out as quickly
	}
	_, _ = c.access.Secret.Value() // a command may have to give it, which is not the cluster's delay
	all := c.all()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan error, len(all))
	for _, at := range all {
		go func() { answers <- c.greet(ctx, at, limit) }()
	}
	var silence error
	for range all {
		switch err := <-answers; {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, context.DeadlineExceeded):
			silence = text.Fail(ErrUnreachable, "%v", err)
		case !errors.Is(err, ErrUnreachable):
			return nil
		}
	}
	return silence // nil if all have refused, which a read finds out as quickly
}
