package e2e

import (
	"slices"
	"testing"
)

func migrateCeleryApp(t *testing.T, version string) (c *testCluster, app *celeryApp, migrate []string) {
	t.Helper()
	c = sharedCluster(t, version)
	old, next := c.newVhost(), c.vhostNamed(uniqueName("new"))
	migrateForget(old)
	// On the delay levels this would end every delay after a second.
	old.c.put(apiPath("policies", old.Name, "broad"),
		object{"pattern": "^celery", "apply-to": "queues", "definition": object{"message-ttl": 1000}})
	return c, newCeleryApp(t, old, next, "mail", "reports"), []string{"migrate", "vhost", old.Name, next.Name,
		"--celery", "--yes"}
}

func migrateRequireRanOn(t *testing.T, app *celeryApp, isNew bool, names ...string) {
	t.Helper()
	app.awaitRuns(names...)
	for _, run := range app.runs() {
		if slices.Contains(names, run.Name) && run.New != isNew {
			t.Errorf("%s ran on the wrong side", run.Name)
		}
	}
}

func TestMigrateCeleryWithAMixedFleet(t *testing.T) {
	t.Parallel()
	c, app, migrate := migrateCeleryApp(t, v3)
	oldWorker := app.Old.startWorker()
	app.Old.send(celeryTask{Name: "before", Queue: "mail"})
	migrateRequireRanOn(t, app, false, "before")

	w := c.warren()
	w.run(slices.Delete(slices.Clone(migrate), 4, 5)...).requireExit(3).requireOutput("with --celery")
	w.run(migrate...).requireExit(3).requireOutput("CELERY_QUORUM", "Waiting for 2 consumers")
	following := c.warren().start(append(migrate, "--wait", "10m")...)
	app.New.startWorker()
	app.New.send(celeryTask{Name: "new plain", Queue: "mail"},
		celeryTask{Name: "new delayed", Queue: "reports", Countdown: 3})
	app.Old.send(celeryTask{Name: "mixed", Queue: "mail"},
		celeryTask{Name: "mixed delayed", Queue: "reports", Countdown: 2})
	app.awaitRuns("mixed", "new plain")

	app.Old.send(celeryTask{Name: "held by the old worker", Queue: "mail", Countdown: 15})
	oldWorker.stop()
	app.Old.send(celeryTask{Name: "late plain", Queue: "reports"},
		celeryTask{Name: "late delayed", Queue: "mail", Countdown: 6})
	migrateRequireRanOn(t, app, true, "late plain")
	if following.exited() {
		t.Fatalf("the migration ended while an old producer was connected:\n%s", following.output())
	}
	app.Old.hangUp()
	following.wait().requireExit(0)
	app.requireEachRanOnce()
	migrateRequireRanOn(t, app, true, "late delayed", "new delayed")
}

func TestMigrateCeleryRollsBackWaitingTasks(t *testing.T) {
	t.Parallel()
	c, app, migrate := migrateCeleryApp(t, v4)
	old, next := app.Old.vhost, app.New.vhost
	w := c.warren()
	app.Old.send(celeryTask{Name: "next month", Queue: "mail", Countdown: 30 * 86400})
	app.Old.hangUp()
	w.run(migrate...).requireExit(3).requireOutput("to be declared in vhost " + next.Name)
	app.New.startWorker().stop()
	w.ok(append(migrate, "--wait", "1m")...)
	migrateAwait(w, "the task to wait in a level",
		func(s migrateStatus) bool { return s.NewDelayed != nil && *s.NewDelayed == 1 }, old.Name)

	app.Old.send(celeryTask{Name: "plain", Queue: "reports"})
	app.New.send(celeryTask{Name: "soon", Queue: "reports", Countdown: 12}, celeryTask{Name: "ready", Queue: "mail"})
	app.New.hangUp()
	c.warren().ok("migrate", "rollback", old.Name, "--wait", "1m", "--yes")
	for name := range next.queues() {
		if next.depth(name) > 0 {
			t.Errorf("%s still holds a task", name)
		}
	}
	worker := app.Old.startWorker()
	app.requireEachRanOnce("next month")
	worker.stop()
	old.awaitDepth("mail", 1)
	if kept := old.consumeAll("mail"); len(kept) != 1 || kept[0].Headers["eta"] == nil {
		t.Fatalf("the task for next month did not come back with its ETA: %v", kept)
	}
}
