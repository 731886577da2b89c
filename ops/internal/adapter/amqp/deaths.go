package amqp

import (
	"maps"
	"slices"
	"strings"
	"time"
)

const deathsHeader = "x-death"

// Death is an entry of the x-death header. There is one for each queue and reason, as of the first such death.
type Death struct {
	Queue, Reason string
	// Exchange is the one by which it had come there.
	Exchange string
	// Expiration is the one that the message had until then.
	Expiration string
	Time       time.Time
	// Count is how often it died so.
	Count int64
	// Key is its routing key then, if known, and CC the further ones.
	Key      string
	KeyKnown bool
	CC       []any
}

// Deaths lists the times that a message was dead-lettered, the latest first.
func (m *Message) Deaths() (all []Death) {
	listed, _ := m.Headers[deathsHeader].([]any)
	for _, entry := range listed {
		if fields, ok := entry.(Table); ok {
			all = append(all, deathOf(fields))
		}
	}
	return all
}

func deathOf(fields Table) (d Death) {
	d.Queue, _ = fields["queue"].(string)
	d.Exchange, _ = fields["exchange"].(string)
	d.Reason, _ = fields["reason"].(string)
	d.Expiration, _ = fields["original-expiration"].(string)
	d.Time, _ = fields["time"].(time.Time)
	d.Count, _ = fields["count"].(int64)
	if keys, _ := fields["routing-keys"].([]any); len(keys) > 0 {
		d.Key, _ = keys[0].(string)
		d.KeyKnown, d.CC = true, keys[1:]
	}
	return d
}

func (m *Message) ForgetDeaths() {
	maps.DeleteFunc(m.Headers, func(name string, _ any) bool {
		return name == deathsHeader || strings.HasPrefix(name, "x-first-death-") || strings.HasPrefix(name, "x-last-death-")
	})
}

// Revive takes a message's last death off it, and gives it back the key and the expiration that it had.
func (m *Message) Revive() Death {
	listed, _ := m.Headers[deathsHeader].([]any)
	if len(listed) == 0 {
		return Death{}
	}
	fields, _ := listed[0].(Table)
	last := deathOf(fields)
	if m.Expiration = last.Expiration; last.KeyKnown {
		m.From.Key = last.Key
	}
	listed = slices.Clone(listed)
	if count, _ := fields["count"].(int64); count > 1 {
		fields = maps.Clone(fields)
		fields["count"], listed[0] = count-1, fields
	} else if listed = listed[1:]; len(listed) == 0 {
		m.ForgetDeaths()
		return last
	}
	m.Headers[deathsHeader] = listed
	for _, field := range []string{"queue", "reason", "exchange"} {
		if before, _ := listed[0].(Table); m.Headers["x-last-death-"+field] != nil {
			m.Headers["x-last-death-"+field] = before[field]
		}
	}
	return last
}
