//go:build long

package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

// More kills than 4.x's default delivery limit of 20.
func TestMoveSurvivesMoreKillsThanTheDeliveryLimit(t *testing.T) {
	t.Parallel()
	const kills = 25
	for name, flags := range map[string][]string{"slow": {"--rate", "20"}, "at full speed": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if repeats := moveThroughKills(moverVhost(t, v4, "quorum", nil, nil), kills, 10_000,
				flags...); repeats > kills*2000 {
				t.Errorf("%d repeats", repeats)
			}
		})
	}
}

func TestMoveFailsMoreOftenThanTheDeliveryLimit(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	v.declare("from", "quorum", nil)
	v.declare("to", "classic", amqp091.Table{"x-max-length": 5, "x-overflow": "reject-publish"})
	all, w := v.fill("from", 50), v.c.warren()
	for range 25 {
		w.run(moveArgs(v)...).requireExit(1)
	}
	moverAwaitTotal(v, len(all), "from", "to")
	if repeats := requireAllFound(t, all, v.consumeAll("to"), v.consumeAll("from")); repeats > 0 {
		t.Errorf("%d repeats", repeats)
	}
}

func TestMoveRidesOutASilentLink(t *testing.T) {
	t.Parallel()
	v := moverVhost(t, v4, "quorum", nil, nil)
	all, proxy := v.fill("from", 3000), newProxy(t, v.amqpURL())
	mover := v.c.warren().start(moveArgs(v, "--amqp-url", proxy.URL, "--rate", "500")...)
	moveAwaitReady(v, "to", 100)
	proxy.blackhole()
	mover.awaitOutput("reconnecting")
	proxy.restore()
	mover.wait().requireExit(0)
	requireAllFound(t, all, v.consumeAll("to"))
}

func TestMoveRidesOutTheLossOfALeader(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := fourNodes(t, version)
		v := c.newVhost()
		v.declareQuorumOn("from", c.Nodes[0], c.Nodes[1], c.Nodes[2])
		v.declareQuorumOn("to", c.Nodes[0], c.Nodes[2], c.Nodes[3])
		all := v.fill("from", 6000)
		mover := c.warren().start(moveArgs(v, "--rate", "1000")...)
		moveAwaitReady(v, "to", 100)
		c.kill(c.Nodes[0])
		mover.wait().requireExit(0)
		requireAllFound(t, all, v.consumeAll("to"))
	})
}

func TestMoveConnectsAgainToASilentDestination(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := fourNodes(t, version)
		v := c.newVhost()
		v.declareQuorumOn("from", c.Nodes[0], c.Nodes[2], c.Nodes[3])
		v.declareQuorumOn("to", c.Nodes[0], c.Nodes[1])
		all := v.fill("from", 3000)
		mover := c.warren().start(moveArgs(v, "--rate", "400")...)
		moveAwaitReady(v, "to", 100)
		c.kill(c.Nodes[1])
		noError(t, retryUntil(2*waitLimit, func() error {
			if output := mover.output(); !strings.Contains(output, "unanswered") {
				return fmt.Errorf("it has not connected again: %s", output)
			}
			return nil
		}))
		c.start(c.Nodes[1])
		t.Log(mover.wait().requireExit(0))
		const window = 1 + 400/4
		if repeats := requireAllFound(t, all, v.consumeAll("to")); repeats > window+1 {
			t.Errorf("%d repeats", repeats)
		}
	})
}

func TestMoveFromTheOldestSource(t *testing.T) {
	t.Parallel()
	from, to := ownCluster(t, lab.Spec{Version: "3.10.8"}).newVhost(), sharedCluster(t, v4).newVhost()
	for _, kind := range []string{"classic", "quorum"} {
		from.declare(kind, kind, nil)
		to.declare(kind, "quorum", nil)
		all := from.fill(kind, 3000)
		args := []string{"move", kind, "--vhost", from.Name, "--to", to.c.url(), "--to-vhost", to.Name, "--yes", "--json"}
		moveRequireCounts(from.c.warren().ok(append(args, "--limit", "2500")...), 2500, 500)
		moveRequireCounts(from.c.warren().ok(args...), 500, 0)
		moverRequireOrder(t, all, to.consumeAll(kind))
	}
}

