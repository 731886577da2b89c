//go:build long

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

func TestMigrateRollsBackFromAnyWrite(t *testing.T) {
	t.Parallel()
	for writes := 1; writes <= 34; writes += 3 {
		t.Run(fmt.Sprint(writes), func(t *testing.T) {
			t.Parallel()
			c := sharedCluster(t, v3)
			v := migrateShop(c.newVhost())
			v.bind("shop", "topic", "orders", "#.new")
			backlog := migrateBacklog(v, 200)
			publisher := startPublisher(t, v.amqpURLs(), "shop", "order.new")
			newMigrateTripwire(t, c).killAfterWrites(t, writes, migrateInPlaceCommand("queue", v)...)

			c.warren().ok(migrateInPlaceCommand("rollback", v)...)
			migrateRequireQueue(v, "orders", "classic")
			migrateRequireBindings(v, "shop #.new orders", "shop order.* orders")
			migrateRequireOnce(t, slices.Concat(backlog, publisher.stop()), v.consumeAll("orders"))
		})
	}
}

func TestMigrateFrom310(t *testing.T) {
	t.Parallel()
	blue := ownCluster(t, lab.Spec{Version: "3.10.8", Size: 1})
	migrateToQueue(t, blue)
	migrateInPlace(t, blue)
	newMigrateSides(blue.newVhost(), blue.vhostNamed(uniqueName("new"))).forward(t)
	old := blue.newVhost()
	newMigrateSides(old, sharedCluster(t, v4).vhostNamed(old.Name)).back(t)
	migrateWholeCluster(t, blue)
}

// The lab's brokers update their statistics each second. By default they trail by five.
func TestMigrateWithTheDefaultStatisticsInterval(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := ownCluster(t, lab.Spec{Version: version, StatsInterval: 5 * time.Second})
		migrateToQueue(t, c)
		migrateInPlace(t, c)
		newMigrateSides(c.newVhost(), c.vhostNamed(uniqueName("new"))).forward(t)
		newMigrateSides(c.newVhost(), c.vhostNamed(uniqueName("new"))).back(t)
	})
}

func TestMigrateWholeCluster(t *testing.T) {
	t.Parallel()
	migrateWholeCluster(t, ownCluster(t, lab.Spec{Version: v3, Size: 1}))
}

// migrateWholeCluster moves every vhost of a cluster of the test's own to a new one.
func migrateWholeCluster(t *testing.T, blue *testCluster) {
	t.Helper()
	green := ownCluster(t, lab.Spec{Version: v4, Size: 1})
	shop, other := migrateShop(blue.newVhost()), blue.newVhostNamed(uniqueName("a/b c"))
	other.declare("plain", "classic", nil)
	other.declare("replicated", "quorum", amqp091.Table{"x-delivery-limit": 7})
	backlog, plain, replicated := migrateBacklog(shop, 500), other.fill("plain", 10), other.fill("replicated", 10)
	blue.put(apiPath("global-parameters", "team"), object{"value": "payments"})
	blue.put(apiPath("parameters", "shovel", other.Name, "link"), object{"value": object{
		"src-uri": "amqp://", "src-queue": "from", "dest-uri": "amqp://", "dest-queue": "to",
	}})
	var before, after struct{ Name string }
	green.get("cluster-name", &before)

	w := blue.warren()
	w.addContext("green", green)
	w.run("migrate", "cluster", "--to", "green", "--yes").requireExit(3).
		requireOutput("Shovels and federation are not copied")
	blue.delete(apiPath("parameters", "shovel", other.Name, "link"))
	w.ok("migrate", "cluster", "--to", "green", "--wait", "2m", "--yes")

	var parameters, links []struct{ Name string }
	green.get("global-parameters", &parameters)
	green.get("parameters/shovel", &links)
	green.get("cluster-name", &after)
	records := slices.ContainsFunc(parameters,
		func(p struct{ Name string }) bool { return strings.HasPrefix(p.Name, "warren.") })
	if records || !green.exists(apiPath("global-parameters", "team")) || len(links) > 0 || before != after {
		t.Fatalf("the new cluster has %v and %v, and the name %v", parameters, links, after)
	}
	w.ok("migrate", "retire", "cluster", "--retention", "0s", "--yes")
	var vhosts []struct{ Name string }
	if blue.get("vhosts", &vhosts); len(vhosts) > 0 {
		t.Fatalf("the old cluster still has %v", vhosts)
	}

	newShop, newOther := green.vhostNamed(shop.Name), green.vhostNamed(other.Name)
	migrateRequireQueue(newShop, "orders", "quorum")
	if kind := newOther.queue("plain").Type; kind != "classic" {
		t.Errorf("a queue that was not mirrored became %s", kind)
	}
	migrateRequireOnce(t, backlog, newShop.consumeAll("orders"))
	migrateRequireOnce(t, plain, newOther.consumeAll("plain"))
	migrateRequireOnce(t, replicated, newOther.consumeAll("replicated"))
}

func TestMigrateInPlaceKilledAfterEveryWrite(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v := migrateShop(c.newVhost())
	v.bind("shop", "topic", "orders", "#.new") // a second way for every message
	backlog := migrateBacklog(v, 200)
	publisher := startPublisher(t, v.amqpURLs(), "shop", "order.new")

	if kills := newMigrateTripwire(t, c).killAfterWrites(t, 200, migrateInPlaceCommand("queue", v)...); kills < 30 ||
		kills == 200 {
		t.Fatalf("warren was killed %d times", kills)
	}
	migrateRequireQueue(v, "orders", "quorum")
	migrateRequireBindings(v, "shop #.new orders", "shop order.* orders")
	if queues := v.queues(); len(queues) != 1 {
		t.Fatalf("the holding queue was left behind: %v", queues)
	}
	migrateRequireOnce(t, slices.Concat(backlog, publisher.stop()), v.consumeAll("orders"))
}
