package definitions

import (
	"fmt"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// builtInExchanges are those that every vhost has, or gets from a setting or a plugin, with their types.
var builtInExchanges = map[string]string{
	"amq.direct": "direct", "amq.fanout": "fanout", "amq.headers": "headers", "amq.match": "headers",
	"amq.topic": "topic", "amq.rabbitmq.trace": "topic", "amq.rabbitmq.log": "topic", eventExchange: "topic",
}

// ExchangeTypes finds the type of an exchange by its vhost and name.
type ExchangeTypes map[[2]string]string

func TypesOf(exchanges []cluster.Exchange) ExchangeTypes {
	types := make(ExchangeTypes, len(exchanges))
	for _, x := range exchanges {
		if !reserved(x.Name) {
			types[[2]string{x.Vhost, x.Name}] = x.Type
		}
	}
	return types
}

// Of is "" for an exchange that an import would not leave there.
func (t ExchangeTypes) Of(vhost, name string) string {
	if reserved(name) {
		return builtInExchanges[name]
	}
	return t[[2]string{vhost, name}]
}

// reserved is true of the names that an import skips.
func reserved(name string) bool { return strings.HasPrefix(name, "amq.") }

func serverNamed(queue string) bool { return strings.HasPrefix(queue, "amq.gen-") }

// Missing is a queue or exchange that a binding names and an import does not create.
type Missing struct{ Kind, Vhost, Name string }

func (m Missing) serverNamed() bool { return m.Kind == cluster.ToQueue && serverNamed(m.Name) }

// importedQueues is a set, since a binary search for each of 100,000 bindings misses the processor's caches.
func importedQueues(s *cluster.Snapshot) map[cluster.QueueID]bool {
	return slice.Set(cluster.QueueIDs(s.Queues, func(q *cluster.Queue) bool { return !reserved(q.Name) }))
}

// missingEnds are those of one binding.
func missingEnds(queues map[cluster.QueueID]bool, types ExchangeTypes, b *cluster.Binding) (missing []Missing) {
	if types.Of(b.Vhost, b.Source) == "" {
		missing = append(missing, Missing{cluster.ToExchange, b.Vhost, b.Source})
	}
	if b.DestinationType == cluster.ToExchange {
		if types.Of(b.Vhost, b.Destination) == "" {
			missing = append(missing, Missing{cluster.ToExchange, b.Vhost, b.Destination})
		}
	} else if !queues[cluster.QueueID{Vhost: b.Vhost, Name: b.Destination}] {
		missing = append(missing, Missing{cluster.ToQueue, b.Vhost, b.Destination})
	}
	return missing
}

// Undefined lists, once each, what the bindings lack. An import fails on such a
// binding, halfway through, unless the broker already has what it names.
func Undefined(s *cluster.Snapshot) (missing []Missing) {
	queues, types, seen := importedQueues(s), TypesOf(s.Exchanges), map[Missing]bool{}
	for i := range s.Bindings {
		for _, m := range missingEnds(queues, types, &s.Bindings[i]) {
			if !seen[m] {
				seen[m], missing = true, append(missing, m)
			}
		}
	}
	return missing
}

// BindingName names a binding within its vhost.
func BindingName(b *cluster.Binding) string {
	return fmt.Sprintf("%s > %s, key %q", b.Source, b.Destination, b.RoutingKey)
}
