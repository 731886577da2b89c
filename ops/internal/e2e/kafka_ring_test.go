package e2e

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kgo"
)

// kafkaRing is three services. Service i reads what is sent to exchange xi, and sends it on to
// the next. A message starts at each exchange in turn, and ends after passing all three.
type kafkaRing struct {
	*kafkaSite
	producer *kgo.Client
	onKafka  [3]atomic.Bool // whether the publishers of an exchange have switched

	sent     int
	mu       sync.Mutex
	finished map[int]bool
}

func (r *kafkaRing) send(ch *amqp091.Channel, to, number, hops int) error {
	body := fmt.Appendf(nil, "%d %d", number, hops)
	if exchange := "x" + strconv.Itoa(to); r.onKafka[to].Load() {
		return r.producer.ProduceSync(context.Background(),
			&kgo.Record{Topic: r.Name + "." + exchange, Value: body}).FirstErr()
	} else if confirm, err := ch.PublishWithDeferredConfirm(exchange, "", false, false,
		amqp091.Publishing{Body: body}); err != nil || !confirm.Wait() {
		return fmt.Errorf("%s did not confirm: %w", exchange, err)
	}
	return nil
}

func (r *kafkaRing) confirming() *amqp091.Channel {
	ch := r.channel()
	noError(r.t, ch.Confirm(false))
	return ch
}

func (r *kafkaRing) handle(ch *amqp091.Channel, service int, body []byte) {
	var number, hops int
	_, err := fmt.Sscan(string(body), &number, &hops)
	if err == nil && hops < 2 {
		err = r.send(ch, (service+1)%3, number, hops+1)
	}
	if err != nil {
		r.t.Error(err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished[number] = r.finished[number] || hops == 2
}

func (r *kafkaRing) serveFromRabbit(service int) (stop func()) {
	ch, done := r.confirming(), make(chan struct{})
	deliveries, err := ch.Consume("q"+strconv.Itoa(service), "service", false, false, false, false, nil)
	noError(r.t, err)
	go func() {
		defer close(done)
		for d := range deliveries {
			r.handle(ch, service, d.Body)
			_ = d.Ack(false)
		}
	}()
	stop = sync.OnceFunc(func() { _ = ch.Cancel("service", false); <-done })
	r.t.Cleanup(stop)
	return stop
}

func (r *kafkaRing) serveFromKafka(service int) (stop func()) {
	ch, member, done := r.confirming(), r.member(r.group("q"+strconv.Itoa(service))), make(chan struct{})
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer close(done)
		for ctx.Err() == nil {
			member.PollFetches(ctx).EachRecord(func(record *kgo.Record) { r.handle(ch, service, record.Value) })
			_ = member.CommitUncommittedOffsets(context.Background())
		}
	}()
	stop = sync.OnceFunc(func() { cancel(); <-done; member.Close() })
	r.t.Cleanup(stop)
	return stop
}

// feed sends new messages into the ring for as long as during takes.
func (r *kafkaRing) feed(during func()) {
	ch, stop, done := r.confirming(), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for n := 0; ; n++ {
			select {
			case <-stop:
				if n >= 9 {
					return
				}
			case <-time.After(25 * time.Millisecond):
			}
			if r.sent++; r.send(ch, r.sent%3, r.sent, 0) != nil {
				r.t.Errorf("message %d was not confirmed", r.sent)
			}
		}
	}()
	defer func() { close(stop); <-done }()
	during()
}

func (r *kafkaRing) requireAllCameRound() {
	r.t.Helper()
	eventually(r.t, "every message to pass all three services", func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		for number := 1; number <= r.sent; number++ {
			if !r.finished[number] {
				return fmt.Errorf("message %d of %d has not", number, r.sent)
			}
		}
		return nil
	})
}

func TestKafkaRingMovesOneExchangeAtATimeAndOneRollsBack(t *testing.T) {
	t.Parallel()
	r := &kafkaRing{kafkaSite: newKafkaSite(t, v4, sharedKafka(t)), finished: map[int]bool{}}
	r.producer = r.client()
	var stop [3]func()
	for i := range 3 {
		r.declare("q"+strconv.Itoa(i), "quorum", nil)
		r.bind("x"+strconv.Itoa(i), "fanout", "q"+strconv.Itoa(i), "")
	}
	for i := range 3 {
		stop[i] = r.serveFromRabbit(i)
	}
	r.ok("apply")
	var bridges [3]*warrenProcess
	for i := range 3 {
		r.feed(func() {
			bridges[i] = r.bridge("x" + strconv.Itoa(i))
			r.ok("cut", "q"+strconv.Itoa(i))
			stop[i]()
			stop[i] = r.serveFromKafka(i)
			r.onKafka[i].Store(true)
		})
		r.feed(func() {})
		r.requireAllCameRound()
	}

	r.run("rollback", "x1").requireExit(3).requireOutput("still reading")
	stop[1]()
	r.feed(func() {}) // these wait in Kafka
	r.onKafka[1].Store(false)
	r.feed(func() { r.ok("rollback", "x1") })
	bridges[1].wait().requireExit(0).requireOutput("rolled back")
	r.serveFromRabbit(1)
	r.requireAllCameRound()
	requireEqual(t, "bound to x1", r.boundQueues("x1"), []string{"q1"})
	if status := r.status("x2"); !status.Queues[0].Cut || status.Queues[0].Members.Value != 1 {
		t.Fatalf("x2 did not stay on Kafka: %+v", status)
	}
}
