//go:build long

package e2e

import (
	"net/http"
	"testing"
)

const holdPolicy = "warren.dr.hold.1"

func TestAHalfDeletedBoundDropsNothingInASwitchover(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"cut link", "resumed", "planned again"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "orders")
			p.w.ok("dr", "protect", "orders", "--max-length", "10", "--yes")
			sent := p.send(p.a, "orders", 1, 50)

			trap := newTrap(t, p.b.c.Nodes[0], http.MethodDelete, holdPolicy)
			w, switchover := p.switchoverThrough(trap)

			first := trap.await(w.start(switchover...))
			p.b.halfDeleteParameter("policy", holdPolicy)
			switch way {
			case "cut link":
				trap.hangUp()
				first.wait().requireExit(0)
			case "resumed":
				first.kill()
				w.addContext("unrelated", sharedCluster(t, v3))
				w.ok("resume", "--context", "unrelated", "--yes").requireOutput("but another has: `warren resume 2")
				w.ok("resume", "--context", "a", "--yes")
			default:
				first.kill()
				w.ok(switchover...)
			}
			drRequireNumbers(t, "after the switchover", numbersOf(t, p.b.consumeAll("orders")), sent)
			if p.b.c.exists(apiPath("policies", p.b.Name, "warren.reapply")) {
				t.Error("warren left its idle policy behind")
			}
		})
	}
}
