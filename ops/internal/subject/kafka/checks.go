package kafka

import (
	"fmt"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// some starts a sentence about objects: "2 queues are".
func some(objects []plan.Object, noun, one, many string) string {
	return text.Count(len(objects), noun) + " " + text.Agree(len(objects), one, many)
}

// needKafka fails unless Kafka was read, and blocks if it is not the one that a move began with.
func (c *scene) needKafka(p *plan.Plan) error {
	k := c.o.Kafka
	switch {
	case len(c.Kafka.Brokers) == 0:
		return errNoBrokers
	case k == nil:
		return fmt.Errorf("the Kafka broker at %s was not read", c.brokers())
	case k.Error != "":
		return fmt.Errorf("%s", k.Error)
	}
	for _, u := range c.units {
		if u.KafkaID != "" && u.KafkaID != k.ClusterID {
			p.Refuse("kafka-identity", "give the brokers that the move began with: "+text.List(u.Brokers, 3),
				"%s is moving to the Kafka cluster %s, but %s is cluster %s", u.label(), u.KafkaID, c.brokers(), k.ClusterID)
		}
	}
	return nil
}

var errNoBrokers = plan.BadInput("no Kafka broker is set; give --brokers HOST:PORT, or set brokers in the context's kafka table")

func (c *scene) checkTopics(p *plan.Plan, topics []string) {
	var missing []plan.Object
	for _, name := range sortedSet(topics) {
		if _, exists := c.o.Kafka.Topics[name]; !exists {
			missing = append(missing, plan.Object{Name: name})
		}
	}
	if !p.Flag(plan.Check{
		ID: "kafka-topic-missing", Verdict: plan.Block, Final: true, Summary: some(missing, "topic", "is", "are") + " missing from Kafka",
		Remedy: "create topics with `warren kafka apply`, giving it the same map file",
	}, missing) {
		p.Pass("kafka-topic-missing", "Every topic exists in Kafka at %s", c.brokers())
	}
}

func (c *scene) checkDecided(p *plan.Plan, units []*unit) {
	var open []plan.Object
	for _, u := range units {
		for _, x := range u.members {
			if x.Verdict == NeedsDecision && !u.has(x.Name) {
				open = append(open, aboutExchange(x, text.List(mapped(x.Decisions, func(k DecisionKind) string { return string(k) }), 9)))
			}
		}
	}
	p.Flag(plan.Check{
		ID: "kafka-undecided", Verdict: plan.Block, Summary: some(open, "exchange", "needs", "need") + " a decision",
		Remedy: "read the proposals in `warren kafka plan`, then set accept = true in the map file",
	}, open)
}

func aboutExchange(x *Exchange, detail string) plan.Object {
	if x.Name == "" {
		return plan.Object{Vhost: x.Vhost, Name: DefaultExchange, Detail: detail}
	}
	return plan.Object{Vhost: x.Vhost, Name: x.Name, Detail: detail}
}

// checkParked judges the messages that Kafka would not take.
func (c *scene) checkParked(p *plan.Plan, u *unit, verdict plan.Verdict) {
	if parked, _ := c.depth(u.parking()); parked.Value > 0 || !parked.Known {
		p.Check(plan.Check{
			ID: "kafka-parked", Verdict: verdict, Summary: "Messages that Kafka would not take are parked, and no group has seen them",
			Objects: []plan.Object{plan.About(u.parking(), "%s", cluster.Amount(parked, "message"))},
			Remedy:  "raise the topic's max.message.bytes, then run " + u.command("bridge") + ", which tries them again",
		})
	}
}

func (c *scene) checkGap(p *plan.Plan, u *unit, verdict plan.Verdict) {
	if !c.hasGap(u) {
		return
	}
	check := plan.Check{
		ID: "kafka-gap", Verdict: verdict, Summary: "The tap of " + u.label() + " dropped messages, which never reached Kafka",
		Remedy: "have their publishers send them again; a queue that was not yet cut lost nothing",
	}
	for _, cut := range u.cuts {
		check.Objects = append(check.Objects, plan.About(cut.queue(), "cut %s", cut.At.Format(timeFormat)))
	}
	if !u.GapAt.IsZero() {
		check.Summary += " (first seen " + u.GapAt.Format(timeFormat) + ")"
	}
	p.Check(check)
}

const timeFormat = "2006-01-02 15:04:05 MST"
