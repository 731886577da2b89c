package amqp

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// The typed JSON of a message keeps every field and type on one line:
//
//	{"exchange":"shop","routing_key":"order.new","properties":{"delivery_mode":2},"headers":{"n":3},
//	 "encoding":"text","body":"hello"}
//
// The encoding is "text" or "base64". Empty properties are left out. A void, a boolean, a string, an array, a table
// and an int64 of at most 2^53 are plain JSON. Any other value is an object whose one name is its type:
//
//	{"$int8":-1}, and so $uint8, $int16, $uint16, $int32 and $uint32
//	{"$int64":"9007199254740993"}            in quotes, since jq and JavaScript would round it
//	{"$float64":3}, and so $float32          or "NaN", "Infinity", "-Infinity"
//	{"$decimal":{"scale":2,"value":314}}
//	{"$timestamp":"2026-01-02T03:04:05Z"}    or its seconds, in quotes; the property is that string alone
//	{"$bytes":"AAH+"}                        a byte array, in base64
//	{"$string":"//4="}                       a string that is not UTF-8, in base64; also a key or a property
//
// A name that is not UTF-8, or that begins with "$", is "$base64:" and its base64.

const (
	// MaxNesting is how deep tables and arrays may lie within a message's headers.
	MaxNesting = 100
	// MaxFields bounds the values in a message's headers, at twice what a frame of the default size can hold.
	MaxFields = 1 << 18

	exactInteger = 1 << 53
	encodedName  = "$base64:"
)

var (
	errNesting = fmt.Errorf("its headers are nested more than %d deep", MaxNesting)
	errFields  = fmt.Errorf("its headers have more than %d values", MaxFields)
)

type textProperty struct {
	name  string
	value *string
}

func textProperties(c *Content) []textProperty {
	return []textProperty{
		{"content_type", &c.ContentType}, {"content_encoding", &c.ContentEncoding}, {"message_id", &c.MessageId},
		{"correlation_id", &c.CorrelationId}, {"reply_to", &c.ReplyTo}, {"expiration", &c.Expiration},
		{"type", &c.Type}, {"user_id", &c.UserId}, {"app_id", &c.AppId},
	}
}

// AppendJSON appends the message's typed JSON, with no newline. ParseMessage reads it back.
func (m *Message) AppendJSON(to []byte) ([]byte, error) {
	w := jsonWriter{out: to}
	w.raw(`{"exchange":`).text(m.From.Exchange)
	w.raw(`,"routing_key":`).text(m.From.Key)
	w.raw(`,"properties":`).properties(&m.Content)
	w.raw(`,"headers":`).table(m.Headers, 0)
	if body := string(m.Body); isText(body) {
		w.raw(`,"encoding":"text","body":`).text(body)
	} else {
		w.raw(`,"encoding":"base64","body":`).base64(m.Body)
	}
	if w.err != nil {
		return to, w.err
	}
	return w.raw("}").out, nil
}

// isText leaves out control characters, which take six bytes each in JSON, and which `jq -r` would send to a terminal.
func isText(body string) bool {
	for i := range len(body) {
		if c := body[i]; c < ' ' && c != '\n' && c != '\t' && c != '\r' {
			return false
		}
	}
	return utf8.ValidString(body)
}

type jsonWriter struct {
	out    []byte
	fields int
	err    error
}

func (w *jsonWriter) raw(s string) *jsonWriter {
	w.out = append(w.out, s...)
	return w
}

// next puts a comma before all but the first of an object's or an array's items.
func (w *jsonWriter) next() *jsonWriter {
	if last := w.out[len(w.out)-1]; last != '{' && last != '[' {
		w.raw(",")
	}
	return w
}

func (w *jsonWriter) integer(n int64) *jsonWriter {
	w.out = strconv.AppendInt(w.out, n, 10)
	return w
}

func (w *jsonWriter) base64(b []byte) *jsonWriter {
	w.out = base64.StdEncoding.AppendEncode(w.raw(`"`).out, b)
	return w.raw(`"`)
}

