package amqp

import (
	"context"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// change makes calls that have an effect, over a connection of their own.
func (e Endpoint) change(ctx context.Context, purpose string, calls func(*amqp091.Channel) error) error {
	if e.ReadOnly {
		return ErrReadOnly
	}
	conn, err := e.dial(ctx, purpose)
	if err != nil {
		return err
	}
	defer func() { _ = conn.close() }()
	defer context.AfterFunc(ctx, conn.socket.abort)()
	ch, err := conn.Channel()
	if err != nil {
		return explain(err)
	}
	return explain(calls(ch))
}

// Purge discards a queue's ready messages, and returns the broker's own count of them.
func (e Endpoint) Purge(ctx context.Context, queue string) (int64, error) {
	var purged int
	err := e.change(ctx, "purge", func(ch *amqp091.Channel) (err error) {
		purged, err = ch.QueuePurge(queue, false)
		return err
	})
	return int64(purged), err
}
