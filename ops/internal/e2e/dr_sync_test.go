package e2e

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

func (p *drPair) keepInStep(flags ...string) *warrenProcess {
	return p.w.start(append([]string{"dr", "watch", "--interval", "300ms"}, flags...)...)
}

// drTopology lists a vhost's exchanges, bindings and policies, without warren's own.
func drTopology(v *testVhost) (all []string) {
	v.c.t.Helper()
	var exchanges []struct{ Name, Type string }
	var bindings []struct {
		Source, Destination string
		Key                 string `json:"routing_key"`
	}
	var policies []struct {
		Name       string
		Definition object
	}
	v.c.get(apiPath("exchanges", v.Name)+"?disable_stats=true", &exchanges)
	v.c.get(apiPath("bindings", v.Name), &bindings)
	v.c.get(apiPath("policies", v.Name), &policies)
	for _, e := range exchanges {
		all = append(all, "exchange "+e.Name+" "+e.Type)
	}
	for _, b := range bindings {
		if b.Source != "" {
			all = append(all, "binding "+b.Source+" "+b.Destination+" "+b.Key)
		}
	}
	for _, p := range policies {
		all = append(all, fmt.Sprint("policy ", p.Name, " ", p.Definition))
	}
	slices.Sort(all)
	return slices.DeleteFunc(all, func(s string) bool { return strings.Contains(s, "warren.dr.") })
}

// drAwaitInStep waits until the standby has the primary's topology, and beside it just these.
func drAwaitInStep(watch *warrenProcess, primary, standby *testVhost, own ...string) {
	primary.c.t.Helper()
	want := append(drTopology(primary), own...)
	slices.Sort(want)
	eventually(primary.c.t, "the standby to be in step", func() error {
		if got := drTopology(standby); !slices.Equal(got, want) {
			return fmt.Errorf("it has %q, want %q\n%s", got, want, watch.output())
		}
		return nil
	})
}

func drAwaitKeys(v *testVhost, queue string, want ...string) {
	v.c.t.Helper()
	eventually(v.c.t, fmt.Sprintf("%s to be bound with %q", queue, want), func() error {
		var bindings []struct {
			Source string
			Key    string `json:"routing_key"`
		}
		err := v.c.call(http.MethodGet, apiPath("queues", v.Name, queue, "bindings"), nil, &bindings)
		var got []string
		for _, b := range bindings {
			if b.Source != "" && !strings.HasPrefix(b.Source, "warren.dr.") {
				got = append(got, b.Key)
			}
		}
		if slices.Sort(got); err != nil || !slices.Equal(got, want) {
			return fmt.Errorf("it has %q: %w", got, err)
		}
		return nil
	})
}

func drUnbind(v *testVhost, exchange, queue, key string) {
	v.c.t.Helper()
	v.c.delete(apiPath("bindings", v.Name, "e", exchange, "q", queue, key))
}

// drJournal is all that warren has written in its home, and the number of its runs.
func drJournal(w *testWarren) (content string, runs int) {
	noError(w.t, filepath.WalkDir(filepath.Join(w.Home, ".local"), func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path)
		if content += string(data); strings.HasSuffix(path, ".jsonl") {
			runs++
		}
		return err
	}))
	return content, runs
}

func TestDRWatcherKeepsTheTopologyInStep(t *testing.T) {
	t.Parallel()
	drKeepInStep(t, v3, v4)
}

