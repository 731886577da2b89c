package kafka

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/adapter/kafkaclient"
	"github.com/warren/warren/ops/slice"
)

// The headers in which a record keeps what Kafka has no place for.
const (
	envelopeVersion = "1"

	reservedPrefix = "amqp."
	versionHeader  = "amqp.version"
	exchangeHeader = "amqp.exchange"
	keyHeader      = "amqp.routing-key"
	modeHeader     = "amqp.delivery-mode"
	priorityHeader = "amqp.priority"
	timeHeader     = "amqp.timestamp"
	// typesHeader is JSON that gives the type of each of the message's own headers that is not text.
	typesHeader = "amqp.header-types"
	// escapePrefix goes before a header of the message's own that starts with reservedPrefix.
	escapePrefix = "amqp.header."
)

type textProperty struct {
	header string
	value  *string
}

func textProperties(c *amqp.Content) [9]textProperty {
	return [...]textProperty{
		{"amqp.content-type", &c.ContentType}, {"amqp.content-encoding", &c.ContentEncoding},
		{"amqp.correlation-id", &c.CorrelationId}, {"amqp.reply-to", &c.ReplyTo}, {"amqp.expiration", &c.Expiration},
		{"amqp.message-id", &c.MessageId}, {"amqp.type", &c.Type}, {"amqp.user-id", &c.UserId}, {"amqp.app-id", &c.AppId},
	}
}

// toRecord wraps a message so that fromRecord gives it back.
func toRecord(m *amqp.Message, topic, routingKey, partitionBy string) *kafkaclient.Record {
	// Neither may be nil: Kafka scatters records without a key, and takes one without a value as a deletion.
	r := &kafkaclient.Record{Topic: topic, Key: append([]byte{}, routingKey...), Value: m.Body}
	r.Headers = make([]kafkaclient.Header, 0, len(m.Headers)+6)
	if r.Value == nil {
		r.Value = []byte{}
	}
	add := func(name, value string) {
		r.Headers = append(r.Headers, kafkaclient.Header{Key: name, Value: []byte(value)})
		// The message's own headers come last, so one of those outranks a property.
		if partitionBy != "" && (name == partitionBy || strings.TrimPrefix(name, escapePrefix) == partitionBy) {
			r.Key = append([]byte{}, value...)
		}
	}
	add(versionHeader, envelopeVersion)
	add(exchangeHeader, m.From.Exchange)
	add(keyHeader, m.From.Key)
	for _, p := range textProperties(&m.Content) {
		if *p.value != "" {
			add(p.header, *p.value)
		}
	}
	add(modeHeader, strconv.Itoa(int(m.DeliveryMode)))
	if m.Priority != 0 {
		add(priorityHeader, strconv.Itoa(int(m.Priority)))
	}
	if !m.Timestamp.IsZero() {
		add(timeHeader, strconv.FormatInt(m.Timestamp.Unix(), 10))
	}
	if len(m.Headers) == 0 {
		return r
	}
	types := map[string]any{}
	for _, name := range slice.Keys(m.Headers) {
		value, kind := encodeField(m.Headers[name])
		if kind != nil {
			types[name] = kind
		}
		if strings.HasPrefix(name, reservedPrefix) {
			name = escapePrefix + name
		}
		add(name, value)
	}
	if len(types) > 0 {
		encoded, _ := json.Marshal(types)
		add(typesHeader, string(encoded))
	}
	return r
}

// fromRecord unwraps a record. One from a publisher that has left RabbitMQ has no envelope:
// it becomes a persistent message with text headers, and with fallbackKey as its routing key.
func fromRecord(r *kafkaclient.Record, fallbackKey string) *amqp.Message {
	m := &amqp.Message{Content: amqp.Content{Body: r.Value, DeliveryMode: amqp.Persistent}}
	m.From.Key = fallbackKey
	envelope := map[string]string{}
	for _, h := range r.Headers {
		if name, escaped := strings.CutPrefix(h.Key, escapePrefix); escaped || !strings.HasPrefix(name, reservedPrefix) {
			m.SetHeader(name, string(h.Value))
		} else {
			envelope[name] = string(h.Value)
		}
	}
	for _, p := range textProperties(&m.Content) {
		*p.value = envelope[p.header]
	}
	if key, ok := envelope[keyHeader]; ok {
		m.From = amqp.Route{Exchange: envelope[exchangeHeader], Key: key}
	}
	if mode, err := strconv.ParseUint(envelope[modeHeader], 10, 8); err == nil {
		m.DeliveryMode = uint8(mode)
	}
	if priority, err := strconv.ParseUint(envelope[priorityHeader], 10, 8); err == nil {
		m.Priority = uint8(priority)
	}
	if seconds, err := strconv.ParseInt(envelope[timeHeader], 10, 64); err == nil {
		m.Timestamp = time.Unix(seconds, 0)
	}
	var types map[string]any
	_ = json.Unmarshal([]byte(envelope[typesHeader]), &types) // without them, every header stays text
	for name, kind := range types {
		if value, ok := m.Headers[name].(string); ok {
			m.Headers[name] = decodeField(value, kind)
		}
	}
	return m
}

