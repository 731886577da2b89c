package dr

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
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

func newLink(shovel cluster.Shovel, host, far plan.Side) link {
	l := link{Shovel: shovel, source: cluster.QueueID{Vhost: shovel.Vhost, Name: shovel.SourceQueue}, mode: Move}
	if l.fills = shovel.DestinationQueue; l.fills == "" && l.managed() {
		l.fills = queueOfLink(shovel, host)
	}
	if from := parseAddresses(shovel.SourceURIs); len(from) > 0 {
		l.source.Vhost = from[0].Vhost
	}
	// An operator's tap feeds a queue that has a namesake on the primary.
	_, namesake := far.Queue(cluster.QueueID{Vhost: l.source.Vhost, Name: l.queue()})
	if l.source.Name == "" || l.source.Name != l.queue() && (l.managed() || namesake) {
		l.mode = Copy
	}
	return l
}

// queueOfLink is the queue after which a link of warren's is named. A name that was cut to fit has to be looked up.
func queueOfLink(shovel cluster.Shovel, host plan.Side) string {
	if len(shovel.Name) > longestName-utf8.UTFMax {
		recorded, there := pairRecords.In(host.Snapshot, shovel.Vhost).Value, site{Side: host, vhost: shovel.Vhost}
		for _, name := range append(recorded.names(), there.queueNames()...) {
			if linkName(name) == shovel.Name {
				return name
			}
		}
	}
	return strings.TrimPrefix(shovel.Name, linkPrefix)
}

func (l link) id() cluster.QueueID { return cluster.QueueID{Vhost: l.Vhost, Name: l.Name} }
func (l link) managed() bool       { return managed(l.Shovel) }

// running is also true of a link that its destination slows down or blocks: it is connected, and holds messages.
func (l link) running() bool { return cluster.LinkAlive(l.State) }

// queue is the name of what the link protects.
func (l link) queue() string { return cmp.Or(l.fills, l.source.Name) }

// consumed is the primary's queue that applications consume.
func (l link) consumed() cluster.QueueID {
	if l.mode == Copy {
		return cluster.QueueID{Vhost: l.source.Vhost, Name: l.queue()}
	}
	return l.source
}

func (l link) state() string {
	switch {
	case l.State == "":
		return "defined, and not running"
	case l.State == cluster.LinkStarting: // for ever, on 3.13
		return "starting, and not connected; a wrong password, and a primary that it cannot reach, look like this"
	case l.Reason != "":
		return l.State + ": " + l.Reason
	}
	return l.State
}

func (l link) from() []string { return slice.Map(parseAddresses(l.SourceURIs), cluster.Address.String) }

// sourceFault says why a link's source gives it nothing, if that is so. Its shovel reads as running all the same.
func (p *pair) sourceFault(l link) string {
	if _, exists := p.primary.Queue(l.source); exists {
		for _, fault := range p.primary.impaired(l.source) {
			return l.source.Name + " has " + fault.Detail
		}
	}
	return ""
}

func managed(shovel cluster.Shovel) bool { return strings.HasPrefix(shovel.Name, linkPrefix) }

func managedLinks(shovels []cluster.Shovel, vhost string) []cluster.Shovel {
	return slice.Filter(shovels, func(s cluster.Shovel) bool { return s.Vhost == vhost && s.Defined && managed(s) })
}

// certainty is how sure it is that a shovel's far end is a given cluster.
type certainty int

const (
	unrelated certainty = iota
	possible
	certain
)

func farEnd(shovel cluster.Shovel, uris []string, far plan.Side) certainty {
	connected := slices.ContainsFunc(far.Connections, func(c cluster.Connection) bool {
		return c.ClientName == "Shovel "+shovel.Name && c.Protocol != directProtocol
	})
	addressed := slices.ContainsFunc(parseAddresses(uris), func(a cluster.Address) bool { return a.LeadsTo(far.Snapshot) })
	unnamed := slices.ContainsFunc(far.Connections, func(c cluster.Connection) bool { return c.Protocol == "" })
	switch {
	case connected, addressed:
		return certain
	case cluster.LinkAlive(shovel.State) && far.Has(cluster.PartConnections) && !unnamed:
		return unrelated // it is connected, and not there
	}
	return possible
}

// pulls judges whether a shovel on host brings messages from far.
func pulls(shovel cluster.Shovel, host, far plan.Side) certainty {
	switch {
	case !shovel.Defined && !cluster.LinkAlive(shovel.State):
		return unrelated // 3.13 keeps such a row of a deleted shovel
	case managed(shovel):
		return certain
	case local(shovel.SourceURIs, host) || !local(shovel.DestinationURIs, host):
		return unrelated
	}
	return farEnd(shovel, shovel.SourceURIs, far)
}

func pushes(shovel cluster.Shovel, host, far plan.Side) bool {
	return !managed(shovel) && local(shovel.SourceURIs, host) && !local(shovel.DestinationURIs, host) &&
		farEnd(shovel, shovel.DestinationURIs, far) == certain
}

// findLinks lists the shovels in a vhost of host that pull from far. Those that
// only may do so count when no shovel of an operator's certainly does.
func findLinks(host, far plan.Side, vhost string) (links []link) {
	for _, shovel := range slice.Filter(host.Shovels, func(s cluster.Shovel) bool { return s.Vhost == vhost }) {
		if sure := pulls(shovel, host, far); sure != unrelated {
			l := newLink(shovel, host, far)
			l.guessed = sure == possible
			links = append(links, l)
		}
	}
	if slices.ContainsFunc(links, func(l link) bool { return !l.guessed && !l.managed() }) {
		return slice.Filter(links, func(l link) bool { return !l.guessed })
	}
	return links
}

// shovels plans the start and removal of the links on a site.
type shovels struct {
	*draft
	*site
	upstream Upstream
}

func (p *planner) shovels(s *site) shovels { return shovels{p.draft, s, p.record.Primary.Upstream} }

func (s shovels) start(args putLink) plan.Step {
	args.guard = s.guard
	return s.step(args, "Start the link that %s %s", args.Mode.verb(), args.Queue)
}

func (s shovels) remove(name string) plan.Step {
	return s.step(removeLink{guard: s.guard, Name: name}, "Remove the shovel %s", name)
}

// unlink removes a link. One of warren's can be made again; an operator's cannot, since its password is not kept.
func (s shovels) unlink(l link, drain bool) plan.Step {
	step := s.remove(l.Name)
	if drain && l.source.Name != "" {
		step = s.step(removeLink{s.guard, l.Name, l.source}, "Let the shovel %s catch up, and remove it", l.Name)
	}
	if !l.managed() {
		return step.Final()
	}
	again := putLink{Queue: l.queue(), Mode: l.mode, Upstream: s.upstream, Exchange: l.DestinationExchange}
	again.Upstream.Addresses, again.Stamps = l.from(), l.Stamps
	if q, ok := s.queue(l.queue()); ok && again.Exchange == "" {
		again.Arguments = q.Arguments
	}
	return step.UndoneBy(s.start(again))
}

func (s shovels) deleteUser() plan.Step {
	return s.step(removeLinkUser{s.guard}, "Delete the link's user %s", linkUser(s.vhost))
}

// removeSource takes from a site what its taps had in common, and with lastLink the links' user.
func (p *planner) removeSource(s *site, lastLink bool) []plan.Step {
	changes := p.taps(s).removeShared()
	if lastLink && p.users(s).exists(linkUser(p.vhost)) {
		changes = append(changes, p.shovels(s).deleteUser())
	}
	return changes
}
