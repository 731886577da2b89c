package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/adapter/kafkaclient"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/text"
)

// awaitEmpty waits for a queue's own consumers to finish it.
type awaitEmpty struct {
	Queue cluster.QueueID `json:"queue"`
	Wait  time.Duration   `json:"wait"`
}

func (awaitEmpty) Kind() string { return "kafka-await-empty" }

func (s awaitEmpty) Run(ctx context.Context, env *run.Env) error {
	left, err := steps.Quiet{
		Vhost: s.Queue.Vhost, Queues: []string{s.Queue.Name},
		Until: steps.Acknowledged, Limit: s.Wait + 2*cluster.StatisticsLag,
	}.Await(ctx, env, env.Conn)
	env.Count("remaining", left.Messages)
	if errors.Is(err, run.ErrTimedOut) || err == nil && left.Messages > 0 {
		return run.Mark(run.ErrWaiting,
			"%s is cut, and still holds %s for %s; repeat this command to wait longer, or add --move-backlog",
			s.Queue, text.Count(left.Messages, "message"), text.Count(left.Consumers, "consumer"))
	}
	return err
}

// moveBacklog moves what a queue holds to a topic that only its group reads.
type moveBacklog struct {
	Kafka config.Kafka    `json:"kafka"`
	Queue cluster.QueueID `json:"queue"`
	Topic string          `json:"topic"`
}

func (moveBacklog) Kind() string { return "kafka-move-backlog" }

func (s moveBacklog) Run(ctx context.Context, env *run.Env) error {
	records := func(m *amqp.Message) ([]*kafkaclient.Record, error) {
		return []*kafkaclient.Record{toRecord(m, s.Topic, m.From.Key, "")}, nil
	}
	status, tooLarge, err := moveFitting(ctx, env, s.Queue, s.Kafka, []string{s.Topic}, records)
	if err == nil && tooLarge != nil {
		return fmt.Errorf("%s %s in %s, %w, and repeat this command",
			text.Count(status.Left, "message"), text.Agree(status.Left, "stays", "stay"), s.Queue, tooLarge)
	}
	return err
}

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
			return asItIs(m)
		},
	})
	return status, tooLarge, err
}
