package tui

import (
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/kafka"
)

func TestCutoverShowsTheMoveToKafkaAndOffersItsActions(t *testing.T) {
	s := sampleCluster()
	queue := s.Queues[0]
	s.Exchanges = []cluster.Exchange{{Vhost: queue.Vhost, Name: "events", Type: "fanout"}}
	s.Bindings = []cluster.Binding{{Vhost: queue.Vhost, Source: "events", Destination: queue.Name, DestinationType: cluster.ToQueue}}
	for _, part := range kafka.Want("").Parts {
		s.Readings[part] = cluster.Reading{At: s.TakenAt}
	}
	play(t, s).press("6").see("No migration is under way").
		press("K").see("Kafka's side is unknown").see("planned").
		typeText("/events").press("enter").see(queue.Vhost+"/events", "0/1").seeNo("Offsets").
		press("o").see("Plan for Kafka", "Needs a decision", "prod/amq.default").press("esc").
		press("enter").see(queue.Name, "bound", queue.Vhost+"."+queue.Name).
		press("a").see("Actions for "+queue.Name, "kafka cut").see("kafka rollback").seeNo("kafka retire").
		press("enter").see("is not bridged")
}
