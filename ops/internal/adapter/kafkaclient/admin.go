package kafkaclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/warren/warren/ops/plan"
)

// Offsets are by topic and partition.
type Offsets = map[string]map[int32]int64

// Observe reads those of the topics that exist, and the groups.
func (c *Client) Observe(ctx context.Context, topics, groups []string) (*plan.KafkaState, error) {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	for {
		state := &plan.KafkaState{Topics: map[string]plan.KafkaTopic{}, Groups: map[string]plan.KafkaGroup{}}
		err := c.readTopics(ctx, state, topics)
		if err == nil && len(groups) > 0 {
			err = c.readGroups(ctx, state, groups)
		}
		// A new topic, or a broker that has just started, has no leaders for a moment.
		if !kerr.IsRetriable(err) || ctx.Err() != nil {
			return state, c.explain(err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func (c *Client) readTopics(ctx context.Context, state *plan.KafkaState, names []string) error {
	read := c.admin.BrokerMetadata
	if len(names) > 0 {
		read = func(ctx context.Context) (kadm.Metadata, error) { return c.admin.Metadata(ctx, names...) }
	}
	metadata, err := read(ctx)
	if err != nil {
		return err
	}
	state.ClusterID, state.Nodes = metadata.Cluster, len(metadata.Brokers)
	for name, t := range metadata.Topics {
		if errors.Is(t.Err, kerr.UnknownTopicOrPartition) {
			continue
		}
		if t.Err != nil {
			return fmt.Errorf("for topic %s: %w", name, t.Err)
		}
		n := len(t.Partitions)
		state.Topics[name] = plan.KafkaTopic{
			Replicas: t.Partitions.NumReplicas(), Config: map[string]string{}, Start: make([]int64, n), End: make([]int64, n),
		}
	}
	if len(state.Topics) == 0 {
		return nil
	}
	existing := slices.Collect(maps.Keys(state.Topics))
	starts, startErr := c.admin.ListStartOffsets(ctx, existing...)
	ends, endErr := c.admin.ListEndOffsets(ctx, existing...)
	configs, configErr := c.admin.DescribeTopicConfigs(ctx, existing...)
	if err := cmp.Or(startErr, endErr, configErr, starts.Error(), ends.Error()); err != nil {
		return err
	}
	for _, resource := range configs {
		if resource.Err != nil {
			return fmt.Errorf("for the settings of topic %s: %w", resource.Name, resource.Err)
		}
		topic := state.Topics[resource.Name]
		for _, setting := range resource.Configs {
			topic.Config[setting.Key] = setting.MaybeValue()
		}
		for partition := range topic.End {
			start, hasStart := starts.Lookup(resource.Name, int32(partition))
			end, hasEnd := ends.Lookup(resource.Name, int32(partition))
			if !hasStart || !hasEnd {
				return kerr.LeaderNotAvailable
			}
			topic.Start[partition], topic.End[partition] = start.Offset, end.Offset
		}
	}
	return nil
}

func (c *Client) readGroups(ctx context.Context, state *plan.KafkaState, names []string) error {
	for name, fetched := range c.admin.FetchManyOffsets(ctx, names...) {
		if err := cmp.Or(fetched.Err, fetched.Fetched.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
			return fmt.Errorf("for group %s: %w", name, err)
		}
		committed := Offsets{}
		fetched.Fetched.Each(func(o kadm.OffsetResponse) {
			if o.At >= 0 {
				setOffset(committed, o.Topic, o.Partition, o.At)
			}
		})
		state.Groups[name] = plan.KafkaGroup{Committed: committed}
	}
	return c.readMembers(ctx, state, names)
}

// readMembers asks twice, since a group of Kafka 4's new protocol does not show in the classic listing.
func (c *Client) readMembers(ctx context.Context, state *plan.KafkaState, names []string) error {
	classic, err := c.admin.DescribeGroups(ctx, names...)
	if err != nil {
		return err
	}
	var others []string
	for _, name := range names {
		described, group := classic[name], state.Groups[name]
		if described.Err != nil && !errors.Is(described.Err, kerr.GroupIDNotFound) {
			return fmt.Errorf("for group %s: %w", name, described.Err)
		}
		group.Members, group.Reading = len(described.Members), described.AssignedPartitions().Topics()
		if state.Groups[name] = group; described.Err != nil || described.State == "Dead" {
			others = append(others, name)
		}
	}
	if len(others) == 0 {
		return nil
	}
	modern, _ := c.admin.DescribeConsumerGroups(ctx, others...) // before Kafka 4 this fails, and there are no such groups
	for name, described := range modern {
		group := state.Groups[name]
		group.Members, group.Reading = len(described.Members), described.AssignedPartitions().Topics()
		state.Groups[name] = group
	}
	return nil
}

func setOffset(offsets Offsets, topic string, partition int32, at int64) {
	if offsets[topic] == nil {
		offsets[topic] = map[int32]int64{}
	}
	offsets[topic][partition] = at
}

// CreateTopic leaves a topic that exists as it is. With 0 replicas, Kafka chooses.
func (c *Client) CreateTopic(
	ctx context.Context, name string, partitions, replicas int, config map[string]string,
) error {
	return c.write(ctx, func(ctx context.Context) error {
		settings := map[string]*string{}
		for key, value := range config {
			settings[key] = &value
		}
		created, err := c.admin.CreateTopic(ctx, int32(partitions), int16(cmp.Or(replicas, -1)), settings, name)
		switch {
		case errors.Is(err, kerr.TopicAlreadyExists):
			return nil
		case err != nil && created.ErrMessage != "":
			return fmt.Errorf("%w (%s)", err, created.ErrMessage)
		}
		return err
	})
}

// Commit sets a group's offsets. It fails with ErrGroupActive.
func (c *Client) Commit(ctx context.Context, group string, offsets Offsets) error {
	return c.write(ctx, func(ctx context.Context) error {
		var commits kadm.Offsets
		for topic, partitions := range offsets {
			for partition, at := range partitions {
				commits.AddOffset(topic, partition, at, -1)
			}
		}
		results, err := c.admin.CommitOffsets(ctx, group, commits)
		return cmp.Or(err, results.Error())
	})
}

// Forget deletes these offsets of a group. It fails with ErrGroupActive.
func (c *Client) Forget(ctx context.Context, group string, offsets Offsets) error {
	return c.write(ctx, func(ctx context.Context) error {
		var set kadm.TopicsSet
		for topic, partitions := range offsets {
			set.Add(topic, slices.Collect(maps.Keys(partitions))...)
		}
		results, err := c.admin.DeleteOffsets(ctx, group, set)
		return cmp.Or(err, results.Error())
	})
}

func (c *Client) write(ctx context.Context, change func(context.Context) error) error {
	if c.readOnly {
		return ErrReadOnly
	}
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	return c.explain(change(ctx))
}
