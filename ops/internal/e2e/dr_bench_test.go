package e2e

import (
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

var (
	drQueues = flag.Int("dr-queues", 100, "the queues that BenchmarkDRFailover promotes")
	drRate   = flag.Int("dr-rate", 500, "the messages a second that BenchmarkDRFailover publishes")
	drSpan   = flag.Duration("dr-span", 2*time.Minute, "how long BenchmarkDRFailover publishes")
)

// BenchmarkDRFailover kills a primary under a steady publisher and consumers that keep up. It reports the confirmed
// messages lost, the processed ones repeated, and the time to promote, also as a ratio to deleting as many shovels.
func BenchmarkDRFailover(b *testing.B) {
	b.Run("node-command", func(b *testing.B) { drMeasureFailover(b, true, true) })
	b.Run("http-only", func(b *testing.B) { drMeasureFailover(b, true, false) })
	b.Run("no-watcher", func(b *testing.B) { drMeasureFailover(b, false, false) })
}

func drMeasureFailover(b *testing.B, watched, nodeCommand bool) {
	queues := make([]string, *drQueues)
	for i := range queues {
		queues[i] = fmt.Sprintf("q%03d", i)
	}
	for b.Loop() {
		spec := lab.Spec{Version: v4, StatsInterval: 5 * time.Second}
		p := newDRPair(b, ownCluster(b, spec), ownCluster(b, spec), queues...)
		if !nodeCommand {
			p.w = newWarren(b).with("--primary", p.a.c.url(), "--standby", p.b.c.url(), "--vhost", p.a.Name)
		}
		p.w.ok("dr", "protect", "--queue-pattern", ".*", "--yes")
		if watched { // so that it discards copies for most of the run, as it does in the long run
			p.w.start("dr", "watch", "--keep", (*drSpan / 4).String())
		}
		processed := drKeepUp(p, queues)
		confirmed := drPublishUntilKilled(p, queues)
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
		found, repeated := processed(), 0.0
		for _, queue := range queues {
			for _, n := range numbersOf(b, p.b.consumeAll(queue)) {
				if found[n] {
					repeated++
				}
				found[n] = true
			}
		}
		perSecond := float64(len(confirmed)) / drSpan.Seconds()
		b.ReportMetric(took.Seconds(), "seconds")
		b.ReportMetric(took.Seconds()/drDeleteByHand(p.b, definitions).Seconds(), "x-by-hand")
		b.ReportMetric(perSecond, "confirmed/s")
		b.ReportMetric(repeated, "repeated")
		b.ReportMetric(repeated/perSecond, "repeated-seconds")
		b.ReportMetric(float64(len(slices.DeleteFunc(confirmed, func(n int) bool { return found[n] }))), "lost")
	}
	b.ReportMetric(0, "ns/op")
}

// drKeepUp acknowledges each message at once. processed waits for the primary's end, and gives their numbers.
func drKeepUp(p *drPair, queues []string) (processed func() map[int]bool) {
	ch := p.a.channel()
	noError(p.t, ch.Qos(100, 0, false))
	var consumers sync.WaitGroup
	taken := make([][]int, len(queues))
	for i, queue := range queues {
		deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
		noError(p.t, err)
		consumers.Go(func() {
			for d := range deliveries {
				taken[i] = append(taken[i], twinNumber(d.Body))
				_ = d.Ack(false) // it fails once the primary is dead
			}
		})
	}
	return func() map[int]bool {
		consumers.Wait()
		numbers := map[int]bool{}
		for _, n := range slices.Concat(taken...) {
			numbers[n] = true
		}
		return numbers
	}
}

// drPublishUntilKilled spreads messages over the queues, and goes on while the primary dies.
func drPublishUntilKilled(p *drPair, queues []string) (confirmed []int) {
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
	time.Sleep(*drSpan)
	p.a.c.kill(p.a.c.Nodes...)
	dead.Store(true)
	<-done
	for n, confirm := range sent {
		if confirm.Acked() {
			confirmed = append(confirmed, n)
		}
	}
	return confirmed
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
