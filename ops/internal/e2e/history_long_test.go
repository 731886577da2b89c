//go:build long

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/lab"
)

// requestLog is what warren has sent, as "GET /api/nodes".
type requestLog struct {
	mu   sync.Mutex
	sent []string
}

func (l *requestLog) add(request string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sent = append(l.sent, request)
}

func (l *requestLog) take() (sent []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	sent, l.sent = l.sent, nil
	return sent
}

// loggedWarren reaches the first node through a proxy. Its AMQP address only notes that it was dialled.
func loggedWarren(t *testing.T, c *testCluster) (*testWarren, *requestLog) {
	log := &requestLog{}
	proxy := beforeEachRequest(t, c.Nodes[0], func(r *http.Request) { log.add(r.Method + " " + r.URL.Path) })
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			log.add("AMQP")
			_ = conn.Close()
		}
	}()
	return newWarren(t).with("--url", proxy, "--amqp-url", "amqp://"+listener.Addr().String()), log
}

func (w *testWarren) events() (events []pastEvent) {
	w.t.Helper()
	w.ok("history", "--json").decode(&events)
	return events
}

func TestHistoryIsSharedByTwoRecordersAndShowsItsGaps(t *testing.T) {
	t.Parallel()
	c := fourNodes(t, v4)
	v, w := c.newVhost(), newWarren(t)
	one, other := w.with("--url", c.Nodes[0].URL()), w.with("--url", c.Nodes[1].URL())
	set := func(policy string, length int) { v.setPolicy(policy, "^"+policy, object{"max-length": length}) }
	v.declare("lonely", "quorum", amqp091.Table{"x-quorum-initial-group-size": 1})
	began, first := time.Now(), one.start("record")
	one.awaitRead(began, "policies", "queues")
	second := other.start("record")
	second.awaitOutput("Another warren records")
	set("before", 1)
	other.awaitEvent("policy-added", v.Name+"/before")
	first.kill()
	set("after", 1)
	one.awaitEvent("policy-added", v.Name+"/after")
	second.awaitOutput("Recording ")
	events := other.events()
	for kind, want := range map[string]int{"policy-added": 2, "undersized": 1, "gap": 0} {
		if len(eventsLike(events, kind, "")) != want {
			t.Errorf("want %d of %s in %+v", want, kind, events)
		}
	}

	second.kill()
	set("after", 2)
	open := one.awaitEvent("gap", "")
	unrecorded := time.Now()
	one.start("record")
	gap, changed := other.awaitEnd("gap", "", open.Start), other.awaitEvent("policy-changed", v.Name+"/after")
	if open.End != nil || !gap.Start.Equal(open.Start) || gap.End.Before(unrecorded) || changed.Start.Before(*gap.End) {
		t.Errorf("the gap was %+v and is %+v, and the change in it is %+v", open, gap, changed)
	}
	one.ok("queues", atFlag(gap.Start))
	one.ok("queues", atFlag(*gap.End))
	one.run("queues", atFlag(unrecorded)).requireExit(2).requireOutput("nothing was recorded", "choose up to")
	one.ok("report").requireOutput("Nothing is known of")
}

