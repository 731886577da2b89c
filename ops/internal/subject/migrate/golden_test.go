package migrate

import (
	"encoding/json"
	"testing"
	"time"

	"gotest.tools/v3/golden"

	"github.com/warren/warren/ops/cluster"
)

// requireGolden compares a value, as JSON, with a file of testdata.
func requireGolden(t *testing.T, name string, value any) {
	t.Helper()
	got, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		t.Fatal(err)
	}
	golden.Assert(t, string(got), name+".json")
}

func TestGoldenPlansAndStatus(t *testing.T) {
	for _, m := range []Migration{renaming, inPlace, byVhost} {
		requireGolden(t, string(m.Route)+"-begin", newWorld(10).plan(t, m))

		// halfway has both sides, and a consumer on the old one if that holds messages.
		halfway := func(messages int64) world {
			w := newWorld(messages)
			if m.Route != InPlace {
				id := m.To.match(w.Queues[0].QueueID)
				w.add(id.Vhost, id.Name, cluster.Quorum, 3)
			}
			if messages > 0 {
				w.consume("orders")
			}
			return w
		}
		m.Old, m.New = Shape{Type: cluster.Classic}, Shape{Type: cluster.Quorum}
		busy, idle := halfway(10), halfway(0)
		moving, drained := busy.record(m, Moving, 0), idle.record(m, Drained, 2*time.Hour)
		requireGolden(t, string(m.Route)+"-carry-on", busy.plan(t, m))
		requireGolden(t, string(m.Route)+"-rollback", planRollback(idle.seen(), drained, Options{}))
		requireGolden(t, string(m.Route)+"-retire", planRetire(idle.seen(), drained, false, Options{}))
		requireGolden(t, string(m.Route)+"-status", []Status{newStatus(moving, busy.seen()), newStatus(drained, idle.seen())})
	}
}
