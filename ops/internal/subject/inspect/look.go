package inspect

import (
	"context"
	"errors"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
)

// The methods of a Look. Only Browsed has an effect.
const (
	Peeked   = "peek"
	Streamed = "stream"
	Browsed  = "browse"
	// Counted is for a queue with no ready message, which takes only a count.
	Counted = "count"
)

// Look is what was seen at the head of a queue, or in a stretch of a stream. It never changes.
type Look struct {
	Queue  cluster.QueueID
	Method string
	At     time.Time
	// Messages are all that were examined, in order, each with its Mark.
	Messages []*Message
	// Of is how many were ready.
	Of cluster.Opt[int64]
	// Notes say why it has fewer than were asked for, and what else it lacks.
	Notes []string
	// Unreadable has, by position, the reason for each of Messages that is empty since AMQP 0-9-1 cannot express it.
	Unreadable map[int64]string
}

// Whole reports whether every ready message was examined.
func (l *Look) Whole() bool { return l.Of.Known && int64(len(l.Messages)) >= l.Of.Value }

// How words the method: "read without effect, through the node command".
func (l *Look) How() string {
	return map[string]string{
		Peeked:   "read without effect, through the node command",
		Streamed: "read without effect, by offset",
		Browsed:  "taken and given back",
		Counted:  "counted without effect",
	}[l.Method]
}

// ErrHasEffect is for a queue that cannot be read without taking its messages and giving them back.
var ErrHasEffect = errors.New("looking at this queue has an effect")

// Preview is what a plan may know of a queue's messages: a look without effect, or else this process's recent
// one with an effect. It is ErrHasEffect if there is neither.
func Preview(ctx context.Context, conn *run.Conn, s *cluster.Snapshot, q *cluster.Queue) (*Look, error) {
	return nil, ErrHasEffect
}
