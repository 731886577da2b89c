package e2e

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/lab"
)

func warrenAt(t testing.TB, nodes ...*lab.Node) *testWarren {
	return newWarren(t).with("--url", strings.Join(mapSlice(nodes, (*lab.Node).URL), ","))
}

func TestARefusalBesideAFrozenNodeNamesIt(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := fourNodes(t, version)
		n, v := c.Nodes, c.newVhost()
		frozen := n[0]
		// Its majority does not need the frozen node, so only the silence stands in the way.
		v.declareQuorumOn("orders", n[1:]...)
		warrenAt(t, n...).ok("ok-to-stop", n[2].Name)
		c.freeze(frozen)

		// The cluster gives the node up after a minute, so all are asked at once.
		var plans, reports []*warrenProcess
		for _, w := range []*testWarren{warrenAt(t, n...), warrenAt(t, n[1])} {
			for _, args := range [][]string{{"drain", n[2].Name}, {"shrink", n[2].Name}, {"grow", frozen.Name}, {"rebalance"}} {
				plans = append(plans, w.start(append(args, "--yes", "--json")...))
			}
			reports = append(reports, w.start("ok-to-stop", n[2].Name), w.start("status"))
		}
		listing := warrenAt(t, n...).start("queues")
		why := warrenAt(t, n...).start("why", "orders", "--vhost", v.Name)

		const reason = " does not answer, and may be frozen or cut off"
		for _, process := range plans {
			result := process.wait()
			requireBlock(t, result, "node-silent")
			result.requireOutput(frozen.Name + reason)
			if !strings.Contains(result.Stderr, "Waiting: "+frozen.Name+" does not answer.") {
				t.Errorf("the wait was not explained: %s", result)
			}
		}
		for _, process := range reports {
			process.wait().requireExit(3).requireOutput(frozen.Name + reason)
		}
		listing.wait().requireExit(0).requireOutput("orders")
		if result := why.wait().requireOutput(frozen.Name + reason); strings.Contains(why.output(), "Waiting up to") {
			t.Errorf("why waited for figures that cannot come: %s", result)
		}
		c.thaw(frozen)
		requireMembers(t, v, "orders", n[1:]...)
	})
}

func TestASlowClusterHasNoSilentNode(t *testing.T) {
	t.Parallel()
	c := fourNodes(t, v4)
	n, v := c.Nodes, c.newVhost()
	v.declareQuorumOn("orders", n[:3]...)
	processes := map[string]*warrenProcess{}
	for what, slow := range map[string][]string{
		"a long listing":  {"/api/queues"},
		"a busy node":     {"/api/queues", "/api/nodes/" + n[3].Name + "/memory"},
		"a slow overview": {"/api/queues", "/api/overview"},
	} {
		url := beforeEachRequest(t, n[0], func(r *http.Request) {
			if slices.Contains(slow, r.URL.Path) {
				select {
				case <-r.Context().Done():
				case <-time.After(13 * time.Second): // longer than a node gets to answer
				}
			}
		})
		processes[what] = newWarren(t).start("ok-to-stop", n[0].Name, "--url", url)
	}
	for what, process := range processes {
		if result := process.wait(); result.Code != 0 || strings.Contains(process.output(), "does not answer") {
			t.Errorf("%s gives %s", what, result)
		}
	}
}
