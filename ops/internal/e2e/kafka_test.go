package e2e

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/warren/warren/ops/internal/subject/kafka"
	"github.com/warren/warren/ops/lab"
)

func TestKafkaGroupsGetEveryMessageThroughCrashes(t *testing.T) {
	t.Parallel()
	s := newKafkaSite(t, v4, ownKafka(t))
	type stream struct{ exchange, key string }
	gets := map[string][]stream{
		"mail": {{"news", ""}}, "search": {{"news", ""}},
		"resize": {{"jobs", "image"}}, "media": {{"jobs", "image"}, {"jobs", "video"}},
		"billing": {{"events", "order.paid"}}, "audit": {{"events", "order.paid"}, {"events", "order.new"}},
		"users": {{"events", "user.new"}},
	}
	for queue := range gets {
		s.declare(queue, "classic", nil)
	}
	for _, b := range [][4]string{
		{"news", "fanout", "mail", ""}, {"news", "fanout", "search", ""},
		{"jobs", "direct", "resize", "image"}, {"jobs", "direct", "media", "image"}, {"jobs", "direct", "media", "video"},
		{"events", "topic", "billing", "order.paid"}, {"events", "topic", "audit", "order.*"},
		{"events", "topic", "users", "user.#"},
	} {
		s.bind(b[0], b[1], b[2], b[3])
	}
	publishers := map[stream]*testPublisher{}
	for _, streams := range gets {
		for _, from := range streams {
			if publishers[from] == nil {
				publishers[from] = startPublisher(t, s.amqpURLs(), from.exchange, from.key)
			}
		}
	}
	traffic := func() {
		for _, p := range publishers {
			p.awaitMore(5)
		}
	}
	before := s.layout()
	s.ok("apply")
	exchanges := []string{"events", "jobs", "news"}
	bridge := s.bridge(exchanges...)
	// Nothing consumes the queues, so each cut waits for people; what they hold is read at the end.
	s.run("cut", "--exchange", "news").requireExit(3).requireOutput("still holds")
	s.run("cut", "audit").requireExit(3)
	traffic()
	bridge.kill()
	traffic()
	s.run("cut", "--exchange", "jobs").requireExit(3).requireOutput("No bridge is running")
	bridge = s.bridge(exchanges...)
	traffic()
	noError(t, s.kafka.Kill(t.Context()))
	traffic()
	noError(t, s.kafka.Start(t.Context()))
	s.run("cut", "--exchange", "events").requireExit(3)
	traffic()
	confirmed := map[stream][]int{}
	for from, p := range publishers {
		confirmed[from] = p.stop()
	}
	if bridge.exited() {
		t.Fatalf("the bridge did not outlast Kafka's restart: %s", bridge.wait())
	}
	bridge.signal(syscall.SIGTERM)
	bridge.wait().requireExit(0)
	s.ok("bridge", "--once")

	for _, g := range before.Groups {
		requireEqual(t, "topics of "+g.Group+" after the cut", s.group(g.Queue).Topics, g.Topics)
		old, records := s.consumeAll(g.Queue), s.consumeGroup(g)
		for _, r := range records {
			if from := (stream{kafkaHeader(r, "amqp.exchange"), string(r.Key)}); !slices.Contains(gets[g.Queue], from) {
				t.Fatalf("group %s got a message of %v", g.Group, from)
			}
		}
		for _, from := range gets[g.Queue] {
			fromQueue := slices.DeleteFunc(slices.Clone(old), func(d amqp091.Delivery) bool { return d.RoutingKey != from.key })
			var fromKafka []amqp091.Delivery
			for _, r := range records {
				if string(r.Key) == from.key {
					fromKafka = append(fromKafka, amqp091.Delivery{Body: r.Value})
				}
			}
			requireAllFound(t, confirmed[from], fromQueue, fromKafka)
			if last := confirmed[from][len(confirmed[from])-1]; slices.Contains(numbersOf(t, fromQueue), last) {
				t.Fatalf("%s got message %d, long after its cut", g.Queue, last)
			}
			kafkaRequireFirstArrivalsInOrder(t, numbersOf(t, fromKafka))
		}
	}
}

