package e2e

import (
	"crypto/tls"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/subject/firstaid"
	"github.com/warren/warren/ops/lab"
)

func init() {
	incidents = append(incidents, incident{
		name:  "V12 a memory alarm that queues cannot clear",
		alone: func(t *testing.T) *testCluster { return ownCluster(t, lab.Spec{Version: v4, TLS: true}) },
		risks: []string{"memory-alarm"}, says: []string{"MiB over"},
		stage: func(s *scene) func([]cluster.Risk) {
			s.declare("jobs", "quorum", nil)
			sent := s.fill("jobs", 50)
			nodeDetailsMatchTheBroker(s)
			s.c.tool(s.c.Nodes[0], "rabbitmqctl", "set_vm_memory_high_watermark", "absolute", "20MiB")
			eventually(s.t, "the advice", func() error {
				var a firstaid.Advice
				s.w.ok("why", "--cluster", "--json").decode(&a)
				if !a.Alarmed() || !a.Pressures[0].Held.Known || a.Pressures[0].Over.Value <= 0 {
					return fmt.Errorf("got %+v", a)
				}
				if p := a.Pressures[0]; strings.Contains(p.Remedy, "purge") || !strings.Contains(p.Remedy, p.Uses[0].Use) {
					s.t.Errorf("the advice is %+v", p)
				}
				return nil
			})
			return func(found []cluster.Risk) {
				alarm := found[0]
				args := command.Args(alarm.Args)
				// The memory that a node uses swings, and the offer must not make this test swing with it.
				s.w.ok(alarm.Action, alarm.Node, "--memory", args.Text("memory"), "--for", args.Text("for"), "--dry-run")
				s.w.ok(alarm.Action, alarm.Node, "--memory", "1GiB", "--yes")
				s.aidRequireHolds("jobs", sent...)
			}
		},
	})
}

func nodeDetailsMatchTheBroker(s *scene) {
	node := s.c.Nodes[0]
	var limits struct {
		Files     int64 `json:"fd_total"`
		Processes int64 `json:"proc_total"`
	}
	var got struct {
		Files        cluster.Quota `json:"file_descriptors"`
		Processes    cluster.Quota
		Connections  int
		Memory       []cluster.MemoryUse
		Certificates []cluster.ListenerCertificate
	}
	s.connect()
	secure := newWarren(s.t).with("--url", node.TLSURL(), "--ca-file", s.c.Certificates().CA)
	eventually(s.t, "the node's figures", func() error {
		s.c.get(apiPath("nodes", node.Name), &limits)
		secure.ok("node", node.Name, "--json").decode(&got)
		if got.Files.Used.Value == 0 || got.Files.Limit.Value != limits.Files || got.Processes.Used.Value == 0 ||
			got.Processes.Limit.Value != limits.Processes || got.Connections == 0 {
			return fmt.Errorf("got %+v, want the limits %+v", got, limits)
		}
		return nil
	})
	if !slices.ContainsFunc(got.Memory, func(u cluster.MemoryUse) bool { return u.Use == cluster.ForQuorumQueues }) {
		s.t.Errorf("the memory is used for %+v", got.Memory)
	}
	for _, port := range []int{node.Ports().AMQPS, node.Ports().HTTPS} {
		var served time.Time
		conn, err := tls.Dial("tcp", fmt.Sprint("127.0.0.1:", port), &tls.Config{
			InsecureSkipVerify: true, // it only reads the date
			VerifyConnection:   func(c tls.ConnectionState) error { served = c.PeerCertificates[0].NotAfter; return nil },
		})
		if err == nil {
			conn.Close()
		}
		shown := func(c cluster.ListenerCertificate) bool { return c.Port == port && c.Ends.Value.Equal(served) }
		if served.IsZero() || !slices.ContainsFunc(got.Certificates, shown) {
			s.t.Errorf("port %d serves a certificate until %s (%v), and warren has %+v", port, served, err, got.Certificates)
		}
	}
	var queue struct {
		Oldest cluster.Opt[float64] `json:"oldest_seconds"`
	}
	eventually(s.t, "the oldest message", func() error {
		if s.w.ok("queue", "jobs", "-p", s.Name, "--json").decode(&queue); queue.Oldest.Value <= 0 {
			return fmt.Errorf("got %+v", queue)
		}
		return nil
	})
	secure.ok("queue", "jobs", "-p", s.Name).requireOutput("Oldest message", "needs a node command")
	secure.run("queue", "absent", "-p", s.Name).requireExit(2)
}

func init() {
	incidents = append(incidents, incident{
		name: "V16 a new node holds nothing", risks: []string{"node-unused"}, says: []string{`"action":"share"`},
		alone: func(t *testing.T) *testCluster { return fourNodes(t, v4) },
		stage: func(s *scene) func([]cluster.Risk) {
			for _, queue := range []string{"a", "b", "c", "d"} {
				s.declareQuorumOn(queue, s.c.Nodes[:3]...)
			}
			return func([]cluster.Risk) {
				s.w.ok("share", s.c.nodeName(3), "--yes")
				for name, q := range s.queues() {
					if len(q.Members) != 3 {
						s.t.Errorf("%s has the members %v", name, q.Members)
					}
				}
			}
		},
	})
}
