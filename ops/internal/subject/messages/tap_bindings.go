package messages

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// A tap must get only what another queue gets anyway: any more would keep a message from being returned to its
// publisher, or from an alternate exchange. So each of its bindings repeats one that leads straight to a queue, on
// the tapped exchange or on one behind it.

// mostBindings bounds what the broker must add, and remove when the tap ends.
const mostBindings = 1000

// tapBinding is one of the tap's queue.
type tapBinding struct {
	exchange, key string
	arguments     amqp.Table
}

// id is the same for two that route alike.
func (b tapBinding) id() string { return fmt.Sprintf("%q %q %#v", b.exchange, b.key, b.arguments) }

// mirror is how an exchange can be tapped at one moment.
type mirror struct {
	vhost, exchange, key string
	snapshot             *cluster.Snapshot
	router               *cluster.Router
	policies             *cluster.PolicySet

	bindings map[string]tapBinding
	// wider is true if it is bound to other exchanges, which may have traffic of their own.
	wider bool
	// gaps are sentences on what it cannot show.
	gaps []string
	// needsQueues is true if the snapshot's queues decide anything.
	needsQueues bool
}

func newMirror(s *cluster.Snapshot, vhost, exchange, key string) *mirror {
	m := &mirror{
		vhost: vhost, exchange: exchange, key: key, snapshot: s, router: cluster.NewRouter(s),
		policies: s.CompilePolicies(), bindings: map[string]tapBinding{},
	}
	for _, table := range downstream(m.router, vhost, exchange) {
		m.addExchange(table)
	}
	return m
}

// downstream gives the exchanges and all that they lead to, the nearest first.
func downstream(router *cluster.Router, vhost string, names ...string) (tables []*cluster.RoutingTable) {
	seen := map[string]bool{"": true}
	for names = slices.Clone(names); len(names) > 0; names = names[1:] {
		table, exists := router.Table(vhost, names[0])
		if !exists || seen[table.Name] {
			continue
		}
		seen[table.Name], tables, names = true, append(tables, table), append(names, table.Alternate)
		for _, b := range table.Bindings {
			if b.DestinationType == cluster.ToExchange {
				names = append(names, b.Destination)
			}
		}
	}
	return tables
}

// fedByBroker tells the exchanges that have no publisher to mislead.
func fedByBroker(table *cluster.RoutingTable) bool {
	return strings.HasPrefix(table.Name, "amq.rabbitmq.") && table.RoutesAs == cluster.TopicExchange &&
		table.Alternate == ""
}

func (m *mirror) addExchange(table *cluster.RoutingTable) {
	if table.Name == m.exchange && fedByBroker(table) {
		m.add(tapBinding{exchange: table.Name, key: "#"}, table)
		return
	} else if table.RoutesAs == "" {
		if !m.spreads(table) || table.Name == m.exchange {
			m.gap("%s is of the type %s, where a binding of the tap could take messages from other queues", table.Name,
				table.Type)
		}
		return
	}
	for _, b := range table.Bindings {
		onward, _ := m.router.Table(m.vhost, b.Destination)
		queues := []*cluster.Binding{b}
		if b.DestinationType == cluster.ToExchange && onward != nil && m.spreads(onward) {
			queues = onward.Bindings
		} else if b.DestinationType == cluster.ToExchange || cluster.IsTap(b.Destination) {
			continue
		}
		if fragile := m.fragile(table); fragile != "" && !slices.ContainsFunc(queues, m.lasts) {
			m.gap("%s %s, so what only its temporary queues get is not shown", table.Name, fragile)
		} else if table.RoutesAs != cluster.HeadersExchange {
			m.add(tapBinding{exchange: table.Name, key: b.RoutingKey}, table)
		} else if lost := b.ExactArguments().Lost; lost != "" {
			m.gap("A binding of %s to %s cannot be copied: %s", table.Name, b.Destination, lost)
		} else {
			m.add(tapBinding{exchange: table.Name, arguments: amqp.TableOf(b.TypedArguments())}, table)
		}
	}
}

