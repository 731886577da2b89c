package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// requirePolicy waits until the broker says that exactly this definition applies to a queue.
func (v *testVhost) requirePolicy(queue string, want object) {
	v.c.t.Helper()
	eventually(v.c.t, "the policy of "+queue, func() error {
		var q struct {
			Effective any `json:"effective_policy_definition"`
		}
		v.c.get(apiPath("queues", v.Name, queue), &q)
		got, _ := q.Effective.(map[string]any)
		if q.Effective == nil || fmt.Sprint(got) != fmt.Sprint(want) {
			return fmt.Errorf("it is %v, not %v", q.Effective, want)
		}
		return nil
	})
}

func (v *testVhost) policies() (all []object) {
	v.c.get(apiPath("policies", v.Name), &all)
	return all
}

type stopgapResult struct {
	Run, Summary string
	Dropped      int
}

func TestSetPolicyChangesOnlyItsQueuesAndRollsBackWithTheSameChecks(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := sharedCluster(t, version)
		v, w := c.newVhost(), c.warren().with("--json")
		const odd = `a.b (é) $|/%2F`
		base := object{"max-length": 20, "message-ttl": 600000}
		v.setPolicy("base", ".*", base)
		for queue, kind := range map[string]string{odd: "classic", "quorum": "quorum", "aXb (é) $|/%2F": "classic"} {
			v.declare(queue, kind, nil)
			v.fill(queue, 10)
		}
		before := v.policies()
		set := func(words ...string) warrenResult {
			return w.run(append([]string{"set-policy", odd, "--also", "quorum", "-p", v.Name, "--yes"}, words...)...)
		}

		set("max-length=4").requireExit(3).requireOutput("drops-messages", "6 of its 10 ready messages")
		var raised, dropped stopgapResult
		set("max-length=1k").requireExit(0).decode(&raised)
		for _, queue := range []string{odd, "quorum"} {
			v.requirePolicy(queue, object{"max-length": 1000, "message-ttl": 600000})
			v.publish("", queue, numberedRange(11, 50)...)
		}
		v.requirePolicy("aXb (é) $|/%2F", base)

		w.run("rollback", raised.Run, "--yes").requireExit(3).requireOutput("30 of its 50 ready messages")
		v.awaitReady("quorum", 50)
		w.ok("rollback", raised.Run, "--yes", "--accept", "drops-messages").decode(&dropped)
		for _, queue := range []string{odd, "quorum"} {
			v.awaitReady(queue, 20)
		}
		if after := v.policies(); dropped.Dropped != 60 || !reflect.DeepEqual(before, after) {
			t.Errorf("the rollback gave %+v, and left %v", dropped, after)
		}
	})
}

// A classic queue that gets both in one policy drops down to the limit.
func TestALimitThatRejectsDropsNothing(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := sharedCluster(t, version)
		v := c.newVhost()
		for _, queue := range []string{"classic", "quorum"} {
			v.declare(queue, queue, nil)
			v.fill(queue, 10)
		}
		v.declare("control", "classic", nil)
		v.fill("control", 10)
		v.setPolicy("control", "^control$", object{"max-length": 4, "overflow": "reject-publish"})
		c.warren().ok("set-policy", "classic", "--also", "quorum", "max-length=4", "overflow=reject-publish", "-p",
			v.Name, "--yes")
		v.awaitReady("control", 4)
		for _, queue := range []string{"classic", "quorum"} {
			v.requirePolicy(queue, object{"max-length": 4, "overflow": "reject-publish"})
			v.aidRequireHolds(queue, numbersUpTo(10)...)
		}
	})
}

func TestSetPolicyCountsAgainBeforeItApplies(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, w := c.newVhost(), newWarren(t)
	v.declare("q", "classic", nil)
	var readings atomic.Int32
	url := beforeEachRequest(t, c.Nodes[0], func(r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/api/operator-policies") && readings.Add(1) == 2 { // the plan has had the first
			v.fill("q", 10)
		}
	})
	w.run("--url", url, "set-policy", "q", "max-length=4", "-p", v.Name, "--yes").requireExit(3).
		requireOutput("No message that is there now is dropped", "no longer holds", "drop 6 messages")
	if v.depth("q") != 10 || len(v.policies()) > 0 {
		t.Errorf("q has %d, under %v", v.depth("q"), v.policies())
	}
}

func TestRollingBackAPolicyKeepsWhatOthersChanged(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v3)
	v, w := c.newVhost(), c.warren().with("--json")
	v.declare("q", "quorum", nil)
	v.declare("fixed", "quorum", amqp091.Table{"x-max-length": 5})
	v.setPolicy("base", "^q$", object{"max-length": 20, "delivery-limit": 3})
	w.run("set-policy", "fixed", "max-length=9", "-p", v.Name, "--yes").requireExit(3).
		requireOutput("x-max-length=5 outranks")

	var edited stopgapResult
	w.ok("set-policy", "--policy", "base", "max-length=50", "delivery-limit=-1", "-p", v.Name, "--yes").decode(&edited)
	v.requirePolicy("q", object{"max-length": 50})
	v.setPolicy("base", "^q$", object{"max-length": 70})
	w.run("rollback", edited.Run, "--yes", "--accept", "changed-since").requireExit(3).requireOutput("max-length=70")
	v.setPolicy("base", "^q$", object{"max-length": 50, "message-ttl": 600000})
	w.ok("rollback", edited.Run, "--yes")
	v.requirePolicy("q", object{"max-length": 20, "delivery-limit": 3, "message-ttl": 600000})
}

