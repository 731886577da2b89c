package amqp

import (
	"cmp"
	"context"
	"math"
	"strconv"
	"sync"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/cluster"
)

// Consumer reads one queue over a connection of its own, which never publishes
// and so is never blocked by an alarm. It can subscribe several times in turn;
// what it has not acknowledged stays with it until Close.
type Consumer struct {
	conn  *connection
	ch    *amqp091.Channel
	cause func() error // why the channel closed
	queue string
	turn  int
}

// Consumer connects, and takes nothing yet.
func (e Endpoint) Consumer(ctx context.Context, purpose, queue string) (*Consumer, error) {
	conn, err := e.dial(ctx, purpose)
	if err != nil {
		return nil, err
	}
	c, err := conn.consumer(queue)
	if err != nil {
		conn.socket.abort()
	}
	return c, err
}

// Beside reads another queue over the same connection, until Leave.
func (c *Consumer) Beside(queue string) (*Consumer, error) { return c.conn.consumer(queue) }

// Leave is Close for a Consumer that shares its connection.
func (c *Consumer) Leave() error { return explain(c.ch.Close()) }

func (c *connection) consumer(queue string) (*Consumer, error) {
	ch, err := c.Channel()
	if err != nil {
		return nil, explain(err)
	}
	closed := ch.NotifyClose(make(chan *amqp091.Error, 1))
	cause := sync.OnceValue(func() error { return explainDelivery(<-closed) })
	return &Consumer{conn: c, ch: ch, queue: queue, cause: cause}, nil
}

// Subscribe starts deliveries, at most prefetch beyond those acknowledged. The
// channel closes after Cancel, or when the link or the queue is gone.
func (c *Consumer) Subscribe(prefetch int) (<-chan *Message, error) {
	return c.subscribe(prefetch, nil)
}

// Intercept is Subscribe ahead of every other consumer, which gets nothing until prefetch messages have come.
func (c *Consumer) Intercept(prefetch int) (<-chan *Message, error) {
	return c.subscribe(prefetch, amqp091.Table{"x-priority": int32(math.MaxInt32)})
}

func (c *Consumer) subscribe(prefetch int, arguments amqp091.Table) (<-chan *Message, error) {
	if err := c.ch.Qos(prefetch, 0, false); err != nil {
		return nil, explain(err)
	}
	c.turn++
	deliveries, err := c.ch.Consume(c.queue, c.tag(), false, false, false, false, arguments)
	if err != nil {
		return nil, explain(err)
	}
	messages := make(chan *Message, prefetch)
	go func() {
		defer close(messages)
		for d := range deliveries {
			messages <- received(&d)
		}
	}()
	return messages, nil
}

func (c *Consumer) tag() string { return cluster.ClientName + "-" + strconv.Itoa(c.turn) }

func (c *Consumer) Cancel() error { return explain(c.ch.Cancel(c.tag(), false)) }

// Reopen ends the subscription with its channel, and goes on over a new one. What was not acknowledged goes back.
func (c *Consumer) Reopen() error {
	next, err := c.conn.consumer(c.queue)
	if err != nil {
		return err
	}
	last := c.ch
	c.ch, c.cause = next.ch, next.cause
	return explain(last.Close())
}

// Shed goes on over a new channel, between two subscriptions. What the old one holds stays there until Close, and
// can no longer be acknowledged. Should the broker take that back, as its consumer timeout does, the link ends.
func (c *Consumer) Shed() error {
	next, err := c.conn.consumer(c.queue)
	if err != nil {
		return err
	}
	go func(closed chan *amqp091.Error) {
		if <-closed != nil {
			c.Abort()
		}
	}(c.ch.NotifyClose(make(chan *amqp091.Error, 1)))
	c.ch, c.cause = next.ch, next.cause
	return nil
}

// Ack removes a message from the queue for good, and with upTo all those before it.
func (c *Consumer) Ack(tag uint64, upTo bool) error { return explain(c.ch.Ack(tag, upTo)) }

// Together makes the calls to Ack in acks one transaction, which reaches the queue as one command. From then on, an
// Ack outside Together has no effect.
func (c *Consumer) Together(acks func()) error {
	c.Pause(false)
	err := c.ch.Tx()
	acks()
	return explain(cmp.Or(err, c.ch.TxCommit()))
}

// Pause stops or resumes reading from the broker. No call is answered meanwhile.
func (c *Consumer) Pause(paused bool) { c.conn.socket.pause(paused) }

func (c *Consumer) Ready() (int64, error) {
	depth, err := c.conn.depth(c.queue)
	return depth.Ready, err
}

// Depth counts any queue of the vhost.
func (c *Consumer) Depth(queue string) (Depth, error) { return c.conn.depth(queue) }

// Err says why the link ended, or is nil while it holds.
func (c *Consumer) Err() error {
	if !c.ch.IsClosed() {
		return nil
	}
	return c.cause()
}

// Close gives back what was not acknowledged. Nil means that the broker has seen every Ack.
func (c *Consumer) Close() error {
	c.Pause(false)
	return c.conn.close()
}

// Abort cuts the link, which ends any call that waits.
func (c *Consumer) Abort() { c.conn.socket.abort() }
