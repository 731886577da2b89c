package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/ops/lab"
)

// awkwardNames need escaping in a URL, a shell and an Erlang expression.
var awkwardNames = []string{"a/b?c#d", "100% sure", "größe + 名前", `it's "$(x)"; >>]`, "-n"}

type planReport struct {
	Outcome string
	Run     string
	Results []struct{ Subject, Outcome string }
	Plan    struct {
		Checks []struct {
			ID, Verdict string
			Objects     []struct{ Vhost, Name string }
		}
		Changes []struct{ Subject string }
	}
}

// requireBlock checks that a command with --json was refused by this check, naming these queues.
func requireBlock(t *testing.T, r warrenResult, id string, queues ...string) {
	t.Helper()
	var report planReport
	r.requireExit(3).decode(&report)
	for _, check := range report.Plan.Checks {
		var named []string
		for _, o := range check.Objects {
			named = append(named, o.Name)
		}
		if check.ID == id && check.Verdict == "block" && (len(queues) == 0 || slices.Equal(named, queues)) {
			return
		}
	}
	t.Fatalf("want the block %s on %q, got %s", id, queues, r)
}

func requireMembers(t *testing.T, v *testVhost, queue string, nodes ...*lab.Node) {
	t.Helper()
	var want []string
	for _, n := range nodes {
		want = append(want, n.Name)
	}
	if got := v.queue(queue).Members; !slices.Equal(got, want) {
		t.Fatalf("%s has members %v, want %v", queue, got, want)
	}
}

func leaderCounts(v *testVhost) []int {
	counts := map[string]int{}
	for _, q := range v.queues() {
		counts[q.Leader]++
	}
	return slices.Sorted(maps.Values(counts))
}

func TestMembersAndLeadersChangeUnderAPublisher(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := fourNodes(t, version)
		n, v, w := c.Nodes, c.newVhostNamed(uniqueName("a/b c")), c.warren().withNodeCommand()
		queues := append([]string{"orders", "jobs", "mail"}, awkwardNames...)
		for _, q := range queues {
			v.declareQuorumOn(q, n[0], n[1], n[2])
		}
		v.declare("plain", "classic", nil)
		backlog := v.fill("orders", 2000)
		publisher := startPublisher(t, v.amqpURLs(), "", "orders")

		w.ok("add-member", awkwardNames[0], n[3].Name, "-p", v.Name, "--yes")
		requireMembers(t, v, awkwardNames[0], n...)
		w.ok("delete-member", awkwardNames[0], n[3].Name, "-p", v.Name, "--yes")
		requireMembers(t, v, awkwardNames[0], n[:3]...)
		requireBlock(t, w.run("delete-member", "jobs", n[2].Name, "-p", v.Name, "--yes", "--json"), "group-too-small", "jobs")
		w.ok("delete-member", "jobs", n[2].Name, "-p", v.Name, "--yes", "--accept", "group-too-small")

		w.ok("grow", n[3].Name, "even", "--yes")
		requireMembers(t, v, "jobs", n[0], n[1], n[3])
		requireMembers(t, v, "mail", n[:3]...)
		w.ok("add-member", "jobs", n[2].Name, "-p", v.Name, "--yes")

		w.ok("grow", n[3].Name, "all", "--dry-run")
		w.run("grow", n[3].Name, "all").requireExit(2).requireOutput("--yes")
		w.ok("grow", n[3].Name, "all", "--queue-pattern", "^(?!mail)", "--yes")
		requireMembers(t, v, "mail", n[:3]...)
		w.ok("grow", n[3].Name, "--yes")
		for _, q := range queues {
			requireMembers(t, v, q, n...)
		}
		w.ok("grow", n[3].Name, "--yes").requireOutput("Nothing to do")

		v.c.delete(apiPath("queues", v.Name, "plain"))
		var rebalanced planReport
		w.ok("rebalance", "--yes", "--json").decode(&rebalanced)
		eventually(t, "an even spread", func() error {
			if got := leaderCounts(v); !slices.Equal(got, []int{2, 2, 2, 2}) {
				return fmt.Errorf("leaders are spread %v", got)
			}
			return nil
		})
		if moves := len(rebalanced.Plan.Changes); moves != 6 {
			t.Errorf("%d leaders moved, want 6", moves)
		}

		var shrunk planReport
		w.ok("shrink", n[0].Name, "--yes", "--json").decode(&shrunk)
		if len(shrunk.Results) != len(queues) {
			t.Errorf("got results %v, want one for each queue", shrunk.Results)
		}
		requireBlock(t, w.run("shrink", n[1].Name, "--yes", "--json"), "group-too-small")
		w.ok("shrink", n[1].Name, "--replace", "--yes")
		for _, q := range queues {
			requireMembers(t, v, q, n[0], n[2], n[3])
		}

		v.declareQuorumOn("lone", n[1])
		w.ok("reconcile", "--target-group-size", "3", "--yes")
		if got := v.queue("lone").Members; len(got) != 3 {
			t.Errorf("lone has members %v, want 3", got)
		}
		requireMembers(t, v, "mail", n[0], n[2], n[3])

		publisher.awaitMore(10)
		requireAllFound(t, append(backlog, publisher.stop()...), v.consumeAll("orders"))
	})
}

