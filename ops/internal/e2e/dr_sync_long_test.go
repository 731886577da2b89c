//go:build long

package e2e

import (
	"strings"
	"testing"

	amqp10 "github.com/Azure/go-amqp"
)

func TestDRWatcherTheOtherWayRound(t *testing.T) {
	t.Parallel()
	t.Run("topology", func(t *testing.T) { drKeepInStep(t, v4, v3) })
	t.Run("users", func(t *testing.T) { drCopyUsers(t, v3, v4) })
}

// The standby lacks a plugin, and one new queue has messages of another protocol.
func TestDRWatcherGoesOnBesideWhatFails(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, mixedCluster(t, v4), secondCluster(t, v4), "job.1")
	p.w.ok("dr", "protect", "--queue-pattern", "^job", "--yes", "--accept", "other-protocols")
	p.a.c.put(apiPath("exchanges", p.a.Name, "hashing"), object{"type": "x-consistent-hash", "durable": true})
	p.a.declare("job.amqp10", "quorum", nil)
	p.a.sendAMQP10(p.a.queueAddress("job.amqp10"), amqp10.NewMessage([]byte("1")))
	p.a.bind(drExchange, "direct", "job.amqp10", "ten")
	watch := p.keepInStep()
	watch.awaitOutput("Could not declare x-consistent-hash exchange hashing")
	watch.awaitOutput("Could not protect job.amqp10")

	p.a.bind(drExchange, "direct", "job.1", "more")
	drUnbind(p.a, drExchange, "job.1", "job.1")
	drAwaitKeys(p.a, "warren.dr.tap.job.1", "more")
	drAwaitKeys(p.b, "job.1", "more")
	watch.awaitOutput(`Kept b in step: `)
	if told := strings.Count(watch.output(), "exchange hashing"); told != 1 {
		t.Errorf("the exchange was reported %d times:\n%s", told, watch.output())
	}
}
