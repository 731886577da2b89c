//go:build long

package e2e

import (
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// The broker rejects what a classic queue had not confirmed when its node died, though the queue may have stored it.
func TestAReplayDoesNotTakeTheCrashOfAnOriginForItsBeingFull(t *testing.T) {
	t.Parallel()
	c := fourNodes(t, v4)
	v, home := c.newVhost(), c.Nodes[1]
	v.declareQuorumOn("dead", c.Nodes[0])
	v.declareClassicOn(home, "orders", true, false)
	letters := numberedRange(1, 600)
	for i := range letters {
		letters[i].Headers = amqp091.Table{"x-first-death-queue": "orders", "x-death": []any{amqp091.Table{
			"queue": "orders", "reason": "rejected", "count": int64(1), "exchange": "", "routing-keys": []any{"orders"},
		}}}
	}
	v.publish("", "dead", letters...)
	replay := warrenAt(t, c.Nodes[0]).start("replay", "dead", "--vhost", v.Name, "--rate", "100", "--yes")
	moverAwaitTotal(v, 20, "orders")
	c.freeze(home)
	c.eval("ok.") // a command's start is time enough for some to be under way
	c.kill(home)
	c.start(home)
	if said := replay.wait().requireOutput("twice").String(); strings.Contains(said, "length limit;") {
		t.Errorf("it blames a limit: %s", said)
	}
	moverAwaitTotal(v, len(letters), "dead", "orders")
}
