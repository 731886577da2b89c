package cluster

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// riskless is three nodes that each lead two of six quorum queues.
func riskless() *Snapshot {
	s := &Snapshot{Readings: map[Part]Reading{}}
	names := []string{"r@a", "r@b", "r@c"}
	for _, name := range names {
		s.Nodes = append(s.Nodes, Node{Name: name, Running: true, Version: Version{4, 2, 5}})
	}
	for i := range 6 {
		s.Queues = append(s.Queues, Queue{
			QueueID: QueueID{"/", fmt.Sprint("q", i)}, Type: Quorum, State: "running", Leader: names[i%3], Members: names,
		})
	}
	return s
}

func riskTrend(values ...int64) (trend Trend) {
	for i, v := range values {
		trend = append(trend, Sample{int64(i) * 5000, v})
	}
	return trend
}

func TestRisks(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*Snapshot)
		want   []string
	}{
		"healthy": {func(*Snapshot) {}, nil},
		"a node down": {func(s *Snapshot) { s.Nodes[2].Running = false },
			[]string{"r@c is down", "2 queues have no leader", "4 queues have no spare member"}},
		"drained nodes that the broker lists as online": {func(s *Snapshot) {
			s.Nodes[1].Drained, s.Nodes[2].Drained = true, true
		},
			[]string{"6 queues have no majority", "r@b is drained", "r@c is drained"}},
		"an alarm before a warning": {func(s *Snapshot) {
			s.Nodes[0].Version, s.Nodes[1].DiskAlarm = Version{3, 13, 7}, true
		},
			[]string{
				"r@b has a disk alarm: publishers are blocked", "Versions are mixed: 3.13.7 on 1 node and 4.2.5 on 2 nodes",
			}},
		"near the limits of files and processes": {func(s *Snapshot) {
			s.Nodes[0].Files, s.Nodes[1].Files = Quota{Known[int64](900), Known[int64](1024)}, Quota{Known[int64](800),
				Known[int64](1024)}
			s.Nodes[2].Processes = Quota{Known[int64](1000), Known[int64](1024)}
		}, []string{"r@a uses 900 of its 1,024 file descriptors", "r@c uses 1,000 of its 1,024 Erlang processes"}},
		"a partition": {func(s *Snapshot) { s.Nodes[0].Partitions = []string{"r@b"} }, []string{"r@a is cut off from r@b"}},
		"a lone member": {
			func(s *Snapshot) { s.Queues[0].Members = []string{"r@a"} }, []string{"1 queue has too few members"},
		},
		"two members": {func(s *Snapshot) { s.Queues[0].Members = []string{"r@a", "r@b"} },
			[]string{"1 queue has no spare member", "1 queue has too few members"}},
		"a one-node cluster is not undersized": {func(s *Snapshot) {
			s.Nodes, s.Queues = s.Nodes[:1], s.Queues[:1]
			s.Queues[0].Members = []string{"r@a"}
		}, nil},
		"an unsynchronised mirror": {func(s *Snapshot) { s.Queues[0].Type, s.Queues[0].Unsynced = Classic, []string{"r@b"} },
			[]string{"1 queue has an unsynchronised mirror"}},
		"a classic queue that is down": {
			func(s *Snapshot) { s.Queues[0] = Queue{Type: Classic, State: "down"} }, []string{"1 queue is unavailable"},
		},
		"a growing backlog": {
			func(s *Snapshot) { s.Queues[0].Trend = riskTrend(10, 60, 110, 160) }, []string{"1 queue has a growing backlog"},
		},
		"a backlog that has stopped growing": {func(s *Snapshot) { s.Queues[0].Trend = riskTrend(0, 500, 500, 500) }, nil},
		"a stream always grows": {
			func(s *Snapshot) { s.Queues[0].Type, s.Queues[0].Trend = Stream, riskTrend(10, 60, 110, 160) }, nil,
		},
		"a standby's copy is meant to grow, and its neighbour is not": {func(s *Snapshot) {
			s.Policies = []Policy{{Vhost: "/", Name: HoldPolicyPrefix + "1", Pattern: "^(q0)$"}}
			s.Queues[0].Trend, s.Queues[1].Trend = riskTrend(10, 60, 110, 160), riskTrend(10, 60, 110, 160)
		}, []string{"1 queue has a growing backlog"}},
		"skewed leaders": {func(s *Snapshot) {
			for i := range s.Queues {
				s.Queues[i].Leader = "r@b"
			}
		}, []string{"r@b leads 6 of 6 quorum queues; its share is about 2"}},
		"a node that has just joined": {func(s *Snapshot) { s.Nodes = append(s.Nodes, Node{Name: "r@d", Running: true}) },
			[]string{"r@d holds no member of any quorum queue"}},
		"unreachable": {func(s *Snapshot) { s.UnreachableSince = time.Date(2030, 1, 1, 3, 4, 5, 0, time.UTC) },
			[]string{"No endpoint has answered since 03:04:05"}},
		"what was not read is not called healthy": {func(s *Snapshot) {
			s.Nodes, s.Readings[PartNodes] = nil, Reading{Error: "500"}
		},
			[]string{"The nodes could not be read, so risks may be missing here"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := riskless()
			test.change(s)
			var got []string
			for _, risk := range s.Risks() {
				if got = append(got, risk.Summary); risk.Remedy == "" || risk.Headline == "" {
					t.Errorf("%s lacks a remedy or a headline", risk.Kind)
				}
			}
			if !slices.Equal(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
