package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/kafka"
)

// TestKafkaPlanRoutesAsTheBrokerDoes builds random exchanges, bindings and alternates, publishes random
// messages, and compares what each queue got with what its group would read, and with cluster.Router.
func TestKafkaPlanRoutesAsTheBrokerDoes(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		for seed := range uint64(3) {
			kafkaCompareRouting(t, sharedCluster(t, version), seed)
		}
	})
}

type kafkaDice struct{ *rand.Rand }

func (d kafkaDice) pick(from ...string) string { return from[d.IntN(len(from))] }

func (d kafkaDice) key(words ...string) string {
	picked := make([]string, d.IntN(4))
	for i := range picked {
		picked[i] = d.pick(words...)
	}
	return strings.Join(picked, ".")
}

func (d kafkaDice) headers() amqp091.Table {
	headers := amqp091.Table{}
	for range d.IntN(3) {
		headers[d.pick("p", "q", "x-r")] = []any{"1", "2", int32(1), int64(1), true}[d.IntN(5)]
	}
	return headers
}

func (d kafkaDice) build(ch *amqp091.Channel, exchanges, queues []string) error {
	for i, name := range exchanges {
		arguments := amqp091.Table{}
		if d.IntN(3) == 0 {
			arguments["alternate-exchange"] = d.pick(exchanges...)
		}
		if err := ch.ExchangeDeclare(name, []string{"topic", "direct", "headers", "topic", "fanout"}[i%5],
			true, false, false, false, arguments); err != nil {
			return err
		}
	}
	for range 45 {
		arguments, key, source := d.headers(), d.key("a", "b", "*", "#", ""), d.pick(exchanges...)
		arguments["x-match"] = d.pick("all", "any", "all-with-x", "any-with-x")
		bind, destination := ch.QueueBind, d.pick(queues...)
		if d.IntN(4) == 0 {
			bind, destination = ch.ExchangeBind, d.pick(exchanges...)
		}
		if err := bind(destination, key, source, false, arguments); err != nil {
			return err
		}
	}
	return nil
}

func kafkaCompareRouting(t *testing.T, c *testCluster, seed uint64) {
	v, d := c.newVhost(), kafkaDice{rand.New(rand.NewPCG(seed, 8))}
	var exchanges, queues []string
	for i := range 8 {
		exchanges, queues = append(exchanges, fmt.Sprint("x", i)), append(queues, fmt.Sprint("q", i))
		v.declare(queues[i], "classic", nil)
	}
	v.withChannel(func(ch *amqp091.Channel) error { return d.build(ch, exchanges, queues) })

	var layout kafka.Layout
	c.warren().ok("kafka", "plan", "--vhost", v.Name, "--json").decode(&layout)
	var snapshot cluster.Snapshot
	c.get(apiPath("exchanges", v.Name), &snapshot.Exchanges)
	c.get(apiPath("bindings", v.Name), &snapshot.Bindings)
	router := cluster.NewRouter(&snapshot)

	planned, routed := map[string][]int{}, map[string][]int{}
	v.withChannel(func(ch *amqp091.Channel) error {
		if err := ch.Confirm(false); err != nil {
			return err
		}
		var confirms []*amqp091.DeferredConfirmation
		for n := range 600 {
			m, exchange, key := numbered(n), d.pick(exchanges...), d.key("a", "b", "c", "", "*")
			m.Headers, m.DeliveryMode = d.headers(), amqp091.Transient
			x := exchangeIn(layout, v.Name, exchange)
			for _, g := range layout.Groups {
				if topic := x.Routes.Topic(key); slices.Contains(g.Topics, topic) &&
					g.Filters[topic].Accepts(key, cluster.Table(m.Headers)) {
					planned[g.Queue] = append(planned[g.Queue], n)
				}
			}
			for _, queue := range router.Route(v.Name, exchange, key, cluster.Table(m.Headers)).Queues {
				routed[queue] = append(routed[queue], n)
			}
			confirm, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, m)
			if err != nil {
				return err
			}
			confirms = append(confirms, confirm)
		}
		if slices.ContainsFunc(confirms, func(c *amqp091.DeferredConfirmation) bool { return !c.Wait() }) {
			return fmt.Errorf("a message was not confirmed")
		}
		return nil
	})
	delivered := 0
	for _, queue := range queues {
		got := numbersOf(t, v.consumeAll(queue))
		delivered += len(got)
		requireEqual(t, fmt.Sprintf("seed %d, the router for %s", seed, queue), routed[queue], got)
		requireEqual(t, fmt.Sprintf("seed %d, the plan for %s", seed, queue), planned[queue], got)
	}
	if delivered < 300 || delivered > 600*len(queues)-300 {
		t.Fatalf("seed %d gave %d deliveries, which compares too little", seed, delivered)
	}
}
