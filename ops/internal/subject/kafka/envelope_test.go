package kafka

import (
	"math"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/internal/adapter/kafkaclient"
	"github.com/warren/warren/ops/slice"
)

func TestAMessageSurvivesItsEnvelope(t *testing.T) {
	fields := amqp.Table{
		"text": "é", "raw": "\xff", "bytes": []byte{0, 255}, "void": nil, "yes": true, "time": time.Unix(1_700_000_000, 0),
		"i8": int8(-8), "i16": int16(-16), "i32": int32(-32), "i64": int64(math.MaxInt64),
		"u8": uint8(8), "u16": uint16(16), "u32": uint32(32),
		"f32": float32(0.1), "f64": 1e-300, "infinite": math.Inf(1),
		"decimal": amqp.Decimal{Scale: 2, Value: -314}, "amqp.type": "mine",
	}
	m := (&amqp.Message{From: amqp.Route{Exchange: "x", Key: "k"}, Content: amqp.Content{
		Body: []byte{0, 1}, Headers: fields, ContentType: "a", ContentEncoding: "b", CorrelationId: "c",
		ReplyTo: "d", Expiration: "5", MessageId: "e", Type: "f", UserId: "g", AppId: "h",
		DeliveryMode: 1, Priority: 9, Timestamp: time.Unix(1, 0),
	}}).Clone()
	m.SetHeader("nested", []any{fields, []any{}, amqp.Table{}})
	r := toRecord(m, "topic", "k", "i32")
	if diff := cmp.Diff(m, fromRecord(r, "other")); diff != "" || string(r.Key) != "-32" {
		t.Errorf("key %q\n%s", r.Key, diff)
	}
	if empty := toRecord(&amqp.Message{}, "topic", "", ""); empty.Key == nil || empty.Value == nil {
		t.Error("an empty key or body became null")
	}
}

func TestACopiedKeyAddsItsTopicOnce(t *testing.T) {
	m := moveRecord{Exchanges: map[string]Routes{"x": {Keys: map[string]string{"a": "x.a"}, Other: "x.other"}}}
	records, _ := m.records(&amqp.Message{
		From: amqp.Route{Exchange: "x", Key: "b"}, Content: amqp.Content{Headers: amqp.Table{"CC": []any{"a", "c"}}},
	})
	expect(t, "topics", slice.Map(records, func(r *kafkaclient.Record) string { return r.Topic }), "x.other", "x.a")
	if _, err := m.records(&amqp.Message{From: amqp.Route{Exchange: "new"}}); err == nil {
		t.Error("a message of an unknown exchange was given a topic")
	}
}
