package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// hangUp closes a connection without waiting long for a broker that is frozen or blocked.
func hangUp(conn *amqp091.Connection) { _ = conn.CloseDeadline(time.Now().Add(5 * time.Second)) }

// numbered is a persistent message whose body and message id are n.
func numbered(n int) amqp091.Publishing {
	id := strconv.Itoa(n)
	return amqp091.Publishing{DeliveryMode: amqp091.Persistent, MessageId: id, Body: []byte(id)}
}

// numberedRange is the messages numbered from to to.
func numberedRange(from, to int) (messages []amqp091.Publishing) {
	for n := from; n <= to; n++ {
		messages = append(messages, numbered(n))
	}
	return messages
}

// numbersUpTo returns 1 to n.
func numbersUpTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i + 1
	}
	return numbers
}

// publish sends messages in order and waits until all are confirmed.
func (v *testVhost) publish(exchange, key string, messages ...amqp091.Publishing) {
	v.c.t.Helper()
	v.withChannel(func(ch *amqp091.Channel) error {
		ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
		defer cancel()
		if err := ch.Confirm(false); err != nil {
			return err
		}
		for batch := range slices.Chunk(messages, 2000) {
			confirms := make([]*amqp091.DeferredConfirmation, len(batch))
			for i, m := range batch {
				var err error
				if confirms[i], err = ch.PublishWithDeferredConfirmWithContext(ctx, exchange, key, false, false, m); err != nil {
					return err
				}
			}
			for _, confirm := range confirms {
				if ok, err := confirm.WaitContext(ctx); !ok {
					return errors.Join(fmt.Errorf("a message to %q with key %q was not confirmed", exchange, key), err)
				}
			}
		}
		return nil
	})
}

// fill puts the messages numbered 1 to n in a queue, and returns those numbers.
func (v *testVhost) fill(queue string, n int) []int {
	v.c.t.Helper()
	v.publish("", queue, numberedRange(1, n)...)
	return numbersUpTo(n)
}

// consumeAll takes and acknowledges every ready message of a classic or quorum
// queue, in order. Stop the queue's other clients first.
func (v *testVhost) consumeAll(queue string) (got []amqp091.Delivery) {
	v.c.t.Helper()
	v.withChannel(func(ch *amqp091.Channel) error {
		q, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		if err != nil {
			return err
		}
		if got, err = consumeCount(ch, queue, q.Messages); err != nil {
			return err
		}
		// The count can be behind, so only "empty" from the queue itself ends it.
		for {
			d, ok, err := ch.Get(queue, true)
			if !ok {
				return err
			}
			got = append(got, d)
		}
	})
	return got
}

// consumeCount takes at least n messages, and any more that were on their way.
func consumeCount(ch *amqp091.Channel, queue string, n int) (got []amqp091.Delivery, err error) {
	if n == 0 {
		return nil, nil
	}
	if err := ch.Qos(1000, 0, false); err != nil {
		return nil, err
	}
	const tag = "consume-all"
	deliveries, err := ch.Consume(queue, tag, false, false, false, false, nil)
	for err == nil {
		select {
		case d, open := <-deliveries:
			if !open {
				return got, nil
			}
			got = append(got, d)
			if err = d.Ack(false); err == nil && len(got) == n {
				err = ch.Cancel(tag, false)
			}
		case <-time.After(waitLimit):
			err = fmt.Errorf("%s gave %d of its %d messages", queue, len(got), n)
		}
	}
	return got, err
}

// numbersOf reads the numbers of numbered messages, in order.
func numbersOf(t testing.TB, deliveries []amqp091.Delivery) []int {
	t.Helper()
	numbers := make([]int, len(deliveries))
	for i, d := range deliveries {
		var err error
		numbers[i], err = strconv.Atoi(string(d.Body))
		noError(t, err)
	}
	return numbers
}

// requireAllFound fails unless every confirmed number is among the deliveries.
// It returns how many deliveries were repeats.
func requireAllFound(t testing.TB, confirmed []int, deliveries ...[]amqp091.Delivery) (duplicates int) {
	t.Helper()
	if len(confirmed) == 0 {
		t.Fatal("no message was confirmed, so there is nothing to look for")
	}
	found := map[int]bool{}
	for _, n := range numbersOf(t, slices.Concat(deliveries...)) {
		if found[n] {
			duplicates++
		}
		found[n] = true
	}
	if lost := slices.DeleteFunc(slices.Clone(confirmed), func(n int) bool { return found[n] }); len(lost) > 0 {
		t.Fatalf("%d of %d confirmed messages are lost, the first being %v", len(lost), len(confirmed),
			lost[:min(len(lost), 20)])
	}
	return duplicates
}

