package cluster

import "testing"

func TestADigestIsKeptOnlyWhileItHolds(t *testing.T) {
	nodes := []Node{{Name: "a", Running: true}, {Name: "b", Running: true}, {Name: "c", Running: true}}
	s := Snapshot{Nodes: nodes, Queues: []Queue{{Type: Quorum, Leader: "a", Members: []string{"a", "b", "c"}}}}
	first := NewDigest(&s)
	alarm, drained, stopped := s, s, s
	alarm.Nodes = []Node{nodes[0], nodes[1], {Name: "c", Running: true, DiskAlarm: true}}
	drained.Nodes = []Node{nodes[0], nodes[1], {Name: "c", Running: true, Drained: true}}
	stopped.Details = []QueueDetail{{Raft: []RaftMember{{Node: "c", State: "noproc"}}}}
	if next := first.Next(&alarm); next.Survey != first.Survey || len(next.Risks) != 1 {
		t.Errorf("an alarm gave %v", next.Risks)
	}
	for _, later := range []*Snapshot{&drained, &stopped} {
		if next := first.Next(later); next.Rows[0].Trouble != NoSpare || next.Next(&s).Rows[0].Trouble != 0 {
			t.Errorf("the loss of a member gave %v", next.Risks)
		}
	}
}
