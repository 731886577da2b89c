package dr

import (
	"slices"
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

func planClean(o plan.Observation, which queueSelection) (plan.Plan, error) {
	return (&cleanRequest{inShop, which}).Plan(o)
}

func addFull(s *cluster.Snapshot, names ...string) {
	for _, name := range names {
		addQueue(s, name)
		queueOf(s, name).Messages = cluster.Known[int64](3)
	}
}

func requireDeleted(t *testing.T, p plan.Plan, want ...string) {
	t.Helper()
	var got []string
	for step := range p.Steps() {
		if step.Kind == "remove-queue" {
			got = append(got, argsOf[cluster.QueueID](step).Name)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("it deletes %v, want %v", got, want)
	}
}

func TestCleanKeepsWhatMayBeAnOnlyCopy(t *testing.T) {
	eu, us := pairIn("protected")
	addFull(us, "warren.dr.copy.0.orders", "warren.dr.processed.0", "warren.dr.processed.1", "warren.dr.stale.0.orders",
		"warren.dr.undelivered.0.orders", "warren.dr.copy.0.read")
	addQueue(us, "warren.dr.stale.0.empty")
	addQueue(us, "warren.dr.stale.0.uncounted")
	queueOf(us, "warren.dr.stale.0.uncounted").Messages = cluster.Opt[int64]{}
	queueOf(us, "warren.dr.copy.0.read").Consumers = cluster.Known[int64](1)
	for _, primary := range []*cluster.Snapshot{eu, lost(eu)} {
		p, _ := planClean(observed(primary, us), queueSelection{})
		requireChecks(t, p.Checks, plan.Block)
		requireDeleted(t, p, "warren.dr.copy.0.orders", "warren.dr.processed.0", "warren.dr.stale.0.empty")
		if slices.Contains(kinds(p), "set-policy") {
			t.Errorf("it deletes a policy of the standby: %v", kinds(p))
		}
	}
	p, _ := planClean(observed(eu, us), queueSelection{Pattern: `orders|processed\.1`})
	requireChecks(t, p.Checks, plan.Block, checkOnlyCopy)
	requireDeleted(t, p, "warren.dr.copy.0.orders", "warren.dr.stale.0.orders", "warren.dr.undelivered.0.orders")
}

func TestCleanKeepsTheCopyOfAnUnfinishedSwitchover(t *testing.T) {
	const earlier, own = "warren.dr.copy.0.orders", "warren.dr.copy.3.orders"
	eu, us := pairIn("switched")
	addFull(us, earlier, own)
	p, _ := planClean(observed(eu, us), queueSelection{})
	requireDeleted(t, p, earlier, own)

	eu, us = pairIn("half-switched")
	addFull(us, earlier, own)
	failover := func(plan.Observation) (plan.Plan, error) { return planFailover(observed(lost(eu), us)) }
	later := []func(plan.Observation) (plan.Plan, error){failover, planFailback, planSwitchover, planFailback}
	for _, next := range later {
		o := observed(eu, us)
		p, _ = planClean(o, queueSelection{})
		requireDeleted(t, p, earlier)
		if p, _ = next(o); p.StepCount() == 0 {
			t.Fatalf("the pair does not move on: %+v", p.Checks)
		}
		for step := range p.Steps() {
			pretend(o.Sides[step.Role].Snapshot, step)
		}
	}
}
