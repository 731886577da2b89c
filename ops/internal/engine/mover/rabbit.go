package mover

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/amqp"
)

// Into opens a sink that publishes to a RabbitMQ vhost.
func Into(e amqp.Endpoint) func(context.Context) (Sink, error) {
	return func(ctx context.Context) (Sink, error) {
		p, err := e.Publisher(ctx, "mover (out)")
		if err != nil {
			return nil, err
		}
		return &rabbitSink{Publisher: p}, nil
	}
}

type rabbitSink struct {
	*amqp.Publisher
}

func (s *rabbitSink) Send(_ context.Context, m *amqp.Message, to amqp.Route, done func(error)) {
	s.Publisher.Send(to, content(m, to), done)
}

// content is the message as it may be published by that route.
func content(m *amqp.Message, to amqp.Route) amqp.Content {
	if !to.Inlet() || !hasCC(m) {
		disarm(m)
	}
	return m.Content
}

func (s *rabbitSink) Waiting() string {
	if alarm := s.Blocked(); alarm != "" {
		return "the destination is " + alarm + " and blocks publishers"
	}
	return ""
}

// InletPrefix starts the names of the exchanges through which moves out of a queue reach other queues.
func InletPrefix(from cluster.QueueID) string { return cluster.InletPrefix + from.Digest() + "." }

// complete gives a route to one queue an inlet, unless the default exchange would leave the message's keys as they are.
func (s Source) complete(to amqp.Route, m *amqp.Message) amqp.Route {
	if to.Queue != "" && to.Exchange == "" && (to.Key != to.Queue || hasCC(m) && to.Key == m.From.Key) {
		to.Exchange = InletPrefix(cluster.QueueID{Vhost: s.Vhost, Name: s.Queue}) + cluster.QueueID{Name: to.Queue}.Digest()
	}
	return to
}
