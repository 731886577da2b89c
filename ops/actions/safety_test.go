package actions

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/subject/maintenance"
	"github.com/warren/warren/ops/plan"
)

// model is a cluster as a naive reader sees it: who is up, and who is a member of what.
type model struct {
	nodes   []string
	serving map[string]bool
	members map[string][]string
	behind  map[string]string // the one member of a queue that is catching up
}

func (m model) votes(queue string, without ...string) (live int) {
	for _, node := range m.members[queue] {
		if m.serving[node] && m.behind[queue] != node && !slices.Contains(without, node) {
			live++
		}
	}
	return live
}

func (m model) works(queue string, without ...string) bool {
	return 2*m.votes(queue, without...) > len(m.members[queue])
}

func randomCluster(r *rand.Rand) (model, *cluster.Snapshot) {
	m := model{serving: map[string]bool{}, members: map[string][]string{}, behind: map[string]string{}}
	s := &cluster.Snapshot{Readings: map[cluster.Part]cluster.Reading{}}
	s.Overview.Version = []cluster.Version{{Major: 3, Minor: 13, Patch: 7}, {Major: 4, Minor: 2, Patch: 5}}[r.IntN(2)]
	for _, part := range []cluster.Part{
		cluster.PartOverview, cluster.PartNodes, cluster.PartQueues, cluster.PartPolicies, cluster.PartFeatureFlags,
	} {
		s.Readings[part] = cluster.Reading{At: time.Unix(1, 0)}
	}
	for i := range 1 + r.IntN(7) {
		node := cluster.Node{Name: fmt.Sprint("rabbit@mq", i), Running: r.IntN(7) > 0, Drained: r.IntN(9) == 0}
		m.nodes, m.serving[node.Name] = append(m.nodes, node.Name), node.Running && !node.Drained
		s.Nodes, s.Endpoints = append(s.Nodes, node), append(s.Endpoints, cluster.Endpoint{Node: node.Name})
	}
	for i := range 1 + r.IntN(4) {
		q := cluster.Queue{QueueID: cluster.QueueID{Vhost: "/", Name: fmt.Sprint("q", i)}, Type: cluster.Quorum}
		for _, n := range r.Perm(len(m.nodes))[:1+r.IntN(min(len(m.nodes), 5))] {
			if q.Members = append(q.Members, m.nodes[n]); q.Leader == "" && m.serving[m.nodes[n]] {
				q.Leader = m.nodes[n]
			}
		}
		if last := q.Members[len(q.Members)-1]; q.Leader != "" && last != q.Leader && r.IntN(5) == 0 {
			m.behind[q.Name] = last
			s.Details = append(s.Details, cluster.QueueDetail{QueueID: q.QueueID, Raft: []cluster.RaftMember{
				{Node: q.Leader, State: "leader", Membership: "voter", LastLogIndex: cluster.Known[int64](60005)},
				{Node: last, State: "follower", Membership: "voter", LastLogIndex: cluster.Known[int64](5104)},
			}})
		}
		m.members[q.Name], s.Queues = slices.Clone(q.Members), append(s.Queues, q)
	}
	return m, s
}

func randomRequest(r *rand.Rand, m model) (string, command.Args) {
	node := []string{m.nodes[r.IntN(len(m.nodes))]}
	requests := []struct {
		action string
		args   command.Args
	}{
		{"add-member", command.Args{"queue": {"q0"}, "node": node}},
		{"delete-member", command.Args{"queue": {"q0"}, "node": node}},
		{"grow", command.Args{"node": node, "strategy": {[]string{"all", "even"}[r.IntN(2)]}}},
		{"shrink", command.Args{"node": node}},
		{"shrink", command.Args{"node": node, "replace": {"true"}}},
		{"reconcile", command.Args{"target-group-size": {fmt.Sprint(1 + r.IntN(5))}, "auto-remove": {"true"}}},
		{"rebalance", command.Args{}},
		{"drain", command.Args{"node": node}},
	}
	pick := requests[r.IntN(len(requests))]
	return pick.action, pick.args
}

