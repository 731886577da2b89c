package cluster

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Domain is something that nodes share, and lose together.
type Domain string

const (
	HostDomain Domain = "host"
	ZoneDomain Domain = "zone"
)

// Domains are in the order of how often one is lost.
var Domains = []Domain{HostDomain, ZoneDomain}

// Of names the node's host or zone, or is empty where that is not known.
func (d Domain) Of(n Node) string {
	if d == HostDomain {
		return n.Pod.Host
	}
	return n.Pod.Zone
}

// In is "on host worker-1" or "in zone eu-1a".
func (d Domain) In(name string) string {
	if d == HostDomain {
		return "on host " + name
	}
	return "in zone " + name
}

// Places groups the nodes' names by host or by zone.
func (s *Snapshot) Places(d Domain) map[string][]string {
	places := map[string][]string{}
	for _, n := range s.Nodes {
		if place := d.Of(n); place != "" {
			places[place] = append(places[place], n.Name)
		}
	}
	return places
}

// NodesAt lists the nodes on a host or in a zone. It fails where any node that runs could be there unseen.
func (s *Snapshot) NodesAt(d Domain, place string) ([]string, error) {
	if s.Kube == "" {
		return nil, fmt.Errorf("only Kubernetes knows a node's %s; give the cluster as --kube NAMESPACE/NAME", d)
	} else if reading := s.Readings[PartPods]; reading.Error != "" {
		return nil, fmt.Errorf("the pods of %s could not be read: %s", s.Context, reading.Error)
	}
	for _, n := range s.Nodes {
		switch {
		case !n.Running || d.Of(n) != "":
		case n.Pod.Host == "":
			return nil, fmt.Errorf("no pod of %s is known to run %s, so its %s is unknown; name the nodes", s.Context, n.Name, d)
		default:
			return nil, fmt.Errorf("the zone of host %s is unknown; it takes the right to %s, and the host's label "+
				"topology.kubernetes.io/zone", n.Pod.Host, MayGetHosts)
		}
	}
	return s.Places(d)[place], nil
}

// Neighbours counts the members, apart from node itself, that share its host or zone.
func (s *Snapshot) Neighbours(d Domain, node string, members []string) int {
	n, _ := s.Node(node)
	if d.Of(n) == "" {
		return 0
	}
	return slice.Count(s.Nodes, func(other Node) bool {
		return other.Name != node && d.Of(other) == d.Of(n) && slices.Contains(members, other.Name)
	})
}

// Crowd is several members of a group in one place, without which the group would have too few.
type Crowd struct {
	Domain Domain
	Place  string
	Nodes  []string
}

// Crowded finds such a place for a queue with these members. A host comes before its zone.
// A group that could not lose any one member is at risk wherever it sits, and so has none.
func (s *Snapshot) Crowded(q *Queue, members []string) (Crowd, bool) {
	needed := 1
	if q.NeedsMajority() {
		needed = Majority(len(members))
	}
	for _, d := range Domains {
		for _, member := range members {
			if len(members) > needed && len(members)-1-s.Neighbours(d, member, members) < needed {
				n, _ := s.Node(member)
				there := func(name string) bool { return slices.Contains(members, name) }
				return Crowd{d, d.Of(n), slice.Filter(s.Places(d)[d.Of(n)], there)}, true
			}
		}
	}
	return Crowd{}, false
}

// placementRisks has one risk for each host or zone whose loss would stop replicated queues.
func placementRisks(s *Snapshot) (risks []Risk) {
	if !s.InPods() {
		return nil
	}
	for i := range s.Queues {
		q := &s.Queues[i]
		crowd, found := s.Crowded(q, q.Members)
		if !found {
			continue
		}
		subject := Subject{Kind: string(crowd.Domain), Name: crowd.Place}
		at := slices.IndexFunc(risks, func(r Risk) bool { return r.Subject == subject })
		if at < 0 {
			at, risks = len(risks), append(risks, Risk{Subject: subject})
		}
		detail := fmt.Sprintf("%d of %d members %s", len(crowd.Nodes), len(q.Members), crowd.Domain.In(crowd.Place))
		risks[at].Queues = append(risks[at].Queues, QueueRisk{q.QueueID, detail})
	}
	for i := range risks {
		s.wordCrowd(&risks[i])
	}
	return risks
}

func (s *Snapshot) wordCrowd(r *Risk) {
	d, place := Domain(r.Subject.Kind), r.Subject.Name
	r.Kind, r.Headline = "one-"+string(d), "majority "+strings.TrimSuffix(d.In(""), string(d)+" ")+"one "+string(d)
	r.Severity, r.Subject = Warning, Subject{}
	r.Summary = text.CountVerb(len(r.Queues), "queue", "has its", "have their") + " majority " + d.In(place) +
		", and would stop with it"
	there := s.Places(d)[place]
	from, movable := there[len(there)-1], []QueueID{}
	for _, at := range r.Queues {
		if q, _ := s.Queue(at.QueueID); q.Type == Quorum && q.HasMember(from) && s.canSpread(q, from) {
			movable = append(movable, q.QueueID)
		}
	}
	const named = 20 // beyond that the patterns would not be read
	switch {
	case len(movable) > 0:
		movable = movable[:min(len(movable), named)]
		pattern := func(of func(QueueID) string) []string {
			return []string{"^(" + strings.Join(slice.Map(slice.Distinct(slice.Map(movable, of)), regexp.QuoteMeta), "|") + ")$"}
		}
		r.Action, r.Remedy = "shrink", "Move their members off "+from+" with shrink --replace, which puts them elsewhere."
		r.Args = map[string][]string{
			"node": {from}, "replace": {"true"},
			"vhost-pattern": pattern(func(id QueueID) string { return id.Vhost }),
			"queue-pattern": pattern(func(id QueueID) string { return id.Name }),
		}
	case d == HostDomain:
		r.Remedy = "Give the pods a required anti-affinity by kubernetes.io/hostname, and restart one with restart-pod."
	default:
		r.Remedy = "It takes brokers in three zones to outlive the loss of any one."
		if len(s.Places(d)) < safeSize { // as the cluster was built, and nothing to wake anyone for
			r.Severity = Notice
		}
	}
}

// canSpread reports whether another node in the place of from would end the crowding.
func (s *Snapshot) canSpread(q *Queue, from string) bool {
	rest := slice.Filter(q.Members, func(member string) bool { return member != from })
	return slices.ContainsFunc(s.Nodes, func(n Node) bool {
		_, crowded := s.Crowded(q, append(slices.Clip(rest), n.Name))
		return n.Serving() && !q.HasMember(n.Name) && !crowded
	})
}
