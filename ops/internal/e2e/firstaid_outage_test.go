package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/warren/warren/ops/internal/subject/firstaid"
	"github.com/warren/warren/ops/lab"
	"github.com/warren/warren/ops/text"
)

func aidSays(output string, texts ...string) error {
	squeezed := strings.Join(strings.Fields(output), " ")
	for _, want := range texts {
		if !strings.Contains(squeezed, want) {
			return fmt.Errorf("%q is not in:\n%s", want, output)
		}
	}
	return nil
}

// aidLoseMajority kills all but the first of a queue's nodes, asks why, and
// then does as an operator would who runs the last resorts that are shown.
func aidLoseMajority(t *testing.T, c *testCluster, members []*lab.Node, resorts int) {
	t.Helper()
	const queue = `jöbs">>). '1`
	v, w := c.newVhost(), c.warren()
	v.declareQuorumOn(queue, members...)
	sent := v.fill(queue, 5)
	noError(t, callNode(members[1], http.MethodPut, apiPath("queues", v.Name, "homeless"),
		object{"durable": true, "arguments": object{"x-queue-type": "classic"}}, nil))
	c.kill(members[1:]...)

	var d firstaid.Diagnosis
	noError(t, verdict{cause: "no-leader", says: "Its home is " + members[1].Name}.
		check(w.ok("why", "homeless", "-p", v.Name, "--json")))
	why := w.ok("why", queue, "-p", v.Name, "--json")
	noError(t, verdict{cause: "no-majority", says: fmt.Sprintf("1 of its %d members", len(members))}.check(why))
	why.decode(&d)
	if o := d.Outage; o == nil || o.Needed != 1 || len(o.Missing) != len(members)-1 ||
		!slices.Contains(o.Missing, members[1].Name) || len(o.LastResorts) != resorts {
		t.Fatalf("the outage is %+v", o)
	}
	t.Log(w.ok("why", "--cluster").requireOutput(members[1].Name+" must return", "warren never runs this"))
	w.run("purge", queue, "-p", v.Name, "--yes").requireExit(3)
	for _, resort := range d.Outage.LastResorts {
		words, err := text.Words(resort.Commands[0])
		if err != nil || words[2] != members[0].Name {
			t.Fatalf("cannot run %q: %v", resort.Commands, err)
		}
		c.tool(members[0], words[0], words[3:]...)
	}
	v.aidRequireHolds(queue, sent...)
}

func TestWhyNamesALostMajorityAndItsLastResortWorks(t *testing.T) {
	t.Parallel()
	c := fourNodes(t, v4)
	aidLoseMajority(t, c, c.Nodes[:2], 1)
}
