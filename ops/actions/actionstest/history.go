package actionstest

import (
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/history"
)

// WriteHistory records moments of the cluster at an address, with the events that are known at the last.
func WriteHistory(t testing.TB, stateDir, address string, moments []*cluster.Snapshot, events cluster.Timeline) {
	t.Helper()
	h, err := history.In(stateDir).Claim(moments[0], []string{address}, history.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	w := h.Writer()
	defer w.Close()
	for i, s := range moments {
		m := history.Moment{Snapshot: s}
		if i == len(moments)-1 {
			m.Changed = events
		}
		if _, err := w.Append(m); err != nil {
			t.Fatal(err)
		}
	}
}
