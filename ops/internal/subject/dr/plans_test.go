package dr

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

type change func(eu, us *cluster.Snapshot)

func connect(s *cluster.Snapshot, user string) {
	s.Connections = append(s.Connections, cluster.Connection{Name: user, Vhost: shop, User: user, Protocol: "AMQP 0-9-1"})
}

func TestProtectBlocks(t *testing.T) {
	for id, change := range map[string]change{
		"no-bindings":    func(eu, _ *cluster.Snapshot) { eu.Bindings = nil },
		"tap-would-take": func(eu, _ *cluster.Snapshot) { eu.Exchanges[0].Type = "x-consistent-hash" },
		"links-both-ways": func(eu, _ *cluster.Snapshot) {
			eu.Shovels = append(eu.Shovels, pulling("back", "us", "orders", "orders"))
		},
		"exchange-differs": func(_, us *cluster.Snapshot) {
			us.Exchanges = []cluster.Exchange{{Vhost: shop, Name: "events", Type: "fanout"}}
		},
		"tap-would-reject": func(eu, _ *cluster.Snapshot) {
			addPolicy(eu, false, 2*holdPriority, cluster.Table{"max-length": 5, "overflow": "reject-publish"})
		},
		"standby-would-drop": func(_, us *cluster.Snapshot) {
			addQueue(us, "orders")
			us.Queues[0].Messages = cluster.Known[int64](defaultCopyLength + 1)
		},
		"same-cluster":   func(eu, us *cluster.Snapshot) { us.ClusterID, us.Nodes = eu.ClusterID, eu.Nodes },
		"no-permissions": func(_, us *cluster.Snapshot) { us.Permissions = nil },
	} {
		eu, us := samplePair()
		change(eu, us)
		p, err := planProtect(observed(eu, us), protectOptions{queueSelection: named("orders")})
		if err != nil {
			t.Fatal(id, err)
		}
		requireChecks(t, p.Checks, plan.Block, id)
	}
}

func TestProtectLeavesAUserInUseAlone(t *testing.T) {
	eu, us := samplePair()
	us.ClusterID = eu.ClusterID // as after an import of definitions
	connect(us, "app")
	p, _ := planProtect(observed(eu, us), protectOptions{queueSelection: queueSelection{Pattern: "."}})
	requireChecks(t, p.Checks, plan.Block)
	requireChecks(t, p.Checks, plan.Warn, "in-use-on-standby", "link-not-encrypted")
	if got := kinds(p); slices.Contains(got, "dr-fence") || !slices.Contains(got, "dr-link") {
		t.Errorf("the steps are %v", got)
	}
}

func TestProtectFindsADeadLetterQueueBehindOtherExchanges(t *testing.T) {
	for name, through := range map[string]func(*cluster.Snapshot, *cluster.Exchange){
		"a binding": func(eu *cluster.Snapshot, _ *cluster.Exchange) {
			bind(eu, "dlx", cluster.ToExchange, "rest")
		},
		"an alternate": func(_ *cluster.Snapshot, dlx *cluster.Exchange) {
			dlx.Arguments = cluster.Table{"alternate-exchange": "rest"}
		},
	} {
		t.Run(name, func(t *testing.T) {
			eu, us := samplePair()
			orders, _ := eu.Queue(cluster.QueueID{Vhost: shop, Name: "orders"})
			orders.Arguments = cluster.Table{"x-dead-letter-exchange": "dlx"}
			addQueue(eu, "unwanted")
			dlx := cluster.Exchange{Vhost: shop, Name: "dlx", Type: "direct", Durable: true}
			through(eu, &dlx)
			eu.Exchanges = append(eu.Exchanges, dlx, cluster.Exchange{Vhost: shop, Name: "rest", Type: "fanout", Durable: true})
			bind(eu, "rest", cluster.ToQueue, "unwanted")
			p, _ := planProtect(observed(eu, us), protectOptions{queueSelection: named("orders")})
			requireChecks(t, p.Checks, plan.Warn, "dead-letters-lost", "link-not-encrypted")
		})
	}
}

