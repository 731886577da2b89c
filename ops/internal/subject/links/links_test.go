package links

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/golden"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/plan"
)

func newCluster() *cluster.Snapshot {
	s := &cluster.Snapshot{
		Context: "prod", Nodes: []cluster.Node{{Name: "rabbit@mq1", Running: true}},
		Overview: cluster.Overview{ClusterName: "prod", Listeners: []cluster.Listener{{Protocol: "amqp", Port: 5672}}},
		Readings: map[cluster.Part]cluster.Reading{cluster.PartShovelLinks: {At: time.Unix(1, 0)}},
	}
	for _, name := range []string{"events", "orders"} {
		id := cluster.QueueID{Vhost: "shop", Name: name}
		s.Queues = append(s.Queues, cluster.Queue{QueueID: id, Type: cluster.Classic, Messages: cluster.Known[int64](1200)})
	}
	s.Queues[0].Type = cluster.Stream
	return s
}

func newShovel(change func(*cluster.Shovel)) cluster.Link {
	s := cluster.Shovel{
		Vhost: "shop", Name: "out", Defined: true, State: "running", Node: "rabbit@mq1", AckMode: "on-confirm",
		SourceURIs: []string{"amqp:///shop"}, SourceQueue: "orders", DestinationURIs: []string{"amqp://app:***@far/eu"},
		ReconnectDelay: cluster.Known[int64](5), Prefetch: cluster.Known[int64](1000),
	}
	change(&s)
	return linkOf(s, s)
}

func TestOnlyAQueueOfThisClusterIsALinksSource(t *testing.T) {
	for uri, want := range map[string]string{
		"amqp://": "/orders", "amqp:///eu": "eu/orders", "amqp://u:***@mq1.example.com/%2F": "/orders",
		"amqp://localhost/shop": "shop/orders", "amqp://mq1?hostname=vhost:eu": "eu/orders", "": "shop/orders",
		"amqp://mq1:5673/shop": "", "amqp://far/shop": "",
	} {
		l, got := newShovel(func(s *cluster.Shovel) { s.SourceURIs = []string{uri} }), ""
		place(&l, newCluster())
		if id, local := l.Source.LocalQueue(); local {
			got = id.String()
		}
		if got != want {
			t.Errorf("%q reads %q, want %q", uri, got, want)
		}
	}
	if end := endOf(nil, "amqp10", "", "", "/queues/a%2Fb"); end.Queue != "a/b" {
		t.Errorf("an AMQP 1.0 address gives %+v", end)
	}
}

func TestRisksAndRestartPlans(t *testing.T) {
	const refused = "ACCESS_REFUSED - Login was refused"
	var out strings.Builder
	for _, c := range []struct {
		name   string
		change func(*cluster.Shovel)
	}{
		{"running", func(*cluster.Shovel) {}},
		{"slowed down", func(s *cluster.Shovel) { s.State = "flow" }},
		{"blocked", func(s *cluster.Shovel) { s.State = "blocked" }},
		{"no-ack, from an exchange",
			func(s *cluster.Shovel) { s.AckMode, s.SourceQueue, s.SourceExchange = "no-ack", "", "x" }},
		{"from a stream, for a time", func(s *cluster.Shovel) { s.SourceQueue, s.DeleteAfter = "events", "500" }},
		{"wrong password", func(s *cluster.Shovel) { s.State, s.Reason = "terminated", refused }},
		{"wrong password, given up",
			func(s *cluster.Shovel) { s.State, s.Reason, s.ReconnectDelay.Value = "terminated", refused, 0 }},
		{"given up", func(s *cluster.Shovel) {
			s.State, s.Reason, s.ReconnectDelay.Value = "terminated", "heartbeat timeout", 0
		}},
		{"never connects", func(s *cluster.Shovel) { s.State = "starting" }},
		{"no status", func(s *cluster.Shovel) { s.State = cluster.LinkStopped }},
		{"deleted", func(s *cluster.Shovel) { s.State, s.Defined = cluster.LinkDeleted, false }},
		{"of DR", func(s *cluster.Shovel) { s.State, s.Name = cluster.LinkStopped, "warren.dr.link.orders" }},
		{"of a move", func(s *cluster.Shovel) { s.State, s.Name = cluster.LinkStopped, "warren.move.1" }},
	} {
		s, l := newCluster(), newShovel(c.change)
		place(&l, s)
		judge(&l, &cluster.Link{}, s)
		s.ShovelLinks = []cluster.Link{l}
		fmt.Fprintf(&out, "# %s\n", c.name)
		for _, r := range s.Risks() {
			fmt.Fprintf(&out, "%s: %s %v\n  %s [%s]\n", r.Kind, r.Summary, r.Queues, r.Remedy, r.Action)
		}
		request := restartRequest{named{kind: cluster.ShovelLink, name: l.Name}}
		p, err := request.Plan(plan.Observation{Sides: map[plan.Role]plan.Side{plan.Main: {Snapshot: s}}})
		if err != nil {
			t.Fatal(err)
		}
		for _, check := range p.Checks {
			fmt.Fprintf(&out, "restart: %s %s: %s\n", check.Verdict, check.ID, check.Summary)
		}
		out.WriteString("\n")
	}
	golden.Assert(t, out.String(), "shovels.txt")
}

