package dr

import (
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

func TestALinkThatIsHeldUpIsAlive(t *testing.T) {
	for state, blocks := range map[string][]string{cluster.LinkFlow: nil, cluster.LinkBlocked: {"link-blocked"}} {
		eu, us := protectedPair()
		us.Shovels[0].State = state
		requireChecks(t, Assess(observed(eu, us), shop, nil).Checks, plan.Block, blocks...)
		p, _ := planFailover(observed(lost(eu), us))
		requireChecks(t, p.Checks, plan.Block, "link-alive")
		us.Shovels[0].Defined = false
		if links := newPair(observed(eu, us), shop).links; len(links) != 1 {
			t.Errorf("%s: a shovel that outlives its definition gives the links %v", state, links)
		}
	}
}

func TestALinkWhoseTapHasNoMajorityIsNotReady(t *testing.T) {
	eu, us := protectedPair()
	tap, _ := eu.Queue(cluster.QueueID{Vhost: shop, Name: tapName("orders")})
	tap.Members = append(tap.Members, "rabbit@gone1", "rabbit@gone2")
	s := Assess(observed(eu, us), shop, map[string]cluster.History{tap.Name: {}})
	if requireChecks(t, s.Checks, plan.Block, "primary-impaired"); s.Links[0].Flow != Starved {
		t.Errorf("got %+v", s.Links[0])
	}
}
