package mover

import (
	"context"

	"github.com/warren/warren/ops/internal/amqp"
)

// Headers that keep what cannot travel in its own place.
const (
	ccHeader         = "x-original-cc"
	reasonHeader     = "x-warren-parked-reason"
	expirationHeader = "x-warren-parked-expiration"
	exchangeHeader   = "x-warren-parked-exchange"
	keyHeader        = "x-warren-parked-key"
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
	disarm(m)
	s.Publisher.Send(to, m.Content, done)
}

func (s *rabbitSink) Waiting() string {
	if alarm := s.Blocked(); alarm != "" {
		return "the destination is " + alarm + " and blocks publishers"
	}
	return ""
}

// disarm renames the CC header, by which the broker would route further copies.
func disarm(m *amqp.Message) {
	if cc, ok := m.Headers["CC"]; ok {
		m.Headers[ccHeader] = cc
		delete(m.Headers, "CC")
	}
}

// fresh copies a delivery without what its queue, or parking, added to it.
func fresh(delivered *amqp.Message) *amqp.Message {
	m := delivered.Clone()
	if expiration, ok := m.Headers[expirationHeader].(string); ok {
		m.Expiration = expiration
	}
	if exchange, ok := m.Headers[exchangeHeader].(string); ok && m.From.Exchange == "" {
		m.From.Exchange = exchange
		m.From.Key, _ = m.Headers[keyHeader].(string)
	}
	for _, added := range [...]string{"x-delivery-count", "x-acquired-count", reasonHeader, expirationHeader, exchangeHeader, keyHeader} {
		delete(m.Headers, added)
	}
	return m
}
