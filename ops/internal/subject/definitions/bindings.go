package definitions

import (
	"strings"

	"github.com/warren/warren/ops/cluster"
)

// Missing is a queue or exchange that a binding names and a file does not define.
type Missing struct{ Kind, Vhost, Name string }

// Undefined lists, once each, what the bindings lack. An import fails on such a
// binding, halfway through, unless the broker already has what it names.
func Undefined(s *cluster.Snapshot) (missing []Missing) {
	if !s.Has(cluster.PartQueues, cluster.PartExchanges) {
		return nil
	}
	seen := make(map[Missing]bool, len(s.Exchanges)+len(s.Queues))
	for _, x := range s.Exchanges {
		seen[Missing{cluster.ToExchange, x.Vhost, x.Name}] = true
	}
	for i := range s.Queues {
		seen[Missing{cluster.ToQueue, s.Queues[i].Vhost, s.Queues[i].Name}] = true
	}
	need := func(m Missing) {
		if !seen[m] && !strings.HasPrefix(m.Name, "amq.") {
			seen[m], missing = true, append(missing, m)
		}
	}
	for i := range s.Bindings {
		b := &s.Bindings[i]
		need(Missing{cluster.ToExchange, b.Vhost, b.Source})
		if b.DestinationType == cluster.ToExchange {
			need(Missing{cluster.ToExchange, b.Vhost, b.Destination})
		} else {
			need(Missing{cluster.ToQueue, b.Vhost, b.Destination})
		}
	}
	return missing
}
