//go:build long

package e2e

import (
	"fmt"
	"slices"
	"testing"

	"github.com/warren/warren/ops/internal/subject/firstaid"
	"github.com/warren/warren/ops/lab"
)

func TestLastResortsWhenKhepriHasNoMajorityEither(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{Version: v4, Size: 2})
	aidLoseMajority(t, c, c.Nodes, 2)
}

func TestPartitionAdviceAndLastResortOnMnesia(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{Version: v3, Size: 2})
	v := c.newVhost()
	v.declareQuorumOn("both", c.Nodes...)
	v.declareQuorumOn("near", c.Nodes[0])
	v.declare("classic", "classic", nil)
	// Mnesia stays split even after the nodes have found each other again.
	c.eval(fmt.Sprintf("erlang:disconnect_node('%s'), timer:sleep(3000), net_adm:ping('%[1]s').", c.nodeName(1)))

	w := newWarren(t).with("--url", c.Nodes[0].URL())
	var advice firstaid.Advice
	eventually(t, "the partition", func() error {
		if w.ok("why", "--cluster", "--json").decode(&advice); advice.Partition == nil {
			return fmt.Errorf("got %+v", advice)
		}
		return nil
	})
	t.Log(w.ok("why", "--cluster"))
	p := advice.Partition
	if near := p.Sides[0]; len(p.Sides) != 2 || !slices.Equal(near.Nodes, []string{c.nodeName(0)}) || !near.Answering ||
		near.Majorities != 1 || near.Classic != 1 || p.Stranded != 1 {
		t.Errorf("got %+v", p)
	}

	c.stop(c.Nodes[1]) // as advised
	c.start(c.Nodes[1])
	eventually(t, "the partition to end", func() error {
		return aidSays(w.ok("why", "--cluster").String(), "no partition")
	})
	aidLoseMajority(t, c, c.Nodes, 1)
}