// confirmLimit is how long a publisher waits for one confirm. 3.13.7 can leave a publish
// unanswered for good when its queue's leader is lost, while a new channel works.
const confirmLimit = waitLimit / 2

// testPublisher sends numbered messages, one at a time and at most 100 a second,
// until it is stopped. After any failure it tries the next URL, with a new
// number, so a broker that behaves holds no number twice. A message that was
// returned as unroutable does not count as confirmed.
type testPublisher struct {
	t      testing.TB
	cancel context.CancelFunc
	done   chan struct{}

	mu          sync.Mutex
	confirmed   []int
	lastConfirm time.Time
	longestGap  time.Duration
	lastErr     error
}

// startPublisher returns once a first message is confirmed. Its numbers start
// above a million, clear of those from fill.
func startPublisher(t testing.TB, urls []string, exchange, key string) *testPublisher {
	t.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	p := &testPublisher{t: t, cancel: cancel, done: make(chan struct{})}
	t.Cleanup(func() { p.stop() })
	go func() {
		defer close(p.done)
		number := 1_000_000
		for i := 0; ctx.Err() == nil; i++ {
			err := p.publishTo(ctx, urls[i%len(urls)], exchange, key, &number)
			p.mu.Lock()
			p.lastErr = err
			p.mu.Unlock()
			time.Sleep(50 * time.Millisecond)
		}
	}()
	p.awaitMore(1)
	return p
}

func (p *testPublisher) publishTo(ctx context.Context, url, exchange, key string, number *int) error {
	conn, err := amqp091.DialConfig(url, amqp091.Config{
		Dial: amqp091.DefaultDial(10 * time.Second), Properties: amqp091.Table{"connection_name": "test publisher"},
	})
	if err != nil {
		return err
	}
	defer hangUp(conn)
	defer context.AfterFunc(ctx, func() { hangUp(conn) })()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	if err := ch.Confirm(false); err != nil {
		return err
	}
	returned := ch.NotifyReturn(make(chan amqp091.Return, 1))
	for ctx.Err() == nil {
		*number++
		confirm, err := ch.PublishWithDeferredConfirmWithContext(ctx, exchange, key, true, false, numbered(*number))
		if err != nil {
			return err
		}
		select {
		case <-confirm.Done():
		case <-ctx.Done():
		case <-time.After(confirmLimit):
			p.t.Logf("message %d got no answer from %s in %s", *number, conn.RemoteAddr(), confirmLimit)
			return fmt.Errorf("message %d got no answer", *number)
		}
		// A return always comes before its confirm.
		if !confirm.Acked() || len(returned) > 0 {
			return fmt.Errorf("message %d was refused, returned or cut off", *number)
		}
		p.record(*number)
		time.Sleep(10 * time.Millisecond)
	}
	return nil
}

func (p *testPublisher) record(number int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.confirmed) > 0 {
		p.longestGap = max(p.longestGap, time.Since(p.lastConfirm))
	}
	p.confirmed, p.lastConfirm = append(p.confirmed, number), time.Now()
}

// count is how many messages have been confirmed so far.
func (p *testPublisher) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.confirmed)
}

// longestStall is the longest time without a confirm, the present wait included.
// Read it before stop.
func (p *testPublisher) longestStall() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(p.longestGap, time.Since(p.lastConfirm))
}

// awaitMore waits until n more messages are confirmed.
func (p *testPublisher) awaitMore(n int) {
	p.t.Helper()
	want := p.count() + n
	eventually(p.t, "confirms", func() error {
		p.mu.Lock()
		defer p.mu.Unlock()
		if len(p.confirmed) < want {
			return errors.Join(fmt.Errorf("%d of %d are confirmed", len(p.confirmed), want), p.lastErr)
		}
		return nil
	})
}

// stop returns the confirmed numbers.
func (p *testPublisher) stop() []int {
	p.cancel()
	<-p.done
	return p.confirmed
}
