package cluster

import (
	"slices"

	"github.com/warren/warren/ops/slice"
)

// Taking lists the table's bindings that can take a message with one of the keys, or with any if they are nil,
// and reports whether some such message may be left for the alternate.
func (t *RoutingTable) Taking(keys []string) (taking []*Binding, leaves bool) {
	if keys == nil || t.RoutesAs != DirectExchange && t.RoutesAs != TopicExchange {
		return t.Bindings, !slices.ContainsFunc(t.Bindings, t.takesAll)
	}
	seen := map[*Binding]bool{}
	for _, key := range keys {
		matching := t.Matching(key, nil)
		leaves = leaves || len(matching) == 0
		for _, b := range matching {
			if !seen[b] {
				seen[b], taking = true, append(taking, b)
			}
		}
	}
	return taking, leaves
}

// Reachable are the bindings by which a message with one of the keys, or with any if they are nil, can get from an
// exchange to a queue.
func (r *Router) Reachable(vhost, exchange string, keys []string) (routes []Binding) {
	if exchange == "" {
		for _, key := range keys {
			if _, exists := r.snapshot.Queue(QueueID{vhost, key}); exists {
				routes = append(routes, Binding{Vhost: vhost, Destination: key, DestinationType: ToQueue})
			}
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
		taking, leaves := table.Taking(keys)
		for _, b := range taking {
			if b.DestinationType == ToExchange {
				follow(b.Destination)
			} else {
				routes = append(routes, *b)
			}
		}
		if leaves {
			follow(table.Alternate)
		}
	}
	follow(exchange)
	return routes
}

// DeadLetterRoutes are the bindings by which the dead letters of a queue with these settings can reach a queue.
// Without a dead-letter key each has its own, so any binding on the way can take one.
func (r *Router) DeadLetterRoutes(vhost string, s Settings) []Binding {
	switch {
	case !s.DeadLetterExchange.Known:
		return nil
	case s.DeadLetterRoutingKey.Known:
		return r.Reachable(vhost, s.DeadLetterExchange.Value, []string{s.DeadLetterRoutingKey.Value})
	}
	return r.Reachable(vhost, s.DeadLetterExchange.Value, nil)
}

// DeadLetterTargets are the queues at the ends of the DeadLetterRoutes.
func (r *Router) DeadLetterTargets(vhost string, s Settings) []string {
	return destinations(r.DeadLetterRoutes(vhost, s))
}

func destinations(routes []Binding) []string {
	return slice.Distinct(slice.Map(routes, func(b Binding) string { return b.Destination }))
}

// DeadLetterKeys are the keys that a queue's dead letters can have, by its settings and else by the bindings that
// feed it now, or nil for any. They are for showing: a message may be older than the bindings.
func (r *Router) DeadLetterKeys(id QueueID, s Settings) []string {
	if s.DeadLetterRoutingKey.Known {
		return []string{s.DeadLetterRoutingKey.Value}
	}
	keys := []string{id.Name}
	for _, b := range r.Into(id.Vhost, ToQueue, id.Name) {
		if table, _ := r.Table(b.Vhost, b.Source); table.Literal(b) {
			keys = append(keys, b.RoutingKey)
		} else if s.DeadLetterExchange.Value != "" { // the default exchange has no bindings to list
			return nil
		}
	}
	return slice.Distinct(keys)
}

// DeadLetterQueues are those that a queue's dead letters can reach, by its DeadLetterKeys.
func (r *Router) DeadLetterQueues(id QueueID, s Settings) []string {
	if !s.DeadLetterExchange.Known {
		return nil
	}
	return destinations(r.Reachable(id.Vhost, s.DeadLetterExchange.Value, r.DeadLetterKeys(id, s)))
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
