package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/lab"
)

// memberRound is a random change of members, leaders or nodes, beside a confirming publisher.
type memberRound struct {
	*round
	t      *testing.T
	c      *testCluster
	v      *testVhost
	w      *testWarren
	action []string
	before map[string]brokerQueue
}

var roundQueues = []string{"a", "b", "c", "d", "e", "f"}

// playMembers leaves out the runbooks unless slowActions is set.
func playMembers(t *testing.T, common *round, slowActions bool) {
	s := common.sitting
	r := &memberRound{round: common, t: t, c: newTestCluster(t, s.c.Cluster, false)}
	backlog, publisher := r.setUp(r.dice)
	r.action = r.pickAction(r.dice, slowActions)
	t.Log(r.action)

	r.ready.open()
	<-s.begun.c
	r.process = r.w.start(append(r.action, "--yes")...)
	if !s.early {
		r.awaitFirstIntent()
		time.Sleep(time.Duration(r.dice.IntN(100)) * time.Millisecond) // where the fault lands is what the seed varies
		r.parked.open()
	}
	result := r.process.wait()
	if r.Ending = endedRefused; result.Code == 0 {
		r.Ending = endedAtOnce
	}
	if result.Code == 2 || strings.Contains(result.Stderr, "panic") {
		t.Errorf("warren broke: %s", result)
	}
	r.ended.open()
	<-s.lifted.c

	// A node that was silent before warren began is no excuse for it; one that fell silent later is.
	silent := ""
	if s.fault.silences && s.early {
		silent = s.victim.Name
	}
	r.requireMajorities(silent, result)
	r.requireJournalAgrees(result)
	r.resume()
	publisher.awaitMore(5)
	confirmed := append(backlog, publisher.stop()...)
	for _, q := range roundQueues {
		requireAllFound(t, confirmed, r.v.consumeAll(q))
	}
	r.Messages = len(confirmed)
}

func (r *memberRound) setUp(random *rand.Rand) (backlog []int, publisher *testPublisher) {
	r.v = r.c.newVhost()
	for _, q := range roundQueues {
		order := random.Perm(4)
		r.v.declareQuorumOn(q, r.c.Nodes[order[0]], r.c.Nodes[order[1]], r.c.Nodes[order[2]])
		r.v.bind("all", "fanout", q, "")
	}
	backlog = numbersUpTo(500)
	r.v.publish("all", "", mapSlice(backlog, numbered)...)
	r.before = r.v.queues()
	var urls []string
	for _, n := range r.c.Nodes {
		link := newProxy(r.t, n.URL())
		r.links, urls = append(r.links, link), append(urls, link.URL)
	}
	r.w = newWarren(r.t).with("--url", strings.Join(urls, ",")).withNodeCommand()
	r.w.Env = append(r.w.Env, "WARREN_WAIT_LIMIT=30s")
	return backlog, startPublisher(r.t, r.v.amqpURLs(), "all", "")
}

func (r *memberRound) pickAction(random *rand.Rand, slow bool) []string {
	node := r.c.Nodes[random.IntN(4)].Name
	actions := [][]string{
		{"grow", node},
		{"shrink", node, "--replace"},
		{"shrink", node, "--replace"},
		{"shrink", node, "--accept", "group-too-small"},
		{"delete-member", "a", node, "-p", r.v.Name, "--accept", "group-too-small"},
		{"rebalance"},
		{"drain", node},
	}
	if slow {
		restart := strings.TrimSuffix(labNodeCommand(r.t), "exec") + "restart {node}"
		actions = append(actions,
			[]string{"runbook", "run", "add-node", "--set", "node=" + node, "--set", "grow=true"},
			[]string{"runbook", "run", "rolling-restart", "--set", "nodes=" + node, "--set", "restart=" + restart})
	}
	return actions[random.IntN(len(actions))]
}

// awaitFirstIntent polls closely, since a small plan is over in a fraction of a second.
func (r *memberRound) awaitFirstIntent() {
	for deadline := time.Now().Add(waitLimit); !r.process.exited() &&
		time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if strings.Contains(r.w.journalText(), `"kind":"started"`) {
			return
		}
	}
}

// requireMajorities counts each queue's votes on the members and drains that warren left, without the silent node.
func (r *memberRound) requireMajorities(silent string, result warrenResult) {
	noError(r.t, lab.Each(r.t.Context(), r.c.Nodes, (*lab.Node).Start)) // a runbook may have been cut off in a restart
	r.c.awaitRunning(true, r.c.Nodes)
	nodes := r.c.brokerNodes()
	for name, q := range r.v.queues() {
		votes := len(slices.DeleteFunc(slices.Clone(q.Members), func(n string) bool {
			return n == silent || nodes[n].BeingDrained
		}))
		if 2*votes <= len(q.Members) {
			r.t.Errorf("warren left %s with %d votes among %v (silent: %q, nodes: %+v): %s", name, votes, q.Members, silent,
				nodes, result)
		}
	}
}

// requireJournalAgrees compares members with the journal: what it calls done is so, and what it never began is not.
func (r *memberRound) requireJournalAgrees(result warrenResult) {
	type seat struct{ queue, node string }
	want := map[seat]bool{}
	for name, q := range r.before {
		for _, n := range r.c.Nodes {
			want[seat{name, n.Name}] = slices.Contains(q.Members, n.Name)
		}
	}
	for _, run := range r.w.journal() {
		if run.Outcome == "running" || run.Parent == "" && result.Code == 0 && run.Outcome != "done" {
			r.t.Errorf("run %s is %s after %s", run.ID, run.Outcome, result)
		}
		last := map[string]string{}
		for _, e := range run.Events {
			switch e.Kind {
			case "started", "done", "skipped":
				last[e.Step] = e.Kind
			case "unknown":
				last[e.Step] = "started"
			}
		}
		for _, stage := range run.Plan.Stages {
			for _, lane := range stage.Lanes {
				for _, step := range lane.Steps {
					var args struct {
						Queue struct{ Name string }
						Node  string
					}
					if !strings.HasSuffix(step.Kind, "-member") || last[step.ID] == "" {
						continue
					}
					noError(r.t, json.Unmarshal(step.Args, &args))
					if at := (seat{args.Queue.Name, args.Node}); last[step.ID] == "started" {
						delete(want, at) // the journal does not claim to know
					} else {
						want[at] = step.Kind == "add-member"
					}
				}
			}
		}
	}
	eventually(r.t, "the cluster to agree with the journal", func() error {
		queues := r.v.queues()
		for at, member := range want {
			if slices.Contains(queues[at.queue].Members, at.node) != member {
				return fmt.Errorf("by the journal, %s is a member of %s: %v; the members are %v, after %s", at.node, at.queue,
					member, queues[at.queue].Members, result)
			}
		}
		return nil
	})
}

// resume finishes what the fault cut short. On a cluster that is well again, that must succeed.
func (r *memberRound) resume() {
	runs := r.w.journal()
	if len(runs) == 0 || runs[0].Outcome == "done" || runs[0].Outcome == "refused" {
		return
	}
	r.Ending = endedResumed
	eventually(r.t, "the cluster to be well", func() error {
		return checkNodes(r.c.Cluster, r.c.Nodes, func(n brokerNode) bool { n.BeingDrained = false; return n.healthy() })
	})
	args := []string{"resume", "--yes"}
	if r.action[0] == "runbook" {
		args = append(args, "--retry")
	}
	result := r.w.run(args...)
	if result.Code != 0 {
		r.t.Errorf("the run did not resume after %s: %s", r.process.output(), result)
	}
	r.requireMajorities("", result)
	r.requireJournalAgrees(result)
}
