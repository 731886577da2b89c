//go:build long

package e2e

import (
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
