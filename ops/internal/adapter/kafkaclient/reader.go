package kafkaclient

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	fetchBytes = 8 << 20
	// fetchLimit is how long a read may see nothing of records that are known to exist.
	fetchLimit = 2 * time.Minute
)

type partitionID struct {
	topic     string
	partition int32
}

// Read hands over the records from the offsets in from up to those in to, a
// batch at a time and outside any group. Each batch comes with the offsets that follow it.
// Records of aborted transactions are left out.
func (c *Client) Read(ctx context.Context, from, to Offsets, take func(batch []*Record, next Offsets) error) error {
	start, reading := map[string]map[int32]kgo.Offset{}, map[partitionID]bool{}
	for topic, partitions := range from {
		for partition, at := range partitions {
			if at >= to[topic][partition] {
				continue
			}
			if start[topic] == nil {
				start[topic] = map[int32]kgo.Offset{}
			}
			start[topic][partition], reading[partitionID{topic, partition}] = kgo.NewOffset().At(at), true
		}
	}
	if len(reading) == 0 {
		return nil
	}
	// A transaction's marker takes an offset, so it must be seen for the end to be reached.
	client, err := c.dial(kgo.ConsumePartitions(start), kgo.KeepControlRecords(),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxWait(250*time.Millisecond))
	if err != nil {
		return err
	}
	defer client.Close()
	for len(reading) > 0 {
		fetches, err := poll(ctx, client)
		if err != nil {
			return c.explain(err)
		}
		var batch []*Record
		next := Offsets{}
		for r := range fetches.RecordsAll() {
			end := to[r.Topic][r.Partition]
			if !reading[partitionID{r.Topic, r.Partition}] {
				continue
			}
			if r.Offset < end && !r.Attrs.IsControl() {
				batch = append(batch, r)
			}
			if setOffset(next, r.Topic, r.Partition, min(r.Offset+1, end)); r.Offset+1 >= end {
				client.PauseFetchPartitions(map[string][]int32{r.Topic: {r.Partition}})
				delete(reading, partitionID{r.Topic, r.Partition})
			}
		}
		if err := take(batch, next); err != nil {
			return err
		}
	}
	return nil
}

func poll(ctx context.Context, client *kgo.Client) (kgo.Fetches, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchLimit)
	defer cancel()
	fetches := client.PollFetches(ctx)
	return fetches, fetches.Err()
}
