package cluster

import (
	"cmp"
	"maps"
	"slices"
	"sync"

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
	// into is made when first needed.
	into func() map[destination][]*Binding
}

type exchangeID struct{ vhost, name string }

type destination struct{ vhost, kind, name string }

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
	// typed are the exact arguments of a headers exchange's bindings, found when first needed.
	typed func() []Table
}

// Routed is where a message ends up.
type Routed struct {
	// Queues are sorted, and each gets the message once.
	Queues []string
	// Undecided are the exchanges on the way that are missing or of a plugin's
	// type. If there is one, Queues may be incomplete.
	Undecided []string
	// Visits are the exchanges that the message passes, each once, the nearest first.
	Visits []Visit
}

// Visit is a message at an exchange.
type Visit struct {
	Exchange string
	// From is the index of the visit before, or -1. By is the binding from there, and nil for an alternate.
	From int
	By   *Binding
	// Matched are the bindings that take it on.
	Matched []*Binding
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
		if table.RoutesAs == HeadersExchange {
			table.typed = sync.OnceValue(func() []Table { return slice.Map(table.Bindings, (*Binding).TypedArguments) })
		}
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
	r.into = sync.OnceValue(func() map[destination][]*Binding {
		into := map[destination][]*Binding{}
		for _, table := range r.Tables() {
			for _, b := range table.Bindings {
				to := destination{b.Vhost, b.DestinationType, b.Destination}
				into[to] = append(into[to], b)
			}
		}
		return into
	})
	return r
}

// Into lists the bindings to a queue or an exchange, by their source. kind is ToQueue or ToExchange.
func (r *Router) Into(vhost, kind, name string) []*Binding {
	return r.into()[destination{vhost, kind, name}]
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
	seen := map[string]bool{}
	visit := func(name string, from int, by *Binding) {
		if !seen[name] {
			seen[name], routed.Visits = true, append(routed.Visits, Visit{Exchange: name, From: from, By: by})
		}
	}
	visit(exchange, -1, nil)
	for i := 0; i < len(routed.Visits); i++ {
		name := routed.Visits[i].Exchange
		table, ok := r.Table(vhost, name)
		var matched []*Binding
		switch {
		case name == "":
			for _, b := range r.Reachable(vhost, "", keys) {
				b.RoutingKey = b.Destination
				matched = append(matched, &b)
			}
		case !ok || table.RoutesAs == "" && len(table.Bindings) > 0:
			routed.Undecided = append(routed.Undecided, name)
			continue
		default:
			for _, k := range keys {
				matched = append(matched, table.Matching(k, headers)...)
			}
			// A match counts even if it leads to no queue, and a missing alternate drops the message.
			if _, exists := r.Table(vhost, table.Alternate); len(matched) == 0 && table.Alternate != "" && exists {
				visit(table.Alternate, i, nil)
			}
		}
		for _, b := range matched {
			if b.DestinationType == ToExchange {
				visit(b.Destination, i, b)
			} else {
				routed.Queues = append(routed.Queues, b.Destination)
			}
		}
		routed.Visits[i].Matched = matched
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
		var matching []*Binding
		for i, arguments := range t.typed() {
			if HeadersMatch(arguments, headers) {
				matching = append(matching, t.Bindings[i])
			}
		}
		return matching
	}
	return nil
}

// TakesAll reports whether every message that is published to an exchange is sure to reach a queue.
func (r *Router) TakesAll(vhost, exchange string) bool {
	seen := map[string]bool{"": true}
	var sure func(string) bool
	sure = func(name string) bool {
		table, exists := r.Table(vhost, name)
		if !exists || seen[name] || table.RoutesAs == "" {
			return false
		}
		seen[name] = true
		onward := func(b *Binding) bool { return b.DestinationType == ToExchange }
		for _, b := range table.Bindings {
			if table.takesAll(b) && (!onward(b) || sure(b.Destination)) {
				return true
			}
		}
		// What matches a binding to another exchange is not offered to the alternate.
		return !slices.ContainsFunc(table.Bindings, onward) && sure(table.Alternate)
	}
	return sure(exchange)
}

func (t *RoutingTable) takesAll(b *Binding) bool {
	return t.RoutesAs == FanoutExchange || t.RoutesAs == TopicExchange && b.RoutingKey == "#"
}
