package e2e

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// fillForShovel sends the messages 1 to n, the first by AMQP 1.0. The rest are transient, which a classic queue
// confirms one by one.
func (v *testVhost) fillForShovel(queue string, n int) []int {
	v.c.t.Helper()
	v.sendAMQP10(v.queueAddress(queue), richMessages(1, 0)...)
	rest := numberedRange(2, n)
	for i := range rest {
		rest[i].DeliveryMode = amqp091.Transient
	}
	v.publish("", queue, rest...)
	return numbersUpTo(n)
}

func TestAShovelRepeatsNothingFromAQuorumQueue(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		kind     string
		from, to amqp091.Table
	}{
		"to a classic queue": {kind: "classic"},
		"to a quorum queue":  {kind: "quorum"},
		"to an exact fit": {"classic", amqp091.Table{"x-delivery-limit": -1},
			amqp091.Table{"x-max-length": 3000, "x-overflow": "reject-publish"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := mixedCluster(t, v4).newVhost()
			v.declare("from", "quorum", c.from)
			v.declare("to", c.kind, c.to)
			sent := v.fillForShovel("from", 3000)
			moveRequireCounts(v.c.warren().ok(moveArgs(v, "--json")...).requireOutput("own shovel"), 3000, 0)
			moverRequireOrder(t, sent, v.consumeAll("to"))
			v.awaitDepth("from", 0)
			v.requireNoShovelLeft()
		})
	}
}

func TestAShovelRepeatsNothingFromABusyQuorumQueue(t *testing.T) {
	t.Parallel()
	v := mixedCluster(t, v4).newVhost()
	v.declare("from", "quorum", nil)
	v.declare("to", "classic", nil)
	v.declare("live", "quorum", nil)
	v.bind("work", "fanout", "from", "")
	v.bind("work", "fanout", "live", "")
	w := v.c.warren()
	publisher := startPublisher(t, v.amqpURLs(), "work", "")
	const rounds, backlog = 4, 1500
	for range rounds {
		v.fillForShovel("from", backlog)
		w.ok(moveArgs(v)...).requireOutput("own shovel")
	}
	publisher.stop()
	sent := rounds*backlog + v.depth("live")
	v.awaitReady("from", sent-v.depth("to"))
}

func TestAKilledMovesShovelSendsNothingBack(t *testing.T) {
	t.Parallel()
	v := mixedCluster(t, v4).newVhost()
	v.declare("from", "quorum", nil)
	v.declare("to", "classic", nil)
	const backlog = 8000
	sent := v.fillForShovel("from", backlog)
	w := v.c.warren()
	move := w.start(moveArgs(v)...)
	moveAwaitReady(v, "to", 1)
	move.kill()
	v.awaitReady("to", backlog)

	w.ok("move", "to", "-p", v.Name, "--to-queue", "from", "--yes").requireOutput("Moved 8,000")
	moverRequireOrder(t, sent, v.consumeAll("from"))
	v.requireNoShovelLeft()
}

func TestAShovelLosesNothingToADestinationThatOthersFill(t *testing.T) {
	t.Parallel()
	for from, to := range map[string]string{"quorum": "quorum", "classic": "classic"} {
		t.Run(from, func(t *testing.T) {
			t.Parallel()
			v := mixedCluster(t, v4).newVhost()
			const backlog = 15_000
			v.declare("from", from, nil)
			v.declare("to", to, amqp091.Table{"x-max-length": backlog + 3000, "x-overflow": "reject-publish"})
			sent := v.fillForShovel("from", backlog)
			move := v.c.warren().start(moveArgs(v, "--json")...)
			moveAwaitReady(v, "to", 1)
			v.withChannel(func(ch *amqp091.Channel) (err error) { // unconfirmed, since some may be rejected
				for n := 0; n < 4000 && err == nil; n++ {
					err = ch.Publish("", "to", false, false, amqp091.Publishing{Body: []byte("0")})
				}
				return cmp.Or(err, ch.Close())
			})
			var got aidAccount
			move.wait().decode(&got)
			arrived := slices.DeleteFunc(v.consumeAll("to"), func(d amqp091.Delivery) bool { return string(d.Body) == "0" })
			migrateRequireOnce(t, sent, arrived, v.consumeAll("from"))
			if got.Account.Arrived != len(arrived) || got.Account.Missing != 0 {
				t.Errorf("%d arrived, and the account is %+v", len(arrived), got.Account)
			}
		})
	}
}

