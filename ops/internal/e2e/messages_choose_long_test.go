//go:build long

package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

func TestChoosingLeavesTheOthersAsTheyWereOn3(t *testing.T) { chooseAmongVaried(t, v3) }

// killMoment is when a selective action is killed: before its nth write to the management API, or once so many
// messages have reached a queue. A purge is killed, if no write is named, once it has taken so many from the queue.
type killMoment struct {
	write int32
	queue string
	depth int
	purge bool
}

func TestChoosingLosesNothingWhenKilled(t *testing.T) {
	t.Parallel()
	const backlog = 6000
	moments := map[string][]killMoment{
		"classic": {
			{queue: "billing", depth: 1}, {queue: "billing", depth: backlog / 6}, {purge: true, queue: "dead", depth: 100},
			{purge: true, queue: "dead", depth: backlog / 2},
		},
		"quorum": {
			{write: 1}, {write: 2}, {write: 3}, {write: 4}, {write: 5}, {queue: "billing", depth: 1},
			{queue: "warren.waiting.dead", depth: backlog / 4}, {write: 3, queue: "dead", depth: backlog / 6},
			{purge: true, write: 2}, {purge: true, queue: "dead", depth: backlog / 2},
			{purge: true, queue: "dead", depth: backlog / 4}, {purge: true, write: 3, queue: "dead", depth: backlog / 6},
		},
	}
	onBothVersions(t, func(t *testing.T, version string) {
		for kind, moments := range moments {
			for i, moment := range moments {
				t.Run(fmt.Sprintf("%s/%+v", kind, moment), func(t *testing.T) {
					killChoosing(t, sharedCluster(t, version), kind, backlog, moment, i)
				})
			}
		}
	})
}

// killChoosing takes every third message under a live publisher. Its turn picks replay or move, and the way on.
func killChoosing(t *testing.T, c *testCluster, kind string, backlog int, moment killMoment, turn int) {
	v, w := c.newVhost(), c.warren()
	v.declare("dead", kind, nil)
	v.declare("billing", "quorum", nil)
	v.bind("dlx", "fanout", "dead", "")
	messages := tagged(1, backlog) // the live publisher's numbers are far above these
	for i := 2; i < backlog; i += 3 {
		messages[i].Headers["x-last-death-queue"] = "billing"
	}
	v.publish("dlx", "key", messages...)
	publisher := startPublisher(t, v.amqpURLs(), "dlx", "live")
	publisher.awaitMore(3)

	action := []string{"replay", "dead"}
	if moment.purge {
		action = []string{"purge", "dead"}
	} else if turn%2 == 1 {
		action = []string{"move", "dead", "--to-queue", "billing"}
	}
	action = append(action, "-p", v.Name, "--yes", "--where", `origin == "billing"`)
	var writes atomic.Int32
	killed := make(chan struct{})
	url := beforeEachRequest(t, c.Nodes[0], func(r *http.Request) {
		if r.Method != http.MethodGet && writes.Add(1) == moment.write && moment.queue == "" {
			<-killed
			panic(http.ErrAbortHandler)
		}
	})
	running := newWarren(t)
	running.Home = w.Home
	p := running.start(append(slices.Clone(action), "--url", url, "--amqp-url", v.amqpURL())...)
	ch := v.channel()
	eventually(t, "the moment", func() error {
		for !p.exited() {
			if writes.Load() < moment.write {
				return fmt.Errorf("%d writes", writes.Load())
			} else if moment.queue == "" {
				break
			}
			q, err := ch.QueueDeclarePassive(moment.queue, true, false, false, false, nil)
			if err != nil {
				ch = v.channel()
				return err
			}
			if moment.purge && moment.write == 0 {
				q.Messages = backlog - q.Messages
			}
			if q.Messages >= moment.depth {
				break
			}
		}
		return nil
	})
	outcome := p.kill()
	close(killed)
	t.Logf("killed with %d in billing and %d in dead: %s", v.depth("billing"), v.depth("dead"), outcome)

	eventually(t, "the killed consumer to go", func() error {
		if n := v.counts("dead").Consumers; n > 0 {
			return fmt.Errorf("%d consumers", n)
		}
		return nil
	})
	switch turn % 3 {
	case 0:
		w.ok("resume", "--yes")
	case 1:
		if _, waits := v.queues()["warren.waiting.dead"]; waits {
			w.withNodeCommand().ok("messages", "dead", "-p", v.Name).requireOutput("wait in warren.waiting.dead")
			w.run("status", "--json").requireOutput("messages-waiting")
		}
		w.ok("put-back", "dead", "-p", v.Name, "--yes")
		fallthrough
	default:
		w.ok(action...)
	}
	live := publisher.stop()

	chosen := numbersWhere(backlog, func(n int) bool { return n%3 == 0 })
	others := numbersWhere(backlog, func(n int) bool { return n%3 != 0 })
	stayed := firstOccurrences(numbersOf(t, v.consumeAll("dead")))
	if moment.purge {
		chosen = nil
	}
	requireEqual(t, "the chosen", firstOccurrences(numbersOf(t, v.consumeAll("billing"))), chosen)
	requireEqual(t, "the others", slices.DeleteFunc(slices.Clone(stayed), func(n int) bool { return n > backlog }), others)
	for _, n := range live {
		if !slices.Contains(stayed, n) {
			t.Fatalf("the live publisher's %d is lost", n)
		}
	}
	v.requireNoLeftovers()
}

