//go:build long

package e2e

import "testing"

// WARREN_DR_SEEDS chooses the seeds, such as 7,40-59.
func TestDRFailoverOnManySeeds(t *testing.T) {
	playLosses(t, seedsFrom(t, "WARREN_DR_SEEDS", "0-59"))
}
