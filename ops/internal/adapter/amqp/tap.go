package amqp

import (
	"context"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// Tap is a Consumer of a queue that lives only as long as its connection, and that no publisher notices.
type Tap struct{ *Consumer }

// Tap declares the queue, which keeps the newest messages within the two limits.
func (e Endpoint) Tap(ctx context.Context, queue string, messages, bytes int64) (*Tap, error) {
	c, err := e.Consumer(ctx, "tap", queue)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, c.Abort)()
	// A classic queue's own overflow and dead-letter exchange beat those of any policy, an operator's too.
	// There is no exchange of that name, so what the queue drops reaches no application.
	_, err = c.ch.QueueDeclare(queue, false, false, true, false, Table{
		"x-queue-type": "classic", "x-max-length": messages, "x-max-length-bytes": bytes, "x-overflow": "drop-head",
		"x-dead-letter-exchange": queue,
	})
	if err != nil {
		_ = c.Close()
		return nil, explain(err)
	}
	return &Tap{c}, nil
}

func (t *Tap) Bind(exchange, key string, arguments Table) error {
	return t.conn.onChannel(func(ch *amqp091.Channel) error {
		return ch.QueueBind(t.queue, key, exchange, false, arguments)
	})
}

func (t *Tap) Unbind(exchange, key string, arguments Table) error {
	return t.conn.onChannel(func(ch *amqp091.Channel) error { return ch.QueueUnbind(t.queue, key, exchange, arguments) })
}
