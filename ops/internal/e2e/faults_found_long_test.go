//go:build long

package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

// Cases that the fault run meets only by chance.

// Kafka gives the whole backlog in one fetch. No more than a window of it may come twice, and none unannounced.
func TestKafkaRollbackRepeatsOnlyWhatItSays(t *testing.T) {
	t.Parallel()
	kafka := sharedKafka(t)
	playAmidMessages(t, kafka, roundOf(3, v4, killedWarren, legNamed("kafka rollback")), 2400)
	playAmidMessages(t, kafka, roundOf(4, v4, cutLink, legNamed("kafka rollback")), 1200)
}

// killBeforeTidying kills a command when it has moved a queue's last message, and is about to remove its inlet or its
// shovel's user. command is given the URL by which to reach the cluster. It returns the path of what is left.
func killBeforeTidying(t *testing.T, c *testCluster, command func(url string) *warrenProcess) (path string) {
	tidying := regexp.MustCompile(`^/api/(exchanges/.*/warren\.into|users/warren\.move)\.`)
	trap := &requestTrap{t: t, caught: make(chan struct{})}
	var first sync.Once
	trap.await(command(beforeEachRequest(t, c.Nodes[0], func(r *http.Request) {
		if r.Method == http.MethodDelete && tidying.MatchString(r.URL.Path) {
			first.Do(func() {
				path = strings.TrimPrefix(r.URL.EscapedPath(), "/api/")
				close(trap.caught)
			})
			<-r.Context().Done()
			panic(http.ErrAbortHandler)
		}
	}))).kill()
	if !c.exists(path) {
		t.Fatalf("%s is gone already", path)
	}
	return path
}

// The next run finds the queue empty, and so moves nothing. On 4.2 a long backlog goes by the shovel.
func TestMigrationRemovesWhatAKilledMoveLeft(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		for _, route := range []string{"--to-queue=orders.v2", "--in-place"} {
			for _, then := range []string{"queue", "rollback"} {
				t.Run(route+", then "+then, func(t *testing.T) {
					t.Parallel()
					c := sharedCluster(t, version)
					v := migrateShop(c.newVhost())
					migrateBacklog(v, 1500)
					flags := []string{"orders", "--vhost", v.Name, "--idle", "0s", "--accept", "default-exchange", "--yes"}
					begin := append([]string{"migrate", "queue", route}, flags...)
					left := killBeforeTidying(t, c, func(url string) *warrenProcess {
						return newWarren(t).with("--url", url).start(begin...)
					})
					if then == "rollback" {
						begin = append([]string{"migrate", "rollback"}, flags...)
					}
					if c.warren().ok(begin...); c.exists(left) {
						t.Errorf("%s is still there", left)
					}
				})
			}
		}
	})
}

func TestSwitchoverRemovesWhatAKilledMoveLeft(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v3), secondCluster(t, v4), "orders")
	p.a.bind(drExchange, "direct", "orders", "another key")
	p.a.publish(drExchange, "another key", numberedRange(1, 2)...) // before there is a tap, so no copy is set aside
	p.w.ok("dr", "protect", "orders", "--yes")
	left := killBeforeTidying(t, p.b.c, func(url string) *warrenProcess {
		w, switchover := p.switchoverThrough(&requestTrap{URL: url})
		return w.start(switchover...)
	})
	if p.w.ok("dr", "switchover", "--yes"); p.b.c.exists(left) {
		t.Errorf("%s is still there", left)
	}
	drRequireNumbers(t, "on the standby", numbersOf(t, p.b.consumeAll("orders")), []int{1, 2})
}

func TestAChangeOnTheSmallerSideOfAPartitionIsNotCalledDone(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{Version: v3, Size: 3})
	v, alone := c.newVhost(), c.Nodes[0]
	v.declare("orders", "classic", nil)
	v.fill("orders", 3)
	var split sync.Once
	w := newWarren(t).with("--url", beforeEachRequest(t, alone, func(r *http.Request) {
		if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/policies/") {
			split.Do(func() {
				_, _ = runTool(alone, "rabbitmqctl", "eval",
					"[{erlang:set_cookie(N, apart), erlang:disconnect_node(N)} || N <- nodes()].")
			})
		}
	}))
	limit := []string{"set-policy", "orders", "max-length=500", "--vhost", v.Name, "--yes"}
	w.run(limit...).requireExit(1).requireOutput("UNKNOWN", "sees only 1 of 3")
	for _, command := range [][]string{
		limit, {"resume", "--yes"}, {"rollback", w.journal()[0].ID, "--yes"}, {"purge", "orders", "--vhost", v.Name, "--yes"},
	} {
		w.run(command...).requireExit(3).requireOutput("--accept minority")
	}
	w.ok("save", "orders", "orders.jsonl", "--vhost", v.Name, "--yes")
	w.ok("purge", "orders", "--vhost", v.Name, "--yes", "--accept", "minority")

	policies := func() (all []object) {
		c.get("policies/"+v.Name, &all)
		return all
	}
	noError(t, alone.Kill(t.Context()))
	c.start(alone)
	if left := policies(); len(left) > 0 {
		t.Fatalf("the restart has not undone the change: %v", left)
	}
	w.ok("resume", "--yes")
	if len(policies()) != 1 {
		t.Error("the resumed run has not set the policy again")
	}
}

