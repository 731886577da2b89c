package kafka

import (
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/resource"
)

func init() {
	catalogue.Family("kafka", "Leave for Kafka, one exchange at a time",
		"The order is plan, apply, bridge, cut (each queue), retire. status names the next step, and rollback undoes any.")
	catalogue.Report[layoutRequest](command.Spec{
		Name: "kafka plan", Summary: "Work out topics, consumer groups and the order of the move",
		Help:    "Reads the live cluster, or a definitions FILE, and changes nothing. --markdown adds a Mermaid graph.",
		Example: "  warren kafka plan --write-map kafka.toml\n  warren kafka plan definitions.json --markdown > plan.md",
		Offline: func(args command.Args) bool { return args.Text("file") != "" },
	})
	catalogue.Report[statusRequest](command.Spec{
		Name: "kafka status", Summary: "Show both sides of each move, and its next step",
		Help: "Exits 3 if a move has a problem, such as a gap or a tap that no bridge empties, " +
			"and 1 if Kafka does not answer.",
		Likely: func(s *cluster.Snapshot, _ resource.Ref) bool { return len(moveRecords.Keys(s)) > 0 },
	})
	catalogue.Action[applyRequest](onExchange(command.Spec{
		Name: "kafka apply", Summary: "Create the topics",
		Help:    "Topics that exist are left alone, and reported if their settings differ from the plan's.",
		Example: "  warren kafka apply --map kafka.toml --brokers kafka1:9092",
	}))
	catalogue.Action[bridgeRequest](onExchange(command.Spec{
		Name: "kafka bridge", Summary: "Copy an exchange's traffic to its topics",
		Help: "A bounded tap queue gets a copy of each message, which leaves the tap only when Kafka has it. " +
			"The tap never fails a publisher: when full it drops its oldest message, and that gap is recorded. " +
			"The bridge runs until it is stopped or the move ends, and repeating the command carries on.",
		Example: "  warren kafka bridge orders --brokers kafka1:9092 --yes",
	}))
	catalogue.Action[verifyRequest](onExchange(command.Spec{
		Name: "kafka verify", Summary: "Send a marked message and show where it arrives",
		Help: "For an exchange too quiet to show that its bridge works. Real consumers get the message.",
	}))
	catalogue.Action[cutRequest](onExchange(command.Spec{
		Name: "kafka cut", Summary: "Switch a queue's consumers to its consumer group",
		Help: "Commits the group's starting offsets, then unbinds the queue from every bridged exchange, so that the two " +
			"overlap and leave no gap. It then waits for the old consumers to empty the queue, and exits 3 if they have not.",
		Example: "  warren kafka cut billing\n  warren kafka cut --exchange orders --move-backlog",
		OneOf:   []string{"queue", "exchange"},
	}))
	catalogue.Action[retireRequest](onExchange(command.Spec{
		Name: "kafka retire", Summary: "Delete an exchange and its queues once drained and idle",
		Help: "The first run that finds them so starts the retention period and exits 3. " +
			"Their definitions are saved on the cluster.",
		Drastic: true,
	}))
	catalogue.Action[rollbackRequest](onExchange(command.Spec{
		Name: "kafka rollback", Summary: "Undo an exchange's move, or one queue's cut",
		Help: "Restores what was retired, binds the queues again, carries back what their groups have not consumed, " +
			"and removes the tap.",
	}))
	catalogue.Condition(bridgeRunningID, "a bridge copies {exchange} to Kafka",
		moveCondition{id: bridgeRunningID, judge: judgeBridge})
	catalogue.Condition(clientsGoneID, "{exchange} has no publishers and its queues no consumers",
		moveCondition{id: clientsGoneID, judge: judgeClients})
}

// onExchange offers an action for a selected exchange.
func onExchange(spec command.Spec) command.Spec {
	spec.Takes = []resource.Kind{resource.Exchange}
	return spec
}
