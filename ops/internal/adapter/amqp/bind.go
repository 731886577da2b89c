package amqp

import (
	"context"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/cluster"
)

// Bind adds a binding whose arguments have types that JSON lacks.
func (e Endpoint) Bind(ctx context.Context, b cluster.Binding, arguments map[string]any) error {
	table, _ := field(arguments).(Table)
	return e.change(ctx, "bind", func(ch *amqp091.Channel) error {
		if b.DestinationType == cluster.ToExchange {
			return ch.ExchangeBind(b.Destination, b.RoutingKey, b.Source, false, table)
		}
		return ch.QueueBind(b.Destination, b.RoutingKey, b.Source, false, table)
	})
}

// field gives a value the library's types.
func field(value any) any {
	switch v := value.(type) {
	case cluster.Decimal:
		return Decimal(v)
	case map[string]any:
		table := make(Table, len(v))
		for name, item := range v {
			table[name] = field(item)
		}
		return table
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = field(item)
		}
		return items
	}
	return value
}
