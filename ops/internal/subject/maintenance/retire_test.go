package maintenance

import (
	"slices"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
)

// leavingSide has the nodes a to d, of which those named are down.
func leavingSide(q cluster.Queue, down ...string) plan.Side {
	q.QueueID, q.Leader, q.Durable = cluster.QueueID{Vhost: "/", Name: "q"}, q.Members[0], true
	s := &cluster.Snapshot{
		Queues: []cluster.Queue{q}, Details: []cluster.QueueDetail{{QueueID: q.QueueID}},
		Readings: map[cluster.Part]cluster.Reading{},
	}
	for _, name := range []string{"a", "b", "c", "d"} {
		s.Nodes = append(s.Nodes, cluster.Node{Name: name, Running: !slices.Contains(down, name)})
	}
	for _, part := range append(classicWant(nil).Parts, cluster.PartNodes, cluster.PartQueues, cluster.PartDetails) {
		s.Readings[part] = cluster.Reading{At: time.Now()}
	}
	return plan.Side{Snapshot: s, NodeCommand: true}
}

func TestTakingThingsOffANode(t *testing.T) {
	stream := cluster.Queue{Type: cluster.Stream, Members: []string{"a", "b", "c"}}
	classic := cluster.Queue{Type: cluster.Classic, Members: []string{"a"}}
	elsewhere := cluster.Queue{Type: cluster.Classic, Members: []string{"d"}}
	consumed, published := leavingSide(classic), leavingSide(classic)
	consumed.Details[0].Consumers = []cluster.Consumer{{}}
	published.Details[0].Flow.Publish.Rate = cluster.Known(2.0)
	expiring, shared := leavingSide(classic), leavingSide(classic)
	shared.Policies = []cluster.Policy{{
		Vhost: "/", Name: "all", Pattern: ".*", Operator: true, Definition: cluster.Table{"message-ttl": 1000},
	}}
	expiring.Policies = append(slices.Clone(shared.Policies), cluster.Policy{
		Vhost: "/", Name: "kept", Pattern: "^q$", Operator: true, Priority: 1, Definition: cluster.Table{"message-ttl": 9000},
	})
	from := handOver{node: "a"}
	moveStreams, moveClassic, forget := &streamsRequest{from}, &classicRequest{from}, &forgetRequest{from}
	for name, c := range map[string]struct {
		planner catalogue.Planner
		side    plan.Side
		// want is the id of the first block, or else the first step.
		want string
	}{
		"a live replica goes last":     {moveStreams, leavingSide(stream), "Add a replica on d"},
		"a dead replica goes first":    {moveStreams, leavingSide(stream, "a"), "Delete the replica on a"},
		"a replica with nowhere to go": {moveStreams, leavingSide(stream, "d"), "too-few-replicas"},
		"a stream without a majority":  {moveStreams, leavingSide(stream, "a", "b"), "no-majority"},
		"an idle classic queue":        {moveClassic, leavingSide(classic), "Declare warren.holding.q on b"},
		"one with a consumer":          {moveClassic, consumed, "has-consumers"},
		"one with a publisher":         {moveClassic, published, "has-publishers"},
		"one exempt from a TTL":        {moveClassic, expiring, "holding-limited"},
		"one under that TTL too":       {moveClassic, shared, "Declare warren.holding.q on b"},
		"one on a dead node":           {moveClassic, leavingSide(classic, "a"), "cannot-move"},
		"forgetting a running node":    {forget, leavingSide(elsewhere), "target-node"},
		"forgetting a member":          {forget, leavingSide(stream, "a"), "has-members"},
		"forgetting a queue's home":    {forget, leavingSide(classic, "a"), "loses-messages"},
		"forgetting in a minority":     {forget, leavingSide(elsewhere, "a", "b"), "metadata-store"},
		"forgetting an empty node":     {forget, leavingSide(elsewhere, "a"), "Remove a from the cluster"},
	} {
		p, err := c.planner.Plan(plan.Observation{Sides: map[plan.Role]plan.Side{plan.Main: c.side}})
		got := ""
		if blocks := p.Blocks(); len(blocks) > 0 {
			got = blocks[0].ID
		} else if len(p.Stages) > 0 {
			got = p.Stages[0].Lanes[0].Steps[0].Summary
		}
		if err != nil || got != c.want {
			t.Errorf("%s: got %q (%v), want %q", name, got, err, c.want)
		}
	}
}
