package e2e

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/lab"
)

// round is one random action under one fault, beside a confirming publisher.
type round struct {
	t       *testing.T
	c       *testCluster
	v       *testVhost
	w       *testWarren
	links   []*testProxy
	victim  *lab.Node
	process *warrenProcess
	before  map[string]brokerQueue
	roundRecord
}

// roundRecord is a line of the fault run's results.
type roundRecord struct {
	Seed      uint64 `json:"seed"`
	Version   string `json:"version"`
	Fault     string `json:"fault"`
	Early     bool   `json:"early"` // the fault was there before warren began
	Action    string `json:"action"`
	Exit      int    `json:"exit"`
	Resumed   bool   `json:"resumed"`
	Confirmed int    `json:"confirmed"`
	Passed    bool   `json:"passed"`
}

var roundQueues = []string{"a", "b", "c", "d", "e", "f"}

func TestFaultRounds(t *testing.T) {
	t.Parallel()
	c := fourNodes(t, v4)
	for seed := range uint64(3) {
		t.Run(faults[seed].name, func(t *testing.T) { playRound(t, c.Cluster, seed, faults[seed], false, &roundRecord{}) })
		noError(t, healCluster(c.Cluster, standingSpec("four", v4, 4)))
	}
}

func playRound(t *testing.T, cluster *lab.Cluster, seed uint64, f fault, slowActions bool, record *roundRecord) {
	random := rand.New(rand.NewPCG(seed, 0))
	r := &round{t: t, c: newTestCluster(t, cluster, false), victim: cluster.Nodes[random.IntN(4)]}
	r.roundRecord = roundRecord{Seed: seed, Version: cluster.Version, Fault: f.name, Early: !f.midRun &&
		random.IntN(2) == 0}
	defer func() { *record = r.roundRecord }()
	backlog, publisher := r.setUp(random)
	action := r.pickAction(random, slowActions)
	r.Action = strings.Join(action, " ")
	t.Logf("%+v, victim %s", r.roundRecord, r.victim.Name)

	var lift func()
	if r.Early {
		lift = f.strike(r)
	}
	r.process = r.w.start(append(action, "--yes")...)
	if !r.Early {
		r.awaitFirstIntent()
		time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond) // where the fault lands is what the seed varies
		lift = f.strike(r)
	}
	result := r.process.wait()
	if r.Exit = result.Code; r.Exit == 2 || strings.Contains(result.Stderr, "panic") {
		t.Errorf("warren broke: %s", result)
	}
	lift()

	// A node that was silent before warren began is no excuse for it; one that fell silent later is.
	silent := ""
	if f.silences && r.Early {
		silent = r.victim.Name
	}
	r.requireMajorities(silent, result)
	r.requireJournalAgrees(result)
	r.resume()
	publisher.awaitMore(5)
	confirmed := append(backlog, publisher.stop()...)
	for _, q := range roundQueues {
		requireAllFound(t, confirmed, r.v.consumeAll(q))
	}
	r.Confirmed = len(confirmed)
}

func (r *round) setUp(random *rand.Rand) (backlog []int, publisher *testPublisher) {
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

func mapSlice[A, B any](items []A, convert func(A) B) (converted []B) {
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

func (r *round) pickAction(random *rand.Rand, slow bool) []string {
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
func (r *round) awaitFirstIntent() {
	for deadline := time.Now().Add(waitLimit); !r.process.exited() &&
		time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		files, _ := filepath.Glob(filepath.Join(r.w.Home, ".local", "state", "warren", "runs", "*"))
		for _, file := range files {
			if content, _ := os.ReadFile(file); strings.Contains(string(content), `"kind":"started"`) {
				return
			}
		}
	}
}

// requireMajorities counts each queue's votes on the members and drains that warren left, without the silent node.
func (r *round) requireMajorities(silent string, result warrenResult) {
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

type journaledRun struct {
	ID, Outcome, Parent string
	Plan                struct {
		Stages []struct {
			Lanes []struct {
				Steps []struct {
					ID, Kind string
					Args     json.RawMessage
				}
			}
		}
	}
	Events []struct{ Kind, Step string }
}

func (r *round) journal() (runs []journaledRun) {
	r.w.ok("runs", "--json").decode(&runs)
	for i := range runs {
		r.w.ok("runs", runs[i].ID, "--json").decode(&runs[i])
	}
	slices.Reverse(runs)
	return runs
}

// requireJournalAgrees compares members with the journal: what it calls done is so, and what it never began is not.
func (r *round) requireJournalAgrees(result warrenResult) {
	type seat struct{ queue, node string }
	want := map[seat]bool{}
	for name, q := range r.before {
		for _, n := range r.c.Nodes {
			want[seat{name, n.Name}] = slices.Contains(q.Members, n.Name)
		}
	}
	for _, run := range r.journal() {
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
func (r *round) resume() {
	runs := r.journal()
	if len(runs) == 0 || runs[0].Outcome == "done" || runs[0].Outcome == "refused" {
		return
	}
	r.Resumed = true
	eventually(r.t, "the cluster to be well", func() error {
		return checkNodes(r.c.Cluster, r.c.Nodes, func(n brokerNode) bool { n.BeingDrained = false; return n.healthy() })
	})
	args := []string{"resume", "--yes"}
	if strings.HasPrefix(r.Action, "runbook") {
		args = append(args, "--retry")
	}
	result := r.w.run(args...)
	if result.Code != 0 {
		r.t.Errorf("the run did not resume after %s: %s", r.process.output(), result)
	}
	r.requireMajorities("", result)
	r.requireJournalAgrees(result)
}
