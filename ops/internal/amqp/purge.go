package amqp

import "context"

// Purge discards a queue's ready messages, and returns the broker's own count of them.
func (e Endpoint) Purge(ctx context.Context, queue string) (int64, error) {
	if e.ReadOnly {
		return 0, ErrReadOnly
	}
	conn, err := e.dial(ctx, "purge")
	if err != nil {
		return 0, err
	}
	defer func() { _ = conn.close() }()
	defer context.AfterFunc(ctx, conn.socket.abort)()
	ch, err := conn.Channel()
	if err != nil {
		return 0, explain(err)
	}
	purged, err := ch.QueuePurge(queue, false)
	return int64(purged), explain(err)
}
