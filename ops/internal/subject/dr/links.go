package dr

import (
	"cmp"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
)

// link is a shovel on the standby that pulls from the primary, whoever made it.
type link struct {
	cluster.Shovel
	// source is the queue that it reads on the primary; it has no name when the shovel taps an exchange.
	source cluster.QueueID
	// fills is the standby's queue that its messages are for, if that is known.
	fills string
	mode  Mode
	// guessed is true when nothing ties the shovel's addresses to the primary.
	guessed bool
}

func (l link) managed() bool { return strings.HasPrefix(l.Name, linkPrefix) }
func (l link) running() bool { return l.State == "running" }

// queue is the name of what the link protects.
func (l link) queue() string { return cmp.Or(l.fills, l.source.Name) }

// served is the primary's queue that applications consume.
func (l link) served() cluster.QueueID {
	if l.mode == Copy {
		return cluster.QueueID{Vhost: l.source.Vhost, Name: l.queue()}
	}
	return l.source
}

func (l link) object(format string, args ...any) plan.Object {
	return plan.Object{Vhost: l.Vhost, Name: l.Name, Detail: fmt.Sprintf(format, args...)}
}

// address is one of a shovel's URIs, whose password is redacted.
type address struct {
	host, port, user, vhost string
	secure                  bool
}

func parseAddresses(uris []string) (addresses []address) {
	for _, uri := range uris {
		if u, err := url.Parse(uri); err == nil {
			a := address{strings.ToLower(u.Hostname()), u.Port(), u.User.Username(), cmp.Or(strings.TrimPrefix(u.Path, "/"), "/"), u.Scheme == "amqps"}
			a.port = cmp.Or(a.port, defaultPort(a.secure))
			addresses = append(addresses, a)
		}
	}
	return addresses
}

func defaultPort(secure bool) string {
	if secure {
		return "5671"
	}
	return "5672"
}

func loopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

func sameHost(a, b string) bool {
	short := func(host string) string { return strings.SplitN(host, ".", 2)[0] }
	return a == b || loopback(a) && loopback(b) || net.ParseIP(a) == nil && (short(a) == b || a == short(b))
}

// leadsTo reports whether an address is one of a cluster's. The ports of one that does not answer are not known.
func (a address) leadsTo(side plan.Side) bool {
	listens := func(l cluster.Listener) bool { return strconv.Itoa(l.Port) == a.port }
	if len(side.Overview.Listeners) > 0 && !slices.ContainsFunc(side.Overview.Listeners, listens) {
		return false
	}
	return slices.ContainsFunc(side.NodeNames(), func(node string) bool { return sameHost(a.host, strings.ToLower(cluster.Host(node))) }) ||
		slices.ContainsFunc(side.Endpoints, func(e cluster.Endpoint) bool { return sameHost(a.host, endpointHost(e)) })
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
		onItsPort := slices.ContainsFunc(host.Overview.Listeners, func(l cluster.Listener) bool { return strconv.Itoa(l.Port) == a.port })
		return a.host == "" || a.leadsTo(host) || loopback(a.host) && onItsPort
	})
}

// tie is how sure it is that a shovel's far end is a given cluster.
type tie int

const (
	unrelated tie = iota
	possible
	certain
)

func farEnd(shovel cluster.Shovel, uris []string, far plan.Side) tie {
	connected := slices.ContainsFunc(far.Connections, func(c cluster.Connection) bool {
		return c.ClientName == "Shovel "+shovel.Name && c.Protocol != directProtocol
	})
	switch {
	case strings.HasPrefix(shovel.Name, linkPrefix), connected, slices.ContainsFunc(parseAddresses(uris), func(a address) bool { return a.leadsTo(far) }):
		return certain
	case shovel.State == "running" && far.Has(cluster.PartConnections) && !slices.ContainsFunc(far.Connections, func(c cluster.Connection) bool { return c.Protocol == "" }):
		return unrelated // it is connected, and not there
	}
	return possible
}

// pulls judges whether a shovel on host brings messages from far. A ghost row, which 3.13 keeps of a deleted shovel, does not.
func pulls(shovel cluster.Shovel, host, far plan.Side) tie {
	managed := strings.HasPrefix(shovel.Name, linkPrefix)
	ghost := !shovel.Defined && shovel.State != "running"
	if ghost || !managed && (local(shovel.SourceURIs, host) || !local(shovel.DestinationURIs, host)) {
		return unrelated
	}
	return farEnd(shovel, shovel.SourceURIs, far)
}

func pushes(shovel cluster.Shovel, host, far plan.Side) bool {
	return !strings.HasPrefix(shovel.Name, linkPrefix) && local(shovel.SourceURIs, host) && !local(shovel.DestinationURIs, host) &&
		farEnd(shovel, shovel.DestinationURIs, far) == certain
}

