package e2e

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

var moveMessages = flag.Int("move.messages", 100_000,
	"messages of 1 KiB in the move benchmarks; the memory one also moves ten times as many")

// moveBacklog makes a classic "from" with n messages of that size, and an empty quorum "to".
func moveBacklog(c *testCluster, n, size int) *testVhost {
	v := c.newVhost()
	v.declare("from", "classic", nil)
	v.declare("to", "quorum", nil)
	moveAdd(v, n, size)
	return v
}

func moveAdd(v *testVhost, n, size int) {
	message := []amqp091.Publishing{{DeliveryMode: amqp091.Persistent, Body: make([]byte, size)}}
	for batch := max(1, min(20_000, 64<<20/size)); n > 0; n -= batch {
		v.publish("", "from", slices.Repeat(message, min(n, batch))...)
	}
}

// moveTimed starts a mover, times it until "to" holds n messages, and deletes the vhost.
func moveTimed(b *testing.B, v *testVhost, n int, start func() (finish func())) (took time.Duration) {
	v.withChannel(func(ch *amqp091.Channel) error {
		began, finish := time.Now(), start()
		for time.Since(began) < 10*waitLimit {
			q, err := ch.QueueDeclarePassive("to", true, false, false, false, nil)
			if err != nil || q.Messages >= n {
				took = time.Since(began)
				finish()
				return err
			}
			time.Sleep(20 * time.Millisecond)
		}
		return fmt.Errorf("%d messages did not arrive", n)
	})
	if left := v.depth("from"); left > 0 {
		b.Fatalf("%d messages are left", left)
	}
	v.c.delete(apiPath("vhosts", v.Name))
	return took
}

// BenchmarkMoveAgainstShovel times each from its command to the last message's
// arrival, warren's start and plan included. They take turns to go first.
func BenchmarkMoveAgainstShovel(b *testing.B) {
	warrenBinary(b)
	onSharedAndOwnCores(b, moveAgainstShovel)
}

func moveAgainstShovel(b *testing.B, seat func(pid int)) {
	c, n := ownCluster(b, lab.Spec{Version: v4, StatsInterval: 5 * time.Second}), *moveMessages
	seat(c.Nodes[0].PID())
	var warren, shovel time.Duration
	turns := []func(*testVhost){
		func(v *testVhost) {
			warren += moveTimed(b, v, n, func() func() {
				p := c.warren().start(moveArgs(v)...)
				return func() { p.wait().requireExit(0) }
			})
		},
		func(v *testVhost) {
			shovel += moveTimed(b, v, n, func() func() {
				local := "amqp:///" + v.Name
				c.put(apiPath("parameters", "shovel", v.Name, "peer"), object{"value": object{
					"src-uri": local, "src-queue": "from", "dest-uri": local, "dest-queue": "to", "ack-mode": "on-confirm",
				}})
				return func() { c.delete(apiPath("parameters", "shovel", v.Name, "peer")) }
			})
		},
	}
	for b.Loop() {
		for _, turn := range turns {
			turn(moveBacklog(c, n, 1024))
		}
		slices.Reverse(turns)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N*n)/warren.Seconds(), "warren-msg/s")
	b.ReportMetric(float64(b.N*n)/shovel.Seconds(), "shovel-msg/s")
	b.ReportMetric(shovel.Seconds()/warren.Seconds(), "warren/shovel")
}

// movePeak moves n messages and returns warren's peak resident memory.
func movePeak(v *testVhost, n int) float64 {
	p := v.c.warren().start(moveArgs(v, "--json")...)
	peak := p.awaitPeakMB()
	moveRequireCounts(p.wait().requireExit(0), n, 0)
	v.c.delete(apiPath("vhosts", v.Name))
	return peak
}

// BenchmarkMoveMemory also puts large messages behind small ones, where a prefetch chosen for the small would take them
// all.
func BenchmarkMoveMemory(b *testing.B) {
	c, n := ownCluster(b, lab.Spec{Version: v4, StatsInterval: 5 * time.Second}), *moveMessages
	const tenMB = 10_000_000
	large := max(n/1000, 30)
	for b.Loop() {
		few, many := movePeak(moveBacklog(c, n, 1024), n), movePeak(moveBacklog(c, 10*n, 1024), 10*n)
		b.ReportMetric(few, "peak-MB")
		b.ReportMetric(many/few, "x-peak-at-10x")
		b.ReportMetric(movePeak(moveBacklog(c, large, tenMB), large), "MB-with-10MB")
		mixed := moveBacklog(c, 5000, 1024)
		moveAdd(mixed, large, tenMB)
		b.ReportMetric(movePeak(mixed, 5000+large), "MB-with-both")
	}
	b.ReportMetric(0, "ns/op")
}
