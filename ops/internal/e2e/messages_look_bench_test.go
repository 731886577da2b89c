package e2e

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
	"github.com/warren/warren/ops/text"
)

var lookMessages = flag.Int("look.messages", 1_000_000, "messages of 1 KiB in the queue that is looked at")

// BenchmarkLook times `messages` against an empty `rabbitmqctl eval`, both through the same node command.
func BenchmarkLook(b *testing.B) {
	c := ownCluster(b, lab.Spec{Version: v4, StatsInterval: 5 * time.Second})
	v, w := c.newVhost(), c.warren().withNodeCommand()
	v.declare("deep", "quorum", nil)
	message := []amqp091.Publishing{{Body: []byte(`"` + string(slices.Repeat([]byte("a"), 1022)) + `"`)}}
	for n := *lookMessages; n > 0; n -= 20_000 {
		v.publish("", "deep", slices.Repeat(message, min(n, 20_000))...)
	}
	prefix, err := text.Words(labNodeCommand(b))
	noError(b, err)
	for b.Loop() {
		seconds := takeTurns(9,
			func() {
				w.ok("messages", "deep", "--vhost", v.Name).requireOutput("100 of " + text.Number(*lookMessages))
			},
			func() { c.warren().ok(append(prefix[1:], "rabbitmqctl", "-n", c.nodeName(0), "eval", "ok.")...) })
		b.ReportMetric(seconds[0]/seconds[1], "x-empty-eval")
		b.ReportMetric(seconds[0], "seconds")
	}
	b.ReportMetric(0, "ns/op")
}
