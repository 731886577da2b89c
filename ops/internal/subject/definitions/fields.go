package definitions

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/warren/warren/ops/cluster"
)

// decoder reads typed values out of valid JSON, and keeps the first fault.
type decoder struct {
	fault  *fault
	tables map[string]cluster.Table // by their text: most queues share their arguments
}

func (d *decoder) fail(at gjson.Result, format string, args ...any) {
	if d.fault == nil {
		d.fault = &fault{at.Index, fmt.Sprintf(format, args...)}
	}
}

type field struct {
	key   string
	value gjson.Result
}

// record is one JSON object, split once so that looking up its fields is cheap.
type record struct {
	*decoder
	what   string // "queue"
	whole  gjson.Result
	fields []field
}

// record splits an object, reusing the memory of spare.
func (d *decoder) record(value gjson.Result, what string, spare []field) record {
	r := record{decoder: d, what: what, whole: value, fields: spare[:0]}
	if value.IsObject() {
		value.ForEach(func(key, member gjson.Result) bool {
			r.fields = append(r.fields, field{key.Str, member})
			return true
		})
	} else if !empty(value) {
		d.fail(value, "a %s must be an object, written in { }", what)
	}
	return r
}

// empty reports whether value is absent, null, {} or [], which brokers use for one another.
func empty(value gjson.Result) bool {
	if value.Type == gjson.JSON {
		return strings.TrimSpace(value.Raw[1:len(value.Raw)-1]) == ""
	}
	return value.Type == gjson.Null
}

func (r record) get(key string) gjson.Result {
	for i := len(r.fields) - 1; i >= 0; i-- {
		if r.fields[i].key == key {
			return r.fields[i].value
		}
	}
	return gjson.Result{}
}

func (r record) child(key string) record { return r.record(r.get(key), r.what+"'s "+key, nil) }

// each visits the objects of the list at key.
func (r record) each(key, what string, visit func(record)) {
	list := r.get(key)
	if empty(list) {
		return
	}
	if !list.IsArray() {
		r.fail(list, "%q must be a list, written in [ ]", key)
		return
	}
	var item record
	list.ForEach(func(_, value gjson.Result) bool {
		if !value.IsObject() {
			r.fail(value, "each of %q must be an object, written in { }", key)
		}
		item = r.record(value, what, item.fields)
		visit(item)
		return r.fault == nil
	})
}

// most guesses the length of a list, and never more than its size could hold as real queues or bindings.
func (r record) most(key string) int {
	const smallest = 64
	list := r.get(key)
	if !list.IsArray() {
		return 0
	}
	return min(int(list.Get("#").Int()), len(list.Raw)/smallest)
}

func (r record) text(key, fallback string) string {
	switch value := r.get(key); value.Type {
	case gjson.Null:
		return fallback
	case gjson.String, gjson.Number:
		return textOf(value)
	default:
		r.fail(value, "the %s's %q must be text, written in quotes", r.what, key)
		return ""
	}
}

func (r record) required(key string) string {
	if r.get(key).Type == gjson.Null {
		r.fail(r.whole, "this %s has no %q; add one", r.what, key)
	}
	return r.text(key, "")
}

func (r record) flag(key string, fallback bool) bool {
	value := r.get(key)
	if value.Type == gjson.Null {
		return fallback
	}
	flag, err := strconv.ParseBool(value.String())
	if err != nil {
		r.fail(value, "the %s's %q must be true or false", r.what, key)
	}
	return flag
}

func (r record) number(key string) int {
	value := r.get(key)
	if value.Type == gjson.Null {
		return 0
	}
	n, err := strconv.Atoi(value.String())
	if err != nil {
		r.fail(value, "the %s's %q must be a whole number", r.what, key)
	}
	return n
}

func (r record) table(key string) cluster.Table {
	value := r.get(key)
	if empty(value) {
		return nil
	}
	table, seen := r.tables[value.Raw]
	if seen {
		return table
	}
	if err := json.Unmarshal([]byte(asObject(value)), &table); err != nil {
		r.fail(value, "the %s's %q must be an object, written in { }", r.what, key)
	}
	r.tables[value.Raw] = table
	return table
}

// asObject rewrites a list of pairs, as some versions export an operator policy's definition.
func asObject(value gjson.Result) string {
	if empty(value) && !value.IsObject() {
		return "{}"
	}
	if !value.IsArray() {
		return value.Raw
	}
	var members []string
	for _, pair := range value.Array() {
		halves := pair.Array()
		if len(halves) != 2 || halves[0].Type != gjson.String {
			return value.Raw
		}
		members = append(members, halves[0].Raw+":"+halves[1].Raw)
	}
	return "{" + strings.Join(members, ",") + "}"
}