func TestNoShovelGoesWhereItCouldLoseOrAlterAMessage(t *testing.T) {
	t.Parallel()
	for why, c := range map[string]struct {
		from, to amqp091.Table
		kind     string
		flags    []string
	}{
		"what a full destination rejects": {nil, amqp091.Table{"x-max-length": 1000, "x-overflow": "reject-publish"},
			"classic", nil},
		"would expire there":  {amqp091.Table{"x-dead-letter-exchange": "work"}, nil, "classic", nil},
		"a stream would drop": {nil, nil, "stream", nil},
		"drop it as a cycle": {amqp091.Table{"x-dead-letter-exchange": "work"},
			amqp091.Table{"x-message-ttl": 9000, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "from"},
			"classic", nil},
		"back out of order": {amqp091.Table{"x-delivery-limit": -1}, nil, "classic", []string{"--limit", "2"}},
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			v := mixedCluster(t, v4).newVhost()
			v.declare("from", "quorum", c.from)
			v.declare("to", c.kind, c.to)
			v.sendAMQP10(v.queueAddress("from"), richMessages(5, 0)...)
			v.c.warren().run(append(moveArgs(v, "--json"), c.flags...)...).requireExit(3).requireOutput("other-protocols", why)
		})
	}
}

func TestAFullQueueKeepsItsOrderThroughAMigrationAndBack(t *testing.T) {
	t.Parallel()
	v := mixedCluster(t, v4).newVhost()
	const full = 2500
	v.declare("orders", "classic", amqp091.Table{"x-max-length": full})
	sent := v.fillForShovel("orders", full)
	w := v.c.warren()
	w.finishMigration(inPlaceArgs(v, "orders")...).requireOutput("own shovel")
	w.finishMigration("migrate", "rollback", "orders", "-p", v.Name, "--idle", "1s", "--yes").requireOutput("own shovel")
	requireEqual(t, "the type", []string{v.queue("orders").Type}, []string{"classic"})
	moverRequireOrder(t, sent, v.consumeAll("orders"))
}

func TestTheBrokerMovesALongBacklogThatNeedsNoLook(t *testing.T) {
	t.Parallel()
	const backlog = 1500
	for name, c := range map[string]struct {
		shovel bool
		first  amqp091.Publishing
		to     amqp091.Table
		flags  []string
		bound  bool
	}{
		"plain messages": {shovel: true},
		"Celery's queue": {bound: true},
		"Celery's tasks": {first: amqp091.Publishing{Headers: amqp091.Table{"task": "mail.send", "id": "1"}}},
		"pickles":        {first: amqp091.Publishing{ContentType: "application/x-python-serialize"}},
		"large messages": {first: amqp091.Publishing{Headers: amqp091.Table{"pad": strings.Repeat("x", 20_000)}}},
		"parked ones":    {first: amqp091.Publishing{Headers: amqp091.Table{"x-warren-parked-reason": "too large"}}},
		"a length limit": {to: amqp091.Table{"x-max-length": 2 * backlog}},
		"--limit":        {flags: []string{"--limit", "1500"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := moverVhost(t, v4, "classic", nil, c.to)
			if c.bound {
				v.bind("from", "direct", "from", "from")
			}
			c.first.Body = []byte("1")
			v.publish("", "from", append([]amqp091.Publishing{c.first}, numberedRange(2, backlog)...)...)
			result := v.c.warren().ok(append(moveArgs(v, "--json"), c.flags...)...)
			moveRequireCounts(result, backlog, 0)
			got := v.consumeAll("to")
			moverRequireOrder(t, numbersUpTo(backlog), got)
			// Only the shovel leaves a message its exchange.
			if byShovel := got[backlog-1].Exchange == ""; byShovel != c.shovel {
				t.Errorf("moved by the shovel: %v, in %s", byShovel, result)
			}
			v.requireNoShovelLeft()
		})
	}
}

func TestAShovelsBatchRepeatsNothingAfterAStopOrAKill(t *testing.T) {
	t.Parallel()
	v := moverVhost(t, v4, "classic", nil, nil)
	sent, w := v.fill("from", 30_000), v.c.warren()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		before, move := v.depth("to"), w.start(moveArgs(v)...)
		moveAwaitReady(v, "to", min(before+1, len(sent)))
		move.signal(signal)
		move.wait()
	}
	w.ok(moveArgs(v)...)
	moverRequireOrder(t, sent, v.consumeAll("to"))
	v.requireNoShovelLeft()
}

