package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/cluster"
)

func init() {
	unroutable := []string{"unroutable"}
	incidents = append(incidents, incident{
		name: "V8 a mistyped key", risks: unroutable,
		says: []string{`"name":"refunds"`, "returns-portal (guest at 127.0.0.1)", "drops them", "messages a second"},
		stage: func(s *scene) func([]cluster.Risk) {
			routingSink(s.testVhost, "sink", "refunds", "topic", "refund.*")
			s.bind("orders", "direct", "sink", "order")
			s.keepPublishing("returns-portal", false, published{"refunds", "refunds.requested"})
			s.keepPublishing("storefront", false, published{"orders", "order"})
			return func(found []cluster.Risk) {
				if strings.Contains(found[0].Remedy, "storefront") {
					s.t.Errorf("a sound publisher is blamed: %s", found[0].Remedy)
				}
				eventually(s.t, "the exchange's own screen", func() error {
					return aidSays(s.w.ok("exchange", "refunds", "-p", s.Name).Stdout, "reach no queue", "refund.*")
				})
				s.bind("refunds", "topic", "sink", "refunds.requested")
			}
		},
	}, incident{
		name: "V8 a loss behind copies", risks: unroutable, says: []string{`"name":"events"`},
		stage: func(s *scene) func([]cluster.Risk) {
			for _, queue := range []string{"a", "b", "c"} {
				routingSink(s.testVhost, queue, "events", "direct", "good")
				s.bind("all", "fanout", queue, "")
			}
			s.keepPublishing("app", false, published{"events", "good"}, published{"events", "bad"}, published{"all", ""})
			return func([]cluster.Risk) { s.bind("events", "direct", "a", "bad") }
		},
	}, incident{
		name: "V8 returned for want of a queue", risks: unroutable, says: []string{`"name":"amq.default"`, "returns them"},
		stage: func(s *scene) func([]cluster.Risk) {
			s.keepPublishing("app", true, published{"", "absent"})
			return func([]cluster.Risk) { routingSink(s.testVhost, "absent", "unused", "fanout", "") }
		},
	}, incident{
		name: "V8 an alternate and unheard broadcasts are healthy",
		stage: func(s *scene) func([]cluster.Risk) {
			routingSink(s.testVhost, "rest", "spare", "fanout", "")
			s.withChannel(func(ch *amqp091.Channel) error {
				return errors.Join(
					ch.ExchangeDeclare("in", "direct", true, false, false, false, amqp091.Table{"alternate-exchange": "spare"}),
					ch.ExchangeDeclare("celeryev", "topic", true, false, false, false, nil))
			})
			s.keepPublishing("worker", false, published{"in", "unbound"}, published{"celeryev", "task.sent"})
			eventually(s.t, "the broadcasts to be counted, and nothing else", func() error {
				var rows []struct {
					Name       string
					Unroutable cluster.Opt[float64]
				}
				s.w.ok("exchanges", "-p", s.Name, "--json").decode(&rows)
				if rows[0].Name != "celeryev" || rows[0].Unroutable.Value == 0 || rows[1].Unroutable != cluster.Known(0.0) {
					return fmt.Errorf("the first are %s and %s", rows[0].Name, rows[1].Name)
				}
				return nil
			})
			return nil
		},
	}, incident{
		name: "V8 direct reply-to is healthy",
		stage: func(s *scene) func([]cluster.Risk) {
			s.declare("calls", "classic", nil)
			server, caller := s.channel(), s.channel()
			calls, err := server.Consume("calls", "", true, false, false, false, nil)
			noError(s.t, err)
			replies, err := caller.Consume("amq.rabbitmq.reply-to", "", true, false, false, false, nil)
			noError(s.t, err)
			go func() {
				for call := range calls {
					_ = server.Publish("", call.ReplyTo, false, false, amqp091.Publishing{})
				}
			}()
			go func() {
				for caller.Publish("", "calls", false, false, amqp091.Publishing{ReplyTo: "amq.rabbitmq.reply-to"}) == nil {
					<-replies
					time.Sleep(publishingPace)
				}
			}()
			eventually(s.t, "the replies to be counted", func() error {
				var x struct {
					Stats struct {
						In int `json:"publish_in"`
					} `json:"message_stats"`
				}
				if err := s.c.call("GET", apiPath("exchanges", s.Name, "amq.default"), nil, &x); err != nil || x.Stats.In < 100 {
					return fmt.Errorf("%d so far: %w", x.Stats.In, err)
				}
				return nil
			})
			if s.c.Version == v3 { // which counts them as dropped
				s.awaitRisks(unroutable, `"severity":"notice"`, "direct reply-to")
			}
			return nil
		},
	})
}

const publishingPace = 100 * time.Millisecond

type published struct{ exchange, key string }

// keepPublishing sends one of each again and again, as a named client, until the test ends.
func (s *scene) keepPublishing(client string, mandatory bool, each ...published) {
	conn, err := amqp091.DialConfig(s.amqpURL(), amqp091.Config{Properties: amqp091.Table{"connection_name": client}})
	noError(s.t, err)
	s.t.Cleanup(func() { hangUp(conn) })
	ch, err := conn.Channel()
	noError(s.t, err)
	failed := func(p published) bool {
		return ch.Publish(p.exchange, p.key, mandatory, false, amqp091.Publishing{}) != nil
	}
	go func() {
		for !slices.ContainsFunc(each, failed) {
			time.Sleep(publishingPace)
		}
	}()
}

// routingSink binds a queue that is read as fast as it fills.
func routingSink(v *testVhost, queue, exchange, kind, key string) {
	v.declare(queue, "classic", nil)
	v.bind(exchange, kind, queue, key)
	deliveries, err := v.channel().Consume(queue, "", true, false, false, false, nil)
	noError(v.c.t, err)
	go func() {
		for range deliveries {
		}
	}()
}
