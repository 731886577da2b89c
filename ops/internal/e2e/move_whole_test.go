package e2e

import (
	"context"
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp10 "github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/paho"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	amqp091 "github.com/rabbitmq/amqp091-go"
)

// richMessages have every field that AMQP 0-9-1 has no place for. The one numbered uuidAt cannot be put into it at all.
func richMessages(count, uuidAt int) (messages []*amqp10.Message) {
	for n := 1; n <= count; n++ {
		m := &amqp10.Message{
			Header: &amqp10.MessageHeader{Durable: true, Priority: 4}, // as if unset
			Properties: &amqp10.MessageProperties{
				CorrelationID: uint64(n), To: new("billing"), Subject: new("paid"), GroupID: new("group"),
				GroupSequence:  new(uint32(n)),
				ReplyToGroupID: new("others"), AbsoluteExpiryTime: new(time.Unix(4_000_000_000, 0)),
			},
			Data: [][]byte{fmt.Append(nil, n)}, Footer: amqp10.Annotations{"x-checksum": fmt.Sprint("sum-", n)},
		}
		if n == uuidAt {
			m.ApplicationProperties = map[string]any{"trace": amqp10.UUID{1, 2, 3}}
		}
		messages = append(messages, m)
	}
	return messages
}

// requireRich takes all of a queue's messages, which must be those sent.
func (v *testVhost) requireRich(queue string, sent []*amqp10.Message) {
	t := v.c.t
	t.Helper()
	if n := v.depth(queue); n != len(sent) {
		t.Fatalf("%s has %d messages of %d", queue, n, len(sent))
	}
	brokers := cmpopts.IgnoreFields(amqp10.Message{}, "Header", "Annotations", "DeliveryTag")
	if diff := cmp.Diff(sent, v.receiveAMQP10(queue, len(sent)), brokers,
		cmpopts.IgnoreUnexported(amqp10.Message{})); diff != "" {
		t.Fatalf("in %s (-sent +arrived):\n%s", queue, diff)
	}
}

func (v *testVhost) requireNoShovelLeft() {
	v.c.t.Helper()
	var shovels []object
	var rights []struct{ User string }
	v.c.get(apiPath("parameters", "shovel", v.Name), &shovels)
	v.c.get(apiPath("vhosts", v.Name, "permissions"), &rights)
	if len(shovels) > 0 || strings.Contains(fmt.Sprint(rights), "warren.move") {
		v.c.t.Errorf("it left the shovels %v and the users %v", shovels, rights)
	}
}

func TestMoveKeepsAMQP10MessagesWhole(t *testing.T) {
	t.Parallel()
	for name, uuidAt := range map[string]int{"fields": 0, "a UUID": 17} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := mixedCluster(t, v4).newVhost()
			v.declare("from", "quorum", nil)
			v.declare("to", "quorum", nil)
			sent := richMessages(40, uuidAt)
			v.sendAMQP10(v.queueAddress("from"), sent...)
			result := v.c.warren().ok(moveArgs(v, "--json")...)
			v.requireRich("to", sent)
			moveRequireCounts(result, 40, 0)
			v.requireNoShovelLeft()
		})
	}
}

func TestMoveKeepsMQTT5MessagesWhole(t *testing.T) {
	t.Parallel()
	v := mixedCluster(t, v4).newVhost()
	device := v.connectMQTT5("device")
	device.subscribe("nothing")
	device.disconnect()
	v.declare("from", "quorum", nil)
	v.withChannel(func(ch *amqp091.Channel) error { return ch.QueueBind("from", "plant.*", "amq.topic", false, nil) })
	sent := &paho.Publish{Topic: "plant/7", QoS: 1, Payload: []byte("1"), Properties: &paho.PublishProperties{
		PayloadFormat: new(byte(1)), User: paho.UserProperties{{Key: "tag", Value: "b"}, {Key: "tag", Value: "a"}},
	}}
	sensor := v.connectMQTT5("sensor")
	sensor.publish(sent)
	sensor.disconnect()

	v.c.warren().ok("move", "from", "-p", v.Name, "--to-queue", "mqtt-subscription-deviceqos1", "--yes")
	got := v.connectMQTT5("device").receive(1)[0]
	if diff := cmp.Diff(sent.Properties, got.Properties); diff != "" || got.Topic != sent.Topic {
		t.Fatalf("it came under %s (-sent +arrived):\n%s", got.Topic, diff)
	}
}

func TestAShovelledMoveStopsResumesAndKeepsToALimit(t *testing.T) {
	t.Parallel()
	v := mixedCluster(t, v4).newVhost()
	w := v.c.warren()
	v.declare("from", "classic", nil)
	v.declare("to", "classic", amqp091.Table{"x-max-length": 30})
	sent := richMessages(50, 1)
	v.sendAMQP10(v.queueAddress("from"), sent[:20]...)
	moveRequireCounts(w.ok(moveArgs(v, "--json", "--limit", "5")...), 5, 15)

	follower := w.start(moveArgs(v, "--follow")...)
	v.awaitReady("to", 20)
	v.sendAMQP10(v.queueAddress("from"), sent[20:]...)
	follower.awaitOutput("the destination is full")
	v.requireRich("to", sent[:30])
	v.awaitReady("to", 20)
	follower.signal(syscall.SIGINT)
	follower.wait().requireExit(0)
	v.requireRich("to", sent[30:])
	v.requireNoShovelLeft()
}

