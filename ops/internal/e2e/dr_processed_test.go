package e2e

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

const drProcessed = "warren.dr.processed.1"

var drLimited = amqp091.Table{"x-delivery-limit": 10}

// startWatcher returns once the watcher has looked at the primary's queues.
func (p *drPair) startWatcher(flags ...string) *warrenProcess {
	p.t.Helper()
	drForgetWatcher(p.a, p.b)
	watch := p.w.start(append([]string{"dr", "watch", "--interval", "2s"}, flags...)...)
	eventually(p.t, "the watcher to look", func() error {
		var status struct {
			Vhosts []struct {
				Links []struct {
					By string `json:"processed_by"`
				}
			}
		}
		if p.w.run("dr", "status", "--json").decode(&status); status.Vhosts[0].Links[0].By == "" {
			return fmt.Errorf("it has said: %s", watch.output())
		}
		return nil
	})
	return watch
}

// awaitWatched returns once the watcher has dealt with all that happened before, as a message through one queue shows.
func (p *drPair) awaitWatched(clock string) {
	p.t.Helper()
	p.send(p.a, clock, 1, 1)
	p.b.awaitReady(clock, 1)
	p.a.consumeAll(clock)
	p.awaitSettled(clock, 0)
}

// awaitSettled waits until a queue of the standby exists with this many messages, and the watcher has none in hand.
func (p *drPair) awaitSettled(queue string, want int) {
	p.t.Helper()
	eventually(p.t, fmt.Sprintf("%s to settle at %d", queue, want), func() error {
		if _, exists := p.b.queues()[queue]; !exists {
			return errors.New("it does not exist")
		} else if q := p.b.counts(queue); q.Messages != want || q.Consumers > 0 {
			return fmt.Errorf("it has %+v", q)
		}
		return nil
	})
}

func drGet(t testing.TB, ch *amqp091.Channel, queue string) amqp091.Delivery {
	t.Helper()
	d, ok, err := ch.Get(queue, false)
	if err != nil || !ok {
		t.Fatalf("%s gives no message: %v", queue, err)
	}
	return d
}

func TestDRSkipsOnlyWhatIsProcessed(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v3), secondCluster(t, v4), "clock", "requeued")
	p.a.declare("stalled", "quorum", drLimited)
	p.a.declare("lagging", "quorum", amqp091.Table{"x-delivery-limit": 10, "x-message-ttl": 3_600_000})
	p.a.declare("classic", "classic", nil)
	queues := []string{"classic", "lagging", "requeued", "stalled"}
	for _, queue := range queues {
		p.a.bind(drExchange, "direct", queue, queue)
	}
	p.w.ok("dr", "protect", "--queue-pattern", ".*", "--yes")
	watch := p.startWatcher()
	rich := numbered(1)
	rich.Priority, rich.Expiration, rich.Headers = 7, "3600000", amqp091.Table{"CC": []any{"nobody"}, "n": int16(3)}
	for _, queue := range queues {
		p.a.publish(drExchange, queue, rich)
		p.send(p.a, queue, 2, 40)
		if queue != "lagging" {
			p.a.consumeAll(queue)
		}
	}
	p.b.awaitReady("warren.dr.held.lagging", 40)
	p.awaitWatched("clock")
	p.awaitWatched("clock") // which leaves some seconds between those and the next
	p.awaitSettled(drProcessed, 122)

	// The first of each is not processed, and but for the lagging queue those after it are.
	ch := p.a.channel()
	for _, queue := range queues {
		p.send(p.a, queue, 41, 50)
	}
	for range 40 {
		noError(t, drGet(t, ch, "lagging").Ack(false))
	}
	var first amqp091.Delivery
	for _, queue := range []string{"classic", "stalled", "requeued"} {
		first = drGet(t, ch, queue)
		for range 9 {
			noError(t, drGet(t, ch, queue).Ack(false))
		}
	}
	p.awaitWatched("clock")
	noError(t, first.Nack(false, true)) // with no limit it is now the newest
	p.b.awaitReady("warren.dr.held.lagging", 10)
	p.awaitWatched("clock")
	p.awaitStatus(0, "would lose 0", "would repeat 27", "2 by oldest message", "3 by last empty",
		"requeued: Give it a delivery limit")

	watch.signal(syscall.SIGTERM)
	watch.wait().requireExit(0)
	p.a.c.warren().run("status", "--json").requireOutput("dr-watcher-stopped", p.a.Name)
	p.w.ok(drPromotions["failover"]...).requireOutput("about 27 messages that had been processed")
	for _, queue := range queues {
		got := p.b.consumeAll(queue)
		drRequireNumbers(t, queue, numbersOf(t, got), numbersUpTo(50)[40:])
	}

	p.w.ok("dr", "failover", "--replay-since", "1ms", "--yes")
	if left := p.b.depth(drProcessed); left != 164 {
		t.Fatalf("%d of 164 are still set aside", left)
	}
	p.w.ok("dr", "failover", "--replay-all", "--yes")
	for _, queue := range queues {
		got := p.b.consumeAll(queue)
		drRequireNumbers(t, queue+", replayed", numbersOf(t, got), numbersUpTo(40))
		m := got[0]
		delete(m.Headers, "x-shovelled-timestamp")
		if m.RoutingKey != queue || m.Priority != 7 || m.Expiration != rich.Expiration ||
			!reflect.DeepEqual(m.Headers, rich.Headers) {
			t.Errorf("%s has %+v", queue, m)
		}
	}
}

