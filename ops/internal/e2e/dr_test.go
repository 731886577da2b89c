package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warren/warren/ops/lab"
)

// drCycle goes there and back under a publisher and a consumer, and with a backlog that nobody consumes.
func drCycle(t *testing.T, p *drPair) {
	p.a.setPolicy("limits", ".*", object{"message-ttl": 3_600_000, "max-length": 500_000, "overflow": "reject-publish"})
	p.w.ok("dr", "protect", "--queue-pattern", ".*", "--yes").requireOutput("default exchange", "replays")
	p.w.ok("dr", "protect", "orders", "--yes").requireOutput("Nothing to do")
	p.requireServing(p.a, p.b)
	backlog := p.send(p.a, "reports ?%", 1, 300)
	consumer := startDRConsumer(t, p.appURLs(), "orders")
	publisher := startPublisher(t, p.appURLs(), drExchange, "orders")
	p.b.awaitReady("reports ?%", 300)
	p.awaitStatus(0, "b could take over", "flowing")
	p.w.run("dr", "failover", "--yes").requireExit(3).requireOutput("a is healthy")

	p.w.ok("dr", "switchover", "--yes").requireOutput("Clients now connect to b")
	p.w.ok("dr", "switchover", "--yes").requireOutput("Nothing to do")
	p.requireServing(p.b, p.a)
	publisher.awaitMore(20)
	drRequireNumbers(t, "the copy of the backlog",
		slices.DeleteFunc(drAside(p.b, "copy"), func(n int) bool { return n > 300 }), backlog)
	if _, tapped := p.a.queues()["warren.dr.tap.orders"]; tapped || len(drShovels(p.b))+len(drLinkUsers(p.a)) > 0 {
		t.Fatalf("a tap, a link or its user is left: %v, %v", p.a.queues(), drShovels(p.b))
	}

	// Named the other way round, and by a colleague with no journal, the records still give the direction.
	colleague := newWarren(t)
	colleague.Env = p.bare.Env
	colleague.ok("dr", "failback", "--primary", "b", "--standby", "a", "--vhost", p.a.Name, "--yes")
	p.w.ok("dr", "failback", "--yes").requireOutput("Nothing to do")
	if back, forth := drShovels(p.a), drShovels(p.b); len(back) != 2 || len(forth) != 0 {
		t.Fatalf("want the two links on a only, got %v and %v", back, forth)
	}
	publisher.awaitMore(20)
	p.awaitMissing(map[string]int{"reports ?%": 300}, "missing-backlog")

	p.w.ok("dr", "switchover", "--yes").requireOutput("Clients now connect to a")
	p.requireServing(p.a, p.b)
	publisher.awaitMore(20)
	consumer.requireEachOnce(publisher.stop())
	drRequireNumbers(t, "the backlog", numbersOf(t, p.a.consumeAll("reports ?%")), backlog)
	if left := p.b.depth("orders") + p.b.depth("reports ?%") + len(drShovels(p.a)) + len(drShovels(p.b)); left > 0 {
		t.Fatalf("%d messages or links are left behind", left)
	}
}

func TestDRCycle(t *testing.T) {
	t.Parallel()
	drCycle(t, newDRPair(t, sharedCluster(t, v3), secondCluster(t, v4), "orders", "reports ?%"))
}

// drRequireSecret fails if the password of a link is in any output, in the journal or in a record.
func drRequireSecret(t *testing.T, p *drPair, outputs ...warrenResult) {
	t.Helper()
	source, err := url.Parse(strings.Trim(fmt.Sprint(drShovels(p.b)[0].Value.Sources), "[]"))
	noError(t, err)
	password, _ := source.User.Password()
	var records []any
	p.b.c.get("global-parameters", &records)
	seen := fmt.Sprint(outputs, records)
	noError(t, filepath.WalkDir(filepath.Join(p.w.Home, ".local"), func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		seen += string(content)
		return err
	}))
	if len(password) < 10 || !strings.Contains(seen, "dr-link") || strings.Contains(seen, password) {
		t.Fatalf("the password %q is weak or shown, or the journal was not read", password)
	}
}

