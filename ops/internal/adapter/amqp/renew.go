package amqp

import (
	"context"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// Renew starts an empty queue's time to expiry again, by consuming from it for a moment. A quorum
// queue does not count a declaration as use. One with messages is left alone, since they would count as redelivered.
func (e Endpoint) Renew(ctx context.Context, queue string) error {
	return e.change(ctx, "renew", func(ch *amqp091.Channel) error {
		q, err := ch.QueueDeclarePassive(queue, true, false, false, false, nil)
		if err != nil || q.Messages > 0 || q.Consumers > 0 {
			return err
		}
		if err := ch.Qos(1, 0, false); err != nil {
			return err
		}
		const tag = "warren renew"
		if _, err := ch.Consume(queue, tag, false, false, false, false, nil); err != nil {
			return err
		}
		return ch.Cancel(tag, false)
	})
}
