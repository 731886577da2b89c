package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/adapter/kafkaclient"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

const (
	// checkpointKey routes a checkpoint to the tap. The bridge answers it once Kafka has all that came before.
	checkpointKey = "checkpoint"
	answerLimit   = 10 * time.Second
)

// topicSink is the mover's way into Kafka.
type topicSink struct {
	*kafkaclient.Producer
	// records makes what a message becomes: as a rule, one record.
	records func(*amqp.Message) ([]*kafkaclient.Record, error)
	// signals and rabbit serve checkpoints.
	signals string
	rabbit  amqp.Endpoint
	// unfit, if set, is told of each message that is too large.
	unfit func(error)
}

// opener connects a copy of the sink, each time that the mover asks.
func (s topicSink) opener(k config.Kafka, topics []string) func(context.Context) (mover.Sink, error) {
	return func(ctx context.Context) (mover.Sink, error) {
		producer, err := kafkaclient.OpenProducer(ctx, k, s.rabbit.ReadOnly, topics)
		if err != nil {
			return nil, fatalIfPermanent(err)
		}
		opened := s
		opened.Producer = producer
		return &opened, nil
	}
}

// fatalIfPermanent marks the errors that another try will not cure.
func fatalIfPermanent(err error) error {
	if errors.Is(err, kafkaclient.ErrNoTopic) || errors.Is(err, kafkaclient.ErrDenied) ||
		errors.Is(err, kafkaclient.ErrReadOnly) || errors.Is(err, plan.ErrBadInput) {
		return mover.Fatal(err)
	}
	return err
}

func (s *topicSink) Send(ctx context.Context, m *amqp.Message, _ amqp.Route, done func(error)) {
	if s.signals != "" && m.From.Exchange == s.signals {
		done(s.checkpoint(ctx, m))
		return
	}
	records, err := s.fitting(m)
	switch {
	case errors.Is(err, kafkaclient.ErrTooLarge):
		if s.unfit != nil {
			s.unfit(err)
		}
		done(text.Fail(mover.ErrUnfit, "%w", err))
	case err != nil:
		done(mover.Fatal(err))
	default:
		done = afterAll(len(records), done)
		for _, r := range records {
			s.Produce(ctx, r, done)
		}
	}
}

func (s *topicSink) fitting(m *amqp.Message) ([]*kafkaclient.Record, error) {
	records, err := s.records(m)
	for _, r := range records {
		if err := s.Fits(r); err != nil {
			return nil, err
		}
	}
	return records, err
}

// afterAll calls done when it has itself been called n times, with their errors.
func afterAll(n int, done func(error)) func(error) {
	if n == 1 {
		return func(err error) { done(fatalIfPermanent(err)) }
	}
	var mu sync.Mutex
	var all error
	return func(err error) {
		mu.Lock()
		defer mu.Unlock()
		all = errors.Join(all, err)
		if n--; n == 0 {
			done(fatalIfPermanent(all))
		}
	}
}

func (s *topicSink) checkpoint(ctx context.Context, m *amqp.Message) error {
	if err := s.Flush(ctx); err != nil {
		return fatalIfPermanent(err)
	}
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	// Whoever asked may have gone, or will ask again.
	_ = s.rabbit.Publish(ctx, amqp.Route{Exchange: s.signals, Key: m.ReplyTo}, amqp.Content{})
	return nil
}

// records goes by the exchange to which a message was first published, so it reaches its topic
// once however many bindings match. Only a CC header, which adds keys, can add topics.
func (m *moveRecord) records(message *amqp.Message) ([]*kafkaclient.Record, error) {
	routes := m.Exchanges[message.From.Exchange]
	if routes.Other == "" {
		return nil, fmt.Errorf("the tap holds a message published to %s, which had no topic when this bridge began; "+
			"run `warren kafka apply`, then bridge again", label(m.Vhost, message.From.Exchange))
	}
	records := make([]*kafkaclient.Record, 0, 1)
	for _, key := range cluster.RoutingKeys(message.From.Key, cluster.Table(message.Headers)) {
		topic := routes.Topic(key)
		if !slices.ContainsFunc(records, func(r *kafkaclient.Record) bool { return r.Topic == topic }) {
			records = append(records, toRecord(message, topic, key, routes.PartitionBy))
		}
	}
	return records, nil
}

func unchanged(*amqp.Message) (mover.Decision, error) { return mover.Send(amqp.Route{}), nil }

// moveFitting moves a queue's present messages to Kafka, and leaves in it those that are too large.
func moveFitting(ctx context.Context, env *run.Env, from cluster.QueueID, k config.Kafka, topics []string,
	records func(*amqp.Message) ([]*kafkaclient.Record, error),
) (status mover.Status, tooLarge, err error) {
	sink := topicSink{records: records, rabbit: amqp.Endpoint{ReadOnly: env.Access.ReadOnly}}
	open := sink.opener(k, topics)
	var current *topicSink
	status, err = transfer.Run(ctx, env, from, mover.Job{
		To: "Kafka", BacklogOnly: true,
		Open: func(ctx context.Context) (mover.Sink, error) {
			opened, err := open(ctx)
			current, _ = opened.(*topicSink)
			return opened, err
		},
		Transform: func(m *amqp.Message) (mover.Decision, error) {
			if _, err := current.fitting(m); errors.Is(err, kafkaclient.ErrTooLarge) {
				tooLarge = err
				return mover.Leave("too large"), nil
			}
			return unchanged(m)
		},
	})
	return status, tooLarge, err
}