func TestDRStatusFindsWhatWouldSpoilAFailover(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "orders")
	p.a.declare("unbound", "classic", nil)
	p.a.setPolicy("strict", ".*", object{"max-length": 1000, "overflow": "reject-publish"})
	p.w.run("dr", "protect", "unbound", "--yes").requireExit(3).requireOutput("no bindings")
	p.w.run("dr", "protect", "nowhere", "--yes").requireExit(2)
	protected := p.w.ok("dr", "protect", "orders", "--tap-length", "50", "--max-length", "80", "--yes", "--json")
	drRequireSecret(t, p, protected, p.awaitStatus(0, "Not protected", "unbound"), p.w.ok("dr", "status", "--json"))

	stranger, _ := p.a.newUser("")
	p.awaitStatus(3, stranger, "no such user")
	p.a.c.delete(apiPath("users", stranger))

	p.a.bind(drExchange, "direct", "orders", "later")
	p.awaitStatus(3, "tap lacks 1 binding", "has drifted")
	p.w.ok("dr", "protect", "--yes")
	p.awaitStatus(0)

	// With a wrong password the link is down, and its full tap must not fail a publisher.
	const tap = "warren.dr.tap.orders"
	p.lockOutLink(tap)
	sent := p.send(p.a, "orders", 1, 200)
	p.a.awaitReady(tap, 50)
	p.w.ok("dr", "protect", "--yes")
	p.b.awaitReady("orders", 50)
	p.awaitStatus(3, "has overflowed")
	sent = append(sent, p.send(p.a, "orders", 201, 240)...)
	p.b.awaitReady("orders", 80)

	p.awaitMissing(map[string]int{"orders": 160}, "missing-bound", "tap-overflowed")
	drRequireNumbers(t, "the primary's queue", numbersOf(t, p.a.consumeAll("orders")), sent)
	p.awaitMissing(nil)

	p.a.fill("orders", 30)
	p.awaitStatus(3, "more than its tap")

	p.w.ok("dr", "unprotect", "--yes")
	p.w.ok("dr", "unprotect", "--yes").requireOutput("Nothing to do")
	drRequireNumbers(t, "the primary's queue", numbersOf(t, p.a.consumeAll("orders")), numbersUpTo(30))
	if len(p.a.queues()) != 2 || len(drShovels(p.b))+len(drLinkUsers(p.a)) > 0 || !p.admits(p.b) ||
		p.b.c.exists(apiPath("global-parameters", "warren.dr."+p.b.Name)) {
		t.Fatalf("something of warren's is left: %v, %v", p.a.queues(), drShovels(p.b))
	}
}

// lockOutLink changes the password of the link that reads tap, and waits until the link is down.
func (p *drPair) lockOutLink(tap string) {
	p.t.Helper()
	user := drLinkUsers(p.a)[0]
	p.a.c.put(apiPath("users", user), object{"password": "changed by somebody", "tags": ""})
	eventually(p.t, "the tap to lose its reader", func() error {
		p.a.c.delete(apiPath("connections", "username", user))
		if readers := p.a.counts(tap).Consumers; readers > 0 {
			return fmt.Errorf("it has %d", readers)
		}
		return nil
	})
	p.awaitStatus(3, "Not running")
}

// A link comes back by itself once its password is right. To replace it then would repeat what it has in flight.
func TestDRRepairLeavesALinkThatComesBack(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "orders")
	const tap = "warren.dr.tap.orders"
	p.w.ok("dr", "protect", "orders", "--yes")
	link := drShovels(p.b)[0].Name
	p.lockOutLink(tap)
	sent := p.send(p.a, "orders", 1, 2000)

	// The repair sets the link's permissions after its password, and is held there until the link is back.
	var cameBack atomic.Bool
	slow := beforeEachRequest(t, p.a.c.Nodes[0], func(r *http.Request) {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/permissions/") {
			cameBack.Store(retryUntil(waitLimit, func() error {
				if p.a.counts(tap).Consumers == 0 {
					return errors.New("the tap has no reader")
				}
				return nil
			}) == nil)
		}
	})
	watched := beforeEachRequest(t, p.b.c.Nodes[0], func(r *http.Request) {
		if r.Method != http.MethodGet && strings.HasSuffix(r.URL.Path, "/"+link) {
			t.Errorf("the link was replaced: %s %s", r.Method, r.URL.Path)
		}
	})
	repair := newWarren(t).ok("dr", "protect", "--primary", slow, "--standby", watched, "--vhost", p.a.Name, "--yes")
	if !cameBack.Load() {
		t.Fatalf("the link did not come back during the repair:\n%s", repair)
	}
	p.b.awaitReady("orders", len(sent))
	drRequireNumbers(t, "the copy", numbersOf(t, p.b.consumeAll("orders")), sent)
}

