package e2e

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"
	"github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

// runbookShop is a cluster with a quorum queue under a confirming publisher, a stream, and a watch on every majority.
type runbookShop struct {
	*testCluster
	v         *testVhost
	publisher *testPublisher
	// log gets a line for each command that a runbook runs.
	log string

	mu       sync.Mutex
	readings int
	breaches []string
}

const runbookStreamed = 50

func newRunbookShop(t *testing.T, c *testCluster) *runbookShop {
	s := &runbookShop{testCluster: c, v: c.newVhost(), log: filepath.Join(t.TempDir(), "commands")}
	for _, queue := range []string{"orders", "q1", "q2", "q3"} {
		s.v.declareQuorumOn(queue, c.Nodes[:3]...)
	}
	s.v.declare("events", "stream", nil)
	s.v.fill("events", runbookStreamed)
	s.publisher = startPublisher(t, s.v.amqpURLs(), "", "orders")
	ctx, stop := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	nodes := slices.Clone(c.Nodes)
	watching.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			s.readMajorities(nodes[i%len(nodes)])
			time.Sleep(200 * time.Millisecond)
		}
	})
	t.Cleanup(func() {
		stop()
		watching.Wait()
	})
	return s
}

func (s *runbookShop) readMajorities(from *lab.Node) {
	var queues []brokerQueue
	var nodes []brokerNode
	if callNode(from, http.MethodGet, "queues?disable_stats=true", nil, &queues) != nil ||
		callNode(from, http.MethodGet, "nodes", nil, &nodes) != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.readings++
	for _, q := range queues {
		out := slices.DeleteFunc(slices.Clone(q.Members), func(member string) bool {
			return slices.ContainsFunc(nodes, func(n brokerNode) bool {
				return n.Name == member && n.Running && !n.BeingDrained
			})
		})
		if len(q.Members) > 0 && 2*len(out) >= len(q.Members) {
			s.breaches = append(s.breaches, fmt.Sprintf("%s lacked %v of %v", q.Name, out, q.Members))
		}
	}
}

// requireUnharmed ends the traffic, and reads every message back.
func (s *runbookShop) requireUnharmed() {
	s.t.Helper()
	s.publisher.awaitMore(10)
	requireAllFound(s.t, s.publisher.stop(), s.v.consumeAll("orders"))
	ch := s.v.channel()
	noError(s.t, ch.Qos(runbookStreamed, 0, false))
	stream, err := ch.Consume("events", "", false, false, false, false, amqp091.Table{"x-stream-offset": "first"})
	noError(s.t, err)
	var streamed []amqp091.Delivery
	for len(streamed) < runbookStreamed {
		select {
		case d := <-stream:
			streamed = append(streamed, d)
		case <-time.After(waitLimit):
			s.t.Fatalf("the stream gave %d messages", len(streamed))
		}
	}
	requireAllFound(s.t, numbersUpTo(runbookStreamed), streamed)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.readings == 0 || len(s.breaches) > 0 {
		s.t.Fatalf("in %d readings, majorities were lost: %v", s.readings, s.breaches)
	}
}

// logged is a command that logs what and its arguments, and then runs a lab command on them, if one is given.
func (s *runbookShop) logged(what string, labCommand ...string) string {
	script := "echo " + what + ` "$@" >> ` + shellquote.Join(s.log)
	if len(labCommand) > 0 {
		script += "; exec " + shellquote.Join(append([]string{warrenBinary(s.t), "lab", "--dir", testLab.Dir},
			labCommand...)...) + ` "$@"`
	}
	return shellquote.Join("sh", "-c", script, "sh")
}

// takeLog returns the commands that ran since it was last called.
func (s *runbookShop) takeLog() []string {
	data, _ := os.ReadFile(s.log)
	_ = os.Remove(s.log)
	return strings.Split(strings.TrimSpace(string(data)), "\n")
}

func (s *runbookShop) requireRestartedOnce() {
	s.t.Helper()
	var want []string
	for _, n := range s.Nodes {
		want = append(want, "restart "+n.Name)
	}
	requireEqual(s.t, "the commands", s.takeLog(), want)
	for _, n := range s.brokerNodes() {
		if !n.Running || n.BeingDrained {
			s.t.Fatalf("%s is not back in service", n.Name)
		}
	}
}

