package kafka

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/adapter/kafkaclient"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type verifyRequest struct {
	scope
	key     string
	headers []string
}

func (r *verifyRequest) Params() []command.Param {
	return r.oneExchange(
		command.Param{Name: "key", Into: &r.key, Shape: "KEY", Common: true,
			Help: "its routing key (default: one that a binding matches)"},
		command.Param{Name: "header", Into: &r.headers, Shape: "NAME=VALUE", Help: "a header for it; repeat it"})
}

func (r *verifyRequest) Plan(o plan.Observation) (p plan.Plan, err error) {
	m, err := r.selectMove(o)
	if err != nil {
		return p, err
	}
	x := m.rabbit.layout.exchange(m.Vhost, cluster.ExchangeName(r.exchange))
	switch {
	case x == nil || x.Name == "":
		return p, plan.BadInput("only a bridged exchange can be verified, and %s is not one", label(m.Vhost, r.exchange))
	case x.table.Internal:
		return p, plan.BadInput("%s is internal; verify an exchange that feeds it", x.label())
	}
	key, headers, asText := cmp.Or(r.key, matchingKey(x)), cluster.Table{}, map[string]string{}
	for _, header := range r.headers {
		name, value, ok := strings.Cut(header, "=")
		if !ok || name == "" {
			return p, plan.BadInput("--header %q has no name and value; write it as NAME=VALUE", header)
		}
		headers[name], asText[name] = value, value
	}
	p.Title = "Send a marked message through " + x.label()
	if !m.bridged() || !m.has(x.Name) || m.tap.queue == nil {
		p.Refuse("kafka-not-bridged", "run "+m.command("bridge")+" first", "%s is not bridged", x.label())
		return p, nil
	}
	if err := m.kafka.require(&p, m); err != nil {
		return p, err
	}
	reached := m.rabbit.router.Route(x.Vhost, x.Name, key, headers).Queues
	if !slices.Contains(reached, m.tap.id.Name) {
		return p, plan.BadInput("no tapped binding of %s matches the key %q; choose a message with --key and --header",
			x.label(), key)
	}
	step := sendMarker{
		Kafka: m.kafka.access, Move: *m.moveRecord, Exchange: x.Name, Key: key, Headers: asText,
		Queues: slices.DeleteFunc(reached, own), Topic: x.Routes.Topic(key),
	}
	var seen []plan.Object
	for _, g := range m.groups {
		filter := g.Filters[step.Topic].Typed(m.rabbit.Overview.Version)
		if slices.Contains(g.Topics, step.Topic) && filter.Accepts(key, headers) {
			step.Groups = append(step.Groups, g.Group)
			seen = append(seen, plan.About(g.id(), "%s; %s", cluster.Amount(g.Consumers, "consumer"), m.kafka.members(g.Group)))
		}
	}
	m.kafka.checkTopics(&p, []string{step.Topic})
	flag(&p, warning, "kafka-marker-seen", seen,
		"Real consumers will get this message, which has the header "+markerHeader, "")
	if x.Rate.Value > 0 {
		p.Warn("kafka-not-quiet", "",
			"%s carries %.1f messages a second, so its queues' counters cannot single this one out", x.label(), x.Rate.Value)
	}
	p.Then("Verify", x.label(), newStep(step, "Publish a marked message with key %q, and find it", key).Final())
	p.Confirm, p.WayBack = x.Name, "none: a message cannot be taken back"
	return p, nil
}

func matchingKey(x *Exchange) string {
	if keys := slice.Keys(x.Routes.Keys); len(keys) > 0 {
		return keys[0]
	}
	if x.table.RoutesAs != cluster.TopicExchange || len(x.Bindings) == 0 {
		return ""
	}
	return joined(strings.Split(x.Bindings[0].RoutingKey, "."), ".", func(word string) string {
		if word == "*" || word == "#" {
			return "warren"
		}
		return word
	})
}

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

// tally is what a queue shows of a new message: one more waiting, or one more counted.
type tally struct{ ready, published int64 }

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
	before := map[string]tally{}
	for _, queue := range s.Queues {
		if before[queue], err = s.tally(ctx, env, rabbit, queue); err != nil {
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

func (s sendMarker) tally(ctx context.Context, env *run.Env, rabbit amqp.Endpoint, queue string) (tally, error) {
	depth, _ := rabbit.Count(ctx, queue) // an exclusive queue refuses, and has only its statistics
	detail, err := env.Broker.Detail(ctx, cluster.QueueID{Vhost: s.Move.Vhost, Name: queue})
	return tally{depth.Ready, detail.Flow.Publish.Total.Value}, err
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

func (s sendMarker) findQueued(ctx context.Context, env *run.Env, rabbit amqp.Endpoint, was map[string]tally) error {
	if env.Count("queues", 0); len(s.Queues) == 0 {
		env.Note("RabbitMQ: no queue is bound for it")
	}
	awaited := slices.Clone(s.Queues)
	err := env.Until(ctx, arrivalLimit, "the queues' counts", func(ctx context.Context) (bool, error) {
		env.Progress("waiting for the queues' counts", plan.Progress{})
		awaited = slices.DeleteFunc(awaited, func(queue string) bool {
			now, err := s.tally(ctx, env, rabbit, queue)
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
