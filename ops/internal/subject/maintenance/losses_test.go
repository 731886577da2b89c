package maintenance

import (
	"slices"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

func TestWhatAStopWouldLose(t *testing.T) {
	known := cluster.Known[int64]
	id := cluster.QueueID{Vhost: "/", Name: "jobs"}
	type change = func(*cluster.Snapshot, *cluster.Queue)
	autoDelete := func(home string, consumersOn ...string) change {
		return func(s *cluster.Snapshot, q *cluster.Queue) {
			q.AutoDelete, q.Transient, q.Leader, q.Members = true, known(0), home, []string{home}
			for _, node := range consumersOn {
				s.Consumers = append(s.Consumers, cluster.Consumer{Queue: id, Node: node})
			}
		}
	}
	recorded := func(persistent, persistentBytes int64) change {
		return func(s *cluster.Snapshot, q *cluster.Queue) {
			q.Transient = cluster.Opt[int64]{}
			s.Details = []cluster.QueueDetail{{
				QueueID: id, Messages: known(10), Persistent: known(persistent),
				Bytes: known(100), PersistentBytes: known(persistentBytes),
			}}
		}
	}
	const some = "would lose 3 messages: not persistent"
	for name, c := range map[string]struct {
		change change
		want   string
	}{
		"some are not persistent": {func(*cluster.Snapshot, *cluster.Queue) {}, some},
		"on a drained node":       {func(s *cluster.Snapshot, _ *cluster.Queue) { s.Nodes[0].Drained = true }, some},
		"on a node that is down":  {func(s *cluster.Snapshot, _ *cluster.Queue) { s.Nodes[0].Running = false }, ""},
		"all are persistent":      {func(_ *cluster.Snapshot, q *cluster.Queue) { q.Transient = known(0) }, ""},
		"not counted": {
			func(_ *cluster.Snapshot, q *cluster.Queue) { q.Transient.Known = false },
			"may lose messages: it holds 10 messages",
		},
		"not counted, but empty": {
			func(_ *cluster.Snapshot, q *cluster.Queue) { q.Transient.Known, q.Messages = false, known(0) },
			"",
		},
		"on another node": {
			func(_ *cluster.Snapshot, q *cluster.Queue) { q.Leader, q.Members = "b", []string{"b"} },
			"",
		},
		"mirrored": {func(_ *cluster.Snapshot, q *cluster.Queue) { q.Members = []string{"a", "b"} }, ""},
		"its mirror is behind": {
			func(_ *cluster.Snapshot, q *cluster.Queue) { q.Members, q.Unsynced = []string{"a", "b"}, []string{"b"} },
			some,
		},
		"not durable": {
			func(_ *cluster.Snapshot, q *cluster.Queue) { q.Durable = false },
			"would lose 10 messages: the queue is not durable",
		},
		"over its limit": {
			func(_ *cluster.Snapshot, q *cluster.Queue) {
				q.Transient, q.Arguments = known(0), cluster.Table{"x-max-length": 4, "x-overflow": "reject-publish"}
			},
			"would lose 6 messages: over its length limit, to which it is cut as it starts",
		},
		"what its consumers give back is over its limit": {
			func(s *cluster.Snapshot, q *cluster.Queue) {
				q.Type, q.Arguments = cluster.Quorum, cluster.Table{"x-max-length": 8}
				s.Consumers = []cluster.Consumer{{Queue: id, Node: "a"}}
			},
			"would lose 2 messages: over its length limit, once its consumers there give back what they hold",
		},
		"exclusive": {
			func(_ *cluster.Snapshot, q *cluster.Queue) { q.Exclusive = true },
			"would lose 8 messages: exclusive",
		},

		"auto-delete, read through the node": {
			autoDelete("b", "a"),
			"would lose 10 messages: auto-delete, and its consumers are connected there",
		},
		"auto-delete, also read elsewhere": {autoDelete("a", "b", "a"), ""},
		"auto-delete, never read":          {autoDelete("a"), ""},
		"recorded":                         {recorded(7, 70), some},
		"recorded between two samples":     {recorded(7, 100), ""},
	} {
		s := &cluster.Snapshot{
			Nodes:    []cluster.Node{{Name: "a", Running: true}, {Name: "b", Running: true}},
			Readings: map[cluster.Part]cluster.Reading{cluster.PartConsumers: {At: time.Unix(1, 0)}},
			Queues: []cluster.Queue{{
				QueueID: id, Type: cluster.Classic, Durable: true, Leader: "a", Members: []string{"a"},
				Messages: known(10), Ready: known(8), Unacked: known(2), Transient: known(3),
			}},
		}
		c.change(s, &s.Queues[0])
		var p plan.Plan
		(&stopping{Snapshot: s, nodes: []string{"a"}}).checkLosses(&p)
		got := ""
		for _, check := range p.Blocks() {
			got += reasons[check.ID] + check.Objects[0].Detail
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		want := LossWant(s, "a")
		if c.want != "" && !slices.Contains(want.Count.Queues, id) && !slices.Contains(want.Parts, cluster.PartBacklog) {
			t.Errorf("%s: the queue would not have been counted", name)
		}
	}
}
