package kafka

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// maxPaths bounds the distinct filtered paths into one exchange, which a mesh of bindings multiplies.
const maxPaths = 64

// routeSearch finds the queues that one topic's messages would get to, and on what
// conditions. Whatever is not known for the whole topic, the key or the
// headers, becomes a condition.
type routeSearch struct {
	// key is the topic's routing key; nil for a topic of many keys.
	key *string
	// taken are the keys that have topics of their own, and so never occur in a topic of many.
	taken map[string]string

	queues map[string]Filter
	// shared are the exchanges whose queues get a share each, and so count as one reader.
	shared  map[*cluster.RoutingTable]Filter
	entered map[*cluster.RoutingTable][]path
	// tangled is set when a filter had to be dropped for having too many paths.
	tangled bool
}

// path is the conditions met so far. Each is made once, so pointers compare.
type path []*Condition

type bindingWalker struct {
	router     *cluster.Router
	conditions map[*cluster.Binding]*Condition
	shared     map[*cluster.RoutingTable]*SharedGroup
}

func (w *bindingWalker) follow(entry *cluster.RoutingTable, key *string, taken map[string]string) *routeSearch {
	r := &routeSearch{
		key: key, taken: taken, queues: map[string]Filter{},
		shared: map[*cluster.RoutingTable]Filter{}, entered: map[*cluster.RoutingTable][]path{},
	}
	w.enter(r, entry, nil)
	return r
}

func (w *bindingWalker) enter(r *routeSearch, table *cluster.RoutingTable, via path) {
	before := r.entered[table]
	if slices.ContainsFunc(before, via.implies) {
		return
	}
	if len(before) >= maxPaths {
		r.tangled, via = true, nil
	}
	r.entered[table] = append(before, via)
	if w.shared[table] != nil {
		arrive(r.shared, table, via)
		return
	}

	var misses []Condition
	alwaysMatches := false
	for _, b := range r.candidates(table) {
		next := via
		if condition := w.condition(r, table, b); condition == nil {
			alwaysMatches = true
		} else {
			next = append(slices.Clip(via), condition)
			if table.Alternate != "" {
				misses = append(misses, *condition)
			}
		}
		if next.impossible() {
			continue
		}
		if b.DestinationType == cluster.ToQueue {
			arrive(r.queues, b.Destination, next)
		} else if onward, ok := w.router.Table(b.Vhost, b.Destination); ok {
			w.enter(r, onward, next)
		}
	}
	if alternate, ok := w.router.Table(table.Vhost, table.Alternate); ok && table.Alternate != "" && !alwaysMatches {
		if len(misses) > 0 {
			via = append(slices.Clip(via), &Condition{NoneOf: misses})
		}
		w.enter(r, alternate, via)
	}
}

// implies reports whether every message that takes p also takes the wider path.
func (p path) implies(wider path) bool {
	return !slices.ContainsFunc(wider, func(c *Condition) bool { return !slices.Contains(p, c) })
}

// impossible reports whether the path demands one key, and also a pattern or a key that excludes it.
func (p path) impossible() bool {
	i := slices.IndexFunc(p, func(c *Condition) bool { return c.KeyIs != nil })
	return i >= 0 && slices.ContainsFunc(p, func(c *Condition) bool {
		return (c.KeyIs != nil || c.KeyMatches != "") && !c.holds([]string{*p[i].KeyIs}, nil)
	})
}

func byKey(table *cluster.RoutingTable) bool {
	return table.RoutesAs == cluster.DirectExchange || table.RoutesAs == cluster.TopicExchange
}

// candidates are the bindings that some message of the topic can match.
func (r *routeSearch) candidates(table *cluster.RoutingTable) []*cluster.Binding {
	switch {
	case !byKey(table):
		return table.Bindings
	case r.key != nil:
		return table.Matching(*r.key, nil)
	}
	return slice.Filter(table.Bindings, func(b *cluster.Binding) bool {
		_, elsewhere := r.taken[b.RoutingKey]
		return !elsewhere || !table.Literal(b)
	})
}

// condition is what a message must meet to match a candidate, or nil if all do.
func (w *bindingWalker) condition(r *routeSearch, table *cluster.RoutingTable, b *cluster.Binding) *Condition {
	var made Condition
	switch {
	case table.RoutesAs == cluster.HeadersExchange:
		arguments := b.Arguments
		if arguments == nil {
			return nil
		}
		made.Headers, made.PropertiesKey = &arguments, b.PropertiesKey
	case !byKey(table) || r.key != nil:
		return nil
	case table.Literal(b):
		made.KeyIs = &b.RoutingKey
	case b.RoutingKey == "#":
		return nil
	default:
		made.KeyMatches = b.RoutingKey
	}
	if w.conditions[b] == nil {
		w.conditions[b] = new(made)
	}
	return w.conditions[b]
}

func arrive[Reader comparable](filters map[Reader]Filter, at Reader, via path) {
	filter, seen := filters[at]
	switch {
	case len(via) == 0:
		filters[at] = nil
	case !seen || filter != nil:
		filters[at] = append(filter, slice.Map(via, func(c *Condition) Condition { return *c }))
	}
}

// downstream lists an exchange and all that it is bound to, directly or not.
func (w *bindingWalker) downstream(entry *cluster.RoutingTable) []*cluster.RoutingTable {
	tables, seen := []*cluster.RoutingTable{entry}, map[*cluster.RoutingTable]bool{entry: true}
	for i := 0; i < len(tables); i++ {
		for _, next := range w.onward(tables[i]) {
			if !seen[next] {
				seen[next], tables = true, append(tables, next)
			}
		}
	}
	return tables
}

func (w *bindingWalker) onward(table *cluster.RoutingTable) (next []*cluster.RoutingTable) {
	add := func(name string) {
		if other, ok := w.router.Table(table.Vhost, name); ok && name != "" {
			next = append(next, other)
		}
	}
	add(table.Alternate)
	for _, b := range table.Bindings {
		if b.DestinationType == cluster.ToExchange {
			add(b.Destination)
		}
	}
	return next
}

// literalKeys are the literal binding keys that a message published to entry can meet.
func (w *bindingWalker) literalKeys(entry *cluster.RoutingTable) (keys []string) {
	for _, table := range w.downstream(entry) {
		own := slice.Map(slice.Filter(table.Bindings, table.Literal), func(b *cluster.Binding) string { return b.RoutingKey })
		for _, key := range slice.Distinct(own) {
			if table == entry || w.follow(entry, &key, nil).entered[table] != nil {
				keys = append(keys, key)
			}
		}
	}
	return keys
}
