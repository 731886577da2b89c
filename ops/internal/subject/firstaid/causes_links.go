package firstaid

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// linksBySource has the shovels and federation links that read a queue of this cluster.
func linksBySource(s *cluster.Snapshot) map[cluster.QueueID][]cluster.Link {
	local := slice.Filter(s.Links(), func(l cluster.Link) bool { _, local := l.Source.LocalQueue(); return local })
	return slice.GroupBy(local, func(l cluster.Link) cluster.QueueID { id, _ := l.Source.LocalQueue(); return id })
}

func (p *diagnoser) links() []cluster.Link { return p.evidence.linksFrom[p.QueueID] }

// linkDown has a risk of its own, among those of the links.
func (p *diagnoser) linkDown() *Cause {
	i := slices.IndexFunc(p.links(), func(l cluster.Link) bool { return l.Down })
	if i < 0 {
		return nil
	}
	l := &p.links()[i]
	cause := &Cause{
		Kind: ShovelDown, Summary: "The " + l.Title() + ", which reads this queue, is " + l.DownWord(),
		Evidence: "The broker gives no reason.", Remedy: l.Remedy(), severity: cluster.Warning, secondary: true,
	}
	if why := l.Why(); why != "" {
		cause.Evidence = "The reason: " + strings.TrimSuffix(why, ".") + "."
	}
	if l.Kind == cluster.FederationLink {
		cause.Kind = FederationDown
	}
	if l.RestartMayHelp() && !l.OfDR() {
		cause.Fix = new(command.Request("restart-shovel", "name", l.Name, "vhost", l.Vhost))
	}
	return cause
}

// ofLink reports whether a client is a shovel or a federation link, of this cluster or another.
func (c Client) ofLink() bool {
	return strings.HasPrefix(c.Name, "Shovel ") || strings.HasPrefix(c.Name, "Federation link ")
}

// blameDestination rewords a cause whose culprits are links: these acknowledge what their destination has confirmed.
func blameDestination(cause Cause) Cause {
	isClient := func(c Client) bool { return !c.ofLink() }
	if len(cause.Culprits) > 0 && !slices.ContainsFunc(cause.Culprits, isClient) {
		cause.Fix, cause.Remedy = nil, "This consumer is a link, which waits for its destination to confirm. "+
			"Look there for an alarm, or a queue that is full or has stopped. Restarting the link would not help."
	}
	return cause
}

// absentDownstream is for a link's source that nobody reads, where no link of this cluster is known to be down.
func (p *diagnoser) absentDownstream() *Cause {
	if links := p.links(); len(links) > 0 {
		if links[0].State != cluster.LinkUnknown {
			return nil // it is starting, or the figures do not have it yet
		}
		cause := p.noConsumers()
		cause.Remedy = "The " + links[0].Title() + " should read it, and its state is not known: " + links[0].Cause + "."
		return cause
	}
	return &Cause{
		Kind: FederationDown, Summary: "The federation link that reads this queue is not connected",
		Evidence: p.filling() + " The link runs on the downstream cluster, which has the reason.",
		Remedy: "Run `warren federation` against the downstream cluster. " +
			"If that is gone for good, this queue can go too.",
		severity: p.ifGrowing(cluster.Warning),
	}
}

// diagnoseStream goes by its readers, since a stream keeps its messages after they are read.
func (p *diagnoser) diagnoseStream(d *Diagnosis) {
	readers := p.evidence.StreamReaders(p.QueueID)
	d.Purpose, d.Causes = ForStream, append(d.Causes, nonNil(p.linkDown(), lagging(readers))...)
	unknown := slices.IndexFunc(readers, func(r cluster.StreamReader) bool { return !r.Lag.Known && !r.Standby })
	switch d.Settled = true; {
	case len(d.Causes) > 0:
		d.Summary = d.Causes[0].Summary + "."
	case unknown >= 0:
		d.Settled = false
		d.Summary = "Cannot tell how far " + readers[unknown].Who() + " is behind: " + readers[unknown].Note + "."
	case len(readers) > 0 && readers[0].Lag.Value > 0:
		d.Summary = "No cause found: its slowest reader, " + readers[0].Who() + ", is " + readers[0].Behind() + "."
	default:
		d.Summary = "No cause found: a stream keeps its messages after they are read, so its length is not a backlog."
	}
	if p.evidence.Has(cluster.PartPolicies) && !p.evidence.policies.Retention(p.queue).Bounded() {
		d.Notes = append(d.Notes, "It has no retention, so it grows until the disk is full.")
	}
}

func lagging(readers []cluster.StreamReader) *Cause {
	behind := slice.Filter(readers, func(r cluster.StreamReader) bool { return r.Lagging })
	if len(behind) == 0 {
		return nil
	}
	return &Cause{
		Kind: StreamLag, Summary: fmt.Sprintf("The reader %s is %s", behind[0].Name, behind[0].Behind()),
		Evidence: text.List(slice.Map(behind, func(r cluster.StreamReader) string { return r.Who() + " is " + r.Behind() }),
			3) + ".",
		Remedy: cluster.LagRemedy, secondary: true,
	}
}

// stoppedVhost has a risk of its own too.
func stoppedVhost(s *cluster.Snapshot, q *cluster.Queue) *Cause {
	nodes := slice.Filter(s.VhostStoppedOn(q.Vhost), q.HasMember)
	if trouble, _ := s.Assess(q); len(nodes) == 0 || trouble < cluster.NoLeader {
		return nil
	}
	return &Cause{
		Kind: VhostDown, Summary: "Its vhost has stopped on " + text.List(nodes, 3),
		Evidence: "The node runs, but not the vhost, and so none of the vhost's queues there.",
		Remedy:   "Look in the node's log for why, and then start the vhost.",
		Fix:      new(command.Request("restart-vhost", "vhost", q.Vhost, "node", nodes[0])),
	}
}

// notesAround notes what is wrong beyond the queue, and may be why its messages do not come or go.
func notesAround(s *cluster.Snapshot, q *cluster.Queue) (notes []string) {
	if i := slices.IndexFunc(s.Nodes, cluster.Node.Alarmed); i >= 0 {
		notes = append(notes, "An alarm on "+s.Nodes[i].Name+" blocks every publisher in the cluster.")
	}
	for _, l := range s.Links() {
		if id, local := l.Destination.LocalQueue(); l.Down && local && id == q.QueueID {
			notes = append(notes, "The "+l.Title()+", which delivers here, is "+l.DownWord()+".")
		}
	}
	for _, risk := range s.VhostRisks(q.Vhost) {
		notes = append(notes, strings.TrimSuffix(risk.Summary, ".")+".")
	}
	return notes
}
