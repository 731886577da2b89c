//go:build long

package e2e

import (
	"net/http"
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
