package e2e

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

// drPromotions are the two ways in which a standby takes over from a primary that works.
var drPromotions = map[string][]string{
	"switchover": {"dr", "switchover", "--yes"},
	"failover":   {"dr", "failover", "--yes", "--accept", "primary-healthy"},
}

// drAwaitMessages waits until some queues of a vhost, whatever their names, hold this many ready messages between them.
func drAwaitMessages(v *testVhost, want int) {
	v.c.t.Helper()
	eventually(v.c.t, fmt.Sprintf("%s to hold %d messages", v.c.Name, want), func() error {
		got := 0
		for name := range v.queues() {
			got += v.depth(name)
		}
		if got != want {
			return fmt.Errorf("it has %d", got)
		}
		return nil
	})
}

// drAwaitExpiry returns once a queue that is unused from now on, and expires after ms, has gone.
func drAwaitExpiry(v *testVhost, ms int) {
	v.c.t.Helper()
	v.declare("clock", "classic", amqp091.Table{"x-expires": ms})
	eventually(v.c.t, "a queue to expire", func() error {
		if _, exists := v.queues()["clock"]; exists {
			return fmt.Errorf("it is still there")
		}
		return nil
	})
}

func TestDRKeepsRoutingKeys(t *testing.T) {
	t.Parallel()
	for name, promote := range drPromotions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newDRPair(t, sharedCluster(t, v3), secondCluster(t, v4))
			p.a.declare("work", "quorum", nil)
			p.a.bind("due", "direct", "work", "job")
			p.a.declare("retry", "quorum", amqp091.Table{"x-message-ttl": 3_600_000, "x-dead-letter-exchange": "due"})
			p.a.bind(drExchange, "direct", "retry", "job")
			p.w.ok("dr", "protect", "work", "retry", "--yes")
			sent := p.send(p.a, "job", 1, 50)
			drAwaitMessages(p.b, 50)

			var result aidAccount
			done := p.w.ok(append(slices.Clip(promote), "--json")...)
			p.b.aidReject("retry", aidEveryOne) // as its TTL would
			p.b.awaitReady("work", 50)
			drRequireNumbers(t, "the work queue", numbersOf(t, p.b.consumeAll("work")), sent)
			if done.decode(&result); result.Account.Arrived < 50 || result.Account.Missing > 0 {
				t.Fatalf("the account is %+v in %s", result.Account, done)
			}
		})
	}
}

func TestDRDeliversACopiedMessageOnce(t *testing.T) {
	t.Parallel()
	for name, promote := range drPromotions {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v3), "orders", "audit")
			p.w.ok("dr", "protect", "orders", "audit", "--yes")
			m := numbered(1)
			m.Headers = amqp091.Table{"CC": []any{"audit"}}
			p.a.publish(drExchange, "orders", m)
			for queue, last := range map[string]int{"orders": 2, "audit": 3} {
				p.send(p.a, queue, last, last)
				p.a.awaitDepth("warren.dr.tap."+queue, 0)
			}
			drAwaitMessages(p.b, 4)

			p.w.ok(promote...)
			for queue, last := range map[string]int{"orders": 2, "audit": 3} {
				got := p.b.consumeAll(queue)
				drRequireNumbers(t, queue, numbersOf(t, got), []int{1, last})
				if got[0].RoutingKey != "orders" || !reflect.DeepEqual(got[0].Headers["CC"], m.Headers["CC"]) {
					t.Errorf("in %s it has the key %q and the headers %v", queue, got[0].RoutingKey, got[0].Headers)
				}
			}
		})
	}
}

// The link takes each message before it is due, so the standby has the only one.
func TestDRStandbyOutlastsExpiry(t *testing.T) {
	t.Parallel()
	const ms = 4000
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "unused")
	p.a.declare("work", "quorum", nil)
	p.a.bind("due", "direct", "work", "queue-ttl")
	p.a.bind("due", "direct", "work", "own-ttl")
	p.a.declare("queue-ttl", "quorum", amqp091.Table{"x-message-ttl": ms, "x-dead-letter-exchange": "due"})
	p.a.declare("own-ttl", "quorum", nil)
	p.a.setPolicy("own-ttl", "^own-ttl$", object{"dead-letter-exchange": "due"})
	p.w.ok("dr", "protect", "--queue-pattern", ".*", "--mode", "move", "--yes")
	p.a.setPolicy("unused", "^unused$", object{"expires": ms})
	p.w.ok("dr", "protect", "--yes")

	kept := p.send(p.a, "unused", 1, 10)
	p.a.publish("", "queue-ttl", numberedRange(1, 10)...)
	expiring := numberedRange(11, 20)
	for i := range expiring {
		expiring[i].Expiration = fmt.Sprint(ms)
	}
	p.a.publish("", "own-ttl", expiring...)
	drAwaitMessages(p.b, 30)
	drAwaitExpiry(p.b, 2*ms)
	if p.b.depth("work") > 0 {
		t.Error("the standby has dead-lettered messages before its promotion")
	}

	// The promoted queue would otherwise expire before this test reads it.
	p.b.c.delete(apiPath("policies", p.b.Name, "unused"))
	p.a.c.delete(apiPath("policies", p.a.Name, "unused"))
	p.w.ok("dr", "protect", "--yes")
	p.w.ok(drPromotions["failover"]...)
	drRequireNumbers(t, "the unused queue", numbersOf(t, p.b.consumeAll("unused")), kept)
	p.b.awaitReady("work", 20)
	drRequireNumbers(t, "the work queue",
		slices.Sorted(slices.Values(numbersOf(t, p.b.consumeAll("work")))), numbersUpTo(20))
}