func TestUnsafeChangesAreRefusedWithANodeDown(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := fourNodes(t, version)
		n, v, w := c.Nodes, c.newVhost(), c.warren().withNodeCommand()
		v.declareQuorumOn("deep", n[1], n[0], n[2])
		v.declareQuorumOn("apart", n[1], n[2], n[3])
		backlog := v.fill("deep", 30000)
		c.kill(n[0]) // also warren's first endpoint
		publisher := startPublisher(t, []string{n[1].AMQPURL(v.Name)}, "", "deep")

		requireBlock(t, w.run("delete-member", "deep", n[1].Name, "-p", v.Name, "--yes", "--json", "--accept",
			"loses-majority"), "loses-majority", "deep")
		requireBlock(t, w.run("shrink", n[2].Name, "--yes", "--json", "--accept", "group-too-small"),
			"loses-majority", "deep")
		requireBlock(t, w.run("grow", n[0].Name, "--yes", "--json"), "target-node")
		requireBlock(t, w.run("add-member", "apart", n[0].Name, "-p", v.Name, "--yes", "--json"), "target-node")
		requireBlock(t, w.run("drain", n[1].Name, "--yes", "--json"), "loses-majority", "deep")
		requireBlock(t, w.run("revive", n[0].Name, "--yes", "--json"), "target-node")
		w.run("drain", n[1].Name, "--yes", "--wait", "1s").requireExit(3).requireOutput("still not safe")
		w.ok("reconcile", "--target-group-size", "4", "--yes").requireOutput("a member is down", "Nothing to do")

		var verdict struct {
			OK, Wait bool
			Blockers []struct{ Vhost, Name, Reason string }
		}
		w.run("ok-to-stop", n[1].Name, "--json").requireExit(3).decode(&verdict)
		if verdict.OK || !verdict.Wait ||
			!slices.ContainsFunc(verdict.Blockers,
				func(b struct{ Vhost, Name, Reason string }) bool { return b.Name == "deep" }) {
			t.Errorf("got %+v, want to wait for deep", verdict)
		}
		requireMembers(t, v, "deep", n[:3]...)
		if c.brokerNodes()[n[1].Name].BeingDrained {
			t.Fatal("a refused drain drained the node")
		}

		w.ok("shrink", n[0].Name, "--replace", "--yes")
		requireMembers(t, v, "deep", n[1:]...)
		requireMajorityNeverWaited(t, w)
		publisher.awaitMore(10)
		t.Logf("the longest gap between confirms was %s", publisher.longestStall())

		// The new member holds the log: the queue lives on without its old leader.
		c.start(n[0])
		c.kill(n[1])
		survivor := startPublisher(t, []string{n[3].AMQPURL(v.Name)}, "", "deep")
		survivor.awaitMore(10)
		c.start(n[1])
		requireAllFound(t, slices.Concat(backlog, publisher.stop(), survivor.stop()), v.consumeAll("deep"))
	})
}

// requireMajorityNeverWaited checks in the journal that the dead member went before the new one came.
// The other order makes a group of four, whose majority on 3.13 stalls until the newcomer has caught up.
func requireMajorityNeverWaited(t *testing.T, w *testWarren) {
	t.Helper()
	var runs []struct{ ID string }
	w.ok("runs", "--json").decode(&runs)
	var run struct{ Events []struct{ Kind, Text string } }
	w.ok("runs", runs[0].ID, "--json").decode(&run)
	var order []string
	for _, e := range run.Events {
		if e.Kind == "started" || e.Kind == "done" {
			order = append(order, e.Kind+" "+strings.Fields(e.Text)[0])
		}
	}
	if want := []string{"started Delete", "done Delete", "started Add", "done Add"}; !slices.Equal(order, want) {
		t.Errorf("the journal has %q, want %q", order, want)
	}
}

