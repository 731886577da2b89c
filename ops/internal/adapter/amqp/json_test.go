package amqp

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"gotest.tools/v3/assert"
	"pgregory.net/rapid"
)

// The properties are seeded; -rapid.seed on the command line still wins.
func init() { _ = flag.Set("rapid.seed", "16") }

func anyText(most int) *rapid.Generator[string] {
	return rapid.OneOf(
		rapid.StringN(0, -1, most),
		rapid.Map(rapid.SliceOfN(rapid.Byte(), 0, most), func(b []byte) string { return string(b) }),
		rapid.SampledFrom([]string{"$int8", "$base64:AA==", "$", "{", "[", "NaN", "\u2028", "\"\\"}),
	)
}

var anyTime = rapid.Map(rapid.Int64(), func(seconds int64) time.Time { return time.Unix(seconds, 0) })

func anyField(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		rapid.Bool().AsAny(), rapid.Int8().AsAny(), rapid.Uint8().AsAny(), rapid.Int16().AsAny(), rapid.Uint16().AsAny(),
		rapid.Int32().AsAny(), rapid.Uint32().AsAny(), rapid.Int64().AsAny(), rapid.Float32().AsAny(),
		rapid.Float64().AsAny(), rapid.Make[Decimal]().AsAny(), anyTime.AsAny(), anyText(300).AsAny(),
		rapid.SliceOf(rapid.Byte()).AsAny(),
		rapid.SampledFrom([]any{
			nil, math.NaN(), math.Inf(1), float32(math.Inf(-1)), float32(math.NaN()), int64(1<<53 + 1), int64(math.MinInt64),
		}),
	}
	if depth > 0 {
		kinds = append(kinds, rapid.SliceOfN(anyField(depth-1), 0, 4).AsAny(), anyTable(depth-1).AsAny())
	}
	return rapid.OneOf(kinds...)
}

func anyTable(depth int) *rapid.Generator[Table] {
	return rapid.Map(rapid.MapOfN(anyText(MaxName), anyField(depth), 0, 12), func(t map[string]any) Table { return t })
}

func TestJSONKeepsEveryFieldAndType(t *testing.T) {
	headers, short := anyTable(3), anyText(MaxName)
	alike := cmp.Options{cmpopts.EquateNaNs(), cmpopts.EquateEmpty()}
	rapid.Check(t, func(t *rapid.T) {
		m := &Message{From: Route{Exchange: short.Draw(t, "exchange"), Key: short.Draw(t, "key")}, Content: Content{
			Headers: headers.Draw(t, "headers"), Body: []byte(anyText(2000).Draw(t, "body")),
			DeliveryMode: rapid.Uint8().Draw(t, "mode"), Priority: rapid.Uint8().Draw(t, "priority"),
			Timestamp: anyTime.Draw(t, "time"), ContentType: short.Draw(t, "type"), ContentEncoding: short.Draw(t, "encoding"),
			CorrelationId: short.Draw(t, "correlation"), ReplyTo: short.Draw(t, "reply"), Expiration: short.Draw(t, "ttl"),
			MessageId: short.Draw(t, "id"), Type: short.Draw(t, "kind"), UserId: short.Draw(t, "user"),
			AppId: short.Draw(t, "app"),
		}}
		line, err := m.AppendJSON(nil)
		assert.NilError(t, err)
		assert.Assert(t, !bytes.ContainsAny(line, "\r\n"))

		// As jq does, this holds every number as a float, and writes the names in another order.
		var generic any
		assert.NilError(t, json.Unmarshal(line, &generic))
		rewritten, err := json.MarshalIndent(generic, "", " ")
		assert.NilError(t, err)
		for _, data := range [][]byte{line, rewritten} {
			back, err := ParseMessage(data)
			assert.NilError(t, err)
			assert.DeepEqual(t, back, m, alike)
		}
		_, err = ParseMessage(line[:rapid.IntRange(0, len(line)-1).Draw(t, "cut")])
		assert.ErrorIs(t, err, ErrCutShort)
	})
}

func TestJSONReadsPlainly(t *testing.T) {
	at := time.Unix(1767323045, 0)
	m := &Message{From: Route{Exchange: "shop", Key: "\xff"}, Content: Content{
		ContentType: "text/plain", DeliveryMode: 2, Timestamp: time.Unix(1767323045000, 0), Body: []byte("zürich\n"),
		Headers: Table{
			"x-death": []any{Table{"count": int64(3), "time": at}}, "big": int64(1<<53 + 1), "n": int32(7), "f": 3.0,
			"$ref": nil, "d": Decimal{Scale: 2, Value: 314}, "b": []byte{0, 1, 254}, "zero": math.Copysign(0, -1),
		},
	}}
	line, err := m.AppendJSON(nil)
	assert.NilError(t, err)
	assert.Equal(t, string(line), `{"exchange":"shop","routing_key":{"$string":"/w=="},`+
		`"properties":{"content_type":"text/plain","delivery_mode":2,"timestamp":"1767323045000"},`+
		`"headers":{"$base64:JHJlZg==":null,"b":{"$bytes":"AAH+"},"big":{"$int64":"9007199254740993"},`+
		`"d":{"$decimal":{"scale":2,"value":314}},"f":{"$float64":3},"n":{"$int32":7},`+
		`"x-death":[{"count":3,"time":{"$timestamp":"2026-01-02T03:04:05Z"}}],"zero":{"$float64":-0}},`+
		`"encoding":"text","body":"zürich\n"}`)
}

