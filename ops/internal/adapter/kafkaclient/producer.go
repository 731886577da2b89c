package kafkaclient

import (
	"context"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/text"
)

type (
	// Record is one message in a topic.
	Record = kgo.Record
	Header = kgo.RecordHeader
)

const (
	defaultBatchBytes = 1_000_000
	// maxBatchBytes stays under the 100 MiB that a broker reads in one request.
	maxBatchBytes = 96 << 20
	// The overheads are generous, so that what passes warren's check passes Kafka's.
	batchOverhead, headerOverhead = 512, 10
)

// Producer writes records in order, once, to all replicas in sync. While Kafka is away it keeps trying.
type Producer struct {
	client *Client
	kgo    *kgo.Client
	limits map[string]int
	failed atomic.Pointer[error]
	away   atomic.Pointer[string]
}

// OpenProducer checks that the topics exist, and learns how large a record each takes.
func OpenProducer(ctx context.Context, access config.Kafka, readOnly bool, topics []string) (*Producer, error) {
	if readOnly {
		return nil, ErrReadOnly
	}
	c, err := Open(access, readOnly)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	state, err := c.Observe(ctx, topics, nil)
	if err != nil {
		return nil, err
	}
	p := &Producer{client: c, limits: map[string]int{}}
	for _, name := range topics {
		topic, exists := state.Topics[name]
		if !exists {
			return nil, fmt.Errorf("%w: Kafka has no topic %s; create it with `warren kafka apply`", ErrNoTopic, name)
		}
		limit, err := strconv.Atoi(topic.Config["max.message.bytes"])
		if err != nil {
			limit = defaultBatchBytes
		}
		p.limits[name] = min(limit, maxBatchBytes)
	}
	// franz-go's producer is idempotent unless told otherwise, and hashes keys as Java's does.
	p.kgo, err = c.dial(
		kgo.RequiredAcks(kgo.AllISRAcks()), kgo.ProducerLinger(2*time.Millisecond), kgo.WithHooks(p),
		kgo.ProducerBatchMaxBytesFn(func(topic string) int32 { return int32(max(p.limits[topic], batchOverhead)) }),
	)
	return p, err
}

// OnBrokerConnect is franz-go's hook.
func (p *Producer) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	reason := text.Error(p.client.explain(err))
	p.away.Store(&reason)
}

// Waiting says why Kafka cannot be reached, or is "".
func (p *Producer) Waiting() string {
	if reason := p.away.Load(); reason != nil {
		return *reason
	}
	return ""
}

// Fits fails with ErrTooLarge for a record that its topic would refuse. Kafka itself would refuse its whole batch.
func (p *Producer) Fits(r *Record) error {
	size := batchOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerOverhead + len(h.Key) + len(h.Value)
	}
	if limit := p.limits[r.Topic]; size > limit {
		return fmt.Errorf("%w: topic %s takes %s bytes; raise its max.message.bytes",
			ErrTooLarge, r.Topic, text.Number(limit))
	}
	return nil
}

// Produce calls done once, with nil when the record is safe.
// After one failure it sends no more, so that none overtakes.
func (p *Producer) Produce(ctx context.Context, r *Record, done func(error)) {
	if failed := p.failed.Load(); failed != nil {
		done(*failed)
		return
	}
	p.kgo.Produce(ctx, r, func(_ *Record, err error) {
		if err != nil {
			err = p.client.explain(err)
			p.failed.CompareAndSwap(nil, new(err))
		}
		done(err)
	})
}

// Flush waits until all that was produced is safe.
func (p *Producer) Flush(ctx context.Context) error {
	err := p.kgo.Flush(ctx)
	if failed := p.failed.Load(); failed != nil {
		return *failed
	}
	return err
}

// Close fails what is not yet safe.
func (p *Producer) Close() { p.kgo.Close() }
