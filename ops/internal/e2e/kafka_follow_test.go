package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
)

// awaitRouted publishes 0 until the broker says that a key reaches a queue, or reaches none.
func awaitRouted(v *testVhost, exchange, key string, want bool) {
	v.c.t.Helper()
	eventually(v.c.t, fmt.Sprintf("key %s to have routed=%t", key, want), func() error {
		var reply struct{ Routed bool }
		message := object{"routing_key": key, "payload": "0", "payload_encoding": "string", "properties": object{}}
		if err := v.c.call(http.MethodPost, apiPath("exchanges", v.Name, exchange, "publish"), message, &reply); err != nil ||
			reply.Routed != want {
			return fmt.Errorf("it has not: %w", err)
		}
		return nil
	})
}

func TestKafkaTapFollowsTheBindings(t *testing.T) {
	t.Parallel()
	s := newKafkaSite(t, v4, sharedKafka(t))
	for _, queue := range []string{"billing", "deleted", "unbound"} {
		s.declare(queue, "quorum", nil)
		s.bind("orders", "direct", queue, queue)
	}
	s.ok("apply")
	bridge := s.bridge("orders")
	billing := s.group("billing")
	s.w.run("kafka", "cut", "billing", "--dry-run").requireOutput("BCC")
	s.ok("cut", "billing")

	s.c.delete(apiPath("queues", s.Name, "billing"))
	s.c.delete(apiPath("queues", s.Name, "deleted"))
	s.c.delete(apiPath("bindings", s.Name, "e", "orders", "q", "unbound", "unbound"))
	s.bind("orders", "direct", "unbound", "later")
	awaitRouted(s.testVhost, "orders", "deleted", false)
	awaitRouted(s.testVhost, "orders", "unbound", false)
	// The bridge may have seen the old key go before the new one came.
	eventually(t, "the tap to get the new key", func() error {
		var bindings []struct {
			Destination string
			Key         string `json:"routing_key"`
		}
		s.c.get(apiPath("exchanges", s.Name, "orders", "bindings", "source"), &bindings)
		for _, b := range bindings {
			if b.Key == "later" && b.Destination != "unbound" {
				return nil
			}
		}
		return fmt.Errorf("the bindings are %v", bindings)
	})

	// The group of the queue that was cut still gets its key, and the new key reaches Kafka.
	s.publish("orders", "billing", numberedRange(1, 5)...)
	s.publish("orders", "later", numberedRange(6, 8)...)
	other := s.group("unbound").Topics[0]
	eventually(t, "the new key in Kafka", func() error {
		if got := slices.Sorted(slices.Values(kafkaNumbers(t, s.readTopic(other)))); !slices.Equal(got, []int{6, 7, 8}) {
			return fmt.Errorf("%s has %v", other, got)
		}
		return nil
	})
	requireEqual(t, "the group", kafkaNumbers(t, s.consumeGroup(billing)), numbersUpTo(5))

	s.ok("rollback", "orders")
	bridge.wait().requireExit(0)
	requireEqual(t, "the bound queues", s.boundQueues("orders"), []string{"billing", "unbound"})
}
