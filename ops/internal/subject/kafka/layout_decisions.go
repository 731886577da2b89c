package kafka

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Decision is something that people must settle, with what warren proposes.
type Decision struct {
	// Kind is the feature of RabbitMQ for which Kafka has no direct equal.
	Kind  string `json:"kind"`
	Vhost string `json:"vhost"`
	// Subject is the exchange or queue that has the feature.
	Subject  string `json:"subject"`
	Proposal string `json:"proposal"`
	// Topic is the extra topic that the proposal needs, if any.
	Topic string `json:"topic,omitempty"`

	exchanges []*Exchange // that cannot move until it is settled
}

func (l *layoutBuilder) propose(d Decision) {
	l.Decisions = append(l.Decisions, d)
	for _, x := range d.exchanges {
		x.Decisions = append(x.Decisions, d.Kind)
	}
}

func (l *layoutBuilder) extraTopic(vhost, owner, suffix, purpose string) string {
	name := l.topicNames.orMake("", vhost, owner, suffix)
	l.Topics = append(l.Topics, Topic{Name: name, Partitions: 1, Purpose: purpose + " of " + label(vhost, owner)})
	return name
}

func (l *layoutBuilder) proposeForExchange(x *Exchange) {
	add := func(kind, topic, format string, args ...any) {
		l.propose(Decision{kind, x.Vhost, typedName(x.Name), fmt.Sprintf(format, args...), topic, []*Exchange{x}})
	}
	published := x.table.PublishIn.Total.Value
	where := cmp.Or(x.Routes.Other, "the topics of the exchanges that feed it")
	switch {
	case x.Name == "" && (len(x.Topics) > 0 || published > 0):
		add("default-exchange", "", "Publishers address queues by name, which no tap can copy. Each queue that no other "+
			"exchange feeds gets a topic (%s); list any other under keys in the map file. Cut the queue, run its consumers on "+
			"both brokers, then switch its publishers. For replies, give each service one reply topic and match on the "+
			"correlation id.", cmp.Or(text.List(x.Topics, 3), "there is none"))
	case len(x.Topics) == 0 && len(x.Bindings) == 0 && published > 0 && x.Name != "":
		add("unrouted", "", "%s came in, and no binding leads to a queue. Stop its publishers, or give it a topic in the "+
			"map file if consumers come and go.", text.Count(published, "message"))
	case len(x.Topics)+len(x.Bindings) == 0:
		return
	case systemExchange(x.Name):
		add("broker-events", "", "RabbitMQ itself publishes here. Bridge it to %s for as long as RabbitMQ runs, and drop "+
			"its consumers afterwards.", where)
	case x.table.RoutesAs == cluster.HeadersExchange:
		add("headers-exchange", "", "Kafka does not route by header. Publish to %s with the same headers; each group reads "+
			"all of it and keeps what its filter accepts.", where)
	case x.table.RoutesAs == "":
		add("plugin-exchange", "", "A plugin routes for the type %s, and a tap would take messages from its queues, so it "+
			"cannot be bridged. Publish to %s keyed by the routing key, and let the consumers of its queues share one group: "+
			"partitions then spread the load.", x.Type, where)
	}
	if x.Type == cluster.DelayedExchange {
		topic := l.extraTopic(x.Vhost, x.Name, "retry", "delayed messages")
		add("delayed-exchange", topic, "Kafka has no delay. Publish to %s with the time that is due; a relay holds each "+
			"until then and writes it to its topic. Messages with different delays need a retry topic each, or they wait "+
			"behind one another. The bridge copies a message when its delay ends.", topic)
	}
	if x.table.Alternate != "" {
		add("alternate-exchange", "", "What no binding matches goes to %s. In Kafka it stays in this exchange's topics "+
			"(%s), and the groups of %[1]s's queues read it there, filtering out what a binding matches. The two exchanges "+
			"move together.", x.table.Alternate, where)
	}
	if x.tangled {
		add("tangled-bindings", "", "More than %d wildcard paths lead into one exchange from here, so the groups behind it "+
			"are given whole topics and would get extra messages. List the keys in use in the map file, or simplify the "+
			"bindings.", maxPaths)
	}
}

func (l *layoutBuilder) proposeForQueue(g *Group) {
	if len(g.sources) == 0 {
		return
	}
	add := func(kind, topic, format string, args ...any) {
		l.propose(Decision{kind, g.Vhost, g.Queue, fmt.Sprintf(format, args...), topic, g.sources})
	}
	if g.queue.Arguments.Int("x-max-priority").Value > 0 {
		topic := l.extraTopic(g.Vhost, g.Queue, "priority", "urgent messages")
		add("priorities", topic, "Kafka has no priorities: messages come in the order published. Publish urgent ones to %s, "+
			"and give that topic consumers of its own.", topic)
	}
	ttl := text.Duration(time.Duration(g.settings.MessageTTL.Value) * time.Millisecond)
	onward := typedName(g.settings.DeadLetterExchange.Value)
	switch {
	case g.settings.DeadLetterExchange.Known && g.settings.MessageTTL.Known:
		topic := l.extraTopic(g.Vhost, g.Queue, "retry-"+ttl, "retries")
		add("retry", topic, "Messages wait %s and then go to %s. Write them to the retry topic %s; its consumer waits until "+
			"each is %[1]s old and writes it to the topics of %[2]s. A retried message comes after later ones of its key.",
			ttl, onward, topic)
	case g.settings.DeadLetterExchange.Known:
		topic := l.extraTopic(g.Vhost, g.Queue, "dead-letter", "dead letters")
		add("dead-letters", topic, "Rejected messages go to %s. Kafka has no reject: the consumer writes them to the "+
			"dead-letter topic %s and commits past them.", onward, topic)
	case g.settings.MessageTTL.Known:
		add("expiry", "", "Messages expire after %s. Kafka keeps them: the consumer skips records older than that.", ttl)
	}
}

func (x *Exchange) judge() {
	x.Decisions = slice.Distinct(x.Decisions)
	x.Accepted = x.choice.Accept != nil && *x.choice.Accept
	switch {
	case len(x.Decisions) > 0 && !x.Accepted:
		x.Verdict = NeedsDecision
	case len(x.Topics) > 0 || x.table.Internal && len(x.Bindings) > 0:
		x.Verdict = Mapped
	default:
		x.Verdict = Unused
		x.Deletable = x.Published.Known && x.table.PublishIn.Total.Value == 0 && !builtIn(x.Name) && !x.deadLetters
	}
	x.Ordering = x.ordering()
}

// ordering says what consumers can no longer rely on.
func (x *Exchange) ordering() (changes []string) {
	if x.Name != "" && slices.ContainsFunc(x.readers, func(g *Group) bool { return len(g.Topics) > 1 }) {
		changes = append(changes, "A queue kept one order for all its keys and exchanges; "+
			"a group that reads several topics has no order between them.")
	}
	switch {
	case len(x.Topics) == 0:
	case x.Routes.PartitionBy != "":
		changes = append(changes,
			fmt.Sprintf("Order holds only between messages with the same %q header.", x.Routes.PartitionBy))
	case x.Partitions > 1:
		changes = append(changes, "Order holds for each routing key, so one key's messages go to one partition "+
			"and one consumer; set partition_by in the map file to spread them.")
	}
	return changes
}
