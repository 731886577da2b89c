package amqp

import (
	"context"
	"encoding/json"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// change makes calls that have an effect, over a connection of their own.
func (e Endpoint) change(ctx context.Context, purpose string, calls func(*amqp091.Channel) error) error {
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

// Bind adds a binding whose arguments have types that JSON lacks.
func (e Endpoint) Bind(ctx context.Context, b cluster.Binding, arguments map[string]any) error {
	table := TableOf(arguments)
	return e.change(ctx, "bind", func(ch *amqp091.Channel) error {
		if b.DestinationType == cluster.ToExchange {
			return ch.ExchangeBind(b.Destination, b.RoutingKey, b.Source, false, table)
		}
		return ch.QueueBind(b.Destination, b.RoutingKey, b.Source, false, table)
	})
}

// TableOf takes a table as JSON or the cluster's vocabulary has it.
func TableOf(table map[string]any) Table { return field(table).(Table) }

// field gives a value the library's types.
func field(value any) any {
	switch v := value.(type) {
	case cluster.Decimal:
		return Decimal(v)
	case json.Number:
		if whole, err := v.Int64(); err == nil {
			return whole
		}
		value, _ = v.Float64()
	case map[string]any:
		table := make(Table, len(v))
		for name, item := range v {
			table[name] = field(item)
		}
		return table
	case []any:
		return slice.Map(v, field)
	}
	return value
}
