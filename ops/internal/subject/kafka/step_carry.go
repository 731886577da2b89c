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
	"github.com/warren/warren/ops/internal/engine/mover"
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
	c, err := s.carrier(ctx, env)
	if err != nil {
		return err
	}
	defer c.Close()
	defer context.AfterFunc(ctx, c.Close)()
	return withKafka(env, s.Kafka, func(client *kafkaclient.Client) error {
		state, err := client.Observe(ctx, s.Cut.Topics, []string{s.Cut.Group})
		if err != nil {
			return err
		}
		to, err := endOffsets(state, s.Cut.Topics)
		if err != nil {
			return err
		}
		from, total := s.unconsumed(env, state)
		progress, uncommitted := plan.Progress{Total: total, Unit: "record"}, int64(0)
		env.Count("carried", 0)
		return client.Read(ctx, from, to, inWindows(func(batch []*kafkaclient.Record, next kafkaclient.Offsets) error {
			carried, err := c.publish(batch)
			if err != nil {
				err = errors.Join(ctx.Err(), fmt.Errorf(
					"%s did not take a message (%w); the rest are still in Kafka, so repeat this command", s.Cut.queue(), err))
			} else {
				env.Count("carried", carried)
				progress.Done += int64(len(batch))
				env.Progress("carrying back", progress)
				err = client.Commit(ctx, s.Cut.Group, next)
			}
			// A group that still reads other topics takes no commit. A repeat then carries all of these again.
			if errors.Is(err, kafkaclient.ErrGroupActive) {
				uncommitted += carried
				return nil
			}
			if err != nil && uncommitted+carried > 0 {
				env.Warn("Up to %s may reach %s twice: Kafka does not know that they were carried back",
					text.Count(uncommitted+carried, "message"), s.Cut.queue())
			}
			return err
		}))
	})
}

// inWindows hands a fetch on in parts, each with the offsets that follow it, so that a crash repeats only one part.
func inWindows(
	take func([]*kafkaclient.Record, kafkaclient.Offsets) error,
) func([]*kafkaclient.Record, kafkaclient.Offsets) error {
	return func(batch []*kafkaclient.Record, next kafkaclient.Offsets) error {
		for ; len(batch) > mover.DefaultWindow; batch = batch[mover.DefaultWindow:] {
			part, after := batch[:mover.DefaultWindow], kafkaclient.Offsets{}
			for _, r := range part {
				if after[r.Topic] == nil {
					after[r.Topic] = map[int32]int64{}
				}
				after[r.Topic][r.Partition] = r.Offset + 1
			}
			if err := take(part, after); err != nil {
				return err
			}
		}
		return take(batch, next)
	}
}

// unconsumed says where the records begin that the group has not read, and how many they are.
func (s carryBack) unconsumed(env *run.Env, state *plan.KafkaState) (from kafkaclient.Offsets, total int64) {
	from = kafkaclient.Offsets{}
	for _, topic := range s.Cut.Topics {
		from[topic] = map[int32]int64{}
		for i, start := range state.Topics[topic].Start {
			at, committed := state.Groups[s.Cut.Group].Committed[topic][int32(i)]
			if committed && at < start {
				env.Warn("Kafka's retention deleted %s of %s before group %s read them",
					text.Count(start-at, "record"), topic, s.Cut.Group)
			}
			from[topic][int32(i)] = max(at, start)
			total += max(0, state.Topics[topic].End[i]-max(at, start))
		}
	}
	return from, total
}

// carrier publishes records as the messages that they were.
type carrier struct {
	*amqp.Publisher
	via string
	// keys and filters are by topic. A topic of many keys has none.
	keys    map[string]string
	filters map[string]Filter
}

func (s carryBack) carrier(ctx context.Context, env *run.Env) (*carrier, error) {
	rabbit, err := env.AMQP(ctx, s.Cut.Vhost)
	if err != nil {
		return nil, err
	}
	overview, err := env.Broker.Overview(ctx)
	if err != nil {
		return nil, err
	}
	c := &carrier{via: s.Via, keys: map[string]string{}, filters: map[string]Filter{}}
	for topic, filter := range s.Cut.Filters {
		c.filters[topic] = filter.Typed(overview.Version)
	}
	for _, routes := range s.Exchanges {
		for key, topic := range routes.Keys {
			c.keys[topic] = key
		}
	}
	c.Publisher, err = rabbit.Publisher(ctx, "rollback")
	return c, err
}

// publish returns when the queue has confirmed every record that the group's filter accepts.
func (c *carrier) publish(batch []*kafkaclient.Record) (carried int64, err error) {
	var confirms sync.WaitGroup
	var first sync.Once
	for _, r := range batch {
		key, own := c.keys[r.Topic]
		if !own {
			key = string(r.Key)
		}
		m := fromRecord(r, key)
		if !c.filters[r.Topic].Accepts(m.From.Key, cluster.Table(m.Headers)) {
			continue
		}
		carried++
		confirms.Add(1)
		c.Send(amqp.Route{Exchange: c.via, Key: m.From.Key}, m.Content, func(failure error) {
			if failure != nil {
				first.Do(func() { err = failure })
			}
			confirms.Done()
		})
	}
	confirms.Wait()
	return carried, err
}
