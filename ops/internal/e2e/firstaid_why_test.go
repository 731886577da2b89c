package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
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
func (v *testVhost) aidFeed(queue string, perSecond int) {
	_, ch := v.aidChannel("feeder of " + queue)
	go func() {
		ticker := time.NewTicker(time.Second / time.Duration(perSecond))
		defer ticker.Stop()
		for n := 1; ch.PublishWithContext(context.Background(), "", queue, false, false, numbered(n)) == nil; n++ {
			<-ticker.C
		}
	}()
}

// aidCase is a queue, named after the case, whose clients bring about one cause.
type aidCase struct {
	name, kind string
	args       amqp091.Table
	backlog    int
	start      func(v *testVhost, queue string)
	want       firstaid.Kind
	says       string
	culprit    string
}

func aidCases() []aidCase {
	const slow = 250 * time.Millisecond
	tooSlow := func(v *testVhost, q string) { v.aidWorker("slow", q, 1, aidAckAfter(slow)); v.aidFeed(q, 14) }
	requeue := func(v *testVhost, q string) {
		v.aidWorker("crasher", q, 1, func(d amqp091.Delivery) { time.Sleep(slow); _ = d.Reject(true) })
	}
	return []aidCase{
		{name: "healthy", kind: "quorum", says: "keeps up", start: func(v *testVhost, q string) {
			v.aidWorker("fine", q, 50, aidAckAfter(20*time.Millisecond))
			v.aidFeed(q, 10)
		}},
		{name: "draining", kind: "classic", backlog: 2000, says: "is shrinking",
			start: func(v *testVhost, q string) { v.aidWorker("fine", q, 5, aidAckAfter(slow)) }},
		{name: "idle", kind: "quorum", says: "empty and idle", start: func(*testVhost, string) {}},
		{name: "deserted", kind: "quorum", backlog: 40, want: firstaid.NoConsumers, says: "40 ready messages",
			start: func(*testVhost, string) {}},
		{name: "stuck", kind: "quorum", backlog: 40, want: firstaid.StuckConsumers, says: "10 messages with a prefetch of 10",
			culprit: "hung", start: func(v *testVhost, q string) {
				v.aidWorker("hung", q, 10, aidHang)
				v.aidFeed(q, 2)
			}},
		{name: "one-stuck", kind: "classic", want: firstaid.StuckConsumers, says: "1 of 2 consumers is stuck",
			culprit: "hung", start: func(v *testVhost, q string) {
				v.aidWorker("hung", q, 3, aidHang)
				v.aidWorker("fine", q, 50, aidAckAfter(0))
				v.aidFeed(q, 10)
			}},
		{name: "stuck-on-a-busy-channel", kind: "classic", backlog: 40, want: firstaid.StuckConsumers,
			says: "It holds 5 messages", culprit: "two-faced", start: func(v *testVhost, q string) {
				v.declare("busy", "classic", nil)
				_, ch := v.aidChannel("two-faced")
				v.aidConsume(ch, q, 5, aidHang)
				v.aidConsume(ch, "busy", 5, aidAckAfter(0))
				v.aidFeed("busy", 5)
			}},
		{
			name: "single-active", kind: "quorum", args: amqp091.Table{"x-single-active-consumer": true}, backlog: 40,
			want: firstaid.StuckSingleActive, says: "1 consumer waits behind it", culprit: "hung", start: func(v *testVhost,
				q string) {
				v.aidWorker("hung", q, 4, aidHang)
				v.aidWorker("standby", q, 4, aidAckAfter(0))
			},
		},
		{
			name: "loop", kind: "quorum", args: amqp091.Table{"x-delivery-limit": 20}, backlog: 200, start: requeue,
			want: firstaid.RedeliveryLoop, says: "after 21 returns a message is dropped", culprit: "crasher",
		},
		{name: "endless-loop", kind: "classic", backlog: 1, start: requeue, want: firstaid.RedeliveryLoop,
			says: "no delivery limit", culprit: "crasher"},
		{name: "slow", kind: "quorum", start: tooSlow, want: firstaid.SlowConsumers, says: "would hold it level"},
		{name: "dropping", kind: "classic", args: amqp091.Table{"x-max-length": 100}, backlog: 100, start: tooSlow,
			want: firstaid.LengthLimit, says: "drops its oldest"},
		{
			name: "rejecting", kind: "quorum", args: amqp091.Table{"x-max-length": 100, "x-overflow": "reject-publish"},
			backlog: 100, start: tooSlow,
			want: firstaid.LengthLimit, says: "rejects new messages",
		},
	}
}