func drKeepInStep(t *testing.T, first, second string) {
	p := newDRPair(t, sharedCluster(t, first), secondCluster(t, second), "orders", "doomed")
	const tap = "warren.dr.tap.orders"
	p.a.bind(drExchange, "direct", "orders", "old")
	p.a.bind("retyped", "direct", "orders", "r")
	p.a.bind("shared", "direct", "orders", "s")
	p.a.bind("passing", "fanout", "orders", "p")
	p.a.setPolicy("cap", "^orders$", object{"max-length": 1000})
	p.a.setPolicy("brief", "^doomed$", object{"max-length": 500})
	p.b.c.put(apiPath("exchanges", p.b.Name, "theirs"), object{"type": "topic", "durable": true})
	p.a.c.put(apiPath("exchanges", p.a.Name, "theirs"), object{"type": "topic", "durable": true})
	p.w.ok("dr", "protect", "orders", "doomed", "--yes").requireOutput("warren dr watch", "only what warren made")
	kept := p.send(p.a, "doomed", 1, 20)
	p.b.awaitReady("doomed", 20)
	p.b.declare("audit", "quorum", nil)
	p.b.bind("shared", "direct", "audit", "s")
	p.b.setPolicy("local", "^audit$", object{"max-length": 7})
	own := []string{"binding shared audit s", "policy local map[max-length:7]"}

	// What the primary has lost and what it has gained both show.
	drUnbind(p.a, drExchange, "orders", "old")
	p.a.bind(drExchange, "direct", "orders", "new")
	p.w.run("dr", "status").requireExit(3).requireOutput("still bound to events", "lacks 1 binding", "its tap still has")
	p.a.c.delete(apiPath("queues", p.a.Name, "doomed"))

	readOnly := p.keepInStep("--read-only")
	readOnly.awaitOutput("read-only mode")
	readOnly.kill()
	drAwaitKeys(p.a, tap, "old", "orders", "p", "r", "s")

	watch := p.keepInStep()
	drAwaitKeys(p.a, tap, "new", "orders", "p", "r", "s")
	p.a.withChannel(func(ch *amqp091.Channel) error {
		returns := ch.NotifyReturn(make(chan amqp091.Return, 1))
		noError(t, ch.Confirm(false))
		confirm, err := ch.PublishWithDeferredConfirm(drExchange, "old", true, false, numbered(1))
		if err == nil && confirm.Wait() && len(returns) == 0 {
			t.Error("a message with the key that was unbound is not returned")
		}
		return err
	})

	for _, exchange := range []string{"retyped", "shared", "passing", "theirs"} {
		p.a.c.delete(apiPath("exchanges", p.a.Name, exchange))
	}
	p.a.bind("retyped", "topic", "orders", "r.#")
	p.a.bind("rest", "fanout", "orders", "rest")
	p.a.c.post(apiPath("bindings", p.a.Name, "e", "retyped", "e", "rest"), object{"routing_key": "e.#"})
	p.a.setPolicy("cap", "^orders$", object{"max-length": 2000})
	p.a.c.delete(apiPath("policies", p.a.Name, "brief"))
	p.a.c.put(apiPath("policies", p.a.Name, "unroutable"),
		object{"pattern": "^events$", "apply-to": "exchanges", "definition": object{"alternate-exchange": "rest"}})
	drAwaitInStep(watch, p.a, p.b, append(own, "exchange shared direct", "exchange theirs topic")...)
	p.awaitStatus(0)
	watch.awaitOutput("Kept b in step")
	if journal, _ := drJournal(p.w); !strings.Contains(journal, "Delete exchange passing") {
		t.Error("the journal lacks a change that the watcher made")
	}

	// The watcher goes on beside a failover, and puts nothing back.
	p.w.ok(drPromotions["failover"]...)
	p.send(p.b, "no such key", 1, 3)
	drRequireNumbers(t, "through the alternate exchange", numbersOf(t, p.b.consumeAll("orders")), numbersUpTo(3))
	drRequireNumbers(t, "the queue that the primary deleted", numbersOf(t, p.b.consumeAll("doomed")), kept)

	// The first primary made its own topology, and follows all the same.
	p.b.c.delete(apiPath("queues", p.b.Name, "doomed"))
	p.w.ok("dr", "failback", "--yes").requireOutput("count as warren's copies")
	p.b.c.delete(apiPath("exchanges", p.b.Name, "retyped"))
	drAwaitKeys(p.a, "orders", "new", "orders", "rest")
}

