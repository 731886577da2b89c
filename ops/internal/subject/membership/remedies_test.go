package membership

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
)

// The plan that a risk offers changes something, and leaves no safe group at an even size.
func TestV16EveryOfferedPlanRelievesItsRisk(t *testing.T) {
	offered := map[string]bool{}
	for _, leaders := range []string{"a", "ab", "aaaaaa", "abcabc"} {
		for nodes := 2; nodes <= 4; nodes++ {
			for members := 1; members <= min(nodes, 3); members++ {
				for _, lastDown := range []bool{false, true} {
					s := threeMembers(leaders)
					s.Nodes, s.Readings[cluster.PartPolicies] = s.Nodes[:nodes], s.Readings[cluster.PartNodes]
					s.Nodes[nodes-1].Running = !lastDown
					for i := range s.Queues {
						q := &s.Queues[i]
						if q.Members = q.Members[:members]; !q.HasMember(q.Leader) {
							q.Leader = "a"
						}
					}
					for _, risk := range s.Risks() {
						if risk.Action == "" {
							continue
						}
						offered[risk.Kind+" "+risk.Action] = true
						p := remedyOf(t, s, risk)
						even := slices.ContainsFunc(p.Changes, func(c plan.Change) bool { return len(strings.Fields(c.After)) == 4 })
						if len(p.Changes) == 0 || even {
							t.Errorf("%d nodes (one down: %t), %d members, led by %s: %s gives %+v and %+v",
								nodes, lastDown, members, leaders, risk.Kind, p.Changes, p.Checks)
						}
					}
				}
			}
		}
	}
	want := []string{"leader-skew rebalance", "node-unused share", "undersized reconcile"}
	if got := slices.Sorted(maps.Keys(offered)); !slices.Equal(got, want) {
		t.Errorf("offered were %v", got)
	}
}

func remedyOf(t *testing.T, s *cluster.Snapshot, risk cluster.Risk) plan.Plan {
	t.Helper()
	entry, _ := catalogue.Find(risk.Action)
	args := entry.For(resource.NodeRef(risk.Node))[0]
	maps.Copy(args, risk.Args)
	request, err := entry.Read(args)
	if err != nil {
		t.Fatalf("%s: %v", risk.Kind, err)
	}
	side := plan.Side{Snapshot: s, NodeCommand: true}
	p, err := request.(catalogue.Planner).Plan(plan.Observation{Sides: map[plan.Role]plan.Side{plan.Main: side}})
	if err != nil {
		t.Fatalf("%s: %v", risk.Kind, err)
	}
	return p
}
