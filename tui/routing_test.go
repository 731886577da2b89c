package tui

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// withRouting has a retry loop, a shovel, twenty queues that share a dead-letter queue, and a mistyped key.
func withRouting() *cluster.Snapshot {
	s := sampleCluster()
	s.Overview.RatesMode, s.Rates = "basic", map[cluster.QueueID]cluster.Rates{}
	s.Vhosts = []cluster.Vhost{{Name: "prod"}}
	for _, part := range []cluster.Part{
		cluster.PartExchanges, cluster.PartBindings, cluster.PartUnroutable, cluster.PartConsumers,
	} {
		s.Readings[part] = cluster.Reading{At: threeAM, Every: time.Hour}
	}
	exchange := func(name, kind string, in, out float64, arguments cluster.Table) {
		rate := func(n float64) cluster.Counter {
			return cluster.Counter{Rate: cluster.Opt[float64]{Value: n, Known: in > 0}}
		}
		s.Exchanges = append(s.Exchanges, cluster.Exchange{
			Vhost: "prod", Name: name, Type: kind, Durable: true, Internal: name == "dlx", Arguments: arguments,
			PublishIn: rate(in), PublishOut: rate(out),
		})
	}
	exchange("", "direct", 0, 0, nil)
	exchange("shop", "topic", 120, 186, nil)
	exchange("gateway", "topic", 8, 8, cluster.Table{"alternate-exchange": "gone"})
	exchange("dlx", "direct", 0, 0, nil)
	exchange("documents", "headers", 0, 0, nil)
	exchange("shards", "x-consistent-hash", 0, 0, nil)
	for _, b := range [][4]string{
		{"shop", "order.created", "queue", "orders"}, {"shop", "order.*", "queue", "events"},
		{"gateway", "eu.#", "exchange", "shop"}, {"dlx", "retry", "queue", "orders.retry"},
		{"dlx", "again", "queue", "orders"}, {"dlx", "dead", "queue", "reports"}, {"shards", "1", "queue", "legacy"},
		{"documents", "", "queue", "legacy"},
	} {
		s.Bindings = append(s.Bindings,
			cluster.Binding{Vhost: "prod", Source: b[0], RoutingKey: b[1], DestinationType: b[2], Destination: b[3]})
	}
	s.Bindings[7].Arguments = cluster.Table{"pages": 3}
	for i := range 20 {
		s.Queues = append(s.Queues, sampleQueue(fmt.Sprintf("worker-%02d", i), cluster.Classic, 0, 1))
	}
	for i := range s.Queues {
		q := &s.Queues[i]
		key := map[string]string{"orders": "retry", "orders.retry": "again", "legacy": "astray"}[q.Name]
		if q.Name != "reports" && q.Name != "events" {
			q.Arguments = cluster.Table{"x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": cmp.Or(key, "dead")}
		}
		s.Rates[q.QueueID] = cluster.Rates{In: cluster.Known(0.0), Out: cluster.Known(0.0),
			Consumers: cluster.Known[int64](0)}
	}
	orders := cluster.QueueID{Vhost: "prod", Name: "orders"}
	s.Rates[orders] = cluster.Rates{In: cluster.Known(93.0), Out: cluster.Known(90.0), Consumers: cluster.Known[int64](1)}
	const connection = "10.0.0.7:5120 -> 10.0.0.1:5672"
	s.Consumers = []cluster.Consumer{{
		Queue: orders, Tag: "order-service", Connection: connection, User: "app", PeerHost: "10.0.0.7", Active: true,
		AckRequired: true, Prefetch: cluster.Known[int64](20),
	}}
	s.Connections = []cluster.Connection{{Name: connection, Vhost: "prod", User: "app", ClientName: "storefront"}}
	s.Details = []cluster.QueueDetail{{QueueID: orders, Consumers: s.Consumers}}
	s.ShovelLinks = []cluster.Link{{
		Kind: cluster.ShovelLink, Vhost: "prod", Name: "from-eu", State: cluster.LinkRunning,
		Source:      cluster.LinkEnd{Queue: "outbox"},
		Destination: cluster.LinkEnd{Local: true, Vhost: "prod", Exchange: "gateway"},
	}}
	s.Unroutable = []cluster.Unroutable{{
		Vhost: "prod", Dropped: 27, Exchanges: []cluster.Leak{{Exchange: "shop", Type: "topic", Share: 1}},
		Clients: []cluster.UnroutableClient{{Connection: connection, Name: "storefront", User: "app", PeerHost: "10.0.0.7"}},
	}}
	s.Sort()
	return s
}

func TestGoldenRouting(t *testing.T) {
	s := play(t, withRouting()).see("27 messages a second reach no queue", "storefront")
	s.press("enter").see("likely here", "order.created").golden("exchange")
	s.press("t").see("header").press("tab").typeText("orders.created").press("enter").
		see("reaches no queue", `"order.created"`).golden("route")
	s.command("bindings").see("DESTINATION").golden("bindings")
	s.command("path orders").see("cycle").golden("path")
}

func TestEnterFollowsTheRelations(t *testing.T) {
	s := play(t, withRouting()).command("exchanges").see("shop").press("enter").see("order.created")
	s.press("j", "enter").see("prod/orders").press("enter").see("order-service").press("enter").see("storefront")
	s.press("esc", "esc", "d").see("prod/orders.retry").press("P").see("● orders.retry")
	s.command("exchanges").see("shop").press("/").typeText("default").press("enter", "enter").see("worker-00")
}

func TestAPathFoldsUntilItIsAskedNotTo(t *testing.T) {
	s := play(t, withRouting()).command("path reports").see("12 more", "worker-00", "dlx", "● reports").seeNo("orders")
	s.press("enter").see("worker-19").seeNo("12 more")
	s.command("path legacy").see("● legacy", "dlx leads to no queue")
}

func TestRouteSaysWhy(t *testing.T) {
	s := play(t, withRouting()).resize(200, 30)
	for command, says := range map[string][]string{
		"gateway eu.order":                  {"no queue", "passes it to shop", "No binding of the topic exchange shop"},
		"gateway us":                        {"No binding", "alternate exchange of gateway, gone, does not exist"},
		"shpo k":                            {`no exchange "shpo"`, `nearest name is "shop"`},
		"dlx dead":                          {"no queue", "is internal", "would reach reports"},
		"shards k":                          {"may reach more", "x-consistent-hash"},
		"'' ordres":                         {`no queue "ordres"`, `"orders"`},
		"documents --header pages=3":        {"no queue", "--header pages:=3"},
		"documents --header pages:=3":       {"reaches 1 queue", "legacy documents [pages=3]"},
		"documents --header pages":          {"is no header"},
		"documents --header pages:=3,,":     {"is not JSON"},
		"shop k --header CC=order.x":        {"only a list"},
		`shop k --header 'CC:=["order.x"]'`: {"reaches 1 queue", "events shop [order.*]"},
	} {
		s.command("route " + command + " -p prod").see(says...).press("esc")
	}
}
