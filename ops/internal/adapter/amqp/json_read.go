package amqp

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// ErrCutShort is JSON that is sound as far as it goes.
var ErrCutShort = errors.New("it ends in the middle of a message")

// ParseMessage reads what AppendJSON wrote, also after a person or jq has changed it. Only the body and its
// encoding must be there. An error names the field, and never a value.
func ParseMessage(data []byte) (*Message, error) {
	r := jsonReader{in: jsontext.NewDecoder(bytes.NewBuffer(data))}
	m := r.message()
	if r.err == nil && len(bytes.TrimSpace(data[r.in.InputOffset():])) > 0 {
		r.err = fmt.Errorf("something follows the message, at byte %d", r.in.InputOffset()+1)
	}
	if r.err != nil {
		return nil, r.err
	}
	return m, nil
}

// jsonReader keeps its first error, and from then on reads nothing.
type jsonReader struct {
	in     *jsontext.Decoder
	fields int
	err    error
}

// fail blames what was read last.
func (r *jsonReader) fail(format string, args ...any) {
	if r.err == nil {
		place := strings.Join(slices.Collect(r.in.StackPointer().Tokens()), ".")
		if place == "" {
			place = "it"
		}
		r.err = fmt.Errorf("%.100s %s", place, fmt.Sprintf(format, args...))
	}
}

func (r *jsonReader) token() jsontext.Token {
	if r.err != nil {
		return jsontext.Null
	}
	token, err := r.in.ReadToken()
	syntax, located := errors.AsType[*jsontext.SyntacticError](err)
	switch {
	case err == nil:
		return token
	case !located || errors.Is(err, io.ErrUnexpectedEOF):
		r.err = ErrCutShort
	case errors.Is(err, jsontext.ErrDuplicateName):
		r.err = fmt.Errorf("it has the name %.100q twice", syntax.JSONPointer.LastToken())
	case strings.Contains(syntax.Err.Error(), "invalid UTF-8"):
		r.err = fmt.Errorf("it is not UTF-8 at byte %d", syntax.ByteOffset+1)
	default:
		r.err = fmt.Errorf("it is not JSON at byte %d", syntax.ByteOffset+1)
	}
	return jsontext.Null
}

// until reports whether an object or an array goes on, and reads its end if not.
func (r *jsonReader) until(end jsontext.Kind) bool {
	if next := r.in.PeekKind(); r.err == nil && next != end && next != jsontext.KindInvalid {
		return true
	}
	r.token()
	return false
}

// object calls member after each name, to read its value.
func (r *jsonReader) object(member func(name string)) {
	if r.token().Kind() != '{' {
		r.fail("must be a JSON object")
	}
	for r.until('}') {
		member(r.token().String())
	}
}

func (r *jsonReader) message() *Message {
	var m Message
	var encoding string
	var body *string
	r.object(func(name string) {
		switch name {
		case "exchange":
			m.From.Exchange = r.short()
		case "routing_key":
			m.From.Key = r.short()
		case "properties":
			r.object(func(name string) { r.property(&m.Content, name) })
		case "headers":
			if headers, ok := r.field(0).(Table); !ok {
				r.fail("must be a JSON object")
			} else if len(headers) > 0 {
				m.Headers = headers
			}
		case "encoding":
			encoding = r.string()
		case "body":
			body = new(r.string())
		default:
			r.fail("is no field of a message")
		}
	})
	switch {
	case body == nil:
		r.fail("has no body")
	case encoding == "text":
		m.Body = []byte(*body)
	case encoding == "base64":
		var err error
		if m.Body, err = base64.StdEncoding.DecodeString(*body); err != nil {
			r.fail("has a body that is not base64")
		}
	default:
		r.fail(`needs the encoding "text" or "base64"`)
	}
	return &m
}

func (r *jsonReader) property(c *Content, name string) {
	switch name {
	case "delivery_mode":
		c.DeliveryMode = uint8(r.integer(0, math.MaxUint8))
	case "priority":
		c.Priority = uint8(r.integer(0, math.MaxUint8))
	case "timestamp":
		c.Timestamp = r.time()
	default:
		for _, p := range textProperties(c) {
			if p.name == name {
				*p.value = r.short()
				return
			}
		}
		r.fail("is no property of a message")
	}
}

func (r *jsonReader) string() string {
	token := r.token()
	if token.Kind() != '"' {
		r.fail("must be a string")
	}
	return token.String()
}

func (r *jsonReader) short() string {
	s, ok := r.field(0).(string)
	if !ok {
		r.fail("must be a string")
	} else if len(s) > MaxName {
		r.fail("has %d bytes, and AMQP allows %d", len(s), MaxName)
	}
	return s
}