func TestHistoryHasEachKindOfChangeAndMakesNone(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := fourNodes(t, version)
		v, spare := c.newVhost(), c.Nodes[3]
		logged, log := loggedWarren(t, c)
		w := c.warren()
		w.Home = logged.Home
		v.declareQuorumOn("orders", c.Nodes[:3]...)
		v.declare("jobs", "classic", nil)
		worker := v.channel()
		_, err := worker.Consume("orders", "worker", false, false, false, false, nil)
		noError(t, err)
		eventually(t, "the consumer to be listed", func() error {
			var consumers []object
			if v.c.get(apiPath("consumers", v.Name), &consumers); len(consumers) != 1 {
				return fmt.Errorf("they are %v", consumers)
			}
			return nil
		})
		began, recorder := time.Now(), logged.start("record")
		logged.awaitRead(began, "consumers", "bindings", "shovel states", "policies", "queues", "nodes")

		noError(t, worker.Close())
		v.bind("amq.topic", "topic", "orders", "order.#")
		v.shovel("feed", "amqp:///"+v.Name, nil)
		v.setPolicy("tight", "^jobs$", object{"max-length": 20, "overflow": "reject-publish"})
		feeder := v.aidFeed("jobs", 10)
		for kind, name := range map[string]string{
			"consumers-gone": "orders", "binding-added": "orders", "link-added": "feed", "policy-added": "tight",
		} {
			logged.awaitEvent(kind, v.Name+"/"+name)
		}
		var why struct{ Onset struct{ Changes []pastEvent } }
		eventually(t, "the policy before the trouble", func() error {
			r := w.ok("why", "jobs", "-p", v.Name, "--wait", "0", "--json")
			if r.decode(&why); len(eventsLike(why.Onset.Changes, "policy-added", v.Name+"/tight")) != 1 {
				return fmt.Errorf("%s", r)
			}
			return nil
		})
		w.ok("why", "jobs", "-p", v.Name, "--wait", "0").requireOutput("/tight added", "evidence, not proof")
		hangUp(feeder)

		c.tool(spare, "rabbitmq-upgrade", "drain")
		drained := logged.awaitEvent("node-drained", spare.Name)
		var status struct{ Risks []cluster.Risk }
		w.run("status", "--json").decode(&status)
		if !slices.ContainsFunc(status.Risks, func(r cluster.Risk) bool {
			return r.Kind == drained.Kind && r.Since.Equal(drained.Start)
		}) {
			t.Errorf("no risk is since %+v in %+v", drained, status.Risks)
		}
		c.stop(spare)
		c.start(spare)
		logged.awaitEvent("node-restarted", spare.Name)
		logged.awaitEnd("node-drained", spare.Name, drained.Start)

		eventually(t, "the node's statistics", func() error { return checkNodes(c.Cluster, c.Nodes, brokerNode.healthy) })
		w.ok("grow", spare.Name, "all", "--yes")
		noError(t, aidSays(logged.awaitEvent("members-changed", v.Name+"/orders").Summary, "gained a member"))
		recorder.kill()
		events := logged.events()
		for _, kind := range []string{"run", "node-restarted", "members-changed", "binding-added", "link-added"} {
			if len(eventsLike(events, kind, "")) != 1 {
				t.Errorf("want one %s in %+v", kind, events)
			}
		}
		t.Log(logged.ok("history"))
		for _, request := range log.take() {
			if !strings.HasPrefix(request, "GET ") {
				t.Errorf("the recorder sent %s", request)
			}
		}
	})
}

// pastArguments are those of a command, beyond what follows from the kinds of its parameters.
var pastArguments = map[string][]string{
	"connection": {"worker"}, "close-connection": {"worker"}, "readers": {"events"}, "restart-shovel": {"feed"},
	"route": {"shop", "new"}, "set-policy": {"orders", "max-length=5"}, "move": {"orders", "--to-queue", "feed"},
	"why": {"orders"}, "save": {"orders", "saved"}, "migrate vhost": {"/", "new"}, "fix": {"D1"},
	"migrate queue": {"feed", "--in-place"}, "set-limit": {"past", "--disk", "1GiB"},
	"publish": {"shop", "new", "--body", "x"}, "reconcile": {"--target-group-size", "3"},
}

func pastCommand(spec command.Spec, node string) []string {
	args, given := pastArguments[spec.Name]
	for _, p := range spec.Params {
		if given || !p.Required {
			continue
		} else if !p.Positional {
			args = append(args, "--"+p.Name)
		}
		value, known := map[command.Kind]string{
			command.Node: node, command.Queue: "orders", command.Exchange: "shop", command.Vhost: "/",
		}[p.Kind]
		if !known {
			value = append(slices.Clone(p.Choices), "x")[0]
		}
		args = append(args, value)
	}
	if spec.Writes {
		args = append(args, "--dry-run")
	}
	return slices.Concat(strings.Fields(spec.Name), args)
}

