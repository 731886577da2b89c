package inspect

import (
	"encoding/base64"
	"fmt"
	"maps"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/warren/warren/ops/internal/adapter/amqp"
	"github.com/warren/warren/ops/slice"
)

// maxDepth is how deep the values of a header or a body are followed.
const maxDepth = 100

// plain makes a header's value one of nil, bool, int, float64, string, []any and map[string]any, as JSON's are.
// A time is in seconds since 1970, as in the management API.
func plain(field any, depth int) any {
	if depth > maxDepth {
		return "…"
	}
	switch field := field.(type) {
	case nil, bool, string:
		return field
	case []byte:
		return string(field)
	case time.Time:
		return int(field.Unix())
	case float64:
		return number(field)
	case float32: // 0.1 stays 0.1
		widened, _ := strconv.ParseFloat(fmt.Sprint(field), 64)
		return number(widened)
	case amqp.Decimal:
		return number(float64(field.Value) / math.Pow10(int(field.Scale)))
	case []any:
		items := make([]any, len(field))
		for i, item := range field {
			items[i] = plain(item, depth+1)
		}
		return items
	case amqp.Table:
		return plain(map[string]any(field), depth)
	case map[string]any:
		table := make(map[string]any, len(field))
		for name, item := range field {
			table[name] = plain(item, depth+1)
		}
		return table
	}
	switch value := reflect.ValueOf(field); {
	case value.CanInt():
		return int(value.Int())
	case value.CanUint() && value.Uint() <= math.MaxInt:
		return int(value.Uint())
	case value.CanUint():
		return float64(value.Uint())
	}
	return fmt.Sprint(field)
}

// number makes a whole number an int, so that 1 and 1.0 are one value.
func number(f float64) any {
	if f == math.Trunc(f) && math.Abs(f) < math.MaxInt {
		return int(f)
	}
	return f
}

// encodable is a plain value without what JSON cannot hold.
func encodable(value any) any {
	switch value := value.(type) {
	case string:
		if !utf8.ValidString(value) {
			return map[string]any{"base64": base64.StdEncoding.EncodeToString([]byte(value))}
		}
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			return fmt.Sprint(value)
		}
	case []any:
		return append([]any{}, slice.Map(value, encodable)...)
	case map[string]any:
		table := make(map[string]any, len(value))
		for name, item := range value {
			table[name] = encodable(item)
		}
		return table
	}
	return value
}

// literal writes a plain value as an expression does.
func literal(value any) string {
	switch value := value.(type) {
	case nil:
		return "nil"
	case string:
		if !utf8.ValidString(value) {
			return `fromBase64("` + base64.StdEncoding.EncodeToString([]byte(value)) + `")`
		}
		return strconv.Quote(value)
	case []any:
		return "[" + strings.Join(slice.Map(value, literal), ", ") + "]"
	case map[string]any:
		pair := func(name string) string { return literal(name) + ": " + literal(value[name]) }
		return "{" + strings.Join(slice.Map(slice.Keys(value), pair), ", ") + "}"
	}
	return fmt.Sprint(value)
}

// allProperties are a message's properties by the management API's names. Those that are not set are zero.
func allProperties(m *amqp.Message) amqp.Table {
	return amqp.Table{
		"content_type": m.ContentType, "content_encoding": m.ContentEncoding, "delivery_mode": m.DeliveryMode,
		"priority": m.Priority, "correlation_id": m.CorrelationId, "reply_to": m.ReplyTo, "expiration": m.Expiration,
		"message_id": m.MessageId, "timestamp": m.Timestamp, "type": m.Type, "user_id": m.UserId, "app_id": m.AppId,
	}
}

func propertiesOf(m *amqp.Message) amqp.Table {
	set := allProperties(m)
	maps.DeleteFunc(set, func(_ string, value any) bool { return reflect.ValueOf(value).IsZero() })
	return set
}

// prefix is the first n bytes of s at most, without half a character at its end.
func prefix(s string, n int) string {
	if len(s) <= n {
		return s
	}
	for back := 0; back < utf8.UTFMax-1 && n > 0 && !utf8.RuneStart(s[n]); back++ {
		n--
	}
	return s[:n]
}

// orNil is nil for an empty string.
func orNil(s string) any {
	if s == "" {
		return nil
	}
	return s
}
