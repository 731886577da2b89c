//go:build long

package e2e

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/warren/warren/ops/lab"
)

func TestDRCycleOnOneVersion(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		drCycle(t, newDRPair(t, sharedCluster(t, version), secondCluster(t, version), "orders", "reports ?%"))
	})
}

func TestDRKilledPrimaryOn4(t *testing.T) {
	t.Parallel()
	drLosePrimary(t, v4, v3)
}

func TestDRSwitchoverKillMatrix(t *testing.T) {
	t.Parallel()
	const stages = 15
	for stage := 1; stage <= stages; stage++ {
		for _, rollBack := range []bool{false, true} {
			t.Run(fmt.Sprintf("stage %d, rollback %v", stage, rollBack), func(t *testing.T) {
				t.Parallel()
				drInterruptSwitchover(t, func(titles []string) int { return min(stage, len(titles)) }, 0, rollBack)
			})
		}
	}
}

// After the move, each step is one short request, and the broker drops a request whose client has gone.
func TestDRSwitchoverKilledInsideARequest(t *testing.T) {
	t.Parallel()
	for _, title := range []string{
		"Verify that the queues on a are empty", "Remove the taps", "Remove what is left of the link", "Record the new roles",
	} {
		for _, late := range []int{0, 2, 4, 7, 11, 16, 25, 40} {
			for _, rollBack := range []bool{false, true} {
				t.Run(fmt.Sprintf("%s, %d ms, rollback %v", title, late, rollBack), func(t *testing.T) {
					t.Parallel()
					drInterruptSwitchover(t, func(titles []string) int { return slices.Index(titles, title) + 1 },
						time.Duration(late)*time.Millisecond, rollBack)
				})
			}
		}
	}
}

// The survivor answers, so the failover fences it, and must not wait for its metadata store.
func TestDRFailoverFromAMinority(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		// The standby is not shared: stopping a link that waits on its source holds up every shovel of that node.
		p := newDRPair(t, ownCluster(t, lab.Spec{Version: version, Size: 3}), ownCluster(t, lab.Spec{Version: v4}), "orders")
		p.w.ok("dr", "protect", "orders", "--yes")
		sent := p.send(p.a, "orders", 1, 50)
		p.b.awaitReady("orders", 50)
		p.a.c.kill(p.a.c.Nodes[1:]...)
		p.awaitStatus(3, "its source is down", "1 of 3 members live")
		p.w.ok("dr", "failover", "--yes").requireOutput("1 of 3 members live", "Fence "+p.user+" on a")
		if !p.admits(p.b) || version == v3 && p.admits(p.a) {
			t.Fatalf("the standby admits the application: %v, and the primary: %v", p.admits(p.b), p.admits(p.a))
		}
		requireAllFound(t, sent, p.b.consumeAll("orders"))
	})
}
