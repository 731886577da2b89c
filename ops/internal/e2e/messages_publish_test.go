package e2e

import (
	"bytes"
	"fmt"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

func TestPublishSaysWhichQueuesTookIt(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		s := newTapSite(t, mixedCluster(t, version))
		s.queueOn("amq.topic", "order.*", "orders", nil)
		s.declare("audit", "quorum", nil)
		s.declare("full", "classic", amqp091.Table{"x-max-length": 0, "x-overflow": "reject-publish"})
		noError(t, s.ch.QueueBind("audit", "*.new", "amq.topic", false, nil))
		noError(t, s.ch.QueueBind("full", "order.full", "amq.topic", false, nil))
		s.exchange("hash", "x-consistent-hash", nil)
		s.queueOn("hash", "1", "shard0", nil)
		s.queueOn("hash", "1", "shard1", nil)
		w := s.c.warren()
		publish := func(exchange, key, body string, more ...string) warrenResult {
			return w.run(append([]string{"publish", exchange, key, "--body", body, "--vhost", s.Name, "--yes"}, more...)...)
		}

		publish("amq.topic", "order.new", `{"who":"private"}`, "--header", "who=private", "--header", "n:=3").
			requireExit(0).requireOutput("2 queues took it: audit and orders", "orders has 1 message ready, and had 0")
		for _, queue := range []string{"audit", "orders"} {
			got, _, err := s.ch.Get(queue, true)
			noError(t, err)
			requireEqual(t, queue,
				[]any{string(got.Body), got.ContentType, got.DeliveryMode, got.Headers["who"], got.Headers["n"]},
				[]any{`{"who":"private"}`, "application/json", uint8(2), "private", int64(3)})
		}

		var result struct{ Queues []string }
		publish("hash", "", "@@private", "--json").requireExit(0).decode(&result)
		requireEqual(t, "the shard", result.Queues, []string{fmt.Sprint("shard", s.counts("shard1").Messages)})
		publish("", "orders", "@"+w.writeFile("body", "\xff\x00")).requireExit(0).requireOutput("1 queue took it: orders")
		got, _, err := s.ch.Get("orders", true)
		noError(t, err)
		requireEqual(t, "the file's body", got.Body, []byte("\xff\x00"))

		publish("amq.topic", "oder.old", "x").requireExit(3).requireOutput("reaches no queue", `"order.*"`)
		publish("amq.topic", "oder.old", "x", "--accept", "routable").requireExit(1).requireOutput("returned it")
		publish("amq.topic", "order.full", "x").requireExit(1).requireOutput("look at full", "It is in orders")
		publish("amq.topic", "order.new", "x", "--read-only").requireExit(3)
		requireEqual(t, "depths", []int{s.counts("audit").Messages, s.counts("orders").Messages}, []int{0, 1})

		for path, content := range readTree(t, w.Home) {
			if bytes.Contains(content, []byte("private")) {
				t.Errorf("%s holds a body or a header", path)
			}
		}
	})
}
