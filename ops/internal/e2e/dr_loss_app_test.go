package e2e

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

const (
	// lossWeek is a TTL, in ms, that no difference between clocks uses up.
	lossWeek = 7 * 24 * 3_600_000
	// lossDeliveries is a delivery limit that no message reaches.
	lossDeliveries = 1000
	// lossSpan keeps the numbers of the queues' messages apart.
	lossSpan = 1_000_000
)

// lossWorker is the publisher and the consumer of one queue. It works in turns, on the test's goroutine.
type lossWorker struct {
	lossQueue
	v    *testVhost
	dice *rand.Rand
	// room is the most messages that it sends from its oldest unprocessed one on.
	room int

	out, in    *amqp091.Channel
	deliveries <-chan amqp091.Delivery
	next       int
	// sent are its messages' numbers, in order.
	sent     []int
	confirms map[int]*amqp091.DeferredConfirmation
	// processed has a message from just before its acknowledgement is sent.
	processed map[int]bool
	// stuck is the message that it will never acknowledge, and held its latest delivery.
	stuck int
	held  *amqp091.Delivery
}

func newLossWorker(v *testVhost, q lossQueue, base int, dice *rand.Rand) *lossWorker {
	w := &lossWorker{lossQueue: q, v: v, dice: dice, room: lossSpan, next: base + 1,
		confirms: map[int]*amqp091.DeferredConfirmation{}, processed: map[int]bool{}}
	args := amqp091.Table{}
	if q.argument == "x-dead-letter-exchange" {
		args[q.argument] = "amq.fanout"
	} else if q.argument != "" {
		args[q.argument] = lossWeek
	}
	if q.priorities && q.kind == "classic" {
		args["x-max-priority"] = 9
	}
	switch q.limit {
	case limitByArgument:
		args["x-delivery-limit"] = lossDeliveries
	case limitByPolicy, limitRemoved:
		w.setLimit(true)
	case limitNone, limitAdded:
		w.setLimit(false)
	}
	v.declare(q.name, q.kind, args)
	v.bind(drExchange, "direct", q.name, q.name)
	return w
}

func (w *lossWorker) setLimit(limited bool) {
	switch path := apiPath("policies", w.v.Name, w.name); {
	case limited:
		w.v.setPolicy(w.name, "^"+w.name+"$", object{"delivery-limit": lossDeliveries})
	case w.v.c.Version == v4:
		w.v.setPolicy(w.name, "^"+w.name+"$", object{"delivery-limit": -1})
	case w.v.c.exists(path):
		w.v.c.delete(path)
	}
}

func (w *lossWorker) connect(url string) {
	conn, err := amqp091.Dial(url)
	noError(w.v.c.t, err)
	w.v.c.t.Cleanup(func() { hangUp(conn) })
	w.out, err = conn.Channel()
	noError(w.v.c.t, err)
	noError(w.v.c.t, w.out.Confirm(false))
	w.in, err = conn.Channel()
	noError(w.v.c.t, err)
	w.deliveries, err = w.in.Consume(w.name, "", false, false, false, false, nil)
	noError(w.v.c.t, err)
}

func (w *lossWorker) unprocessed(n int) bool { return !w.processed[n] }

// publish does not wait for confirms.
func (w *lossWorker) publish(count int) {
	for range count {
		if oldest := slices.IndexFunc(w.sent, w.unprocessed); oldest >= 0 && len(w.sent)-oldest >= w.room {
			return
		}
		m := numbered(w.next)
		if w.priorities {
			m.Priority = drawOne[uint8](w.dice, 0, 0, 0, 1, 2, 3, 4, 4, 5, 9)
		}
		if w.dice.IntN(5) == 0 {
			m.Expiration = strconv.Itoa(lossWeek)
		}
		confirm, err := w.out.PublishWithDeferredConfirm(drExchange, w.name, false, false, m)
		noError(w.v.c.t, err)
		w.sent, w.confirms[w.next] = append(w.sent, w.next), confirm
		w.next++
	}
}

// work settles what comes, in any order and with some requeues, until nothing has come for a moment.
func (w *lossWorker) work() {
	for batch := w.receive(); len(batch) > 0; batch = w.receive() {
		w.dice.Shuffle(len(batch), func(i, j int) { batch[i], batch[j] = batch[j], batch[i] })
		for _, d := range batch {
			switch n := twinNumber(d.Body); {
			case n == w.stuck:
				w.held = &d
			case !d.Redelivered && w.dice.IntN(6) == 0:
				noError(w.v.c.t, d.Nack(false, true))
			default:
				w.processed[n] = true
				noError(w.v.c.t, d.Ack(false))
			}
		}
	}
}

func (w *lossWorker) receive() (batch []amqp091.Delivery) {
	for w.deliveries != nil {
		select {
		case d, open := <-w.deliveries:
			if !open {
				w.v.c.t.Fatalf("the consumer of %s was closed", w.name)
			}
			batch = append(batch, d)
		case <-time.After(10 * time.Millisecond):
			return batch
		}
	}
	return nil
}

// misbehave does what the queue's trouble has for a round.
func (w *lossWorker) misbehave(round int) {
	switch {
	case w.trouble == troubleNone:
	case round == w.from && w.trouble == troubleLeaves:
		w.publish(3)
		noError(w.v.c.t, w.in.Close())
		w.deliveries = nil
	case round == w.from:
		w.stuck = w.next + w.dice.IntN(3)
	case round == lossRounds/2 && w.limit == limitRemoved:
		w.setLimit(false)
	case round == lossRounds-1 && w.limit == limitAdded:
		w.setLimit(true)
	case w.trouble == troubleRequeues && w.held != nil && round%12 == 10:
		noError(w.v.c.t, w.held.Nack(false, true))
		w.held = nil
	}
}
