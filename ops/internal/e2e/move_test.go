package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/lab"
)

// moveArgs moves "from" to "to" within a vhost.
func moveArgs(v *testVhost, more ...string) []string {
	return append([]string{"move", "from", "--vhost", v.Name, "--to-queue", "to", "--yes"}, more...)
}

func moveRequireCounts(r warrenResult, moved, remaining int) {
	r.t.Helper()
	var got struct{ Moved, Remaining *int }
	if r.decode(&got); got.Moved == nil || got.Remaining == nil || *got.Moved != moved || *got.Remaining != remaining {
		r.t.Fatalf("want %d moved and %d remaining from %s", moved, remaining, r)
	}
}

func moveAwaitReady(v *testVhost, queue string, atLeast int) {
	v.c.t.Helper()
	moverAwaitTotal(v, atLeast, queue)
}

func TestMoveBetweenClusters(t *testing.T) {
	t.Parallel()
	from := sharedCluster(t, v3).newVhostNamed(uniqueName("a/b é"))
	to := sharedCluster(t, v4).newVhost()
	from.declare("orders", "classic", nil)
	all := from.fill("orders", 5000)
	w := from.c.warren()
	args := []string{"move", "orders", "--vhost", from.Name, "--to", to.c.url(), "--to-vhost", to.Name, "--json"}

	w.run(append(args, "--yes")...).requireExit(3).requireOutput("destination-missing")
	to.declare("orders", "quorum", nil)
	moveRequireCounts(w.ok(append(args, "--dry-run")...), 0, 5000)
	w.run(append(args, "--yes", "--read-only")...).requireExit(3)
	moveRequireCounts(w.ok(append(args, "--yes", "--limit", "1200")...), 1200, 3800)
	result := w.ok(append(args, "--yes")...)
	moveRequireCounts(result, 3800, 0)

	moverRequireOrder(t, all, to.consumeAll("orders"))
	if strings.Contains(result.Stdout+result.Stderr, lab.User+":"+lab.Password) {
		t.Errorf("the password shows in %s", result)
	}
}

func TestMoveNeverOverfillsTheDestination(t *testing.T) {
	t.Parallel()
	t.Run("drop-head", func(t *testing.T) {
		t.Parallel()
		v := moverVhost(t, v4, "classic", nil, amqp091.Table{"x-max-length": 50})
		all := v.fill("from", 200)
		w := v.c.warren()
		w.run(moveArgs(v)...).requireExit(3).requireOutput("destination-drops", "200 messages would come")
		w.ok(moveArgs(v, "--limit", "20")...)
		moverRequireOrder(t, all, slices.Concat(v.consumeAll("to"), v.consumeAll("from")))

		// A follower fills it to the limit, and then waits for its consumers.
		follower := w.start(moveArgs(v, "--follow")...)
		follower.awaitOutput("following")
		all = v.fill("from", 70)
		follower.awaitOutput("waiting: the destination is full")
		got := v.consumeAll("to")
		moveAwaitReady(v, "to", 70-len(got))
		moverRequireOrder(t, all, slices.Concat(got, v.consumeAll("to")))
	})
	t.Run("reject-publish", func(t *testing.T) {
		t.Parallel()
		v := sharedCluster(t, v4).newVhost()
		v.declare("from", "quorum", nil)
		v.declare("to", "classic", amqp091.Table{"x-max-length": 50, "x-overflow": "reject-publish"})
		all := v.fill("from", 200)
		moveRequireCounts(v.c.warren().run(moveArgs(v, "--json")...).requireExit(1).
			requireOutput("rejected a message"), 50, 150)
		moverRequireOrder(t, all, slices.Concat(v.consumeAll("to"), v.consumeAll("from")))
	})
}

// moveThroughKills kills the mover each time that it has moved some more.
func moveThroughKills(v *testVhost, kills, total int, flags ...string) (repeats int) {
	v.c.t.Helper()
	all, w := v.fill("from", total), v.c.warren()
	for range kills {
		before, mover := v.depth("to"), w.start(moveArgs(v, flags...)...)
		moveAwaitReady(v, "to", min(before+2, total))
		mover.kill()
	}
	moverAwaitTotal(v, total, "from", "to")
	eventually(v.c.t, "an empty source", func() error {
		w.ok(moveArgs(v)...)
		var q struct{ Messages *int }
		if v.c.get(apiPath("queues", v.Name, "from"), &q); q.Messages == nil || *q.Messages > 0 {
			return fmt.Errorf("it is not, or is not counted yet")
		}
		return nil
	})
	return requireAllFound(v.c.t, all, v.consumeAll("to"))
}