func TestDrainAndReviveTheNodeThatWarrenTalksTo(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := fourNodes(t, version)
		n, v, w := c.Nodes, c.newVhost(), c.warren().withNodeCommand()
		for _, q := range []string{"orders", "jobs", "mail", "audit"} {
			v.declareQuorumOn(q, n[0], n[1], n[2])
		}
		v.declareQuorumOn("lone", n[3])
		publisher := startPublisher(t, v.amqpURLs(), "", "orders")

		w.ok("ok-to-stop", n[0].Name)
		w.run("ok-to-stop", n[0].Name, n[1].Name).requireExit(3).requireOutput("never be safe", "orders")
		requireBlock(t, w.run("drain", n[3].Name, "--yes", "--json"), "never-replicated", "lone")
		alone := newWarren(t).with("--url", n[0].URL()).withNodeCommand()
		requireBlock(t, alone.run("drain", n[0].Name, "--yes", "--json"), "last-endpoint")
		requireBlock(t, w.run("drain", n[0].Name, "--yes", "--json", "--read-only"), "read-only")

		w.ok("drain", n[0].Name, "--yes")
		if !c.brokerNodes()[n[0].Name].BeingDrained || v.queue("orders").Leader == n[0].Name {
			t.Fatalf("not drained: %+v, %+v", c.brokerNodes(), v.queue("orders"))
		}
		w.ok("drain", n[0].Name, "--yes").requireOutput("Nothing to do")
		requireBlock(t, w.run("drain", n[1].Name, "--yes", "--json"), "loses-majority")
		publisher.awaitMore(10)

		// Without a node command warren waits for the operator, and verifies.
		byHand := c.warren().start("revive", n[0].Name, "--yes")
		byHand.awaitOutput("rabbitmq-upgrade -n " + n[0].Name + " revive")
		c.tool(n[0], "rabbitmq-upgrade", "revive")
		byHand.wait().requireExit(0)
		for name := range v.queues() {
			var members []struct {
				State string `json:"Raft State"`
			}
			c.get(apiPath("queues", "quorum", v.Name, name, "status"), &members)
			if strings.Contains(fmt.Sprint(members), "noproc") {
				t.Errorf("%s has a stopped member: %v", name, members)
			}
		}

		before := slices.Max(leaderCounts(v))
		if r := c.warren().ok("rebalance", "--yes"); before > 2 && slices.Max(leaderCounts(v)) >= before {
			t.Errorf("the broker's rebalance left %v: %s", leaderCounts(v), r)
		}
		requireAllFound(t, publisher.stop(), v.consumeAll("orders"))
	})
}

func TestAKilledRunResumesAndRollsBack(t *testing.T) {
	t.Parallel()
	onBothVersions(t, killGrowAndResume)
}

// The kill cuts adds short, which leaves stray Raft servers for the resumed run to clear.
func killGrowAndResume(t *testing.T, version string) {
	c := fourNodes(t, version)
	n, v := c.Nodes, c.newVhost()
	const queues = 24
	for i := range queues {
		v.declareQuorumOn(fmt.Sprint("q", i), n[0])
	}
	grown := func() (count int) {
		for _, q := range v.queues() {
			count += len(q.Members) - 1
		}
		return count
	}
	link := newProxy(t, n[0].URL())
	link.throttle(2)
	w := newWarren(t).with("--url", link.URL).withNodeCommand()

	growing := w.start("grow", n[1].Name, "--yes")
	eventually(t, "the first new member", func() error {
		if grown() == 0 {
			return fmt.Errorf("none yet: %s", growing.output())
		}
		return nil
	})
	growing.kill()
	link.restore()
	var runs []struct{ ID, Outcome, Operator string }
	w.ok("runs", "--json").decode(&runs)
	if len(runs) != 1 || runs[0].Outcome != "interrupted" || runs[0].Operator == "" {
		t.Fatalf("got %+v, want one interrupted run", runs)
	}

	w.run("resume", runs[0].ID, "--yes", "--read-only").requireExit(3)
	v.declareQuorumOn("later", n[0])
	w.ok("resume", "--yes")
	requireMembers(t, v, "later", n[0])
	if got := grown(); got != queues {
		t.Fatalf("%d queues grew, want %d", got, queues)
	}
	w.ok("resume", "--yes").requireOutput("no unfinished run")

	w.ok("rollback", runs[0].ID, "--yes")
	if got := grown(); got != 0 {
		t.Errorf("%d queues kept their new member", got)
	}
}
