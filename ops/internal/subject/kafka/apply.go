package kafka

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// PlanApply creates the topics that are missing, and reports those that exist with other settings.
func PlanApply(o plan.Observation, r Request) (plan.Plan, error) {
	var p plan.Plan
	c, err := newScene(o, r)
	if err != nil {
		return p, err
	}
	if err := c.needKafka(&p); err != nil {
		return p, err
	}
	p.Title = "Create the Kafka topics of " + c.subject()
	if len(c.units) == 0 {
		p.Title = "Create Kafka topics: no exchange is in use"
	}
	var lanes []plan.Lane
	var differing []plan.Object
	names := c.plannedTopics()
	for _, name := range names {
		topic := c.layout.topic(name)
		if have, exists := o.Kafka.Topics[name]; !exists {
			lanes = append(lanes, plan.Lane{Subject: name, Steps: []plan.Step{c.createTopic(topic)}})
			p.Changes = append(p.Changes, plan.Change{Subject: name, Before: "none", After: text.Count(topic.Partitions, "partition")})
		} else if differences := c.differences(topic, have); len(differences) > 0 {
			differing = append(differing, plan.Object{Name: name, Detail: strings.Join(differences, "; ")})
		}
	}
	if !p.Flag(plan.Check{
		ID: "kafka-topic-settings", Verdict: plan.Warn, Summary: some(differing, "topic", "exists", "exist") + " with other settings, which warren leaves alone",
		Remedy: "change the topic with Kafka's tools, or the map file to match",
	}, differing) {
		p.Pass("kafka-topic-settings", "%s of %s exist already, none with other settings", text.Number(len(names)-len(lanes)), text.Count(len(names), "topic"))
	}
	if replicas := c.layout.Settings.Replicas; replicas > o.Kafka.Nodes && len(lanes) > 0 {
		p.Refuse("kafka-replicas", "lower topics.replicas in the map file", "The map file asks for %d replicas, and Kafka has %s", replicas, text.Count(o.Kafka.Nodes, "broker"))
	}
	p.Add("Create topics", 0, lanes...)
	p.WayBack = "nothing uses the topics yet; warren never deletes one"
	return p, nil
}

// plannedTopics are the units' own, and those that their decisions propose.
func (c *scene) plannedTopics() []string {
	var topics []string
	chosen := map[*Exchange]bool{}
	for _, u := range c.units {
		for _, x := range u.members {
			chosen[x], topics = true, append(topics, x.Topics...)
		}
	}
	for _, d := range c.layout.Decisions {
		if d.Topic != "" && slices.ContainsFunc(d.exchanges, func(i int) bool { return chosen[&c.layout.Exchanges[i]] }) {
			topics = append(topics, d.Topic)
		}
	}
	return sortedSet(topics)
}

func (c *scene) createTopic(topic Topic) plan.Step {
	return plan.NewStep(plan.Main, "Create topic "+topic.Name, createTopic{c.Kafka, topic.Name, topic.Partitions, c.layout.Settings})
}

func (c *scene) differences(want Topic, have plan.KafkaTopic) []string {
	var found []string
	if len(have.End) != want.Partitions {
		found = append(found, fmt.Sprintf("%s, not %d", text.Count(len(have.End), "partition"), want.Partitions))
	}
	settings := c.layout.Settings
	if settings.Replicas > 0 && have.Replicas != settings.Replicas {
		found = append(found, fmt.Sprintf("%s, not %d", text.Count(have.Replicas, "replica"), settings.Replicas))
	}
	for _, key := range slices.Sorted(maps.Keys(settings.Config)) {
		if have.Config[key] != settings.Config[key] {
			found = append(found, fmt.Sprintf("%s is %q, not %q", key, have.Config[key], settings.Config[key]))
		}
	}
	if _, chosen := settings.Config[cleanupPolicy]; !chosen && compacted(have) {
		found = append(found, "it is compacted, so it keeps only the last message of each key")
	}
	return found
}

const cleanupPolicy = "cleanup.policy"

func compacted(topic plan.KafkaTopic) bool {
	return strings.Contains(topic.Config[cleanupPolicy], "compact")
}
