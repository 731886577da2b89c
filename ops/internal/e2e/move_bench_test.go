package e2e

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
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

func moveMessage(size int) []amqp091.Publishing {
	return []amqp091.Publishing{{DeliveryMode: amqp091.Persistent, Body: make([]byte, size)}}
}

func moveAdd(v *testVhost, n, size int) {
	message := moveMessage(size)
	for batch := max(1, min(20_000, 64<<20/size)); n > 0; n -= batch {
		v.publish("", "from", slices.Repeat(message, min(n, batch))...)
	}
}

// moveTimed starts a mover, and times it until each of the queues holds n messages.
func moveTimed(v *testVhost, queues []string, n int, start func() (finish func())) (took time.Duration) {
	v.withChannel(func(ch *amqp091.Channel) error {
		began, finish := time.Now(), start()
		for len(queues) > 0 {
			if q, err := ch.QueueDeclarePassive(queues[0], true, false, false, false, nil); err != nil {
				return err
			} else if q.Messages >= n {
				queues = queues[1:]
			} else if time.Sleep(20 * time.Millisecond); time.Since(began) > 10*waitLimit {
				return fmt.Errorf("%d messages did not arrive in %s", n, queues[0])
			}
		}
		took = time.Since(began)
		finish()
		return nil
	})
	return took
}

// peerShovel defines the broker's shovel, with its defaults, on one node of the source's cluster.
func peerShovel(n *lab.Node, from *testVhost, source string, to *testVhost, destination string) {
	into := "amqp:///" + to.Name
	if to.c != from.c {
		into = to.amqpURLs()[0]
	}
	noError(from.c.t, callNode(n, "PUT", apiPath("parameters", "shovel", from.Name, source), object{"value": object{
		"src-uri": "amqp:///" + from.Name, "src-queue": source, "dest-uri": into, "dest-queue": destination,
		"ack-mode": "on-confirm",
	}}, nil))
}

func dropVhosts(vhosts ...*testVhost) {
	for _, v := range slices.Compact(vhosts) {
		v.c.delete(apiPath("vhosts", v.Name))
	}
}

// BenchmarkMoveAgainstShovel times each from its command to the last message's
// arrival, warren's start and plan included. They take turns to go first.
func BenchmarkMoveAgainstShovel(b *testing.B) {
	warrenBinary(b)
	node := func(b *testing.B, version string) *testCluster {
		return ownCluster(b, lab.Spec{Version: version, StatsInterval: 5 * time.Second})
	}
	b.Run("within-4.2", func(b *testing.B) { c := node(b, v4); moveAgainstShovel(b, c, c) })
	b.Run("between", func(b *testing.B) { moveAgainstShovel(b, node(b, v4), node(b, v4)) })
	b.Run("from-3.13", func(b *testing.B) { moveAgainstShovel(b, node(b, v3), node(b, v4)) })
	b.Run("within-3.13", func(b *testing.B) { c := node(b, v3); moveAgainstShovel(b, c, c) })
}

func moveAgainstShovel(b *testing.B, source, destination *testCluster) {
	n := *moveMessages
	var warren, shovel time.Duration
	turns := []func(from, to *testVhost){
		func(from, to *testVhost) {
			args := moveArgs(from)
			if to != from {
				args = append(args, "--to", destination.url(), "--to-vhost", to.Name)
			}
			warren += moveTimed(to, []string{"to"}, n, func() func() {
				p := source.warren().start(args...)
				return func() { p.wait().requireExit(0) }
			})
		},
		func(from, to *testVhost) {
			shovel += moveTimed(to, []string{"to"}, n, func() func() {
				peerShovel(source.Nodes[0], from, "from", to, "to")
				return func() { source.delete(apiPath("parameters", "shovel", from.Name, "from")) }
			})
		},
	}
	for b.Loop() {
		for _, turn := range turns {
			from := moveBacklog(source, n, 1024)
			to := from
			if destination != source {
				to = destination.newVhost()
				to.declare("to", "quorum", nil)
			}
			turn(from, to)
			from.awaitDepth("from", 0)
			dropVhosts(from, to)
		}
		slices.Reverse(turns)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N*n)/warren.Seconds(), "warren-msg/s")
	b.ReportMetric(float64(b.N*n)/shovel.Seconds(), "shovel-msg/s")
	b.ReportMetric(shovel.Seconds()/warren.Seconds(), "warren/shovel")
}

// BenchmarkMoveManyQueues migrates a vhost of 50 classic queues on three nodes, with warren behind proxies that
// add 50 ms to each round trip, or nothing. The peer is 50 shovels, each on its queue's node.
func BenchmarkMoveManyQueues(b *testing.B) {
	warrenBinary(b)
	c, n := ownCluster(b, lab.Spec{Version: v4, Size: 3, StatsInterval: 5 * time.Second}), *moveMessages/10
	queues := mapSlice(numbersUpTo(50), func(i int) string { return fmt.Sprint("q", i) })
	home := func(i int) *lab.Node { return c.Nodes[i%len(c.Nodes)] }
	timed := func(start func(from, to *testVhost) (finish func())) float64 {
		from, to := c.newVhost(), c.newVhost()
		defer dropVhosts(from, to)
		for i, q := range queues {
			noError(b, callNode(home(i), "PUT", apiPath("queues", from.Name, q), object{"durable": true}, nil))
			to.declare(q, "quorum", nil)
			from.bind("all", "fanout", q, "")
		}
		from.publish("all", "", slices.Repeat(moveMessage(1024), n)...)
		return moveTimed(to, queues, n, func() func() { return start(from, to) }).Seconds()
	}
	var read float64
	migrate := func(delay time.Duration) float64 {
		behind := func(url string) string {
			link := newProxy(b, url)
			link.addToxic("latency", fmt.Sprintf(`{"latency": %d}`, delay.Milliseconds()/2))
			return link.URL
		}
		w := newWarren(b).with("--url", strings.Join(mapSlice(c.URLs(), behind), ","))
		return timed(func(from, to *testVhost) func() {
			p := w.with("--amqp-url", behind(from.amqpURLs()[0])).start("migrate", "vhost", from.Name, to.Name, "--yes")
			return func() {
				read = readMB(p.cmd.Process.Pid)
				p.wait().requireExit(0)
			}
		})
	}
	var near, far, shovels float64
	for b.Loop() {
		near, far = near+migrate(0), far+migrate(50*time.Millisecond)
		shovels += timed(func(from, to *testVhost) func() {
			for i, q := range queues {
				peerShovel(home(i), from, q, to, q)
			}
			return func() {}
		})
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(far/float64(b.N), "far-s")
	b.ReportMetric(far/near, "far/near")
	b.ReportMetric(shovels/far, "far-rate/shovels")
	b.ReportMetric(100*read/(float64(len(queues)*n)*1024/1e6), "link-%")
}

// throughWarren is a rate that no move reaches. The broker's shovel cannot keep to one, so the messages pass warren.
const throughWarren = "--rate=1000000000"

// readMB is what a running process has read, from sockets above all.
func readMB(pid int) (megabytes float64) {
	io, _ := os.ReadFile(fmt.Sprintf("/proc/%d/io", pid))
	_, _ = fmt.Sscanf(string(io), "rchar: %f", &megabytes) // 0 shows that it had ended
	return megabytes / 1e6
}

// movePeak moves n messages and returns warren's peak resident memory.
func movePeak(v *testVhost, n int) float64 {
	p := v.c.warren().start(moveArgs(v, "--json", throughWarren)...)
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