func TestDRLinkCatchesUpBeforeItGetsAnotherAddress(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "orders")
	const tap = "warren.dr.tap.orders"
	slow := newProxy(t, p.a.amqpURL())
	p.w.ok("dr", "protect", "orders", "--link-address", hostOf(t, slow.URL), "--yes")
	slow.addToxic("latency", `{"latency": 400}`)
	sent := p.send(p.a, "orders", 1, 6000)

	var left atomic.Int64
	watched := beforeEachRequest(t, p.b.c.Nodes[0], func(r *http.Request) {
		if r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, "/warren.dr.link.orders") {
			left.Store(int64(p.a.depth(tap)))
		}
	})
	newWarren(t).ok("dr", "protect", "--primary", p.a.c.url(), "--standby", watched, "--vhost", p.a.Name,
		"--link-address", hostOf(t, p.a.amqpURL()), "--yes")
	if left.Load() > 0 {
		t.Fatalf("the link was removed with %d messages to go", left.Load())
	}
	// Over so slow a link the last acknowledgements may still be on their way, and those messages come again.
	var copied []int
	eventually(t, "the copy to be whole", func() error {
		copied = append(copied, numbersOf(t, p.b.consumeAll("orders"))...)
		slices.Sort(copied)
		if copied = slices.Compact(copied); !slices.Equal(copied, sent) {
			return fmt.Errorf("it has %d of %d", len(copied), len(sent))
		}
		return nil
	})
}

func hostOf(t testing.TB, address string) string {
	u, err := url.Parse(address)
	noError(t, err)
	return u.Host
}

func TestDRMoveModeWithAGivenUser(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v3), secondCluster(t, v3))
	p.a.declare("jobs", "classic", nil)
	sent := p.a.fill("jobs", 100)
	user, password := p.a.newUser("")
	protect := []string{"dr", "protect", "jobs", "--mode", "move", "--link-user", user, "--yes"}
	p.w.run(protect...).requireExit(2).requireOutput("WARREN_LINK_PASSWORD")
	done := p.w.ok(append(protect, "--link-password-file", p.w.writeFile("secret", "\ufeff"+password+"\r\n"))...)
	p.b.awaitReady("jobs", 100)
	drRequireSecret(t, p, done)
	if kind := p.b.queue("jobs").Type; kind != "quorum" {
		t.Fatalf("the standby's queue is %s", kind)
	}
	p.w.ok("dr", "unprotect", "jobs", "--yes")
	drRequireNumbers(t, "back on the primary", numbersOf(t, p.a.consumeAll("jobs")), sent)
}