func TestTheNewerRecordGivesTheDirection(t *testing.T) {
	eu, us := protectedPair()
	requirePrimary := func(want string) {
		t.Helper()
		for _, o := range []plan.Observation{observed(eu, us), observed(us, eu)} {
			if got := o.Sides[plan.Primary].Context; got != want {
				t.Errorf("the primary is %s, want %s", got, want)
			}
		}
	}
	requirePrimary("eu")
	us.Records[pairRecords.Name(shop)] = eu.Records[pairRecords.Name(shop)] // imported with the definitions
	requirePrimary("eu")
	store(us, plan.Primary, pairRecord{Version: 1, Vhost: shop, Serial: 2, Phase: Promoted})
	requirePrimary("us")
}

func TestFailoverNeedsALostPrimary(t *testing.T) {
	eu, us := protectedPair()
	failover := func(primary *cluster.Snapshot, blocks ...string) plan.Plan {
		t.Helper()
		p, _ := planFailover(observed(primary, us))
		requireChecks(t, p.Checks, plan.Block, blocks...)
		return p
	}
	failover(eu, "primary-healthy")
	failover(lost(eu), "link-alive")
	us.Shovels[0].State = ""
	failover(eu, "primary-healthy")
	p := failover(lost(eu))
	for step := range p.Steps() {
		if step.Role != plan.Standby || step.Kind == "dr-record" && !step.BestEffort {
			t.Errorf("a failover could hang on %+v", step)
		}
	}
	if !p.Urgent || p.Confirm != "us" || !slices.Contains(kinds(p), "dr-lift-fence") {
		t.Errorf("got %+v", p)
	}
	eu.Queues[0].Members = append(eu.Queues[0].Members, "rabbit@gone1", "rabbit@gone2")
	if got := kinds(failover(eu)); got[1] != "dr-fence" {
		t.Errorf("a primary that answers is not fenced first: %v", got)
	}
}

func TestFailoverLeavesAnotherClustersShovel(t *testing.T) {
	eu, us := samplePair()
	us.Shovels = []cluster.Shovel{
		pulling("from asia", "asia", "logs", "logs"), pulling("from eu", "eu", "orders", "orders"),
	}
	us.Shovels[1].State = "terminated"
	p, _ := planFailover(observed(lost(eu), us))
	requireChecks(t, p.Checks, plan.Block)
	if lanes := p.Stages[0].Lanes; len(lanes) != 1 || lanes[0].Subject != "orders" {
		t.Errorf("it removes %+v", lanes)
	}
}

func TestSwitchoverNeverTakesMovedMessagesForTheCopy(t *testing.T) {
	eu, us := protectedPair()
	for phase, setsAside := range map[Phase]bool{Protected: true, Switching: true, Moving: false} {
		r := pairRecords.In(us, shop).Value
		r.Phase, r.Serial = phase, 2
		store(us, plan.Standby, r)
		p, _ := planSwitchover(observed(eu, us))
		if got := kinds(p); slices.Contains(got, "dr-set-aside") != setsAside || !slices.Contains(got, "dr-hand-over") {
			t.Errorf("%s: the steps are %v", phase, got)
		}
	}
}

func TestSwitchoverBlocksOnClientsThatItCannotFence(t *testing.T) {
	for _, user := range []string{"admin", "known only to LDAP"} {
		eu, us := protectedPair()
		connect(eu, user)
		p, _ := planSwitchover(observed(eu, us))
		requireChecks(t, p.Checks, plan.Block, "cannot-fence")
	}
}

func TestSwitchoverWarnsOfDelayedMessages(t *testing.T) {
	eu, us := protectedPair()
	eu.Exchanges[0].Type = cluster.DelayedExchange
	p, _ := planSwitchover(observed(eu, us))
	requireChecks(t, p.Checks, plan.Warn, "delayed-messages")
}

