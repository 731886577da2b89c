package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/adapter/kafkaclient"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	markerHeader = "x-warren-marker"
	// arrivalLimit leaves room for the statistics, which show a consumed message only after seconds.
	arrivalLimit = 30 * time.Second
)

// sendMarker publishes one message and looks for it. It takes nothing from a queue, so there the evidence is a count.
type sendMarker struct {
	Kafka    config.Kafka      `json:"kafka"`
	Move     moveRecord        `json:"move"`
	Exchange string            `json:"exchange"`
	Key      string            `json:"key"`
	Headers  map[string]string `json:"headers,omitempty"`
	// Queues, Topic and Groups are where it should arrive.
	Queues []string `json:"queues"`
	Topic  string   `json:"topic"`
	Groups []string `json:"groups"`
}

func (sendMarker) Kind() string { return "kafka-send-marker" }

// queueCounts is what a queue shows of a new message: one more waiting, or one more counted.
type queueCounts struct{ ready, published int64 }

func (s sendMarker) Run(ctx context.Context, env *run.Env) error {
	if env.Resumed {
		return run.Refuse("the marked message may have been sent already; run `warren kafka verify` again to send another")
	}
	rabbit, err := env.AMQP(ctx, s.Move.Vhost)
	if err != nil {
		return err
	}
	start, err := s.end(ctx, env)
	if err != nil {
		return err
	}
	before := map[string]queueCounts{}
	for _, queue := range s.Queues {
		if before[queue], err = s.count(ctx, env, rabbit, queue); err != nil {
			return err
		}
	}
	marker := rand.Text()
	content := amqp.Content{
		Headers: amqp.Table{markerHeader: marker}, MessageId: marker, Type: "warren.marker", DeliveryMode: amqp.Persistent,
		ContentType: "application/json", Body: fmt.Appendf(nil, `{"warren_marker":%q}`, marker),
	}
	for name, value := range s.Headers {
		content.Headers[name] = value
	}
	publisher, err := rabbit.Publisher(ctx, "publish")
	if err != nil {
		return err
	}
	defer publisher.Close() // not before the queues have counted: the broker can drop the counts of a closed channel
	if err := publisher.Publish(ctx, amqp.Route{Exchange: s.Exchange, Key: s.Key}, content); err != nil {
		return err
	}
	env.Note("Published marker %s", marker)
	return errors.Join(s.findInKafka(ctx, env, marker, start), s.findQueued(ctx, env, rabbit, before))
}

func (s sendMarker) end(ctx context.Context, env *run.Env) (kafkaclient.Offsets, error) {
	state, err := readKafka(ctx, env, s.Kafka, []string{s.Topic}, nil)
	if err != nil {
		return nil, err
	}
	return endOffsets(state, []string{s.Topic})
}

func (s sendMarker) count(ctx context.Context, env *run.Env, rabbit amqp.Endpoint, queue string) (queueCounts, error) {
	depth, _ := rabbit.Count(ctx, queue) // an exclusive queue refuses, and has only its statistics
	detail, err := env.Broker.Detail(ctx, cluster.QueueID{Vhost: s.Move.Vhost, Name: queue})
	return queueCounts{depth.Ready, detail.Flow.Publish.Total.Value}, err
}

func (s sendMarker) findInKafka(ctx context.Context, env *run.Env, marker string, start kafkaclient.Offsets) error {
	if err := (flushTap{s.Kafka, s.Move}).Run(ctx, env); err != nil {
		return err
	}
	end, err := s.end(ctx, env)
	if err != nil {
		return err
	}
	found := int64(0)
	err = withKafka(env, s.Kafka, func(client *kafkaclient.Client) error {
		return client.Read(ctx, start, end, func(batch []*kafkaclient.Record, _ kafkaclient.Offsets) error {
			for _, r := range batch {
				if fromRecord(r, "").Headers[markerHeader] == marker {
					found++
					env.Note("Kafka: it is in topic %s, partition %d, offset %d, for %s", r.Topic, r.Partition, r.Offset,
						cmp.Or(text.List(slice.Map(s.Groups, func(g string) string { return "group " + g }), 9), "no group"))
				}
			}
			return nil
		})
	})
	if env.Count("records", found); err == nil && found == 0 {
		return fmt.Errorf("the marker did not reach topic %s; `warren kafka status` shows the tap's problems", s.Topic)
	}
	return err
}

func (s sendMarker) findQueued(
	ctx context.Context, env *run.Env, rabbit amqp.Endpoint, was map[string]queueCounts,
) error {
	if env.Count("queues", 0); len(s.Queues) == 0 {
		env.Note("RabbitMQ: no queue is bound for it")
	}
	awaited := slices.Clone(s.Queues)
	err := env.Until(ctx, arrivalLimit, "the queues' counts", func(ctx context.Context) (bool, error) {
		env.Progress("waiting for the queues' counts", plan.Progress{})
		awaited = slices.DeleteFunc(awaited, func(queue string) bool {
			now, err := s.count(ctx, env, rabbit, queue)
			arrived := err == nil && (now.ready > was[queue].ready || now.published > was[queue].published)
			if arrived {
				env.Note("RabbitMQ: queue %s counted a new message", queue)
				env.Count("queues", 1)
			}
			return arrived
		})
		return len(awaited) == 0, nil
	})
	if errors.Is(err, run.ErrTimedOut) {
		return fmt.Errorf("%s counted no new message; look at its bindings and limits", text.List(awaited, 5))
	}
	return err
}
