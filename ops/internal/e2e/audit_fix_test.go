package e2e

import (
	"fmt"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/cluster"
)

// auditAwaitDefinitions waits until the broker gives each queue this effective definition.
func (v *testVhost) auditAwaitDefinitions(want map[string]cluster.Table) {
	v.c.t.Helper()
	eventually(v.c.t, "the effective policies", func() error {
		queues, err := v.auditApplied("queues")
		for name, definition := range want {
			if q, ok := queues[name]; !ok || !q.Effective.Value.Equal(definition) {
				return fmt.Errorf("%s has %v, want %v (%w)", name, q.Effective.Value, definition, err)
			}
		}
		return err
	})
}

func TestFixStripsMirroringAndCanPutItBack(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v3)
	v := c.newVhost()
	v.auditPutPolicy(cluster.Policy{Name: "ha", Pattern: "^orders", Priority: 5,
		Definition: cluster.Table{"ha-mode": "all", "message-ttl": 600000}})
	v.auditPutPolicy(cluster.Policy{Name: "bare", Pattern: "^unused", Definition: cluster.Table{"ha-mode": "all"}})
	v.auditPutPolicy(cluster.Policy{Name: "limits", Pattern: "^orders", Definition: cluster.Table{"max-length": 900}})
	v.declare("orders", "classic", nil)
	v.declare("orders.new", "quorum", nil) // "ha" passes it over, until it is stripped
	before := map[string]cluster.Table{"orders": {"ha-mode": "all", "message-ttl": 600000},
		"orders.new": {"max-length": 900}}

	w := c.warren()
	w.run("fix", "P1", "--vhost", v.Name, "--yes").requireExit(3).requireOutput("relies on mirroring", v.Name+"/orders")
	v.auditAwaitDefinitions(before)

	var result struct{ Run string }
	w.ok("fix", "p1", "--vhost", v.Name, "--yes", "--accept", "relies-on-mirroring", "--json").decode(&result)
	v.auditAwaitDefinitions(map[string]cluster.Table{"orders": {"message-ttl": 600000}, "orders.new": {"max-length": 900}})
	if c.exists(apiPath("policies", v.Name, "bare")) {
		t.Error("the emptied policy is still there")
	}
	w.ok("fix", "P1", "--vhost", v.Name, "--name", "bare", "--yes").requireOutput("No such policy")

	w.ok("rollback", result.Run, "--yes")
	v.auditAwaitDefinitions(before)
	if !c.exists(apiPath("policies", v.Name, "bare")) || c.exists(apiPath("policies", v.Name, "limits-kept")) {
		t.Error("the rollback did not restore the set of policies")
	}
}

func TestFixKeepsWhatTheDeliveryLimitWouldDrop(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v := c.newVhost()
	v.setPolicy("limits", "^(orders|warren)", object{"max-length": 900})
	for _, name := range []string{"orders", "unmatched"} {
		v.declare(name, "quorum", nil)
		v.fill(name, 1)
	}
	w := c.warren().with("--vhost", v.Name)
	if _, found := auditOf(w).find("D1", "unmatched"); !found {
		t.Fatal("the audit does not report D1")
	}
	w.ok("fix", "D1", "--yes").requireOutput("limits: max-length=900")
	v.auditAwaitDefinitions(map[string]cluster.Table{
		"orders":              {"max-length": 900, "dead-letter-exchange": "warren.dead-letters"},
		"unmatched":           {"dead-letter-exchange": "warren.dead-letters"},
		"warren.dead-letters": {"delivery-limit": 1_000_000},
	})
	for _, name := range []string{"orders", "unmatched"} {
		deliveries, err := v.channel().Consume(name, "", false, false, false, false, nil)
		noError(t, err)
		go func() {
			for d := range deliveries {
				_ = d.Reject(true)
			}
		}()
	}
	v.awaitDepth("warren.dead-letters", 2)
	if _, found := auditOf(w).find("D1", "warren.dead-letters"); found {
		t.Error("the dead-letter queue is itself reported")
	}
	w.ok("fix", "D1", "--yes").requireOutput("No such quorum queue")
}

func TestFixSetsTheDefaultQueueType(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v3)
	v := c.newVhost()
	c.put(apiPath("vhosts", v.Name), object{"description": "billing", "tags": "prod"})
	untyped := func(name string) func(*amqp091.Channel) error {
		return func(ch *amqp091.Channel) error {
			_, err := ch.QueueDeclare(name, true, false, false, false, nil)
			return err
		}
	}
	v.withChannel(untyped("old"))
	c.warren().ok("fix", "T1", "--vhost", v.Name, "--yes").requireOutput("still classic", v.Name+"/old")

	v.withChannel(untyped("new"))
	v.auditRefuses("x-queue-type", untyped("old")) // as the plan warned
	var vhost struct {
		Description string
		Tags        []string
	}
	c.get(apiPath("vhosts", v.Name), &vhost)
	if got := v.queue("new").Type; got != "quorum" || vhost.Description != "billing" || len(vhost.Tags) != 1 {
		t.Errorf("an untyped queue is %s, in vhost %+v", got, vhost)
	}
}

func TestFixSynchronisesMirrors(t *testing.T) {
	t.Parallel()
	c := fourNodes(t, v3)
	v := c.newVhost()
	v.declare("orders", "classic", nil)
	v.fill("orders", 50)
	v.setPolicy("ha", "", object{"ha-mode": "exactly", "ha-params": 3, "ha-sync-mode": "manual"})
	w := c.warren().with("--vhost", v.Name)
	eventually(t, "two mirrors that are behind", func() error {
		if _, found := auditOf(w).find("M5", "orders"); !found || len(v.queue("orders").Mirrors) != 2 {
			return fmt.Errorf("the queue is %+v", v.queue("orders"))
		}
		return nil
	})
	w.ok("fix", "M5", "--yes")
	if q := v.queue("orders"); len(q.Synchronised) != 2 {
		t.Errorf("the queue is %+v", q)
	}
}
