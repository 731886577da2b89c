package maintenance

import (
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

func TestANodeIsInServiceOnceItReportsAsTheOthersDo(t *testing.T) {
	up, none := cluster.Opt[time.Duration]{Value: time.Minute, Known: true}, cluster.Opt[time.Duration]{}
	for _, c := range []struct {
		old, joining cluster.Opt[time.Duration]
		want         plan.Verdict
	}{{up, none, plan.Block}, {up, up, plan.Pass}, {none, none, plan.Pass}} {
		s := &cluster.Snapshot{Nodes: []cluster.Node{
			{Name: "rabbit@a", Running: true, Uptime: c.old}, {Name: "rabbit@b", Running: true, Uptime: c.joining},
		}}
		if got := inService(s, "rabbit@b")[0]; got.Verdict != c.want {
			t.Errorf("with uptimes %v and %v: %v", c.old, c.joining, got)
		}
	}
}
