//go:build long

package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"sync"
	"testing"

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