func firstOccurrences(numbers []int) []int {
	seen := map[int]bool{}
	return slices.DeleteFunc(numbers, func(n int) bool {
		defer func() { seen[n] = true }()
		return seen[n]
	})
}

// startSlowChoice fills jobs, and returns once a few of its even messages have moved to chosen.
func startSlowChoice(t *testing.T, v *testVhost, w *testWarren, messages int) *warrenProcess {
	t.Helper()
	v.declare("jobs", "quorum", nil)
	v.declare("chosen", "quorum", nil)
	v.publish("", "jobs", tagged(1, messages)...)
	p := w.start("move", "jobs", "--to-queue", "chosen", "-p", v.Name, "--yes", "--where", "headers.n % 2 == 0",
		"--rate", "10")
	eventually(t, "a few to move", func() error {
		if n := v.depth("chosen"); n < 5 {
			return fmt.Errorf("%d have", n)
		}
		return nil
	})
	return p
}

func TestAStoppedChoicePutsTheOthersBack(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, w := c.newVhost(), c.warren()
	p := startSlowChoice(t, v, w, 400)
	w.run("purge", "jobs", "-p", v.Name, "--yes", "--where", "headers.n == 399", "--accept", "message-order").
		requireExit(3).requireOutput("another warren")
	p.signal(syscall.SIGINT)
	p.wait().requireOutput("Stopped at a safe point", "none missing")
	moved := numbersOf(t, v.consumeAll("chosen"))
	stayed := v.consumeAll("jobs")
	requireEqual(t, "the rest", numbersOf(t, stayed), numbersWhere(400, func(n int) bool {
		return !slices.Contains(moved, n)
	}))
	if i := slices.IndexFunc(stayed, func(d amqp091.Delivery) bool { return d.Redelivered }); i >= 0 {
		t.Errorf("%s was given back, and so counted", stayed[i].MessageId)
	}
	v.requireNoLeftovers()
}

func TestManyChoicesWearNoMessageOut(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, w := c.newVhost(), c.warren()
	v.declare("jobs", "quorum", nil) // with the default limit of 20
	v.publish("", "jobs", tagged(1, 50)...)
	for n := 50; n > 25; n-- {
		out := w.ok("purge", "jobs", "-p", v.Name, "--yes", "--where", "headers.n == "+strconv.Itoa(n))
		if !strings.Contains(out.String(), "1 taken, 1 discarded") {
			t.Fatal(out)
		}
	}
	v.aidRequireHolds("jobs", numbersUpTo(25)...)
}

func TestChoosingBlocksWhereTheOthersWouldLoseTheirUser(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v := c.newVhost()
	v.declare("jobs", "quorum", nil)
	messages := tagged(1, 3)
	for i := range messages {
		messages[i].UserId = lab.User
	}
	v.publish("", "jobs", messages...)
	purgeAs := func(tags, where string) warrenResult {
		user, password := v.newUser(tags)
		return newWarren(t).run("purge", "jobs", "-p", v.Name, "--yes", "--where", where,
			"--url", asUser(c.Nodes[0].URL(), user, password), "--node-command", labNodeCommand(t))
	}
	purgeAs("administrator", "headers.n == 3").requireExit(3).requireOutput("user-id")
	purgeAs("administrator,impersonator", "headers.n == 3").requireExit(0)
	purgeAs("administrator", "headers.n == 1").requireExit(0).requireOutput("no other message is touched")
	if got := v.consumeAll("jobs"); len(got) != 1 || got[0].UserId != lab.User || got[0].Redelivered {
		t.Errorf("got %+v", got)
	}
}

