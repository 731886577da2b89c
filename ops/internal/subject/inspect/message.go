// Package inspect reads messages as an operator does: what they say, where they died, and which ones are meant.
package inspect

import (
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
)

// Message is a message where it stands in a queue, as mover.Fresh gives it.
type Message struct {
	*amqp.Message
	// Position counts from 1 at the head. In a stream it is the offset.
	Position int64
	// Arrived is the broker's own time for it, which only the node command shows.
	Arrived time.Time
	// Length is that of the whole body, of which Body may be the start.
	Length int64
	// Mark finds it again by its content. Only a Look sets it.
	Mark string
	// Unreadable says why it has no properties, headers, body or Mark: AMQP 0-9-1 cannot express them.
	Unreadable string
}

func At(position int64, m *amqp.Message) *Message {
	return &Message{Message: m, Position: position, Length: int64(len(m.Body))}
}

// Cut reports whether Body is only the start of the body.
func (m *Message) Cut() bool { return int64(len(m.Body)) < m.Length }

// HasOwnTime reports whether a message's age is the same by whichever way it is read.
func HasOwnTime(m *amqp.Message) bool { return !ownTime(m).IsZero() }

// ownTime is that of the last death, or else of the broker's stamp, or else of the publisher's.
func ownTime(m *amqp.Message) time.Time {
	if died := failureOf(m).At; !died.IsZero() {
		return died
	}
	if stamp, ok := plain(m.Headers["timestamp_in_ms"], 0).(int); ok && stamp > 0 {
		return time.UnixMilli(int64(stamp))
	}
	const year5000 = 95_617_584_000
	switch stamp := m.Timestamp.Unix(); {
	case stamp <= 0, stamp >= year5000*1000:
		return time.Time{}
	case stamp >= year5000: // many publishers write milliseconds where AMQP has seconds
		return time.UnixMilli(stamp)
	}
	return m.Timestamp
}

// Time is that from which its age counts, or zero.
func (m *Message) Time() time.Time {
	if own := ownTime(m.Message); !own.IsZero() {
		return own
	}
	return m.Arrived
}

func (m *Message) Age(now time.Time) cluster.Opt[time.Duration] { return since(m.Time(), now) }

func since(then, now time.Time) cluster.Opt[time.Duration] {
	if then.IsZero() {
		return cluster.Opt[time.Duration]{}
	}
	return cluster.Known(max(now.Sub(then), 0))
}
