package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"

	"github.com/warren/warren/ops/slice"
)

// AMQPURLs are the addresses for AMQP clients, with credentials and without a
// vhost, the best first. They hold a secret: never show or store them.
func (c nodesAPI) AMQPURLs(ctx context.Context) ([]string, error) {
	secret, err := c.access.Secret.Value()
	if err != nil {
		return nil, err
	}
	addresses := c.access.AMQPURLs
	if len(addresses) == 0 {
		if addresses, err = c.amqpListeners(ctx); err != nil {
			return nil, err
		}
	}
	return slice.Map(addresses, func(address *url.URL) string {
		u := *address
		if u.Path, u.RawPath = "", ""; u.User == nil {
			u.User = url.UserPassword(c.access.User, secret)
		}
		return u.String()
	}), nil
}

// amqpListeners pairs each management host with the AMQP port of the node behind
// it. A host that is managed over TLS gets amqps, if the node offers it.
func (c nodesAPI) amqpListeners(ctx context.Context) ([]*url.URL, error) {
	overview, err := c.overview(ctx, "overview")
	if err != nil {
		return nil, fmt.Errorf("the AMQP port could not be read (%w); give it with --amqp-url", err)
	}
	if len(c.all) > 1 {
		c.readEndpoints(ctx)
	}
	var urls []*url.URL
	for _, at := range c.inOrder() {
		node := overview.Node
		if len(c.all) > 1 {
			c.mu.Lock()
			node = at.node
			c.mu.Unlock()
		}
		plain, secure := listenerPort(overview, node, "amqp"), listenerPort(overview, node, "amqp/ssl")
		switch {
		case secure != "" && (at.url.Scheme == "https" || plain == ""):
			urls = append(urls, &url.URL{Scheme: "amqps", Host: net.JoinHostPort(at.url.Hostname(), secure)})
		case plain != "":
			urls = append(urls, &url.URL{Scheme: "amqp", Host: net.JoinHostPort(at.url.Hostname(), plain)})
		}
	}
	if len(urls) == 0 {
		return nil, errors.New("the broker reports no AMQP port to this user; give it with --amqp-url")
	}
	return urls, nil
}