// falseBlanks are the places at which the present has something, and the past an empty list, a 0 or a false.
func falseBlanks(path string, present, past any) (places []string) {
	switch now := present.(type) {
	case map[string]any:
		then, _ := past.(map[string]any)
		for key := range now {
			places = append(places, falseBlanks(path+"."+key, now[key], then[key])...)
		}
	case []any:
		then, listed := past.([]any)
		if listed && len(then) == 0 && len(now) > 0 {
			return []string{path}
		}
		for i := 0; i < len(now) && len(now) == len(then); i++ {
			places = append(places, falseBlanks(fmt.Sprintf("%s[%d]", path, i), now[i], then[i])...)
		}
	case float64, bool:
		if past != now && (past == 0.0 || past == false) {
			return []string{path}
		}
	}
	return places
}

func TestThePastAsksTheClusterNothingAndMakesNothingUp(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{Name: "past", Version: v4})
	v := &testVhost{Name: "/", c: c}
	w, log := loggedWarren(t, c)
	v.declare("orders", "quorum", nil)
	v.declare("events", "stream", nil)
	v.bind("shop", "topic", "orders", "#")
	v.setPolicy("limit", "^orders$", object{"max-length": 1000})
	v.shovel("feed", "amqp://", object{"src-uri": "amqp://"})
	v.fill("orders", 30)
	v.fill("events", 5)
	conn, err := amqp091.DialConfig(v.amqpURL(), amqp091.Config{Properties: amqp091.Table{"connection_name": "worker"}})
	noError(t, err)
	defer hangUp(conn)
	worker, err := conn.Channel()
	noError(t, err)
	noError(t, worker.Qos(3, 0, false))
	for _, queue := range []string{"orders", "events"} {
		_, err = worker.Consume(queue, queue, false, false, false, false, nil)
		noError(t, err)
	}
	v.awaitShovel("feed", "running")
	v.awaitDepth("events", 5)
	v.awaitDepth("orders", 30)
	began, recorder := time.Now(), w.start("record")
	w.awaitRead(began, "bindings", "exchanges")
	w.awaitEvent("stuck-consumers", "") // from then on nothing changes
	// These are read again, for statistics that were not there at first.
	at := w.awaitRead(time.Now(), "consumers", "causes", "traffic", "stream readers", "shovel states")
	recorder.kill()
	log.take()

	asked := filepath.Join(w.Home, "asked")
	past := w.with(atFlag(at), "--node-command", "sh "+w.writeFile("node.sh", "echo \"$@\" >>"+asked))
	// The last is part of the overview, and asks whether statistics are off.
	identity := []string{"GET /api/overview", "GET /api/nodes", "GET /api/global-parameters", "GET /api/channels/warren"}
	// Of these, the present is not worth asking: they never end, have an effect, or tell of the history itself.
	uncompared := []string{"record", "tap", "messages", "dr watch", "dr probe", "snapshot", "history", "report"}
	// Its services are sorted by the names of connections, which are not recorded.
	uncompared = append(uncompared, "kafka plan")
	live, answered := c.warren(), 0
	for _, spec := range actions.Commands(command.Shell) {
		args := pastCommand(spec, c.nodeName(0))
		r := past.run(args...)
		t.Log(r) // to be read through
		sent := slices.DeleteFunc(log.take(), func(request string) bool { return slices.Contains(identity, request) })
		if nodeCommand, err := os.ReadFile(asked); len(sent) > 0 || err == nil || strings.Contains(r.Stderr, "goroutine") {
			t.Errorf("%s sent %q, and ran %q", r, sent, nodeCommand)
			_ = os.Remove(asked)
		}
		if spec.Writes || slices.Contains(uncompared, spec.Name) {
			continue
		}
		var present, then any
		args = append(args, "--json")
		if r = past.run(args...); r.Code == 0 && json.Unmarshal([]byte(live.run(args...).Stdout), &present) == nil {
			r.decode(&then)
			if answered++; len(falseBlanks("", present, then)) > 0 {
				t.Errorf("%v are blank in %s\nand the cluster has %v", falseBlanks("", present, then), r, present)
			}
		}
	}
	if answered < 12 {
		t.Errorf("only %d reading commands answer of the past", answered)
	}
}
