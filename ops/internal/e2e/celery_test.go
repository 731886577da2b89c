package e2e

import (
	"fmt"
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/subject/celery"
)

func celeryMoveArgs(app *celeryApp, queue string, more ...string) []string {
	return append([]string{"move", queue, "--vhost", app.Old.vhost.Name, "--to-vhost", app.New.vhost.Name, "--yes"},
		more...)
}

func celeryInLevels(v *testVhost) (waiting int) {
	depths, err := moverEndpoint(v).CountAll(v.c.t.Context(), celery.LevelNames("")...)
	noError(v.c.t, err)
	for _, depth := range depths {
		waiting += int(depth.Ready)
	}
	return waiting
}

func TestCeleryRunsEveryMovedTaskOnceAndNoneEarly(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		old, next := sharedCluster(t, version).newVhost(), sharedCluster(t, version).newVhost()
		app, w := newCeleryApp(t, old, next, "celery", "mail"), old.c.warren()

		// More than a worker's prefetch, which as they are would hold up all that follows for a day.
		var never []string
		for i := range 6 {
			never = append(never, fmt.Sprint("tomorrow-", i))
			app.Old.send(celeryTask{Name: never[i], Queue: "mail", Countdown: 86400})
		}
		w.run(celeryMoveArgs(app, "mail", "--celery")...).requireExit(3).
			requireOutput(`"x-queue-type": "quorum"`, celery.Switch)
		worker := app.New.startWorker()
		w.run(celeryMoveArgs(app, "mail")...).requireExit(1).requireOutput("--celery")
		moveAwaitReady(old, "mail", len(never))

		const soon = 8
		for _, task := range []celeryTask{
			{Name: "expires later", Countdown: soon, Expires: 3600},
			{Name: "microseconds", Countdown: soon},
			{Name: "seconds", Countdown: soon, Form: "seconds"},
			{Name: "tokyo", Countdown: soon, Form: "tokyo"},
			{Name: "naive", Countdown: soon, Form: "naive"},
			{Name: "z", Countdown: soon, Form: "z"},
			{Name: "compressed", Countdown: soon, Compression: "bzip2"},
			{Name: "pickled", Countdown: soon, Serializer: "pickle"},
			{Name: "protocol 1", Countdown: soon, Protocol: 1},
			{Name: "protocol 1 compressed", Countdown: soon, Protocol: 1, Compression: "gzip"},
			{Name: "protocol 1 pickled", Countdown: soon, Protocol: 1, Serializer: "pickle"},
			{Name: "protocol 1 plain", Protocol: 1},
			{Name: "past", Countdown: -60},
			{Name: "plain"},
			{Name: "expires first", Countdown: soon, Expires: soon - 1},
		} {
			task.Queue = "mail"
			app.Old.send(task)
		}

		result := w.ok(celeryMoveArgs(app, "mail", "--celery", "--json")...).requireOutput("inside a pickle")

		// On a slow machine the last task expires in the old queue. Otherwise the worker gets it, and refuses it.
		var counts struct{ Moved int }
		if result.decode(&counts); counts.Moved != 19 {
			moveRequireCounts(result, 20, 0)
			worker.awaitLog("revoked")
		}
		app.requireEachRanOnce(append(never, "expires first", "protocol 1 pickled")...)
		if parked := old.depth(mover.ParkingQueue("mail")); parked != 1 {
			t.Errorf("%d tasks are parked, want the pickled one", parked)
		}
		if waiting := celeryInLevels(next); waiting != len(never) {
			t.Errorf("%d tasks wait in the delay levels, want %d", waiting, len(never))
		}
	})
}

func TestCeleryMoveWaitsForOldWorkersAndRefusesUnsoundLevels(t *testing.T) {
	t.Parallel()
	old, next := sharedCluster(t, v3).newVhost(), sharedCluster(t, v3).newVhost()
	app, w := newCeleryApp(t, old, next, "celery"), old.c.warren()
	app.New.startWorker()
	oldWorker := app.Old.startWorker()
	app.Old.send(celeryTask{Name: "held", Queue: "celery", Countdown: 3600})
	oldWorker.awaitLog("received")
	args := celeryMoveArgs(app, "celery", "--celery", "--json")

	w.run(args...).requireExit(3).requireOutput("Old workers give their ETA tasks back")
	oldWorker.stop()
	moveAwaitReady(old, "celery", 1)

	next.setPolicy("ttl", "^celery_delayed_2", object{"message-ttl": 60000})
	w.run(args...).requireExit(3).requireOutput("celery-levels", "message TTL")
	next.c.delete(apiPath("policies", next.Name, "ttl"))

	next.declare("spy", "classic", nil)
	next.bind("celery", "topic", "spy", "#")
	w.run(args...).requireExit(3).requireOutput("celery-route", "spy too")

	private := celery.PrivateBinding(cluster.QueueID{Vhost: next.Name, Name: "celery"}, "")
	next.bind(private.Source, "topic", "celery", private.RoutingKey)
	moveRequireCounts(w.ok(args...), 1, 0)
	if got := next.consumeAll(celery.LevelName("", 11)); len(got) != 1 {
		t.Errorf("the level of 2,048 s holds %d tasks, want the one due in an hour", len(got))
	}
}
