package routing

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// stop is something on a queue's path. The queue itself has what is before it and after; any other, one or the other.
type stop struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// By is how messages pass between it and its neighbour towards the queue, and Keys are those that they need.
	By   string   `json:"by,omitempty"`
	Keys []string `json:"keys,omitempty"`
	*figures
	// Connection and User are a publisher's or a consumer's.
	Connection string `json:"connection,omitempty"`
	User       string `json:"user,omitempty"`
	// Cycle marks one that a message can come to again. It, and one that is Repeated, has its branches elsewhere.
	Cycle    bool    `json:"cycle,omitzero"`
	Repeated bool    `json:"repeated,omitzero"`
	Problem  string  `json:"problem,omitempty"`
	From     []*stop `json:"from,omitempty"`
	To       []*stop `json:"to,omitempty"`

	ref resource.Ref
	// via is the words for By and Keys, and about is for the details.
	via, about text.Line
}

// The values of stop.By.
const (
	byBinding    = "binding"
	byName       = "name" // through the default exchange
	byAlternate  = "alternate"
	byDeadLetter = "dead-letter"
	byClient     = "client"
	byLink       = "link"
)

// tracer follows a queue's path both ways. It opens each exchange and queue once, so its work is bounded by theirs.
type tracer struct {
	*topology
	cluster.QueueID
	detail *cluster.QueueDetail
	// open is true for what is being followed, and false for what has been.
	open map[string]bool
	// after are the queues that this one's dead letters can reach.
	after map[string]bool
	// dying are the other queues by their dead-letter exchange, and standingIn the exchanges by their alternate.
	dying      map[string][]*cluster.Queue
	standingIn map[string][]string
	allLinks   []cluster.Link
	stops      []*stop
}

// trace gives the queue's stop, and all of them.
func (t *topology) trace(q *cluster.Queue) (*stop, []*stop) {
	detail, _ := t.Detail(q.QueueID)
	p := &tracer{
		topology: t, QueueID: q.QueueID, detail: cmp.Or(detail, &cluster.QueueDetail{}), open: map[string]bool{},
		after: map[string]bool{}, dying: map[string][]*cluster.Queue{}, standingIn: map[string][]string{},
		allLinks: t.Links(),
	}
	root := p.stop(cluster.ToQueue, q.Name, "", nil)
	p.once(root, "queue "+q.Name, func() {
		dead := p.deadLetters(q, t.router.DeadLetterKeys(q.QueueID, t.PolicySet.Settings(q)))
		root.To = slices.Concat(p.consumers(), p.absentReaders(), dead)
	})
	queues := t.QueuesOf(q.Vhost)
	for i := range queues {
		if to := t.PolicySet.Settings(&queues[i]).DeadLetterExchange; to.Known && queues[i].Name != q.Name {
			p.dying[to.Value] = append(p.dying[to.Value], &queues[i])
		}
	}
	for _, x := range t.Exchanges {
		if table, _ := t.router.Table(x.Vhost, x.Name); x.Vhost == q.Vhost && table.Alternate != "" {
			p.standingIn[table.Alternate] = append(p.standingIn[table.Alternate], x.Name)
		}
	}
	root.From = slices.Concat(p.links(cluster.ToQueue, q.Name), p.boundTo(cluster.ToQueue, q.Name))
	// Every queue can be reached by its name, which is worth a row only if it is known to be, or is the one way.
	if byItsName := p.dyingInto(""); len(byItsName) > 0 || len(root.From) == 0 || slices.Contains(p.detail.Incoming, "") {
		x := p.stop(cluster.ToExchange, "", byName, text.Dim.Text("its name"))
		if x.From = byItsName; slices.Contains(p.detail.Incoming, "") {
			x.From = append(x.From, p.publishers("")...)
		}
		root.From = append(root.From, x)
	}
	return root, p.stops
}

func (p *tracer) stop(kind, name, by string, via text.Line) *stop {
	s := &stop{Kind: kind, Name: name, By: by, via: via, ref: ref(p.Vhost, kind, name)}
	p.stops = append(p.stops, s)
	return s
}

// once follows on from a stop, unless that has been done under the same id.
func (p *tracer) once(s *stop, id string, follow func()) {
	const mostStops = 200_000 // many queues with their own keys to one fanout exchange would take the square of theirs
	open, seen := p.open[id]
	if s.Cycle, s.Repeated = open, seen && !open; len(p.stops) > mostStops && !seen {
		s.Problem = "not followed: the path is too large"
	} else if !seen {
		p.open[id] = true
		follow()
		p.open[id] = false
	}
}