func TestDRReplaysInOrderWhatItHasNotTrimmed(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v3), "orders")
	p.a.declare("timed", "quorum", nil)
	p.a.bind(drExchange, "direct", "timed", "timed")
	p.a.setPolicy("timed", "^timed$", object{"dead-letter-exchange": "nowhere"})
	p.w.ok("dr", "protect", "--queue-pattern", ".*", "--yes")
	p.send(p.a, "orders", 1, 30)
	p.a.consumeAll("orders")
	// Its copy expires on the standby, and so waits in the catch.
	brief := numbered(1)
	brief.Expiration = "1"
	p.a.publish(drExchange, "timed", brief)
	p.b.awaitReady("warren.dr.catch.copy", 1)
	p.b.awaitReady("orders", 30)
	watch := p.startWatcher("--keep", "1s")
	for _, queue := range []string{"orders", "warren.dr.catch.copy", drProcessed} {
		p.awaitSettled(queue, 0)
	}
	watch.kill()

	watch = p.startWatcher()
	p.send(p.a, "orders", 31, 60)
	p.a.consumeAll("orders")
	p.awaitSettled(drProcessed, 30)
	p.awaitSettled("orders", 0)
	watch.kill()
	p.send(p.a, "orders", 61, 70)
	p.b.awaitReady("orders", 10)
	p.w.run(append(drPromotions["failover"], "--replay-all", "--replay-since", "1m")...).requireExit(2)
	p.w.ok(append(drPromotions["failover"], "--replay-since", "1h")...)
	drRequireNumbers(t, "orders", numbersOf(t, p.b.consumeAll("orders")), numbersUpTo(70)[30:])
	drAwaitMessages(p.b, 0)
}

// No watcher runs, so the copies fill with messages that are processed.
func TestDRKeepsWhatAFullQueueWouldDropOutOfTurn(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "plain", "lettered", "limited")
	p.a.setPolicy("lettered", "^lettered$", object{"dead-letter-exchange": "nowhere"})
	p.a.setPolicy("limited", "^limited$", object{"max-length": 10})
	p.w.ok("dr", "protect", "--queue-pattern", ".*", "--max-length", "30", "--yes")
	urgent := numberedRange(101, 105)
	for i := range urgent {
		urgent[i].Priority = 9
	}
	for _, queue := range []string{"plain", "lettered"} {
		p.send(p.a, queue, 1, 100)
		p.a.consumeAll(queue)
		p.a.awaitDepth("warren.dr.tap."+queue, 0)
		p.a.publish(drExchange, queue, urgent...)
	}
	// The queue's limit does not count the first, which is held.
	ch := p.a.channel()
	for n := 1; n <= 25; n++ {
		p.send(p.a, "limited", n, n)
		if d := drGet(t, ch, "limited"); n > 1 {
			noError(t, d.Ack(false))
		}
	}
	drAwaitMessages(p.b, 2*105+25)

	failover := p.w.start(drPromotions["failover"]...)
	drRequireNumbers(t, "limited", p.consumeOnceFull(failover, "limited"), numbersUpTo(25))
	for _, queue := range []string{"plain", "lettered"} {
		// Which of the drops are of a high priority is the broker's choice.
		got := slices.Sorted(slices.Values(numbersOf(t, p.b.consumeAll(queue))))
		drRequireNumbers(t, queue, got, numbersUpTo(105)[105-min(max(len(got), 30), 35):])
	}
	drAwaitMessages(p.b, 0)
}

// consumeOnceFull lets a promotion fill a queue for as long as it will, and then consumes until it has ended well.
func (p *drPair) consumeOnceFull(promotion *warrenProcess, queue string) (got []int) {
	p.t.Helper()
	eventually(p.t, "the promotion to end", func() error {
		ended := promotion.exited()
		if ended || strings.Contains(promotion.output(), "waits for its consumers to make room") {
			got = append(got, numbersOf(p.t, p.b.consumeAll(queue))...)
		}
		if !ended {
			return fmt.Errorf("it has said: %s", promotion.output())
		}
		return nil
	})
	promotion.wait().requireExit(0)
	return got
}

// The copies that expired on the standby come last, when the others have filled the queue.
func TestDRCaughtCopiesPushNoneOut(t *testing.T) {
	t.Parallel()
	p := newDRPair(t, sharedCluster(t, v4), secondCluster(t, v4), "limited")
	p.a.setPolicy("limited", "^limited$", object{"max-length": 10, "dead-letter-exchange": "nowhere"})
	p.w.ok("dr", "protect", "--queue-pattern", ".*", "--yes")
	brief := numberedRange(11, 15)
	for i := range brief {
		brief[i].Expiration = "1"
	}
	p.a.publish(drExchange, "limited", brief...)
	p.b.awaitReady("warren.dr.catch.copy", 5)
	p.send(p.a, "limited", 1, 10)
	p.b.awaitReady("limited", 10)

	got := p.consumeOnceFull(p.w.start(drPromotions["failover"]...), "limited")
	drRequireNumbers(t, "limited", got[:min(len(got), 10)], numbersUpTo(10))
	drAwaitMessages(p.b, 0)
}
