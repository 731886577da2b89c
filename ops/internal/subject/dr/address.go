package dr

import (
	"slices"
	"strconv"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

func parseAddresses(uris []string) []cluster.Address { return cluster.ParseAddresses(uris, "/") }

// local reports whether a shovel's end is on the cluster that runs it.
func local(uris []string, host plan.Side) bool {
	return slices.ContainsFunc(parseAddresses(uris), func(a cluster.Address) bool { return a.LocalTo(host.Snapshot) })
}

// addresses are a site's for AMQP, one a node, as scheme://host:port.
func (s *site) addresses(secure bool) (addresses []string) {
	for _, node := range s.NodeNames() {
		a := cluster.Address{Host: cluster.Host(node), Port: s.listenerPort(node, secure), Secure: secure}
		if i := slices.IndexFunc(s.Endpoints, func(e cluster.Endpoint) bool { return e.Node == node }); i >= 0 {
			a.Host = s.Endpoints[i].Host()
		}
		if a.Port != "" {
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
