package amqp

import (
	"context"
	"errors"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// ErrLocked is a lock that another connection has.
var ErrLocked = errors.New("another warren has the lock")

// Lock declares an exclusive queue, which the broker gives to one connection at a time, and frees when that ends.
func (e Endpoint) Lock(ctx context.Context, name string) (unlock func(), err error) {
	conn, err := e.dial(ctx, "lock")
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = conn.close() }
	err = conn.onChannel(func(ch *amqp091.Channel) error {
		_, err := ch.QueueDeclare(name, false, false, true, false, Table{"x-queue-type": "classic"})
		if refusal, ok := errors.AsType[*amqp091.Error](err); ok && refusal.Code == amqp091.ResourceLocked {
			return ErrLocked
		}
		return err
	})
	if err != nil {
		unlock()
	}
	return unlock, err
}
