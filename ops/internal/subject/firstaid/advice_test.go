package firstaid

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

func TestAnAlarmComesBeforeALimitAhead(t *testing.T) {
	s := stuckSite().queue("small", nil, cluster.History{Ready: level(1)})
	if a := advise(s.Snapshot); len(a.Pressures)+len(a.Outages)+len(a.Blocked) > 0 || a.Partition != nil {
		t.Fatalf("a healthy cluster gets %+v", a)
	}
	s.Nodes[0].MemoryTrend, s.Nodes[0].MemoryUsed = line(664<<20, 1<<20), known(724<<20)
	s.Nodes[1].MemoryTrend = sampled(func(second int64) int64 { return 100<<20 + second%20<<22 }) // garbage collection
	s.Readings[cluster.PartQueueStats] = cluster.Reading{At: taken}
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
	const shrink = `force_shrink_member_to_current_member(<<\"shop\">>, Q)`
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

// twoOfFour has lost rabbit@c and rabbit@d, under queues with a member on each node.
func twoOfFour(ends map[string][2]cluster.LogEnd) site {
	s := newSite()
	s.Nodes = append(s.Nodes, cluster.Node{Name: "rabbit@d"})
	for _, name := range slices.Sorted(maps.Keys(ends)) {
		id := cluster.MetadataStore
		if name != "" {
			id = cluster.QueueID{Vhost: "shop", Name: name}
			s.queue(name, nil, cluster.History{})
		}
		s.LogEnds = append(s.LogEnds, cluster.LogEnds{
			QueueID: id, Members: map[string]cluster.LogEnd{"rabbit@a": ends[name][0], "rabbit@b": ends[name][1]},
		})
	}
	return s.down(2)
}

func TestOneProcedureForcesEachQueueWhereItIsFurthestAhead(t *testing.T) {
	type end = cluster.LogEnd
	ends := map[string][2]end{
		"":           {{Term: 2, Index: 90}, {Term: 2, Index: 90, Leads: true}},
		"a-longer":   {{Term: 1, Index: 32}, {Term: 1, Index: 17}},
		"b-longer":   {{Term: 1, Index: 17}, {Term: 1, Index: 32}},
		"b-by-term":  {{Term: 1, Index: 99}, {Term: 2, Index: 20}},
		"both-level": {{Term: 1, Index: 5}, {Term: 1, Index: 5}},
	}
	mnesia, unread := twoOfFour(ends), twoOfFour(ends)
	mnesia.Overview.Version = cluster.Version{Major: 3, Minor: 13}
	unread.LogEnds, unread.Readings[cluster.PartLogEnds] = nil, cluster.Reading{Error: "it needs a node command"}
	procedures := map[string][]LastResort{}
	for name, s := range map[string]site{"Khepri": twoOfFour(ends), "Mnesia": mnesia, "no node command": unread} {
		procedures[name] = advise(s.Snapshot).Procedure
	}
	requireGolden(t, "procedures.json", procedures)

	for queue, node := range map[string]string{"a-longer": "a", "b-longer": "b", "b-by-term": "b", "both-level": "a"} {
		d := explain(twoOfFour(ends).Snapshot, cluster.QueueID{Vhost: "shop", Name: queue})
		for _, steps := range [][]LastResort{procedures["Khepri"], d.Outage.LastResorts} {
			forcing := slice.Filter(slice.FlatMap(steps, func(r LastResort) []string { return r.Commands }),
				func(command string) bool { return strings.Contains(command, queue) })
			if len(forcing) != 1 || !strings.HasPrefix(forcing[0], "rabbitmqctl -n rabbit@"+node) ||
				steps[0].Commands[0] != "rabbitmqctl -n rabbit@b force_standalone_khepri_boot" {
				t.Errorf("%s belongs on rabbit@%s, and gets %+v", queue, node, steps)
			}
		}
	}
	for _, step := range procedures["no node command"] {
		for _, command := range step.Commands {
			if strings.Contains(command, "force_") && !strings.Contains(command, "-n "+undecided) {
				t.Errorf("this is a guess: %s", command)
			}
		}
	}
}

func TestKhepriWithoutAMajorityIsNamedEvenWithoutQueues(t *testing.T) {
	if a := advise(newSite().down(1, 2).Snapshot); a.Metadata == nil || a.Metadata.Needed != 1 || len(a.Procedure) != 1 {
		t.Errorf("got %+v", a)
	}
}

func TestQueuesAreBlamedOnlyForWhatTheyHold(t *testing.T) {
	const mib = 1 << 20
	memory := func(bodies, inMemory int64, uses ...cluster.MemoryUse) site {
		return stuckSite().with(func(s site) {
			s.Nodes[0].MemoryAlarm, s.Nodes[0].MemoryUsed = true, known(1134*mib)
			s.Details[0].Bytes, s.Details[0].Memory = known(bodies*mib), known(inMemory*mib)
			s.NodeDetails = []cluster.NodeDetail{{Name: "rabbit@a", Memory: uses}}
			s.Readings[cluster.PartQueueStats] = cluster.Reading{At: taken}
		})
	}
	disk := func(free, limit, bodies int64) site {
		return memory(bodies, 1).with(func(s site) {
			s.Nodes[0] = cluster.Node{
				Name: "rabbit@a", Running: true, DiskAlarm: true, DiskFree: known(free * mib), DiskLimit: known(limit * mib),
			}
		})
	}
	use := func(name string, size int64) cluster.MemoryUse {
		return cluster.MemoryUse{Use: name, Bytes: size * mib}
	}
	clients, few := use(cluster.ForConnections, 900), use(cluster.ForBinaries, 40)
	unread := memory(500, 200).with(func(s site) { s.Details = nil })
	remedies := map[string]any{}
	for name, tc := range map[string]struct {
		site         site
		purge, limit bool
	}{
		"connections":       {memory(2, 1, clients, few), false, true},
		"a backlog on disk": {memory(5000, 1, clients, few), false, true},
		"a backlog in RAM": {memory(500, 200, use(cluster.ForBinaries, 600), use(cluster.ForQuorumQueues, 300)),
			true, true},
		"no statistics":      {unread, false, true},
		"a high disk limit":  {disk(6000, 8000, 3), false, true},
		"a disk of messages": {disk(30, 50, 9000), true, false},
	} {
		p := advise(tc.site.Snapshot).Pressures[0]
		if strings.Contains(p.Remedy, "purge") != tc.purge || (p.Fix != nil) != tc.limit {
			t.Errorf("%s: got %+v", name, p)
		}
		remedies[name] = map[string]any{"remedy": p.Remedy, "fix": p.Fix, "over": p.Over, "held": p.Held}
	}
	requireGolden(t, "pressures.json", remedies)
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
