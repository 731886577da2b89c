package broker

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Route leads to a cluster whose nodes are not given as URLs, but found as it runs: that is, to pods.
type Route interface {
	// URLs are the nodes' management URLs as they are now. Only the first call waits.
	URLs(context.Context) ([]*url.URL, error)
	// AMQPURL and PrometheusURL are those of the node behind one of the URLs.
	AMQPURL(management *url.URL) *url.URL
	PrometheusURL(management *url.URL) *url.URL
	Dial(ctx context.Context, network, address string) (net.Conn, error)
	// User is the one whose login it has found.
	User() string
	// Place gives the nodes their pods, helped by the node that answers at each host, and reports whether it could.
	Place(nodes []cluster.Node, answering map[string]string) bool
}

// NewRouted is New for a cluster behind a Route. The access's one URL stands for it until its nodes are found.
func NewRouted(access config.Access, route Route) *Client {
	c := New(access)
	transport := c.http.Transport.(*http.Transport)
	transport.Proxy, transport.DialContext = nil, route.Dial
	c.route, c.moving = route, true
	return c
}

// User is whom warren logs in as.
func (c *api) User() string {
	if c.access.User == "" && c.route != nil {
		return c.route.User()
	}
	return c.access.User
}

// locate makes the endpoints the route's, and comes before any use of them. What is known of one that stays is kept.
func (c *api) locate(ctx context.Context) error {
	if !c.moving {
		return nil
	}
	urls, err := c.route.URLs(ctx)
	if err != nil && ctx.Err() == nil {
		return text.Fail(ErrUnreachable, "%v", err)
	} else if err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.all()
	now := slice.Map(urls, func(u *url.URL) *endpoint {
		if i := slices.IndexFunc(old, func(at *endpoint) bool { return *at.url == *u }); i >= 0 {
			return old[i]
		}
		return newEndpoint(u)
	})
	c.current = max(slices.Index(now, old[c.current]), 0)
	c.list.Store(&now)
	return nil
}

// Place gives the nodes their pods. Where their names do not tell, each pod is asked which node it runs.
func (c *api) Place(ctx context.Context, nodes []cluster.Node) {
	answering := func() map[string]string {
		c.mu.Lock()
		defer c.mu.Unlock()
		nodes := map[string]string{}
		for _, at := range c.all() {
			if at.node != "" {
				nodes[at.url.Hostname()] = at.node
			}
		}
		return nodes
	}
	if c.route != nil && len(nodes) > 0 && !c.route.Place(nodes, answering()) {
		c.readEndpoints(ctx)
		c.route.Place(nodes, answering())
	}
}

// routedExporter is the Prometheus URL of a node's pod, or "".
func (c *api) routedExporter(ctx context.Context, node string) string {
	nodes := []cluster.Node{{Name: node, Running: true}}
	c.Place(ctx, nodes)
	for _, at := range c.all() {
		if name := nodes[0].Pod.Name; name != "" && cluster.ShortHost(at.url.Hostname()) == name {
			return c.route.PrometheusURL(at.url).String()
		}
	}
	return ""
}

// onSamePod reports whether an AMQP address is of the pod whose management API is in use, and so of its node.
func (c *api) onSamePod(address string) bool {
	return c.route != nil && c.route.AMQPURL(c.inOrder()[0].url).Host == address
}
