//go:build long

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

// A queue that has lost its messages is as empty as one that has processed them.
func TestDRKeepsWhatThePrimaryLost(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		p := newDRPair(t, ownCluster(t, lab.Spec{Version: version}), secondCluster(t, v4), "clock", "deleted")
		for _, queue := range []string{"transient", "persistent"} {
			p.a.declare(queue, "classic", nil)
			p.a.bind(drExchange, "direct", queue, queue)
		}
		p.w.ok("dr", "protect", "--queue-pattern", ".*", "--yes")
		p.startWatcher()
		transient := numberedRange(1, 20)
		for i := range transient {
			transient[i].DeliveryMode = amqp091.Transient
		}
		p.a.publish(drExchange, "transient", transient...)
		p.send(p.a, "persistent", 1, 20)
		p.send(p.a, "deleted", 1, 20)
		p.awaitWatched("clock")
		p.awaitWatched("clock")

		p.a.c.delete(apiPath("queues", p.a.Name, "deleted"))
		p.a.declare("deleted", "quorum", nil)
		p.a.bind(drExchange, "direct", "deleted", "deleted")
		p.a.c.stop(p.a.c.Nodes...)
		p.a.c.start(p.a.c.Nodes...)
		p.a.awaitReady("persistent", 20)
		p.a.consumeAll("persistent")
		p.b.awaitReady("persistent", 0)
		p.awaitStatus(0, "may have lost in a restart or deletion: 2 queues")
		p.awaitWatched("clock")
		p.w.ok(drPromotions["failover"]...)
		for _, queue := range []string{"transient", "deleted"} {
			drRequireNumbers(t, queue, numbersOf(t, p.b.consumeAll(queue)), numbersUpTo(20))
		}
	})
}

// A rollback puts unprocessed messages back as if they had just come.
func TestDRSkipsNothingAfterASwitchoverIsRolledBack(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "clock", "orders")
	p.w.ok("dr", "protect", "--queue-pattern", ".*", "--yes")
	watch := p.startWatcher()
	sent := p.send(p.a, "orders", 1, 30)
	p.awaitWatched("clock")
	p.awaitWatched("clock")
	watch.kill()

	trap := newTrap(t, p.b.c.Nodes[0], http.MethodDelete, "/max-connections")
	w, switchover := p.switchoverThrough(trap)
	trap.await(w.start(switchover...)).kill()
	id, _ := drNewestRun(w)
	w.ok("rollback", id, "--context", "a", "--yes")
	p.startWatcher()
	p.awaitWatched("clock")
	p.awaitWatched("clock")
	p.w.ok(drPromotions["failover"]...)
	drRequireNumbers(t, "orders", numbersOf(t, p.b.consumeAll("orders")), sent)
}

func TestDRKeepsARetryThatComesBackByName(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v3), "clock", "work")
	p.a.declare("retry", "quorum",
		amqp091.Table{"x-message-ttl": 500, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work"})
	p.a.bind(drExchange, "direct", "retry", "retry")
	p.w.ok("dr", "protect", "--queue-pattern", ".*", "--yes")
	p.startWatcher()
	p.send(p.a, "retry", 1, 10)
	p.b.awaitReady("warren.dr.held.retry", 10)
	p.a.awaitReady("work", 10)
	p.a.consumeAll("work")
	p.b.awaitReady("warren.dr.held.retry", 0)

	sent := p.send(p.a, "retry", 11, 20)
	p.a.awaitReady("work", 10)
	p.awaitWatched("clock")
	p.awaitWatched("clock")
	p.w.ok(drPromotions["failover"]...)
	p.b.awaitReady("work", 10)
	drRequireNumbers(t, "work", numbersOf(t, p.b.consumeAll("work")), sent)
}

func TestDRNoticesACopyThatWasTakenAway(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "clock", "purged", "deleted")
	p.w.ok("dr", "protect", "--queue-pattern", ".*", "--yes")
	p.startWatcher()
	ch, queues := p.a.channel(), []string{"purged", "deleted"}
	var held []amqp091.Delivery
	for _, queue := range queues {
		p.send(p.a, queue, 1, 200)
		held = append(held, drGet(t, ch, queue))
		p.a.consumeAll(queue)
	}
	p.awaitWatched("clock")
	p.b.c.delete(apiPath("queues", p.b.Name, "purged", "contents"))
	p.b.c.delete(apiPath("queues", p.b.Name, "deleted"))
	for _, queue := range queues { // these make up the count
		p.send(p.a, queue, 201, 210)
		p.a.consumeAll(queue)
	}
	p.awaitStatus(3, "were purged, deleted or have expired on b: 2 queues")
	for _, d := range held {
		noError(t, d.Ack(false))
	}
	p.awaitStatus(0)
}

