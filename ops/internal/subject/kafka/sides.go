package kafka

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/kafkaclient"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type rabbitSide struct {
	*cluster.Snapshot
	now time.Time
	// layout has the topology as it would be without the moves, and router has it as it is.
	layout *Layout
	router *cluster.Router
}

func newRabbitSide(o plan.Observation, vhost string, choices *Map) (*rabbitSide, error) {
	s := o.Main().Snapshot
	for _, part := range append(topologyParts(), cluster.PartRecords) {
		if reading := s.Readings[part]; reading.Denied {
			return nil, fmt.Errorf("%s may not read the %s of %s; connect as a user with the administrator tag",
				s.User, part, s.Context)
		} else if !s.Has(part) {
			return nil, fmt.Errorf("the %s of %s could not be read (%s); try again when the cluster answers",
				part, s.Context, reading.Error)
		}
	}
	layout, err := newLayout(layoutInput{Snapshot: s, Live: true, Map: choices, Vhost: vhost})
	return &rabbitSide{Snapshot: s, now: o.Now, layout: layout, router: cluster.NewRouter(s)}, err
}

// moves joins the layout's exchanges with the records. Exchanges that began to move together stay together.
func (r *rabbitSide) moves(vhost, operator string) (moves []*move, _ error) {
	byEntry := map[[2]string]*move{}
	entry := func(x *Exchange) [2]string { return [2]string{x.Vhost, x.MovesWith} }
	for _, record := range r.layout.records {
		if vhost != "" && record.Vhost != vhost {
			continue
		}
		m := &move{moveRecord: record, recorded: true, rabbit: r}
		moves = append(moves, m)
		for _, name := range m.exchangeNames() {
			x := r.layout.exchange(m.Vhost, name)
			if x == nil {
				continue
			}
			if other := byEntry[entry(x)]; other != nil && other != m {
				return nil, plan.BadInput("%s and %s began to move apart and are now bound to each other; "+
					"remove that binding, and roll one back if it is needed", other.label(), m.label())
			}
			byEntry[entry(x)] = m
		}
	}
	for _, x := range r.layout.Exchanges {
		m := byEntry[entry(x)]
		if m == nil {
			m = &move{rabbit: r, moveRecord: &moveRecord{
				Version: recordVersion, Vhost: x.Vhost, Name: x.MovesWith, Exchanges: map[string]Routes{}, By: operator,
			}}
			byEntry[entry(x)], moves = m, append(moves, m)
		}
		if len(m.members) == 0 {
			m.wave = x.Wave
		}
		m.members, m.topics = append(m.members, x), append(m.topics, x.Topics...)
	}
	for _, m := range moves {
		m.groups, m.topics = groupsOf(m.members), slice.Distinct(m.topics, m.recordedTopics())
	}
	return moves, nil
}

// depth is a queue's messages, ready or not, and its consumers.
func (r *rabbitSide) depth(id cluster.QueueID) (messages, consumers cluster.Opt[int64]) {
	if d, ok := r.Detail(id); ok {
		return d.Messages, d.ConsumerCount
	}
	if !r.exists(id) {
		return none, none
	}
	return messages, consumers
}

var none = cluster.Known[int64](0)

func (r *rabbitSide) exists(id cluster.QueueID) bool {
	_, ok := r.Queue(id)
	return ok
}

func (r *rabbitSide) bindingsFrom(vhost, exchange string) []*cluster.Binding {
	if table, exists := r.router.Table(vhost, exchange); exists {
		return table.Bindings
	}
	return nil
}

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
	return slice.Filter(topics, func(name string) bool { return k.Topics[name].End == nil })
}

func (k *kafkaSide) checkTopics(p *plan.Plan, topics []string) {
	missing := plan.Named(slice.Distinct(k.missing(topics)))
	if !flag(p, refusal, "kafka-topic-missing", missing,
		text.CountVerb(len(missing), "topic", "is", "are")+" missing from Kafka",
		"create topics with `warren kafka apply`, giving it the same map file") {
		p.Pass("kafka-topic-missing", "Every topic exists in Kafka at %s", k)
	}
}

const cleanupPolicy = "cleanup.policy"

func (k *kafkaSide) compacted(topic string) bool {
	return strings.Contains(k.Topics[topic].Config[cleanupPolicy], "compact")
}

func (k *kafkaSide) members(group string) string {
	return fmt.Sprintf("group %s has %s", group, text.Count(k.Groups[group].Members, "member"))
}

func (k *kafkaSide) createTopic(topic Topic, settings TopicSettings) plan.Step {
	return newStep(createTopic{k.access, topic.Name, topic.Partitions, settings}, "Create topic %s", topic.Name)
}
