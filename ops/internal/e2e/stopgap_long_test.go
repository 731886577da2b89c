//go:build long

package e2e

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/warren/warren/ops/lab"
)

func TestSetLimitByCommandAndByHandAndAfterARestart(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := ownCluster(t, lab.Spec{Version: version, Size: 1})
		v, byHand, node := c.newVhost(), c.warren(), c.nodeName(0)
		w := byHand.withNodeCommand().with("--yes", "--json")
		diskLimit := func() string { return strings.TrimSpace(c.eval("rabbit_disk_monitor:get_disk_free_limit().")) }
		watermark, disk := c.watermark(), diskLimit()

		w.run("set-limit", node, "--memory", "900TB").requireExit(3).requireOutput("host-memory")
		w.run("set-limit", node, "--disk", "900TB").requireExit(3).requireOutput("raises-alarm")
		var share, small stopgapResult
		c.eval("vm_memory_monitor:set_vm_memory_high_watermark({absolute, 1000000}).")
		w.ok("set-limit", node, "--memory", watermark).requireOutput("The alarm clears")
		if alarms := strings.TrimSpace(c.eval("rabbit_alarm:get_alarms().")); alarms != "[]" {
			t.Errorf("the alarms are %s", alarms)
		}
		w.ok("set-limit", node, "--memory", "55%").decode(&share)
		w.ok("set-limit", node, "--disk", "1%").decode(&small)
		if c.watermark() != "0.55" || diskLimit() == disk {
			t.Errorf("the limits are %s and %s", c.watermark(), diskLimit())
		}
		w.ok("rollback", small.Run)
		c.eval("vm_memory_monitor:set_vm_memory_high_watermark(0.5).")
		w.run("rollback", share.Run).requireExit(3).requireOutput("changed-since")
		if c.watermark() != "0.5" || diskLimit() != disk {
			t.Errorf("the limits are %s and %s", c.watermark(), diskLimit())
		}

		p := byHand.start("set-limit", node, "--disk", "70MB", "--for", "1s", "--yes")
		p.awaitOutput("Run this on a node")
		c.tool(c.Nodes[0], "rabbitmqctl", "set_disk_free_limit", "70000000")
		p.wait().requireExit(0)

		// The plan's warning: a classic queue over a limit that rejects drops down to it as it starts.
		v.declare("q", "classic", nil)
		v.fill("q", 10)
		byHand.ok("set-policy", "q", "max-length=4", "overflow=reject-publish", "-p", v.Name, "--yes").
			requireOutput("a restart of its node drops those")
		c.stop(c.Nodes[0])
		c.start(c.Nodes[0])
		v.awaitReady("q", 4)
		w.ok("end-stopgap", node).requireOutput("nothing to undo")
		w.ok("rollback", share.Run)
		if listed := byHand.ok("stopgaps", "--json"); strings.Contains(listed.Stdout, "id") || c.watermark() != watermark {
			t.Errorf("the watermark is %s, and %s", c.watermark(), listed)
		}
	})
}

func TestASetPolicyKilledAfterItsOverflowIsResumedOrRolledBack(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	for _, recovery := range []string{"resume", "rollback"} {
		v, w := c.newVhost(), c.warren()
		v.declare("q", "classic", nil)
		v.fill("q", 10)
		var puts atomic.Int32
		caught := make(chan struct{})
		url := beforeEachRequest(t, c.Nodes[0], func(r *http.Request) {
			if r.Method == http.MethodPut && strings.Contains(r.URL.Path, "/policies/") && puts.Add(1) == 2 {
				close(caught)
				<-t.Context().Done()
				panic(http.ErrAbortHandler)
			}
		})
		p := w.start("--url", url, "set-policy", "q", "max-length=4", "overflow=reject-publish", "-p", v.Name, "--yes")
		select {
		case <-caught:
		case <-p.done:
			t.Fatal(p.output())
		}
		p.kill()
		var runs []struct{ ID string }
		w.ok("runs", "--json").decode(&runs)
		w.ok(recovery, runs[0].ID, "--yes")
		v.requirePolicy("q", map[string]object{"resume": {"max-length": 4, "overflow": "reject-publish"}}[recovery])
		v.aidRequireHolds("q", numbersUpTo(10)...)
	}
}
