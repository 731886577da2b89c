//go:build long

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

func TestDRStatusSaysWhatIsMissingEverywhere(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		version string
		watched bool
	}{{v3, false}, {v3, true}, {v4, true}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			drMissing(t, newDRPair(t, sharedCluster(t, c.version), secondCluster(t, v4)), c.watched)
		})
	}
}

func TestDRStatusFindsTheRarerGaps(t *testing.T) {
	t.Parallel()
	for _, version := range []string{v3, v4} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			p := newDRPair(t, sharedCluster(t, version), secondCluster(t, v4), "overtaken", "purged", "rebound", "retried")
			p.a.declare("wait", "classic", amqp091.Table{
				"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "retried",
			})
			p.w.ok("dr", "protect", "overtaken", "purged", "rebound", "retried", "--max-length", "100", "--yes")
			p.send(p.a, "overtaken", 1, 301)
			held := drHold(p.a, "overtaken")
			drProcess(p.a, "overtaken", 300)
			p.send(p.a, "purged", 1, 40)
			p.b.awaitReady("purged", 40)
			noError(t, p.b.c.call(http.MethodDelete, apiPath("queues", p.b.Name, "purged", "contents"), nil, nil))
			p.a.fill("wait", 3)
			p.send(p.a, "rebound", 1, 50)
			drProcess(p.a, "rebound", 50)
			p.a.bind(drExchange, "direct", "rebound", "later")
			p.send(p.a, "later", 51, 57)
			p.w.ok("dr", "protect", "--yes")
			p.awaitMissing(map[string]int{"overtaken": 1, "purged": 40, "rebound": 7, "retried": 3},
				"missing-bound", "missing-copies", "tap-short")

			noError(t, held.Ack(false))
			for _, queue := range []string{"purged", "rebound", "retried"} {
				p.a.consumeAll(queue)
			}
			p.awaitMissing(nil)
		})
	}
}

// The broker moves a burst on a channel that stays open back to when the last channel closed, and so to before the
// samples in which the queue was empty.
func TestDRStatusDatesABurstAfterAPause(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "orders").withoutNodeCommand()
	p.w.ok("dr", "protect", "orders", "--yes")
	p.send(p.a, "orders", 1, 50)
	drProcess(p.a, "orders", 50)
	awaitSteady := func(field string, n int) {
		eventually(t, fmt.Sprintf("twenty seconds of samples of %s at %d", field, n), func() error {
			type series struct{ Samples []struct{ Sample int } }
			var q struct {
				Stats map[string]json.RawMessage `json:"message_stats"`
			}
			var s series
			p.a.c.get(apiPath("queues", p.a.Name, "orders")+"?msg_rates_age=20&msg_rates_incr=5", &q)
			_ = json.Unmarshal(q.Stats[field+"_details"], &s) // it is absent at first
			if len(s.Samples) == 0 || s.Samples[len(s.Samples)-1].Sample != n {
				return fmt.Errorf("they are %v", s.Samples)
			}
			return nil
		})
	}
	awaitSteady("ack", 50)
	noError(t, p.a.channel().Publish("", "orders", false, false, numbered(51)))
	p.a.awaitDepth("orders", 1)
	awaitSteady("publish", 51)
	p.awaitMissing(map[string]int{"orders": 1}, "tap-short")
}
