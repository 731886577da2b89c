package cluster

import (
	"bytes"
	"encoding/json"
	"reflect"

	"github.com/warren/warren/ops/text"
)

// Opt is a figure that the broker may not have reported. Unknown is null in JSON.
type Opt[T any] struct {
	Value T
	Known bool
}

// Known wraps a reported value.
func Known[T any](value T) Opt[T] { return Opt[T]{Value: value, Known: true} }

// Or returns the value, or fallback when it is unknown.
func (o Opt[T]) Or(fallback T) T {
	if o.Known {
		return o.Value
	}
	return fallback
}

// MarshalJSON writes null for an unknown value.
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
	var value T
	if string(data) != "null" && json.Unmarshal(data, &value) == nil {
		*o = Known(value)
	}
	return nil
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

// Has reports whether key is set.
func (t Table) Has(key string) bool {
	_, ok := t[key]
	return ok
}

// Text returns the string at key, or "".
func (t Table) Text(key string) string {
	s, _ := t[key].(string)
	return s
}

// Int returns the whole number at key.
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
	if len(t) == 0 || reflect.DeepEqual(t, other) {
		return true
	}
	a, errA := json.Marshal(t)
	b, errB := json.Marshal(other)
	return errA == nil && errB == nil && bytes.Equal(a, b)
}

// Amount is a count with its noun, or says that the count is unknown.
func Amount(n Opt[int64], noun string) string {
	if !n.Known {
		return "an unknown number of " + noun + "s"
	}
	return text.Count(n.Value, noun)
}
