package kafka

import (
	"fmt"
	"strings"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type applyRequest struct{ scope }

func (r *applyRequest) Params() []command.Param { return r.anyExchanges() }

func (r *applyRequest) Plan(o plan.Observation) (p plan.Plan, err error) {
	s, err := r.selectMoves(o)
	if err != nil {
		return p, err
	}
	if err := s.kafka.require(&p, s.moves...); err != nil {
		return p, err
	}
	p.Title = "Create the Kafka topics of " + s.String()
	if len(s.moves) == 0 {
		p.Title = "Create Kafka topics: no exchange is in use"
	}
	var lanes []plan.Lane
	var differing []plan.Object
	names, settings := s.plannedTopics(), s.rabbit.layout.Settings
	for _, name := range names {
		topic := s.rabbit.layout.topic(name)
		if _, exists := s.kafka.Topics[name]; !exists {
			lanes = append(lanes, plan.Lane{Subject: name, Steps: []plan.Step{s.kafka.createTopic(topic, settings)}})
			p.Change(name, "none", text.Count(topic.Partitions, "partition"))
		} else if differences := s.kafka.differences(topic, settings); len(differences) > 0 {
			differing = append(differing, plan.Object{Name: name, Detail: strings.Join(differences, "; ")})
		}
	}
	if !flag(&p, warning, "kafka-topic-settings", differing,
		text.CountVerb(len(differing), "topic", "exists", "exist")+" with other settings, which warren leaves alone",
		"change the topic with Kafka's tools, or the map file to match") {
		p.Pass("kafka-topic-settings", "%s of %s exist already, none with other settings",
			text.Number(len(names)-len(lanes)), text.Count(len(names), "topic"))
	}
	if settings.Replicas > s.kafka.Nodes && len(lanes) > 0 {
		p.Refuse("kafka-replicas", "lower topics.replicas in the map file",
			"The map file asks for %d replicas, and Kafka has %s", settings.Replicas, text.Count(s.kafka.Nodes, "broker"))
	}
	p.Add("Create topics", 0, lanes...)
	p.WayBack = "nothing uses the topics yet; warren never deletes one"
	return p, nil
}

func (k *kafkaSide) differences(want Topic, settings TopicSettings) (found []string) {
	have := k.Topics[want.Name]
	if len(have.End) != want.Partitions {
		found = append(found, fmt.Sprintf("%s, not %d", text.Count(len(have.End), "partition"), want.Partitions))
	}
	if settings.Replicas > 0 && have.Replicas != settings.Replicas {
		found = append(found, fmt.Sprintf("%s, not %d", text.Count(have.Replicas, "replica"), settings.Replicas))
	}
	for _, key := range slice.Keys(settings.Config) {
		if have.Config[key] != settings.Config[key] {
			found = append(found, fmt.Sprintf("%s is %q, not %q", key, have.Config[key], settings.Config[key]))
		}
	}
	if _, chosen := settings.Config[cleanupPolicy]; !chosen && k.compacted(want.Name) {
		found = append(found, "it is compacted, so it keeps only the last message of each key")
	}
	return found
}
