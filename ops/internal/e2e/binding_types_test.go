package e2e

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/cluster"
)

// everyFieldType has values of each type that a binding's argument can have.
func everyFieldType() []any {
	return []any{
		nil, "undefined", "eu", "", "a text of more than twelve bytes, ünïcode too", "\xff\xfe", []byte("bytes"),
		[]byte{0xff, 0, 1}, true, false,
		int8(-7), uint8(200), int16(-300), uint16(60000), int32(7), int32(-1 << 30), uint32(1 << 31), int64(0), int64(7),
		int64(1 << 40), int64(-1 << 40),
		float32(1.5), float32(0.1), 0.1, 2.0, 0.0, -1e30, amqp091.Decimal{Scale: 2, Value: 314},
		amqp091.Decimal{Scale: 1, Value: 2500}, amqp091.Decimal{},
		time.Unix(1700000000, 0).UTC(), []any{}, []any{"a", int32(1), nil, []any{int16(2)}}, amqp091.Table{},
		amqp091.Table{"n": int32(1)},
	}
}

func TestTheTypesOfABindingsArgumentsAreFoundFromItsHash(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		v := sharedCluster(t, version).newVhost()
		v.declare("q", "classic", nil)
		values, random := everyFieldType(), rand.New(rand.NewPCG(1, 2))
		sent := map[string]amqp091.Table{"options": {"x-options": amqp091.Table{"qos": uint8(1), "no-local": false,
			"retain": true, "id": uint8(3)}}}
		for i, value := range values {
			sent[fmt.Sprint("one-", i)] = amqp091.Table{"x-match": "all", "field": value}
			sent[fmt.Sprint("three-", i)] = amqp091.Table{"a": value, "b": values[random.IntN(len(values))],
				"c": values[random.IntN(len(values))]}
		}
		v.withChannel(func(ch *amqp091.Channel) error {
			for key, arguments := range sent {
				noError(t, ch.QueueBind("q", key, "amq.headers", false, arguments))
			}
			return nil
		})
		var listed []cluster.Binding
		v.c.get(apiPath("bindings", v.Name, "e", "amq.headers", "q", "q"), &listed)
		if len(listed) != len(sent) {
			t.Fatalf("%d of %d bindings are listed", len(listed), len(sent))
		}
		for _, b := range listed {
			exact := b.ExactArguments()
			if exact.Typed == nil && exact.Lost == "" { // then a copy over HTTP must be the very same binding
				v.c.post(apiPath("bindings", v.Name, "e", "amq.headers", "q", "q"),
					object{"routing_key": b.RoutingKey, "arguments": b.Arguments})
			} else if want := plainFields(sent[b.RoutingKey]); exact.Lost != "" || !reflect.DeepEqual(exact.Typed, want) {
				t.Errorf("%v was read as %#v (%s), not %#v", b.Arguments, exact.Typed, exact.Lost, want)
			}
		}
		if v.c.get(apiPath("bindings", v.Name, "e", "amq.headers", "q", "q"), &listed); len(listed) != len(sent) {
			t.Errorf("copies that were taken for exact made %d bindings of %d", len(listed), len(sent))
		}
	})
}

func plainFields(value any) any {
	switch v := value.(type) {
	case amqp091.Decimal:
		return cluster.Decimal(v)
	case amqp091.Table:
		table := map[string]any{}
		for name, item := range v {
			table[name] = plainFields(item)
		}
		return table
	}
	return value
}
