package tui

import (
	"encoding/json"
	"testing"

	"github.com/warren/warren/ops/cluster"
)

// withExchanges has two exchanges that could move to Kafka, of which events feeds the first two queues.
func withExchanges(t *testing.T) *cluster.Snapshot {
	t.Setenv("WARREN_KAFKA_BROKERS", "")
	s := sampleCluster()
	for i, name := range []string{"events", "events", "jobs"} {
		s.Bindings = append(s.Bindings, cluster.Binding{
			Vhost: "prod", Source: name, Destination: s.Queues[i].Name, DestinationType: cluster.ToQueue,
		})
	}
	s.Exchanges = []cluster.Exchange{
		{Vhost: "prod", Type: "direct"}, {Vhost: "prod", Name: "events", Type: "fanout"},
		{Vhost: "prod", Name: "jobs", Type: "fanout"},
	}
	s.Exchanges[1].PublishIn.Rate = cluster.Known(120.0)
	for _, part := range []cluster.Part{cluster.PartExchanges, cluster.PartBindings, cluster.PartConsumers} {
		s.Readings[part] = cluster.Reading{At: s.TakenAt}
	}
	return s
}

func TestCutoverShowsTheMoveToKafkaAndOffersItsActions(t *testing.T) {
	s := withExchanges(t)
	queue := s.Queues[0]
	play(t, s).press("6").seeNo("Kafka's side").
		press("K").see("Kafka's side is unknown", "no Kafka broker is set").see("planned").
		press("b").see("Kafka's brokers").press("esc").
		typeText("/events").press("enter").see("prod/events", "0/2").seeNo("Offsets").
		press("o").see("Plan for Kafka", "Needs a decision", "prod/amq.default").press("esc").
		press("a").see("kafka apply", "kafka retire").press("esc").
		press("enter").see(queue.Name, "bound", "prod."+queue.Name).
		press("a").see("Actions for prod/"+queue.Name, "kafka cut").see("kafka rollback").seeNo("kafka retire").
		press("enter").see("is not bridged")
}

func TestKafkaActionsTakeOneMarkedRow(t *testing.T) {
	play(t, withExchanges(t)).press("6", "K").see("planned").press("space", "space").see("2 marked").
		press("a").see("kafka bridge", "one row at a time")
}

func TestKafkaSettingsReachThePlans(t *testing.T) {
	play(t, withExchanges(t)).command("kafka status events -p prod --brokers kafka1:9092").
		see("kafka1:9092 was not read").press("enter").see("prod/events").
		press("a").choose("kafka cut").see("--brokers kafka1:9092")
}

func TestTheUnnamedExchangeNeverStandsForAll(t *testing.T) {
	play(t, withExchanges(t)).command("exchanges").see("events").press("j").
		press("a").choose("kafka bridge").see("amq.default")
}

func TestGoldenKafka(t *testing.T) {
	s := withExchanges(t)
	s.Records = map[string]json.RawMessage{"warren.kafka.move.2088a9e1": json.RawMessage(`{
		"version": 1, "vhost": "prod", "name": "events", "exchanges": {"events": {"other": "prod.events"}},
		"brokers": ["kafka1:9092"], "bridged_at": "2026-03-01T02:00:00Z"}`)}
	play(t, s).press("6").see("bridged !", "the tap dropped messages").golden("kafka").
		press("enter").see("STATE").golden("kafka-queues").press("esc").
		press("o").see("Needs a decision").golden("kafka-plan")
}
