package e2e

import (
	"testing"

	"github.com/warren/warren/ops/lab"
)

// The fault run (faults_long_linux_test.go) strikes every route with every fault. These rounds keep it working.

func TestFaultsAmidMessages(t *testing.T) {
	t.Parallel()
	playAmidMessages(t, nil, roundOf(0, v4, killedWarren, legNamed("migrate queue --in-place")), 1500)
	playAmidMessages(t, nil, roundOf(1, v3, cutLink, legNamed("move --to")), 1500)
}

// playAmidMessages has a fault that meets one warren land after so many messages, on the clusters that tests share.
func playAmidMessages(t *testing.T, kafka *lab.Kafka, r *round, point int) {
	t.Run(r.Route+", "+r.Fault, func(t *testing.T) {
		t.Parallel()
		r.point = point
		newSitting(mixedCluster(t, r.Version).Cluster, r).play(t, func(t *testing.T, r *round) {
			playMessages(t, r, faultSite{secondMixedCluster, kafka})
		})
		if r.Landed == landedNowhere {
			t.Error("the fault met no command")
		}
	})
}

func TestFaultAmidMembers(t *testing.T) {
	t.Parallel()
	newSitting(fourNodes(t, v4).Cluster, roundOf(0, v4, killedWarren, nil)).
		play(t, func(t *testing.T, r *round) { playMembers(t, r, false) })
}

func TestFaultSeedsCoverRoutesFaultsAndReleases(t *testing.T) {
	t.Parallel()
	routes := len(faultLegs) + 1
	for _, c := range []struct {
		laps, want int
		of         func(*round) [3]string
	}{
		{1, routes * 2, func(r *round) [3]string { return [3]string{r.Route, r.Version} }},
		{1, len(faults) * 2, func(r *round) [3]string { return [3]string{r.Fault, r.Version} }},
		{2, routes * len(faults), func(r *round) [3]string { return [3]string{r.Route, r.Fault} }},
		{4, routes * len(faults) * 2, func(r *round) [3]string { return [3]string{r.Route, r.Fault, r.Version} }},
	} {
		seen := map[[3]string]bool{}
		for seed := range c.laps * lapSize {
			seen[c.of(newRound(seed))] = true
		}
		if len(seen) != c.want {
			t.Errorf("%d laps have %d combinations like %q, and not %d", c.laps, len(seen), c.of(newRound(0)), c.want)
		}
	}
}
