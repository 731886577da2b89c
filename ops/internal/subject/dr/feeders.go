package dr

import (
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// A dead letter that goes by the default exchange passes its next queue's tap, as a retry often does. The copy in
// the queue that it left is then the only one, and must stay until the next queue is rid of the message too.
// Queues that feed each other so are never trimmed.

// feeds names the copied queue to which q dead-letters in that way, if any.
func (p *pair) feeds(q *cluster.Queue, entries map[string]protected) string {
	s := p.primary.policySet.Settings(q)
	if s.DeadLetterExchange == cluster.Known("") && entries[s.DeadLetterRoutingKey.Value].Mode == Copy {
		return s.DeadLetterRoutingKey.Value
	}
	return ""
}

// handOver says that all which had reached a queue before a moment had reached the next by another.
type handOver struct{ before, by time.Time }

// advance takes in what a reading has proved. next is the queue that this one feeds, or nil.
func (t *tracked) advance(moment, now time.Time, next *tracked) {
	if next != nil {
		if !moment.IsZero() && len(t.handedOver) < mostMarks {
			t.handedOver = append(t.handedOver, handOver{moment, now.Add(crossing)})
		}
		moment = time.Time{}
		t.handedOver = slices.DeleteFunc(t.handedOver, func(h handOver) bool {
			done := !h.by.After(next.through)
			if done {
				moment = h.before
			}
			return done
		})
	}
	if moment.After(t.through) {
		t.through = moment
	}
}