func TestAUsersOwnCommandIsConfirmedJournaledAndRefusedWhenReadOnly(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, w := c.newVhost(), c.warren()
	const odd = `it's "$(id)"; *`
	v.declare(odd, "classic", nil)
	made := filepath.Join(w.Home, "made")
	script := w.writeFile("note", `printf '%s|' "$@" >>`+made+`; echo "at amqp://me:hunter2@mq1"; test "$3" != fail`)
	w.addConfig(fmt.Sprintf(`
		[commands.note]
		kind = "queue"
		run = "sh %[1]s {name} {vhost}"
		[commands.fail]
		kind = "cluster"
		run = "sh %[1]s a b fail"
		[commands.hang]
		kind = "cluster"
		run = "sleep 600"
		timeout = "50ms"`, script))
	note := []string{"run-command", "note", odd, "-p", v.Name}

	w.run(note...).requireExit(2).requireOutput("add --yes")
	w.with("--read-only", "--yes").run(note...).requireExit(3).requireOutput("read-only")
	var done stopgapResult
	w.with("--yes", "--json").ok(note...).decode(&done)
	if got, _ := os.ReadFile(made); string(got) != odd+"|"+v.Name+"|" {
		t.Errorf("the command got %q", got)
	}
	if shown := w.ok("runs", done.Run).requireOutput("| at amqp://me:"); strings.Contains(shown.Stdout, "hunter2") {
		t.Error(shown)
	}
	w.run("run-command", "fail", "--yes").requireExit(1).requireOutput("exit status 1")
	w.run("run-command", "hang", "--yes").requireExit(1).requireOutput("cut off")
	w.run("resume", "--yes").requireExit(1).requireOutput("was not seen to end")
}

func TestWhatConsumersHoldCountsAgainstALimit(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, w, queues := c.newVhost(), c.warren(), []string{"classic", "quorum"}
	_, ch := v.aidChannel("holder")
	for _, kind := range queues {
		v.declare(kind, kind, nil)
		v.fill(kind, 100)
		v.aidConsume(ch, kind, 80, aidHang)
		v.awaitReady(kind, 20)
	}
	limit := []string{"set-policy", "classic", "--also", "quorum", "max-length=30", "-p", v.Name, "--yes"}
	w.run(limit...).requireExit(3).requireOutput("drops-messages", "70 messages are dropped if its consumers give back")
	w.ok(append(limit, "--accept", "drops-messages")...)

	closing := []string{"close-connection", "holder", "-p", v.Name}
	eventually(t, "the channel's figures", func() error {
		return aidSays(w.run(append(closing, "--dry-run")...).Stdout, "160 unacknowledged")
	})
	w.run(append(closing, "--yes")...).requireExit(3).requireOutput("length-limit", "up to 70 messages dropped")
	w.ok(append(closing, "--yes", "--accept", "length-limit")...)
	for _, queue := range queues {
		v.awaitReady(queue, 30)
	}
}

func TestSetPolicyKeepsDeadLettersFromGoingNowhere(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, w := c.newVhost(), c.warren()
	for _, queue := range []string{"jobs", "dead"} {
		v.declare(queue, "classic", nil)
	}
	v.bind("dx", "direct", "dead", "other")
	set := func(settings ...string) warrenResult {
		return w.run(slices.Concat([]string{"set-policy", "jobs", "-p", v.Name, "--yes"}, settings)...)
	}
	set("dead-letter-exchange=dx").requireExit(3).requireOutput("dead-letter-route", `no binding for "jobs"`)
	set("dead-letter-exchange=dx", "dead-letter-routing-key=other").requireExit(0)
	v.fill("jobs", 20)
	set("dead-letter-exchange=", "dead-letter-routing-key=").requireExit(3).requireOutput("no longer dead-lettered")
}

func TestAPolicysPriorityCanBeAnyNumber(t *testing.T) {
	t.Parallel()
	c := secondCluster(t, v4)
	v, w := c.newVhost(), c.warren()
	v.declare("jobs", "classic", nil)
	path := apiPath("policies", v.Name, "odd")
	c.put(path, object{"pattern": "^jobs$", "priority": 1.5, "definition": object{"max-length": 5}})
	w.ok("set-policy", "--policy", "odd", "max-length=7", "-p", v.Name, "--yes")
	var policy struct {
		Priority   float64
		Definition map[string]int
	}
	if c.get(path, &policy); policy.Priority != 1.5 || policy.Definition["max-length"] != 7 {
		t.Errorf("the policy is %+v", policy)
	}
}

func TestARollbackFromAnotherContextActsOnTheClusterOfItsRun(t *testing.T) {
	t.Parallel()
	here := sharedCluster(t, v4).newVhost()
	there := secondCluster(t, v4).newVhostNamed(here.Name)
	there.declare("q", "classic", nil)
	here.declare("q", "classic", nil)
	w := newWarren(t).with("--json", "--yes")
	w.addContext("here", here.c)
	w.addContext("there", there.c)

	// Both get the same policy, so that only the journal says which is to lose it.
	var set stopgapResult
	w.ok("set-policy", "q", "max-length=5", "-p", here.Name, "--context", "there")
	w.ok("set-policy", "q", "max-length=5", "-p", here.Name, "--context", "here").decode(&set)
	here.requirePolicy("q", object{"max-length": 5})
	w.ok("rollback", set.Run, "--context", "there")
	if kept := there.policies(); len(kept) != 1 || len(here.policies()) != 0 {
		t.Errorf("the run's cluster has %v, and the other %v", here.policies(), kept)
	}
}
