package firstaid

import (
	"testing"

	"github.com/warren/warren/ops/cluster"
)

func TestATapsQueueIsNeverSuspected(t *testing.T) {
	for _, messages := range []int64{0, 10_000} {
		s := &cluster.Snapshot{}
		for _, name := range []string{"orders", cluster.TapPrefix + "a"} {
			s.Queues = append(s.Queues, cluster.Queue{
				QueueID: cluster.QueueID{Vhost: "/", Name: name}, Type: cluster.Classic, State: "running",
				Messages: cluster.Known(messages), Ready: cluster.Known(messages),
			})
		}
		if found := suspectIDs(suspects(s)); len(found) != 1 || found[0].Name != "orders" {
			t.Errorf("with %d messages each: %v", messages, found)
		}
	}
}
