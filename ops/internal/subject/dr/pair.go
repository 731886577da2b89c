package dr

import (
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// pair is one vhost on two clusters, and the links between them.
type pair struct {
	vhost            string
	primary, standby *site
	// record is the one in force, from the site holder. Its Version is 0 when there is none.
	record pairRecord
	holder *site
	// unreadable are the faults of the two sites' records.
	unreadable []*cluster.RecordFault
	links      []link
}

func newPair(o plan.Observation, vhost string) *pair {
	primary, standby := o.Sides[plan.Primary], o.Sides[plan.Standby]
	p := &pair{
		vhost: vhost, primary: newSite(primary, plan.Primary, vhost), standby: newSite(standby, plan.Standby, vhost),
		unreadable: recordFaults(o, vhost), links: findLinks(standby, primary, vhost),
	}
	if r, holder := recordInForce(o, vhost); r != nil {
		p.record, p.holder = *r, p.withRole(holder)
	}
	return p
}

func (p *pair) sites() []*site { return []*site{p.primary, p.standby} }

func (p *pair) withRole(role plan.Role) *site {
	if role == plan.Primary {
		return p.primary
	}
	return p.standby
}

// peer is the site that does not hold the record in force.
func (p *pair) peer() *site {
	if p.holder == p.primary {
		return p.standby
	}
	return p.primary
}

// request is an action on this pair, for a check to offer.
func (p *pair) request(action string) *plan.Request {
	return new(pairName{primary: p.primary.Target, standby: p.standby.Target}.request(action, p.vhost))
}

// linkedQueue is a queue that a link, or just the record, ties to one on the standby.
type linkedQueue struct {
	// from is what applications consume on the primary, and to what they will on the standby.
	from, to cluster.QueueID
	mode     Mode
	link     link      // its name is empty when there is none
	entry    protected // and so is this one's
}

func (p *pair) linkedQueues() (queues []linkedQueue) {
	linked, entries := map[string]bool{}, p.record.byName()
	for _, l := range p.links {
		linked[l.queue()] = true
		queues = append(queues, linkedQueue{l.consumed(), p.standby.id(l.fills), l.mode, l, entries[l.fills]})
	}
	for _, q := range p.record.Queues {
		if id := p.primary.id(q.Name); !linked[q.Name] {
			queues = append(queues, linkedQueue{from: id, to: id, mode: q.Mode, entry: q})
		}
	}
	slices.SortStableFunc(queues, func(a, b linkedQueue) int { return a.from.Compare(b.from) })
	return queues
}

// namesakes are the primary's queues of these that are linked to one of the same name.
func (p *pair) namesakes(linked []linkedQueue) (queues []*cluster.Queue) {
	for _, l := range linked {
		if q, ok := p.primary.Queue(l.from); ok && l.from == l.to {
			queues = append(queues, q)
		}
	}
	return queues
}

func (p *pair) onStandby(q linkedQueue) cluster.Opt[int64] {
	n := p.standby.depth(q.to)
	if held, ok := p.standby.queue(heldName(q.to.Name)); ok {
		return cluster.Opt[int64]{Value: n.Value + held.Messages.Value, Known: held.Messages.Known}
	}
	return n
}

// unprotected lists the primary's lasting queues that are in neither the record nor a link.
func (p *pair) unprotected() (found objects) {
	covered := map[string]bool{}
	for _, q := range p.linkedQueues() {
		covered[q.entry.Name], covered[q.link.source.Name], covered[q.link.queue()] = true, true, true
	}
	for _, q := range p.primary.queues() {
		switch {
		case covered[q.Name] || ours(q.Name) || !q.Durable || q.Exclusive || q.AutoDelete:
		case q.Type == cluster.Stream:
			found.about(q.QueueID, "a stream, which a link cannot follow")
		default:
			found.about(q.QueueID, "%s", messages(q.Messages))
		}
	}
	return found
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

// reverseLinks lists the shovels, on either cluster, that carry messages from the standby to the primary.
func (p *pair) reverseLinks() (found objects) {
	for _, l := range findLinks(p.primary.Side, p.standby.Side, p.vhost) {
		// One that is not running may just be waiting for the standby, by an address that warren does not know.
		if _, known := p.standby.Queue(l.source); !l.guessed || known {
			found.about(l.id(), "on %s, pulls %s from %s", p.primary, l.queue(), p.standby)
		}
	}
	for _, s := range p.standby.Shovels {
		if s.Vhost == p.vhost && !strings.HasPrefix(s.Name, proofPrefix) && pushes(s, p.standby.Side, p.primary.Side) {
			found.about(p.standby.id(s.Name), "on %s, pushes %s to %s", p.standby, s.SourceQueue, p.primary)
		}
	}
	return found
}

// onlyShovels keeps warren's own links and the named shovels, whatever their addresses.
func (p *pair) onlyShovels(names []string) error {
	if len(names) == 0 {
		return nil
	}
	p.links = slice.Filter(p.links, func(l link) bool { return l.managed() && !slices.Contains(names, l.Name) })
	for _, name := range slice.Distinct(names) {
		i := slices.IndexFunc(p.standby.Shovels, func(s cluster.Shovel) bool { return s.Vhost == p.vhost && s.Name == name })
		if i < 0 {
			return plan.BadInput("vhost %q on %s has no shovel %q; `warren dr status` lists the links", p.vhost, p.standby, name)
		}
		p.links = append(p.links, newLink(p.standby.Shovels[i], p.standby.Side, p.primary.Side))
	}
	return nil
}

func (p *pair) switching() bool { return p.record.Phase == Switching || p.record.Phase == Moving }

// isStandby is false of an old primary before its failback.
func (p *pair) isStandby(s *site) bool {
	return s == p.standby && (p.record.Phase == Protected || p.switching())
}
