package e2e

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/lab"
)

// fault is one thing that goes wrong in a round. strike returns what lifts it again.
type fault struct {
	name string
	// silences is set when the victim's members cannot vote meanwhile.
	silences bool
	// midRun is set for a fault that means nothing before warren has begun.
	midRun bool
	strike func(r *round) (lift func())
}

var faults = []fault{
	{name: "killed warren", midRun: true, strike: func(r *round) func() {
		r.process.kill()
		return func() {}
	}},
	{name: "cut link", midRun: true, strike: func(r *round) func() {
		return r.breakLinks((*testProxy).cut)
	}},
	{name: "memory alarm", strike: func(r *round) func() {
		return r.setLimit("set_vm_memory_high_watermark", "0.000001", "0.6")
	}},
	{name: "slow link", strike: func(r *round) func() {
		return r.breakLinks(func(p *testProxy) { p.throttle(8) })
	}},
	{name: "disk alarm", strike: func(r *round) func() {
		return r.setLimit("set_disk_free_limit", "900000GB", "50MB")
	}},
	{name: "killed node", silences: true, strike: func(r *round) func() {
		r.c.kill(r.victim)
		return func() { r.c.start(r.victim) }
	}},
	{name: "frozen node", silences: true, strike: func(r *round) func() {
		noError(r.t, r.victim.Freeze(context.Background()))
		return func() { noError(r.t, r.victim.Thaw(context.Background())); r.rejoin() }
	}},
	{name: "partition", silences: true, strike: func(r *round) func() {
		isolate(r, "add")
		if r.Early {
			r.awaitSplit()
		}
		return func() { r.awaitSplit(); isolate(r, "del"); r.rejoin() }
	}},
}

func (r *round) breakLinks(damage func(*testProxy)) (lift func()) {
	for _, link := range r.links {
		damage(link)
	}
	return func() {
		for _, link := range r.links {
			link.restore()
		}
	}
}

// setLimit raises an alarm. A runbook may be restarting the node, which clears it too.
func (r *round) setLimit(command, alarming, usual string) (lift func()) {
	set := func(value string) {
		eventually(r.t, command, func() error { _, err := runTool(r.victim, "rabbitmqctl", command, value); return err })
	}
	set(alarming)
	return func() { set(usual) }
}

// awaitSplit waits until the majority has given the victim up, so that a short action still meets a whole partition.
func (r *round) awaitSplit() {
	peer := r.c.Nodes[(slices.Index(r.c.Nodes, r.victim)+1)%len(r.c.Nodes)]
	eventually(r.t, "the partition to be noticed", func() error {
		var seen []brokerNode
		err := callNode(peer, "GET", "nodes", nil, &seen)
		if err == nil && !slices.ContainsFunc(seen,
			func(n brokerNode) bool { return n.Name == r.victim.Name && !n.Running }) {
			return fmt.Errorf("%s sees %+v", peer.Name, seen)
		}
		return err
	})
}

// rejoin restarts the nodes that Mnesia has written off, as an operator must. The victim
// goes first, but Erlang may have cut links between the others too while it came back.
func (r *round) rejoin() {
	for _, n := range append([]*lab.Node{r.victim}, r.c.Nodes...) {
		// A node's view of its peers trails by a few seconds.
		if r.c.Version != v3 || retryUntil(waitLimit/15, r.checkUnsplit) == nil {
			return
		}
		r.t.Logf("restarting %s to mend the split", n.Name)
		noError(r.t, n.Kill(context.Background()))
		r.c.start(n)
	}
}

func (r *round) checkUnsplit() error {
	for _, n := range r.c.Nodes {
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
func isolate(r *round, verb string) {
	for _, peer := range r.c.Nodes {
		if peer == r.victim {
			continue
		}
		for _, pair := range [][2]*lab.Node{{r.victim, peer}, {peer, r.victim}} {
			dialler, port := pair[0].PeerAddress(), strconv.Itoa(pair[1].Ports().Distribution)
			noError(r.t, runIP("rule "+verb+" pref 10 from "+dialler+" dport "+port+" blackhole"))
			noError(r.t, runIP("rule "+verb+" pref 10 to "+dialler+" sport "+port+" blackhole"))
		}
	}
}

func runIP(arguments string) error {
	if out, err := exec.Command("ip", strings.Fields(arguments)...).CombinedOutput(); err != nil {
		return fmt.Errorf("ip %s: %w: %s", arguments, err, out)
	}
	return nil
}
