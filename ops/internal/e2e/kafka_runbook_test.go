package e2e

import (
	"slices"
	"testing"
)

func TestKafkaExchangeRunbook(t *testing.T) {
	t.Parallel()
	s := newKafkaSite(t, v4, sharedKafka(t))
	s.declare("work", "quorum", nil)
	s.bind("jobs", "direct", "work", "k")
	s.publish("jobs", "k", numberedRange(1, 5)...)
	group := s.group("work")
	publisher := startPublisher(t, s.amqpURLs(), "jobs", "k")

	w := s.c.warren()
	runbook := w.start("runbook", "run", "kafka-exchange", "--yes", "--set", "exchange=jobs", "--set", "vhost="+s.Name,
		"--set", "brokers="+s.kafka.Address(), "--set", "move-backlog=true", "--set", "retention=1s")
	runbook.awaitOutput("No bridge is running")
	bridge := s.bridge("jobs")
	runbook.awaitOutput("Clients remain on RabbitMQ")
	confirmed := append(numbersUpTo(5), publisher.stop()...)
	runbook.wait().requireExit(0)
	bridge.wait().requireExit(0)

	if left := s.queues(); len(left) > 0 || s.c.exists(apiPath("exchanges", s.Name, "jobs")) {
		t.Fatalf("the runbook left the exchange, or %v", left)
	}
	group.Topics = nil
	for _, topic := range s.status("jobs").Topics {
		group.Topics = append(group.Topics, topic.Name)
	}
	group.Topics = slices.DeleteFunc(group.Topics, func(topic string) bool { return topic == s.Name+".jobs.other" })
	got := kafkaNumbers(t, s.consumeGroup(group))
	if lost := slices.DeleteFunc(confirmed, func(n int) bool { return slices.Contains(got, n) }); len(lost) > 0 {
		t.Fatalf("the group never got %v", lost)
	}
}
