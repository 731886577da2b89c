// Package amqp is warren's only user of amqp091-go. It consumes within a bound
// in bytes, and publishes so that a confirm really means that a queue has the message.
package amqp

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/cluster"
)

const (
	dialLimit  = 15 * time.Second
	closeLimit = 10 * time.Second
)

// Endpoint is one vhost of a cluster.
type Endpoint struct {
	// URLs hold the credentials, and are tried in order. Their vhost is ignored.
	URLs     []string
	TLS      *tls.Config
	Vhost    string
	ReadOnly bool
	// Dial replaces a plain connection, if it is set.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Prove is asked about each new connection before it is used.
	Prove func(context.Context, cluster.Dialled) error
}

type connection struct {
	*amqp091.Connection
	socket   *socket
	readOnly bool
}

// dial opens a connection that may have an effect.
func (e Endpoint) dial(ctx context.Context, purpose string) (*connection, error) {
	if e.ReadOnly {
		return nil, ErrReadOnly
	}
	return e.dialToRead(ctx, purpose)
}

func (e Endpoint) dialToRead(ctx context.Context, purpose string) (*connection, error) {
	err := errors.New("no AMQP address is known; give one with --amqp-url")
	for _, url := range e.URLs {
		var conn *connection
		if conn, err = e.dialURL(ctx, url, purpose); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

func (e Endpoint) dialURL(ctx context.Context, url, purpose string) (*connection, error) {
	uri, err := amqp091.ParseURI(url)
	if err != nil { // its text can hold the password
		return nil, errors.New("the AMQP URL is not valid; write it as amqp://user:password@host:5672")
	}
	address := net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port))
	dialling, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if e.Dial != nil {
		dial = e.Dial
	}
	raw, err := dial(dialling, "tcp", address)
	if err != nil && e.Dial != nil {
		return nil, fmt.Errorf("no AMQP connection: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("no AMQP connection to %s (%w); if the broker is reached elsewhere, set its AMQP URL",
			address, err)
	}
	sock := newSocket(raw)
	unwatch, token := context.AfterFunc(dialling, sock.abort), rand.Text()
	conn, err := amqp091.DialConfig(url, amqp091.Config{
		Vhost:           e.Vhost,
		TLSClientConfig: e.TLS.Clone(), // the library writes the server's name into it
		Properties: Table{
			"product": cluster.ClientName, "connection_name": cluster.ClientName + " " + purpose, cluster.TokenProperty: token,
		},
		Dial: func(string, string) (net.Conn, error) { return sock, nil },
	})
	if unwatch(); err != nil {
		sock.abort()
		return nil, fmt.Errorf("%s did not let %s into vhost %q over AMQP: %w", address, uri.Username, e.Vhost, explain(err))
	}
	opened := &connection{conn, sock, e.ReadOnly}
	clusterName, _ := conn.Properties["cluster_name"].(string)
	err = e.Prove(ctx, cluster.Dialled{
		Address: address, Name: raw.LocalAddr().String() + " -> " + raw.RemoteAddr().String(), Vhost: e.Vhost,
		User: uri.Username, Token: token, ClusterName: clusterName, Version: opened.version(),
	})
	if err != nil {
		_ = opened.close()
		return nil, err
	}
	return opened, nil
}

// close says goodbye, so that the broker has acted on all that was sent.
func (c *connection) close() error {
	defer c.socket.abort()
	defer time.AfterFunc(closeLimit, c.socket.abort).Stop()
	return explain(c.Close())
}

// onChannel makes calls on a channel of their own, since one that is refused closes it.
func (c *connection) onChannel(calls func(*amqp091.Channel) error) error {
	ch, err := c.Channel()
	if err != nil {
		return explain(err)
	}
	defer func() { _ = ch.Close() }()
	return explain(calls(ch))
}

func (c *connection) version() cluster.Version {
	version, _ := c.Properties["version"].(string)
	parsed, _ := cluster.ParseVersion(version) // one that cannot be read is unknown
	return parsed
}

// Publish sends one message and waits until a queue has it. It fails as Publisher.Send does.
func (e Endpoint) Publish(ctx context.Context, to Route, content Content) error {
	p, err := e.Publisher(ctx, "publish")
	if err != nil {
		return err
	}
	defer p.Close()
	return p.Publish(ctx, to, content)
}