func TestMoveSurvivesKills(t *testing.T) {
	t.Parallel()
	const kills, rate = 6, 400
	v := moverVhost(t, v4, "quorum", amqp091.Table{"x-delivery-limit": 3}, nil)
	if repeats := moveThroughKills(v, kills, 2000, "--rate", fmt.Sprint(rate)); repeats > kills*32 {
		t.Errorf("%d repeats from %d kills, with 32 messages in hand", repeats, kills)
	}
}

func moveFollowers(v *testVhost) (followers []cluster.Follower) {
	var parameter struct{ Value json.RawMessage }
	name := cluster.FollowerRecords.Name(cluster.FollowerKey(cluster.QueueID{Vhost: v.Name, Name: "from"}))
	if v.c.call("GET", apiPath("global-parameters", name), nil, &parameter) != nil {
		return nil
	}
	return (&cluster.Snapshot{Records: map[string]json.RawMessage{name: parameter.Value}}).Followers()
}

func TestMoveFollowsAndLeavesAHeartbeat(t *testing.T) {
	t.Parallel()
	v := moverVhost(t, v3, "classic", nil, nil)
	w := v.c.warren()
	follower := w.start(moveArgs(v, "--follow")...)
	publisher := startPublisher(t, v.amqpURLs(), "", "from")
	moveAwaitReady(v, "to", 30)
	eventually(t, "a heartbeat", func() error {
		if f := moveFollowers(v); len(f) != 1 || f[0].Stopped {
			return fmt.Errorf("followers: %+v", f)
		}
		return nil
	})

	follower.signal(syscall.SIGTERM)
	follower.wait().requireExit(0)
	confirmed := publisher.stop()
	w.run("status", "--json").requireOutput("follower-stopped", v.Name)

	w.ok(moveArgs(v)...)
	if f := moveFollowers(v); len(f) != 0 {
		t.Errorf("the last move left %+v", f)
	}
	if got := v.consumeAll("to"); requireAllFound(t, confirmed, got) > 0 || !slices.IsSorted(numbersOf(t, got)) {
		t.Errorf("a clean stop repeated or reordered messages: %v", numbersOf(t, got))
	}
}

func TestMoveOverTLSThroughAnAlarmAndABrokerCrash(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{Version: v4, RequireClientCert: true})
	v := c.newVhost()
	v.declare("from", "quorum", nil)
	v.declare("to", "quorum", nil)
	all := v.fill("from", 6000)
	certificates := c.Certificates()
	w := newWarren(t).with("--url", c.Nodes[0].TLSURL(), "--ca-file", certificates.CA, "--cert-file",
		certificates.ClientCert, "--key-file", certificates.ClientKey)

	c.tool(c.Nodes[0], "rabbitmqctl", "set_vm_memory_high_watermark", "absolute", "1")
	eventually(t, "the alarm", func() error {
		if c.call("GET", "health/checks/alarms", nil, nil) == nil {
			return fmt.Errorf("there is none")
		}
		return nil
	})
	stopped := w.start(moveArgs(v, "--json")...)
	stopped.awaitOutput("low on memory")
	stopped.signal(syscall.SIGINT)
	moveRequireCounts(stopped.wait().requireExit(1), 0, 6000)

	mover := w.start(moveArgs(v, "--rate", "2000")...)
	mover.awaitOutput("low on memory")
	c.tool(c.Nodes[0], "rabbitmqctl", "set_vm_memory_high_watermark", "0.6")
	moveAwaitReady(v, "to", 100)
	c.kill(c.Nodes[0])
	c.start(c.Nodes[0])
	mover.wait().requireExit(0)

	if repeats := requireAllFound(t, all, v.consumeAll("to")); repeats > 2000 {
		t.Errorf("%d repeats from one crash", repeats)
	}
}