func TestAsideKeepsAMQP10MessagesWholeAndPastTheirTTL(t *testing.T) {
	t.Parallel()
	v := mixedCluster(t, v4).newVhost()
	w := v.c.warren()
	v.declare("jobs", "classic", nil)
	sent := richMessages(10, 3)
	sent[9].Header.TTL = time.Minute // to outlast the plan on a busy machine
	v.sendAMQP10(v.queueAddress("jobs"), sent...)
	w.ok("purge", "jobs", "-p", v.Name, "--aside", "keep", "--yes").requireOutput("warren.parked.keep")
	if got := v.receiveAMQP10("keep", 9); got[2].ApplicationProperties["trace"] != sent[2].ApplicationProperties["trace"] {
		t.Errorf("the third is %+v", got[2])
	}
	v.awaitReady("warren.parked.keep", 1)
}

func TestWhatCannotArriveWholeIsBlocked(t *testing.T) {
	t.Parallel()
	from := mixedCluster(t, v4).newVhost()
	to := secondMixedCluster(t, v4).newVhostNamed(from.Name)
	w := from.c.warren()
	for _, queue := range []string{"rich", "plain", "masked"} {
		from.declare(queue, "quorum", nil)
		to.declare(queue, "quorum", nil)
	}
	sent, plain := richMessages(40, 17), from.fill("plain", 40)
	from.sendAMQP10(from.queueAddress("rich"), sent...)
	from.fill("masked", 50)
	from.receiveAMQP10("masked", 50)
	from.sendAMQP10(from.queueAddress("masked"), sent[:3]...)
	away := []string{"-p", from.Name, "--to", to.c.url(), "--yes"}
	for _, command := range [][]string{
		append([]string{"move", "rich"}, away...),
		append([]string{"move", "masked"}, away...),
		{"move", "rich", "-p", from.Name, "--to-queue", "plain", "--rate", "10", "--yes"},
		{"replay", "rich", "-p", from.Name, "--yes"},
	} {
		w.run(command...).requireExit(3).requireOutput("other-protocols", "AMQP 1.0's subject")
	}
	w.ok(append([]string{"move", "plain"}, away...)...)
	moverRequireOrder(t, plain, to.consumeAll("plain"))

	// Accepted, it stops at the message that cannot be received, and however often it is run, leaves that alone.
	accepted := append([]string{"move", "rich", "--accept", "other-protocols"}, away...)
	w.run(accepted...).requireExit(1).requireOutput("cannot be received")
	w.run(accepted...).requireExit(3).requireOutput("unreadable-message")
	from.awaitReady("rich", 24)
	requireAllFound(t, numbersUpTo(16),
		to.consumeAll("rich")) // the broker drops the last acknowledgements with the connection
	from.requireRich("rich",
		append(sent[17:], sent[16])) // a quorum queue serves returned messages in the order of their return
	from.fill("rich", 3)
	w.ok(append(accepted, "--accept", "unreadable-message")...)
	from.fill("rich", 3)
	w.ok(accepted...)
}

func TestMoveMeetsAHeaderThatItCannotParse(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		v := moverVhost(t, version, "quorum", amqp091.Table{"x-delivery-limit": 20}, nil)
		deep := numbered(6)
		for range 40 {
			deep.Headers = amqp091.Table{"in": deep.Headers}
		}
		v.publish("", "from", append(append(numberedRange(1, 5), deep), numberedRange(7, 10)...)...)
		result := v.c.warren().run(moveArgs(v)...)
		if version == v4 {
			result.requireExit(0)
			v.awaitReady("to", 10)
			v.awaitDepth("from", 0)
			return
		}
		result.requireExit(1).requireOutput("nested too deep")
		v.c.warren().run(moveArgs(v)...).requireExit(3).requireOutput("unreadable-message")
		v.awaitReady("from", 5)
		moverRequireOrder(t, numbersUpTo(5), v.consumeAll("to"))
	})
}

func TestAFollowerChangesToTheShovelForANewAMQP10Client(t *testing.T) {
	t.Parallel()
	v := mixedCluster(t, v4).newVhost()
	v.declare("from", "classic", nil)
	v.declare("to", "classic", nil)
	follower := v.c.warren().start(moveArgs(v, "--follow")...)
	follower.awaitOutput("following")
	sent := richMessages(5, 0)
	v.withAMQP10(func(context.Context, *amqp10.Session) error {
		follower.awaitOutput("has connected")
		v.sendAMQP10(v.queueAddress("from"), sent...)
		return nil
	})
	v.awaitReady("to", 5)
	v.requireRich("to", sent)
}

func TestMoveParksWhatAStreamWouldAlter(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	v.declare("from", "classic", nil)
	v.declare("to", "stream", nil)
	nested := numbered(2)
	nested.Headers = amqp091.Table{"tags": []any{"a"}}
	v.publish("", "from", numbered(1), nested)
	moveRequireCounts(v.c.warren().ok(moveArgs(v, "--json")...), 1, 0)
	v.aidRequireHolds("warren.parked.from", 2)
}
