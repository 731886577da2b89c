package timeline

import (
	"testing"
	"time"

	"gotest.tools/v3/golden"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/history"
	"github.com/warren/warren/views"
)

func init() { time.Local = time.UTC }

func minute(n int) time.Time { return time.Date(2030, 1, 2, 3, n, 0, 0, time.UTC) }

var orders, emails = cluster.QueueID{Vhost: "shop", Name: "orders"}, cluster.QueueID{Vhost: "shop", Name: "e|mails"}

// risk lasts if to is negative.
func risk(from, to int, severity cluster.Severity, kind, summary string, queues ...cluster.QueueID) cluster.Event {
	return cluster.Event{
		Start: minute(from), End: cluster.Opt[time.Time]{Value: minute(to), Known: to >= 0},
		Kind: kind, Risk: kind, Severity: severity, Summary: summary, Queues: queues,
	}
}

func badNight() cluster.Timeline {
	other := func(from, to int, kind, summary, by string) cluster.Event {
		e := risk(from, to, cluster.Notice, kind, summary)
		e.Risk, e.By = "", by
		return e
	}
	return cluster.Timeline{
		risk(-90, -1, cluster.Warning, "disk-low", "mq1 has little disk free"),
		other(10, 10, "policy-added", "Policy shop/cap added: max-length=5", "deploy"),
		risk(12, 20, cluster.Critical, "node-down", "mq2 is down"),
		risk(12, 14, cluster.Warning, "no-spare", "shop/orders has no spare member", orders),
		risk(14, 21, cluster.Critical, "no-majority", "shop/orders has no majority", orders),
		other(18, 20, cluster.Run, "Revive mq2", "ana@ops"),
		risk(21, -1, cluster.Warning, "no-consumers", "shop/e|mails: the queue has no consumers", emails),
		other(30, 35, cluster.Gap, "Nothing was recorded", ""),
	}
}

func TestGoldenPostMortem(t *testing.T) {
	known := cluster.Known[int64]
	p := newPostMortem(badNight(), map[cluster.QueueID]*history.Peak{
		orders: {Before: known(10), Most: 9000, At: minute(21), Drained: minute(26), Last: known(12)},
		emails: {Before: known(0), Most: 400, At: minute(40), Last: known(400)},
	}, minute(-100), minute(0), minute(40))
	if outage := p.Incidents[0]; outage.Recovery != cluster.Known(9*60.0) || len(p.Incidents) != 2 {
		t.Errorf("the incidents are %+v", p.Incidents)
	}
	p.Cluster = "prod"
	golden.Assert(t, views.Theme{}.Markdown(p.report()), "post-mortem.md")
}

func TestARiskFoundAfterAGapWasNotThereThroughout(t *testing.T) {
	late := risk(35, -1, cluster.Warning, "no-consumers", "shop/orders: the queue has no consumers", orders)
	late.StartUnseen = true
	if p := newPostMortem(cluster.Timeline{late}, nil, minute(0), minute(0), minute(40)); len(p.Standing) > 0 ||
		len(p.Incidents) != 1 || !p.Incidents[0].Unseen {
		t.Errorf("the incidents are %+v, beside %+v", p.Incidents, p.Standing)
	}
}

func TestNews(t *testing.T) {
	for _, c := range []struct {
		looked time.Time
		back   int
		want   string
	}{
		{time.Time{}, 11, "Before you came: 1 warning, 1 change"},
		{minute(11), 25, "Since you looked at 03:11: 2 critical from 03:12, 2 warnings, 1 change"},
		{minute(22), 29, "Since you looked at 03:22: nothing"},
		{minute(22), 40, "Since you looked at 03:22: not all recorded"},
		{minute(40), 40, ""},
	} {
		if got := News(badNight(), c.looked, minute(c.back)).String(); got != c.want {
			t.Errorf("from %s to minute %d: got %q, want %q", c.looked, c.back, got, c.want)
		}
	}
}
