package firstaid

import (
	"slices"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

func TestOnsetNamesOnlyWhatCameBeforeAndBearsOnTheQueue(t *testing.T) {
	q := &cluster.Queue{QueueID: cluster.QueueID{Vhost: "shop", Name: "orders"}, Members: []string{"mq1"}}
	own, other := []cluster.QueueID{q.QueueID}, []cluster.QueueID{{Vhost: "shop", Name: "other"}}
	at := func(second int) time.Time { return time.Date(2030, 1, 2, 3, 0, second, 0, time.UTC) }
	change := func(summary string, after, seen int, queues []cluster.QueueID) cluster.Event {
		return cluster.Event{
			Summary: summary, After: at(after), Start: at(seen), End: cluster.Known(at(seen)), Queues: queues,
		}
	}
	risk := func(summary string, from int, node string, queues []cluster.QueueID) cluster.Event {
		return cluster.Event{
			Summary: summary, Risk: summary, Severity: cluster.Warning, Start: at(from), Node: node, Queues: queues,
		}
	}
	growing := risk("growing", -20, "", own)
	growing.End = cluster.Known(at(0))
	o := queueOnset(&cluster.Snapshot{Timeline: cluster.Timeline{
		change("long ago", -710, -700, own), change("its policy", -70, -60, own), change("another's policy", -70, -60, other),
		risk("its node", -40, "mq1", nil), risk("another node", -40, "mq2", nil), growing, risk("full", 0, "", own),
		change("seen late", -2, 8, own), risk("its node, later", 10, "mq1", nil), change("the remedy", 8, 18, own),
	}}, q)
	named := slice.Map(o.Changes, func(e cluster.Event) string { return e.Summary })
	if !slices.Equal(named, []string{"seen late", "its node", "its policy"}) ||
		!o.Since.Equal(at(0)) || !o.TroubledSince.Equal(at(-20)) {
		t.Errorf("it names %q, since %s and %s", named, o.Since, o.TroubledSince)
	}
}
