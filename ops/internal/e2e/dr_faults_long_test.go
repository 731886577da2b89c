//go:build long

package e2e

import (
	"testing"

	"github.com/warren/warren/ops/lab"
)

func TestDRLinkThatIsHeldUpOn3(t *testing.T) {
	t.Parallel()
	drHoldLinkUp(t, v3)
}

func TestDRProtectReadsConfiguredSizeLimits(t *testing.T) {
	t.Parallel()
	small := ownCluster(t, lab.Spec{Version: v3, Config: []string{"max_message_size = 1048576"}})
	p := newDRPair(t, sharedCluster(t, v4), small, "orders")
	p.w.ok("dr", "protect", "orders", "--yes").requireOutput("a takes messages of up to 16 MiB, and b only 1")
	newWarren(t).ok("dr", "switchover", "--primary", p.a.c.url(), "--standby", small.url(), "--vhost", p.a.Name,
		"--dry-run").requireOutput("MiB (when last asked). A larger one stays")
}

func TestDRProtectNamesTheCureForAStandbyThatRunsNoShovels(t *testing.T) {
	t.Parallel()
	standby := ownCluster(t, lab.Spec{Version: v3})
	p, node := newDRPair(t, sharedCluster(t, v4), standby, "orders"), standby.Nodes[0]
	standby.tool(node, "rabbitmqctl", "eval",
		"supervisor:terminate_child(rabbit_shovel_sup, rabbit_shovel_dyn_worker_sup_sup).")
	p.w.run("dr", "protect", "orders", "--yes").requireExit(1).requireOutput("need it restarted")
	standby.stop(node)
	standby.start(node)
	p.w.ok("dr", "protect", "orders", "--yes")
	p.b.awaitReady("orders", len(p.send(p.a, "orders", 1, 5)))
}

func TestDRWrongPasswordOn3(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v3), "orders")
	p.w.ok("dr", "protect", "orders", "--yes")
	p.lockOutLink("warren.dr.tap.orders")
	p.awaitStatus(3, "a wrong password")
	sent := p.send(p.a, "orders", 1, 5)
	p.w.ok("dr", "protect", "--yes")
	p.b.awaitReady("orders", len(sent))
}

func TestDRFailbackBlocksOnAQueueThatCannotStart(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "orders")
	const tap = "warren.dr.tap.orders"
	p.w.ok("dr", "protect", "orders", "--yes")
	sent := p.send(p.a, "orders", 1, 5)
	p.w.ok("dr", "failover", "--yes", "--accept", "primary-healthy")
	p.a.c.delete(apiPath("queues", p.a.Name, tap))
	p.a.abandonDeclaration(tap)
	p.w.run("dr", "failback", "--yes").requireExit(3).requireOutput(tap, "lost its log")
	if p.a.depth("orders") != len(sent) || len(drShovels(p.a)) > 0 {
		t.Fatal("the failback had begun")
	}
	p.a.c.tool(p.a.c.Nodes[0], "rabbitmqctl", "delete_queue", "-p", p.a.Name, tap)
	p.w.ok("dr", "failback", "--yes")
	drRequireNumbers(t, "stale", drAside(p.a, "stale"), sent)
}

func TestDRKilledPrimaryComesBack(t *testing.T) {
	t.Parallel()
	drLosePrimary(t, v3, v4)
}

// A frozen primary's link reads running until its heartbeat is missed.
func TestDRFrozenPrimary(t *testing.T) {
	t.Parallel()
	// The standby is not shared: stopping a link that waits on its source holds up every shovel of that node.
	p := newDRPair(t, ownCluster(t, lab.Spec{Version: v4}), ownCluster(t, lab.Spec{Version: v3}), "orders")
	p.w.ok("dr", "protect", "orders", "--yes")
	sent := p.send(p.a, "orders", 1, 50)
	p.b.awaitReady("orders", 50)
	p.a.c.freeze(p.a.c.Nodes...)
	drAwaitShovel(p.b, "warren.dr.link.orders", false)
	p.w.ok("dr", "failover", "--yes").requireOutput("cut between the sites")

	p.a.c.thaw(p.a.c.Nodes...)
	p.awaitStatus(3, "is back and lets applications in")
	p.w.ok("dr", "fence", "--yes")
	p.requireServing(p.b, p.a)
	drRequireNumbers(t, "on the standby", numbersOf(t, p.b.consumeAll("orders")), sent)

	colleague := newWarren(t)
	colleague.ok("dr", "unfence", "--url", p.b.c.url(), "--vhost", p.a.Name, "--yes")
	if !p.admits(p.a) {
		t.Fatal("a colleague who knows one cluster could not lift the fence")
	}
}
