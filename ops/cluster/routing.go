package cluster

import (
	"cmp"
	"maps"
	"slices"

	"github.com/warren/warren/ops/slice"
)

// The exchange types whose routing warren can work out.
const (
	DirectExchange  = "direct"
	FanoutExchange  = "fanout"
	TopicExchange   = "topic"
	HeadersExchange = "headers"
	// DelayedExchange, from a plugin, routes as its x-delayed-type once the delay is over.
	DelayedExchange = "x-delayed-message"
)

// Router answers where a message would go, without publishing one. It is safe for concurrent use.
type Router struct {
	snapshot *Snapshot
	tables   map[exchangeID]*RoutingTable
}

type exchangeID struct{ vhost, name string }

// RoutingTable is one exchange with its bindings.
type RoutingTable struct {
	Exchange
	// RoutesAs is the type that decides routing, or empty for a plugin's own.
	RoutesAs string
	// Alternate takes what no binding matches, from the exchange's argument or else its policy.
	Alternate string
	Bindings  []*Binding

	literal  map[string][]*Binding
	wildcard topicNode
}

// Routed is where a message ends up.
type Routed struct {
	// Queues are sorted, and each gets the message once.
	Queues []string
	// Undecided are the exchanges on the way that are missing or of a plugin's
	// type. If there is one, Queues may be incomplete.
	Undecided []string
}

// builtInExchanges exist in every vhost, and definitions files leave them out.
var builtInExchanges = map[string]string{
	"amq.direct": DirectExchange, "amq.fanout": FanoutExchange, "amq.topic": TopicExchange,
	"amq.headers": HeadersExchange, "amq.match": HeadersExchange,
	"amq.rabbitmq.trace": TopicExchange, "amq.rabbitmq.log": TopicExchange, "amq.rabbitmq.event": TopicExchange,
}

// NewRouter indexes a snapshot's exchanges, bindings and policies. Only the default exchange needs its queues.
func NewRouter(s *Snapshot) *Router {
	r := &Router{snapshot: s, tables: make(map[exchangeID]*RoutingTable, len(s.Exchanges))}
	policies := s.CompilePolicies()
	add := func(x Exchange) *RoutingTable {
		const key = "alternate-exchange"
		alternate := cmp.Or(x.Arguments.Text(key), policies.ForExchange(x.Vhost, x.Name).Definition.Text(key))
		table := &RoutingTable{Exchange: x, RoutesAs: routesAs(x), Alternate: alternate}
		r.tables[exchangeID{x.Vhost, x.Name}] = table
		return table
	}
	for _, x := range s.Exchanges {
		add(x)
	}
	find := func(vhost, name string) *RoutingTable {
		if table, ok := r.tables[exchangeID{vhost, name}]; ok || builtInExchanges[name] == "" {
			return table
		}
		return add(Exchange{Vhost: vhost, Name: name, Type: builtInExchanges[name], Durable: true})
	}
	for i := range s.Bindings {
		b := &s.Bindings[i]
		if table := find(b.Vhost, b.Source); table != nil && b.Source != "" {
			table.bind(b)
		}
		if b.DestinationType == ToExchange {
			find(b.Vhost, b.Destination)
		}
	}
	return r
}

func routesAs(x Exchange) string {
	kind := x.Type
	if kind == DelayedExchange {
		kind = x.Arguments.Text("x-delayed-type")
	}
	if slices.Contains([]string{DirectExchange, FanoutExchange, TopicExchange, HeadersExchange}, kind) {
		return kind
	}
	return ""
}

func (r *Router) Table(vhost, exchange string) (*RoutingTable, bool) {
	table, ok := r.tables[exchangeID{vhost, exchange}]
	return table, ok
}

func (r *Router) Tables() []*RoutingTable {
	return slices.SortedFunc(maps.Values(r.tables), func(a, b *RoutingTable) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	})
}

