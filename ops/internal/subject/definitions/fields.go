package definitions

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// decoder reads typed values out of valid JSON. It keeps the first fault, and every flaw with its mending.
type decoder struct {
	fault   *fault
	flaws   []Flaw
	splices []splice
	item    record // the one being read, which flaws are about
	// tables are the flawless ones, by what they belong to and their text: most queues share their arguments.
	tables map[[2]string]cluster.Table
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
		if list.Exists() && !list.IsArray() {
			r.item = record{what: "file"}
			r.respell(key, list, "[]")
		}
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
		r.item = item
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
		if value.Exists() {
			r.respell(key, value, encode(fallback))
		}
		return fallback
	case gjson.Number:
		r.respell(key, value, encode(value.Raw))
		return value.Raw
	case gjson.String:
		return value.Str
	default:
		r.fail(value, "the %s's %q must be text, written in quotes", r.what, key)
		return ""
	}
}

// loose is text for a field that an import takes in any form, or does not read.
func (r record) loose(key string) string { return textOf(r.get(key)) }

// choice is text that an import takes only in lower case, if it is one of these.
func (r record) choice(key, fallback string, choices ...string) string {
	written := r.text(key, fallback)
	if lower := strings.ToLower(written); lower != written && slices.Contains(choices, lower) {
		r.respell(key, r.get(key), encode(lower))
		return lower
	}
	return written
}

func (r record) required(key string) string {
	if r.get(key).Type == gjson.Null {
		r.fail(r.whole, "this %s has no %q; add one", r.what, key)
	}
	return r.text(key, "")
}

func (r record) flag(key string, fallback bool) bool {
	value, flag := r.get(key), fallback
	if !value.Exists() || value.IsBool() {
		return value.Bool() || fallback && !value.Exists()
	}
	if value.Type != gjson.Null {
		var err error
		if flag, err = strconv.ParseBool(value.String()); err != nil {
			r.fail(value, "the %s's %q must be true or false", r.what, key)
		}
	}
	r.respell(key, value, encode(flag))
	return flag
}

func (r record) number(key string) int {
	value := r.get(key)
	n, ok := parseWhole(value.String())
	if !ok && value.Type != gjson.Null {
		r.fail(value, "the %s's %q must be a whole number", r.what, key)
	} else if value.Exists() && value.Type != gjson.Number {
		r.respell(key, value, encode(n))
	}
	return int(n)
}

// table reads the object at key as it was meant, given the form that each of its keys must have.
func (r record) table(key string, formOf func(string) form) cluster.Table {
	value := r.get(key)
	if empty(value) {
		if value.Raw == "null" {
			r.respell(key, value, "{}")
		}
		return nil
	}
	id := [2]string{r.what, value.Raw}
	table, seen := r.tables[id]
	if seen {
		return table
	}
	if err := json.Unmarshal([]byte(asObject(value)), &table); err != nil {
		r.fail(value, "the %s's %q must be an object, written in { }", r.what, key)
		return nil
	}
	flawless := len(r.flaws)
	if value.IsArray() {
		r.flaw(value, "%s must be written as an object, not as a list of pairs", key)
	}
	for _, name := range slice.Keys(table) {
		r.mendMember(value, table, name, formOf(name))
	}
	if len(r.flaws) == flawless {
		r.tables[id] = table
	} else {
		r.replace(value, editTable(value, table))
	}
	return table
}

func (r record) mendMember(object gjson.Result, table cluster.Table, key string, f form) {
	written := table[key]
	meant := f.meant(written)
	if name, ok := written.(string); ok && r.what == "queue" && key == "x-queue-type" && name != "undefined" {
		if meant = string(queueType(name)); name == "" {
			meant = nil
		}
	}
	if meant != nil && reflect.DeepEqual(meant, written) {
		return
	}
	at := object
	if object.IsObject() {
		at = r.record(object, "", nil).get(key)
	}
	if table[key] = meant; meant == nil {
		r.flaw(at, "%s must be left out, not written %s", key, encode(written))
		delete(table, key)
	} else {
		r.flaw(at, "%s must be written %s, not %s", key, encode(meant), encode(written))
	}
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
