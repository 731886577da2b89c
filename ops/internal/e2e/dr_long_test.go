//go:build long

package e2e

import (
	"fmt"
	"slices"
	"strings"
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

func TestDRCycleOverTLS(t *testing.T) {
	t.Parallel()
	a, b := ownCluster(t, lab.Spec{Version: v4, TLS: true}), ownCluster(t, lab.Spec{Version: v3, TLS: true})
	p := newDRPair(t, a, b, "orders", "reports ?%")
	config := "[pairs.drill]\nprimary = \"a\"\nstandby = \"b\"\n"
	for name, c := range map[string]*testCluster{"a": a, "b": b} {
		config += fmt.Sprintf("[contexts.%s]\nurl = %q\nca_file = %q\n", name, c.Nodes[0].TLSURL(), c.Certificates().CA)
	}
	p.bare.writeFile(testConfigFile, config)
	drCycle(t, p)

	p.w.ok("dr", "failback", "--yes")
	source := fmt.Sprint(drShovels(p.b)[0].Value.Sources)
	if !strings.HasPrefix(source, "[amqps://") || !strings.Contains(source, "verify=verify_peer") ||
		!strings.Contains(source, a.Certificates().CA) {
		t.Fatalf("the link does not verify its peer: %s", source)
	}
}

// Each count that warren makes can leave a ghost, and under a login that no fence can cover.
func TestGhostsAreNotTakenForTheClientsOfAPair(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, secondCluster(t, v4), sharedCluster(t, v3), "orders")
	colleague, _ := p.a.newUser("administrator")
	p.a.haunt(lab.User)
	p.a.haunt(colleague)
	p.b.haunt(p.user)
	p.w.ok("dr", "protect", "orders", "--yes")
	p.requireServing(p.a, p.b)
	if status := p.w.ok("dr", "status"); strings.Contains(status.Stdout, "Split brain") {
		t.Fatalf("a ghost on the standby counts as a client: %s", status)
	}

	client := p.a.connect()
	p.w.run("dr", "switchover", "--yes").requireExit(3).requireOutput("cannot be fenced", "1 connection; warren logs in")
	hangUp(client)
	if done := p.w.ok("dr", "switchover", "--yes"); strings.Contains(done.Stdout, colleague) {
		t.Fatalf("a ghost made an application of an administrator: %s", done)
	}
	p.requireServing(p.b, p.a)
}
