package e2e

import (
	"errors"
	"net/http"
	"slices"
	"syscall"
	"testing"
)

func TestMigrateToQueue(t *testing.T) {
	t.Parallel()
	migrateToQueue(t, sharedCluster(t, v3))
}

func migrateToQueue(t *testing.T, c *testCluster) {
	t.Helper()
	v := migrateShop(c.newVhost())
	w, colleague := c.warren().with("--vhost", v.Name), c.warren().with("--vhost", v.Name)
	migrate := []string{"migrate", "queue", "orders", "--to-queue", "orders.v2", "--yes"}
	backlog := migrateBacklog(v, 500)
	publisher := startPublisher(t, v.amqpURLs(), "shop", "order.new")
	old := migrateConsume(v, "orders", "old-app")

	w.ok(append(migrate, "--dry-run")...).requireOutput("unknown")
	migrateRequireBindings(v, "shop order.* orders")
	w.run(migrate...).requireExit(3).requireOutput("Waiting for 1 consumer to leave orders")
	migrateRequireBindings(v, "shop order.* orders")
	migrateAwait(colleague, "the old client to be named", func(s migrateStatus) bool {
		return s.Stage == "moving consumers" && len(s.Clients) > 0 && s.Clients[0].Name == "old-app"
	}, "orders")
	colleague.run("migrate", "retire", "orders", "--retention", "0s", "--yes", "--accept", "in-use").requireExit(3).
		requireOutput("still in use")

	publisher.awaitMore(20)
	before := old.stop()
	v.publish("", "orders", numbered(501))
	colleague.ok(migrate...)
	if v.depth("orders") != 0 {
		t.Fatal("the old queue was not drained")
	}
	migrateRequireQueue(v, "orders.v2", "quorum")
	migrateRequireBindings(v, "shop order.* orders.v2")
	colleague.ok(migrate...).requireOutput("Nothing to do")
	colleague.run("migrate", "retire", "orders", "--yes").requireExit(3).requireOutput("retention")
	colleague.ok("migrate", "retire", "orders", "--retention", "0s", "--yes")
	if _, exists := v.queues()["orders"]; exists {
		t.Fatal("the old queue is still there")
	}
	w.ok("migrate", "retire", "orders", "--yes")
	w.ok(migrate...)
	w.run("migrate", "rollback", "orders", "--yes").requireExit(3).requireOutput("retired")
	migrateRequireOnce(t, slices.Concat(backlog, []int{501}, publisher.stop()), before, v.consumeAll("orders.v2"))
}

func TestMigrateToQueueRollsBack(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v := migrateShop(c.newVhost())
	w, colleague := c.warren().with("--vhost", v.Name), c.warren().with("--vhost", v.Name)
	backlog := migrateBacklog(v, 500)
	publisher := startPublisher(t, v.amqpURLs(), "shop", "order.new")
	byName := startPublisher(t, v.amqpURLs(), "", "orders")

	migrate := []string{"migrate", "queue", "orders", "--to-queue", "orders.v2", "--yes"}
	w.run(migrate...).requireExit(3).requireOutput("Waiting for publishers to leave orders", "unknown")
	following := w.start(append(migrate, "--wait", "10m")...)
	migrateAwait(colleague, "the follower to show", func(s migrateStatus) bool { return s.Follower != nil }, "orders")

	colleague.ok("migrate", "rollback", "orders", "--yes")
	following.wait().requireExit(1).requireOutput("the migration is now roll")
	migrateRequireBindings(v, "shop order.* orders")
	colleague.run("migrate", "retire", "orders", "--retention", "0s", "--yes").requireExit(3).requireOutput("rolled back")
	colleague.ok("migrate", "retire", "orders", "--new-side", "--retention", "0s", "--yes")
	if queues := v.queues(); len(queues) != 1 || c.exists(apiPath("policies", v.Name, "kept-orders.v2")) {
		t.Fatalf("the new side is still there: %v", queues)
	}

	// Both publishers count from the same number, so each is looked for among its own messages.
	viaExchange, viaName := publisher.stop(), byName.stop()
	got := v.consumeAll("orders")
	if want := len(backlog) + len(viaExchange) + len(viaName); len(got) < want ||
		len(got) > want+2 { // each may have had one in flight
		t.Fatalf("%d messages were confirmed, and %d are there", want, len(got))
	}
	requireAllFound(t, slices.Concat(backlog, viaExchange, viaName), got)
}

func TestMigrateInPlace(t *testing.T) {
	t.Parallel()
	migrateInPlace(t, sharedCluster(t, v3))
}

