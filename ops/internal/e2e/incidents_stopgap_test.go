package e2e

import (
	"strings"
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/lab"
)

// endAsColleague follows a stopgap's remedy from another home, which has no journal.
func (s *scene) endAsColleague(risk cluster.Risk) {
	s.c.warren().withNodeCommand().ok(append([]string{risk.Action, "--yes"}, risk.Args["stopgap"]...)...)
}

func stopgapAmong(found []cluster.Risk) (risk cluster.Risk) {
	for _, r := range found {
		if strings.HasPrefix(r.Kind, "stopgap") {
			risk = r
		}
	}
	return risk
}

func (c *testCluster) watermark() string {
	return strings.TrimSpace(c.eval("vm_memory_monitor:get_vm_memory_high_watermark()."))
}

func init() {
	incidents = append(incidents, incident{
		name: "overdue stopgap", risks: []string{"stopgap-overdue"}, says: []string{"max-length 5,000", "end-stopgap"},
		stage: func(s *scene) func([]cluster.Risk) {
			s.declare("orders", "quorum", nil)
			s.setPolicy("base", ".*", object{"max-length": 100})
			s.w.ok("set-policy", "orders", "max-length=5k", "--for", "1h", "-p", s.Name, "--yes")
			s.awaitRisks([]string{"stopgap"}, "is due in")
			s.w.ok("set-policy", "orders", "max-length=5k", "--for", "1s", "-p", s.Name, "--yes")
			return func(found []cluster.Risk) {
				s.endAsColleague(stopgapAmong(found))
				s.requirePolicy("orders", object{"max-length": 100})
			}
		},
	}, incident{
		name: "stopgap whose queue has gone", only: v4, risks: []string{"stopgap"}, says: []string{"the queue is gone"},
		stage: func(s *scene) func([]cluster.Risk) {
			s.declare("orders", "classic", nil)
			s.w.ok("set-policy", "orders", "max-length=5k", "--for", "1s", "-p", s.Name, "--yes")
			s.c.delete(apiPath("queues", s.Name, "orders"))
			return func(found []cluster.Risk) {
				if s.endAsColleague(stopgapAmong(found)); len(s.policies()) > 0 {
					s.t.Errorf("left are %v", s.policies())
				}
			}
		},
	}, incident{
		name: "overdue watermark", risks: []string{"stopgap-overdue"}, says: []string{"memory watermark 1.0 GiB"},
		alone: func(t *testing.T) *testCluster { return ownCluster(t, lab.Spec{Version: v4, Size: 1}) },
		stage: func(s *scene) func([]cluster.Risk) {
			node := s.c.nodeName(0)
			s.c.eval("vm_memory_monitor:set_vm_memory_high_watermark(0.35).")
			s.w.run("set-limit", node, "--memory", "1MiB", "--yes").requireExit(3).requireOutput("raises an alarm at once")
			s.w.ok("set-limit", node, "--memory", "1GiB", "--for", "1s", "--yes")
			if got := s.c.watermark(); got != "{absolute,1073741824}" {
				s.t.Errorf("the watermark is %s", got)
			}
			return func(found []cluster.Risk) {
				if s.endAsColleague(stopgapAmong(found)); s.c.watermark() != "0.35" {
					s.t.Errorf("the watermark came back as %s", s.c.watermark())
				}
			}
		},
	})
}