func TestRunbookRollingRestartSurvivesAKillAndPausesForASecondNode(t *testing.T) {
	t.Parallel()
	s := newRunbookShop(t, ownCluster(t, lab.Spec{Version: v4, Size: 3}))
	w, first, second, third := s.warren().withNodeCommand(), s.Nodes[0], s.Nodes[1], s.Nodes[2]
	run := []string{"runbook", "run", "rolling-restart", "--set", "restart=" + s.logged("restart", "restart") + " {node}"}
	w.ok(append(run, "--dry-run")...).requireOutput("Drain "+third.Name, "Spread the leaders")

	before := first.PID()
	p := w.start(append(run, "--yes")...)
	p.awaitOutput("$ sh -c")
	eventually(t, "the restart to begin", func() error { _, err := os.Stat(s.log); return err })
	p.kill()
	s.warren().run("drain", second.Name, "--dry-run").requireExit(3).
		requireOutput("another-run", "Runbook rolling-restart")
	eventually(t, "the restart to finish without warren", func() error {
		if q := s.v.queue("orders"); first.PID() == before || !s.brokerNodes()[first.Name].healthy() || len(q.Online) < 3 {
			return fmt.Errorf("online: %v", q.Online)
		}
		return nil
	})

	s.kill(third)
	impatient := w.with()
	impatient.Env = append(impatient.Env, "WARREN_WAIT_LIMIT=8s")
	impatient.run("resume", "--yes").requireExit(3).requireOutput("PAUSED", "would lose their majority", third.Name)
	if s.brokerNodes()[second.Name].BeingDrained {
		t.Fatal("the run drained a second node beside a dead one")
	}

	s.start(third)
	w.ok("resume", "--yes")
	s.requireRestartedOnce()
	s.requireUnharmed()
}

// The node set changes, so the four runbooks share one cluster and take turns.
func TestRunbooksChangeTheNodes(t *testing.T) {
	t.Parallel()
	runbookChangeNodes(t, v4)
}

func runbookChangeNodes(t *testing.T, version string) {
	s := newRunbookShop(t, ownCluster(t, lab.Spec{Version: version, Size: 3}))
	w := s.warren().withNodeCommand()
	runbookPatchHosts(s, w)
	fourth := runbookAddNode(s, w)
	runbookDecommission(s, w, s.Nodes[2])
	runbookReplace(s, w, fourth)
	s.requireUnharmed()
}

func runbookPatchHosts(s *runbookShop, w *testWarren) {
	broker, before := s.Nodes[1], s.Nodes[1].PID()
	run := []string{
		"runbook", "run", "kubernetes-nodes", "--yes",
		"--set", `pods=sh -c 'echo No resources found >&2; [ "$1" = empty ] || echo pod/` + broker.ShortName() +
			`' sh {host}`,
		"--set", "cordon=" + s.logged("cordon") + " {host}", "--set", "patch=" + s.logged("patch") + " {host}",
	}
	// The brokers of one host are judged together.
	w.run(append(run, "--set", "hosts=crowded="+s.Nodes[0].Name+"+"+broker.Name)...).requireExit(3).
		requireOutput("would lose their majority")

	// A selector that matches nothing is no error to kubectl.
	w.run(append(run, "--set", "hosts=empty")...).requireExit(3).requireOutput("No broker was found on empty")

	w.ok(append(run, "--set", "hosts=worker,empty",
		"--set", "evict="+runbookIfBrokers(s.logged("evict", "stop")), "--set",
		"uncordon="+runbookIfBrokers(s.logged("uncordon", "start")))...)
	requireEqual(s.t, "the commands", s.takeLog(), []string{
		"cordon worker", "evict " + broker.Name, "patch worker", "uncordon " + broker.Name, "cordon empty", "patch empty",
	})
	if now := s.brokerNodes()[broker.Name]; broker.PID() == before || !now.Running || now.BeingDrained {
		s.t.Fatalf("%s was not restarted and put back: %+v", broker.Name, now)
	}

	// As on Kubernetes, the broker has only begun to start when its host is uncordoned.
	uncordon := shellquote.Join("sh", "-c", s.logged("uncordon", "start")+` "$@" &`, "sh") + " {nodes}"
	w.run("runbook", "run", "kubernetes-nodes", "--yes", "--set", "hosts=worker="+broker.Name, "--set", "cordon=true",
		"--set", "evict="+runbookIfBrokers(s.logged("evict", "stop")), "--set", "patch=false",
		"--set", "uncordon="+uncordon).requireExit(1)
	w.ok("rollback", runbookRuns(w)[0].ID, "--yes")
	if now := s.brokerNodes()[broker.Name]; !now.Running {
		s.t.Fatalf("the rollback ended before %s was back: %+v", broker.Name, now)
	}
	requireEqual(s.t, "the commands", s.takeLog(), []string{"evict " + broker.Name, "uncordon " + broker.Name})
}