// findLinks lists the shovels in a vhost of host that pull from far. Those that
// only may do so count when no shovel of an operator's certainly does.
func findLinks(host, far plan.Side, vhost string) (links []link) {
	for _, shovel := range host.Shovels {
		if shovel.Vhost != vhost {
			continue
		}
		if tie := pulls(shovel, host, far); tie != unrelated {
			links = append(links, newLink(shovel, host, far, tie))
		}
	}
	if slices.ContainsFunc(links, func(l link) bool { return !l.guessed && !l.managed() }) {
		links = slices.DeleteFunc(links, func(l link) bool { return l.guessed })
	}
	return links
}

func newLink(shovel cluster.Shovel, host, far plan.Side, t tie) link {
	l := link{Shovel: shovel, source: cluster.QueueID{Vhost: shovel.Vhost, Name: shovel.SourceQueue}, mode: Move, guessed: t == possible}
	if l.fills = shovel.DestinationQueue; l.fills == "" && l.managed() {
		l.fills = linkedQueue(shovel, host)
	}
	if from := parseAddresses(shovel.SourceURIs); len(from) > 0 {
		l.source.Vhost = from[0].vhost
	}
	// An operator's tap feeds a queue that has a namesake on the primary.
	_, namesake := far.Queue(cluster.QueueID{Vhost: l.source.Vhost, Name: l.queue()})
	if l.source.Name == "" || l.source.Name != l.queue() && (l.managed() || namesake) {
		l.mode = Copy
	}
	return l
}

// linkedQueue is the queue after which a link of warren's is named. A name that was cut to fit has to be looked up.
func linkedQueue(shovel cluster.Shovel, host plan.Side) string {
	if len(shovel.Name) > longestName-utf8.UTFMax {
		for _, q := range pairRecords.In(host.Snapshot, shovel.Vhost).Value.Queues {
			if linkName(q.Name) == shovel.Name {
				return q.Name
			}
		}
		for _, q := range host.Queues {
			if q.Vhost == shovel.Vhost && linkName(q.Name) == shovel.Name {
				return q.Name
			}
		}
	}
	return strings.TrimPrefix(shovel.Name, linkPrefix)
}

func managedLinks(host plan.Side, vhost string) []cluster.Shovel {
	return slices.DeleteFunc(slices.Clone(host.Shovels), func(s cluster.Shovel) bool {
		return s.Vhost != vhost || !s.Defined || !strings.HasPrefix(s.Name, linkPrefix)
	})
}

// linksByQueue indexes the links by what they protect. One of warren's own hides an operator's.
func (p *pair) linksByQueue() map[string]link {
	links := make(map[string]link, len(p.links))
	for _, l := range p.links {
		if !links[l.queue()].managed() {
			links[l.queue()] = l
		}
	}
	return links
}

// backwards lists the shovels, on either cluster, that carry the vhost's messages from the standby to the primary.
func (p *pair) backwards() (shovels []plan.Object) {
	for _, l := range findLinks(p.primary, p.standby, p.vhost) {
		// One that is not running may just be waiting for the standby, by an address that warren does not know.
		if _, known := p.standby.Queue(l.source); !l.guessed || known {
			shovels = append(shovels, l.object("on %s, pulls %s from %s", p.primary.Context, l.queue(), p.standby.Context))
		}
	}
	for _, s := range p.standby.Shovels {
		if s.Vhost == p.vhost && pushes(s, p.standby, p.primary) {
			shovels = append(shovels, link{Shovel: s}.object("on %s, pushes %s to %s", p.standby.Context, s.SourceQueue, p.primary.Context))
		}
	}
	return shovels
}

// checkOneWay refuses links in both directions, round which a message would go for ever.
func (p *pair) checkOneWay() {
	if back := p.backwards(); len(back) > 0 {
		p.plan.Check(plan.Check{
			ID: "links-both-ways", Verdict: plan.Block, Final: true, Objects: back,
			Summary: fmt.Sprintf("A link leads from %s to %s, and with links in both directions messages loop for ever", p.standby.Context, p.primary.Context),
			Remedy:  "delete that shovel, also from any definitions that the brokers load at boot",
		})
	}
}

// state words a link that is not running.
func (l link) state() string {
	switch {
	case l.State == "":
		return "defined, and not running"
	case l.Reason != "":
		return l.State + ": " + l.Reason
	}
	return l.State
}

// from is the link's source as people write it, without credentials.
func (l link) from() (addresses []string) {
	for _, a := range parseAddresses(l.SourceURIs) {
		addresses = append(addresses, scheme(a.secure)+"://"+net.JoinHostPort(a.host, a.port))
	}
	return addresses
}

func scheme(secure bool) string {
	if secure {
		return "amqps"
	}
	return "amqp"
}

// carry notes queues of the primary whose messages go to the standby: now, or from now on.
func (p *pair) carry(queues []string, lasting bool) {
	for _, name := range queues {
		p.plan.Carry(plan.Carry{Role: plan.Primary, From: p.id(name), Obstacle: transfer.OtherCluster, Lasting: lasting})
	}
}
