package dr

import (
	"context"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

func upkeepOf(t *testing.T, eu, us *cluster.Snapshot) syncPlan {
	t.Helper()
	o := observed(eu, us)
	u, err := planSync(o, shop, newPair(o, shop).newcomers(), false)
	if err != nil {
		t.Fatal(err)
	}
	return u
}

// carryOut pretends a plan's steps, and calls after for each.
func carryOut(p plan.Plan, eu, us *cluster.Snapshot, after func(*plan.Step)) {
	sides := observed(eu, us).Sides
	for step := range p.Steps() {
		if pretend(sides[step.Role].Snapshot, step); after != nil {
			after(step)
		}
	}
}

func summaries(p plan.Plan) (all []string) {
	for step := range p.Steps() {
		if step.Kind != (undisturbed{}).Kind() {
			all = append(all, step.Summary)
		}
	}
	return all
}

func requireSteps(t *testing.T, p plan.Plan, want ...string) {
	t.Helper()
	if got := summaries(p); !slices.Equal(got, want) {
		t.Errorf("the steps are %q, want %q; the checks are %+v", got, want, p.Checks)
	}
}

func unbind(s *cluster.Snapshot, destination string) {
	s.Bindings = slice.Filter(s.Bindings, func(b cluster.Binding) bool { return b.Destination != destination })
}

func TestAWatchersPlanComesToRestAndTakesNoMessage(t *testing.T) {
	for name, trouble := range troubles {
		eu, us := pairIn("protected")
		trouble(eu, us)
		us.Records = maps.Clone(us.Records)
		u := upkeepOf(t, eu, us)
		if u.Blocked() {
			continue
		}
		if slices.Contains(kinds(u.Plan), steps.Deletion{}.Kind()) {
			t.Errorf("%s: it deletes a queue: %q", name, summaries(u.Plan))
		}
		if carryOut(u.Plan, eu, us, nil); upkeepOf(t, eu, us).Stages != nil {
			t.Errorf("%s: after %q it still wants %q", name, summaries(u.Plan), summaries(upkeepOf(t, eu, us).Plan))
		}
	}
}

func TestAWatcherDoesNothingAtAnyStepOfAPersonsRun(t *testing.T) {
	for _, run := range [][2]string{
		{"new", "protect"}, {"copying", "protect-move"}, {"protected", "unprotect"}, {"protected", "unprotect-one"},
		{"protected", "switchover"}, {"protected", "failover"}, {"failed-over", "failback"},
	} {
		eu, us := pairIn(run[0])
		p, _ := planners[run[1]](observed(eu, us))
		carryOut(p, eu, us, func(step *plan.Step) {
			if u := upkeepOf(t, eu, us); !u.Blocked() && u.StepCount() > 0 {
				t.Errorf("%s, after %q: it would %q", run[1], step.Summary, summaries(u.Plan))
			}
		})
		if change, begun := newPair(observed(eu, us), shop).unfinished(); begun {
			t.Errorf("%s leaves %+v", run[1], change)
		}
	}
}

func TestARunThatDiedLeavesTapsOnlyToLoseBindings(t *testing.T) {
	eu, us := pairIn("protected")
	p, _ := planFailover(observed(eu, us))
	pretend(us, slices.Collect(p.Steps())[0])
	unbind(eu, "orders")
	bind(eu, "in", cluster.ToQueue, "orders")
	u := upkeepOf(t, eu, us)
	requireSteps(t, u.Plan, `Unbind warren.dr.tap.orders from events with key ""`)
	requireChecks(t, u.leftOut, plan.Warn, checkChangeUnfinished)

	p, _ = planProtect(observed(eu, us), protectOptions{})
	if carryOut(p, eu, us, nil); len(upkeepOf(t, eu, us).leftOut) > 0 {
		t.Error("dr protect does not end it")
	}
}

func TestNothingFollowsAPrimaryThatLostItsData(t *testing.T) {
	for name, lose := range map[string]func(*cluster.Snapshot){
		"built anew":   func(eu *cluster.Snapshot) { *eu = *sampleCluster("eu") },
		"another":      func(eu *cluster.Snapshot) { eu.ClusterID, eu.Bindings = "new", nil },
		"no vhost":     func(eu *cluster.Snapshot) { eu.Vhosts, eu.Bindings = nil, nil },
		"no queues":    func(eu *cluster.Snapshot) { eu.Queues, eu.Bindings = nil, nil },
		"vhost is new": func(eu *cluster.Snapshot) { eu.Users = append(eu.Users, cluster.User{Name: linkUser(shop)}) },
	} {
		eu, us := pairIn("protected")
		lose(eu)
		u := upkeepOf(t, eu, us)
		byHand, _ := planProtect(observed(eu, us), protectOptions{})
		if !u.Blocked() || u.StepCount() > 0 || !byHand.Blocked() {
			t.Errorf("%s: a watcher would %q, and a person's checks are %+v", name, summaries(u.Plan), byHand.Checks)
		}
	}
}

func TestAQueueThatIsBeingConvertedKeepsItsTapAndItsBindings(t *testing.T) {
	eu, us := pairIn("protected")
	for _, name := range []string{"orders", "sessions"} {
		unbind(eu, name)
		addQueue(eu, steps.HoldingPrefix+name)
	}
	requireSteps(t, upkeepOf(t, eu, us).Plan)
}

func TestOnlyWhatWarrenMadeIsChanged(t *testing.T) {
	eu, us := pairIn("protected")
	bind(us, "in", cluster.ToQueue, "orders")
	us.FindPolicy(cluster.PolicyID{Vhost: shop, Name: "cap"}).Priority = 7
	eu.Policies = slices.DeleteFunc(eu.Policies, func(p cluster.Policy) bool { return p.Name == "cap" })
	byHand, _ := planProtect(observed(eu, us), protectOptions{})
	requireChecks(t, byHand.Checks, plan.Warn, "binding-not-ours")
	for _, p := range []plan.Plan{byHand, upkeepOf(t, eu, us).Plan} {
		for _, said := range summaries(p) {
			if strings.HasPrefix(said, "Unbind") || strings.HasSuffix(said, "policy cap") {
				t.Errorf("it would %s", said)
			}
		}
	}
	carryOut(byHand, eu, us, nil)
	status := statusOf(observed(eu, us), shop, nil)
	i := slices.IndexFunc(status.Checks, func(c plan.Check) bool { return c.ID == "drift" })
	if status.Ready || i < 0 || len(status.Checks[i].Objects) != 1 {
		t.Errorf("the policy should be outranked, and the binding block: %+v", status.Checks)
	}
}

func TestAnOperatorCanMakeWhatWarrenHasRemoved(t *testing.T) {
	eu, us := pairIn("protected")
	unbind(eu, "events")
	carryOut(upkeepOf(t, eu, us).Plan, eu, us, nil)
	bind(us, "in", cluster.ToExchange, "events")
	requireSteps(t, upkeepOf(t, eu, us).Plan)
}

func TestABlockHoldsUpOnlyWhatItIsAbout(t *testing.T) {
	eu, us := pairIn("protected")
	for _, x := range []cluster.Exchange{{Name: "ring", Type: "x-consistent-hash"}, {Name: "unlike", Type: "topic"}} {
		x.Vhost, x.Durable = shop, true
		eu.Exchanges = append(eu.Exchanges, x)
	}
	us.Exchanges = append(us.Exchanges, cluster.Exchange{Vhost: shop, Name: "unlike", Type: "fanout"})
	for _, name := range []string{"goods", "hashes", "unbounds", "unlikes", "leftovers"} {
		addQueue(eu, name)
	}
	addQueue(us, "leftovers")
	queueOf(us, "leftovers").Messages = cluster.Known[int64](3)
	unbind(eu, "unbounds")
	unbind(eu, "orders")
	bind(eu, "unlike", cluster.ToQueue, "unlikes")
	bind(eu, "unlike", cluster.ToQueue, "orders")
	bind(eu, "ring", cluster.ToQueue, "hashes")
	bind(eu, "ring", cluster.ToQueue, "audit")
	bind(eu, "not listed yet", cluster.ToQueue, "orders")
	u := upkeepOf(t, eu, us)
	if carryOut(u.Plan, eu, us, nil); u.Blocked() || !slices.Equal(u.added, []string{"goods"}) {
		t.Fatalf("it adds %v, with %+v", u.added, u.Checks)
	}
	for on, want := range map[*cluster.Snapshot]map[string][]string{
		eu: {tapName("orders"): {"unlike"}, tapName("goods"): {"events"}},
		us: {"orders": nil, "audit": {"events"}, "goods": {"events"}},
	} {
		for queue, sources := range want {
			bound := newSite(plan.Side{Snapshot: on}, plan.Main, shop).bindings.of(queue)
			if got := slice.Map(bound, func(b cluster.Binding) string { return b.Source }); !slices.Equal(got, sources) {
				t.Errorf("%s on %s is bound to %v", queue, on.Context, got)
			}
		}
	}
	told := slice.Distinct(slice.Map(u.leftOut, func(c plan.Check) string { return c.ID }))
	want := []string{"exchange-differs", "hash-ring", "no-bindings", "standby-not-empty", "tap-would-take"}
	if !slices.Equal(told, want) {
		t.Errorf("it tells of %v", told)
	}
}

func TestAWatcherKeepsOnlyTheTapsOfAnEarlierWarrensPair(t *testing.T) {
	eu, us := protectedPair()
	addQueue(eu, overflowQueue)
	unbind(eu, "orders")
	requireSteps(t, upkeepOf(t, eu, us).Plan, `Unbind warren.dr.tap.orders from events with key ""`)

	eu, us = protectedPair()
	p, _ := planProtect(observed(eu, us), protectOptions{})
	carryOut(p, eu, us, nil)
	unbind(eu, "orders")
	if got := summaries(upkeepOf(t, eu, us).Plan); !slices.Contains(got, `Unbind orders from events with key ""`) {
		t.Errorf("once it is up to date, the steps are %q", got)
	}
}

func TestNoQueueIsEverWithoutItsHold(t *testing.T) {
	eu, us := pairIn("protected")
	for _, name := range []string{"firsts", "seconds"} {
		addQueue(eu, name)
	}
	policy := func(pattern string, definition cluster.Table) {
		eu.Policies = append(slice.Filter(eu.Policies, func(p cluster.Policy) bool { return p.Name != "own" }),
			cluster.Policy{Vhost: shop, Name: "own", Pattern: pattern, Priority: 2 * holdPriority, Definition: definition})
	}
	carryOut(upkeepOf(t, eu, us).Plan, eu, us, nil)
	for _, pattern := range []string{"^firsts$", "^seconds$", "^(firsts|orders)$"} {
		policy(pattern, cluster.Table{"expires": 1000, "max-length": 500, "dead-letter-exchange": "events"})
		carryOut(upkeepOf(t, eu, us).Plan, eu, us, func(step *plan.Step) {
			for _, name := range []string{"firsts", "seconds", "orders", "audit"} {
				applied := us.CompilePolicies().ForQueue(queueOf(us, name).QueueID, cluster.Quorum)
				if !strings.HasPrefix(applied.PolicyName(), holdPrefix) {
					t.Errorf("after %q, %s is under %q", step.Summary, name, applied.PolicyName())
				}
			}
		})
	}
}

func TestUnprotectKeepsAWatcherAway(t *testing.T) {
	eu, us := pairIn("protected")
	requireNew := func(p plan.Plan, _ error) func(want ...string) {
		carryOut(p, eu, us, nil)
		return func(want ...string) {
			t.Helper()
			if got := newPair(observed(eu, us), shop).newcomers(); !slices.Equal(got, want) {
				t.Errorf("after %q it would protect %v, want %v", p.Title, got, want)
			}
		}
	}
	addQueue(eu, "news")
	addQueue(eu, "others")
	requireNew(planUnprotect(observed(eu, us), named("orders")))("news", "others")
	requireNew(planUnprotect(observed(eu, us), named("news")))("others")
	requireNew(planProtect(observed(eu, us), protectOptions{queueSelection: named("news")}))("others")
	requireNew(planUnprotect(observed(eu, us), queueSelection{Pattern: "s$"}))()
}

func TestAUserOfTheStandbyGetsPermissionsOnlyBehindTheFence(t *testing.T) {
	eu, us := pairIn("protected")
	for _, name := range []string{"idle", "busy", "elsewhere"} {
		eu.Users = append(eu.Users, cluster.User{Name: name, Password: 1})
		us.Users = append(us.Users, cluster.User{Name: name})
		eu.Permissions = append(eu.Permissions, cluster.Permission{User: name, Vhost: shop, Read: ".*"})
	}
	us.Connections = []cluster.Connection{{User: "busy", Vhost: "other"}}
	us.Permissions = append(us.Permissions, cluster.Permission{User: "elsewhere", Vhost: "other", Read: ".*"})
	u, _ := planSync(observed(eu, us), shop, nil, true)
	got := summaries(u.Plan)
	if !slices.Equal(got[3:], []string{"Fence idle on us", "Set the rights of idle in vhost shop"}) {
		t.Errorf("the steps are %q", got)
	}
	if len(u.leftOut) != 1 || len(u.leftOut[0].Objects) != 2 {
		t.Errorf("it leaves out %+v", u.leftOut)
	}
}

func TestALookAtAPairInStepRunsNothing(t *testing.T) {
	y := &syncer{vhosts: map[string]*syncState{}, run: func(context.Context, plan.Request) (plan.Result, error) {
		t.Error("it runs a plan")
		return plan.Result{}, nil
	}}
	for _, state := range cycle {
		if events, _ := y.look(t.Context(), statusOf(observed(pairIn(state)), shop, nil)); events != nil {
			t.Errorf("%s: it tells %+v", state, events)
		}
	}
	y.running.Wait()
}

// looks has a watcher look four times a minute for ten minutes, and counts its runs by the queues that they add.
func looks(eu, us *cluster.Snapshot, fails func(syncPlan) bool) (runs map[string]int, told []string) {
	state := &syncState{refused: map[string]backoff{}, left: map[string]time.Time{}}
	runs, s := map[string]int{}, statusOf(observed(eu, us), shop, nil)
	for at := now; at.Before(now.Add(10 * time.Minute)); at = at.Add(15 * time.Second) {
		next, events := state.choose(s, false, at)
		if next != nil {
			runs[strings.Join(next.added, " ")]++
			result := plan.Result{Run: at.String(), Outcome: plan.Failed, Summary: "no"}
			if !fails(*next) {
				carryOut(next.Plan, eu, us, nil)
				s, result.Outcome = statusOf(observed(eu, us), shop, nil), plan.Done
			}
			events = append(events, state.conclude(syncOutcome{*next, result, nil}, s, at)...)
		}
		told = append(told, slice.Map(events, func(e event) string { return e.State })...)
	}
	return runs, told
}

func TestAFailingPlanIsToldOnceAndTriedLessAndLess(t *testing.T) {
	eu, us := pairIn("protected")
	unbind(eu, "orders")
	runs, told := looks(eu, us, func(syncPlan) bool { return true })
	if n := runs[""]; n < 5 || n > 10 || !slices.Equal(told, []string{"sync-failed"}) {
		t.Errorf("it ran %v, and told %v", runs, told)
	}
}

func TestAQueueThatARunRefusesHoldsUpNoOther(t *testing.T) {
	eu, us := pairIn("protected")
	for _, name := range []string{"bads", "goods", "worses", "unbounds"} {
		addQueue(eu, name)
	}
	unbind(eu, "unbounds")
	runs, told := looks(eu, us, func(u syncPlan) bool { return !slices.Equal(u.added, []string{"goods"}) })
	slices.Sort(told)
	want := []string{"sync-failed", "sync-failed", "sync-failed", "sync-skipped", "synced"}
	if runs["goods"] != 1 || runs["bads"] > 10 || !slices.Equal(told, want) {
		t.Errorf("it ran %v, and told %v", runs, told)
	}
}
