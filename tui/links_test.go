package tui

import (
	"testing"

	"github.com/warren/warren/ops/cluster"
)

func withLinksAndReaders() *cluster.Snapshot {
	s := sampleCluster()
	for _, part := range []cluster.Part{cluster.PartShovelLinks, cluster.PartStreams} {
		s.Readings[part] = s.Readings[cluster.PartQueues]
	}
	s.ShovelLinks = []cluster.Link{{
		Kind: cluster.ShovelLink, Vhost: "prod", Name: "to-eu", State: "terminated", Down: true, Defined: true,
		Reason: "heartbeat timeout", ReconnectDelay: cluster.Known[int64](0), AckMode: "on-confirm",
		Source:      cluster.LinkEnd{Local: true, Vhost: "prod", Queue: "orders"},
		Destination: cluster.LinkEnd{URIs: []string{"amqp://app:hunter2@eu/prod"}, Vhost: "prod", Queue: "orders"},
	}}
	s.Streams = []cluster.StreamState{{
		QueueID: cluster.QueueID{Vhost: "prod", Name: "events"},
		Readers: []cluster.StreamReader{
			{Name: "billing", Lag: cluster.Known[int64](4000), Rate: cluster.Known(0.0), Lagging: true},
		},
	}}
	return s
}

func TestAShovelsRiskLeadsToItsDetailsItsQueueAndItsRestart(t *testing.T) {
	s := play(t, withLinksAndReaders()).see("Shovel prod/to-eu is down: heartbeat timeout", "12,408 messages wait")
	s.press("r").see("Restart the shovel prod/to-eu", "no message is on its way").press("esc")
	s.press("enter").see("terminated", "amqp://app:***@eu/prod").seeNo("hunter2")
	s.press("f").see("Members", "12,408")
}

func TestAStreamLeadsToItsReaders(t *testing.T) {
	s := play(t, withLinksAndReaders()).command("streams").see("events", "7D", "4,000")
	s.press("enter").see("READER", "billing", "stalled")
}
