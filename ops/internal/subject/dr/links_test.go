package dr

import (
	"slices"
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

func TestALinkThatIsHeldUpIsAlive(t *testing.T) {
	for state, blocks := range map[string][]string{cluster.LinkFlow: nil, cluster.LinkBlocked: {"link-blocked"}} {
		eu, us := protectedPair()
		us.Shovels[0].State = state
		requireChecks(t, statusOf(observed(eu, us), shop, nil).Checks, plan.Block, blocks...)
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
	s := statusOf(observed(eu, us), shop, map[string]cluster.History{tap.Name: {}})
	if requireChecks(t, s.Checks, plan.Block, "primary-impaired"); s.Links[0].Flow != Starved {
		t.Errorf("got %+v", s.Links[0])
	}
}

func TestAFailoverWaitsOnlyForALinkThatItCannotCutOff(t *testing.T) {
	eu, us := pairIn("protected")
	us.Shovels[0].DestinationExchange, us.Shovels[0].DestinationQueue = "", "orders"
	p, _ := planFailover(observed(lost(eu), us))
	got := kinds(p)
	if got[1] != "dr-remove-link" || got[2] != "dr-drop-link" {
		t.Errorf("the steps are %v", got)
	}
	before := got[:slices.Index(got, "dr-lift-fence")]
	if n := slice.Count(before, func(kind string) bool { return kind == "delete-exchange" }); n != len(us.Shovels) {
		t.Errorf("%d of %d exchanges go before clients are let in", n, len(us.Shovels))
	}
}

func TestProtectWarnsOfAStandbyThatTakesSmallerMessages(t *testing.T) {
	eu, us := samplePair()
	warns := func(want bool) {
		t.Helper()
		p, _ := planProtect(observed(eu, us), protectOptions{queueSelection: queueSelection{Pattern: "."}})
		if slices.ContainsFunc(p.Checks, func(c plan.Check) bool { return c.ID == checkSize }) != want || p.Blocked() {
			t.Errorf("got %+v", p.Checks)
		}
	}
	warns(false)
	eu.Overview.Version = cluster.Version{Major: 3, Minor: 13}
	warns(true)
	us.Overview.MaxMessageSize = cluster.Known[int64](128 << 20)
	warns(false)
}
