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
)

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
