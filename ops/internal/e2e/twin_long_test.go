//go:build long

package e2e

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// WARREN_TWIN_SEEDS chooses the seeds, such as 7,40-59, and WARREN_TWIN_ROUTE keeps those whose route's name contains
// it.
func TestTwinsAgreeOnManySeeds(t *testing.T) {
	seeds := seedsFrom(t, "WARREN_TWIN_SEEDS", "0-199,1000-1029,2000-2029,3000-3019")
	seeds = slices.DeleteFunc(seeds, func(seed int) bool {
		return !strings.Contains(twinRouteOf(seed).name, os.Getenv("WARREN_TWIN_ROUTE"))
	})
	if len(seeds) == 0 {
		t.Fatal("no seed has such a route")
	}
	playTwins(t, mapSlice(seeds, newTwinScenario))
}

// No scenario may make its twins differ by itself.
func TestTwinsAgreeWhenLeftAlone(t *testing.T) {
	scenarios := mapSlice(numbersUpTo(40), newTwinScenario)
	for _, s := range scenarios {
		s.route = noRoute
	}
	playTwins(t, scenarios)
}

// seedsFrom reads a list such as 7,40-59 from a variable of the environment.
func seedsFrom(t *testing.T, variable, otherwise string) (seeds []int) {
	for span := range strings.SplitSeq(cmp.Or(os.Getenv(variable), otherwise), ",") {
		from, to, _ := strings.Cut(span, "-")
		first, err := strconv.Atoi(from)
		noError(t, err)
		last, err := strconv.Atoi(cmp.Or(to, from))
		noError(t, err)
		for seed := first; seed <= last; seed++ {
			seeds = append(seeds, seed)
		}
	}
	return seeds
}