func TestAShovelRepeatsNothingFromAnotherNodesQueue(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{Version: v4, Size: 2})
	for urls, w := range map[string]*testWarren{"both URLs": c.warren(), "one URL": c.warren().
		with("--url", c.URLs()[0])} {
		t.Log("with", urls)
		v := c.newVhost()
		v.declareClassicOn(c.Nodes[1], "from", true, false)
		v.declareClassicOn(c.Nodes[0], "to", true, false)
		v.sendAMQP10(v.queueAddress("from"), richMessages(3, 0)...)
		follower := w.start(moveArgs(v, "--follow")...)
		follower.awaitOutput("own shovel")
		publisher := startPublisher(t, v.amqpURLs(), "", "from")
		for range 10 {
			publisher.awaitMore(100)
		}
		sent := publisher.stop()
		v.awaitReady("from", 0)
		follower.signal(syscall.SIGINT)
		follower.wait().requireExit(0)
		migrateRequireOnce(t, sent, v.consumeAll("to"), v.consumeAll("from"))
	}
}

func TestWarrenMovesWhatTheBrokerRefusesAShovelFor(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{Config: []string{
		"credential_validator.validation_backend = rabbit_credential_validator_password_regexp",
		"credential_validator.regexp = ^" + lab.Password + "$",
	}})
	v := c.newVhost()
	v.declare("from", "classic", nil)
	v.declare("to", "quorum", nil)
	sent := v.fill("from", 3000)
	moveRequireCounts(c.warren().ok(moveArgs(v, "--json")...).requireOutput("moves the rest"), 3000, 0)
	moverRequireOrder(t, sent, v.consumeAll("to"))
}

func TestAShovelsMoveAddsUpAfterABrokerCrash(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{})
	v := c.newVhost()
	v.declare("from", "classic", nil)
	v.declare("to", "quorum", nil)
	sent := v.fill("from", 60_000)
	move := c.warren().start(moveArgs(v, "--json")...)
	moveAwaitReady(v, "to", 12_000)
	c.kill(c.Nodes[0])
	c.start(c.Nodes[0])
	result := move.wait().requireExit(0).requireOutput("own shovel", "twice")
	var got aidAccount
	result.decode(&got)
	repeats := requireAllFound(t, sent, v.consumeAll("to"))
	if got.Account.Missing != 0 || got.Account.Arrived < len(sent) || got.Account.Arrived > len(sent)+repeats {
		t.Errorf("%d arrived, %d of them twice, after %s", len(sent), repeats, result)
	}
	v.requireNoShovelLeft()
}

func TestAMoveGivesUpOnAQueueThatServesOnlyItsActiveConsumer(t *testing.T) {
	t.Parallel()
	v := moverVhost(t, v4, "quorum", amqp091.Table{"x-single-active-consumer": true}, nil)
	v.fill("from", 10)
	ch := v.channel()
	noError(t, ch.Qos(1, 0, false))
	stuck, err := ch.Consume("from", "", false, false, false, false, nil)
	noError(t, err)
	<-stuck
	w := v.c.warren()
	w.Env = append(w.Env, "WARREN_WAIT_LIMIT=3s")
	moveRequireCounts(w.run(moveArgs(v, "--json")...).requireExit(3).requireOutput("one active consumer"), 0, 9)
}

func TestAMoveCrashesNothingInAClusterOfTheOldRelease(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{Version: v3, Size: 2})
	v := c.newVhost()
	v.declare("from", "classic", nil)
	v.declare("to", "quorum", nil)
	for _, n := range c.Nodes {
		v.fill("from", 3)
		newWarren(t).with("--url", n.URL()).ok(moveArgs(v)...)
		if log := n.Log(2000); strings.Contains(log, "crasher") {
			t.Errorf("%s logged a crash:\n%s", n.Name, complaints(n))
		}
	}
}

