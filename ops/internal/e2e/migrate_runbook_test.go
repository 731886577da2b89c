package e2e

import (
	"slices"
	"testing"
)

// migrateByRunbook plays the applications' part in a runbook, each time that it asks, under traffic.
func migrateByRunbook(t *testing.T, w *testWarren, old, next *testVhost, queue string, args ...string) {
	t.Helper()
	backlog := migrateBacklog(old, 300)
	publisher := startPublisher(t, old.amqpURLs(), "shop", "order.new")
	oldApp := migrateConsume(old, "orders", "old-app")
	run := w.start(slices.Concat([]string{"runbook", "run"}, args, []string{"--set", "retention=2s", "--yes"})...)

	run.awaitOutput("By hand: Start consumers")
	newApp := migrateConsume(next, queue, "new-app")
	before := oldApp.stop()
	newApp.awaitMore(20)
	confirmed := publisher.stop()
	run.wait().requireExit(0)

	if old.c.exists(apiPath("queues", old.Name, "orders")) {
		t.Fatal("the old side was not retired")
	}
	migrateRequireQueue(next, queue, "quorum")
	migrateRequireOnce(t, slices.Concat(backlog, confirmed), before, newApp.stop(), next.consumeAll(queue))
}

func TestMigrateRunbookForAQueue(t *testing.T) {
	t.Parallel()
	v := migrateShop(sharedCluster(t, v3).newVhost())
	migrateByRunbook(t, v.c.warren(), v, v, "orders.v2", "migrate-queue", "--set", "queue=orders", "--set",
		"vhost="+v.Name, "--set", "to-queue=orders.v2")
}

func TestMigrateRunbookForAVhost(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	old, next := migrateShop(c.newVhost()), c.vhostNamed(uniqueName("new"))
	migrateByRunbook(t, c.warren(), old, next, "orders", "migrate-vhost", "--set", "old="+old.Name, "--set",
		"new="+next.Name)
}

func TestMigrateRunbookBlueGreen(t *testing.T) {
	t.Parallel()
	old := migrateShop(sharedCluster(t, v3).newVhost())
	next, w := sharedCluster(t, v4).vhostNamed(old.Name), old.c.warren()
	w.addContext("green", next.c)
	migrateByRunbook(t, w, old, next, "orders", "blue-green", "--set", "to=green", "--set", "vhost="+old.Name)
}

func TestMigrateRunbookForCelery(t *testing.T) {
	t.Parallel()
	c, app, _ := migrateCeleryApp(t, v4)
	old, next := app.Old.vhost, app.New.vhost
	app.Old.send(celeryTask{Name: "plain", Queue: "mail"})
	run := c.warren().start("runbook", "run", "celery-to-quorum", "--set", "old="+old.Name, "--set", "new="+next.Name,
		"--set", "retention=0s", "--yes")
	run.awaitOutput("By hand: Deploy the settings")
	app.New.startWorker()
	app.Old.send(celeryTask{Name: "delayed", Queue: "reports", Countdown: 8})
	app.Old.hangUp()
	run.wait().requireExit(0)
	app.requireEachRanOnce()
	if c.exists(apiPath("vhosts", old.Name)) {
		t.Fatal("the old vhost was not retired")
	}
}
