package inspect

import (
	"context"
	"errors"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
)

// Look is what was seen at the head of a queue.
type Look struct {
	Queue  cluster.QueueID
	Method string
	At     time.Time
	// Messages are all that were examined, in order, each with its Mark.
	Messages []*Message
	// Of is how many were ready.
	Of cluster.Opt[int64]
}

// Whole reports whether every ready message was examined.
func (l *Look) Whole() bool { return l.Of.Known && int64(len(l.Messages)) >= l.Of.Value }

// ErrHasEffect is for a queue that cannot be read without taking its messages and giving them back.
var ErrHasEffect = errors.New("looking at this queue has an effect")

// Preview is what a plan may know of a queue's messages: a look without effect, or else this process's recent
// one with an effect. It is ErrHasEffect if there is neither.
func Preview(ctx context.Context, conn *run.Conn, s *cluster.Snapshot, q *cluster.Queue) (*Look, error) {
	return nil, ErrHasEffect
}
