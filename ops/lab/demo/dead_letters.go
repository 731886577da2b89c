package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The dead letters of an outage at the card processor, of a mail server that was slow, and of one bad order.
const (
	declinedPayments = 180
	rejectedRefunds  = 46
	expiredReceipts  = 12

	billingExchange = "billing"
	refundsQueue    = "refund-payouts"
	receiptsQueue   = "receipts"
	// mostAttempts is the delivery limit of the payments queue.
	mostAttempts = 3
	// notANumber is what the payment service chokes on, until someone edits it away.
	notANumber = `"NaN"`
)

// stockDeadLetters has the broker itself make them, so that they say where they came from and can be replayed.
func stockDeadLetters(ctx context.Context, ch *amqp.Channel) error {
	reject := func(d amqp.Delivery) error { return d.Reject(false) }
	steps := []func() error{
		func() error { return ch.Confirm(false) },
		func() error {
			return ch.ExchangeDeclare(billingExchange, amqp.ExchangeTopic, true, false, false, false, nil)
		},
		func() error { return fail(ctx, ch, rejectingQueue, declinedPayments/2, payment(7001), reject) },
		func() error { return poison(ctx, ch) },
		func() error { return fail(ctx, ch, refundsQueue, rejectedRefunds, refund, reject) },
		func() error { return fail(ctx, ch, rejectingQueue, declinedPayments/2, payment(7201), reject) },
		func() error { return send(ctx, ch, receiptsQueue, expiredReceipts, receipt) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return fmt.Errorf("make the dead letters: %w", err)
		}
	}
	return nil
}

// send routes messages to a queue by their type.
func send(ctx context.Context, ch *amqp.Channel, name string, count int, message func(int) amqp.Publishing) error {
	key := message(1).Type
	if err := ch.QueueBind(name, key, billingExchange, false, nil); err != nil {
		return err
	}
	return publish(ctx, ch, billingExchange, key, count, message)
}

// fail publishes messages to a queue, and answers each as its consumer did.
func fail(
	ctx context.Context, ch *amqp.Channel, name string, count int, message func(int) amqp.Publishing,
	answer func(amqp.Delivery) error,
) error {
	if err := send(ctx, ch, name, count, message); err != nil {
		return err
	}
	for range count {
		d, ok, err := ch.Get(name, false)
		if !ok {
			return errors.Join(errors.New("a confirmed message was not delivered"), err)
		}
		if err := answer(d); err != nil {
			return err
		}
	}
	return nil
}

// poison gives one payment back until the queue gives up on it. The payment service does the same with it.
func poison(ctx context.Context, ch *amqp.Channel) error {
	bad := func(int) amqp.Publishing {
		return jsonMessage("checkout", "payment.charge", "payment-7141",
			`{"order":7141,"cents":`+notANumber+`,"currency":null,"customer":{"id":"c-0000","country":"??"}}`)
	}
	if err := fail(ctx, ch, rejectingQueue, 1, bad, giveBack); err != nil {
		return err
	}
	for range mostAttempts {
		d, ok, err := ch.Get(rejectingQueue, false)
		if !ok {
			return errors.Join(errors.New("a message that was given back was not delivered again"), err)
		}
		if err := giveBack(d); err != nil {
			return err
		}
	}
	return nil
}

func giveBack(d amqp.Delivery) error { return d.Reject(true) }

func payment(first int) func(int) amqp.Publishing {
	return func(n int) amqp.Publishing {
		n += first
		country, currency := []string{"DE", "FR", "GB", "NL", "SE"}[n%5], []string{"EUR", "EUR", "GBP", "EUR", "SEK"}[n%5]
		return jsonMessage("checkout", "payment.charge", fmt.Sprint("payment-", n), fmt.Sprintf(
			`{"order":%d,"cents":%d,"currency":%q,"customer":{"id":"c-%04d","country":%q},"card":{"brand":%q,"last4":"%04d"}}`,
			n, 499+n*137%9000, currency, n*31%9973, country, []string{"visa", "mastercard", "amex"}[n%3], n*7919%10000))
	}
}

func refund(n int) amqp.Publishing {
	return jsonMessage("returns-portal", "refund.payout", fmt.Sprint("refund-", 300+n), fmt.Sprintf(
		`{"refund":%d,"order":%d,"cents":%d,"why":%q}`,
		300+n, 6100+n*7, 999+n*211%5000, []string{"damaged", "wrong size", "never arrived"}[n%3]))
}

func receipt(n int) amqp.Publishing {
	m := jsonMessage("checkout", "receipt.send", fmt.Sprint("receipt-", 6900+n),
		fmt.Sprintf(`{"order":%d,"to":"customer%d@example.com","template":"receipt-v2"}`, 6900+n, n*37))
	m.Expiration = "1"
	return m
}

func jsonMessage(app, kind, id, body string) amqp.Publishing {
	return amqp.Publishing{
		ContentType: "application/json", DeliveryMode: amqp.Persistent, AppId: app, Type: kind, MessageId: id,
		Timestamp: time.Now(), Body: []byte(body),
	}
}