// A proxy each stands between warren and the primary, and between the standby and the primary.
func TestDRFailoverTellsACutFromALoss(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v3), "orders")
	p.b.declare("orders", "quorum", nil)
	management, link := newProxy(t, p.a.c.Nodes[0].URL()), newProxy(t, p.a.amqpURL())
	drPutShovel(p.b, "by hand", link.URL, "orders")
	sent := p.send(p.a, "orders", 1, 50)
	p.b.awaitReady("orders", 50)
	p.w = newWarren(t).with("--primary", management.URL, "--standby", p.b.c.url(), "--vhost", p.a.Name)
	p.awaitStatus(0, "by hand", "move")

	management.cut()
	p.w.run("dr", "failover", "--yes").requireExit(3).requireOutput("still can")
	management.restore()
	link.cut()
	p.awaitStatus(3, "Not running")
	p.w.run("dr", "failover", "--yes").requireExit(3).requireOutput("is healthy")
	if len(drShovels(p.b)) != 1 {
		t.Fatal("a refused failover removed the shovel")
	}

	management.cut()
	p.w.ok("dr", "failover", "--yes").requireOutput("cut between the sites")
	p.w.ok("dr", "failover", "--yes").requireOutput("Nothing to do")
	if left := drShovels(p.b); len(left) > 0 {
		t.Fatalf("the shovel is left: %v", left)
	}
	drRequireNumbers(t, "on the standby", numbersOf(t, p.b.consumeAll("orders")), sent)

	// The shovel returns, as from definitions that are loaded at boot. No reverse link may be built beside it.
	management.restore()
	link.restore()
	drPutShovel(p.b, "by hand", link.URL, "orders")
	p.awaitStatus(3, "link from the old primary is back")
	p.w.run("dr", "failback", "--yes", "--accept", "links-both-ways").requireExit(3).requireOutput("loop")
	if len(drShovels(p.a)) > 0 {
		t.Fatal("there are links in both directions")
	}
}

func drLosePrimary(t *testing.T, first, second string) {
	p := newDRPair(t, ownCluster(t, lab.Spec{Version: first}), secondCluster(t, second), "orders")
	p.a.setPolicy("ttl", "^orders$", object{"message-ttl": 3_600_000})
	link := newProxy(t, p.a.amqpURL())
	p.w.ok("dr", "protect", "orders", "--max-length", "100", "--link-address", hostOf(t, link.URL), "--yes")
	copied := p.send(p.a, "orders", 1, 100)
	p.b.awaitReady("orders", 100)
	p.a.awaitDepth("warren.dr.tap.orders", 0)
	link.cut()
	drAwaitShovel(p.b, "warren.dr.link.orders", false)
	undelivered := p.send(p.a, "orders", 101, 120)
	changes := filepath.Join(p.w.Home, "changes")
	watch := p.w.start("dr", "watch", "--interval", "200ms", "--on-change", "sh -c 'echo $0 >>changes' {state}")
	watch.awaitOutput("Not running")

	// Killed within moments of a quorum queue's declaration, 4.2 brings it back without its log.
	p.a.c.eval("[dets:sync(Table) || Table <- dets:all()].")
	p.a.c.kill(p.a.c.Nodes...)
	watch.awaitOutput("a does not answer")
	if p.admits(p.b) {
		t.Fatal("the watcher promoted the standby")
	}
	p.w.ok("dr", "failover", "--yes").requireOutput("May be lost", "Will be replayed", "Clients now connect to b")
	if !p.admits(p.b) {
		t.Fatal("the standby is still fenced")
	}
	// The bound is gone, and the primary's policy is in force.
	fresh := p.send(p.b, "orders", 201, 250)
	if policy := p.b.queue("orders").Policy; p.b.depth("orders") != 150 || policy != "ttl" && policy != "" {
		t.Fatalf("the promoted queue holds %d, under policy %q", p.b.depth("orders"), policy)
	}

	p.a.c.start(p.a.c.Nodes...)
	watch.awaitOutput("Fenced the old primary")
	p.requireServing(p.b, p.a)
	eventually(t, "the command to be told", func() error {
		told, _ := os.ReadFile(changes)
		if !strings.Contains(string(told), "not-ready\n") || !strings.Contains(string(told), "fenced\n") {
			return fmt.Errorf("it was told %q", told)
		}
		return nil
	})
	watch.kill()

	p.w.ok("dr", "failback", "--yes")
	p.awaitStatus(3, "the standby lacks 150 messages", "Set aside, undelivered", "Set aside, stale")
	drRequireNumbers(t, "undelivered", drAside(p.a, "undelivered"), undelivered)
	drRequireNumbers(t, "stale", drAside(p.a, "stale"), slices.Concat(copied, undelivered))
	p.w.ok("dr", "switchover", "--yes")
	p.requireServing(p.a, p.b)
	drRequireNumbers(t, "back on the first primary", numbersOf(t, p.a.consumeAll("orders")), slices.Concat(copied, fresh))
}
