//go:build long

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"
)

// The broker counts a quorum queue as empty when its leader takes a quarter of a second to answer.
func TestAQueueWhoseLeaderIsSilentIsNotTakenForEmpty(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := fourNodes(t, version)
		v := c.newVhost()
		v.declareQuorumOn("from", c.Nodes[0])
		v.declare("to", "classic", nil)
		w := warrenAt(t, c.Nodes[1])
		sent := v.fill("from", 3000)
		leader := fmt.Sprintf("whereis('%s_from')", v.Name)

		c.eval("sys:suspend(" + leader + ").")
		purge, move := w.start("purge", "from", "--vhost", v.Name, "--dry-run"), w.start(moveArgs(v)...)
		if r := purge.wait(); strings.Contains(r.String(), "no ready message") {
			t.Errorf("it passed for empty: %s", r)
		}
		move.wait().requireExit(1).requireOutput("leader does not answer")
		c.eval("sys:resume(" + leader + ").")
		v.stutter("from", c.Nodes[0], 700*time.Millisecond, 30*time.Millisecond)
		moveRequireCounts(w.ok(moveArgs(v, "--json")...), len(sent), 0)
		moverRequireOrder(t, sent, v.consumeAll("to"))
	})
}

func TestAQueueThatHasFilledSinceThePlanIsNotDeletedWhileItsLeaderIsSilent(t *testing.T) {
	t.Parallel()
	c := fourNodes(t, v3)
	v := c.newVhost()
	v.declareQuorumOn("orders", c.Nodes[0])
	leader := fmt.Sprintf("(whereis('%s_orders')).", v.Name)
	var planned sync.Once
	w := newWarren(t)
	url := beforeEachRequest(t, c.Nodes[0], func(*http.Request) {
		if len(w.journal()) > 0 {
			planned.Do(func() {
				v.fill("orders", 20)
				c.eval("sys:suspend" + leader)
			})
		}
	})
	w.run("delete-queue", "orders", "--vhost", v.Name, "--yes", "--url", url).requireOutput("so it was not deleted")
	c.eval("sys:resume" + leader)
	moverRequireOrder(t, numbersUpTo(20), v.consumeAll("orders"))
}