// kafkaRequireFirstArrivalsInOrder allows a crash to repeat old numbers, and none to be skipped and come later.
func kafkaRequireFirstArrivalsInOrder(t *testing.T, numbers []int) {
	t.Helper()
	seen, highest := map[int]bool{}, 0
	for _, n := range numbers {
		if !seen[n] && n < highest && n > numbers[0] {
			t.Fatalf("%d first came after %d", n, highest)
		}
		seen[n], highest = true, max(highest, n)
	}
}

// A consumer takes the marker at once, so that only the queue's counter can show it.
func TestKafkaVerifyOutlastsTheSweepOfClosedChannels(t *testing.T) {
	t.Parallel()
	c := ownCluster(t, lab.Spec{Version: v4, StatsInterval: 5 * time.Second})
	s := newKafkaSiteOn(t, c, sharedKafka(t))
	s.declare("mail", "classic", nil)
	s.bind("news", "fanout", "mail", "")
	_, err := s.channel().Consume("mail", "", true, false, false, false, nil)
	noError(t, err)
	s.ok("apply", "news")
	s.bridge("news")
	c.eval(`spawn(fun Sweep() -> rabbit_core_metrics_gc ! start_gc, timer:sleep(100), Sweep() end).`)
	s.ok("verify", "news").requireOutput("queue mail counted")
}

func TestKafkaExchangeIsRetiredAndComesBackWithItsMessages(t *testing.T) {
	t.Parallel()
	s := newKafkaSite(t, v3, sharedKafka(t))
	s.declare("billing", "quorum", amqp091.Table{"x-delivery-limit": int32(7)})
	s.declare("audit", "classic", nil)
	s.bind("orders", "topic", "billing", "order.paid")
	s.bind("orders", "topic", "audit", "order.#")
	s.bind("inner", "fanout", "audit", "")
	s.withChannel(func(ch *amqp091.Channel) error { return ch.ExchangeBind("inner", "*.paid", "orders", false, nil) })
	s.publish("orders", "order.paid", numberedRange(1, 3)...)
	s.run("cut", "billing").requireExit(3).requireOutput("not bridged")
	s.ok("apply", "orders")
	s.ok("apply", "orders").requireOutput("Nothing to do")
	bridge := s.bridge("orders")

	s.ok("verify", "orders").requireOutput("queue audit counted", "queue billing counted",
		"it is in topic "+s.Name+".orders.order.paid")
	if records := s.readTopic(s.Name + ".orders.order.paid"); len(records) != 1 ||
		kafkaHeader(records[0], "x-warren-marker") == "" {
		t.Fatalf("a message that three bindings match is in its topic %d times", len(records))
	}
	s.run("retire", "orders", "--retention", "0s").requireExit(3).requireOutput("still bound")
	s.run("cut", "audit").requireExit(3)
	s.run("retire", "orders", "--retention", "0s", "--accept", "kafka-not-drained", "--accept", "kafka-not-cut").
		requireExit(3).requireOutput("holds messages")
	s.consumeAll("audit")
	s.ok("cut", "billing", "--move-backlog")
	s.ok("cut", "--exchange", "orders").requireOutput("Nothing to do")

	typed := amqp091.Publishing{
		Body: []byte("4"), ContentType: "text/plain", CorrelationId: "c", Priority: 3,
		DeliveryMode: 2, Timestamp: time.Unix(1_700_000_000, 0),
		Headers: amqp091.Table{"n": int32(5), "nested": amqp091.Table{"list": []any{"a", true}}},
	}
	s.publish("orders", "order.paid", typed)
	s.publish("orders", "order.lost.again", numbered(5))
	eventually(t, "the retention period to start", func() error {
		r := s.run("retire", "orders", "--retention", "1h").requireExit(3)
		if !strings.Contains(r.String(), "retention period to end") {
			return fmt.Errorf("%s", r)
		}
		return nil
	})
	if !s.c.exists(apiPath("queues", s.Name, "billing")) {
		t.Fatal("billing was deleted before its retention period ended")
	}
	eventually(t, "retirement", func() error {
		if r := s.run("retire", "orders", "--retention", "1s"); r.Code != 0 {
			return fmt.Errorf("%s", r.requireExit(3))
		}
		return nil
	})
	bridge.wait().requireExit(0).requireOutput("was retired")
	if left := s.queues(); len(left) > 0 || s.c.exists(apiPath("exchanges", s.Name, "orders")) ||
		s.status("orders").Phase != kafka.Retired {
		t.Fatalf("after retirement, these are left: %v", left)
	}

	s.ok("rollback", "orders")
	s.ok("rollback", "orders").requireOutput("Nothing to do")
	requireEqual(t, "bound to orders", s.boundQueues("orders"), []string{"audit", "billing", "inner"})
	s.declare("billing", "quorum", amqp091.Table{"x-delivery-limit": int32(7)}) // fails if it came back different
	requireEqual(t, "audit", slices.Sorted(slices.Values(numbersOf(t, s.consumeAll("audit")))), []int{4, 5})
	back := slices.DeleteFunc(s.consumeAll("billing"), func(d amqp091.Delivery) bool { return d.Type == "warren.marker" })
	slices.SortFunc(back, func(a, b amqp091.Delivery) int { return strings.Compare(string(a.Body), string(b.Body)) })
	requireEqual(t, "billing", numbersOf(t, back), []int{1, 2, 3, 4})
	d := back[3]
	if got, want := fmt.Sprintf("%s %s %s %d %d %#v %#v", d.RoutingKey, d.ContentType, d.CorrelationId, d.Priority,
		d.Timestamp.Unix(), d.Headers["n"], d.Headers["nested"]),
		fmt.Sprintf("order.paid text/plain c 3 1700000000 5 %#v", typed.Headers["nested"]); got != want {
		t.Fatalf("came back as %s, want %s", got, want)
	}
}

