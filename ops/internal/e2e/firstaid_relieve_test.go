package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

type aidResult struct {
	Moved, Remaining, Left, Purged int
	NoOrigin                       int `json:"no_origin"`
}

// aidReject takes every message of a queue, rejects those that doomed picks, and acknowledges the rest.
func (v *testVhost) aidReject(queue string, doomed func(n int) bool) {
	v.c.t.Helper()
	v.withChannel(func(ch *amqp091.Channel) error {
		for {
			d, ok, err := ch.Get(queue, false)
			if !ok {
				return err
			}
			if doomed(numbersOf(v.c.t, []amqp091.Delivery{d})[0]) {
				noError(v.c.t, d.Reject(false))
			} else {
				noError(v.c.t, d.Ack(false))
			}
		}
	})
}

func (v *testVhost) aidRequireHolds(queue string, want ...int) {
	v.c.t.Helper()
	if got := numbersOf(v.c.t, v.consumeAll(queue)); !slices.Equal(got, want) {
		v.c.t.Errorf("%s holds %v, want %v", queue, got, want)
	}
}

func aidEveryOne(int) bool { return true }

func TestReplayReturnsEachMessageToItsOwnQueue(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := sharedCluster(t, version)
		v, w := c.newVhost(), c.warren()
		v.declare("dead", "quorum", nil)
		v.bind("dlx", "fanout", "dead", "")
		for queue, kind := range map[string]string{"billing": "quorum", "mail": "classic", "bystander": "classic"} {
			v.declare(queue, kind, amqp091.Table{"x-dead-letter-exchange": "dlx"})
			v.bind("orders", "topic", queue, "order.#")
		}
		var sent []amqp091.Publishing
		var billing, mail []int
		for n := 1; n <= 30; n++ {
			sent = append(sent, numbered(n))
			sent[n-1].Headers = amqp091.Table{"CC": []any{"bystander"}}
			if n%2 == 0 {
				billing = append(billing, n)
			}
			if n%3 == 0 {
				mail = append(mail, n)
			}
		}
		v.publish("orders", "order.paid", sent...)
		v.consumeAll("bystander")
		v.publish("", "dead", numbered(901))
		v.aidReject("billing", func(n int) bool { return slices.Contains(billing, n) })
		v.awaitReady("dead", 16)
		v.publish("", "dead", numbered(902))
		v.aidReject("mail", func(n int) bool { return slices.Contains(mail, n) })
		v.awaitReady("dead", 27)

		w.ok("replay", "dead", "-p", v.Name, "--dry-run").
			requireOutput("takes the dead letters of billing, bystander and mail")
		var first, rest aidResult
		started := time.Now()
		w.ok("replay", "dead", "-p", v.Name, "--limit", "5", "--rate", "5", "--yes", "--json").decode(&first)
		if first.Moved != 5 || v.depth("billing") != 5 || time.Since(started) < 700*time.Millisecond {
			t.Errorf("a replay of 5 at 5 a second gave %+v in %s, and billing has %d", first, time.Since(started),
				v.depth("billing"))
		}
		w.ok("replay", "dead", "-p", v.Name, "--yes", "--json").
			requireOutput("no origin is known", "10 to billing and 10 to mail").decode(&rest)
		if want := (aidResult{Moved: 20, Remaining: 2, Left: 2, NoOrigin: 2}); rest != want {
			t.Errorf("got %+v, want %+v", rest, want)
		}
		v.aidRequireHolds("billing", billing...)
		v.aidRequireHolds("mail", mail...)
		v.aidRequireHolds("bystander")
		v.awaitReady("dead", 2)
		if stayed := slices.Sorted(slices.Values(numbersOf(t, v.consumeAll("dead")))); !slices.Equal(stayed,
			[]int{901, 902}) {
			t.Errorf("%v stayed", stayed)
		}
	})
}

func TestReplayLeavesWhatWouldBeLostOrLoop(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, w := c.newVhost(), c.warren()
	v.declare("dead", "classic", nil)
	toDead := amqp091.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}
	for _, queue := range []string{"gone", "small", "poisoned"} {
		v.declare(queue, "classic", toDead)
		v.fill(queue, 4)
		v.aidReject(queue, aidEveryOne)
	}
	v.awaitReady("dead", 12)
	c.delete(apiPath("queues", v.Name, "gone"))
	v.setPolicy("small", "^small$", object{"max-length": 3})
	v.publish("", "small", numbered(100))
	v.aidWorker("rejecter", "poisoned", 1, func(d amqp091.Delivery) { _ = d.Reject(false) })

	var got aidResult
	w.ok("replay", "dead", "-p", v.Name, "--yes", "--json").
		requireOutput("the origin gone is gone", "the origin small is at its length limit").decode(&got)
	if got.Moved != 6 || got.Left != 6 || got.NoOrigin != 0 {
		t.Errorf("got %+v", got)
	}
	v.aidRequireHolds("small", 100, 1, 2)
	v.awaitReady("dead", 10)
}

