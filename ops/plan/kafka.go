package plan

// KafkaState is what was read from Kafka about the topics and groups that an action asked for.
type KafkaState struct {
	// Error says why Kafka could not be read. The rest is then empty.
	Error     string
	ClusterID string
	Nodes     int
	// Topics holds those that exist.
	Topics map[string]KafkaTopic
	Groups map[string]KafkaGroup
}

// KafkaTopic is a topic's settings and, by partition, its first and next offsets.
type KafkaTopic struct {
	Replicas   int
	Config     map[string]string
	Start, End []int64
}

// KafkaGroup is a consumer group. One that was never used has no members and no offsets.
type KafkaGroup struct {
	Members int
	// Reading are the topics that its members are assigned.
	Reading []string
	// Committed holds offsets by topic and partition.
	Committed map[string]map[int32]int64
}

// Lag is the number of records in these topics that a group has not consumed.
// It is unknown if a partition has no committed offset.
func (k *KafkaState) Lag(group string, topics []string) (lag int64, known bool) {
	for _, name := range topics {
		topic, exists := k.Topics[name]
		if !exists {
			return 0, false
		}
		for partition, end := range topic.End {
			at, committed := k.Groups[group].Committed[name][int32(partition)]
			if !committed {
				return 0, false
			}
			lag += max(0, end-max(at, topic.Start[partition]))
		}
	}
	return lag, true
}