// steady is a figure that starts at from and grows by step every five seconds, for a minute.
func steady(from, step int64) (t cluster.Trend) {
	for i := range int64(13) {
		t = append(t, cluster.Sample{At: i * 5000, Value: from + i*step})
	}
	return t
}

func TestStatusJudgesALinkByItsFlow(t *testing.T) {
	eu, us := protectedPair()
	tap, _ := eu.Queue(cluster.QueueID{Vhost: shop, Name: tapName("orders")})
	tap.Messages = cluster.Known[int64](8)
	assess := func(tapped cluster.History) Status {
		histories := map[string]cluster.History{"orders": {Published: steady(900, 10)}, tap.Name: tapped}
		return statusOf(observed(eu, us), shop, histories)
	}
	s := assess(cluster.History{Published: steady(0, 10), Acked: steady(0, 10), Ready: steady(8, 0)})
	if link := s.Links[0]; !s.Ready || link.Flow != Flowing || link.Rate.Value != 2 || link.Lag.Value != 4 {
		t.Errorf("got %+v", s)
	}
	requireChecks(t, assess(cluster.History{Published: steady(0, 10), Acked: steady(7, 0), Unacked: steady(8, 0)}).Checks,
		plan.Block, "link-stalled")
	connect(eu, "app")
	connect(us, "app")
	requireChecks(t, assess(cluster.History{Published: steady(0, 10), Acked: steady(0, 10)}).Checks,
		plan.Warn, "split-brain", checkNoWatcher)
}

func TestHoldsCoverAnyNumberOfQueues(t *testing.T) {
	r := pairRecord{Vhost: shop, CopyLength: 1}
	for i := range 5000 {
		r.Queues = append(r.Queues, protected{Name: fmt.Sprintf("q(%d).é", i), Mode: Copy})
	}
	holds := r.holds()
	set := cluster.CompilePolicies(holds, cluster.Version{})
	for _, q := range r.Queues {
		applied := set.ForQueue(cluster.QueueID{Vhost: shop, Name: q.Name}, cluster.Quorum)
		if applied.Policy == nil || len(applied.Policy.Pattern) > 3*patternSize {
			t.Fatalf("%s is under %+v", q.Name, applied.Policy)
		}
	}
}

func TestLongNamesStayApart(t *testing.T) {
	long := strings.Repeat("é", 127)
	if a, b := tapName(long+"a"), tapName(long+"b"); a == b || len(a) > 255 {
		t.Errorf("got %q and %q", a, b)
	}
}

func TestAnAddressTakesNoPassword(t *testing.T) {
	err := Upstream{Addresses: []string{"amqp://u:hunter2@mq"}}.check()
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}

func TestARemovedShovelsUserDoesNotBecomeAnApplication(t *testing.T) {
	eu, us := protectedPair()
	eu.Users = append(eu.Users, cluster.User{Name: "shovel"})
	eu.Permissions = append(eu.Permissions, cluster.Permission{User: "shovel", Vhost: shop, Read: ".*"})
	promoted := newPlanner(observed(eu, us), shop).records.promoted()
	if unseen := newPlanner(observed(lost(eu), us), shop).records.promoted(); unseen.LinkUsers != nil {
		t.Errorf("with the primary lost, nothing says that no application shares %v", unseen.LinkUsers)
	}
	store(us, plan.Primary, promoted)
	store(eu, plan.Standby, promoted)
	eu.UserLimits, us.UserLimits, us.Shovels = us.UserLimits, nil, nil
	delete(us.Records, fenceRecords.Name("app"))
	requireChecks(t, statusOf(observed(eu, us), shop, nil).Checks, plan.Block, "no-standby")
	connect(eu, "shovel")
	requireChecks(t, statusOf(observed(eu, us), shop, nil).Checks, plan.Block, "no-standby", checkOldPrimaryOpen)
}
