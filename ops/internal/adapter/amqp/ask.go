package amqp

import (
	"context"
	"time"

	"github.com/warren/warren/ops/cluster"
)

// Ask publishes a message and waits for an answer. That comes through the same
// direct exchange, with the key replyQueue, to a queue that lives only for this call.
func (e Endpoint) Ask(ctx context.Context, to Route, replyQueue string, content Content) error {
	conn, err := e.dial(ctx, "ask")
	if err != nil {
		return err
	}
	defer func() { _ = conn.close() }()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(closeLimit, conn.socket.abort) })()
	ch, err := conn.Channel()
	if err != nil {
		return explain(err)
	}
	if _, err := ch.QueueDeclare(replyQueue, false, true, true, false, Table{"x-queue-type": "classic"}); err != nil {
		return explain(err)
	}
	if err := ch.QueueBind(replyQueue, replyQueue, to.Exchange, false, nil); err != nil {
		return explain(err)
	}
	replies, err := ch.Consume(replyQueue, cluster.ClientName, true, true, false, false, nil)
	if err != nil {
		return explain(err)
	}
	content.ReplyTo = replyQueue
	if err := e.Publish(ctx, to, content); err != nil {
		return err
	}
	select {
	case _, answered := <-replies:
		if !answered {
			return ErrClosed
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