// spreads tells a consistent-hash exchange that puts every message in one of its queues.
func (m *mirror) spreads(table *cluster.RoutingTable) bool {
	return table.Type == "x-consistent-hash" && len(table.Bindings) > 0 &&
		!slices.ContainsFunc(table.Bindings, func(b *cluster.Binding) bool { return b.DestinationType != cluster.ToQueue })
}

// fragile says why a binding of the tap must not outlive the one that it repeats, not even until the next reading.
func (m *mirror) fragile(table *cluster.RoutingTable) string {
	switch {
	case table.AutoDelete:
		return "goes with its last binding"
	case table.Alternate != "":
		return "has an alternate exchange"
	}
	return ""
}

// lasts reports whether a binding's queue stays until someone deletes it.
func (m *mirror) lasts(b *cluster.Binding) bool {
	m.needsQueues = true
	q, known := m.snapshot.Queue(cluster.QueueID{Vhost: m.vhost, Name: b.Destination})
	return known && !q.Exclusive && !q.AutoDelete && !m.policies.Settings(q).Expires.Known
}

// add narrows a binding to the tap's key where that is simple, so that other traffic does not crowd the queue.
func (m *mirror) add(b tapBinding, table *cluster.RoutingTable) {
	switch {
	case table.RoutesAs == cluster.FanoutExchange:
		b.key = ""
	case m.key == "" || table.RoutesAs == cluster.HeadersExchange:
	case table.Literal(&cluster.Binding{RoutingKey: b.key}):
		if !cluster.TopicMatches(m.key, b.key) {
			return
		}
	case !strings.ContainsAny(m.key, "*#"):
		if !cluster.TopicMatches(b.key, m.key) {
			return
		}
		b.key = m.key
	}
	if _, has := m.bindings[b.id()]; !has && len(m.bindings) == mostBindings {
		m.gap("Only the first %s bindings are followed; give a KEY to choose among them", text.Number(mostBindings))
		return
	}
	m.bindings[b.id()], m.wider = b, m.wider || b.exchange != m.exchange
}

func (m *mirror) gap(format string, args ...any) {
	if sentence := fmt.Sprintf(format, args...) + "."; len(m.gaps) < 20 && !slices.Contains(m.gaps, sentence) {
		m.gaps = append(m.gaps, sentence)
	}
}

// limits are all the sentences on what is not shown.
func (m *mirror) limits() []string {
	switch table, exists := m.router.Table(m.vhost, m.exchange); {
	case !exists:
		return []string{m.exchange + " is gone; the tap goes on if it comes back."}
	case fedByBroker(table):
		return m.gaps
	case len(m.bindings) == 0:
		return append([]string{"No binding can be followed now, so there is nothing to show until one is added."}, m.gaps...)
	}
	return append([]string{"A message that reaches no queue is not shown."}, m.gaps...)
}

// shows reports whether a message came through the tapped exchange, with a key that is asked for.
func (m *mirror) shows(message *amqp.Message) bool {
	headers := cluster.Table(message.Headers)
	asked := func(key string) bool { return cluster.TopicMatches(m.key, key) }
	if m.key != "" && !slices.ContainsFunc(cluster.RoutingKeys(message.From.Key, headers), asked) {
		return false
	}
	if !m.wider || message.From.Exchange == m.exchange {
		return true
	}
	routed := m.router.Route(m.vhost, message.From.Exchange, message.From.Key, headers)
	return slices.ContainsFunc(routed.Visits, func(v cluster.Visit) bool { return v.Exchange == m.exchange })
}

// exchanges are those that the tap is bound to.
func (m *mirror) exchanges() (names []string) {
	for _, b := range m.bindings {
		names = append(names, b.exchange)
	}
	return slice.Distinct(names)
}