func TestCloseConnectionReturnsWhatItHeld(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, w := c.newVhost(), c.warren()
	v.declare("jobs", "quorum", nil)
	v.fill("jobs", 10)
	hung := v.aidWorker("hung", "jobs", 4, aidHang)
	owner, ch := v.aidChannel("owner")
	_, err := ch.QueueDeclare("replies", false, false, true, false, nil)
	noError(t, err)
	v.publish("", "replies", numbered(1))
	v.aidChannel("twin")
	v.aidChannel("twin")

	eventually(t, "the figures of the connections", func() error {
		hold, own, twins := w.run("close-connection", "hung", "-p", v.Name, "--dry-run"), w.run("close-connection", "owner",
			"-p", v.Name, "--dry-run"), w.run("close-connection", "twin", "-p", v.Name, "--dry-run")
		return aidSays(fmt.Sprint(hold, own, twins), "4 unacknowledged messages go back",
			"counts towards its delivery limit of 20", "exclusive; holds 1 message", "2 connections call themselves")
	})
	w.run("close-connection", "owner", "-p", v.Name, "--yes").requireExit(3)
	w.run("close-connection", "hung", "-p", v.Name, "--yes", "--read-only").requireExit(3)
	if hung.IsClosed() || owner.IsClosed() {
		t.Fatal("a refused plan closed a connection")
	}
	name := hung.LocalAddr().String() + " -> " + hung.RemoteAddr().String()
	t.Log(w.ok("close-connection", name, "--yes"))
	v.awaitReady("jobs", 10)
	if !hung.IsClosed() || owner.IsClosed() {
		t.Error("the wrong connections are open")
	}
	w.ok("close-connection", name, "--yes").requireOutput("closed already")
}

func TestPurgeAndDeleteQueue(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, w := c.newVhost(), c.warren()
	v.declare("jobs", "quorum", nil)
	v.bind("work", "direct", "jobs", "job")
	v.fill("jobs", 10)
	held := v.aidWorker("hung", "jobs", 3, aidHang)
	v.awaitReady("jobs", 7)

	t.Log(w.run("purge", "jobs", "-p", v.Name).requireExit(2).
		requireOutput("This destroys 7 messages", "--aside warren.aside.jobs"))
	w.onTerminal("purge", "jobs", "-p", v.Name).see("Type jobs to go ahead").send("y\n").wait().requireExit(3)
	var got aidResult
	if w.ok("purge", "jobs", "-p", v.Name, "--yes", "--json").decode(&got); got.Purged != 7 || v.depth("jobs") != 0 {
		t.Errorf("got %+v, and %d are ready", got, v.depth("jobs"))
	}
	hangUp(held)
	v.awaitReady("jobs", 3)
	t.Log(w.ok("purge", "jobs", "-p", v.Name, "--aside", "kept", "--yes"))
	v.aidRequireHolds("jobs")
	v.aidRequireHolds("kept", 1, 2, 3)

	all := v.fill("jobs", 5)
	v.declare("tiny", "classic", amqp091.Table{"x-max-length": 2})
	w.run("delete-queue", "jobs", "-p", v.Name, "--aside", "tiny", "--yes").requireExit(3).
		requireOutput("would drop its oldest")
	c.delete(apiPath("queues", v.Name, "tiny"))
	eventually(t, "the consumers to be seen gone", func() error {
		return aidSays(w.run("delete-queue", "jobs", "-p", v.Name, "--aside", "kept", "--dry-run", "--json").String(),
			`"outcome": "planned"`)
	})
	t.Log(w.ok("delete-queue", "jobs", "-p", v.Name, "--aside", "kept", "--yes"))
	v.aidRequireHolds("kept", all...)

	v.fill("kept", 2)
	t.Log(w.ok("delete-queue", "kept", "-p", v.Name, "--yes"))
	if left := v.queues(); len(left) != 0 {
		t.Errorf("these queues are left: %v", left)
	}
	w.ok("delete-queue", "kept", "-p", v.Name, "--yes").requireOutput("nothing to delete")
}

func TestPurgeWithOnlyTheManagementPort(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v3)
	v := c.newVhost()
	v.declare("jobs", "classic", nil)
	v.fill("jobs", 10)
	v.awaitDepth("jobs", 10)
	c.warren().ok("purge", "jobs", "-p", v.Name, "--yes", "--amqp-url", asUser(v.amqpURL(), "nobody", "wrong")).
		requireOutput("no exact count")
	v.aidRequireHolds("jobs")
}

func TestAReplayThatMovesNothingSaysSo(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v := c.newVhost()
	v.declare("dead", "classic", nil)
	v.fill("dead", 5)
	c.warren().run("replay", "dead", "-p", v.Name, "--yes").requireExit(3).
		requireOutput("Nothing was replayed: no origin is known for the 5 messages", "warren move dead")
	v.aidRequireHolds("dead", numbersUpTo(5)...)
}
