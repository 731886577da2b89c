package savefile

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/assert"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
)

var orders = cluster.QueueID{Vhost: "shop", Name: "orders"}

// observed is a 4.2 node whose one queue holds ten messages.
func observed(change func(*cluster.Queue)) plan.Observation {
	q := cluster.Queue{
		QueueID: orders, Type: cluster.Classic, Durable: true, Leader: "n", Members: []string{"n"},
		Ready: cluster.Known[int64](10), Arguments: cluster.Table{},
	}
	change(&q)
	s := &cluster.Snapshot{
		Overview: cluster.Overview{Version: cluster.Version{Major: 4, Minor: 2}}, Queues: []cluster.Queue{q},
		Nodes: []cluster.Node{{Name: "n", Running: true}}, Readings: map[cluster.Part]cluster.Reading{},
		Details: []cluster.QueueDetail{{QueueID: orders, Bytes: cluster.Known[int64](100)}},
	}
	for _, part := range []cluster.Part{cluster.PartOverview, cluster.PartQueues, cluster.PartPolicies} {
		s.Readings[part] = cluster.Reading{At: time.Unix(1, 0)}
	}
	return plan.Observation{Sides: map[plan.Role]plan.Side{plan.Main: {Snapshot: s}}}
}

func troubles(p plan.Plan) string {
	var found []string
	for _, check := range p.Checks {
		if check.Verdict != plan.Pass {
			found = append(found, fmt.Sprint(check.Verdict, " ", check.ID))
		}
	}
	return strings.Join(found, ", ")
}

func TestOnlyACopyWithoutEffectMayRunInReadOnlyMode(t *testing.T) {
	consumed := func(q *cluster.Queue) { q.Consumers = cluster.Known[int64](1) }
	of := func(kind cluster.QueueType) func(*cluster.Queue) { return func(q *cluster.Queue) { q.Type = kind } }
	for name, c := range map[string]struct {
		saveRequest
		queue     func(*cluster.Queue)
		readsOnly bool
		troubles  string
	}{
		"a stream":          {queue: of(cluster.Stream), readsOnly: true},
		"a peek":            {saveRequest: saveRequest{depth: 10}, queue: of(cluster.Quorum), readsOnly: true},
		"no peek":           {queue: of(cluster.Quorum)},
		"a removal":         {saveRequest: saveRequest{remove: true}, queue: of(cluster.Quorum)},
		"out of a stream":   {saveRequest: saveRequest{remove: true}, queue: of(cluster.Stream), troubles: "block stream"},
		"beside a consumer": {queue: consumed, troubles: "block message-order"},
		"auto-delete":       {queue: func(q *cluster.Queue) { q.AutoDelete = true }, troubles: "block source-unfit"},
	} {
		c.saveRequest.queue, c.target = orders, Target{Path: "/new", check: plan.Check{Verdict: plan.Pass}}
		p, err := c.Plan(observed(c.queue))
		assert.NilError(t, err)
		assert.Equal(t, troubles(p), c.troubles, name)
		assert.Equal(t, p.ReadsOnly(), c.readsOnly, name)
	}
}

func TestARestoreJudgesItsDestination(t *testing.T) {
	few := transfer.Load{Messages: 5, Bytes: 50, Largest: 10}
	for i, c := range []struct {
		load      transfer.Load
		arguments cluster.Table
		troubles  string
	}{
		{few, cluster.Table{"x-max-length": 15}, ""},
		{few, cluster.Table{"x-max-length": 14}, "block destination-drops"},
		{few, cluster.Table{"x-max-length-bytes": 149}, "block destination-drops"},
		{few, cluster.Table{"x-max-length": 14, "x-overflow": "reject-publish"}, "warn destination-fills"},
		{few, cluster.Table{"x-message-ttl": 1000}, "block destination-expires"},
		{transfer.Load{Messages: 1, Expiring: 1, Soonest: time.Minute}, nil, "warn destination-expires"},
		{transfer.Load{Messages: 1, Largest: 17 << 20}, nil, "warn message-size"},
	} {
		r := restoreRequest{to: orders, contents: contents{Load: c.load, headers: 1, saved: c.load.Messages}}
		p, err := r.Plan(observed(func(q *cluster.Queue) { q.Arguments = c.arguments }))
		assert.NilError(t, err)
		assert.Equal(t, troubles(p), c.troubles, i)
	}
}

func TestASuggestedNameStaysInItsFolder(t *testing.T) {
	assert.Equal(t, Suggest("../-a b/é.dead", time.Unix(1767323045, 0)), "_a_b_.dead-20260102-030405.jsonl")
}
