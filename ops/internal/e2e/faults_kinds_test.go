package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/lab"
)

// fault is one thing that goes wrong. strike returns what lifts it again.
type fault struct {
	name string
	// onNode is set for a fault that meets all rounds on a cluster. Any other meets one warren.
	onNode bool
	// silences is set when the victim's members cannot vote meanwhile, and its classic queues are away.
	silences bool
	// midRun is set for a fault that means nothing before warren has begun.
	midRun bool
	// holdsUp is set for a fault that warren waits out, however long that takes.
	holdsUp bool
	// prepare, if set, does beforehand whatever would make the strike slow.
	prepare func(s *sitting)
	strike  func(s *sitting) (lift func())
}

var (
	killedWarren = &fault{name: "killed warren", midRun: true, strike: func(s *sitting) func() {
		s.rounds[0].process.kill()
		return func() {}
	}}
	cutLink = &fault{name: "cut link", midRun: true, strike: func(s *sitting) func() {
		return s.breakLinks((*testProxy).cut)
	}}
	slowLink = &fault{name: "slow link", holdsUp: true, strike: func(s *sitting) func() {
		s.struck.open() // a link that is held takes no toxic
		return s.breakLinks(func(p *testProxy) { p.throttle(8) })
	}}
	memoryAlarm = alarm("memory alarm", "vm_memory_monitor:set_vm_memory_high_watermark(0.000001)",
		"set_vm_memory_high_watermark", "0.6")
	diskAlarm  = alarm("disk alarm", `rabbit_disk_monitor:set_disk_free_limit("900000GB")`, "set_disk_free_limit", "50MB")
	killedNode = &fault{name: "killed node", onNode: true, silences: true, strike: func(s *sitting) func() {
		s.kill(s.victim)
		return func() { s.c.start(s.victim) }
	}}
	frozenNode = &fault{name: "frozen node", onNode: true, silences: true, strike: func(s *sitting) func() {
		noError(s.t, s.victim.Freeze(context.Background()))
		return func() { noError(s.t, s.victim.Thaw(context.Background())); s.rejoin() }
	}}
	partition = &fault{name: "partition", onNode: true, silences: true, strike: func(s *sitting) func() {
		s.isolate("add")
		if s.early {
			s.awaitSplit()
		}
		return func() { s.awaitSplit(); s.isolate("del"); s.rejoin() }
	}}

	faults = []*fault{killedWarren, cutLink, slowLink, memoryAlarm, diskAlarm, killedNode, frozenNode, partition}
)

func (s *sitting) kill(n *lab.Node) {
	s.killed = append(s.killed, n)
	noError(s.t, n.Kill(context.Background()))
}

func (s *sitting) breakLinks(damage func(*testProxy)) (lift func()) {
	links := s.rounds[0].links
	for _, link := range links {
		damage(link)
	}
	return func() {
		for _, link := range links {
			link.restore()
		}
	}
}

// alarm has a process in the victim wait for a file, and then evaluate raise: the broker's tool takes
// longer to start than a shovel takes to finish. A runbook may be restarting the node when the alarm is cleared.
func alarm(name, raise string, lower ...string) *fault {
	signal := func(s *sitting) string { return filepath.Join(s.c.Dir, "raise-alarm") }
	prepare := func(s *sitting) {
		s.c.tool(s.victim, "rabbitmqctl", "eval", fmt.Sprintf(`spawn(fun Await() ->
			case filelib:is_file(%[1]s) of true -> %[2]s, file:delete(%[1]s); false -> timer:sleep(5), Await() end
		end), ok.`, erlangBinary(signal(s)), raise))
	}
	return &fault{name: name, onNode: true, holdsUp: true, prepare: prepare, strike: func(s *sitting) func() {
		noError(s.t, os.WriteFile(signal(s), nil, 0o600))
		eventually(s.t, "the alarm", func() error {
			if _, err := os.Stat(signal(s)); err == nil {
				return errors.New("the node has not raised it")
			}
			return nil
		})
		return func() {
			eventually(s.t, "the alarm to clear", func() error {
				_, err := runTool(s.victim, "rabbitmqctl", lower...)
				return err
			})
		}
	}}
}

