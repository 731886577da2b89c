package cluster

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/warren/warren/ops/text"
)

// Sifting is the record of a run that takes some messages out of a quorum queue. The others
// wait beside it meanwhile, since such a queue counts each one that is given back.
type Sifting struct {
	Queue    QueueID `json:"queue"`
	Run      string  `json:"run"`
	Operator string  `json:"operator"`
	Phase    Phase   `json:"phase"`
}

// Phase says how the messages of a Sifting make up their queue's order.
type Phase string

const (
	// Leaving has the older messages in the waiting queue, and Returning in their own.
	Leaving   Phase = "leaving"
	Returning Phase = "returning"
	// Returned is kept only for a DR watcher, which must not take fresh copies for new messages.
	Returned Phase = "returned"
)

// SiftingRecords are each under the Digest of their queue.
var SiftingRecords = NewRecordKind("sifting", 1, "messages that wait to be put back", func(s Sifting, key string) bool {
	return key == s.Queue.Digest() && (s.Phase == Leaving || s.Phase == Returning || s.Phase == Returned)
})

func (s Sifting) Unfinished() bool { return s.Phase == Leaving || s.Phase == Returning }

// WaitingQueue is where a queue's messages wait.
func WaitingQueue(id QueueID) QueueID { return QueueID{id.Vhost, Prefixed("warren.waiting.", id.Name)} }

// SiftingLock is a queue that exists for as long as a warren is at work on them.
func SiftingLock(id QueueID) QueueID { return QueueID{id.Vhost, Prefixed("warren.lock.", id.Name)} }

// Prefixed names a queue of warren's after another, within the length that a name can have.
func Prefixed(prefix, queue string) string {
	const longest = 255
	name := prefix + queue
	if len(name) <= longest {
		return name
	}
	sum := sha256.Sum256([]byte(queue))
	return fmt.Sprintf("%s.%x", strings.ToValidUTF8(name[:longest-9], ""), sum[:4])
}

// Waiting gives the queue in which some of a queue's messages wait, if there is one.
func (s *Snapshot) Waiting(id QueueID) (*Queue, bool) {
	q, exists := s.Queue(WaitingQueue(id))
	return q, exists && SiftingRecords.In(s, id.Digest()).Value.Unfinished()
}

func waitingRisks(s *Snapshot) []Risk {
	risk := Risk{Kind: "messages-waiting", Severity: Warning, Action: "put-back"}
	siftings, _ := SiftingRecords.All(s) // a fault is a risk of its own
	for _, sifting := range siftings {
		q, waiting := s.Waiting(sifting.Queue)
		if _, atWork := s.Queue(SiftingLock(sifting.Queue)); waiting && !atWork {
			risk.Queues = append(risk.Queues, QueueRisk{sifting.Queue,
				fmt.Sprintf("%s in %s, since a run of %s", Amount(q.Messages, "message"), q.Name, sifting.Operator)})
			risk.Remedy = "Put them back: `" +
				text.Command("warren", "put-back", sifting.Queue.Name, "--vhost", sifting.Queue.Vhost) + "`."
		}
	}
	if len(risk.Queues) == 0 {
		return nil
	}
	risk.Headline = text.CountVerb(len(risk.Queues), "queue", "lacks", "lack") + " messages"
	risk.Summary = "A run was cut short, and messages of " + text.Count(len(risk.Queues), "queue") +
		" still wait where no consumer sees them"
	return []Risk{risk}
}
