package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/warren/warren/ops/lab"
)

// halfDeleteQueue leaves what the broker does when its client hangs up on a quorum queue's deletion: a listed queue
// with no members.
func (v *testVhost) halfDeleteQueue(name string) {
	v.c.eval(fmt.Sprintf(
		`{ok, Q} = rabbit_amqqueue:lookup({resource, %s, queue, %s}), {ok, _} = ra:delete_cluster([amqqueue:get_pid(Q)]).`,
		erlangBinary(v.Name), erlangBinary(name)))
}

func TestAHalfDeletedQueueIsFinishedOrMadeAgain(t *testing.T) {
	t.Parallel()
	for _, version := range []string{v3, v4} {
		for _, way := range []string{"resumed", "resumed after moving aside", "rolled back", "deleted again"} {
			t.Run(version+" "+way, func(t *testing.T) {
				t.Parallel()
				v := sharedCluster(t, version).newVhost()
				v.declare("jobs", "quorum", nil)
				v.bind("work", "direct", "jobs", "jobs")
				sent := v.fill("jobs", 7)
				trap := newTrap(t, v.c.Nodes[0], http.MethodDelete, v.Name+"/jobs")
				w := newWarren(t).with("--url", trap.URL, "--yes")
				deleting := []string{"delete-queue", "jobs", "--vhost", v.Name}
				if way == "resumed after moving aside" || way == "rolled back" {
					deleting = append(deleting, "--aside", "kept")
				}
				trap.await(w.start(deleting...)).kill()
				v.halfDeleteQueue("jobs")

				switch id, _ := drNewestRun(w); way {
				case "rolled back":
					w.ok("rollback", id)
					w.ok("move", "kept", "--to-queue", "jobs", "--vhost", v.Name)
					migrateRequireOnce(t, sent, v.consumeAll("jobs"))
					migrateRequireBindings(v, "work jobs jobs")
					return
				case "deleted again":
					w.ok(deleting...)
				case "resumed":
					w.ok("resume", id)
				default:
					w.ok("resume", id)
					migrateRequireOnce(t, sent, v.consumeAll("kept"))
				}
				if v.c.exists(apiPath("queues", v.Name, "jobs")) {
					t.Error("the broker still lists the queue")
				}
			})
		}
	}
}

func TestASwitchoverKilledWhileItDeletesATap(t *testing.T) {
	t.Parallel()
	const tap = "warren.dr.tap.orders"
	for _, way := range []string{"resume", "rollback"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			p := newDRPair(t, sharedCluster(t, v3), secondCluster(t, v4), "orders")
			p.w.ok("dr", "protect", "orders", "--yes")
			sent := p.send(p.a, "orders", 1, 20)
			p.b.awaitReady("orders", 20)
			trap := newTrap(t, p.a.c.Nodes[0], http.MethodDelete, tap)
			w := newWarren(t)
			w.addConfig(fmt.Sprintf(
				"[contexts.a]\nurls = [%q]\n[contexts.b]\nurls = [%q]\n[pairs.drill]\nprimary = \"a\"\nstandby = \"b\"",
				trap.URL, asUser(p.b.c.Nodes[0].URL(), lab.User, lab.Password)))
			trap.await(w.start("dr", "switchover", "--pair", "drill", "--vhost", p.a.Name, "--yes")).kill()
			p.a.halfDeleteQueue(tap)

			id, _ := drNewestRun(w)
			w.ok(way, id, "--context", "a", "--yes")
			if way == "resume" {
				p.requireServing(p.b, p.a)
				drRequireNumbers(t, "after the switchover", numbersOf(t, p.b.consumeAll("orders")), sent)
				return
			}
			p.requireServing(p.a, p.b)
			sent = append(sent, p.send(p.a, "orders", 21, 30)...)
			p.b.awaitReady("orders", 30)
			drAwaitCounted(p.a, "orders", 50) // with the 20 that were moved back
			p.awaitStatus(0, "b could take over")
			drRequireNumbers(t, "after the rollback", numbersOf(t, p.a.consumeAll("orders")), sent)
		})
	}
}

// halfDeleteExchange leaves what the broker does when its client hangs up on an exchange's deletion: a mark that voids
// declarations.
func (v *testVhost) halfDeleteExchange(name string) {
	v.c.eval(fmt.Sprintf(
		`rabbit_exchange:delete({resource, %[1]s, exchange, %[2]s}, false, <<>>), `+
			`ok = rabbit_runtime_parameters:set(%[1]s, <<"exchange-delete-in-progress">>, %[2]s, true, <<>>).`,
		erlangBinary(v.Name), erlangBinary(name)))
}

func TestAHalfDeletedExchangeCanBeDeclaredAgain(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		const name = "warren.dead-letters"
		v := sharedCluster(t, version).newVhost()
		v.declare("jobs", "quorum", nil)
		path := apiPath("exchanges", v.Name, name)
		trap := newTrap(t, v.c.Nodes[0], http.MethodDelete, "/exchanges/"+v.Name+"/"+name)
		w := newWarren(t).with("--url", trap.URL, "--yes")
		v.halfDeleteExchange(name)
		if w.ok("fix", "D1", "--vhost", v.Name); !v.c.exists(path) {
			t.Fatal("warren's declaration came to nothing")
		}

		id, _ := drNewestRun(w)
		trap.await(w.start("rollback", id)).kill()
		v.halfDeleteExchange(name)
		w.ok("resume")
		if v.c.put(path, object{"type": "fanout"}); !v.c.exists(path) {
			t.Error("an application's declaration came to nothing")
		}
	})
}
