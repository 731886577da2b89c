package tui

import (
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

// sampleWithStuckConsumer has a hung client on orders, and a working one on orders.retry, into
// which orders dead-letters.
func sampleWithStuckConsumer() *cluster.Snapshot {
	s := sampleCluster()
	minute := func(start, perSecond int64) (trend cluster.Trend) {
		for second := int64(0); second <= 60; second += 5 {
			trend = append(trend, cluster.Sample{At: threeAM.UnixMilli() + (second-60)*1000, Value: start + perSecond*second})
		}
		return trend
	}
	for _, part := range []cluster.Part{
		cluster.PartConsumers, cluster.PartChannels, cluster.PartExchanges, cluster.PartBindings,
	} {
		s.Readings[part] = s.Readings[cluster.PartQueues]
	}
	consume := func(queue, name, host string, unacked, rate int64) *cluster.Queue {
		q, _ := s.Queue(cluster.QueueID{Vhost: "prod", Name: queue})
		q.Unacked, q.Messages = cluster.Known(unacked), cluster.Known(q.Ready.Value+unacked)
		connection := host + ":51234 -> 10.0.1.1:5672"
		history := &cluster.History{
			Ready: minute(q.Ready.Value, 0), Unacked: minute(unacked, 0), Delivered: minute(100+unacked, rate),
			Acked: minute(100, rate),
		}
		consumer := cluster.Consumer{
			Queue: q.QueueID, Channel: connection + " (1)", Connection: connection, User: "shop", Node: q.Leader,
			Prefetch: cluster.Known[int64](10), AckRequired: true, Active: true,
		}
		s.Consumers = append(s.Consumers, consumer)
		s.Channels = append(s.Channels,
			cluster.Channel{Name: consumer.Channel, Connection: connection, Vhost: "prod", Unacked: q.Unacked, History: history})
		s.Connections = append(s.Connections, cluster.Connection{
			Name: connection, Vhost: "prod", User: "shop", Node: q.Leader, State: "running", PeerHost: host, ClientName: name,
			Library: "pika 1.3",
		})
		s.Details = append(s.Details, cluster.QueueDetail{
			QueueID: q.QueueID, Messages: q.Messages, Ready: q.Ready, Unacked: q.Unacked, ConsumerCount: cluster.Known[int64](1),
			Consumers: []cluster.Consumer{consumer}, History: history,
		})
		return q
	}
	consume("orders", "packer", "10.0.0.7", 10, 0).Arguments = cluster.Table{
		"x-delivery-limit": 5, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders.retry",
	}
	consume("orders.retry", "retrier", "10.0.0.8", 2, 40)
	return s
}

func TestTheOverviewLeadsToTheCauseAndTheCulprit(t *testing.T) {
	s := play(t, sampleWithStuckConsumer()).
		see("stuck consumer", "WARNING prod/orders: the only consumer is stuck", "packer; 12,408 ready", "x close")
	s.seeNo("healthy").seeNo("retrier")
	s.press("enter").see("stuck consumer", "CAUSE The only consumer is stuck", "10 messages with a prefetch of 10",
		"Culprit packer · 10.0.0.7:51234")
	s.press("x").see("Close the connection of packer", "10 unacknowledged messages go back", "prod/orders",
		"delivery limit")
	s.press("G").see("Same as: warren close-connection", "This is a recording").seeNo("y run")
	s.press("esc", "esc", "x").see("Close the connection of packer")
}

func TestAHealthyQueueHasNoCauseAndNothingToClose(t *testing.T) {
	s := play(t, sampleWithStuckConsumer()).command("queue orders.retry").see("No cause found").seeNo("x close")
	s.command("queue legacy").see("Cannot tell", "recording")
}

func TestTheClientsOfAQueueAndOfANode(t *testing.T) {
	s := play(t, sampleWithStuckConsumer()).command("queue orders").press("c")
	s.see("Clients of prod/orders", "STATE NAME HOST USER LIBRARY PREFETCH UNACKED ACKS",
		"stuck packer 10.0.0.7 shop pika 1.3 10 10 0").seeNo("retrier")
	s.press("3", "j", "c").see("Clients of rabbit@mq2", "working retrier", "10 2 40/s").seeNo("packer")
	s.press("x").see("Close the connection of retrier", "2 unacknowledged messages go back")
	s.press("esc", "a").choose("close-connection").see("Close the connection of retrier")
	s.press("esc", "esc", "j", "c").see("Clients of rabbit@mq3", "There are no clients").seeNo("x close")
}

func TestPurgeAndDeleteOfferToMoveAsideAndAskForTheName(t *testing.T) {
	for _, action := range []string{"purge", "delete-queue"} {
		s := play(t, sampleWithStuckConsumer()).resize(120, 40).command("queue orders").press("a").choose(action).
			see("This destroys 12,4", "r move aside")
		s.press("r").see("keeping its messages in warren.aside.orders", "--aside warren.aside.orders").press("esc").
			see("This destroys")

		// A recording runs nothing, so the dialog is told that it may, and where to.
		d, ran := s.dialog().(*planDialog), ""
		d.recorded, d.run = false, func(p plan.Plan) { ran = p.Action }
		s.press("y").see("Type orders to run").typeText("order").press("enter").see("That is not the name")
		if ran != "" {
			t.Fatalf("%s ran on a wrong name", ran)
		}
		if s.typeText("s").press("enter"); ran != action {
			t.Errorf("%q ran, want %s", ran, action)
		}
	}
}

func TestReplayTakesALimitFromItsForm(t *testing.T) {
	s := play(t, sampleWithStuckConsumer()).resize(120, 40).command("queue orders.retry").press("a").choose("replay")
	s.see("Replay the dead letters of prod/orders.retry", "takes the dead letters of orders", "each of 310 messages")
	s.press("e", "down", "down", "down").see("> limit").typeText("25").press("enter").
		see("--limit 25", "up to 25 messages")
	s.press("esc").command("queue events").press("a").see("replay ✕ it is a stream", "purge ✕ a stream cannot be purged")
}

func TestTheOverviewSaysWhatToDoAboutALostMajority(t *testing.T) {
	snapshot := sampleWithNodeDown()
	snapshot.Nodes[1] = cluster.Node{Name: "rabbit@mq2"}
	s := play(t, snapshot).see("no majority")
	for range 3 {
		if !s.shows("w what to do") {
			s.press("j")
		}
	}
	s.press("w").see("1 queue without a majority", "Any 1 of rabbit@mq2 and rabbit@mq3 must return", "never runs",
		"rabbitmqctl -n rabbit@mq1 eval", "Can lose")
}

func TestGoldenFirstAid(t *testing.T) {
	snapshot := sampleWithStuckConsumer()
	s := play(t, snapshot).see("stuck consumer").command("why orders").see("CAUSE", "x close its").golden("why")
	s.press("1").command("clients").see("retrier").golden("clients")

	snapshot = sampleWithStuckConsumer()
	snapshot.Nodes[1], snapshot.Nodes[2] = cluster.Node{Name: "rabbit@mq2"}, cluster.Node{Name: "rabbit@mq3"}
	snapshot.Nodes[0].DiskAlarm, snapshot.Connections[0].State = true, "blocked"
	snapshot.Details[0].Bytes = cluster.Known[int64](3 << 30)
	play(t, snapshot).command("why --cluster").see("without a majority").golden("advice")
}
