package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"slices"
	"strconv"

	"github.com/warren/warren/ops/cluster"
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
	if len(addresses) == 0 && c.route != nil {
		if err := c.locate(ctx); err != nil {
			return nil, err
		}
		addresses = slice.Map(c.inOrder(), func(at *endpoint) *url.URL { return c.route.AMQPURL(at.url) })
	} else if len(addresses) == 0 {
		if addresses, err = c.amqpListeners(ctx); err != nil {
			return nil, err
		}
	}
	return slice.Map(addresses, func(address *url.URL) string {
		u := *address
		if u.Path, u.RawPath = "", ""; u.User == nil {
			u.User = url.UserPassword(c.User(), secret)
		}
		return u.String()
	}), nil
}

// amqpListeners pairs each management host with the AMQP port of the node behind
// it. A host that is managed over TLS gets amqps, if the node offers it.
func (c nodesAPI) amqpListeners(ctx context.Context) ([]*url.URL, error) {
	overview, err := c.withListeners(ctx)
	if err != nil {
		return nil, fmt.Errorf("the AMQP port could not be read (%w); give it with --amqp-url", err)
	}
	if len(c.all()) > 1 {
		c.readEndpoints(ctx)
	}
	var urls []*url.URL
	for _, at := range c.inOrder() {
		node := overview.Node
		if len(c.all()) > 1 {
			node = c.nodeAt(at)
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
		return nil, errors.New("the broker reports no AMQP port, and none answers as one; give it with --amqp-url")
	}
	return urls, nil
}

// withListeners is the overview with the listeners. The broker gives those only with its statistics, and not to
// a management user, so failing that they are the AMQP ones of the nodes that have a URL.
func (c nodesAPI) withListeners(ctx context.Context) (cluster.Overview, error) {
	overview, err := c.overview(ctx, "overview")
	if err != nil || len(overview.Listeners) > 0 {
		return overview, err
	}
	c.readEndpoints(ctx)
	overview.Listeners, err = gather(ctx, c.all(), c.findAMQP)
	overview.Node = cmp.Or(overview.Node, c.nodeAt(c.inOrder()[0]))
	return overview, err
}

func (c nodesAPI) nodeAt(at *endpoint) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return at.node
}

// findAMQP learns a node's protocols and ports from two health checks that name them as they fail.
// They do not say which is which, so an unusual port is known by its greeting.
func (c nodesAPI) findAMQP(ctx context.Context, at *endpoint) ([]cluster.Listener, error) {
	c.mu.Lock()
	node, found := at.node, at.amqp
	c.mu.Unlock()
	if node == "" || len(found) > 0 && found[0].Node == node {
		return found, nil
	}
	protocols, _ := c.check(ctx, at, "protocol-listener/warren")
	ports, _ := c.check(ctx, at, "port-listener/0")
	if protocols == nil || ports == nil {
		return nil, ctx.Err()
	}
	found = nil
	slices.Reverse(ports.Ports) // a node starts these listeners last
	for _, usual := range []cluster.Listener{{Protocol: "amqp", Port: 5672}, {Protocol: "amqp/ssl", Port: 5671}} {
		if !slices.Contains(protocols.Protocols, usual.Protocol) {
			continue
		}
		i := slices.Index(ports.Ports, usual.Port)
		if i < 0 && c.route == nil {
			i = slices.IndexFunc(ports.Ports, func(port int) bool {
				address := net.JoinHostPort(at.url.Hostname(), strconv.Itoa(port))
				return address != at.url.Host && c.speaksAMQP(ctx, address, usual.Protocol != "amqp")
			})
		}
		if i >= 0 {
			found = append(found, cluster.Listener{Node: node, Protocol: usual.Protocol, Port: ports.Ports[i]})
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	at.amqp = found
	return found, ctx.Err()
}

// speaksAMQP sends the protocol's header, and nothing of the login, and looks for connection.start.
func (c nodesAPI) speaksAMQP(ctx context.Context, address string, secure bool) bool {
	ctx, cancel := context.WithTimeout(ctx, suspectAfter)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if secure {
		dial = (&tls.Dialer{Config: c.access.TLS}).DialContext
	}
	conn, err := dial(ctx, "tcp", address)
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var frame [11]byte // its type, channel and size, and the method's class and id
	if _, err = io.WriteString(conn, "AMQP\x00\x00\x09\x01"); err == nil {
		_, err = io.ReadFull(conn, frame[:])
	}
	return err == nil && frame[0] == 1 && string(frame[7:]) == "\x00\x0a\x00\x0a"
}