// bound makes one stop of the bindings that have the same far end.
func (p *tracer) bound(bindings []*cluster.Binding, end func(*cluster.Binding) (kind, name string)) (stops []*stop) {
	const worded = 8
	index := map[[2]string]*stop{}
	for _, b := range bindings {
		kind, name := end(b)
		s := index[[2]string{kind, name}]
		if s == nil {
			s = p.stop(kind, name, byBinding, nil)
			index[[2]string{kind, name}], stops = s, append(stops, s)
		}
		if s.Keys = append(s.Keys, b.RoutingKey); len(s.Keys) <= worded {
			from, _ := p.router.Table(b.Vhost, b.Source)
			s.via = text.JoinWith(", ", s.via, condition(from, b))
		} else if len(s.Keys) == worded+1 {
			s.via = text.Join(s.via, text.Dim.Text(", …"))
		}
	}
	return stops
}

// boundTo are the exchanges that feed a queue or an exchange, the busiest first, with all that feeds them.
func (p *tracer) boundTo(kind, name string) []*stop {
	stops := p.bound(p.router.Into(p.Vhost, kind, name), func(b *cluster.Binding) (string, string) {
		return cluster.ToExchange, b.Source
	})
	for _, source := range p.standingIn[name] {
		if kind == cluster.ToExchange {
			stops = append(stops, p.stop(cluster.ToExchange, source, byAlternate, text.Dim.Text("what matches nothing")))
		}
	}
	slices.SortStableFunc(stops, func(a, b *stop) int {
		return cmp.Compare(p.figures(b.ref).In.Value, p.figures(a.ref).In.Value)
	})
	for _, s := range stops {
		p.once(s, "into "+s.Name, func() {
			s.From = slices.Concat(p.links(cluster.ToExchange, s.Name), p.publishers(s.Name),
				p.boundTo(cluster.ToExchange, s.Name), p.dyingInto(s.Name))
		})
	}
	return stops
}

// dyingInto are the queues whose dead letters can get here from an exchange, those of a cycle first.
func (p *tracer) dyingInto(exchange string) (stops []*stop) {
	arrives := map[string]bool{}
	for _, q := range p.dying[exchange] {
		settings := p.PolicySet.Settings(q)
		keys := p.router.DeadLetterKeys(q.QueueID, settings)
		id := keysID(keys)
		if _, known := arrives[id]; !known {
			arrives[id] = slices.ContainsFunc(p.router.Reachable(p.Vhost, exchange, keys),
				func(b cluster.Binding) bool { return b.Destination == p.Name })
		}
		if arrives[id] {
			s := p.deadLetterStop(cluster.ToQueue, q.Name, settings)
			s.Cycle, stops = p.after[q.Name], append(stops, s)
		}
	}
	return cyclesFirst(stops)
}

func keysID(keys []string) string { return strings.Join(append([]string{""}, keys...), "\x00") }

func cyclesFirst(stops []*stop) []*stop {
	return append(slice.Filter(stops, func(s *stop) bool { return s.Cycle }),
		slice.Filter(stops, func(s *stop) bool { return !s.Cycle })...)
}

func (p *tracer) deadLetterStop(kind, name string, of cluster.Settings) *stop {
	s := p.stop(kind, name, byDeadLetter, text.Dim.Text("dead letters"))
	if ttl := of.MessageTTL; ttl.Known {
		s.via = text.Dim.Text("dead in " + text.Duration(time.Duration(ttl.Value)*time.Millisecond))
	}
	if key := of.DeadLetterRoutingKey; key.Known {
		s.Keys, s.via = []string{key.Value}, text.Join(s.via, text.Dim.Text(" as "), text.Plain(key.Value).Or(`""`))
	}
	return s
}

// links are the shovels and federation links that deliver to a queue or an exchange.
func (p *tracer) links(kind, name string) (stops []*stop) {
	for _, l := range p.allLinks {
		to := l.Destination
		if !to.Local || to.Vhost != p.Vhost ||
			kind == cluster.ToQueue && to.Queue != name || kind == cluster.ToExchange && to.Exchange != name {
			continue
		}
		stops = append(stops, p.link(l, "from", l.Source))
	}
	return stops
}