// aidCauses asks about every case as soon as its clients have started, when the broker has no figures yet.
func aidCauses(t *testing.T, c *testCluster) {
	t.Helper()
	v, w, cases := c.newVhost(), c.warren(), aidCases()
	warrenBinary(t)
	var asked []*warrenProcess
	for _, tc := range cases {
		v.declare(tc.name, tc.kind, tc.args)
		v.fill(tc.name, tc.backlog)
		tc.start(v, tc.name)
		asked = append(asked, w.start("why", tc.name, "--vhost", v.Name, "--json"))
	}
	for i, tc := range cases {
		var d firstaid.Diagnosis
		asked[i].wait().requireExit(0).decode(&d)
		tc.check(t, d)
	}
	w.ok("why", "stuck", "-p", v.Name, "--wait", "0").
		requireOutput("The only consumer is stuck", "hung", "warren close-connection '127.0.0.1:")
	recording := filepath.Join(t.TempDir(), "incident.json")
	w.ok("snapshot", recording, "-p", v.Name)
	w.ok("why", "stuck", "-p", v.Name, "--from", recording).requireOutput("The only consumer is stuck", "hung")
	w.run("status", "--from", recording).requireOutput("hung; ", "the single active consumer is stuck")
	if !c.shared { // other tests' queues could look worse
		w.run("status").requireOutput("hung; ", "the single active consumer is stuck")
	}
	w.run("why", "stuck").requireExit(2).requireOutput("name that one with --vhost")

	var clients []firstaid.Client
	w.ok("clients", "--queue", "one-stuck", "-p", v.Name, "--json").decode(&clients)
	if len(clients) != 2 || clients[1].Name != "fine" || clients[1].AckRate.Value < 1 {
		t.Fatalf("the clients of one-stuck are %+v", clients)
	}
	if got := clients[0]; got.Name != "hung" || got.State != firstaid.Stuck || got.Host != "127.0.0.1" ||
		got.User != lab.User ||
		got.Library != "aid-client 1.2" || got.Prefetch.Value != 3 || got.Unacked.Value != 3 || !got.AckRate.Known ||
		got.AckRate.Value != 0 {
		t.Errorf("the worst client is %+v", got)
	}
	w.ok("clients", "--node", c.nodeName(0), "-p", v.Name, "--json").decode(&clients)
	if clients[0].Name != "hung" ||
		!slices.ContainsFunc(clients, func(c firstaid.Client) bool { return c.State == firstaid.Publishing }) {
		t.Errorf("the clients of the node are %+v", clients)
	}
}

func (tc aidCase) check(t *testing.T, d firstaid.Diagnosis) {
	t.Helper()
	said, named, culprits := d.Summary, "", ""
	for _, cause := range d.Causes {
		said, named = said+" "+cause.Evidence, named+string(cause.Kind)
		for _, c := range cause.Culprits {
			culprits += c.Name
		}
	}
	t.Logf("%s: %s %v", tc.name, said, d.Notes)
	if named != string(tc.want) || !d.Settled || !strings.Contains(said, tc.says) || culprits != tc.culprit {
		t.Errorf("%s: got the causes %q and the culprits %q, settled %v; want %q and %q, saying %q", tc.name, named, culprits,
			d.Settled, tc.want, tc.culprit, tc.says)
	}
	// 14 a second arrive and one consumer takes under 4, so 3 more would do. The broker's samples are coarse.
	if named == string(firstaid.SlowConsumers) && (d.Causes[0].MoreConsumers < 2 || d.Causes[0].MoreConsumers > 5) {
		t.Errorf("%s: %d more consumers are asked for", tc.name, d.Causes[0].MoreConsumers)
	}
}

func TestWhyNamesEachCauseWithStockStatistics(t *testing.T) {
	t.Parallel()
	aidCauses(t, ownCluster(t, lab.Spec{Version: v4, Size: 1, StatsInterval: 5 * time.Second}))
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
	var d firstaid.Diagnosis
	w.ok("why", "light", "-p", v.Name, "--json").decode(&d)
	aidCase{name: "light", want: firstaid.BlockedConsumers, says: "blocked by an alarm",
		culprit: "consumes and publishes"}.check(t, d)
	c.tool(c.Nodes[0], "rabbitmqctl", "set_disk_free_limit", "1MB")
}
