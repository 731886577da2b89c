package inspect

import (
	"cmp"
	"strings"
	"time"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/steps"
)

// The reasons beside the broker's own: rejected, expired, maxlen and delivery_limit.
const (
	reasonFault   = "fault"   // a framework caught an exception
	reasonSkipped = "skipped" // MassTransit had no consumer for its type
	reasonParked  = "parked"  // by warren
)

// failure is how a message last died. What is not known is zero.
type failure struct {
	Origin, Reason string
	// Exception is the type of one, and Message the first line of what it said.
	Exception, Message string
	At                 time.Time
	// Times is how often it died so.
	Times int64
	// By is the framework that recorded it.
	By string
	// Wrapped is true if this message is a report with the one that failed inside, which no consumer of that expects.
	Wrapped bool
}

// exception is as coarse as can be, so that messages group by it.
func (f failure) exception() string { return cmp.Or(f.Exception, f.Message) }

// Origin is the queue that a message can be sent back to: the one in which it last died, or "".
// One that died while a migration held it belongs to the migrated queue.
func Origin(m *amqp.Message) string {
	if f := failureOf(m); !f.Wrapped {
		return f.Origin
	}
	return ""
}

// failureOf weighs the broker's record against a framework's. Either may be stale, as headers outlive a retry.
func failureOf(m *amqp.Message) failure {
	deaths := m.Deaths()
	f := lastDeath(m, deaths)
	if fault, found := faultOf(m); found && (f.Origin == "" || supersedes(fault, f)) {
		if fault.Origin == "" && !fault.Wrapped {
			fault.Origin = cmp.Or(refusedIn(deaths), f.Origin)
		}
		if fault.At.IsZero() {
			fault.At = f.At
		}
		f = fault
	}
	if m.Parked.Reason != "" {
		f = failure{Origin: cmp.Or(m.Parked.From, f.Origin), Reason: reasonParked, Message: m.Parked.Reason, At: m.Parked.At,
			Wrapped: f.Wrapped}
	}
	if f.Origin = strings.TrimPrefix(f.Origin, steps.HoldingPrefix); len(f.Origin) > amqp.MaxName {
		f.Origin = ""
	}
	return f
}

func lastDeath(m *amqp.Message, deaths []amqp.Death) failure {
	f := failure{Origin: textOf(m.Headers["x-last-death-queue"]), Reason: textOf(m.Headers["x-last-death-reason"])}
	for _, d := range deaths { // before 3.13 there are no such headers, and the first entry is the last death
		if (f.Origin == "" || d.Queue == f.Origin) && (f.Reason == "" || d.Reason == f.Reason) {
			return failure{Origin: d.Queue, Reason: d.Reason, At: d.Time, Times: d.Count}
		}
	}
	return f
}

// supersedes reports whether a framework's fault says better than the broker's last death where a message belongs.
func supersedes(fault, death failure) bool {
	switch {
	case fault.Wrapped:
		return true
	case fault.Origin != "" && death.Origin != fault.Origin && isErrorQueue(death.Origin):
		return true // it only outstayed or overflowed the error queue
	case !fault.At.IsZero() && !death.At.IsZero():
		return !fault.At.Before(death.At)
	}
	// With no times to go by: an expiry is the wait before a retry, and anything else a death in another queue.
	return death.Reason == "expired" || fault.Origin == "" || fault.Origin == death.Origin
}

// isErrorQueue goes by the frameworks' default names.
func isErrorQueue(name string) bool {
	return name == "error" || name == "wolverine-dead-letter-queue" || strings.HasSuffix(name, "_error") ||
		strings.HasSuffix(name, "_skipped") || strings.HasSuffix(name, ".dlq")
}

// refusedIn is the last queue whose consumer turned a message down.
func refusedIn(deaths []amqp.Death) string {
	for _, d := range deaths {
		if d.Reason == "rejected" || d.Reason == "delivery_limit" {
			return d.Queue
		}
	}
	return ""
}
