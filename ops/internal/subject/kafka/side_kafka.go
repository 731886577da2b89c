package kafka

import (
	"errors"
	"fmt"
	"strings"

	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/kafkaclient"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// kafkaSide is Kafka as the planners see it.
type kafkaSide struct {
	plan.KafkaState
	access config.Kafka
	// unread says why the state is empty.
	unread error
}

// newKafkaSide falls back on the brokers that a move recorded, but not with a login:
// a password is never sent to an address that came from the cluster.
func newKafkaSide(state *plan.KafkaState, access config.Kafka, moves []*move) *kafkaSide {
	for _, m := range moves {
		if len(access.Brokers) == 0 && access.SASL+access.User == "" {
			access.Brokers, access.TLS = m.Brokers, access.TLS || m.TLS
		}
	}
	k := &kafkaSide{access: access}
	switch {
	case len(access.Brokers) == 0:
		k.unread = kafkaclient.ErrNoBrokers
	case state == nil:
		k.unread = fmt.Errorf("the Kafka broker at %s was not read", k)
	case state.Error != "":
		k.unread = errors.New(state.Error)
	default:
		k.KafkaState = *state
	}
	return k
}

func (k *kafkaSide) String() string { return strings.Join(k.access.Brokers, ",") }

// require fails unless Kafka was read, and blocks if it is not the one that a move began with.
func (k *kafkaSide) require(p *plan.Plan, moves ...*move) error {
	for _, m := range moves {
		if k.unread == nil && m.KafkaID != "" && m.KafkaID != k.ClusterID {
			p.Refuse("kafka-identity", "give the brokers that the move began with: "+text.List(m.Brokers, 3),
				"%s is moving to the Kafka cluster %s, but %s is cluster %s", m.label(), m.KafkaID, k, k.ClusterID)
		}
	}
	return k.unread
}

func (k *kafkaSide) missing(topics []string) []string {
	return filtered(topics, func(name string) bool { return k.Topics[name].End == nil })
}

func (k *kafkaSide) checkTopics(p *plan.Plan, topics []string) {
	missing := asObjects(sortedSet(k.missing(topics)))
	if !p.Flag(plan.Check{
		ID: "kafka-topic-missing", Verdict: plan.Block, Final: true,
		Summary: some(missing, "topic", "is", "are") + " missing from Kafka",
		Remedy:  "create topics with `warren kafka apply`, giving it the same map file",
	}, missing) {
		p.Pass("kafka-topic-missing", "Every topic exists in Kafka at %s", k)
	}
}

const cleanupPolicy = "cleanup.policy"

func (k *kafkaSide) compacted(topic string) bool {
	return strings.Contains(k.Topics[topic].Config[cleanupPolicy], "compact")
}

// members words a group's size.
func (k *kafkaSide) members(group string) string {
	return fmt.Sprintf("group %s has %s", group, text.Count(k.Groups[group].Members, "member"))
}

func (k *kafkaSide) createTopic(topic Topic, settings TopicSettings) plan.Step {
	return newStep(createTopic{k.access, topic.Name, topic.Partitions, settings}, "Create topic %s", topic.Name)
}
