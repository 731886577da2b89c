package e2e

import (
	"fmt"
	"strings"
	"testing"

	amqp091 "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestKafkaQueueOfTheDefaultExchangeMovesAndComesBack(t *testing.T) {
	t.Parallel()
	s := newKafkaSite(t, v4, sharedKafka(t))
	s.declare("tasks", "quorum", nil)
	s.fill("tasks", 3)
	s.ok("apply")
	s.run("bridge", "amq.default").requireExit(2).requireOutput("takes no bindings")
	s.run("cut", "tasks").requireExit(3).requireOutput("needs a decision")
	s.ok("cut", "tasks", "--move-backlog", "--accept", "kafka-undecided")
	s.awaitDepth("tasks", 0)
	noError(t, s.client().ProduceSync(t.Context(),
		&kgo.Record{Topic: s.Name + ".queue.tasks", Value: []byte("4")}).FirstErr())
	s.ok("rollback", "amq.default", "--queue", "tasks")
	requireAllFound(t, numbersUpTo(4), s.consumeAll("tasks"))
}

func TestKafkaHeadersAndAlternateExchangesRollBackOneQueue(t *testing.T) {
	t.Parallel()
	s := newKafkaSite(t, v3, sharedKafka(t))
	s.declare("pdf", "classic", nil)
	s.declare("rest", "classic", nil)
	s.bind("spill", "fanout", "rest", "")
	s.withChannel(func(ch *amqp091.Channel) error {
		if err := ch.ExchangeDeclare("docs", "headers", true, false, false, false,
			amqp091.Table{"alternate-exchange": "spill"}); err != nil {
			return err
		}
		return ch.QueueBind("pdf", "", "docs", false, amqp091.Table{"x-match": "all", "kind": "pdf", "pages": int32(2)})
	})
	s.ok("apply")
	s.ok("bridge", "docs", "--once", "--map",
		s.w.writeFile("map.toml",
			fmt.Sprintf("version = 1\n[[exchange]]\nvhost = %q\nname = 'docs'\naccept = true\n", s.Name)))
	s.ok("cut", "--exchange", "docs")
	matching := numbered(1)
	matching.Headers = amqp091.Table{"kind": "pdf", "pages": int32(2)}
	s.publish("docs", "", matching, numbered(2))

	s.ok("rollback", "docs", "--queue", "rest")
	requireEqual(t, "rest", numbersOf(t, s.consumeAll("rest")), []int{2})
	requireEqual(t, "pdf, still cut", numbersOf(t, s.consumeAll("pdf")), nil)
	s.ok("rollback", "docs")
	s.publish("docs", "", matching)
	requireEqual(t, "pdf", numbersOf(t, s.consumeAll("pdf")), []int{1, 1})
}

func TestKafkaRetiresAnUnusedExchangeOnLiveEvidence(t *testing.T) {
	t.Parallel()
	v := sharedCluster(t, v4).newVhost()
	v.withChannel(func(ch *amqp091.Channel) error {
		return ch.ExchangeDeclare("old", "topic", true, false, false, false, nil)
	})
	w := v.c.warren().with("--vhost", v.Name)
	if out := w.ok("kafka", "plan").Stdout; !strings.Contains(out, "kafka retire old") {
		t.Fatal(out)
	}
	w.ok("kafka", "retire", "old", "--retention", "0s", "--yes")
	gone := !v.c.exists(apiPath("exchanges", v.Name, "old"))
	w.ok("kafka", "rollback", "old", "--yes")
	if !gone || !v.c.exists(apiPath("exchanges", v.Name, "old")) {
		t.Fatalf("deleted: %v; it must then come back", gone)
	}
}

func TestKafkaRollbackAccountsForTheTapAndKeepsWhatIsParked(t *testing.T) {
	t.Parallel()
	s := newKafkaSite(t, v4, sharedKafka(t))
	s.declare("work", "classic", nil)
	s.bind("jobs", "fanout", "work", "")
	s.ok("apply", "--map", s.w.writeFile("small.toml", "version = 1\n[topics.config]\n'max.message.bytes' = '10000'\n"))
	s.ok("bridge", "jobs", "--once")
	large := numbered(1)
	large.Headers = amqp091.Table{"padding": strings.Repeat("x", 20_000)}
	s.publish("jobs", "k", large)
	s.run("bridge", "jobs", "--once").requireExit(1)
	s.publish("jobs", "k", numberedRange(2, 4)...)
	tap := s.status("jobs").Tap.Queue
	parked := strings.Replace(tap, ".tap.", ".parked.", 1)
	eventually(t, "the statistics of the tap", func() error {
		var q struct{ Messages int }
		if s.c.get(apiPath("queues", s.Name, tap), &q); q.Messages != 3 {
			return fmt.Errorf("they show %d messages", q.Messages)
		}
		return nil
	})

	s.ok("rollback", "jobs").requireOutput("3 discarded", "would not take stays")
	if s.c.exists(apiPath("queues", s.Name, tap)) {
		t.Error("the tap is still there")
	}
	requireEqual(t, "parked", numbersOf(t, s.consumeAll(parked)), []int{1})
	requireEqual(t, "in the queue", numbersOf(t, s.consumeAll("work")), []int{1, 2, 3, 4})
}
