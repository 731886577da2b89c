package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/warren/warren/ops/text"
)

func TestConsoleRunIsStoppedByHangUpAndResumedNextTime(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v := c.newVhost()
	const from, to, messages = "tëst/queue #1?", "spare", 300
	v.declare(from, "quorum", nil)
	v.declare(to, "quorum", nil)
	v.fill(from, messages)
	w := c.warren()

	first := w.onTerminal().see("Overview")
	first.send("2/"+v.Name+" tëst\r").see("1 of ", from)
	first.send(":" + text.Command("move", from, "-p", v.Name, "--to-queue", to, "--rate", "50") + "\r").see("y run")
	first.confirm("y").see("of 300 messages")
	first.signal(syscall.SIGHUP)
	first.requireRestored()
	first.see("stopped (run ")
	if left, moved := v.depth(from), v.depth(to); left == 0 || left+moved != messages {
		t.Fatalf("after the hang-up, %d messages are left and %d moved", left, moved)
	}

	second := w.onTerminal().see("A run did not finish")
	second.confirm("\r").see("Resume: ", "y run").confirm("y").see("DONE")
	second.send("q").requireRestored()
	if left, moved := v.depth(from), v.depth(to); left != 0 || moved != messages {
		t.Errorf("after resuming, %d messages are left and %d moved", left, moved)
	}
}

func TestAMarkedQueueIsMovedAsideAndTheOthersFollow(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	for _, name := range []string{"first", "second"} {
		v.declare(name, "classic", nil)
		v.fill(name, 5)
	}
	console := v.c.warren().onTerminal().see("Overview")
	console.send("2/"+v.Name+"\r").see("2 of ", "second").send("  ").see("2 marked")
	console.send("a").see("Actions for 2").send("/delete-queue\r").see("go on").send("\r").see("move aside")
	console.send("r").see("warren.aside")
	console.confirm("y").see("to run this plan").send("first").confirm("\r").see("/second")
	console.send("\x1b").see("1 of 2 were done").send("q").requireRestored()
	if aside, left := v.depth("warren.aside.first"), v.depth("second"); aside != 5 || left != 5 {
		t.Errorf("%d messages are aside, and %d in the queue that was cancelled", aside, left)
	}
}

func TestConsoleOutlivesItsLinkAndSwitchesContext(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v := c.newVhost()
	v.declare("kept", "quorum", nil)
	proxy := newProxy(t, c.Nodes[0].URL())
	w := newWarren(t)
	w.addContext("old", sharedCluster(t, v3))
	w.Env = append(w.Env, "NO_COLOR=1", "LC_ALL=C")

	console := w.onTerminal("--url", proxy.URL).see(v4)
	console.send("2/"+v.Name+"\r").see("1 of ", "kept")
	proxy.cut()
	console.see("UNREACHABLE").send("\r").see("Queues > ")
	proxy.restore()
	console.send("\x12").see("RAFT STATE")
	console.send("C").see("Switch to another cluster").send("\r").see("old " + v3)
	console.send("\x03").requireRestored()

	out := console.output()
	for what, found := range map[string]bool{
		"asked the terminal a question": strings.Contains(out, "\x1b]11;?") || strings.Contains(out, "\x1b[6n"),
		"used colour":                   regexp.MustCompile(`\x1b\[0*[1-9;][0-9;]*m`).MatchString(out),
		"drew more than ASCII":          strings.ContainsFunc(out, func(r rune) bool { return r > '~' }),
	} {
		if found {
			t.Errorf("the console %s", what)
		}
	}
}

func TestConsoleTwinsAgreeWithTheBroker(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v3)
	v := c.newVhost()
	const name = "tëst/queue #1?\x1b[2J"
	v.declare(name, "quorum", nil)
	v.declare("old", "classic", nil)
	v.setPolicy("ha", "^old", object{"ha-mode": "all"})
	v.fill(name, 7)
	w := c.warren()

	type queue struct {
		Name, Leader  string
		Members, Live []string
		Messages      *int
	}
	var queues []queue
	eventually(t, "the backlog to be listed", func() error {
		if w.ok("queues", "--vhost", v.Name, "--json").decode(&queues); len(queues) != 2 || queues[1].Messages == nil ||
			*queues[1].Messages != 7 {
			return fmt.Errorf("got %+v", queues)
		}
		return nil
	})
	if got, want := queues[1], v.queue(name); got.Name != name || got.Leader != want.Leader ||
		len(got.Members) != len(want.Members) || !slices.Equal(got.Live, got.Members) {
		t.Errorf("warren lists %+v, and the broker %+v", got, want)
	}
	w.ok("queues", "-p", v.Name).requireOutput(`tëst/queue #1?\x1b[2J`)
	w.run("queues", "-p", v.Name+"x").requireExit(2).requireOutput("has no vhost")

	var policies []struct {
		Mirroring bool
		Queues    []string
	}
	if w.ok("policies", "-p", v.Name, "--json").decode(&policies); len(policies) != 1 || !policies[0].Mirroring ||
		!slices.Equal(policies[0].Queues, []string{"old"}) {
		t.Errorf("the policies are %+v", policies)
	}
	var nodes []struct{ Name, State, Version string }
	if w.ok("nodes", "--json").decode(&nodes); len(nodes) != len(c.Nodes) || nodes[0].Name != c.nodeName(0) ||
		nodes[0].State != "running" || nodes[0].Version != v3 {
		t.Errorf("the nodes are %+v", nodes)
	}
	var status struct{ Nodes int }
	if w.run("status", "--json").
		decode(&status); status.Nodes != len(c.Nodes) { // other tests' queues decide the exit code
		t.Errorf("the status counts %d nodes", status.Nodes)
	}
	w.run().requireExit(2).requireOutput("needs a terminal")
}

func TestTheDemoWithoutABrokerOpensItsRecording(t *testing.T) {
	w := newWarren(t)
	w.Env = append(w.Env, "PATH="+t.TempDir(), "WARREN_CACHE_DIR="+t.TempDir(), "WARREN_LAB_DIR="+t.TempDir())
	console := w.onTerminal("demo").see("install micromamba", "Press enter")
	console.send("\r").see("RECORDING").send("2").see("fraud-checks").send("8").see("rolling-restart").send("q").
		requireRestored()
}
