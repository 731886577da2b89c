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
		line := Header{Cluster: NewCluster(s), Now: read.Add(after)}.View(100)
		expectText(t, strings.Join(strings.Fields(line.String()), " "), want)
	}
	expect(0, "warren · prod connecting…")
	s.Readings[cluster.PartQueues] = cluster.Reading{At: read, Every: 5 * time.Second}
	expect(3*time.Second, "warren · prod healthy 3s ago · every 5s")
	expect(23*time.Second, "warren · prod stale, 23s ago")
	s.UnreachableSince = read
	expect(time.Minute, "warren · prod UNREACHABLE stale, 1m ago")
}

func TestNineTabsFitIn80Columns(t *testing.T) {
	var tabs []Tab
	for i, title := range strings.Fields("Overview Queues Nodes Policies Audit Cutover DR Runbooks Runs") {
		tabs = append(tabs, Tab{string(rune('1' + i)), title})
	}
	for active, tab := range tabs {
		line := Tabs(tabs, active, 80)
		if s := line.String(); line.Width() > 80 || !strings.Contains(s, "Runbooks") || !strings.Contains(s, "["+tab.Digit+" "+tab.Title+"]") {
			t.Errorf("got %q", s)
		}
	}
}

func TestADigestIsKeptOnlyWhileItHolds(t *testing.T) {
	nodes := []cluster.Node{{Name: "a", Running: true}, {Name: "b", Running: true}, {Name: "c", Running: true}}
	s := cluster.Snapshot{Nodes: nodes, Queues: []cluster.Queue{{Type: cluster.Quorum, Leader: "a", Members: []string{"a", "b", "c"}}}}
	first := NewCluster(&s)
	alarm, drained, stopped := s, s, s
	alarm.Nodes = []cluster.Node{nodes[0], nodes[1], {Name: "c", Running: true, DiskAlarm: true}}
	drained.Nodes = []cluster.Node{nodes[0], nodes[1], {Name: "c", Running: true, Drained: true}}
	stopped.Details = []cluster.QueueDetail{{Raft: []cluster.RaftMember{{Node: "c", State: "noproc"}}}}
	if next := first.Next(&alarm); !next.SameQueues(first) || len(next.Risks) != 1 {
		t.Errorf("an alarm gave %v", next.Risks)
	}
	for _, later := range []*cluster.Snapshot{&drained, &stopped} {
		if next := first.Next(later); next.Rows[0].trouble != cluster.NoSpare || next.Next(&s).Rows[0].trouble != 0 {
			t.Errorf("the loss of a member gave %v", next.Risks)
		}
	}
}

func TestStaleDataIsNeverAllClear(t *testing.T) {
	overview := NewOverview()
	overview.Show(NewCluster(&cluster.Snapshot{Readings: map[cluster.Part]cluster.Reading{cluster.PartQueues: {At: time.Now()}}}))
	for _, stale := range []bool{false, true} {
		shown := Theme{}.Render(overview.View(Size{78, 20}, stale)...)
		if strings.Contains(shown, "Nothing is at risk") == stale || strings.Contains(shown, "slow to answer") != stale || strings.Contains(shown, "as last seen") != stale {
			t.Errorf("stale is %v, and the Overview shows\n%s", stale, shown)
		}
	}
}
