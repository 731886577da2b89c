package runbook

import (
	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/kafka"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func kafkaConditions() []condition {
	params := []actions.Param{
		{Name: "exchange", Kind: actions.Text, Required: true, Help: "the exchange"},
		{Name: "vhost", Kind: actions.Vhost, Default: "/", Help: "its vhost"},
	}
	want := func(args actions.Args) cluster.Want { return kafka.Want(args.Text("vhost")) }
	broken := func(id string, err error) []plan.Check {
		return []plan.Check{{ID: id, Verdict: plan.Block, Final: true, Summary: text.Error(err)}}
	}
	return []condition{{
		Name: "kafka-bridge-running", Summary: "a bridge copies {exchange} to Kafka", Params: params, want: want,
		judge: func(s *cluster.Snapshot, args actions.Args) []plan.Check {
			running, err := kafka.BridgeRunning(s, args.Text("vhost"), args.Text("exchange"))
			if err != nil {
				return broken("kafka-bridge-running", err)
			}
			return holds("kafka-bridge-running", running, "A bridge is running", "No bridge is running")
		},
	}, {
		Name: "kafka-clients-gone", Summary: "{exchange} has no publishers and its queues no consumers", Params: params, want: want,
		judge: func(s *cluster.Snapshot, args actions.Args) []plan.Check {
			remaining, err := kafka.RemainingClients(s, args.Text("vhost"), args.Text("exchange"))
			if err != nil {
				return broken("kafka-clients-gone", err)
			}
			return holds("kafka-clients-gone", len(remaining) == 0, "No client is left on RabbitMQ", "Clients remain on RabbitMQ", remaining...)
		},
	}}
}
