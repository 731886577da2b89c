package views

import (
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
)

func TestTheHeaderMarksOldData(t *testing.T) {
	read := time.Date(2030, 1, 1, 3, 0, 0, 0, time.UTC)
	s := &cluster.Snapshot{Context: "prod", Readings: map[cluster.Part]cluster.Reading{}}
	expect := func(after time.Duration, want string) {
		t.Helper()
		line := Theme{}.Header(Header{Cluster: s, Now: read.Add(after)}, 100)
		expectText(t, strings.Join(strings.Fields(line), " "), want)
	}
	expect(0, "warren prod connecting…")
	s.Readings[cluster.PartQueues] = cluster.Reading{At: read, Every: 5 * time.Second}
	expect(3*time.Second, "warren prod ✓ healthy 3s ago · every 5s")
	expect(23*time.Second, "warren prod stale, 23s ago")
	s.UnreachableSince = read
	expect(time.Minute, "warren prod UNREACHABLE stale, 1m ago")
}

func TestTenTabsFitIn80Columns(t *testing.T) {
	var tabs []Tab
	for i, title := range strings.Fields("Overview Queues Nodes Policies Audit Cutover DR Runbooks Runs More") {
		tabs = append(tabs, Tab{string(rune('0' + (i+1)%10)), title})
	}
	for active, tab := range tabs {
		s := Theme{}.Tabs(tabs, active, 80)
		if len(s) > 80 || !strings.Contains(s, "Runbooks") || !strings.Contains(s, "["+tab.Digit+" "+tab.Title+"]") {
			t.Errorf("got %q", s)
		}
	}
}