func runbookIfBrokers(command string) string {
	return shellquote.Join("sh", "-c", `[ $# = 0 ] || `+command+` "$@"`, "sh") + " {nodes}"
}

func runbookAddNode(s *runbookShop, w *testWarren) *lab.Node {
	p := w.start("runbook", "run", "add-node", "--set", "node="+s.Name+"-4@localhost", "--yes")
	p.awaitOutput("By hand")
	added, err := s.AddNode(context.Background())
	noError(s.t, err)
	p.wait().requireExit(0)
	members, leaders := 0, 0
	for _, q := range s.v.queues() {
		if len(q.Members) != 3 {
			s.t.Fatalf("%s has the members %v", q.Name, q.Members)
		}
		if slices.Contains(q.Members, added.Name) {
			members++
		}
		if q.Leader == added.Name {
			leaders++
		}
	}
	requireEqual(s.t, "the new node's members and leaders", []int{members, leaders}, []int{3, 1})
	return added
}

func runbookDeclareClassicOn(s *runbookShop, queue string, node *lab.Node) {
	s.put(apiPath("queues", s.v.Name, queue),
		object{"durable": true, "node": node.Name, "arguments": object{"x-max-priority": 3}})
	s.v.bind("shop", "direct", queue, queue)
}

func runbookRequireGone(s *runbookShop, node *lab.Node, classic string) {
	s.t.Helper()
	if _, listed := s.brokerNodes()[node.Name]; listed {
		s.t.Fatalf("%s is still a node", node.Name)
	}
	for _, q := range s.v.queues() {
		if q.Node == node.Name || slices.Contains(q.Members, node.Name) || q.Type != "classic" && len(q.Members) != 3 ||
			strings.HasPrefix(q.Name, "warren.") {
			s.t.Fatalf("%s is left as %+v", q.Name, q)
		}
	}
	before := s.v.depth(classic)
	s.v.publish("shop", classic, numbered(0))
	if after := s.v.depth(classic); after != before+1 {
		s.t.Fatalf("%s lost its binding: %d messages, then %d", classic, before, after)
	}
	s.v.declare(classic, "classic", amqp091.Table{"x-max-priority": 3}) // its clients can still declare it
}

func runbookDecommission(s *runbookShop, w *testWarren, node *lab.Node) {
	runbookDeclareClassicOn(s, "reports", node)
	sent := s.v.fill("reports", 200)
	// The publish rate of the filling takes a few seconds to fall to nothing.
	eventually(s.t, "reports to read as idle", func() error {
		if r := w.run("move-classic", node.Name, "--dry-run"); r.Code != 0 {
			return fmt.Errorf("%s", r)
		}
		return nil
	})
	w.ok("runbook", "run", "decommission-node", "--set", "node="+node.Name, "--yes")
	runbookRequireGone(s, node, "reports")
	requireEqual(s.t, "the classic queue's messages", numbersOf(s.t, s.v.consumeAll("reports")), append(sent, 0))
}

func runbookReplace(s *runbookShop, w *testWarren, dead *lab.Node) {
	runbookDeclareClassicOn(s, "exports", dead)
	successor, err := s.AddNode(context.Background())
	noError(s.t, err)
	run := []string{"runbook", "run", "replace-node", "--set", "node=" + dead.Name, "--set",
		"successor=" + successor.Name, "--yes"}
	w.run(run...).requireExit(3).requireOutput("is running")
	s.kill(dead)
	w.run(run...).requireExit(3).requireOutput("PAUSED", "exports", "lost for good")
	w.ok("resume", "--yes", "--accept", "loses-messages")
	runbookRequireGone(s, dead, "exports")
	for _, q := range s.v.queues() {
		if q.Name != "reports" && q.Node != successor.Name && !slices.Contains(q.Members, successor.Name) {
			s.t.Fatalf("the successor has no part in %+v", q)
		}
	}
}
