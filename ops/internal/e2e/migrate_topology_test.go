package e2e

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

// oldAndNewVhost are a vhost, and the one that it will be migrated to.
func oldAndNewVhost(c *testCluster) (old, next *testVhost) {
	old, next = c.newVhost(), c.vhostNamed(uniqueName("new"))
	migrateForget(old)
	return old, next
}

func inPlaceArgs(v *testVhost, queue string) []string {
	migrateForget(v)
	return []string{"migrate", "queue", queue, "-p", v.Name, "--in-place", "--idle", "1s", "--yes"}
}

// finishMigration repeats a command for as long as the statistics show clients that have left.
func (w *testWarren) finishMigration(args ...string) (result warrenResult) {
	w.t.Helper()
	eventually(w.t, "the migration", func() error {
		if result = w.run(args...); result.Code == 3 {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
	return result.requireExit(0)
}

func TestMigrateVhostKeepsAnOfflineMQTTSession(t *testing.T) {
	t.Parallel()
	old, next := oldAndNewVhost(mixedCluster(t, v3))
	w, session := old.c.warren(), "mqtt-subscription-deviceqos1"
	device := old.connectMQTT3("device")
	device.subscribe("plant/#")
	device.disconnect()
	sensor, topics := old.connectMQTT3("sensor"), []string{"plant/1", "plant/2", "plant/3"}
	for _, topic := range topics {
		sensor.publish(topic, "1", true)
	}
	sensor.disconnect()

	w.run("audit", "-p", old.Name, "--json").requireOutput("A queue of the MQTT plugin stays classic")
	w.run("migrate", "queue", session, "-p", old.Name, "--in-place", "--yes").requireExit(3).
		requireOutput("the MQTT plugin's")
	// Other tests speak MQTT 5 to this cluster.
	begin := []string{"migrate", "vhost", old.Name, next.Name, "--accept", "other-protocols", "--yes"}
	w.ok(append(begin, "--dry-run")...).requireOutput("Retained MQTT messages")
	w.finishMigration(begin...)
	var got []string
	for _, m := range next.connectMQTT3("device").receive(3) {
		got = append(got, m.Topic())
	}
	if kind := next.queue(session).Type; !slices.Equal(got, topics) || kind != "classic" {
		t.Errorf("the device got %v from a %s queue", got, kind)
	}
}

func TestMigrateInPlaceLetsDelayedMessagesComeDue(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	v.declare("work", "classic", nil)
	v.declare("delay", "classic", amqp091.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work"})
	v.bind("later", "direct", "delay", "job")
	run, pace, sent := v.c.warren().start(inPlaceArgs(v, "delay")...), time.NewTicker(20*time.Millisecond), 0
	defer pace.Stop()
	for ; !run.exited(); <-pace.C {
		sent++
		m := numbered(sent)
		m.Expiration = "200"
		v.publish("later", "job", m)
	}
	run.wait().requireExit(0)
	v.awaitReady("work", sent)
}

func TestMigrateCopiesTypedBindings(t *testing.T) {
	t.Parallel()
	old, next := oldAndNewVhost(sharedCluster(t, v3))
	w := old.c.warren()
	for _, queue := range []string{"converted", "copied"} {
		old.declare(queue, "classic", nil)
		bindTyped(old, "by-header", queue)
	}
	w.ok(inPlaceArgs(old, "converted")...)
	publishTyped(old, "by-header", 1)
	old.aidRequireHolds("converted", 1, 2, 3, 4)

	w.finishMigration("migrate", "vhost", old.Name, next.Name, "--yes")
	publishTyped(next, "by-header", 5)
	next.aidRequireHolds("copied", numbersUpTo(8)...)
}

// ringQueues are out of alphabetical order, so that binding them again as listed would move keys.
var ringQueues = []string{"d", "b", "a", "c"}

func (v *testVhost) declareRing(kind string) {
	for _, queue := range ringQueues {
		v.declare(queue, kind, nil)
		v.bind("ring", "x-consistent-hash", queue, "3")
	}
}

// ringShares publishes 40 keys to the ring and says which queue got which.
func (v *testVhost) ringShares() map[string][]int {
	for n := 1; n <= 40; n++ {
		v.publish("ring", fmt.Sprint("key-", n), numbered(n))
	}
	got := map[string][]int{}
	for _, queue := range ringQueues {
		got[queue] = numbersOf(v.c.t, v.consumeAll(queue))
	}
	return got
}

func TestMigrateKeepsEachKeyOfARingInItsQueue(t *testing.T) {
	t.Parallel()
	old, next := oldAndNewVhost(mixedCluster(t, v4))
	old.declareRing("classic")
	want, blind, w := old.ringShares(), old.c.warren(), old.c.warren().withNodeCommand()
	for _, route := range []struct {
		command []string
		ends    *testVhost
	}{{inPlaceArgs(old, "b"), old}, {[]string{"migrate", "vhost", old.Name, next.Name, "--yes"}, next}} {
		blind.run(route.command...).requireExit(3).requireOutput("hash-ring")
		w.finishMigration(route.command...)
		if got := route.ends.ringShares(); !reflect.DeepEqual(got, want) {
			t.Fatalf("%v: the keys went to %v, and now go to %v", route.command, want, got)
		}
	}
}

func TestMigrateToQueueLeavesTrafficWithItsOnlyReader(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	migrateForget(v)
	v.declare("orders", "classic", amqp091.Table{"x-max-length": 20, "x-expires": 3000})
	v.bind("in", "direct", "orders", "job")
	before := migrateConsume(v, "orders", "old release")
	w, begin := v.c.warren(), []string{"migrate", "queue", "orders", "-p", v.Name, "--to-queue", "orders.v2", "--yes"}
	w.run(begin...).requireExit(3)
	for n := 1; n <= 100; n++ {
		v.publish("in", "job", numbered(n))
		v.awaitReady("orders", 0)
	}
	drAwaitExpiry(v, 3000)
	v.publish("in", "job", numbered(101))
	v.awaitReady("orders", 0)

	v.declare("orders.v2", "quorum", amqp091.Table{"x-max-length": 20, "x-expires": 3000})
	after := migrateConsume(v, "orders.v2", "new release")
	w.run(begin...).requireExit(3)
	v.publish("in", "job", numbered(102))
	v.awaitReady("orders.v2", 0)
	requireEqual(t, "what the old release got", numbersOf(t, before.stop()), numbersUpTo(101))
	requireEqual(t, "what the new release got", numbersOf(t, after.stop()), []int{102})
}

func TestMigrateCarriesOverWhatIsAddedMeanwhile(t *testing.T) {
	t.Parallel()
	old, next := oldAndNewVhost(sharedCluster(t, v4))
	migrateShop(old)
	w, begin := old.c.warren(), []string{"migrate", "vhost", old.Name, next.Name, "--yes"}
	retire := []string{"migrate", "retire", "vhost", old.Name, "--retention", "0s", "--yes"}
	w.finishMigration(begin...)
	buildLate(old, "orders")
	eventually(t, "retiring to be refused", func() error {
		return aidSays(w.run(retire...).requireExit(3).String(), "sides-differ", "late")
	})

	w.finishMigration(begin...)
	w.finishMigration(retire...)
	next.publish("late", "late", numbered(1))
	next.aidRequireHolds("late", 1)
	next.aidRequireHolds("orders", 1)
}

func TestMigrateClusterToOneThatImportedItsDefinitions(t *testing.T) {
	t.Parallel()
	old, green := migrateShop(sharedCluster(t, v4).newVhost()), ownCluster(t, lab.Spec{Version: v4})
	migrateForget(old)
	var id struct{ Value string }
	old.c.get(apiPath("global-parameters", "internal_cluster_id"), &id)
	green.put(apiPath("global-parameters", "internal_cluster_id"), object{"value": id.Value})
	sent := old.fill("orders", 20)
	old.c.warren().finishMigration("migrate", "cluster", "-p", old.Name, "--to", green.url(), "--yes")
	green.vhostNamed(old.Name).aidRequireHolds("orders", sent...)
}

func TestMigrateVhostLeavesTransientObjectsToTheirClients(t *testing.T) {
	t.Parallel()
	old, next := oldAndNewVhost(sharedCluster(t, v3))
	declare := func(v *testVhost, durable bool, args amqp091.Table) {
		v.withChannel(func(ch *amqp091.Channel) error {
			noError(t, ch.ExchangeDeclare("nova", "topic", durable, false, false, false, nil))
			_, err := ch.QueueDeclare("conductor", durable, false, false, false, args)
			noError(t, err)
			return ch.QueueBind("conductor", "conductor", "nova", false, nil)
		})
	}
	declare(old, false, nil)
	sent := old.fill("conductor", 5)
	w, begin := old.c.warren(), []string{"migrate", "vhost", old.Name, next.Name, "--accept", "audit-Q1", "--yes"}
	w.run(begin...)
	declare(next, true, amqp091.Table{"x-queue-type": "quorum"})
	w.finishMigration(begin...)
	next.aidRequireHolds("conductor", sent...)
}

func TestMigrateVhostCopiesATransientQueueThatTakesDeadLetters(t *testing.T) {
	t.Parallel()
	old, next := oldAndNewVhost(sharedCluster(t, v3))
	old.withChannel(func(ch *amqp091.Channel) error {
		noError(t, ch.ExchangeDeclare("due", "direct", false, false, false, false, nil))
		_, err := ch.QueueDeclare("work", false, false, false, false, nil)
		noError(t, err)
		return ch.QueueBind("work", "job", "due", false, nil)
	})
	old.declare("retry", "classic", amqp091.Table{"x-dead-letter-exchange": "due", "x-dead-letter-routing-key": "job"})
	old.fill("retry", 20)
	old.c.warren().finishMigration("migrate", "vhost", old.Name, next.Name, "--accept", "audit-Q1", "--yes")
	next.aidReject("retry", aidEveryOne)
	next.awaitReady("work", 20)
}

func TestMigrateLeavesAsideWhatIsAside(t *testing.T) {
	t.Parallel()
	old, next := oldAndNewVhost(sharedCluster(t, v4))
	w, m := old.c.warren(), numbered(1)
	old.declare("jobs", "classic", nil)
	m.Expiration = "3600000"
	old.publish("", "jobs", m)
	w.ok("purge", "jobs", "-p", old.Name, "--aside", "keep", "--yes")
	w.finishMigration("migrate", "vhost", old.Name, next.Name, "--yes")
	if got := next.consumeAll("keep"); len(got) != 1 || got[0].Expiration != "" ||
		got[0].Headers["x-warren-parked-expiration"] != m.Expiration {
		t.Errorf("it is now %+v", got)
	}
}

func TestMigrateKeepsTheCountOfAMessagesDeaths(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	v.declare("dead", "classic", nil)
	v.bind("dlx", "fanout", "dead", "")
	v.declare("work", "classic", amqp091.Table{"x-dead-letter-exchange": "dlx"})
	v.declare("first", "classic", amqp091.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work"})
	v.fill("first", 1)
	v.aidReject("first", aidEveryOne)
	v.awaitReady("work", 1)
	v.awaitDepth("first", 0)
	v.c.warren().finishMigration(inPlaceArgs(v, "work")...)
	v.aidReject("work", aidEveryOne)
	v.awaitReady("dead", 1)
	if deaths, _ := v.consumeAll("dead")[0].Headers["x-death"].([]any); len(deaths) != 2 {
		t.Errorf("its deaths are %v", deaths)
	}
}

func TestARingIsNotBoundAnewUnderAPublisherThatHasJustBegun(t *testing.T) {
	t.Parallel()
	v := mixedCluster(t, v4).newVhost()
	for _, queue := range []string{"a", "b"} {
		v.declare(queue, "classic", nil)
		v.bind("ring", "x-consistent-hash", queue, "3")
	}
	migrateForget(v)
	asked := v.c.warren().withNodeCommand().
		onTerminal("migrate", "queue", "a", "-p", v.Name, "--in-place", "--idle", "1s").see("Type a to go ahead")
	startPublisher(t, v.amqpURLs(), "ring", "key")
	asked.send("a\n").wait().requireExit(3).requireOutput("REFUSED", "gets messages, which")
}
