//go:build long

package e2e

import (
	"cmp"
	"os"
	"strconv"
	"strings"
	"testing"
)

// WARREN_TWIN_SEEDS chooses the seeds, such as 7,40-59, and WARREN_TWIN_ROUTE keeps those whose route's name contains
// it.
func TestTwinsAgreeOnManySeeds(t *testing.T) {
	var seeds []int
	for span := range strings.SplitSeq(cmp.Or(os.Getenv("WARREN_TWIN_SEEDS"), "0-199"), ",") {
		from, to, _ := strings.Cut(span, "-")
		first, err := strconv.Atoi(from)
		noError(t, err)
		last, err := strconv.Atoi(cmp.Or(to, from))
		noError(t, err)
		for seed := first; seed <= last; seed++ {
			if strings.Contains(newTwinScenario(seed).route.name, os.Getenv("WARREN_TWIN_ROUTE")) {
				seeds = append(seeds, seed)
			}
		}
	}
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
