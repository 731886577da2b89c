package tui

import (
	"testing"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/dr"
	"github.com/warren/warren/ops/plan"
)

func TestDRWithoutAPairSaysHowToGetOne(t *testing.T) {
	play(t, sampleCluster()).press("7").see("is in no pair", "[pairs.main]", "p protect").seeNo("sort").press("p").see("standby")
}

func TestDROffersFailoverWhenThePrimaryIsLost(t *testing.T) {
	s := play(t, sampleCluster()).press("7").see("is in no pair")
	screen := s.top().(*drScreen)
	screen.pairs.value = []actions.Pair{{Name: "shop"}}
	screen.statuses.value = []dr.Status{{
		Vhost: "shop", Primary: dr.Cluster{Name: "eu"}, Standby: dr.Cluster{Name: "us", Reachable: true, Nodes: 1, Running: 1, Fenced: []string{"app"}},
		Links: []dr.Link{
			{Queue: "audit", Mode: dr.Copy, Flow: dr.Unseen, Managed: true},
			{Queue: "orders", Mode: dr.Move, Flow: dr.Down, Shovel: "by-hand", OnStandby: cluster.Known[int64](1200)},
		},
		Checks: []plan.Check{{Verdict: plan.Block, Summary: "Not running: 1 link", Objects: []plan.Object{{Name: "orders"}}}},
	}}
	screen.list.SetRows(screen.statuses.value[0].Links)
	s.see("the primary does not answer", "fenced: app", "BLOCK Not running: 1 link (orders)", "> orders move ✕ down ? ? 1,200 by-hand", "f failover").seeNo("w switchover")
}
