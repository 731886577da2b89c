package demo

import (
	"context"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	refundsExchange = "refunds"
	// mistypedKey is what the returns portal sends in place of refund.requested, so that nobody is refunded.
	mistypedKey      = "refunds.requested"
	refundsPerSecond = 3
)

func declareRefunds(ch *amqp.Channel) error {
	return errors.Join(
		ch.ExchangeDeclare(refundsExchange, amqp.ExchangeTopic, true, false, false, false, nil),
		ch.QueueBind(rejectingQueue, "refund.requested", refundsExchange, false, nil),
		ch.QueueBind("search-index", "refund.*", refundsExchange, false, nil),
	)
}

// requestRefunds has each message confirmed, which the broker does for one that it drops too.
func requestRefunds(ctx context.Context, ch *amqp.Channel) {
	if ch.Confirm(false) != nil {
		return
	}
	for number := 1; pause(ctx, time.Second/refundsPerSecond); number++ {
		if ch.PublishWithContext(ctx, refundsExchange, mistypedKey, false, false, order(number)) != nil {
			return
		}
	}
}
