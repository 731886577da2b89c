package e2e

import (
	"flag"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

var (
	drQueues = flag.Int("dr-queues", 100, "the queues that BenchmarkDRFailover promotes")
	drRate   = flag.Int("dr-rate", 500, "the messages a second that BenchmarkDRFailover publishes")
)

// BenchmarkDRFailover kills a primary under a steady publisher. It reports the time to
// promote, also as a ratio to deleting as many shovels one by one, and the confirmed messages lost.
func BenchmarkDRFailover(b *testing.B) {
	queues := make([]string, *drQueues)
	for i := range queues {
		queues[i] = fmt.Sprintf("q%03d", i)
	}
	for b.Loop() {
		spec := lab.Spec{Version: v4, StatsInterval: 5 * time.Second}
		p := newDRPair(b, ownCluster(b, spec), ownCluster(b, spec), queues...)
		p.w.ok("dr", "protect", "--queue-pattern", ".*", "--yes")
		confirmed, perSecond := drPublishUntilKilled(p, queues)
		for _, queue := range queues {
			drAwaitShovel(p.b, "warren.dr.link."+queue, false)
		}
		definitions := drShovelDefinitions(p.b)

		started := time.Now()
		p.w.ok("dr", "failover", "--yes")
		took := time.Since(started)
		if !p.admits(p.b) {
			b.Fatal("the standby is still fenced")
		}
		found := map[int]bool{}
		for _, queue := range queues {
			for _, n := range numbersOf(b, p.b.consumeAll(queue)) {
				found[n] = true
			}
		}
		b.ReportMetric(took.Seconds(), "seconds")
		b.ReportMetric(took.Seconds()/drDeleteByHand(p.b, definitions).Seconds(), "x-by-hand")
		b.ReportMetric(perSecond, "confirmed/s")
		b.ReportMetric(float64(len(slices.DeleteFunc(confirmed, func(n int) bool { return found[n] }))), "lost")
	}
	b.ReportMetric(0, "ns/op")
}

// drPublishUntilKilled spreads messages over the queues for ten seconds, and goes on while the primary dies.
func drPublishUntilKilled(p *drPair, queues []string) (confirmed []int, perSecond float64) {
	ch := p.a.channel()
	noError(p.t, ch.Confirm(false))
	var sent []*amqp091.DeferredConfirmation
	var dead atomic.Bool
	started, done := time.Now(), make(chan struct{})
	go func() {
		defer close(done)
		for n := 0; !dead.Load(); n++ {
			time.Sleep(time.Until(started.Add(time.Duration(n) * time.Second / time.Duration(*drRate))))
			confirm, err := ch.PublishWithDeferredConfirm(drExchange, queues[n%len(queues)], false, false, numbered(n))
			if err != nil {
				return
			}
			sent = append(sent, confirm)
		}
	}()
	const span = 10 * time.Second
	time.Sleep(span)
	p.a.c.kill(p.a.c.Nodes...)
	dead.Store(true)
	<-done
	for n, confirm := range sent {
		if confirm.Acked() {
			confirmed = append(confirmed, n)
		}
	}
	return confirmed, float64(len(confirmed)) / span.Seconds()
}

type drDefinition struct {
	Name  string
	Value object
}

func drShovelDefinitions(v *testVhost) (definitions []drDefinition) {
	v.c.get(apiPath("parameters", "shovel", v.Name), &definitions)
	return definitions
}

// drDeleteByHand makes the shovels again, and times a loop that deletes them and verifies nothing.
func drDeleteByHand(v *testVhost, definitions []drDefinition) time.Duration {
	for _, d := range definitions {
		v.c.put(apiPath("parameters", "shovel", v.Name, d.Name), object{"value": d.Value})
	}
	started := time.Now()
	for _, d := range definitions {
		v.c.delete(apiPath("parameters", "shovel", v.Name, d.Name))
	}
	return time.Since(started)
}