func TestDRWatcherProtectsNewQueues(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v3), "job.1")
	p.w.ok("dr", "protect", "--queue-pattern", `^job\.`, "--yes").requireOutput(`each new queue that matches ^job\.`)
	watch := p.keepInStep()
	p.a.declare("other", "quorum", nil)
	p.a.bind(drExchange, "direct", "other", "other")
	p.a.declare("job.unbound", "quorum", nil)
	watch.awaitOutput("With no bindings to tap, nothing would be copied: 1 queue (job.unbound)")

	// Neither that queue nor a binding that cannot be copied holds up the rest.
	p.a.withChannel(func(ch *amqp091.Channel) error {
		return ch.QueueBind("job.1", "nested", "amq.headers", false, amqp091.Table{"table": amqp091.Table{"a": 1, "b": 2}})
	})
	p.a.bind(drExchange, "direct", "job.1", "more")
	p.a.declare("job.2", "classic", nil)
	p.a.bind(drExchange, "direct", "job.2", "job.2")
	drAwaitShovel(p.b, "warren.dr.link.job.2", true)
	drAwaitKeys(p.a, "warren.dr.tap.job.1", "job.1", "more")
	p.send(p.a, "job.2", 1, 10)
	p.b.awaitReady("job.2", 10)
	watch.awaitOutput("A binding cannot be copied exactly")
	p.a.bind(drExchange, "direct", "job.unbound", "late")
	watch.awaitOutput("Protected job.unbound on b")

	p.w.ok("dr", "unprotect", "job.2", "--yes").requireOutput("A watcher leaves job.2 unprotected")
	p.a.declare("job.3", "quorum", nil)
	p.a.bind(drExchange, "direct", "job.3", "job.3")
	watch.awaitOutput("Protected job.3 on b")
	var links []string
	for _, shovel := range drShovels(p.b) {
		links = append(links, strings.TrimPrefix(shovel.Name, "warren.dr.link."))
	}
	slices.Sort(links)
	requireEqual(t, "the links", links, []string{"job.1", "job.3", "job.unbound"})
	if told := strings.Count(watch.output(), "A binding cannot be copied exactly"); told != 1 {
		t.Errorf("the binding was reported %d times:\n%s", told, watch.output())
	}

	p.w.ok("dr", "unprotect", "--yes")
	if left := p.a.queues(); len(left) != 5 || len(drShovels(p.b)) > 0 {
		t.Errorf("the watcher has put something back: %v, %v", left, drShovels(p.b))
	}
}

func TestDRWatcherCopiesUsers(t *testing.T) {
	t.Parallel()
	drCopyUsers(t, v4, v3)
}

