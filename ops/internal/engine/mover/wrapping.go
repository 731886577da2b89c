package mover

import "github.com/warren/warren/ops/internal/adapter/amqp"

// waitingHeader has what a message leaves behind while it is in Source.Waiting: whatever
// would make it overtake, expire, reach other queues or be refused there.
const waitingHeader = "x-warren-waiting"

func wrapped(delivered *amqp.Message) *amqp.Message {
	m := uncounted(delivered)
	own := amqp.Table{
		"version": int32(1), "exchange": m.From.Exchange, "key": m.From.Key,
		"priority": int32(m.Priority), "expiration": m.Expiration, "user": m.UserId,
	}
	if cc, ok := m.Headers["CC"]; ok {
		own["CC"] = cc
		delete(m.Headers, "CC")
	}
	m.Priority, m.Expiration, m.UserId = 0, "", ""
	m.SetHeader(waitingHeader, own)
	return m
}

func unwrap(m *amqp.Message) {
	own, ok := m.Headers[waitingHeader].(amqp.Table)
	if !ok {
		return
	}
	delete(m.Headers, waitingHeader)
	priority, _ := own["priority"].(int32)
	m.Priority = uint8(priority)
	m.From.Exchange, _ = own["exchange"].(string)
	m.From.Key, _ = own["key"].(string)
	m.Expiration, _ = own["expiration"].(string)
	m.UserId, _ = own["user"].(string)
	if cc, ok := own["CC"]; ok {
		m.Headers["CC"] = cc
	}
}