// typedBindings has, for each kind of argument that the management API shows without its type,
// the value of a binding and of a header that it matches.
var typedBindings = map[string][2]any{
	"void":    {nil, "any"},
	"decimal": {amqp091.Decimal{Scale: 2, Value: 314}, amqp091.Decimal{Scale: 2, Value: 314}},
	"array":   {[]any{"a", int32(1)}, []any{"a", int32(1)}},
	"bytes":   {"\xff\xfe", "\xff\xfe"},
}

func bindTyped(v *testVhost, exchange, queue string) {
	v.c.t.Helper()
	v.withChannel(func(ch *amqp091.Channel) error {
		noError(v.c.t, ch.ExchangeDeclare(exchange, "headers", true, false, false, false, nil))
		for name, values := range typedBindings {
			noError(v.c.t, ch.QueueBind(queue, "", exchange, false, amqp091.Table{"x-match": "all", name: values[0]}))
		}
		return nil
	})
}

// publishTyped sends one message for each of typedBindings, numbered from first.
func publishTyped(v *testVhost, exchange string, first int) {
	v.c.t.Helper()
	for name, values := range typedBindings {
		m := numbered(first)
		m.Headers, first = amqp091.Table{name: values[1]}, first+1
		v.publish(exchange, "", m)
	}
}

func TestDRCopiesBindingsExactly(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v3), secondCluster(t, v4))
	p.a.declare("typed", "quorum", nil)
	bindTyped(p.a, "by-header", "typed")
	p.w.ok("dr", "protect", "typed", "--yes")
	publishTyped(p.a, "by-header", 1)
	p.b.awaitReady("typed", 4)
	p.w.ok("dr", "protect", "--yes").requireOutput("Nothing to do")

	p.a.declare("nested", "quorum", nil)
	p.a.withChannel(func(ch *amqp091.Channel) error {
		return ch.QueueBind("nested", "", "by-header", false, amqp091.Table{"table": amqp091.Table{"a": 1, "b": 2}})
	})
	p.w.run("dr", "protect", "nested", "--yes", "--json").requireExit(3).requireOutput("binding-arguments")

	p.w.ok(drPromotions["failover"]...)
	publishTyped(p.b, "by-header", 5)
	drRequireNumbers(t, "on the promoted cluster", numbersOf(t, p.b.consumeAll("typed")), numbersUpTo(8))
}

func TestDRKeepsEachKeyOfARingInItsQueue(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, mixedCluster(t, v4), secondMixedCluster(t, v4))
	p.a.declareRing("quorum")
	want := p.a.ringShares()
	// Other tests speak other protocols to these clusters.
	protect := []string{"dr", "protect", "--mode", "move", "--yes", "--accept", "other-protocols", "--queue-pattern"}
	blind := newWarren(t).with("--primary", p.a.c.url(), "--standby", p.b.c.url(), "--vhost", p.a.Name)
	blind.run(append(protect, ".*")...).requireExit(3).requireOutput("Keys would change queue", "node_command")
	p.w.run(append(protect, "^[abc]$")...).requireExit(3).requireOutput("without d")
	p.w.ok(append(protect, ".*")...)
	p.w.ok(drPromotions["failover"]...)
	if got := p.b.ringShares(); !reflect.DeepEqual(got, want) {
		t.Fatalf("the keys went to %v, and now go to %v", want, got)
	}
}

// To import a cluster's definitions is to get its id and its name.
func TestDRTellsClustersWithOneIdentityApart(t *testing.T) {
	t.Parallel()
	a, b := sharedCluster(t, v4), ownCluster(t, lab.Spec{Version: v4})
	var identity struct{ Name, Value string }
	a.get(apiPath("global-parameters", "internal_cluster_id"), &identity)
	b.put(apiPath("global-parameters", "internal_cluster_id"), object{"value": identity.Value})
	a.get("cluster-name", &identity)
	b.put("cluster-name", object{"name": identity.Name})
	p := newDRPair(t, a, b, "orders")
	alias := strings.Replace(a.url(), "127.0.0.1", "localhost", 1)
	p.bare.run("dr", "protect", "orders", "--primary", "a", "--standby", alias, "--vhost", p.a.Name, "--yes").
		requireExit(3).requireOutput("are one cluster")

	p.w.ok("dr", "protect", "orders", "--yes")
	sent := p.send(p.a, "orders", 1, 20)
	p.awaitStatus(0, "b could take over")
	p.w.ok("dr", "switchover", "--yes")
	p.requireServing(p.b, p.a)
	p.w.ok("dr", "failback", "--yes")
	p.awaitMissing(map[string]int{"orders": 20}, "missing-backlog")
	drRequireNumbers(t, "on the promoted cluster", numbersOf(t, p.b.consumeAll("orders")), sent)
}