func TestManyLinksThatAreDownMakeFewRisks(t *testing.T) {
	s := newCluster()
	for i := range 1000 {
		l := cluster.Link{Kind: cluster.ShovelLink, Vhost: fmt.Sprint("v", i/10), Name: fmt.Sprint(i), Down: true,
			Reason: "x"}
		s.ShovelLinks = append(s.ShovelLinks, l)
	}
	risks := s.Risks()
	if len(risks) != 9 || risks[0].Summary != "10 shovels are down in v0: x" ||
		risks[8].Summary != "920 more shovels are down" {
		t.Errorf("got %d risks, from %q to %q", len(risks), risks[0].Summary, risks[len(risks)-1].Summary)
	}
}

func TestALinkFlapsWhileEachReadingFindsANewRun(t *testing.T) {
	before, got := &cluster.Link{}, ""
	for _, since := range []int64{1, 2, 3, 4, 5, 5, 6} {
		l := newShovel(func(s *cluster.Shovel) { s.Since = time.Unix(since, 0) })
		judge(&l, before, newCluster())
		before, got = &l, got+l.State[:1]
	}
	if got != "rrrffrr" {
		t.Errorf("its states began with %s", got)
	}
}

func TestAnAlarmOnThisClusterIsNotAlsoItsShovelsRisk(t *testing.T) {
	s, l := newCluster(), newShovel(func(s *cluster.Shovel) {
		s.State, s.DestinationURIs = "blocked", []string{"amqp://"}
	})
	s.Nodes[0].DiskAlarm = true
	place(&l, s)
	if judge(&l, &cluster.Link{}, s); l.Down {
		t.Error("it is down")
	}
}

func TestTheLogGivesTheCauseOfThisShovelsLastFailure(t *testing.T) {
	const (
		refused = "[error] <0.1.0> Shovel 'out' failed to connect (URI: amqp://far/eu): " +
			"connection to target host was refused (ECONNREFUSED)\n"
		gaveUp   = "Shovel 'out' could not connect to destination: error failed_to_connect_using_provided_uris\n"
		namesake = "Shovel 'out' failed to connect (URI: amqp://far/us): access to target virtual host was refused\n"
		closed   = "Shovel 'out' in virtual host '%s' is stopping: one of its connections closed with code 404, reason: " +
			"NOT_FOUND - no exchange 'x'\n"
	)
	for log, want := range map[string]string{
		refused + gaveUp + namesake + gaveUp:                                           "destination network",
		refused + fmt.Sprintf(closed, "shop"):                                          " missing",
		refused + gaveUp + fmt.Sprintf(closed, "other"):                                "destination network",
		"Shovel 'out' could not connect to source: exit {sasl_auth_failure,":           "source login",
		`Shovel 'out' failed to connect (URI: amqp://far/eu): {tls_alert,{bad,"a b"}}`: " tls",
		namesake + gaveUp: " ",
	} {
		l := newShovel(func(*cluster.Shovel) {})
		if end, cause := causeInLog(strings.Split(log, "\n"), &l); end+" "+string(faultOf(cause)) != want {
			t.Errorf("%s gives %q and %q, want %q", log, end, cause, want)
		}
	}
}

func TestFederationHasARowForWhatShouldHaveLinksAndHasNone(t *testing.T) {
	f := broker.Federation{
		Told: broker.Told{Definitions: true, Status: true}, Sets: map[[2]string][]string{{"v", "both"}: {"eu", "gone"}},
		Upstreams: []cluster.Link{{Vhost: "v", Name: "eu"}, {Vhost: "v", Name: "idle"}, {Vhost: "v", Name: "us"}},
		Links: []cluster.Link{{Vhost: "v", Name: "eu", ID: "1", State: "running"},
			{Vhost: "v", Name: "eu", ID: "1", State: "error"}},
	}
	policies := []cluster.Policy{
		{Vhost: "v", Name: "set", Definition: cluster.Table{"federation-upstream-set": "both"}},
		{Vhost: "v", Name: "pattern", Definition: cluster.Table{"federation-upstream-pattern": "^us"}},
		{Vhost: "w", Name: "all", Definition: cluster.Table{"federation-upstream-set": "all"}},
	}
	rows := func() (got string) {
		for _, l := range joinFederation(f, policies) {
			got += fmt.Sprintf("%s %s %s; ", l.Name, l.State, l.Policies)
		}
		return got
	}
	if got := rows(); got != "eu running [set]; gone no upstream [set]; idle unused []; us unused [pattern]; " {
		t.Error(got)
	}
	if f.Status, f.Links = false, nil; !strings.HasPrefix(rows(), "eu unknown") {
		t.Errorf("without the plugin: %s", rows())
	}
}

func BenchmarkListOf100000Shovels(b *testing.B) {
	s := newCluster()
	for i := range 100_000 {
		l := newShovel(func(s *cluster.Shovel) { s.Name = fmt.Sprint("shovel-", i) })
		place(&l, s)
		s.ShovelLinks = append(s.ShovelLinks, l)
	}
	b.Run("rows", func(b *testing.B) {
		for b.Loop() {
			list(s, cluster.ShovelLink, "")
		}
	})
	b.Run("risks", func(b *testing.B) {
		for b.Loop() {
			s.Risks()
		}
	})
}