func drCopyUsers(t *testing.T, first, second string) {
	p := newDRPair(t, sharedCluster(t, first), secondCluster(t, second), "orders")
	newUser := func(tags string) (name, password string) {
		name, password = p.a.newUser(tags)
		p.b.c.removeAtEnd(apiPath("users", name))
		for _, v := range []*testVhost{p.a, p.b} {
			v.c.removeAtEnd(apiPath("global-parameters", "warren.dr-fence."+name))
		}
		return name, password
	}
	admits := func(name, password string) bool { return (&drPair{user: name, password: password}).admits(p.b) }
	same := func(path string) {
		t.Helper()
		var want, got any
		p.a.c.get(path, &want)
		eventually(t, path+" to be copied", func() error {
			err := p.b.c.call(http.MethodGet, path, nil, &got)
			for _, reply := range []any{want, got} {
				switch reply := reply.(type) {
				case map[string]any:
					delete(reply, "limits")
				case []any:
					slices.SortFunc(reply, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
				}
			}
			if err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
				return fmt.Errorf("got %v, want %v: %w", got, want, err)
			}
			return nil
		})
	}
	early, earlyPassword := newUser("monitoring")
	leaver, _ := newUser("")
	topics := apiPath("topic-permissions", p.a.Name, early)
	p.a.c.put(topics, object{"exchange": "amq.topic", "write": "^a", "read": "^a"})
	p.a.c.put(topics, object{"exchange": "amq.match", "write": "^b", "read": "^b"})
	p.b.c.put(apiPath("users", p.user), object{"password": "the standby's own", "tags": ""})

	// Before each request, the new user tries to get in.
	var gotIn atomic.Bool
	tried := beforeEachRequest(t, p.b.c.Nodes[0], func(r *http.Request) {
		if strings.Contains(r.URL.Path, "user") || strings.Contains(r.URL.Path, "permissions") {
			gotIn.CompareAndSwap(false, admits(early, earlyPassword))
		}
	})
	protected := p.bare.ok("dr", "protect", "orders", "--copy-users", "--primary", "a", "--standby", tried,
		"--vhost", p.a.Name, "--yes", "--json")
	if gotIn.Load() || admits(early, earlyPassword) {
		t.Fatal("a copied user could connect to the standby")
	}
	same(topics)

	const rotated = "rotated"
	p.a.c.put(apiPath("users", early), object{"password": rotated, "tags": "management"})
	p.w.run("dr", "status").requireExit(3).requireOutput("have changed since they were copied")
	watch := p.keepInStep("--json")
	late, latePassword := newUser("")
	p.a.c.put(apiPath("permissions", p.a.Name, early), object{"configure": "^$", "write": "^events$", "read": ".*"})
	p.a.c.delete(apiPath("topic-permissions", p.a.Name, early, "amq.match"))
	p.a.c.delete(apiPath("users", leaver))
	for _, path := range []string{
		apiPath("users", early), apiPath("permissions", p.a.Name, early), topics, apiPath("permissions", p.a.Name, late),
	} {
		same(path)
	}
	eventually(t, "the user that left to go", func() error {
		if p.b.c.exists(apiPath("users", leaver)) || p.b.c.exists(apiPath("global-parameters", "warren.dr-fence."+leaver)) {
			return fmt.Errorf("it or its fence is still there:\n%s", watch.output())
		}
		return nil
	})
	// A user of the same name that the standby's operator then makes is not taken for the copy.
	p.b.c.put(apiPath("users", leaver), object{"password": "another's", "tags": ""})
	p.w.ok("dr", "protect", "--yes")
	if !p.b.c.exists(apiPath("users", leaver)) {
		t.Fatal("the operator's user was deleted")
	}
	if admits(early, rotated) || admits(late, latePassword) {
		t.Fatal("a copied user can connect to the standby")
	}

	p.w.ok(drPromotions["failover"]...)
	if !admits(early, rotated) || !admits(late, latePassword) || !admits(p.user, "the standby's own") {
		t.Fatal("an application cannot connect to the promoted cluster")
	}
	var records []any
	p.b.c.get("global-parameters", &records)
	journal, _ := drJournal(p.w)
	for _, name := range []string{early, late} {
		var user struct {
			Hash string `json:"password_hash"`
		}
		p.a.c.get(apiPath("users", name), &user)
		if strings.Contains(fmt.Sprint(journal, records, protected, watch.output()), user.Hash) {
			t.Errorf("the hash of %s is shown or stored", name)
		}
	}
}

// The link has taken each message, so the standby has the only one.
func TestDRWatcherCopiesPoliciesThatExpireNothing(t *testing.T) {
	t.Parallel()
	const ms = 1000
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "plain", "dead-lettering", "outranking")
	p.w.ok("dr", "protect", "--queue-pattern", ".*", "--mode", "move", "--yes").
		requireOutput("takes messages away from that queue's consumers")
	p.b.declare("local", "quorum", nil)
	p.b.fill("local", 5)
	p.keepInStep()
	queues := []string{"plain", "dead-lettering", "outranking"}
	for _, queue := range queues {
		p.send(p.a, queue, 1, 5)
	}
	drAwaitMessages(p.b, 20)

	// The links keep the primary's queues in use.
	for name, policy := range map[string]object{
		"all": {"pattern": ".*", "definition": object{"expires": ms, "message-ttl": 60 * ms}},
		"dead-lettering": {"pattern": "^dead", "priority": 1,
			"definition": object{"message-ttl": ms, "dead-letter-exchange": "nowhere"}},
		"outranking": {"pattern": "^outranking$", "priority": 5_000_000, "definition": object{"expires": ms}},
	} {
		policy["apply-to"] = "quorum_queues"
		p.a.c.put(apiPath("policies", p.a.Name, name), policy)
	}
	p.awaitStatus(0, "could take over")
	for _, queue := range queues {
		p.send(p.a, queue, 6, 10)
	}
	drAwaitMessages(p.b, 35)
	drAwaitQuorumExpiry(p.b)
	drAwaitMessages(p.b, 35)
}

