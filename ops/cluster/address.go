package cluster

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/slice"
)

// Address is an AMQP URI, without its password. One without a Host is a direct connection within a node.
type Address struct {
	Host, Port, User, Vhost string
	Secure                  bool
}

// ParseAddresses takes defaultVhost for a URI that names none, and passes over one that cannot be read.
func ParseAddresses(uris []string, defaultVhost string) (addresses []Address) {
	for _, uri := range uris {
		if u, err := url.Parse(uri); err == nil {
			secure, vhost := u.Scheme == "amqps", strings.TrimPrefix(u.Path, "/")
			if named, ok := strings.CutPrefix(u.Query().Get("hostname"), "vhost:"); ok { // as AMQP 1.0 names it
				vhost = named
			}
			host, port := strings.ToLower(u.Hostname()), cmp.Or(u.Port(), DefaultAMQPPort(secure))
			addresses = append(addresses, Address{host, port, u.User.Username(), cmp.Or(vhost, defaultVhost), secure})
		}
	}
	return addresses
}

func (a Address) String() string { return AMQPScheme(a.Secure) + net.JoinHostPort(a.Host, a.Port) }

func AMQPScheme(secure bool) string {
	if secure {
		return "amqps://"
	}
	return "amqp://"
}

func DefaultAMQPPort(secure bool) string {
	if secure {
		return "5671"
	}
	return "5672"
}

func loopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func (a Address) isHost(host string) bool {
	short := func(host string) string { return strings.SplitN(host, ".", 2)[0] }
	return a.Host == host || loopback(a.Host) && loopback(host) ||
		net.ParseIP(a.Host) == nil && (short(a.Host) == host || a.Host == short(host))
}

func (a Address) isPortOf(s *Snapshot) bool {
	return slices.ContainsFunc(s.Overview.Listeners, func(l Listener) bool { return strconv.Itoa(l.Port) == a.Port })
}

// LeadsTo reports whether an address is one of a cluster's. The ports of one that does not answer are not known.
func (a Address) LeadsTo(s *Snapshot) bool {
	nodeHost := func(node string) string { return strings.ToLower(Host(node)) }
	hosts := append(slice.Map(s.NodeNames(), nodeHost), slice.Map(s.Endpoints, Endpoint.Host)...)
	return (len(s.Overview.Listeners) == 0 || a.isPortOf(s)) && slices.ContainsFunc(hosts, a.isHost)
}

// LocalTo reports whether a link that runs on a cluster stays on it with this address.
func (a Address) LocalTo(s *Snapshot) bool {
	return a.Host == "" || a.LeadsTo(s) || loopback(a.Host) && a.isPortOf(s)
}

func (e Endpoint) Host() string {
	u, err := url.Parse(e.URL)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Hostname())
}