func TestTheNextMoveRemovesTheUserOfAKilledOnesShovel(t *testing.T) {
	t.Parallel()
	v := moverVhost(t, v4, "classic", nil, nil)
	sent, w := v.fill("from", 9000), v.c.warren()
	move := w.start(moveArgs(v)...)
	moveAwaitReady(v, "to", 1)
	move.kill()
	v.awaitReady("to", len(sent))
	w.ok(moveArgs(v)...)
	v.requireNoShovelLeft()
	moverRequireOrder(t, sent, v.consumeAll("to"))
}

// The broker does this only after a node was frozen under a shovel, so here each deletion is cut short.
func TestAMoveIsNotDoneWhileItsDeletedShovelRuns(t *testing.T) {
	t.Parallel()
	v := ownCluster(t, lab.Spec{}).newVhost()
	v.declare("from", "classic", nil)
	v.declare("to", "classic", nil)
	sent := v.fill("from", 1500)
	url := beforeEachRequest(t, v.c.Nodes[0], func(r *http.Request) {
		switch {
		case !strings.Contains(r.URL.Path, "/parameters/shovel/"):
		case r.Method == http.MethodPut:
			changeShovel(r, object{"src-delete-after": "never"})
		case r.Method == http.MethodDelete:
			v.halfDeleteParameter("shovel", path.Base(r.URL.Path))
		}
	})
	newWarren(t).with("--url", url).run(moveArgs(v)...).requireExit(1).requireOutput("goes on running the deleted shovel")
	moverRequireOrder(t, sent, v.consumeAll("to"))
}

// While a look waits for a frozen node, another can start the shovel again, and count from 0.
func TestAShovelThatWasOutOfSightMayHaveRepeatedMessages(t *testing.T) {
	t.Parallel()
	v := moverVhost(t, v4, "classic", nil, nil)
	sent := v.fill("from", 1500)
	var defined atomic.Bool
	url := beforeEachRequest(t, v.c.Nodes[0], func(r *http.Request) {
		if strings.Contains(r.URL.Path, "/shovel") && defined.Swap(r.Method == http.MethodPut) {
			time.Sleep(6 * time.Second) // the fault itself
		}
	})
	result := newWarren(t).with("--url", url).ok(moveArgs(v, "--json")...).requireOutput("Up to 2,000 messages may reach")
	moveRequireCounts(result, len(sent), 0)
	moverRequireOrder(t, sent, v.consumeAll("to"))
}

// The first shovel is left with a hundred messages, and a source from which no more come.
func TestAShovelThatStandsStillIsReplaced(t *testing.T) {
	t.Parallel()
	v := moverVhost(t, v4, "classic", nil, nil)
	v.declare("decoy", "classic", nil)
	v.publish("", "decoy", numberedRange(1, 100)...)
	v.publish("", "from", numberedRange(101, 1600)...)
	var first sync.Once
	url := beforeEachRequest(t, v.c.Nodes[0], func(r *http.Request) {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/parameters/shovel/") {
			first.Do(func() { changeShovel(r, object{"src-queue": "decoy", "src-uri": "amqp:///" + v.Name}) })
		}
	})
	result := newWarren(t).with("--url", url).ok(moveArgs(v, "--json")...)
	moveRequireCounts(result, 1500, 0)
	got := v.consumeAll("to")
	if moverRequireOrder(t, numbersUpTo(1600), got); got[1599].Exchange != "" {
		t.Errorf("no second shovel moved them:\n%s", result)
	}
}

// changeShovel alters the definition that a request carries.
func changeShovel(r *http.Request, changes object) {
	var definition struct {
		Value object `json:"value"`
	}
	if json.NewDecoder(r.Body).Decode(&definition) == nil {
		maps.Copy(definition.Value, changes)
		body, _ := json.Marshal(definition)
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
}