// drAwaitQuorumExpiry returns once a new quorum queue has expired, which the broker looks at only every few seconds.
func drAwaitQuorumExpiry(v *testVhost) {
	v.c.t.Helper()
	v.declare("clock", "quorum", amqp091.Table{"x-expires": 2000})
	eventually(v.c.t, "a queue to expire", func() error {
		if _, exists := v.queues()["clock"]; exists {
			return fmt.Errorf("it is still there")
		}
		return nil
	})
}

func TestDRStopgapEndsOnThePromotedCluster(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v3), secondCluster(t, v4), "orders")
	p.a.setPolicy("cap", "^orders$", object{"max-length": 5})
	p.w.ok("dr", "protect", "orders", "--yes")
	watch := p.keepInStep()
	stopgaps := func(v *testVhost) (ids []string) {
		var records []struct {
			Name  string
			Value any
		}
		v.c.get("global-parameters", &records)
		for _, r := range records {
			if id, is := strings.CutPrefix(r.Name, "warren.stopgap."); is && strings.Contains(fmt.Sprint(r.Value), v.Name) {
				v.c.removeAtEnd(apiPath("global-parameters", r.Name))
				ids = append(ids, id)
			}
		}
		return ids
	}
	p.bare.ok("set-policy", "orders", "--vhost", p.a.Name, "--context", "a", "max-length=50", "--for", "1h", "--yes")
	stopgaps(p.a)
	watch.awaitOutput("Kept b in step")
	sent := p.send(p.a, "orders", 1, 30)
	p.b.awaitReady("orders", 30)

	p.w.ok("dr", "switchover", "--yes")
	drRequireNumbers(t, "under the stopgap", numbersOf(t, p.b.consumeAll("orders")), sent)
	p.bare.ok(append([]string{"end-stopgap", "--context", "b", "--yes"}, stopgaps(p.b)...)...)
	p.send(p.b, "orders", 1, 30)
	p.b.awaitReady("orders", 5)
}

func TestDRWatcherLeavesTheStandbyOfAnEmptiedPrimary(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "orders")
	p.w.ok("dr", "protect", "--queue-pattern", ".*", "--yes")
	p.send(p.a, "orders", 1, 10)
	p.b.awaitReady("orders", 10)
	before := drTopology(p.b)
	for _, user := range drLinkUsers(p.a) { // they lose the permissions by which they are found
		p.a.c.removeAtEnd(apiPath("users", user))
	}
	p.a.c.delete(apiPath("vhosts", p.a.Name))
	p.a.c.put(apiPath("vhosts", p.a.Name), object{})
	p.a.permit(lab.User)
	p.a.declare("orders", "quorum", nil)
	p.a.bind("another", "direct", "orders", "orders")

	watch := p.keepInStep()
	watch.awaitOutput("b may have the only copy")
	p.w.run("dr", "protect", "--yes").requireExit(3).requireOutput("primary-forgot")
	requireEqual(t, "the standby's topology", drTopology(p.b), before)
	if _, runs := drJournal(p.w); runs != 1 || len(p.a.queues()) != 1 || p.b.depth("orders") != 10 {
		t.Errorf("after %d runs the primary has %v, and the standby %d messages", runs, p.a.queues(), p.b.depth("orders"))
	}
}
