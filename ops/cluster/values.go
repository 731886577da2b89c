package cluster

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Opt is a figure that the broker may not have reported. Unknown is null in JSON.
type Opt[T any] struct {
	Value T
	Known bool
}

func Known[T any](value T) Opt[T] { return Opt[T]{Value: value, Known: true} }

func (o Opt[T]) Or(fallback T) T {
	if o.Known {
		return o.Value
	}
	return fallback
}

func (o Opt[T]) MarshalJSON() ([]byte, error) {
	if !o.Known {
		return []byte("null"), nil
	}
	return json.Marshal(o.Value)
}

// UnmarshalJSON reads a value of another type as unknown, because brokers put
// "undefined" and "" where numbers belong.
func (o *Opt[T]) UnmarshalJSON(data []byte) error {
	*o = Opt[T]{}
	if o.Known = string(data) != "null" && decodeValue(data, &o.Value); !o.Known {
		*o = Opt[T]{}
	}
	return nil
}

// decodeValue is json.Unmarshal for a value that is known to be JSON. It reads counts and plain words itself, since
// a decoder for each would be most of the time and the garbage of a long listing.
func decodeValue(data []byte, into any) bool {
	switch into := into.(type) {
	case *int64:
		n, err := strconv.ParseInt(string(data), 10, 64)
		*into = n
		return err == nil
	case *string:
		if len(data) >= 2 && data[0] == '"' && bytes.IndexByte(data, '\\') < 0 && utf8.Valid(data) {
			*into = string(data[1 : len(data)-1])
			return true
		}
	}
	return json.Unmarshal(data, into) == nil
}

// Table holds queue arguments or a policy definition, whose keys are open-ended.
// Numbers read from JSON are json.Number, so that 64-bit integers survive.
// Tables in a Snapshot are shared between queues: clone one before changing it.
type Table map[string]any

// UnmarshalJSON also accepts [], which Erlang writes for an empty object.
func (t *Table) UnmarshalJSON(data []byte) error {
	if string(bytes.Join(bytes.Fields(data[:min(len(data), 64)]), nil)) == "[]" {
		*t = Table{}
		return nil
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(t))
}

func (t Table) Has(key string) bool {
	_, ok := t[key]
	return ok
}

// Text returns the string at key, or "".
func (t Table) Text(key string) string { return t.text(key).Value }

func (t Table) text(key string) Opt[string] {
	s, ok := t[key].(string)
	return Opt[string]{s, ok}
}

func (t Table) Int(key string) Opt[int64] {
	switch v := t[key].(type) {
	case json.Number:
		n, err := v.Int64()
		return Opt[int64]{n, err == nil}
	case int:
		return Known(int64(v))
	case int64:
		return Known(v)
	case float64:
		return Known(int64(v))
	}
	return Opt[int64]{}
}

// Equal compares two tables as the broker would see them, whatever Go types hold the values.
func (t Table) Equal(other Table) bool {
	if len(t) != len(other) {
		return false
	}
	shared := reflect.ValueOf(t).UnsafePointer() == reflect.ValueOf(other).UnsafePointer() // as most queues' are
	if len(t) == 0 || shared || reflect.DeepEqual(t, other) {
		return true
	}
	a, errA := json.Marshal(t)
	b, errB := json.Marshal(other)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

// Differing lists, sorted, the keys that only one of the tables has, or for which their values differ.
func (t Table) Differing(other Table) []string {
	return slice.Filter(slice.Distinct(slice.Keys(t), slice.Keys(other)), func(key string) bool {
		return !Table{key: t[key]}.Equal(Table{key: other[key]})
	})
}

// Among lists those of keys that are set.
func (t Table) Among(keys []string) []string { return slice.Filter(keys, t.Has) }

// Without returns a copy that lacks keys. It is never nil.
func (t Table) Without(keys ...string) Table {
	kept := make(Table, len(t)+1)
	for key, value := range t {
		if !slices.Contains(keys, key) {
			kept[key] = value
		}
	}
	return kept
}

// Words is "a=1, b=x" in key order, or "nothing".
func (t Table) Words() string {
	if len(t) == 0 {
		return "nothing"
	}
	pairs := make([]string, 0, len(t))
	for _, key := range slice.Keys(t) {
		value := fmt.Sprint(t[key])
		// As JSON, redaction can tell where a secret ends, and what a nested one is called.
		if value == "" || text.SecretName(key) || strings.Contains(value, "map[") {
			encoded, _ := json.Marshal(t[key]) // it came from JSON
			value = string(encoded)
		}
		pairs = append(pairs, key+"="+value)
	}
	return strings.Join(pairs, ", ")
}

// AtLeast words a sum of messages that lacks some queues: "at least 820 messages · 23 queues unknown".
func AtLeast(messages int64, unknown int) string {
	if unknown == 0 {
		return text.Count(messages, "message")
	}
	return "at least " + text.Count(messages, "message") + " · " + text.Count(unknown, "queue") + " unknown"
}

func Amount(n Opt[int64], noun string) string {
	if !n.Known {
		return "an unknown number of " + noun + "s"
	}
	return text.Count(n.Value, noun)
}