func migrateInPlace(t *testing.T, c *testCluster) {
	t.Helper()
	v := migrateShop(c.newVhost())
	w, colleague := c.warren().with("--vhost", v.Name), c.warren().with("--vhost", v.Name)
	migrate := []string{"migrate", "queue", "orders", "--in-place", "--idle", "1s", "--yes"}
	attached := migrateConsume(v, "orders", "old-app")
	w.run(append(migrate, "--accept", "consumers-attached")...).requireExit(3).requireOutput("has 1 consumer")
	attached.stop()

	backlog := migrateBacklog(v, 2000)
	publisher := startPublisher(t, v.amqpURLs(), "shop", "order.new")
	w.ok(migrate...).requireOutput("must pass x-queue-type=quorum")
	migrateRequireQueue(v, "orders", "quorum")
	migrateRequireBindings(v, "shop order.* orders")
	w.ok(migrate...).requireOutput("quorum queue already")
	w.ok("migrate", "retire", "orders", "--yes").requireOutput("nothing to retire")

	colleague.ok("migrate", "rollback", "orders", "--idle", "0s", "--accept", "default-exchange", "--yes")
	migrateRequireQueue(v, "orders", "classic")
	migrateRequireBindings(v, "shop order.* orders")
	var policies []struct{ Name string }
	c.get(apiPath("policies", v.Name), &policies)
	if len(v.queues()) != 1 || len(policies) != 1 {
		t.Fatalf("something was left behind: %v, %v", v.queues(), policies)
	}
	confirmed, got := publisher.stop(), v.consumeAll("orders")
	migrateRequireOnce(t, slices.Concat(backlog, confirmed), got)
	if !slices.Equal(numbersOf(t, got[:len(backlog)]), backlog) {
		t.Fatal("the backlog is no longer first and in order")
	}
}

func TestMigrateInPlaceRefusesPublishingByName(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v := migrateShop(c.newVhost())
	publisher := startPublisher(t, v.amqpURLs(), "", "orders")
	c.warren().run("migrate", "queue", "orders", "--vhost", v.Name, "--in-place", "--yes").requireExit(3).
		requireOutput("default exchange")
	if queues := v.queues(); len(queues) != 1 || queues["orders"].Type != "classic" {
		t.Fatalf("something was changed: %v", queues)
	}
	migrateRequireOnce(t, publisher.stop(), v.consumeAll("orders"))
}

func TestMigrateSwitchesABindingThatComesBack(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v := migrateShop(c.newVhost())
	operator := c.warren()
	w := operator.with("--vhost", v.Name)
	w.ok("migrate", "queue", "orders", "--to-queue", "orders.v2", "--yes")
	old := migrateConsume(v, "orders", "old-app")
	following := w.start("migrate", "queue", "orders", "--to-queue", "orders.v2", "--wait", "10m", "--json", "--yes")
	migrateAwait(w, "the follower to show", func(s migrateStatus) bool { return s.Follower != nil }, "orders")
	v.bind("shop", "topic", "orders", "refund.*")
	old.stop()
	var result struct{ Run string }
	following.wait().requireExit(0).requireOutput("bound orders again").decode(&result)
	migrateRequireBindings(v, "shop order.* orders.v2", "shop refund.* orders.v2")

	// The journal's way back is the whole rollback too.
	backlog := migrateBacklog(v, 50)
	operator.ok("rollback", result.Run, "--yes")
	migrateRequireBindings(v, "shop order.* orders", "shop refund.* orders")
	migrateRequireOnce(t, backlog, v.consumeAll("orders"))
}

func TestRollingBackAStoppedMigrationInPlaceKeepsTheOrder(t *testing.T) {
	t.Parallel()
	v := migrateShop(sharedCluster(t, v3).newVhost())
	w, sent := v.c.warren(), migrateBacklog(v, 25_000)
	const holding = "warren.holding.orders"
	stopAt := func(filling string) {
		t.Helper()
		p := w.start("migrate", "queue", "orders", "--in-place", "--vhost", v.Name, "--idle", "0s", "--yes")
		eventually(t, filling+" to fill", func() error {
			var q struct{ Type string }
			if err := v.c.call(http.MethodGet, apiPath("queues", v.Name, filling), nil, &q); err != nil || q.Type != "quorum" ||
				v.depth(filling) == 0 {
				return errors.New("it is empty")
			}
			return nil
		})
		p.signal(syscall.SIGINT)
		if p.wait(); v.depth("orders") == 0 || v.depth(holding) == 0 {
			t.Fatal("the run was not stopped half way")
		}
	}
	stopAt(holding)
	w.ok("migrate", "rollback", "orders", "--vhost", v.Name, "--idle", "0s", "--yes")
	stopAt("orders")
	w.ok("migrate", "rollback", "orders", "--vhost", v.Name, "--idle", "0s", "--yes")
	moverRequireOrder(t, sent, v.consumeAll("orders"))
}