// Route follows a message through bindings and alternate exchanges. The CC and BCC headers add keys, as in the broker.
func (r *Router) Route(vhost, exchange, key string, headers Table) Routed {
	var routed Routed
	keys := RoutingKeys(key, headers)
	seen := map[string]bool{exchange: true}
	pending := []string{exchange}
	visit := func(name string) {
		if !seen[name] {
			seen[name], pending = true, append(pending, name)
		}
	}
	if exchange == "" {
		pending = nil
		routed.Queues = slices.DeleteFunc(keys, func(name string) bool {
			_, exists := r.snapshot.Queue(QueueID{vhost, name})
			return !exists
		})
	}
	for i := 0; i < len(pending); i++ {
		table, ok := r.Table(vhost, pending[i])
		if !ok || table.RoutesAs == "" {
			routed.Undecided = append(routed.Undecided, pending[i])
			continue
		}
		var matched []*Binding
		for _, k := range keys {
			matched = append(matched, table.Matching(k, headers)...)
		}
		for _, b := range matched {
			if b.DestinationType == ToExchange {
				visit(b.Destination)
			} else {
				routed.Queues = append(routed.Queues, b.Destination)
			}
		}
		// A match counts even if it leads to no queue, and a missing alternate drops the message.
		if _, exists := r.Table(vhost, table.Alternate); len(matched) == 0 && table.Alternate != "" && exists {
			visit(table.Alternate)
		}
	}
	routed.Queues = slice.Distinct(routed.Queues)
	return routed
}

func RoutingKeys(key string, headers Table) []string {
	keys := []string{key}
	for _, name := range []string{"CC", "BCC"} {
		list, _ := headers[name].([]any)
		for _, item := range list {
			if extra, ok := item.(string); ok && !slices.Contains(keys, extra) {
				keys = append(keys, extra)
			}
		}
	}
	return keys
}

// Literal reports whether one of the table's bindings matches a single key and no other.
func (t *RoutingTable) Literal(b *Binding) bool {
	return t.RoutesAs == DirectExchange || t.RoutesAs == TopicExchange && !hasWildcard(b.RoutingKey)
}

func (t *RoutingTable) bind(b *Binding) {
	t.Bindings = append(t.Bindings, b)
	switch {
	case t.Literal(b):
		if t.literal == nil {
			t.literal = map[string][]*Binding{}
		}
		t.literal[b.RoutingKey] = append(t.literal[b.RoutingKey], b)
	case t.RoutesAs == TopicExchange:
		t.wildcard.insert(b)
	}
}

// Matching lists this exchange's own bindings that match. The caller must not change the list.
func (t *RoutingTable) Matching(key string, headers Table) []*Binding {
	switch t.RoutesAs {
	case FanoutExchange:
		return t.Bindings
	case DirectExchange:
		return t.literal[key]
	case TopicExchange:
		return append(t.wildcard.match(key), t.literal[key]...)
	case HeadersExchange:
		return slice.Filter(t.Bindings, func(b *Binding) bool { return HeadersMatch(b.Arguments, headers) })
	}
	return nil
}

// DeadLetterRoutes are the bindings by which the dead letters of a queue with these settings can reach a queue.
// Without a dead-letter key each has its own, so any binding on the way can take one.
func (r *Router) DeadLetterRoutes(vhost string, s Settings) (routes []Binding) {
	exchange, key := s.DeadLetterExchange, s.DeadLetterRoutingKey
	if exchange == Known("") {
		if _, exists := r.snapshot.Queue(QueueID{vhost, key.Value}); exists {
			routes = append(routes, Binding{Vhost: vhost, Destination: key.Value, DestinationType: ToQueue})
		}
		return routes
	}
	seen := map[string]bool{"": true}
	var follow func(string)
	follow = func(name string) {
		table, exists := r.Table(vhost, name)
		if !exists || seen[name] {
			return
		}
		seen[name] = true
		taking, certain := table.Bindings, table.RoutesAs == FanoutExchange
		if key.Known && (table.RoutesAs == DirectExchange || table.RoutesAs == TopicExchange) {
			taking, certain = table.Matching(key.Value, nil), true
		}
		for _, b := range taking {
			if b.DestinationType == ToExchange {
				follow(b.Destination)
			} else {
				routes = append(routes, *b)
			}
		}
		if !certain || len(taking) == 0 {
			follow(table.Alternate)
		}
	}
	follow(exchange.Value)
	return routes
}

// DeadLetteringTo lists the other queues that dead-letter to this one by its name, through the default exchange.
func (s *Snapshot) DeadLetteringTo(id QueueID, policies *PolicySet) (sources []*Queue) {
	for i := range s.Queues {
		q := &s.Queues[i]
		if q.Vhost != id.Vhost || q.QueueID == id {
			continue
		}
		settings := policies.Settings(q)
		if settings.DeadLetterExchange == Known("") && settings.DeadLetterRoutingKey == Known(id.Name) {
			sources = append(sources, q)
		}
	}
	return sources
}
