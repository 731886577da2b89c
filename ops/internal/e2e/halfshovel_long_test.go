//go:build long

package e2e

import (
	"net/http"
	"testing"
)

func TestAHalfDeletedLinkIsStoppedInASwitchover(t *testing.T) {
	t.Parallel()
	const link = "warren.dr.link.orders"
	for _, version := range []string{v3, v4} {
		for _, way := range []string{"cut link", "resumed", "killed again in the repair"} {
			t.Run(version+" "+way, func(t *testing.T) {
				t.Parallel()
				p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, version), "orders")
				p.w.ok("dr", "protect", "orders", "--yes")
				sent := p.send(p.a, "orders", 1, 50)
				p.b.awaitReady("orders", 50)
				trap := newTrap(t, p.b.c.Nodes[0], http.MethodDelete, link)
				w, switchover := p.switchoverThrough(trap)

				first := trap.await(w.start(switchover...))
				p.b.halfDeleteParameter("shovel", link)
				switch way {
				case "cut link":
					trap.hangUp()
					first.wait().requireExit(0)
				case "resumed":
					first.kill()
					w.ok("resume", "--context", "a", "--yes")
				default:
					first.kill()
					trap = newTrap(t, p.b.c.Nodes[0], http.MethodDelete, link)
					w, _ = p.switchoverThrough(trap)
					trap.await(w.start(switchover...)).kill()
					w.run(switchover...).requireExit(3).requireOutput(link)
					w.ok("resume", "--context", "a", "--yes")
				}
				drAwaitShovel(p.b, link, false)
				if left := drShovels(p.b); len(left) > 0 {
					t.Errorf("a shovel is left: %v", left)
				}
				p.requireServing(p.b, p.a)
				drRequireNumbers(t, "after the switchover", numbersOf(t, p.b.consumeAll("orders")), sent)
			})
		}
	}
}
