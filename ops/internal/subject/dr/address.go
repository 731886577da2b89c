package dr

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// address is an AMQP URI, without its password.
type address struct {
	host, port, user, vhost string
	secure                  bool
}

func parseAddresses(uris []string) (addresses []address) {
	for _, uri := range uris {
		if u, err := url.Parse(uri); err == nil {
			secure, vhost := u.Scheme == "amqps", cmp.Or(strings.TrimPrefix(u.Path, "/"), "/")
			host, port := strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPort(secure))
			addresses = append(addresses, address{host, port, u.User.Username(), vhost, secure})
		}
	}
	return addresses
}

func (a address) String() string { return scheme(a.secure) + net.JoinHostPort(a.host, a.port) }

func scheme(secure bool) string {
	if secure {
		return "amqps://"
	}
	return "amqp://"
}

func defaultPort(secure bool) string {
	if secure {
		return "5671"
	}
	return "5672"
}

func loopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func (a address) isHost(host string) bool {
	short := func(host string) string { return strings.SplitN(host, ".", 2)[0] }
	return a.host == host || loopback(a.host) && loopback(host) ||
		net.ParseIP(a.host) == nil && (short(a.host) == host || a.host == short(host))
}

func (a address) isPortOf(side plan.Side) bool {
	listens := func(l cluster.Listener) bool { return strconv.Itoa(l.Port) == a.port }
	return slices.ContainsFunc(side.Overview.Listeners, listens)
}

// leadsTo reports whether an address is one of a cluster's. The ports of one that does not answer are not known.
func (a address) leadsTo(side plan.Side) bool {
	nodeHost := func(node string) string { return strings.ToLower(cluster.Host(node)) }
	hosts := append(slice.Map(side.NodeNames(), nodeHost), slice.Map(side.Endpoints, endpointHost)...)
	return (len(side.Overview.Listeners) == 0 || a.isPortOf(side)) && slices.ContainsFunc(hosts, a.isHost)
}

func endpointHost(e cluster.Endpoint) string {
	u, err := url.Parse(e.URL)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Hostname())
}

// local reports whether a shovel's end is on the cluster that runs it.
func local(uris []string, host plan.Side) bool {
	return slices.ContainsFunc(parseAddresses(uris), func(a address) bool {
		return a.host == "" || a.leadsTo(host) || loopback(a.host) && a.isPortOf(host)
	})
}

// addresses are a site's for AMQP, one a node, as scheme://host:port.
func (s *site) addresses(secure bool) (addresses []string) {
	for _, node := range s.NodeNames() {
		a := address{host: cluster.Host(node), port: s.listenerPort(node, secure), secure: secure}
		if i := slices.IndexFunc(s.Endpoints, func(e cluster.Endpoint) bool { return e.Node == node }); i >= 0 {
			a.host = endpointHost(s.Endpoints[i])
		}
		if a.port != "" {
			addresses = append(addresses, a.String())
		}
	}
	return slices.Compact(addresses)
}

func (s *site) clientAddresses() []string {
	return slices.Concat(s.addresses(true), s.addresses(false))
}

// listenerPort takes another node's port for one that is down, and so reports none.
func (s *site) listenerPort(node string, secure bool) (port string) {
	protocol := "amqp"
	if secure {
		protocol = "amqp/ssl"
	}
	for _, l := range s.Overview.Listeners {
		if l.Protocol == protocol && (port == "" || l.Node == node) {
			port = strconv.Itoa(l.Port)
		}
	}
	return port
}
