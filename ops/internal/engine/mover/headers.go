package mover

import (
	"strings"
	"time"

	"github.com/warren/warren/ops/internal/adapter/amqp"
)

// Headers that keep what cannot travel in its own place.
const (
	CCHeader         = "x-original-cc"
	reasonHeader     = "x-warren-parked-reason"
	expirationHeader = "x-warren-parked-expiration"
	exchangeHeader   = "x-warren-parked-exchange"
	keyHeader        = "x-warren-parked-key"
	priorityHeader   = "x-warren-parked-priority"
	queueHeader      = "x-warren-parked-from"
	timeHeader       = "x-warren-parked-at"
)

// Keep wraps a transform so that no message expires where it goes. The next move gives it its expiration back.
func Keep(next Transform) Transform {
	return func(m *amqp.Message) (Decision, error) {
		decision, err := next(m)
		suspendExpiration(m)
		return decision, err
	}
}

// KeepAsItIs is Keep for only those messages whose expirations were suspended already.
func KeepAsItIs(next Transform) Transform {
	return func(m *amqp.Message) (Decision, error) {
		if m.Suspended {
			return Keep(next)(m)
		}
		return next(m)
	}
}

func suspendExpiration(m *amqp.Message) {
	if m.Expiration != "" {
		m.SetHeader(expirationHeader, m.Expiration)
		m.Expiration = ""
	}
}

// disarm renames the CC header, by which the broker would route further copies.
func disarm(m *amqp.Message) {
	if cc, ok := m.Headers["CC"]; ok {
		m.Headers[CCHeader] = cc
		delete(m.Headers, "CC")
	}
}

// hasCC reports whether the message has further routing keys. The broker refuses a CC that is not a list.
func hasCC(m *amqp.Message) bool {
	_, ok := m.Headers["CC"].([]any)
	return ok
}

// uncounted copies a delivery as it was before its queue, or a wait beside that, touched it.
func uncounted(delivered *amqp.Message) *amqp.Message {
	m := delivered.Clone()
	delete(m.Headers, "x-delivery-count")
	delete(m.Headers, "x-acquired-count")
	delete(m.Headers, "x-opt-rabbitmq-sent-time") // 4.2 can be set to stamp each delivery
	unwrap(m)
	return m
}

// Fresh is uncounted, and also undoes what parking or Keep did.
func Fresh(delivered *amqp.Message) *amqp.Message {
	m := uncounted(delivered)
	if expiration, ok := m.Headers[expirationHeader].(string); ok {
		m.Expiration, m.Suspended = expiration, true
	}
	if _, parked := m.Headers[reasonHeader]; parked {
		unpark(m)
	}
	for _, added := range [...]string{
		reasonHeader, expirationHeader, exchangeHeader, keyHeader, priorityHeader, queueHeader, timeHeader,
	} {
		delete(m.Headers, added)
	}
	return m
}

// Marked reports whether a delivery has headers that Fresh would undo.
func Marked(m *amqp.Message) bool {
	return m.Headers[reasonHeader] != nil || m.Headers[expirationHeader] != nil || m.Headers[waitingHeader] != nil
}

// renewed is a delivery with no returns to its name, for the back of its own queue.
func renewed(delivered *amqp.Message) *amqp.Message {
	m := Fresh(delivered)
	if m.Suspended {
		suspendExpiration(m)
	}
	return m
}

// parked makes a fresh message fit to be sent to a parking queue by name.
func parked(m *amqp.Message, reason string) *amqp.Message {
	m.SetHeader(reasonHeader, reason)
	m.Headers[exchangeHeader], m.Headers[keyHeader] = m.From.Exchange, m.From.Key
	suspendExpiration(m)
	return m
}

// inLine is parked for a queue that has those of many, and must serve them as they came.
func inLine(m *amqp.Message) *amqp.Message {
	parked(m, m.Parked.Reason)
	m.Headers[queueHeader], m.Headers[timeHeader] = m.Parked.From, m.Parked.At.UnixMilli()
	if m.Priority != 0 {
		m.Headers[priorityHeader], m.Priority = int64(m.Priority), 0
	}
	return m
}

func unpark(m *amqp.Message) {
	m.Parked.Reason, _ = m.Headers[reasonHeader].(string)
	m.Parked.From, _ = m.Headers[queueHeader].(string)
	if at, ok := m.Headers[timeHeader].(int64); ok {
		m.Parked.At = time.UnixMilli(at)
	}
	if priority, ok := m.Headers[priorityHeader].(int64); ok {
		m.Priority = uint8(priority)
	}
	if key, ok := m.Headers[keyHeader].(string); ok {
		m.From.Key = key
		m.From.Exchange, _ = m.Headers[exchangeHeader].(string)
	} else { // it came to its queue by name
		m.From.Key = strings.TrimPrefix(m.From.Key, ParkingPrefix)
	}
	if cc, ok := m.Headers[CCHeader]; ok {
		m.Headers["CC"] = cc
		delete(m.Headers, CCHeader)
	}
}