func TestChoosingDropsNothingFromAFullOrOddQueue(t *testing.T) {
	t.Parallel()
	const backlog = 30
	onBothVersions(t, func(t *testing.T, version string) {
		c := sharedCluster(t, version)
		for name, arguments := range map[string]amqp091.Table{
			"drops its head": {"x-max-length": int32(backlog)},
			"rejects":        {"x-max-length": int32(backlog), "x-overflow": "reject-publish"},
			"full of bytes":  {"x-max-length-bytes": int32(9 + 2*(backlog-9))},
			"one at a time":  {"x-single-active-consumer": true},
			"has a long TTL": {"x-message-ttl": int32(3_600_000), "x-expires": int32(3_600_000)},
			"has one return": {"x-delivery-limit": int32(1)},
			"has priorities": {"x-max-priority": int32(5)},
			"under a policy": nil,
		} {
			for _, kind := range []string{"classic", "quorum"} {
				if arguments["x-delivery-limit"] != nil && kind == "classic" || arguments["x-max-priority"] != nil &&
					kind == "quorum" {
					continue
				}
				t.Run(name+"/"+kind, func(t *testing.T) {
					v, w := sharedCluster(t, version).newVhost(), c.warren()
					if arguments == nil { // it would apply to the waiting queue too
						v.setPolicy("short", "^warren", object{"message-ttl": 1, "max-length": 1})
					}
					v.declare("jobs", kind, arguments)
					v.publish("", "jobs", tagged(1, backlog)...)
					w = w.with("--accept", "others-wait") // nothing arrives
					w.ok("save", "jobs", filepath.Join(t.TempDir(), "copy.jsonl"), "-p", v.Name, "--yes")
					w.ok("purge", "jobs", "-p", v.Name, "--yes", "--where", "headers.n == 17").requireOutput("none missing")
					got, err := consumeCount(v.channel(), "jobs", backlog-1) // basic.get would be refused
					noError(t, err)
					requireEqual(t, "the others", numbersOf(t, got), numbersWhere(backlog, func(n int) bool { return n != 17 }))
				})
			}
		}
	})
}

func TestWhatIsAsideStaysSuspendedWhenOthersAreChosen(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, w := c.newVhost(), c.warren()
	v.declare("jobs", "classic", nil)
	messages := tagged(1, 4)
	for i := range messages {
		messages[i].Expiration = "600000"
	}
	v.publish("", "jobs", messages...)
	t.Log(w.ok("purge", "jobs", "-p", v.Name, "--yes", "--aside", "kept", "--where", "headers.n > 1"))
	t.Log(w.ok("move", "kept", "--to-queue", "jobs", "-p", v.Name, "--yes", "--where", "headers.n == 3"))
	for queue, want := range map[string]string{"jobs": "1 600000,3 600000,", "kept": "2 ,4 ,"} {
		got := ""
		for _, d := range v.consumeAll(queue) {
			got += d.MessageId + " " + d.Expiration + ","
		}
		if got != want {
			t.Errorf("%s has %q, want %q", queue, got, want)
		}
	}
}

func TestOthersThatVanishAsTheyWaitAreMissing(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, w := c.newVhost(), c.warren()
	p := startSlowChoice(t, v, w, 200)
	c.delete(apiPath("queues", v.Name, "warren.waiting.jobs"))
	if result := p.wait().requireExit(1).requireOutput("missing"); strings.Contains(result.String(), "none missing") {
		t.Error(result)
	}
	v.requireNoLeftovers()
}

func TestACanaryThatWaitsForARetryHoldsTheRestBack(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, w := c.newVhost(), c.warren()
	v.deadLettersOfTwo("classic", 10)
	v.declare("later", "classic", amqp091.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "billing"})
	retries := v.channel()
	v.aidWorker("retrying", "billing", 1, func(d amqp091.Delivery) {
		_ = retries.PublishWithContext(t.Context(), "", "later", false, false, amqp091.Publishing{Body: d.Body})
		_ = d.Ack(false)
	})
	w.run("replay", "dead", "-p", v.Name, "--yes", "--where", `origin == "billing"`, "--canary", "2").
		requireExit(3).requireOutput("have reached later")
	v.awaitReady("dead", 8)
}

// The statistics trail, so what was acknowledged before the canaries is counted after them.
func TestOnlyLaterAcknowledgementsSpeakForTheCanaries(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{StatsInterval: 5 * time.Second})
	v := c.newVhost()
	v.deadLettersOfTwo("classic", 20)
	replay := func() warrenResult {
		return c.warren().run("replay", "dead", "-p", v.Name, "--yes", "--where", `origin == "billing"`,
			"--canary", "2", "--canary-wait", "14s")
	}
	replay().requireExit(3).requireOutput("not seen to be processed in billing")

	v.aidFeed("billing", 50)
	v.aidWorker("busy", "billing", 1, aidAckAfter(25*time.Millisecond)) // which never catches up
	replay().requireExit(0).requireOutput("2 canary messages were processed")
	v.awaitReady("dead", 10)
}

