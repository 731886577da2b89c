// Package inspect reads messages as an operator does: what they say, where they died, and which ones are meant.
package inspect

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/engine/steps"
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

// Origin is the queue in which a message last died, or "".
// One that died while a migration held it belongs to the migrated queue.
func Origin(m *amqp.Message) string {
	queue, known := m.Headers["x-last-death-queue"].(string) // from 3.13 on
	if all := m.Deaths(); !known && len(all) > 0 {
		queue = all[0].Queue
	}
	return strings.TrimPrefix(queue, steps.HoldingPrefix)
}

// Marker gives messages their marks, in the order of their queue: a digest of the content and,
// from the second of several that are just alike, its number among them.
type Marker map[string]int

func (seen Marker) Mark(m *amqp.Message) string {
	digest := Digest(m)
	if seen[digest]++; seen[digest] > 1 {
		return fmt.Sprintf("%s.%d", digest, seen[digest])
	}
	return digest
}

// Digest stands for a message's key, properties, headers and whole body, by whichever way it was read.
func Digest(m *amqp.Message) string {
	sum, rest := sha256.New(), m.Content
	rest.Body = nil
	fmt.Fprintf(sum, "%q %v", m.From.Key, rest)
	sum.Write(m.Body)
	return hex.EncodeToString(sum.Sum(nil)[:8])
}

// Cut reports whether Body is only the start of the body.
func (m *Message) Cut() bool { return int64(len(m.Body)) < m.Length }

// HasOwnTime reports whether a message's age is the same by whichever way it is read.
func HasOwnTime(m *amqp.Message) bool { return !m.Timestamp.IsZero() }

// Time is that from which its age counts, or zero.
func (m *Message) Time() time.Time {
	if HasOwnTime(m.Message) {
		return m.Timestamp
	}
	return m.Arrived
}

func (m *Message) Age(now time.Time) cluster.Opt[time.Duration] {
	if at := m.Time(); !at.IsZero() {
		return cluster.Known(max(now.Sub(at), 0))
	}
	return cluster.Opt[time.Duration]{}
}
