package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

// drLeftovers are the queues, exchanges and policies of a vhost whose names start with prefix.
func drLeftovers(v *testVhost, prefix string) (names []string) {
	for _, kind := range []string{"queues", "exchanges", "policies"} {
		var rows []struct{ Name string }
		v.c.get(apiPath(kind, v.Name), &rows)
		for _, row := range rows {
			if strings.HasPrefix(row.Name, prefix) {
				names = append(names, row.Name)
			}
		}
	}
	return names
}

func TestDRClean(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "orders", "idle")
	p.a.setPolicy("limits", ".*", object{"max-length": 500_000})
	p.w.ok("dr", "protect", "orders", "idle", "--yes")
	backlog := p.send(p.a, "orders", 1, 10)
	p.b.awaitReady("orders", 10)
	p.w.ok("dr", "switchover", "--yes")
	p.w.ok("dr", "failback", "--yes")
	backlog = append(backlog, p.send(p.b, "orders", 11, 15)...)
	p.a.awaitReady("orders", 5)
	p.w.ok("dr", "switchover", "--yes")
	p.w.ok("dr", "clean", "--dry-run")
	if copies := append(drLeftovers(p.a, "warren.dr.copy."), drLeftovers(p.b, "warren.dr.copy.")...); len(copies) != 2 {
		t.Fatalf("want one copy of orders on each cluster, got %v", copies)
	}
	p.w.run("dr", "clean", "orders", "--yes").requireExit(2)
	p.w.ok("dr", "clean", "--yes").requireOutput("15 discarded")
	p.w.ok("dr", "clean", "--yes").requireOutput("Nothing to do")
	if left := append(drLeftovers(p.a, "warren."), drLeftovers(p.b, "warren.")...); len(left) > 0 {
		t.Fatalf("left behind: %v", left)
	}

	// The backlog is older than the taps, so after a failover the old primary has its only copy.
	p.w.ok("dr", "failback", "--yes")
	p.w.ok("dr", "failover", "--yes", "--accept", "primary-healthy")
	p.w.ok("dr", "failback", "--yes")
	stale := drLeftovers(p.a, "warren.dr.stale.")
	lost := newProxy(t, p.b.c.Nodes[0].URL())
	lost.cut()
	alone := newWarren(t).with("--primary", lost.URL, "--standby", p.a.c.url(), "--vhost", p.a.Name, "--yes")
	alone.ok("dr", "clean").requireOutput("does not answer", "Kept", "default exchange")
	alone.run("dr", "clean", "--queue-pattern", ".").requireExit(3).requireOutput("only-copy")
	if len(stale) != 1 || p.a.depth(stale[0]) != len(backlog) {
		t.Fatalf("the old primary's backlog is not whole in %v", stale)
	}
	alone.ok("dr", "clean", stale[0], "--accept", "only-copy").requireOutput("15 discarded")
	if left := append(drLeftovers(p.a, "warren.dr.stale."), drLeftovers(p.a, "warren.shelter.")...); len(left) > 0 {
		t.Fatalf("left behind: %v", left)
	}
	sent := p.send(p.b, "orders", 16, 20)
	p.a.awaitReady("orders", len(sent))
}

