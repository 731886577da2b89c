package celery

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const maxKey = amqp.MaxName - 2*Levels

var anyDelay = strings.Repeat("*.", Levels)

// Target says how delayed tasks reach a queue.
type Target struct {
	// Key follows the delay in a task's routing key. Empty is found from the bindings.
	Key string `json:"key,omitempty"`
	// Prefix starts the names of the delay levels.
	Prefix string `json:"prefix,omitempty"`
}

// RouteError says why no key takes a delayed task to exactly its queue.
type RouteError struct {
	Problem, Remedy string
	// Unbound is true when a worker that starts may still add the binding.
	Unbound bool
}

func (e *RouteError) Error() string { return e.Problem + "; " + e.Remedy }

// misroutes says what goes wrong with a key that has its delay, or "".
func (t Target) misroutes(router *cluster.Router, queue cluster.QueueID, key string) string {
	routed := router.Route(queue.Vhost, DeliveryExchange(t.Prefix), key, nil)
	others := slice.Filter(routed.Queues, func(name string) bool { return name != queue.Name })
	switch {
	case len(routed.Undecided) > 0:
		return "would pass " + text.List(routed.Undecided, 3) + ", whose routing warren cannot work out"
	case len(routed.Queues) == 0:
		return "would reach no queue"
	case len(others) == len(routed.Queues):
		return "would reach " + text.List(others, 3) + " instead"
	case len(others) > 0:
		return "would reach " + text.List(others, 3) + " too"
	}
	return ""
}

// tryKey tries a key with each bit of the delay set and clear. The transform tries every real delay again.
func (t *Topology) tryKey(queue, key string) string {
	if len(key) > maxKey {
		return fmt.Sprintf("has %d bytes, and only %d fit after the delay", len(key), maxKey)
	}
	id := cluster.QueueID{Vhost: t.vhost, Name: queue}
	for bit := range Levels {
		for _, seconds := range []int64{1 << bit, maxDelay ^ 1<<bit} {
			if problem := (Target{Prefix: t.prefix}).misroutes(t.Router, id, delayKey(seconds, key)); problem != "" {
				return problem
			}
		}
	}
	return ""
}

// Resolve finds the key that takes a delayed task to the queue and to no other, or checks the one given.
func (t *Topology) Resolve(queue, key string) (Target, *RouteError) {
	keys := []string{key}
	if key == "" {
		keys = t.candidates(queue)
	}
	var exact []string
	failure := &RouteError{
		Problem: "nothing binds it to " + DeliveryExchange(t.prefix), Unbound: true,
		Remedy: "declare it on a topic exchange, not a direct one, and start a Celery 5.5 worker that consumes it",
	}
	for _, candidate := range keys {
		problem := t.tryKey(queue, candidate)
		switch {
		case problem == "":
			exact = append(exact, candidate)
		case strings.HasSuffix(problem, " too"):
			private := PrivateBinding(cluster.QueueID{Vhost: t.vhost, Name: queue}, t.prefix)
			failure = &RouteError{
				Problem: fmt.Sprintf("the key %q %s", candidate, problem),
				Remedy: fmt.Sprintf(
					"give each queue a routing key that does not end in another's, or bind this one to %s with the key %s",
					private.Source, private.RoutingKey),
			}
		case key != "":
			failure = &RouteError{
				Problem: fmt.Sprintf("the key %q %s", key, problem),
				Remedy:  "give the queue's routing key, or leave --celery-key out",
			}
		}
	}
	switch {
	case len(exact) == 0:
		return Target{}, failure
	case slices.Contains(exact, queue):
		return Target{Key: queue, Prefix: t.prefix}, nil
	case len(exact) > 1:
		return Target{}, &RouteError{
			Problem: "it has the routing keys " + text.List(exact, 5), Remedy: "choose one with --celery-key",
		}
	}
	return Target{Key: exact[0], Prefix: t.prefix}, nil
}

// candidates are the keys that Celery bound the queue with. It publishes with them as they are, wildcards too.
func (t *Topology) candidates(queue string) (keys []string) {
	delivery := DeliveryExchange(t.prefix)
	for _, b := range t.snapshot.Bindings {
		if b.Vhost != t.vhost || b.DestinationType != cluster.ToQueue || b.Destination != queue {
			continue
		}
		key := strings.TrimPrefix(b.RoutingKey, "#.")
		if b.Source == delivery {
			key = strings.TrimPrefix(key, anyDelay)
		}
		if key == "#" || key == "" {
			key = queue
		}
		keys = append(keys, key)
	}
	return slice.Distinct(keys)
}

// PrivateBinding takes delayed tasks to one queue whose key others share, after
// which Resolve finds it. It must stay until the last moved task is due.
func PrivateBinding(queue cluster.QueueID, prefix string) cluster.Binding {
	sum := sha256.Sum256([]byte(queue.Name))
	return cluster.Binding{
		Vhost: queue.Vhost, Source: DeliveryExchange(prefix), Destination: queue.Name,
		DestinationType: cluster.ToQueue, RoutingKey: fmt.Sprintf("%swarren-%x", anyDelay, sum[:6]),
	}
}