// absentReaders are the links that should read the queue. One that does is among its consumers.
func (p *tracer) absentReaders() (stops []*stop) {
	for _, l := range p.allLinks {
		if source, local := l.Source.LocalQueue(); local && source == p.QueueID && !l.Alive() {
			stops = append(stops, p.link(l, "to", l.Destination))
		}
	}
	return stops
}

func (p *tracer) link(l cluster.Link, way string, far cluster.LinkEnd) *stop {
	s := p.stop(string(l.Kind), l.Name, byLink,
		text.Labelled(way, text.Plain(cmp.Or(far.Queue, far.Exchange, far.Address))))
	s.ref.Vhost, s.about = l.Vhost, text.Facts(text.Plain(l.State), text.Plain(l.Why()))
	if l.Down {
		s.Problem = l.State
	}
	return s
}

func (p *tracer) client(kind, name, connection, user, host string) *stop {
	s := p.stop(kind, name, byClient, text.JoinWith(" at ", text.Plain(user), text.Plain(host)))
	s.Connection, s.User, s.ref = connection, user, resource.Ref{}
	if connection != "" {
		s.ref = resource.Ref{Kind: resource.Connection, Vhost: p.Vhost, Name: connection}
	}
	return s
}

func (p *tracer) publishers(exchange string) []*stop {
	return slice.Map(slices.Compact(slices.Clone(p.PublishersOf(p.Vhost, exchange))), func(c cluster.Publisher) *stop {
		peer, _, _ := strings.Cut(c.Connection, " -> ")
		return p.client("publisher", peer, c.Connection, c.User, c.PeerHost)
	})
}

func (p *tracer) consumers() []*stop {
	return slice.Map(p.detail.Consumers, func(c cluster.Consumer) *stop {
		s := p.client("consumer", c.Tag, c.Connection, c.User, c.PeerHost)
		s.about = text.Facts(text.Normal.If(c.Prefetch.Value > 0, "prefetch "+text.Number(c.Prefetch.Value)),
			text.Normal.If(!c.AckRequired, "automatic acks"), text.Normal.If(!c.Active, "not active"))
		return s
	})
}

// deadLetters is a queue's dead-letter exchange, if it has one, for messages that came with these keys or, if nil, any.
func (p *tracer) deadLetters(q *cluster.Queue, keys []string) []*stop {
	settings := p.PolicySet.Settings(q)
	if !settings.DeadLetterExchange.Known {
		return nil
	}
	if key := settings.DeadLetterRoutingKey; key.Known {
		keys = []string{key.Value}
	} else if keys == nil && settings.DeadLetterExchange.Value == "" {
		keys = []string{q.Name}
	}
	s := p.deadLetterStop(cluster.ToExchange, settings.DeadLetterExchange.Value, settings)
	p.onward(s, keys)
	return []*stop{s}
}

// onward follows dead letters from a stop.
func (p *tracer) onward(s *stop, keys []string) {
	if q, ok := s.ref.Queue(p.Snapshot); ok {
		p.after[q.Name] = true
		if p.PolicySet.Settings(q).DeadLetterExchange.Known {
			p.once(s, "queue "+q.Name, func() { s.To = p.deadLetters(q, keys) })
		}
		return
	}
	x, exists := p.router.Table(p.Vhost, s.Name)
	if !exists || s.Kind != cluster.ToExchange {
		s.Problem, s.ref = "does not exist", resource.Ref{}
		return
	}
	p.once(s, "out of "+s.Name+keysID(keys), func() {
		taking, leaves := x.Taking(keys)
		s.To = p.bound(taking, func(b *cluster.Binding) (string, string) { return b.DestinationType, b.Destination })
		if x.Name == "" {
			s.To = slice.Map(p.router.Reachable(p.Vhost, "", keys), func(b cluster.Binding) *stop {
				return p.stop(cluster.ToQueue, b.Destination, byName, text.Dim.Text("its name"))
			})
		} else if leaves && x.Alternate != "" {
			s.To = append(s.To, p.stop(cluster.ToExchange, x.Alternate, byAlternate, text.Dim.Text("what matches nothing")))
		}
		for _, next := range s.To {
			p.onward(next, keys)
		}
		if s.To = cyclesFirst(s.To); len(s.To) == 0 {
			s.Problem = "leads to no queue"
		}
	})
}
