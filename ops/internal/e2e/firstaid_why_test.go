package e2e

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/internal/subject/firstaid"
	"github.com/warren/warren/ops/lab"
)

// aidChannel is a channel on a connection of its own, which gives itself a name.
func (v *testVhost) aidChannel(name string) (*amqp091.Connection, *amqp091.Channel) {
	v.c.t.Helper()
	conn, err := amqp091.DialConfig(v.amqpURL(),
		amqp091.Config{Properties: amqp091.Table{"connection_name": name, "product": "aid-client", "version": "1.2"}})
	noError(v.c.t, err)
	v.c.t.Cleanup(func() { hangUp(conn) })
	ch, err := conn.Channel()
	noError(v.c.t, err)
	return conn, ch
}

func (v *testVhost) aidConsume(ch *amqp091.Channel, queue string, prefetch int, handle func(amqp091.Delivery)) {
	v.c.t.Helper()
	noError(v.c.t, ch.Qos(prefetch, 0, false))
	deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
	noError(v.c.t, err)
	go func() {
		for d := range deliveries {
			handle(d)
		}
	}()
}

func (v *testVhost) aidWorker(name, queue string, prefetch int, handle func(amqp091.Delivery)) *amqp091.Connection {
	v.c.t.Helper()
	conn, ch := v.aidChannel(name)
	v.aidConsume(ch, queue, prefetch, handle)
	return conn
}

func aidHang(amqp091.Delivery) {}

func aidAckAfter(work time.Duration) func(amqp091.Delivery) {
	return func(d amqp091.Delivery) { time.Sleep(work); _ = d.Ack(false) }
}

// aidFeed publishes at a steady rate until the test ends, whatever the queue answers.
func (v *testVhost) aidFeed(queue string, perSecond int) *amqp091.Connection {
	return v.aidSend("", queue, perSecond, numbered)
}

func (v *testVhost) aidSend(exchange, key string, perSecond int,
	message func(int) amqp091.Publishing) *amqp091.Connection {
	conn, ch := v.aidChannel("feeder of " + key)
	go func() {
		ticker := time.NewTicker(time.Second / time.Duration(perSecond))
		defer ticker.Stop()
		for n := 1; ch.PublishWithContext(context.Background(), exchange, key, false, false, message(n)) == nil; n++ {
			<-ticker.C
		}
	}()
	return conn
}

func TestWhyExplainsAnAlarm(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{Version: v3, Size: 1})
	v, w := c.newVhost(), c.warren()
	v.declare("heavy", "classic", nil)
	v.declare("light", "classic", nil)
	v.publish("", "heavy", slices.Repeat([]amqp091.Publishing{{Body: make([]byte, 1<<16),
		DeliveryMode: amqp091.Persistent}}, 20)...)
	v.fill("light", 30)
	_, both := v.aidChannel("consumes and publishes")
	c.tool(c.Nodes[0], "rabbitmqctl", "set_disk_free_limit", "1000000GB")
	eventually(t, "the alarm", func() error {
		if c.brokerNodes()[c.nodeName(0)].healthy() {
			return fmt.Errorf("%s is healthy", c.nodeName(0))
		}
		return nil
	})
	v.aidConsume(both, "light", 5, func(d amqp091.Delivery) {
		_ = both.PublishWithContext(context.Background(), "", "heavy", false, false, numbered(1))
		_ = d.Ack(false)
	})

	var advice firstaid.Advice
	eventually(t, "the blocked publisher and the queues", func() error {
		if w.ok("why", "--cluster", "--json").decode(&advice); len(advice.Blocked) == 0 || !advice.Alarmed() ||
			len(advice.Pressures[0].Queues) < 2 || !advice.Pressures[0].Rate.Known {
			return fmt.Errorf("got %+v", advice)
		}
		return nil
	})
	if p := advice.Pressures[0]; p.Resource != firstaid.Disk || p.Queues[0].Name != "heavy" ||
		p.Queues[0].Bytes != 20<<16 || advice.Blocked[0].Name != "consumes and publishes" {
		t.Errorf("got %+v", advice)
	}
	t.Log(w.ok("why", "--cluster").requireOutput("The disk alarm on", "consumes and publishes"))
	noError(t, verdict{cause: "blocked-consumers", says: "blocked by an alarm", culprit: "consumes and publishes"}.
		check(w.ok("why", "light", "-p", v.Name, "--json")))
	c.tool(c.Nodes[0], "rabbitmqctl", "set_disk_free_limit", "1MB")
}

func TestWhyTakesAQueueAsItIsPrinted(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t, v4)
	v, w := c.newVhost(), c.warren()
	nested := c.newVhostNamed(v.Name + "/eu")
	nested.declare("mail", "classic", nil)
	for _, name := range []string{"jobs", "a/b", "eu/mail", "sms", v.Name + "/sms"} {
		v.declare(name, "classic", nil)
	}
	for _, c := range []struct{ typed, vhost, want string }{
		{v.Name + "/jobs", "/", "jobs"}, {v.Name + "/a/b", "/", "a/b"}, {v.Name + "/jobs", v.Name, "jobs"},
		{v.Name + "/sms", v.Name, v.Name + "/sms"}, // a queue's own name comes first
	} {
		var got firstaid.Diagnosis
		w.ok("why", c.typed, "-p", c.vhost, "--wait", "0s", "--json").decode(&got)
		if got.Vhost != v.Name || got.Name != c.want {
			t.Errorf("%+v is taken for %s", c, got.QueueID)
		}
	}
	w.ok("clients", "--queue", v.Name+"/jobs")
	w.run("why", v.Name+"/jobs", "-p", nested.Name).requireExit(2).requireOutput("has no queue")
	w.run("why", v.Name+"/eu/mail").requireExit(2).requireOutput(`the queue "eu/mail" of`, `the queue "mail" of`)
}
