package actions

import (
	"context"
	"slices"
	"strconv"

	"github.com/warren/warren/ops/internal/subject/kafka"
	"github.com/warren/warren/ops/plan"
)

// OnKafkaMove is an exchange on its way to Kafka.
const OnKafkaMove Subject = "kafka move"

func kafkaActions() []Action {
	exchange := Param{Name: "exchange", Kind: Text, Positional: true, Required: true, Help: "the exchange"}
	return []Action{
		kafkaAction(kafka.PlanApply, Action{
			Name: "kafka apply", Summary: "Create the topics", Params: []Param{kafkaExchanges, kafkaAnyVhost},
			Help:    "Topics that exist are left alone, and reported if their settings differ from the plan's.",
			Example: "  warren kafka apply --map kafka.toml --brokers kafka1:9092",
		}),
		kafkaAction(kafka.PlanBridge, Action{
			Name: "kafka bridge", Summary: "Copy an exchange's traffic to its topics",
			Help: "A bounded tap queue gets a copy of each message, which leaves the tap only when Kafka has it. The tap never fails\n" +
				"a publisher: when full it drops its oldest message, and that gap is recorded. The bridge runs until it is stopped\n" +
				"or the move ends, and repeating the command carries on.",
			Example: "  warren kafka bridge orders --brokers kafka1:9092 --yes",
			Params: []Param{
				kafkaExchanges, kafkaAnyVhost,
				{Name: "once", Kind: Bool, Help: "copy what the tap holds now, then end"},
				{Name: "tap-messages", Kind: Int, Default: strconv.Itoa(kafka.DefaultTapMessages), Help: "the most messages that a new tap holds"},
				{Name: "tap-mib", Kind: Int, Default: strconv.Itoa(kafka.DefaultTapBytes >> 20), Help: "the most MiB that a new tap holds"},
			},
		}),
		kafkaAction(kafka.PlanVerify, Action{
			Name: "kafka verify", Summary: "Send a marked message and show where it arrives",
			Help: "For an exchange too quiet to show that its bridge works. Real consumers get the message.",
			Params: []Param{
				exchange, kafkaVhost,
				{Name: "key", Kind: Text, Shape: "KEY", Help: "its routing key (default: one that a binding matches)"},
				{Name: "header", Kind: Text, Shape: "NAME=VALUE", Repeated: true, Help: "a header for it; repeat it"},
			},
		}),
		kafkaAction(kafka.PlanCut, Action{
			Name: "kafka cut", Summary: "Switch a queue's consumers to its consumer group",
			Help: "Commits the group's starting offsets, then unbinds the queue from every bridged exchange, so that the two overlap\n" +
				"and leave no gap. It then waits for the old consumers to empty the queue, and exits 3 if they have not.",
			Example: "  warren kafka cut billing\n  warren kafka cut --exchange orders --move-backlog",
			Params: []Param{
				{Name: "queue", Kind: Queue, Positional: true, Help: "the queue"},
				{Name: "exchange", Kind: Text, Shape: "EXCHANGE", Help: "cut only from this exchange; with no queue, cut all of its queues"}, kafkaVhost,
				{Name: "move-backlog", Kind: Bool, Help: "move the queue's messages to a topic that only its group reads"},
				{Name: "wait", Kind: Duration, Default: "1m", Help: "how long to wait for the old consumers"},
			},
		}),
		kafkaAction(kafka.PlanRetire, Action{
			Name: "kafka retire", Summary: "Delete an exchange and its queues once drained and idle",
			Help:   "The first run that finds them so starts the retention period and exits 3. Their definitions are saved on the cluster.",
			Params: []Param{exchange, kafkaVhost, {Name: "retention", Kind: Duration, Default: "24h", Help: "how long they must stay empty and unused"}},
		}),
		kafkaAction(kafka.PlanRollback, Action{
			Name: "kafka rollback", Summary: "Undo an exchange's move, or one queue's cut",
			Help: "Restores what was retired, binds the queues again, carries back what their groups have not consumed, and removes the tap.",
			Params: []Param{
				exchange, kafkaVhost, {Name: "queue", Kind: Queue, Help: "undo only this queue's cut, and keep the bridge"},
				{Name: "leave-unconsumed", Kind: Bool, Help: "leave in Kafka what the groups have not consumed"},
			},
		}),
	}
}

var (
	kafkaExchanges = Param{Name: "exchange", Kind: Text, Positional: true, Repeated: true, Help: "the exchanges (default: all that are in use)"}
	kafkaVhost     = Param{Name: "vhost", Short: "p", Kind: Vhost, Default: "/", Help: "the vhost"}
	kafkaAnyVhost  = Param{Name: "vhost", Short: "p", Kind: Vhost, Help: "the vhost (default: / for a named exchange, else all)"}
)

// KafkaParams say where Kafka and the map file are. Every kafka action takes them.
func KafkaParams() []Param {
	return []Param{
		{Name: "map", Kind: Text, Shape: "FILE", Help: "the map file from warren kafka plan --write-map"},
		{Name: "brokers", Kind: Text, Shape: "HOST:PORT", Repeated: true, Help: "Kafka's brokers (or WARREN_KAFKA_BROKERS; default: those that the move began with)"},
		{Name: "kafka-tls", Kind: Bool, Help: "reach Kafka over TLS"},
		{Name: "kafka-ca", Kind: Text, Shape: "FILE", Help: "trust the CA in this PEM file for Kafka; implies TLS"},
		{Name: "kafka-cert", Kind: Text, Shape: "FILE", Help: "client certificate for Kafka, a PEM file"},
		{Name: "kafka-key", Kind: Text, Shape: "FILE", Help: "that certificate's key, a PEM file"},
		{Name: "kafka-sasl", Kind: Text, Shape: "MECHANISM", Help: "log in to Kafka with plain, scram-sha-256 or scram-sha-512"},
		{Name: "kafka-user", Kind: Text, Shape: "NAME", Help: "the Kafka user"},
		{Name: "kafka-password-file", Kind: Text, Shape: "FILE", Help: "a file with that user's password (or WARREN_KAFKA_PASSWORD)"},
	}
}

// KafkaStatusAction checks the arguments of Session.KafkaStatus. It changes nothing, so it is not in the catalogue.
func KafkaStatusAction() Action {
	return Action{Name: "kafka status", Params: slices.Concat([]Param{kafkaExchanges, kafkaAnyVhost}, KafkaParams())}
}

func kafkaAction(planner func(plan.Observation, kafka.Request) (plan.Plan, error), a Action) Action {
	a.Subjects, a.Params = []Subject{OnKafkaMove}, append(a.Params, KafkaParams()...)
	a.observe = func(ctx context.Context, s *Session, args Args) (plan.Observation, error) {
		return s.observeKafka(ctx, args)
	}
	a.plan = func(o plan.Observation, args Args) (plan.Plan, error) {
		request, err := kafkaRequest(o.KafkaSetup, args)
		if err != nil {
			return plan.Plan{}, err
		}
		return planner(o, request)
	}
	return a
}

func init() { register(kafkaActions()) }