func TestBadJSONNamesTheFieldAndNoValue(t *testing.T) {
	with := func(fields string) string { return `{"encoding":"text","body":"secret",` + fields + "}" }
	for data, want := range map[string]string{
		`["secret"]`:                            "it must be a JSON object",
		`{"encoding":"text"}`:                   "it has no body",
		`{"body":"secret"}`:                     `it needs the encoding "text" or "base64"`,
		`{"encoding":"base64","body":"secret"}`: "it has a body that is not base64",
		`{"encoding":"text","body":{"a":1}}`:    "body must be a string",
		`{"body":secret}`:                       "it is not JSON at byte 9",
		`{"body":"\ud800secret"}`:               "it is not JSON at byte 10",
		"{\"body\":\"\xe9secret\"}":             "it is not UTF-8 at byte 10",
		with(`"body":""`):                       `it has the name "body" twice`,
		with(`"exchange":""`) + "{}":            "something follows the message, at byte 50",
		with(`"colour":"secret"`):               "colour is no field of a message",
		with(`"headers":[]`):                    "headers must be a JSON object",
		with(`"properties":{"ttl":1}`):          "properties.ttl is no property of a message",
		with(`"properties":{"type":1}`):         "properties.type must be a string",
		with(`"properties":{"priority":256}`):   "properties.priority must be a whole number from 0 to 255",

		with(`"headers":{"a":[{"$int8":128}]}`):                  "headers.a.0.$int8 must be a whole number from -128 to 127",
		with(`"headers":{"a":{"$int8":1,"b":2}}`):                "headers.a.$int8 is a type, and must be alone",
		with(`"headers":{"a":{"$uuid":"secret"}}`):               "headers.a.$uuid is no type",
		with(`"headers":{"a":{"$float32":1e39}}`):                "headers.a.$float32 must be a number that fits 32 bits",
		with(`"headers":{"a":{"$timestamp":"secret"}}`):          "headers.a.$timestamp must be a time",
		with(`"headers":{"a":{"$decimal":{"scale":1}}}`):         "headers.a.$decimal needs a scale and a value",
		with(`"headers":{"a":9223372036854775808}`):              "headers.a does not fit 64 bits",
		with(`"headers":{"a":1,"$base64:YQ==":2}`):               "is there twice",
		with(`"routing_key":"` + strings.Repeat("k", 256) + `"`): "routing_key has 256 bytes, and AMQP allows 255",
		with(`"headers":{"` + strings.Repeat("k", 256) + `":1}`): "is a name of 256 bytes",
	} {
		_, err := ParseMessage([]byte(data))
		assert.ErrorContains(t, err, want, data)
		assert.Assert(t, !strings.Contains(err.Error(), "secret"), err)
	}
}

// What is written can be read, so nothing is saved that could not be restored.
func TestJSONHasTheSameLimitsBothWays(t *testing.T) {
	nested := func(depth int) (value any) {
		for range depth - 1 {
			value = []any{value}
		}
		return value
	}
	for limit, values := range map[error][2]any{
		errNesting: {nested(MaxNesting), nested(MaxNesting + 1)},
		errFields:  {make([]any, MaxFields-1), make([]any, MaxFields)},
	} {
		line, err := (&Message{Content: Content{Headers: Table{"a": values[0]}}}).AppendJSON(nil)
		assert.NilError(t, err)
		_, err = ParseMessage(line)
		assert.NilError(t, err)

		_, err = ParseMessage(bytes.Replace(line, []byte("null"), []byte("[null]"), 1))
		assert.Assert(t, errors.Is(err, limit), err)
		_, err = (&Message{Content: Content{Headers: Table{"a": values[1]}}}).AppendJSON(nil)
		assert.Assert(t, errors.Is(err, limit), err)
	}
}

func BenchmarkJSON(b *testing.B) {
	m := &Message{From: Route{Exchange: "shop", Key: "order.new"}, Content: Content{
		ContentType: "application/json", DeliveryMode: 2, Body: bytes.Repeat([]byte(`{"order": 88213}`), 64),
		Headers: Table{"n": int32(7), "x-death": []any{Table{"count": int64(3), "queue": "billing", "time": time.Now()}}},
	}}
	line, _ := m.AppendJSON(nil)
	b.Run("write", func(b *testing.B) {
		for b.Loop() {
			line, _ = m.AppendJSON(line[:0])
		}
	})
	b.Run("read", func(b *testing.B) {
		for b.Loop() {
			_, err := ParseMessage(line)
			assert.NilError(b, err)
		}
	})
}