// awaitSplit waits until the majority has given the victim up, so that a short action still meets a whole partition.
func (s *sitting) awaitSplit() {
	peer := s.c.Nodes[(slices.Index(s.c.Nodes, s.victim)+1)%len(s.c.Nodes)]
	eventually(s.t, "the partition to be noticed", func() error {
		var seen []brokerNode
		err := callNode(peer, "GET", "nodes", nil, &seen)
		if err == nil && !slices.ContainsFunc(seen,
			func(n brokerNode) bool { return n.Name == s.victim.Name && !n.Running }) {
			return fmt.Errorf("%s sees %+v", peer.Name, seen)
		}
		return err
	})
}

// rejoin restarts the nodes that Mnesia has written off, as an operator must. The victim goes first, but Erlang may
// have cut links between the others too while it came back. The applications' node goes last.
func (s *sitting) rejoin() {
	defer s.sweepStatistics()
	defer s.reviveShovels()
	if s.c.Version != v3 {
		return
	}
	others := slices.DeleteFunc(slices.Clone(s.c.Nodes[1:]), func(n *lab.Node) bool { return n == s.victim })
	patience := waitLimit / 15 // a node's view of its peers trails by a few seconds, and by more after a restart
	for _, n := range slices.Concat([]*lab.Node{s.victim}, others, s.c.Nodes[:1]) {
		split := retryUntil(patience, s.checkUnsplit)
		if split == nil {
			return
		}
		s.t.Logf("restarting %s to mend the split: %v", n.Name, split)
		s.kill(n)
		s.c.start(n)
		patience = waitLimit / 4
	}
}

// reviveShovels restarts each node whose supervisor of shovels has ended. A victim's does, for good, when it hears
// that another node has taken its shovel over, and that can take the others' with it.
func (s *sitting) reviveShovels() {
	eventually(s.t, "the victim to be back", s.checkUnsplit)
	for _, n := range append([]*lab.Node{s.victim}, s.c.Nodes...) {
		supervisor := s.c.tool(n, "rabbitmqctl", "eval", "whereis(rabbit_shovel_dyn_worker_sup_sup).")
		if strings.TrimSpace(supervisor) == "undefined" {
			s.t.Logf("restarting %s, which runs no more shovels", n.Name)
			s.c.stop(n)
			// Its boot fails if it meets a peer's supervisor that is just ending.
			eventually(s.t, n.Name+" to start", func() error { return n.Start(context.Background()) })
			s.c.awaitRunning(true, []*lab.Node{n})
		}
	}
}

// sweepStatistics brings forward what the broker does every two minutes. Until then, a leader
// that was deposed goes on reporting its last figures, and warren refuses to delete that queue.
func (s *sitting) sweepStatistics() {
	s.c.tool(s.victim, "rabbitmqctl", "eval",
		"[erlang:send_after(Seconds * 1000, rabbit_core_metrics_gc, start_gc) || Seconds <- [0, 3, 8, 15]].")
}

func (s *sitting) checkUnsplit() error {
	for _, n := range s.c.Nodes {
		var seen []brokerNode
		if err := callNode(n, "GET", "nodes", nil, &seen); err != nil {
			return err
		}
		if slices.ContainsFunc(seen, func(peer brokerNode) bool { return !peer.Running || len(peer.Partitions) > 0 }) {
			return fmt.Errorf("%s sees %+v", n.Name, seen)
		}
	}
	return nil
}

// isolate adds or deletes routing rules that drop every packet between the victim and its
// peers, while clients and tools still reach both sides. It is for a private network namespace.
func (s *sitting) isolate(verb string) {
	for _, peer := range s.c.Nodes {
		if peer == s.victim {
			continue
		}
		for _, pair := range [][2]*lab.Node{{s.victim, peer}, {peer, s.victim}} {
			dialler, port := pair[0].PeerAddress(), strconv.Itoa(pair[1].Ports().Distribution)
			noError(s.t, runIP("rule "+verb+" pref 10 from "+dialler+" dport "+port+" blackhole"))
			noError(s.t, runIP("rule "+verb+" pref 10 to "+dialler+" sport "+port+" blackhole"))
		}
	}
}

func runIP(arguments string) error {
	if out, err := exec.Command("ip", strings.Fields(arguments)...).CombinedOutput(); err != nil {
		return fmt.Errorf("ip %s: %w: %s", arguments, err, out)
	}
	return nil
}