func TestMajorityArithmeticAgreesWithANaiveModel(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for round := range 5000 {
		m, s := randomCluster(r)
		var stopping []string
		for _, n := range r.Perm(len(m.nodes))[:1+r.IntN(min(len(m.nodes), 3))] {
			stopping = append(stopping, m.nodes[n])
		}
		verdict := maintenance.OkToStop(s, stopping...)
		for i := range s.Queues {
			q := &s.Queues[i]
			if h := s.Health(q, stopping...); h.Live != m.votes(q.Name, stopping...) ||
				h.Available() != m.works(q.Name, stopping...) {
				t.Fatalf("round %d: %s without %v is %+v in %+v", round, q.Name, stopping, h, m)
			}
			named := slices.ContainsFunc(verdict.Blockers, func(b maintenance.Blocker) bool {
				return b.Name == q.Name && b.Check != "catch-up-unknown"
			})
			touched := slices.ContainsFunc(stopping, func(node string) bool { return m.serving[node] && q.HasMember(node) })
			if want := touched && !m.works(q.Name, stopping...); named != want || named && verdict.OK {
				t.Fatalf("round %d: stopping %v names %s: %v, want %v, in %+v", round, stopping, q.Name, named, want, m)
			}
		}
	}
}

// Whatever an operator accepts, no plan that may run takes a queue below its majority.
func TestNoRunnablePlanCostsAMajority(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	steps := map[string]int{}
	for round := range 20000 {
		m, s := randomCluster(r)
		name, args := randomRequest(r, m)
		action, _ := catalogue.Find(name)
		args, _ = action.Check(args)
		request, _ := action.Fill(args)
		sides := map[plan.Role]plan.Side{plan.Main: {Snapshot: s, NodeCommand: true}}
		p, err := request.(catalogue.Planner).Plan(plan.Observation{Sides: sides})
		if err != nil {
			t.Fatalf("round %d: %s %v: %v", round, name, args, err)
		}
		for _, check := range p.Checks {
			if name != "drain" { // to accept a drain's block is to choose an outage
				_ = p.Accept(check.ID, "test")
			}
		}
		if p.Blocked() {
			continue
		}
		for step := range p.Steps() {
			steps[step.Kind]++
			if problem := m.apply(*step); problem != "" {
				t.Fatalf("round %d: %s %v: %q %s, in %+v", round, name, args, step.Summary, problem, m)
			}
		}
	}
	for _, kind := range []string{"add-member", "delete-member", "move-leaders", "drain"} {
		if steps[kind] < 100 {
			t.Errorf("only %d steps of kind %s were tried", steps[kind], kind)
		}
	}
}

func (m model) apply(step plan.Step) (problem string) {
	var args struct {
		Queue cluster.QueueID
		Node  string
		Moves []struct {
			Queue cluster.QueueID
			To    string
		}
	}
	if err := json.Unmarshal(step.Args, &args); err != nil {
		return err.Error()
	}
	queue := args.Queue.Name
	switch step.Kind {
	case "add-member":
		if !m.works(queue) || !m.serving[args.Node] || slices.Contains(m.members[queue], args.Node) {
			return "cannot succeed"
		}
		m.members[queue] = append(m.members[queue], args.Node)
	case "delete-member":
		before := m.works(queue)
		m.members[queue] = slices.DeleteFunc(m.members[queue], func(node string) bool { return node == args.Node })
		if !before || !m.works(queue) {
			return "costs the majority"
		}
	case "move-leaders":
		for _, move := range args.Moves {
			if q := move.Queue.Name; !m.works(q) || !m.serving[move.To] || m.behind[q] == move.To ||
				!slices.Contains(m.members[q], move.To) {
				return "picks a member that cannot lead"
			}
		}
	case "drain":
		for queue := range m.members {
			if m.works(queue) && !m.works(queue, args.Node) {
				return "costs the majority of " + queue
			}
		}
	default:
		return "is unknown to the model"
	}
	return ""
}