func (w *jsonWriter) text(s string) *jsonWriter {
	if !utf8.ValidString(s) {
		return w.raw(`{"$string":`).base64([]byte(s)).raw("}")
	}
	w.out, _ = jsontext.AppendQuote(w.out, s) // it fails only for what is not UTF-8
	return w
}

func (w *jsonWriter) time(t time.Time) *jsonWriter {
	const year10000 = 253402300800 // beyond it lie the timestamps that clients gave in milliseconds
	if seconds := t.Unix(); seconds < 0 || seconds >= year10000 {
		return w.raw(`"`).integer(seconds).raw(`"`)
	}
	return w.text(t.UTC().Format(time.RFC3339))
}

func (w *jsonWriter) float(f float64, bits int) *jsonWriter {
	switch {
	case math.IsNaN(f):
		return w.text("NaN")
	case math.IsInf(f, 1):
		return w.text("Infinity")
	case math.IsInf(f, -1):
		return w.text("-Infinity")
	}
	w.out = strconv.AppendFloat(w.out, f, 'g', -1, bits)
	return w
}

func (w *jsonWriter) properties(c *Content) {
	w.raw("{")
	for _, p := range textProperties(c) {
		if *p.value != "" {
			w.next().text(p.name).raw(":").text(*p.value)
		}
	}
	if c.DeliveryMode != 0 {
		w.next().raw(`"delivery_mode":`).integer(int64(c.DeliveryMode))
	}
	if c.Priority != 0 {
		w.next().raw(`"priority":`).integer(int64(c.Priority))
	}
	if !c.Timestamp.IsZero() {
		w.next().raw(`"timestamp":`).time(c.Timestamp)
	}
	w.raw("}")
}

func (w *jsonWriter) table(t Table, depth int) {
	w.raw("{")
	for _, name := range slices.Sorted(maps.Keys(t)) {
		shown := name
		if !utf8.ValidString(name) || strings.HasPrefix(name, "$") {
			shown = encodedName + base64.StdEncoding.EncodeToString([]byte(name))
		}
		w.next().text(shown).raw(":").field(t[name], depth+1)
	}
	w.raw("}")
}

func (w *jsonWriter) typed(name string) *jsonWriter { return w.raw(`{"$`).raw(name).raw(`":`) }

func (w *jsonWriter) field(value any, depth int) {
	switch w.fields++; {
	case depth > MaxNesting:
		w.err = errNesting
	case w.fields > MaxFields:
		w.err = errFields
	}
	if w.err != nil {
		return
	}
	switch v := value.(type) {
	case Table:
		w.table(v, depth)
	case []any:
		w.raw("[")
		for _, item := range v {
			w.next().field(item, depth+1)
		}
		w.raw("]")
	default:
		w.scalar(value)
	}
}

func (w *jsonWriter) scalar(value any) {
	switch v := value.(type) {
	case nil:
		w.raw("null")
	case bool:
		w.raw(strconv.FormatBool(v))
	case string:
		w.text(v)
	case int64:
		if -exactInteger <= v && v <= exactInteger {
			w.integer(v)
		} else {
			w.typed("int64").raw(`"`).integer(v).raw(`"}`)
		}
	case int: // which the library sends as 32 bits
		w.scalar(int32(v))
	case int8, uint8, int16, uint16, int32, uint32:
		w.out = fmt.Appendf(w.out, `{"$%T":%d}`, v, v)
	case float32:
		w.typed("float32").float(float64(v), 32).raw("}")
	case float64:
		w.typed("float64").float(v, 64).raw("}")
	case Decimal:
		w.out = fmt.Appendf(w.out, `{"$decimal":{"scale":%d,"value":%d}}`, v.Scale, v.Value)
	case time.Time:
		w.typed("timestamp").time(v).raw("}")
	case []byte:
		w.typed("bytes").base64(v).raw("}")
	default:
		w.err = errors.New("one of its headers has a type that AMQP 0-9-1 lacks")
	}
}
