package amqp

import (
	"slices"
	"testing"
)

func TestReviveTakesOneDeathOffAtATime(t *testing.T) {
	m := &Message{Content: Content{Headers: Table{"x-last-death-queue": "retry", "x-death": []any{
		Table{"queue": "retry", "count": int64(2), "original-expiration": "500"},
		Table{"queue": "orders", "count": int64(1), "routing-keys": []any{"order.new", "audit"}},
	}}}}
	var queues []string
	for len(m.Deaths()) > 0 {
		queues = append(queues, m.Revive().Queue+" "+m.Expiration)
	}
	if !slices.Equal(queues, []string{"retry 500", "retry 500", "orders "}) || m.From.Key != "order.new" {
		t.Errorf("it died in %q, with the key %q", queues, m.From.Key)
	}
	if len(m.Headers) > 0 {
		t.Errorf("these headers are left: %v", m.Headers)
	}
}
