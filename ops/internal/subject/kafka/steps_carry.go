package kafka

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/adapter/kafkaclient"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// carryBack publishes to a queue what its group has not consumed, and commits behind itself.
type carryBack struct {
	Kafka     config.Kafka      `json:"kafka"`
	Cut       cutRecord         `json:"cut"`
	Exchanges map[string]Routes `json:"exchanges"`
	Via       string            `json:"via"`
}

func (carryBack) Kind() string { return "kafka-carry-back" }

func (s carryBack) Run(ctx context.Context, env *run.Env) error {
	rabbit, err := env.AMQP(ctx, s.Cut.Vhost)
	if err != nil {
		return err
	}
	overview, err := env.Broker.Overview(ctx)
	if err != nil {
		return err
	}
	publisher, err := rabbit.Publisher(ctx, "rollback")
	if err != nil {
		return err
	}
	defer publisher.Close()
	defer context.AfterFunc(ctx, publisher.Close)()
	return withKafka(env, s.Kafka, func(client *kafkaclient.Client) error {
		from, to, total, err := s.span(ctx, env, client)
		if err != nil {
			return err
		}
		progress, keys := plan.Progress{Total: total, Unit: "record"}, s.keysByTopic()
		filters := map[string]Filter{}
		for topic, filter := range s.Cut.Filters {
			filters[topic] = filter.Typed(overview.Version)
		}
		env.Count("carried", 0)
		return client.Read(ctx, from, to, func(batch []*kafkaclient.Record, next kafkaclient.Offsets) error {
			carried, err := s.publish(publisher, batch, keys, filters)
			if err != nil {
				return errors.Join(ctx.Err(), fmt.Errorf("%s did not take a message (%w); the rest are still in Kafka, so repeat this command", s.Cut.queue(), err))
			}
			env.Count("carried", carried)
			progress.Done += int64(len(batch))
			env.Progress("carrying back", progress)
			// A group that still reads other topics takes no commit. A repeat then carries these again.
			if err := client.Commit(ctx, s.Cut.Group, next); !errors.Is(err, kafkaclient.ErrGroupActive) {
				return err
			}
			return nil
		})
	})
}

func (s carryBack) span(ctx context.Context, env *run.Env, client *kafkaclient.Client) (from, to kafkaclient.Offsets, total int64, err error) {
	state, err := client.Observe(ctx, s.Cut.Topics, []string{s.Cut.Group})
	if err != nil {
		return nil, nil, 0, err
	}
	from, _ = offsets(state, s.Cut.Topics, func(topic string, partition int32, start, end int64) (int64, bool) {
		at, committed := state.Groups[s.Cut.Group].Committed[topic][partition]
		if committed && at < start {
			env.Warn("Kafka's retention deleted %s of %s before group %s read them", text.Count(start-at, "record"), topic, s.Cut.Group)
		}
		total += max(0, end-max(at, start))
		return max(at, start), true
	})
	to, err = offsets(state, s.Cut.Topics, ends)
	return from, to, total, err
}

func (s carryBack) keysByTopic() map[string]string {
	keys := map[string]string{}
	for _, routes := range s.Exchanges {
		for key, topic := range routes.Keys {
			keys[topic] = key
		}
	}
	return keys
}

// publish returns when the queue has confirmed every record that the group's filter accepts.
func (s carryBack) publish(publisher *amqp.Publisher, batch []*kafkaclient.Record, keys map[string]string, filters map[string]Filter) (carried int64, err error) {
	var confirms sync.WaitGroup
	var first sync.Once
	for _, r := range batch {
		key, own := keys[r.Topic]
		if !own {
			key = string(r.Key)
		}
		m := fromRecord(r, key)
		if !filters[r.Topic].Accepts(m.From.Key, cluster.Table(m.Headers)) {
			continue
		}
		carried++
		confirms.Add(1)
		publisher.Send(amqp.Route{Exchange: s.Via, Key: m.From.Key}, m.Content, func(failure error) {
			if failure != nil {
				first.Do(func() { err = failure })
			}
			confirms.Done()
		})
	}
	confirms.Wait()
	return carried, err
}
