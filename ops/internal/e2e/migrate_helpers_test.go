package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// migrateConsumer acknowledges all that it gets, until it is stopped.
type migrateConsumer struct {
	t    testing.TB
	conn *amqp091.Connection
	ch   *amqp091.Channel
	done chan struct{}
	mu   sync.Mutex
	got  []amqp091.Delivery
}

func migrateConsume(v *testVhost, queue, name string) *migrateConsumer {
	t := v.c.t
	t.Helper()
	conn, err := amqp091.DialConfig(v.amqpURL(), amqp091.Config{Properties: amqp091.Table{"connection_name": name}})
	noError(t, err)
	t.Cleanup(func() { hangUp(conn) })
	c := &migrateConsumer{t: t, conn: conn, done: make(chan struct{})}
	c.ch, err = conn.Channel()
	noError(t, err)
	noError(t, c.ch.Qos(20, 0, false))
	deliveries, err := c.ch.Consume(queue, "app", false, false, false, false, nil)
	noError(t, err)
	go func() {
		defer close(c.done)
		for d := range deliveries {
			c.mu.Lock()
			c.got = append(c.got, d)
			c.mu.Unlock()
			_ = d.Ack(false) // one that fails comes again, and counts as a repeat
		}
	}()
	return c
}

func (c *migrateConsumer) awaitMore(n int) {
	c.t.Helper()
	count := func() int {
		c.mu.Lock()
		defer c.mu.Unlock()
		return len(c.got)
	}
	want := count() + n
	eventually(c.t, "deliveries", func() error {
		if got := count(); got < want {
			return fmt.Errorf("%d of %d have come", got, want)
		}
		return nil
	})
}

// stop leaves as a tidy client does, so that nothing is delivered twice.
func (c *migrateConsumer) stop() []amqp091.Delivery {
	c.t.Helper()
	noError(c.t, c.ch.Cancel("app", false))
	<-c.done
	noError(c.t, c.ch.Close())
	hangUp(c.conn)
	return c.got
}

// migrateShop is a vhost with a classic queue "orders", mirrored where the broker can, that has a TTL by policy and a
// binding.
func migrateShop(v *testVhost) *testVhost {
	v.c.t.Helper()
	definition := object{"message-ttl": 86_400_000}
	if strings.HasPrefix(v.c.Version, "3.") {
		definition["ha-mode"], definition["ha-sync-mode"] = "all", "automatic"
	}
	v.setPolicy("ha", "^orders$", definition)
	v.declare("orders", "classic", nil)
	v.bind("shop", "topic", "orders", "order.*")
	migrateForget(v)
	return v
}

// migrateForget deletes, when the test ends, the records that name the vhost.
func migrateForget(v *testVhost) {
	v.c.t.Cleanup(func() {
		var parameters []struct {
			Name  string
			Value json.RawMessage
		}
		_ = v.c.call(http.MethodGet, "global-parameters", nil, &parameters)
		for _, p := range parameters {
			if strings.HasPrefix(p.Name, "warren.") && strings.Contains(string(p.Value), `"`+v.Name+`"`) {
				_ = v.c.call(http.MethodDelete, apiPath("global-parameters", p.Name), nil, nil)
			}
		}
	})
}

// migrateBacklog publishes the numbers 1 to n through the shop's exchange.
func migrateBacklog(v *testVhost, n int) []int {
	v.c.t.Helper()
	v.publish("shop", "order.new", numberedRange(1, n)...)
	return numbersUpTo(n)
}

// migrateRequireBindings compares a vhost's bindings, each as "exchange key queue", and so finds any that a switch
// left.
func migrateRequireBindings(v *testVhost, want ...string) {
	v.c.t.Helper()
	var bindings []struct {
		Source, Destination string
		Key                 string `json:"routing_key"`
	}
	v.c.get(apiPath("bindings", v.Name), &bindings)
	var got []string
	for _, b := range bindings {
		if b.Source != "" {
			got = append(got, b.Source+" "+b.Key+" "+b.Destination)
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		v.c.t.Fatalf("the bindings are %q, not %q", got, want)
	}
}

// migrateRequireQueue checks a queue's type, and that the broker gives it the shop's TTL.
func migrateRequireQueue(v *testVhost, name, kind string) {
	v.c.t.Helper()
	eventually(v.c.t, name+" to be a "+kind+" queue with the TTL", func() error {
		var q struct {
			Type      string
			Effective json.RawMessage `json:"effective_policy_definition"`
		}
		if err := v.c.call(http.MethodGet, apiPath("queues", v.Name, name), nil, &q); err != nil {
			return err
		}
		if q.Type != kind || !strings.Contains(string(q.Effective), `"message-ttl":86400000`) {
			return fmt.Errorf("it is %s with %s", q.Type, q.Effective)
		}
		return nil
	})
}

func migrateRequireOnce(t testing.TB, confirmed []int, deliveries ...[]amqp091.Delivery) {
	t.Helper()
	if repeats := requireAllFound(t, confirmed, deliveries...); repeats > 0 {
		t.Fatalf("%d messages came twice", repeats)
	}
}

type migrateStatus struct {
	Phase, Stage string
	NewDelayed   *int `json:"new_delayed"`
	Clients      []struct{ Name string }
	Follower     *struct{ Operator string }
}

func migrateAwait(w *testWarren, what string, met func(migrateStatus) bool, name ...string) {
	w.t.Helper()
	eventually(w.t, what, func() error {
		var statuses []migrateStatus
		result := w.run(append([]string{"migrate", "status", "--json"}, name...)...)
		if json.Unmarshal([]byte(result.Stdout), &statuses) != nil || len(statuses) != 1 || !met(statuses[0]) {
			return fmt.Errorf("%s", result)
		}
		return nil
	})
}
