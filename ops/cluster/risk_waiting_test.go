package cluster

import (
	"encoding/json"
	"testing"
)

func TestMessagesThatWaitAreARiskOnlyOnceNobodyIsAtWork(t *testing.T) {
	id := QueueID{"/", "jobs"}
	for name, tc := range map[string]struct {
		phase  Phase
		queues []QueueID
		risks  int
	}{
		"killed":   {Leaving, []QueueID{WaitingQueue(id)}, 1},
		"at work":  {Returning, []QueueID{SiftingLock(id), WaitingQueue(id)}, 0},
		"finished": {Returned, nil, 0},
	} {
		record := SiftingRecords.Encode(Sifting{Queue: id, Phase: tc.phase})
		s := Snapshot{Records: map[string]json.RawMessage{SiftingRecords.Name(id.Digest()): record}}
		for _, q := range tc.queues {
			s.Queues = append(s.Queues, Queue{QueueID: q})
		}
		if got := waitingRisks(&s); len(got) != tc.risks {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