func TestDRMessageThatIsTooLargeForTheStandby(t *testing.T) {
	t.Parallel()
	// A shovel that is deleted amid a large message can keep its cluster from changing any other for a minute.
	p := newDRPair(t, sharedCluster(t, v3), ownCluster(t, lab.Spec{Version: v4}), "orders")
	p.w.ok("dr", "protect", "orders", "--yes").requireOutput("a takes messages of up to 128 MiB, and b only 16 MiB.")
	large := amqp091.Publishing{Body: make([]byte, 17<<20), DeliveryMode: amqp091.Persistent}
	p.a.publish(drExchange, "orders", large)
	others := p.send(p.a, "orders", 1, 20)
	p.awaitStatus(3, "probably one that is too large for b")
	w := newWarren(t).with("--primary", p.a.c.url(), "--standby", p.b.c.url(), "--vhost", p.a.Name, "--yes")
	// At each attempt the link runs for a moment, and then there is nothing to repair.
	eventually(t, "the repair to find the link down", func() error {
		if repair := w.ok("dr", "protect"); len(drLeftovers(p.a, "warren.dr.undelivered.")) == 0 {
			return fmt.Errorf("%s", repair)
		}
		return nil
	})
	p.b.awaitReady("orders", len(others))
	drRequireNumbers(t, "the copy", numbersOf(t, p.b.consumeAll("orders")), others)
	p.awaitStatus(3, "Too large for b, which lacks them")

	w.run("dr", "switchover").requireOutput("A larger one stays on", "parked")
	p.requireServing(p.b, p.a)
	drRequireNumbers(t, "after the switchover", numbersOf(t, p.b.consumeAll("orders")), others)
	for _, queue := range append(drLeftovers(p.a, "warren.dr.undelivered."), "warren.parked.orders") {
		if kept := p.a.consumeAll(queue); len(kept) != 1 || len(kept[0].Body) != len(large.Body) {
			t.Errorf("%s has %d messages, and should have the large one", queue, len(kept))
		}
	}
}

func TestDRLinkThatIsHeldUp(t *testing.T) {
	t.Parallel()
	drHoldLinkUp(t, v4)
}

// drHoldLinkUp blocks a link with an alarm, and then keeps the standby from stopping it at a failover.
func drHoldLinkUp(t *testing.T, standby string) {
	p := newDRPair(t, sharedCluster(t, v4), ownCluster(t, lab.Spec{Version: standby}), "orders")
	const tap = "warren.dr.tap.orders"
	management := newProxy(t, p.a.c.Nodes[0].URL())
	p.w = newWarren(t).with("--primary", management.URL, "--standby", p.b.c.url(), "--vhost", p.a.Name)
	p.w.ok("dr", "protect", "orders", "--yes")
	p.b.c.eval("rabbit_disk_monitor:set_disk_free_limit(1 bsl 60).")
	var sent []int
	state, shown := "blocked", "✕ blocked by an alarm"
	if standby == v3 { // its direct connections do not heed alarms
		state, shown = "running", "An alarm keeps"
	}
	eventually(t, "the alarm to show", func() error {
		sent = append(sent, p.send(p.a, "orders", len(sent)+1, len(sent)+1)...)
		if status := p.w.run("dr", "status"); !strings.Contains(status.Stdout, shown) || status.Code != 3 {
			return fmt.Errorf("%s", status)
		}
		return nil
	})
	management.cut()
	p.w.run("dr", "failover", "--yes").requireExit(3).requireOutput("still can", state+", from")

	// A node stops a shovel under this lock, so one that hangs on its source keeps all the others running.
	p.b.c.eval("rabbit_disk_monitor:set_disk_free_limit(1000), Eval = self(), " +
		"spawn(fun() -> Eval ! global:set_lock({dynamic_shovel, hanging}), timer:sleep(infinity) end), " +
		"receive true -> ok end.")
	p.b.awaitReady("orders", len(sent))
	p.a.awaitDepth(tap, 0)
	p.w.ok("dr", "failover", "--yes", "--accept", "link-alive").requireOutput("not yet seen to stop 1 deleted link")
	if !p.admits(p.b) || len(drShovels(p.b)) > 0 || p.a.counts(tap).Consumers != 1 {
		t.Fatalf("want the standby open, and a link that runs without a definition; the tap has %+v", p.a.counts(tap))
	}
	late := p.send(p.a, "orders", 1001, 1020)
	eventually(t, "the link to fail, and give back what it took", func() error {
		if q := p.a.counts(tap); q.Consumers > 0 || q.Messages != len(late) {
			return fmt.Errorf("the tap has %+v", q)
		}
		return nil
	})
	drRequireNumbers(t, "on the promoted cluster", numbersOf(t, p.b.consumeAll("orders")), sent)
	drRequireNumbers(t, "in the tap", slices.Sorted(slices.Values(numbersOf(t, p.a.consumeAll(tap)))), late)
}