// encodeField words a header for a Kafka consumer: text and bytes as they are, numbers
// in digits, tables and arrays as JSON. Its kind is nil for text, else a name, or a table or array of kinds.
func encodeField(field any) (value string, kind any) {
	switch field := field.(type) {
	case string:
		return field, nil
	case []byte:
		return string(field), "bytes"
	}
	plain, kind := flatten(field)
	if _, scalar := kind.(string); scalar {
		return fmt.Sprint(plain), kind
	}
	encoded, _ := json.Marshal(plain)
	return string(encoded), kind
}

// flatten turns a field into what JSON can hold.
func flatten(field any) (plain, kind any) {
	switch field := field.(type) {
	case amqp.Table:
		values, kinds := map[string]any{}, map[string]any{}
		for name, item := range field {
			values[name], kinds[name] = flatten(item)
		}
		return values, kinds
	case []any:
		values, kinds := make([]any, len(field)), make([]any, len(field))
		for i, item := range field {
			values[i], kinds[i] = flatten(item)
		}
		return values, kinds
	case nil:
		return "", "void"
	case []byte:
		return base64.StdEncoding.EncodeToString(field), "base64-bytes"
	case string:
		if !utf8.ValidString(field) {
			return base64.StdEncoding.EncodeToString([]byte(field)), "base64-string"
		}
	case time.Time:
		return field.Unix(), "timestamp"
	case amqp.Decimal:
		return fmt.Sprintf("%de-%d", field.Value, field.Scale), "decimal"
	case float32, float64:
		if digits := fmt.Sprint(field); !json.Valid([]byte(digits)) { // NaN and the infinities
			return digits, fmt.Sprintf("%T", field)
		}
	}
	return field, fmt.Sprintf("%T", field)
}

func decodeField(value string, kind any) any {
	if _, scalar := kind.(string); scalar {
		return restore(value, kind)
	}
	var plain any
	decoder := json.NewDecoder(strings.NewReader(value))
	decoder.UseNumber()
	if decoder.Decode(&plain) != nil {
		return value
	}
	return restore(plain, kind)
}

// restore undoes flatten. What does not fit its kind stays text.
func restore(plain, kind any) any {
	switch values := plain.(type) {
	case map[string]any:
		kinds, _ := kind.(map[string]any)
		table := amqp.Table{}
		for name, item := range values {
			table[name] = restore(item, kinds[name])
		}
		return table
	case []any:
		kinds, _ := kind.([]any)
		kinds = append(kinds, make([]any, len(values))...)
		for i, item := range values {
			values[i] = restore(item, kinds[i])
		}
		return values
	}
	name, _ := kind.(string)
	if name == "bytes" {
		return []byte(fmt.Sprint(plain))
	}
	if parse := scalars[name]; parse != nil {
		if field, err := parse(fmt.Sprint(plain)); err == nil {
			return field
		}
	}
	return fmt.Sprint(plain)
}

var scalars = map[string]func(string) (any, error){
	"bool": scan[bool], "float32": scan[float32], "float64": scan[float64],
	"int8": scan[int8], "int16": scan[int16], "int32": scan[int32], "int64": scan[int64],
	"uint8": scan[uint8], "uint16": scan[uint16], "uint32": scan[uint32],
	"void":         func(string) (any, error) { return nil, nil },
	"base64-bytes": func(s string) (any, error) { return base64.StdEncoding.DecodeString(s) },
	"base64-string": func(s string) (any, error) {
		raw, err := base64.StdEncoding.DecodeString(s)
		return string(raw), err
	},
	"timestamp": func(s string) (any, error) {
		seconds, err := strconv.ParseInt(s, 10, 64)
		return time.Unix(seconds, 0), err
	},
	"decimal": func(s string) (any, error) {
		var d amqp.Decimal
		_, err := fmt.Sscanf(s, "%de-%d", &d.Value, &d.Scale)
		return d, err
	},
}

func scan[T any](s string) (any, error) {
	var value T
	_, err := fmt.Sscan(s, &value)
	return value, err
}