func (r *jsonReader) base64(encoded string) []byte {
	b, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		r.fail("must be base64")
	}
	return b
}

func (r *jsonReader) integer(least, most int64) int64 {
	n, err := strconv.ParseInt(r.token().String(), 10, 64)
	if err != nil || n < least || n > most {
		r.fail("must be a whole number from %d to %d", least, most)
	}
	return n
}

func (r *jsonReader) float(bits int) float64 {
	s := r.token().String()
	if s == "NaN" {
		return math.Float64frombits(0x7ff8 << 48) // as other languages write it
	}
	f, err := strconv.ParseFloat(s, bits)
	if err != nil {
		r.fail("must be a number that fits %d bits", bits)
	}
	return f
}

func (r *jsonReader) time() time.Time {
	s := r.token().String()
	if t, err := time.Parse(time.RFC3339, s); err == nil {
		return time.Unix(t.Unix(), 0)
	}
	if seconds, err := strconv.ParseUint(s, 10, 64); err == nil { // the broker has it unsigned, and the library signed
		return time.Unix(int64(seconds), 0)
	}
	seconds, err := strconv.ParseInt(s, 10, 64)
	if err != nil {
		r.fail("must be a time such as 2026-01-02T03:04:05Z, or its seconds")
	}
	return time.Unix(seconds, 0)
}

func (r *jsonReader) field(depth int) any {
	if depth > 0 {
		r.fields++
	}
	switch {
	case r.err != nil:
	case depth > MaxNesting:
		r.err = errNesting
	case r.fields > MaxFields:
		r.err = errFields
	}
	switch token := r.token(); token.Kind() {
	case '"':
		return token.String()
	case 't', 'f':
		return token.Bool()
	case '0':
		return r.number(token.String())
	case '[':
		var items []any
		for r.until(']') {
			items = append(items, r.field(depth+1))
		}
		return items
	case '{':
		return r.tableOrTyped(depth)
	}
	return nil
}

// number reads one that has no type, as a person would write it.
func (r *jsonReader) number(s string) (value any) {
	var err error
	if strings.ContainsAny(s, ".eE") {
		value, err = strconv.ParseFloat(s, 64)
	} else {
		value, err = strconv.ParseInt(s, 10, 64)
	}
	if err != nil {
		r.fail("does not fit 64 bits")
	}
	return value
}

func (r *jsonReader) tableOrTyped(depth int) any {
	table := Table{}
	for r.until('}') {
		name := r.token().String()
		if encoded, ok := strings.CutPrefix(name, encodedName); ok {
			name = string(r.base64(encoded))
		} else if strings.HasPrefix(name, "$") {
			value := r.typed(name)
			if len(table) > 0 || r.until('}') {
				r.fail("is a type, and must be alone in its object")
			}
			return value
		}
		if _, twice := table[name]; twice {
			r.fail("is there twice")
		} else if len(name) > MaxName {
			r.fail("is a name of %d bytes, and AMQP allows %d", len(name), MaxName)
		}
		table[name] = r.field(depth + 1)
	}
	return table
}

func (r *jsonReader) typed(name string) any {
	switch name {
	case "$int8":
		return int8(r.integer(math.MinInt8, math.MaxInt8))
	case "$uint8":
		return uint8(r.integer(0, math.MaxUint8))
	case "$int16":
		return int16(r.integer(math.MinInt16, math.MaxInt16))
	case "$uint16":
		return uint16(r.integer(0, math.MaxUint16))
	case "$int32":
		return int32(r.integer(math.MinInt32, math.MaxInt32))
	case "$uint32":
		return uint32(r.integer(0, math.MaxUint32))
	case "$int64":
		return r.integer(math.MinInt64, math.MaxInt64)
	case "$float32":
		return float32(r.float(32))
	case "$float64":
		return r.float(64)
	case "$decimal":
		return r.decimal()
	case "$timestamp":
		return r.time()
	case "$bytes":
		return r.base64(r.string())
	case "$string":
		return string(r.base64(r.string()))
	}
	r.fail("is no type; a name that begins with $ is written as %q and its base64", encodedName)
	return nil
}

func (r *jsonReader) decimal() (d Decimal) {
	parts := 0
	r.object(func(name string) {
		switch parts++; name {
		case "scale":
			d.Scale = uint8(r.integer(0, math.MaxUint8))
		case "value": // the broker has it unsigned, and the library signed
			d.Value = int32(r.integer(math.MinInt32, math.MaxUint32))
		default:
			r.fail("is no part of a decimal")
		}
	})
	if parts != 2 {
		r.fail("needs a scale and a value")
	}
	return d
}
