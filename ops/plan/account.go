package plan

import (
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// Tally says where messages are now.
type Tally struct {
	// Taken are those that warren took out of a queue. Each has Arrived, is Parked, or was Discarded as the plan said.
	Taken     int64 `json:"taken"`
	Arrived   int64 `json:"arrived"`
	Parked    int64 `json:"parked"`
	Discarded int64 `json:"discarded"`
	// Left are still in the queue: ready, unacknowledged or held.
	Left int64 `json:"left"`
	// Gone left the queue meanwhile by another way: to other consumers, or by expiry.
	Gone int64 `json:"gone"`
	// Missing are those that the broker's counts lack, at either end, for no reason that warren can see.
	Missing int64 `json:"missing"`
}

// Entry is what a run did with the messages of one queue.
type Entry struct {
	cluster.QueueID
	Cluster string `json:"cluster"`
	// To names where they went, for people. It is empty for messages that were discarded.
	To string `json:"to,omitempty"`
	Tally
}

// Account is what became of every message that a run moved or deleted. A message that it moved twice counts twice.
type Account struct {
	Tally
	Queues []Entry `json:"queues"`
}

// Add takes in an entry. What it says is Left replaces what an earlier one said of that queue.
func (a *Account) Add(e Entry) {
	at := -1
	for i := range a.Queues {
		if earlier := &a.Queues[i]; earlier.QueueID == e.QueueID && earlier.Cluster == e.Cluster {
			a.Left, earlier.Left = a.Left-earlier.Left, 0
			if earlier.To == e.To {
				at = i
			}
		}
	}
	if a.add(e.Tally); at < 0 {
		a.Queues = append(a.Queues, e)
	} else {
		a.Queues[at].add(e.Tally)
	}
}

func (t *Tally) add(more Tally) {
	*t = Tally{
		t.Taken + more.Taken, t.Arrived + more.Arrived, t.Parked + more.Parked, t.Discarded + more.Discarded,
		t.Left + more.Left, t.Gone + more.Gone, t.Missing + more.Missing,
	}
}

// String is the figures that matter, such as "50 taken, 50 arrived, 0 left, none missing".
func (t Tally) String() string {
	said := text.Number(t.Taken) + " taken"
	for _, part := range []struct {
		n      int64
		what   string
		always bool
	}{
		{t.Arrived, "arrived", t.Discarded == 0}, {t.Parked, "parked", false}, {t.Discarded, "discarded", false},
		{t.Left, "left", true}, {t.Gone, "gone to other consumers or expiry", false},
	} {
		if part.n > 0 || part.always {
			said += ", " + text.Number(part.n) + " " + part.what
		}
	}
	if t.Missing == 0 {
		return said + ", none missing"
	}
	return said + ", " + text.Number(t.Missing) + " missing"
}

// Shortfall says how many messages are missing and where, or is "".
func (a *Account) Shortfall() string {
	if a == nil || a.Missing == 0 {
		return ""
	}
	var queues []string
	for _, e := range a.Queues {
		if e.Missing > 0 && !slices.Contains(queues, e.QueueID.String()) {
			queues = append(queues, e.QueueID.String())
		}
	}
	return fmt.Sprintf("%s of %s %s missing", text.Count(a.Missing, "message"), text.List(queues, 3),
		text.Agree(a.Missing, "is", "are"))
}
