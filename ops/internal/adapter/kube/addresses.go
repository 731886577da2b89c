package kube

import (
	"cmp"
	"context"
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// A plain port comes before one with TLS, which may want a client certificate: a forward is encrypted anyway.
func (s *sighting) url(pod, scheme string, plain, secure, usual int) *url.URL {
	port := cmp.Or(plain, secure, usual)
	if plain == 0 && secure != 0 {
		scheme += "s"
	}
	return &url.URL{Scheme: scheme, Host: net.JoinHostPort(s.host(pod), strconv.Itoa(port))}
}

// host is the pod's name within Kubernetes.
func (s *sighting) host(pod string) string {
	return strings.Join([]string{pod, cmp.Or(s.set.Spec.ServiceName, s.set.Metadata.Name), s.set.Metadata.Namespace}, ".")
}

func (s *sighting) managementURL(pod string) *url.URL {
	return s.url(pod, "http", s.broker.port(managementPort, "management", "stats"),
		s.broker.port(managementTLSPort, "management-tls"), managementPort)
}

func (s *sighting) amqpURL(pod string) *url.URL {
	return s.url(pod, "amqp", s.broker.port(amqpPort, "amqp"), s.broker.port(amqpTLSPort, "amqps", "amqp-tls"), amqpPort)
}

// URLs are the pods' management URLs, by their names within Kubernetes. Only Dial can reach them.
func (c *Cluster) URLs(ctx context.Context) ([]*url.URL, error) {
	s, err := c.known(ctx)
	if err != nil {
		return nil, err
	}
	return slice.Map(s.pods, func(p cluster.Pod) *url.URL { return s.managementURL(p.Name) }), nil
}

// AMQPURL is that of the pod behind one of the URLs.
func (c *Cluster) AMQPURL(management *url.URL) *url.URL {
	return c.last().amqpURL(cluster.ShortHost(management.Hostname()))
}

// PrometheusURL is that of the pod behind one of the URLs.
func (c *Cluster) PrometheusURL(management *url.URL) *url.URL {
	s := c.last()
	return s.url(cluster.ShortHost(management.Hostname()), "http", s.broker.port(prometheusPort, "prometheus", "metrics"),
		s.broker.port(prometheusTLSPort, "prometheus-tls"), prometheusPort)
}

// Dial connects to a pod's port, through a forward that other connections share.
func (c *Cluster) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	return c.dial(ctx, address, false)
}

// DialAlone is Dial for a connection that must not end with another.
func (c *Cluster) DialAlone(ctx context.Context, _, address string) (net.Conn, error) {
	return c.dial(ctx, address, true)
}

func (c *Cluster) dial(ctx context.Context, address string, alone bool) (net.Conn, error) {
	host, port, _ := net.SplitHostPort(address)
	p, _ := c.last().pod(cluster.ShortHost(host))
	p.Name = cluster.ShortHost(host)
	return c.forwards.dial(ctx, p, port, alone)
}