func TestKafkaBadInputLosesNothing(t *testing.T) {
	t.Parallel()
	s := newKafkaSite(t, v4, sharedKafka(t))
	s.declare("work", "classic", nil)
	s.bind("jobs", "fanout", "work", "")
	topic := s.Name + ".jobs"

	s.run("bridge", "jobs", "--map", s.w.writeFile("bad.toml", "version = 1\n[[exchange]]\ntitle = 'jobs'\n")).
		requireExit(2).requireOutput("line 3", "title")
	s.run("bridge", "jobs").requireExit(3).requireOutput("missing from Kafka", topic)
	requireEqual(t, "bound after two refusals", s.boundQueues("jobs"), []string{"work"})

	s.ok("apply", "--map", s.w.writeFile("small.toml", "version = 1\n[topics.config]\n'max.message.bytes' = '10000'\n"))
	s.ok("apply", "--map", s.w.writeFile("other.toml", "version = 1\n[topics.config]\n'max.message.bytes' = '20000'\n")).
		requireOutput(`max.message.bytes is "10000", not "20000"`)
	s.ok("bridge", "jobs", "--once")
	large := numbered(2)
	large.Headers = amqp091.Table{"padding": strings.Repeat("x", 20_000)}
	s.publish("jobs", "k", numbered(1), large, numbered(3))
	s.run("bridge", "jobs", "--once").requireExit(1).requireOutput("too large for Kafka", "max.message.bytes")
	requireEqual(t, "beside the large one", kafkaNumbers(t, s.readTopic(topic)), []int{1, 3})
	s.w.run("kafka", "status", "jobs").requireExit(3).requireOutput("parked")
	s.run("retire", "jobs").requireExit(3).requireOutput("kafka-parked")

	admin := s.admin()
	_, err := admin.AlterTopicConfigs(t.Context(),
		[]kadm.AlterConfig{{Name: "max.message.bytes", Value: new("100000")}}, topic)
	noError(t, err)
	eventually(t, "the parked message to be sent", func() error {
		if r := s.run("bridge", "jobs", "--once"); r.Code != 0 {
			return fmt.Errorf("%s", r)
		}
		return nil
	})
	records := s.readTopic(topic)
	requireEqual(t, "after raising the limit", kafkaNumbers(t, records), []int{1, 3, 2})
	if string(records[2].Key) != "k" || kafkaHeader(records[2], "amqp.exchange") != "jobs" {
		t.Fatalf("the parked message lost its key or exchange: %v", records[2].Key)
	}

	bridge := s.bridge("jobs")
	_, err = admin.DeleteTopic(t.Context(), topic)
	noError(t, err)
	eventually(t, "the topic to go", func() error {
		if s.status("jobs").Topics[0].Offset.Known {
			return fmt.Errorf("%s exists", topic)
		}
		return nil
	})
	s.publish("jobs", "k", numbered(4))
	bridge.wait().requireExit(1).requireOutput("no topic "+topic, "still in the tap")
	s.ok("apply")
	s.ok("bridge", "jobs", "--once")
	requireEqual(t, "in the new topic", kafkaNumbers(t, s.readTopic(topic)), []int{4})
	requireEqual(t, "in the queue", numbersOf(t, s.consumeAll("work")), []int{1, 2, 3, 4})
}

