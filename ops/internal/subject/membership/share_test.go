package membership

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

// threeMembers is a cluster of the nodes a to d. Each letter of leaders leads one queue on a, b and c.
func threeMembers(leaders string) *cluster.Snapshot {
	s := &cluster.Snapshot{Readings: map[cluster.Part]cluster.Reading{}}
	s.Overview.Version, _ = cluster.ParseVersion("4.2.5")
	for _, node := range strings.Split("abcd", "") {
		s.Nodes = append(s.Nodes, cluster.Node{Name: node, Running: true})
	}
	for i, leader := range strings.Split(leaders, "") {
		id := cluster.QueueID{Vhost: "/", Name: fmt.Sprint("q", i)}
		q := cluster.Queue{QueueID: id, Type: cluster.Quorum, Leader: leader, Members: []string{"a", "b", "c"}}
		s.Queues = append(s.Queues, q)
	}
	for _, part := range []cluster.Part{cluster.PartOverview, cluster.PartNodes, cluster.PartQueues} {
		s.Readings[part] = cluster.Reading{At: time.Now()}
	}
	return s
}

func TestShareUnseatsALeaderOnlyIfNoFollowerCanMakeWay(t *testing.T) {
	for n := range 81 {
		leaders := string([]byte{"abc"[n%3], "abc"[n/3%3], "abc"[n/9%3], "abc"[n/27]})
		s := threeMembers(leaders)
		request := shareRequest{ontoRequest{node: "d"}}
		p, err := request.Plan(plan.Observation{Sides: map[plan.Role]plan.Side{plan.Main: {Snapshot: s}}})
		if err != nil || len(p.Changes) != 3 {
			t.Fatalf("led by %s: %v, %+v", leaders, err, p)
		}
		unseated, want := 0, 0
		for _, q := range s.Queues {
			for _, c := range p.Changes {
				if c.Subject == q.String() && !strings.Contains(c.After, q.Leader) {
					unseated++
				}
			}
		}
		if strings.Count(leaders, leaders[:1]) == len(leaders) {
			want = 1
		}
		if said := strings.Contains(strings.Join(p.Notes, " "), "a new leader"); unseated != want || said != (want > 0) {
			t.Errorf("led by %s: %d leaders go, want %d: %v %v", leaders, unseated, want, p.Changes, p.Notes)
		}
		for _, bar := range p.Bars[0].Rows {
			if bar.After != 3 {
				t.Errorf("led by %s: %s ends with %d members", leaders, bar.Node, bar.After)
			}
		}
	}
}
