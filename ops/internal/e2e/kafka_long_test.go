//go:build long

package e2e

import (
	"errors"
	"fmt"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/internal/subject/kafka"
	"github.com/warren/warren/ops/lab"
)

func TestKafkaPlanNamesPublishersWhereTheBrokerTells(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{Version: v4, Config: []string{"management.rates_mode = detailed"}})
	v := c.newVhost()
	v.declare("z-in", "classic", nil)
	v.declare("a-out", "classic", nil)
	v.bind("z", "fanout", "z-in", "")
	v.bind("a", "fanout", "a-out", "")
	conn, err := amqp091.DialConfig(v.amqpURL(), amqp091.Config{Properties: amqp091.Table{"connection_name": "relay"}})
	noError(t, err)
	defer hangUp(conn)
	ch, err := conn.Channel()
	noError(t, err)
	_, err = ch.Consume("z-in", "", true, false, false, false, nil)
	noError(t, err)
	eventually(t, "the relay to show in the plan", func() error {
		noError(t, ch.Publish("a", "", false, false, numbered(1)))
		var layout kafka.Layout
		c.warren().ok("kafka", "plan", "--vhost", v.Name, "--json").decode(&layout)
		a := exchangeIn(layout, v.Name, "a")
		z := exchangeIn(layout, v.Name, "z")
		if got := fmt.Sprint(a.Publishers.Value, z.Publishers.Known, z.Wave, a.Wave); got != "[relay] false 1 2" {
			return fmt.Errorf("publishers and waves are %s", got)
		}
		return nil
	})
}

func TestKafkaStatusKeepsNoQueueFromExpiring(t *testing.T) {
	t.Parallel()
	s := newKafkaSite(t, v4, sharedKafka(t))
	s.declare("idle", "classic", nil)
	s.bind("events", "topic", "idle", "#")
	s.setPolicy("short", "^idle$", object{"expires": 8000})
	eventually(t, "the queue to expire", func() error {
		s.status("events")
		if s.c.exists(apiPath("queues", s.Name, "idle")) {
			return errors.New("it is there")
		}
		return nil
	})
}