// The statistics, which alone have a queue's bytes, show it empty for some seconds after it was filled.
func TestDRFillsAQueueOnlyToItsByteLimit(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), incidentCluster(t, v4), "heavy")
	p.a.setPolicy("heavy", "^heavy$", object{"max-length-bytes": 30})
	p.w.ok("dr", "protect", "--queue-pattern", ".*", "--yes")
	sent := p.send(p.a, "heavy", 101, 130)
	p.b.awaitReady("heavy", 30)
	drRequireNumbers(t, "heavy", p.consumeOnceFull(p.w.start(drPromotions["failover"]...), "heavy"), sent)
}

func TestDRReplaysIntoALimitedQueue(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		arguments amqp091.Table
		policy    object
	}{
		"policy":    {policy: object{"max-length": 10}},
		"drop-head": {arguments: amqp091.Table{"x-max-length": 10}},
		"reject":    {arguments: amqp091.Table{"x-max-length": 10, "x-overflow": "reject-publish"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "clock")
			p.a.declare("limited", "quorum", test.arguments)
			if p.a.bind(drExchange, "direct", "limited", "limited"); test.policy != nil {
				p.a.setPolicy("limited", "^limited$", test.policy)
			}
			p.w.ok("dr", "protect", "--queue-pattern", ".*", "--yes")
			watch := p.startWatcher()
			for first := 1; first < 15; first += 5 {
				p.send(p.a, "limited", first, first+4)
				p.a.consumeAll("limited")
			}
			p.awaitSettled(drProcessed, 15)
			watch.kill()
			p.send(p.a, "limited", 16, 23)
			drAwaitMessages(p.b, 23)

			got := p.consumeOnceFull(p.w.start(append(drPromotions["failover"], "--replay-all")...), "limited")
			drRequireNumbers(t, "the first", got[:min(len(got), 10)], numbersUpTo(10))
			drRequireNumbers(t, "all", slices.Sorted(slices.Values(got)), numbersUpTo(23))
		})
	}
}

// The queue is full, so a copy's own TTL ends while it waits in the held queue that only the failover has made.
func TestDRDeadLettersACopyThatExpiresWhileItWaits(t *testing.T) {
	t.Parallel()
	const ms = 15_000
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "limited")
	p.a.declare("due", "quorum", nil)
	p.a.bind("expired", "fanout", "due", "")
	p.a.setPolicy("limited", "^limited$", object{"max-length": 10, "dead-letter-exchange": "expired"})
	p.w.ok("dr", "protect", "--queue-pattern", ".*", "--yes")
	p.send(p.a, "limited", 1, 10)
	p.a.consumeAll("limited")
	brief := numbered(11)
	brief.Expiration = fmt.Sprint(ms)
	p.a.publish(drExchange, "limited", brief)
	p.b.awaitReady("limited", 11)
	p.a.consumeAll("limited")

	failover := p.w.start(drPromotions["failover"]...)
	p.b.awaitReady("warren.dr.catch.copy", 1)
	drRequireNumbers(t, "limited", p.consumeOnceFull(failover, "limited"), numbersUpTo(11))
}

// The watcher starts late, on a copy in which the processed messages are not the first that are served.
func TestDRFindsTheProcessedBehindOthers(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "clock", "urgent", "bounded", "strayed")
	p.w.ok("dr", "protect", "--queue-pattern", ".*", "--max-length", "60", "--yes")
	p.b.fill("strayed", 5)
	for _, queue := range []string{"urgent", "bounded", "strayed"} {
		p.send(p.a, queue, 1, 40)
	}
	p.b.awaitReady("strayed", 45)
	p.startWatcher()
	p.awaitWatched("clock")

	urgent := numberedRange(41, 50)
	for i := range urgent {
		urgent[i].Priority = 9
	}
	p.a.publish(drExchange, "urgent", urgent...)
	p.send(p.a, "bounded", 41, 90) // the bound drops 30 of the 40 that were counted
	p.a.consumeAll("strayed")
	ch := p.a.channel()
	for range 50 {
		if d := drGet(t, ch, "urgent"); d.Priority == 0 {
			noError(t, d.Ack(false))
		}
	}
	for range 40 {
		noError(t, drGet(t, ch, "bounded").Ack(false))
	}
	p.b.awaitReady("urgent", 10)
	p.b.awaitReady("bounded", 50)
	p.awaitWatched("clock")
	p.awaitStatus(0, "that no link brought")

	p.w.ok(drPromotions["failover"]...)
	drRequireNumbers(t, "urgent", slices.Sorted(slices.Values(numbersOf(t, p.b.consumeAll("urgent")))),
		numbersUpTo(50)[40:])
	drRequireNumbers(t, "bounded", numbersOf(t, p.b.consumeAll("bounded")), numbersUpTo(90)[40:])
	drRequireNumbers(t, "strayed", numbersOf(t, p.b.consumeAll("strayed")), append(numbersUpTo(5), numbersUpTo(40)...))
}
