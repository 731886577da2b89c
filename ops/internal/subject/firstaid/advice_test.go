package firstaid

import (
	"slices"
	"testing"

	"github.com/warren/warren/ops/cluster"
)

func TestAnAlarmComesBeforeALimitAhead(t *testing.T) {
	s := stuckSite().queue("small", nil, cluster.History{Ready: level(1)})
	if a := advise(s.Snapshot); len(a.Pressures)+len(a.Outages)+len(a.Blocked) > 0 || a.Partition != nil {
		t.Fatalf("a healthy cluster gets %+v", a)
	}
	s.Nodes[0].MemoryTrend, s.Nodes[0].MemoryUsed = line(664<<20, 1<<20), known(724<<20)
	s.Nodes[1].MemoryTrend = sampled(func(second int64) int64 { return 100<<20 + second%20<<22 }) // garbage collection
	s.Nodes[2].DiskAlarm, s.Connections[0].State = true, "blocked"
	a := advise(s.Snapshot)
	if len(a.Pressures) != 2 || !a.Alarmed() || len(a.Blocked) != 1 || a.Blocked[0].Name != "hung" {
		t.Fatalf("got %+v", a)
	}
	if disk := a.Pressures[0]; disk.Node != "rabbit@c" || disk.Resource != Disk || len(disk.Queues) != 2 ||
		disk.Queues[0].QueueID != jobs {
		t.Errorf("got %+v", disk)
	}
	if memory := a.Pressures[1]; memory.Node != "rabbit@a" || memory.Seconds != known(300) {
		t.Errorf("300 MiB at 1 MiB/s gave %+v", memory)
	}
}

func TestLastResortsFitTheVersion(t *testing.T) {
	on := func(major, minor int) func(site) {
		return func(s site) { s.Overview.Version = cluster.Version{Major: major, Minor: minor} }
	}
	const shrink = `force_shrink_member_to_current_member(<<\"shop\">>, <<\"jobs\">>)`
	advice := map[string]Advice{}
	for name, tc := range map[string]struct {
		site    site
		resorts int
		says    []string
	}{
		"Khepri": {stuckSite().down(1, 2), 2, []string{"rabbitmqctl -n rabbit@a force_standalone_khepri_boot", shrink}},
		"Mnesia": {
			stuckSite().down(1, 2).with(on(3, 13)), 1, []string{shrink, "Confirmed messages that this member had not received"},
		},
		"too old":     {stuckSite().down(1, 2).with(on(3, 10)), 1, []string{"knows no command", "Every message in it"}},
		"no survivor": {stuckSite().down(0, 1, 2), 1, []string{"Any 2 of", "no copy to carry on from"}},
		"drained": {
			stuckSite().down(1).with(func(s site) { s.Nodes[2].Drained = true }), 0,
			[]string{"rabbit@c is only drained: revive it"},
		},
	} {
		advice[name] = advise(tc.site.Snapshot)
		t.Run(name, func(t *testing.T) {
			outages := advice[name].Outages
			if len(outages) != 1 || len(outages[0].LastResorts) != tc.resorts {
				t.Fatalf("got %+v", outages)
			}
			requireSays(t, outages, tc.says...)
		})
	}
	requireGolden(t, "last-resorts.json", advice)
}

func TestAQueuesNameIsNeverCode(t *testing.T) {
	written := map[string]string{"a.b-c": `<<"a.b-c">>`, `a">>`: "<<97,34,62,62>>", "ö\n": "<<195,182,10>>"}
	for name, want := range written {
		if got := erlangBinary(name); got != want {
			t.Errorf("%q is written %s, want %s", name, got, want)
		}
	}
}

func TestAPartitionShowsItsSidesAndNoLastResort(t *testing.T) {
	s := stuckSite().queue("far", nil, cluster.History{}).queue("split", nil, cluster.History{}).down(2)
	far, _ := s.find("far")
	far.Type, far.Leader, far.Members = cluster.Classic, "rabbit@c", []string{"rabbit@c"}
	split, _ := s.find("split")
	split.Members = []string{"rabbit@a", "rabbit@c"}
	s.Nodes[0].Partitions, s.Nodes[1].Partitions = []string{"rabbit@c"}, []string{"rabbit@c"}
	a := advise(s.Snapshot)
	if a.Partition == nil || len(a.Partition.Sides) != 2 || a.Partition.Stranded != 1 ||
		len(a.Outages) != 1 || len(a.Outages[0].LastResorts) != 0 {
		t.Fatalf("got %+v", a)
	}
	near, other := a.Partition.Sides[0], a.Partition.Sides[1]
	if !slices.Equal(near.Nodes, []string{"rabbit@a", "rabbit@b"}) || near.Majorities != 1 ||
		near.Messages != known(630) || near.Connections != cluster.Known(1) {
		t.Errorf("the near side is %+v", near)
	}
	if other.Classic != 1 || other.Answering || other.Messages.Known {
		t.Errorf("the far side is %+v", other)
	}
}
