package demo

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const prefetch = 20

// work uses a channel until the channel fails or ctx ends.
type work func(ctx context.Context, ch *amqp.Channel)

// crew is clients that start and stop together.
type crew struct {
	clients []func(context.Context)
	stop    context.CancelFunc
	running sync.WaitGroup
}

func (c *crew) join() {
	ctx, cancel := context.WithCancel(context.Background())
	c.stop = cancel
	for _, client := range c.clients {
		c.running.Go(func() { client(ctx) })
	}
}

func (c *crew) dismiss() {
	if c.stop != nil {
		c.stop()
	}
}

func (c *crew) leave() {
	c.dismiss()
	c.running.Wait()
}

func (d *Demo) crews() []*crew { return []*crew{&d.steady, &d.displaced, &d.mailer} }

func (d *Demo) startTraffic() {
	primary, standby := amqpURLs(appUser, d.Primary.Nodes), amqpURLs(appUser, d.Standby.Nodes)
	start := func(name string, home int, w work) {
		urls := slices.Concat(primary[home:], primary[:home], standby)
		c := &d.steady
		if name == receiptsWorker {
			c = &d.mailer
		} else if home > 0 {
			c = &d.displaced
		}
		c.clients = append(c.clients, func(ctx context.Context) { stayConnected(ctx, name, urls, w) })
	}
	start("storefront", 0, takeOrders())
	start("returns-portal", 1, requestRefunds)
	for i, q := range queues {
		switch {
		case q.name == stuckQueue:
			start(q.worker, 2, q.hangUntilClosed())
		case q.worker != "":
			start(q.worker, i%3, q.consume)
		}
	}
	for _, c := range d.crews() {
		c.join()
	}
}

// stayConnected behaves as a sound application does: it uses the first node that
// will have it, and the standby only when no node of the primary will.
func stayConnected(ctx context.Context, name string, urls []string, w work) {
	for {
		if conn := dialFirst(ctx, name, urls); conn != nil {
			hangUp := func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) }
			keep := context.AfterFunc(ctx, hangUp)
			if ch, err := conn.Channel(); err == nil {
				w(ctx, ch)
			}
			keep()
			hangUp()
		}
		if !pause(ctx, 2*time.Second) {
			return
		}
	}
}

func dialFirst(ctx context.Context, name string, urls []string) *amqp.Connection {
	for _, url := range urls {
		if ctx.Err() != nil {
			break
		}
		conn, err := amqp.DialConfig(url, amqp.Config{
			Dial:       amqp.DefaultDial(5 * time.Second),
			Properties: amqp.Table{"connection_name": name, "product": "warren demo"},
		})
		if err == nil {
			return conn
		}
	}
	return nil
}

func takeOrders() work {
	number := 10_000
	return func(ctx context.Context, ch *amqp.Channel) {
		if ch.Confirm(false) != nil {
			return
		}
		for pause(ctx, time.Second/ordersPerSecond) {
			number++
			for _, event := range orderEvents {
				if ch.PublishWithContext(ctx, ordersExchange, event, false, false, order(number)) != nil {
					return
				}
			}
		}
	}
}

// subscribe returns a channel that is closed already if it cannot subscribe.
func (q queue) subscribe(ch *amqp.Channel) <-chan amqp.Delivery {
	if ch.Qos(prefetch, 0, false) == nil {
		if deliveries, err := ch.Consume(q.name, q.worker, false, false, false, false, nil); err == nil {
			return deliveries
		}
	}
	none := make(chan amqp.Delivery)
	close(none)
	return none
}

func (q queue) consume(ctx context.Context, ch *amqp.Channel) {
	for d := range q.subscribe(ch) {
		answer := func(d amqp.Delivery) error { return d.Ack(false) }
		if bytes.Contains(d.Body, []byte(notANumber)) {
			answer = giveBack
		}
		if !pause(ctx, time.Second/time.Duration(q.perSecond)) || answer(d) != nil {
			return
		}
	}
}

// hangUntilClosed fills its prefetch and acknowledges nothing. Once an operator
// closes its connection it comes back well, as a restarted worker would.
func (q queue) hangUntilClosed() work {
	cured := false
	return func(ctx context.Context, ch *amqp.Channel) {
		if cured {
			q.consume(ctx, ch)
			return
		}
		closing := ch.NotifyClose(make(chan *amqp.Error, 1))
		for range q.subscribe(ch) {
		}
		select {
		case reason := <-closing:
			cured = closedByOperator(reason)
		default: // the queue went away
		}
	}
}

// A node that is drained or stopped closes connections with the same code.
func closedByOperator(reason *amqp.Error) bool {
	return reason != nil && reason.Code == amqp.ConnectionForced &&
		!strings.Contains(reason.Reason, "maintenance mode") && !strings.Contains(reason.Reason, "'shutdown'")
}