func TestKafkaFullTapFailsNoPublisherAndRecordsTheGap(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		s := newKafkaSite(t, version, sharedKafka(t))
		s.setPolicy("strict", ".*", object{"overflow": "reject-publish", "max-length": 1000})
		s.declare("work", "classic", nil)
		s.bind("jobs", "direct", "work", "k")
		s.ok("apply")
		s.ok("bridge", "jobs", "--once", "--tap-messages", "5")
		s.ok("cut", "work")
		s.publish("jobs", "k", numberedRange(1, 20)...) // fails on a nack
		s.awaitDepth(strings.Replace(s.status("jobs").Tap.Queue, ".tap.", ".gap.", 1), 1)
		s.ok("bridge", "jobs", "--once").requireOutput("dropped messages")
		requireEqual(t, "the newest", kafkaNumbers(t, s.readTopic(s.Name+".jobs.k")), []int{16, 17, 18, 19, 20})
		s.consumeAll(strings.Replace(s.status("jobs").Tap.Queue, ".tap.", ".gap.", 1))
		s.run("retire", "jobs", "--retention", "0s").requireExit(3).requireOutput("kafka-gap")
		s.ok("rollback", "jobs", "--leave-unconsumed")
		var policies []object
		if s.c.get(apiPath("policies", s.Name), &policies); len(s.queues()) != 1 || len(policies) != 1 {
			t.Fatalf("the rollback left %v and %v", s.queues(), policies)
		}
	})
}

func TestKafkaOverTLSAndSASL(t *testing.T) {
	t.Parallel()
	s := newKafkaSite(t, v4, sharedKafka(t))
	secure := s.c.warren().with("--vhost", s.Name, "--brokers", s.kafka.SecureAddress(), "--yes")
	login := secure.with("--kafka-ca", s.kafka.CA(), "--kafka-user", lab.KafkaUser,
		"--kafka-password-file", secure.writeFile("password", lab.KafkaPassword+"\r\n"))
	s.declare("work", "classic", nil)
	for i, mechanism := range []string{"plain", "SCRAM-SHA-256", "scram-sha-512"} {
		s.bind("x"+strconv.Itoa(i), "fanout", "work", "")
		login.ok("kafka", "apply", "--kafka-sasl", mechanism)
	}
	login.ok("kafka", "bridge", "x2", "--once", "--kafka-sasl", "plain")
	s.publish("x2", "", numbered(1))
	r := login.ok("kafka", "bridge", "x2", "--once", "--kafka-sasl", "plain", "--json")
	requireEqual(t, "sent over TLS", kafkaNumbers(t, s.readTopic(s.Name+".x2")), []int{1})
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	defer cancel()
	if topics, err := s.admin().ListTopics(ctx); err != nil || !topics.Has(s.Name+".x0") || !topics.Has(s.Name+".x1") {
		t.Fatalf("topics are missing (%v)", err)
	}
	var records []object
	s.c.get("global-parameters", &records)
	if strings.Contains(r.String()+fmt.Sprint(records)+kafkaJournalText(t, secure), lab.KafkaPassword) {
		t.Fatal("the password is in the output, a record or the journal")
	}
	secure.writeFile("password", "mistyped")
	login.run("kafka", "apply", "--kafka-sasl", "plain").requireExit(1).requireOutput("check the user, password")
	secure.run("kafka", "apply", "--kafka-tls").requireExit(1).requireOutput("--kafka-ca")
}