func TestExpiredDeadLettersSurviveARetryQueue(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		v := sharedCluster(t, version).newVhost()
		v.declare("from", "classic", nil)
		v.declare("work", "classic", amqp091.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "from"})
		v.declare("to", "classic",
			amqp091.Table{"x-message-ttl": 100, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work"})
		sent := numberedRange(1, 1200)
		for i := range sent {
			sent[i].Expiration = "0"
		}
		v.publish("", "work", sent...)
		v.awaitReady("from", len(sent))
		v.c.warren().ok(moveArgs(v)...)
		v.awaitReady("work", len(sent))
	})
}

// heldAtItsShovel starts a move, and returns when that is about to define its shovel, which waits for proceed.
func heldAtItsShovel(t *testing.T, v *testVhost) (move *warrenProcess, proceed func()) {
	trap, first := &requestTrap{t: t, caught: make(chan struct{})}, sync.Once{}
	held, proceed := context.WithCancel(t.Context())
	url := beforeEachRequest(t, v.c.Nodes[0], func(r *http.Request) {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/parameters/shovel/") {
			first.Do(func() { close(trap.caught); <-held.Done() })
		}
	})
	return trap.await(newWarren(t).with("--url", url).start(moveArgs(v, "--json")...)), proceed
}

func TestASecondMoveLeavesTheShovelOfTheFirstAlone(t *testing.T) {
	t.Parallel()
	v := moverVhost(t, v4, "classic", nil, nil)
	sent := v.fill("from", 1500)
	first, proceed := heldAtItsShovel(t, v)
	v.c.warren().run(moveArgs(v)...).requireExit(3).requireOutput("another warren is taking messages out of")
	proceed()
	moveRequireCounts(first.wait().requireExit(0), 1500, 0)
	moverRequireOrder(t, sent, v.consumeAll("to"))
	v.requireNoShovelLeft()
}

func TestAShovelsAccountHoldsWhenItsDestinationGetsALimit(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	v.declare("from", "classic", nil)
	v.declare("to", "classic", nil)
	sent := v.fill("from", 3000)
	move, proceed := heldAtItsShovel(t, v)
	v.setPolicy("limit", "^to$", object{"max-length": 500, "overflow": "reject-publish"})
	proceed()
	var got aidAccount
	move.wait().requireOutput("full").decode(&got)
	arrived := v.consumeAll("to")
	migrateRequireOnce(t, sent, arrived, v.consumeAll("from"))
	if len(arrived) != 500 || got.Account.Arrived != 500 || got.Account.Missing != 0 {
		t.Errorf("%d arrived, and the account is %+v", len(arrived), got.Account)
	}
}

// The broker does these only once a node has crashed, so a proxy brings them about.
func TestAMoveAddsUpWhateverTheBrokerSaysOfItsShovel(t *testing.T) {
	t.Parallel()
	for name, interfere := range map[string]func(v *testVhost, r *http.Request, defined *atomic.Bool){
		"a definition that gets no answer": func(v *testVhost, r *http.Request, _ *atomic.Bool) {
			var definition object
			if r.Method == http.MethodPut && json.NewDecoder(r.Body).Decode(&definition) == nil {
				_ = v.c.call(r.Method, strings.TrimPrefix(r.URL.EscapedPath(), "/api/"), definition, nil)
				panic(http.ErrAbortHandler)
			}
		},
		"a name that starts no shovel": func(_ *testVhost, r *http.Request, defined *atomic.Bool) {
			if strings.Count(path.Base(r.URL.Path), ".") != 2 {
				return
			}
			if r.Method != http.MethodGet {
				defined.Store(r.Method == http.MethodPut)
			}
			if defined.Load() {
				r.Method, r.URL.Path, r.URL.RawPath = http.MethodGet, "/api/whoami", ""
			}
		},
		"a definition that outlives it": func(_ *testVhost, r *http.Request, defined *atomic.Bool) {
			if r.Method != http.MethodGet {
				defined.Store(r.Method == http.MethodPut)
			} else if defined.Load() {
				r.URL.Path, r.URL.RawPath = "/api/whoami", "" // any document will do
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v, defined := moverVhost(t, v4, "classic", nil, nil), new(atomic.Bool)
			sent := v.fill("from", 2500)
			url := beforeEachRequest(t, v.c.Nodes[0], func(r *http.Request) {
				if strings.Contains(r.URL.Path, "/parameters/shovel/") {
					interfere(v, r, defined)
				}
			})
			moveRequireCounts(newWarren(t).with("--url", url).ok(moveArgs(v, "--json")...).requireOutput("own shovel"), 2500, 0)
			got := v.consumeAll("to")
			if moverRequireOrder(t, sent, got); got[len(got)-1].Exchange != "" {
				t.Error("the shovel did not move them")
			}
			v.requireNoShovelLeft()
		})
	}
}