func TestCanariesThatAreNotProcessedHoldTheRestBackUnderTraffic(t *testing.T) {
	t.Parallel()
	for name, withCanary := range map[string]func(amqp091.Delivery){
		"held": aidHang, "requeued": func(d amqp091.Delivery) { _ = d.Nack(false, true) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := sharedCluster(t, v4).newVhost()
			v.deadLettersOfTwo("classic", 20)
			v.aidFeed("billing", 50)
			v.aidWorker("choosy", "billing", 10, func(d amqp091.Delivery) {
				if d.Headers["x-death"] != nil {
					withCanary(d)
				} else {
					_ = d.Ack(false)
				}
			})
			v.c.warren().run("replay", "dead", "-p", v.Name, "--yes", "--where", `origin == "billing"`, "--canary", "2",
				"--canary-wait", "10s").requireExit(3).requireOutput("not seen to be processed")
			v.awaitReady("dead", 18)
		})
	}
}

func TestNoCanaryGoesWhereItsDeathWouldNotShow(t *testing.T) {
	t.Parallel()
	for _, fate := range []string{"dropped", "consumed"} {
		t.Run(fate, func(t *testing.T) {
			t.Parallel()
			v := sharedCluster(t, v4).newVhost()
			v.deadLettersOfTwo("classic", 20)
			v.withChannel(func(ch *amqp091.Channel) error { return ch.ExchangeDelete("dlx", false, false) })
			if fate == "consumed" {
				v.declare("logged", "classic", nil)
				v.bind("dlx", "fanout", "logged", "")
				v.aidWorker("logger", "logged", 1, func(d amqp091.Delivery) { _ = d.Ack(false) })
			}
			v.aidWorker("failing", "billing", 1, func(d amqp091.Delivery) { _ = d.Reject(false) })
			v.c.warren().run("replay", "dead", "-p", v.Name, "--yes", "--where", `origin == "billing"`, "--canary", "2").
				requireExit(3).requireOutput("10 messages stay", "dropped or consumed unseen")
			v.awaitReady("dead", 20)
		})
	}
}

func TestWhatWouldSpoilOrWidenAChangeIsRefused(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, w := c.newVhost(), c.warren()
	v.declare("dead", "classic", amqp091.Table{"x-max-length": int32(1)})
	v.declare("billing", "classic", nil)
	v.publish("", "dead", amqp091.Publishing{
		ContentType: "application/msgpack", Body: []byte("\x81\xa1a\x01"),
		Headers: amqp091.Table{"x-last-death-queue": "billing"},
	})
	w = w.with("-p", v.Name, "--yes")
	look := w.look(v, "dead")
	w.run("replay", "dead", "--mark", look.Messages[0].Mark, "--body", `{"a":2}`).requireExit(3).
		requireOutput("not valid MessagePack")
	w.run("purge", "dead", "--where", "size == 0", "--where", "size > 0").requireExit(2).requireOutput("given twice")
	w.run("publish", "", "dead", "--body", "test").requireExit(3).requireOutput("would drop its oldest")
	w.ok("purge", "dead", "--where", "not (age < 60)").requireOutput("and so no age")
	if got := v.consumeAll("dead"); len(got) != 1 || got[0].ContentType != "application/msgpack" {
		t.Errorf("the queue has %+v", got)
	}
}

func TestARunTakesOnlyTheMessagesThatItsPlanCounted(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, w := c.newVhost(), c.warren().withNodeCommand()
	v.declare("jobs", "quorum", nil)
	v.publish("", "jobs", tagged(1, 4)...)
	asked := w.onTerminal("purge", "jobs", "-p", v.Name, "--where", "headers.n == 1 || headers.n > 100").see("Type jobs")
	v.withChannel(func(ch *amqp091.Channel) error {
		_, _, err := ch.Get("jobs", true)
		return err
	})
	v.publish("", "jobs", tagged(101, 102)...)
	asked.send("jobs\n").see("had left the queue").wait().requireExit(0)
	v.aidRequireHolds("jobs", 2, 3, 4, 101, 102)
}

func TestAnInterruptInTheEditorIsOnlyTheEditors(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, w := c.newVhost(), c.warren().withNodeCommand()
	v.deadLettersOfTwo("quorum", 2)
	look := w.look(v, "dead")
	script := w.writeFile("editor", `trap 'echo new > "$1"; exit 0' INT; echo editing; while :; do sleep 0.1; done`)
	w.Env = append(w.Env, "VISUAL=sh "+script)
	w.onTerminal("replay", "dead", "-p", v.Name, "--mark", look.Messages[0].Mark, "--edit", "--yes").
		see("editing").send("\x03").see("becomes new").wait().requireExit(0)
	v.aidRequireHolds("billing")
	if got := v.consumeAll("mail"); len(got) != 1 || string(got[0].Body) != "new" {
		t.Errorf("mail has %+v", got)
	}
}
