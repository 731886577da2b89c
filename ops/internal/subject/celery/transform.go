package celery

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/mover"
)

// Delayed is the mover's label for a task that went into the delay levels.
const Delayed = "delayed"

// Delay is the transform that sends a task to queue when it is due: through the
// delay levels if that is a second or more away, and otherwise straight there.
// The router is that of the queue's cluster.
func Delay(router *cluster.Router, queue cluster.QueueID, target Target, now func() time.Time) mover.Transform {
	entry := LevelName(target.Prefix, Levels-1)
	return func(m *amqp.Message) (mover.Decision, error) {
		eta, err := readETA(m)
		if err != nil {
			return mover.Park(err.Error()), nil
		}
		wait := eta.Sub(now())
		if wait < time.Second {
			return mover.Send(m.To(queue.Name)), nil
		}
		if wait > maxDelay*time.Second {
			return mover.Park("its ETA is further off than the 8.5 years that the delay levels reach"), nil
		}
		// Rounded up, and with the ETA kept, it is never early and never waits in a worker.
		key := delayKey(int64((wait+time.Second-1)/time.Second), target.Key)
		// The broker confirms a delayed task that will reach no queue, and a few such block a level for everyone.
		if problem := target.misroutes(router, queue, key); problem != "" {
			return mover.Decision{}, fmt.Errorf("a delayed task with the key %s %s", key, problem)
		}
		// It would end the first level early. The worker still obeys the "expires" header.
		m.Expiration = ""
		m.ForgetDeaths() // 3.13 would see a cycle in them, and keep the task for ever
		return mover.Decision{Route: amqp.Route{Exchange: entry, Key: key}, Reason: Delayed}, nil
	}
}

// errETA ends a plain move at a task that would hold a worker.
var errETA = errors.New(
	"the next message is a Celery task with an ETA, which on a quorum queue would hold a worker until it is due; " +
		"run this again with --celery to send such tasks through Celery's delay levels")

// StopAtETA wraps a transform so that it ends the move at a task that is not yet due.
func StopAtETA(next mover.Transform, now func() time.Time) mover.Transform {
	return func(m *amqp.Message) (mover.Decision, error) {
		// Most messages are not tasks, and their bodies are not worth parsing.
		if m.Headers["eta"] != nil ||
			m.ContentType == jsonType && (m.Headers["compression"] != nil || bytes.Contains(m.Body, []byte(`"eta"`))) {
			if eta, err := readETA(m); err == nil && eta.Sub(now()) >= time.Second {
				return mover.Decision{}, errETA
			}
		}
		return next(m)
	}
}

// Recall is the transform that takes tasks out of the delay levels of a vhost.
// Each goes to the queue that back names for the one that it was bound for, and
// keeps its ETA, for which a worker on a classic queue waits. A task for any
// other queue is left.
func Recall(router *cluster.Router, vhost, prefix string, back map[string]string) mover.Transform {
	delivery := DeliveryExchange(prefix)
	return func(m *amqp.Message) (mover.Decision, error) {
		queues := router.Route(vhost, delivery, m.From.Key, nil).Queues
		if len(queues) != 1 {
			// "#.email" also takes what is meant for "high.email". The bare key tells them apart.
			queues = boundBy(router, vhost, delivery, bareKey(m.From.Key))
		}
		if len(queues) != 1 {
			return mover.Park("its routing key leads to no one queue"), nil
		}
		name, ok := back[queues[0]]
		if !ok {
			return mover.Leave(""), nil
		}
		m.ForgetDeaths()
		return mover.Send(amqp.ToQueue(name)), nil
	}
}

// boundBy lists the queues behind the delivery exchange that have a binding of exactly this key.
func boundBy(router *cluster.Router, vhost, delivery, key string) (queues []string) {
	table, ok := router.Table(vhost, delivery)
	if !ok {
		return nil
	}
	for _, toExchange := range table.Bindings {
		exchange, ok := router.Table(vhost, toExchange.Destination)
		if !ok || toExchange.DestinationType != cluster.ToExchange {
			continue
		}
		for _, b := range exchange.Bindings {
			if b.DestinationType == cluster.ToQueue && b.RoutingKey == key && !slices.Contains(queues, b.Destination) {
				queues = append(queues, b.Destination)
			}
		}
	}
	return queues
}
