package kafka

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// DecisionKind is a feature of RabbitMQ for which Kafka has no direct equal.
type DecisionKind string

// The kinds of decision.
const (
	HeadersRouting  DecisionKind = "headers-exchange"
	DefaultRouting  DecisionKind = "default-exchange"
	Alternate       DecisionKind = "alternate-exchange"
	DelayedDelivery DecisionKind = "delayed-exchange"
	PluginRouting   DecisionKind = "plugin-exchange"
	BrokerEvents    DecisionKind = "broker-events"
	Unrouted        DecisionKind = "unrouted"
	Tangled         DecisionKind = "tangled-bindings"
	Priorities      DecisionKind = "priorities"
	Retry           DecisionKind = "retry"
	DeadLetters     DecisionKind = "dead-letters"
	Expiry          DecisionKind = "expiry"
)

// Decision is something that people must settle, with what warren proposes.
type Decision struct {
	Kind  DecisionKind `json:"kind"`
	Vhost string       `json:"vhost"`
	// Subject is the exchange or queue that has the feature.
	Subject  string `json:"subject"`
	Proposal string `json:"proposal"`
	// Topic is the extra topic that the proposal needs, if any.
	Topic string `json:"topic,omitempty"`

	exchanges []int // that cannot move until it is settled
}

func (l *layoutBuilder) propose() {
	for i := range l.Exchanges {
		l.proposeForExchange(i)
	}
	for i := range l.Groups {
		l.proposeForQueue(i)
	}
	for _, d := range l.Decisions {
		for _, i := range d.exchanges {
			if x := &l.Exchanges[i]; !slices.Contains(x.Decisions, d.Kind) {
				x.Decisions = append(x.Decisions, d.Kind)
			}
		}
	}
}

func (l *layoutBuilder) extraTopic(vhost, owner, suffix, purpose string) string {
	name := l.topicNames.make(vhost, owner, suffix)
	l.Topics = append(l.Topics, Topic{Name: name, Partitions: 1, Purpose: purpose + " of " + label(vhost, owner)})
	return name
}

func (l *layoutBuilder) proposeForExchange(index int) {
	x := &l.Exchanges[index]
	add := func(kind DecisionKind, topic, format string, args ...any) {
		l.Decisions = append(l.Decisions,
			Decision{kind, x.Vhost, typedName(x.Name), fmt.Sprintf(format, args...), topic, []int{index}})
	}
	published := x.table.PublishIn.Total.Value
	where := cmp.Or(x.Routes.Other, "the topics of the exchanges that feed it")
	switch {
	case x.Name == "" && (len(x.Topics) > 0 || published > 0):
		add(DefaultRouting, "", "Publishers address queues by name, which no tap can copy. Each queue that no other "+
			"exchange feeds gets a topic (%s); list any other under keys in the map file. Cut the queue, run its consumers "+
			"on both brokers, then switch its publishers. For replies, give each service one reply topic and match on the "+
			"correlation id.", cmp.Or(text.List(x.Topics, 3), "there is none"))
	case len(x.Topics) == 0 && len(x.Bindings) == 0 && published > 0 && x.Name != "":
		add(Unrouted, "", "%s came in, and no binding leads to a queue. Stop its publishers, or give it a topic in the "+
			"map file if consumers come and go.", text.Count(published, "message"))
	case len(x.Topics)+len(x.Bindings) == 0:
		return
	case systemExchange(x.Name):
		add(BrokerEvents, "", "RabbitMQ itself publishes here. Bridge it to %s for as long as RabbitMQ runs, and drop "+
			"its consumers afterwards.", where)
	case x.table.RoutesAs == cluster.HeadersExchange:
		add(HeadersRouting, "", "Kafka does not route by header. Publish to %s with the same headers; each group reads "+
			"all of it and keeps what its filter accepts.", where)
	case x.table.RoutesAs == "":
		add(PluginRouting, "", "A plugin routes for the type %s, and a tap would take messages from its queues, so it "+
			"cannot be bridged. Publish to %s keyed by the routing key, and let the consumers of its queues share one "+
			"group: partitions then spread the load.", x.Type, where)
	}
	if x.Type == cluster.DelayedExchange {
		topic := l.extraTopic(x.Vhost, x.Name, "retry", "delayed messages")
		add(DelayedDelivery, topic, "Kafka has no delay. Publish to %s with the time that is due; a relay holds each "+
			"until then and writes it to its topic. Messages with different delays need a retry topic each, or they wait "+
			"behind one another. The bridge copies a message when its delay ends.", topic)
	}
	if x.table.Alternate != "" {
		add(Alternate, "", "What no binding matches goes to %s. In Kafka it stays in this exchange's topics (%s), and "+
			"the groups of %[1]s's queues read it there, filtering out what a binding matches. The two exchanges move "+
			"together.", x.table.Alternate, where)
	}
	if slices.Contains(x.Decisions, Tangled) {
		add(Tangled, "", "More than %d wildcard paths lead into one exchange from here, so the groups behind it are "+
			"given whole topics and would get extra messages. List the keys in use in the map file, or simplify the "+
			"bindings.", maxPaths)
	}
}

func (l *layoutBuilder) proposeForQueue(index int) {
	g, settings := &l.Groups[index], l.settings[index]
	if len(g.sources) == 0 {
		return
	}
	add := func(kind DecisionKind, topic, format string, args ...any) {
		l.Decisions = append(l.Decisions, Decision{kind, g.Vhost, g.Queue, fmt.Sprintf(format, args...), topic, g.sources})
	}
	if l.original.Queues[index].Arguments.Int("x-max-priority").Value > 0 {
		topic := l.extraTopic(g.Vhost, g.Queue, "priority", "urgent messages")
		add(Priorities, topic, "Kafka has no priorities: messages come in the order published. Publish urgent ones to "+
			"%s, and give that topic consumers of its own.", topic)
	}
	ttl := text.Duration(time.Duration(settings.MessageTTL.Value) * time.Millisecond)
	onward := typedName(settings.DeadLetterExchange.Value)
	switch {
	case settings.DeadLetterExchange.Known && settings.MessageTTL.Known:
		topic := l.extraTopic(g.Vhost, g.Queue, "retry-"+ttl, "retries")
		add(Retry, topic, "Messages wait %s and then go to %s. Write them to the retry topic %s; its consumer waits "+
			"until each is %[1]s old and writes it to the topics of %[2]s. A retried message comes after later ones of "+
			"its key.", ttl, onward, topic)
	case settings.DeadLetterExchange.Known:
		topic := l.extraTopic(g.Vhost, g.Queue, "dead-letter", "dead letters")
		add(DeadLetters, topic, "Rejected messages go to %s. Kafka has no reject: the consumer writes them to the "+
			"dead-letter topic %s and commits past them.", onward, topic)
	case settings.MessageTTL.Known:
		add(Expiry, "", "Messages expire after %s. Kafka keeps them: the consumer skips records older than that.", ttl)
	}
}