// Until it lapsed, its announcement would block other operators.
func TestARollbackWithdrawsTheAnnouncementOfAKilledRun(t *testing.T) {
	t.Parallel()
	c := fourNodes(t, v4)
	c.newVhost().declareQuorumOn("orders", c.Nodes[0])
	trap := newTrap(t, c.Nodes[0], http.MethodPost, "/replicas/add")
	w := newWarren(t).with("--url", trap.URL).withNodeCommand()
	trap.await(w.start("grow", c.nodeName(1), "--yes")).kill()
	id := w.journal()[0].ID
	announcement := apiPath("global-parameters", "warren.run."+id)
	if !c.exists(announcement) {
		t.Fatal("the run was not announced")
	}
	if w.ok("rollback", id, "--yes"); c.exists(announcement) {
		t.Error("it is still announced")
	}
}

// stutter has a quorum queue's member on one node stand still and run by turns, for as long as it lives.
func (v *testVhost) stutter(queue string, node *lab.Node, still, running time.Duration) {
	v.c.t.Helper()
	v.c.tool(node, "rabbitmqctl", "eval", fmt.Sprintf(`Member = whereis('%s_%s'), spawn(fun Lag() ->
		erlang:suspend_process(Member), timer:sleep(%d), erlang:resume_process(Member), timer:sleep(%d), Lag()
	end).`, v.Name, queue, still.Milliseconds(), running.Milliseconds()))
}

// A member that lags can deliver after the mover has cancelled, and the broker then takes that message back.
func TestAMoveThroughAMemberThatLagsTakesTheBacklogInOrder(t *testing.T) {
	t.Parallel()
	for version, limits := range map[string][]int{v3: {0, 20}, v4: {0, -1}} {
		for _, limit := range limits {
			t.Run(fmt.Sprint(version, " with a policy's limit of ", limit), func(t *testing.T) {
				t.Parallel()
				moveThroughALaggingMember(t, version, limit)
			})
		}
	}
}

func moveThroughALaggingMember(t *testing.T, version string, limit int) {
	c := fourNodes(t, version)
	v, lagging := c.newVhost(), c.Nodes[1]
	v.declareQuorumOn("from", c.Nodes[:3]...)
	v.declare("to", "classic", nil)
	v.stutter("from", lagging, 300*time.Millisecond, 20*time.Millisecond)
	if limit != 0 {
		v.setPolicy("limit", "^from$", object{"delivery-limit": limit})
	}
	w, sent := warrenAt(t, lagging), 100
	v.publish("", "from", tagged(1, sent)...)
	moveRequireCounts(w.ok(moveArgs(v, "--json")...), sent, 0)
	v.withChannel(func(ch *amqp091.Channel) error {
		pace := time.NewTicker(5 * time.Millisecond)
		defer pace.Stop()
		for range 3 {
			backlog, move := sent, w.start(moveArgs(v)...)
			for ; !move.exited(); <-pace.C {
				sent++
				if err := ch.PublishWithContext(t.Context(), "", "from", false, false, tagged(sent, sent)[0]); err != nil {
					return err
				}
			}
			if result := move.wait().requireExit(0); v.depth("to") < backlog {
				t.Errorf("some of the first %d have not arrived after %s", backlog, result)
			}
		}
		return nil
	})
	moverAwaitTotal(v, sent, "from", "to")
	w.ok(moveArgs(v)...)
	moverRequireOrder(t, numbersUpTo(sent), v.consumeAll("to"))
}

// The healing of an even split does this to a queue that was declared on the side that is restarted.
func TestAQueueThatGoesWhileItsMessagesAreHeldIsNamedWithTheWayOut(t *testing.T) {
	t.Parallel()
	c := fourNodes(t, v3)
	v := c.newVhost()
	v.declare("orders", "classic", nil)
	v.bind("shop", "fanout", "orders", "")
	sent := v.fill("orders", 20)
	var declared, deleted atomic.Bool
	w := newWarren(t).with("--url", beforeEachRequest(t, c.Nodes[0], func(r *http.Request) {
		switch {
		case r.Method != http.MethodPut:
		case strings.HasSuffix(r.URL.Path, "/queues/"+v.Name+"/orders"):
			declared.Store(true)
		case strings.Contains(r.URL.Path, "warren.handover") && declared.Load() && !deleted.Swap(true):
			_ = c.call(http.MethodDelete, apiPath("queues", v.Name, "orders"), nil, nil)
		}
	}))
	w.run("move-classic", v.queue("orders").Node, "--yes", "--accept", "has-publishers").requireExit(1)
	for _, command := range [][]string{{"resume"}, {"rollback", w.journal()[0].ID}} {
		w.run(append(command, "--yes")...).requireOutput("has gone during the run", "warren.holding.orders has the rest")
	}
	v.declare("orders", "classic", nil)
	w.ok("rollback", w.journal()[0].ID, "--yes")
	v.publish("shop", "", numbered(21))
	moverRequireOrder(t, append(sent, 21), v.consumeAll("orders"))
}
