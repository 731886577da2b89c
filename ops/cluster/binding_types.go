package cluster

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/warren/warren/ops/slice"
)

// The management API shows a binding's arguments without their types: a void as "undefined", a timestamp and
// every width of integer as a number. The broker routes and unbinds by the real ones. Its hash of them is
// shown, though, so the types are found by trying each reading until one has that hash.

// Decimal is AMQP's decimal: Value divided by ten Scale times.
type Decimal struct {
	Scale uint8
	Value int32
}

// ExactArguments are a binding's arguments as its client gave them.
type ExactArguments struct {
	// Typed has the Go types that stand for AMQP's; a nested table is a map[string]any. It is nil if JSON says all.
	Typed map[string]any
	// Lost says why no copy is sure to route alike, or is "".
	Lost string
}

// ExactArguments works the types out. A binding that the broker gave no hash for is taken as it reads.
func (b Binding) ExactArguments() ExactArguments {
	want, known := b.argumentsHash()
	if !known {
		return ExactArguments{}
	}
	// The likeliest first: what JSON gives, then clients that use one width for all, then anything.
	searches := []typeSearch{{asJSON: true, integers: integerTypes[:1]}}
	for i := range integerTypes {
		searches = append(searches, typeSearch{integers: integerTypes[i : i+1]})
	}
	searches = append(searches, typeSearch{integers: integerTypes}, typeSearch{integers: integerTypes, bytes: true})
	names := slice.Keys(b.Arguments)
	for _, s := range searches {
		var typed map[string]any
		s.tries = mostTypings
		s.fields(0, b.Arguments, names, false, map[string]any{}, func(h termHash, found map[string]any) bool {
			if s.tries--; uint32(h) == want {
				typed = maps.Clone(found)
			}
			return typed != nil || s.tries <= 0
		})
		switch {
		case typed == nil:
		case s.asJSON:
			return ExactArguments{}
		default:
			return ExactArguments{Typed: typed, Lost: unordered(typed)}
		}
	}
	return ExactArguments{Lost: "the types of its arguments cannot be told from what the broker shows"}
}

// TypedArguments are the arguments by which the broker matches, as far as they can be told.
func (b *Binding) TypedArguments() Table {
	if typed := b.ExactArguments().Typed; typed != nil {
		return typed
	}
	return b.Arguments
}

// unordered finds a table that a headers exchange would compare field by field, in an order that cannot be sent.
func unordered(arguments map[string]any) string {
	var hasOrder func(value any) bool
	hasOrder = func(value any) bool {
		switch v := value.(type) {
		case map[string]any:
			return len(v) > 1 || slices.ContainsFunc(slices.Collect(maps.Values(v)), hasOrder)
		case []any:
			return slices.ContainsFunc(v, hasOrder)
		}
		return false
	}
	matchesAll := strings.HasSuffix(Table(arguments).Text("x-match"), "-with-x")
	for _, name := range slice.Keys(arguments) {
		if hasOrder(arguments[name]) && (matchesAll || !strings.HasPrefix(name, "x-")) {
			return "the order of the fields in its argument " + name + " cannot be kept"
		}
	}
	return ""
}

// mostTypings bounds a search, and keeps a chance match of the 32-bit hash below one in 20,000.
const mostTypings = 200_000

type integerType struct {
	atom        string
	least, most int64
	value       func(int64) any
}

var integerTypes = []integerType{
	{"long", math.MinInt64, math.MaxInt64, func(n int64) any { return n }},
	{"signedint", math.MinInt32, math.MaxInt32, func(n int64) any { return int32(n) }},
	{"short", math.MinInt16, math.MaxInt16, func(n int64) any { return int16(n) }},
	{"byte", math.MinInt8, math.MaxInt8, func(n int64) any { return int8(n) }},
	{"unsignedbyte", 0, math.MaxUint8, func(n int64) any { return uint8(n) }},
	{"unsignedshort", 0, math.MaxUint16, func(n int64) any { return uint16(n) }},
	{"unsignedint", 0, math.MaxUint32, func(n int64) any { return uint32(n) }},
	{"timestamp", 0, math.MaxInt64, func(n int64) any { return time.Unix(n, 0).UTC() }},
}

// typeSearch walks the readings of a value, depth first. Each method hashes one reading on top of h and
// hands it to then, and stops when that returns true.
type typeSearch struct {
	asJSON   bool // only the types that the management API would give
	integers []integerType
	bytes    bool // text may be a byte array
	tries    int
}

// fields reads a list of {Name, Type, Value}. The broker sorts a binding's own, and not those of a nested table.
func (s *typeSearch) fields(
	h termHash, table map[string]any, names []string, anyOrder bool, read map[string]any,
	then func(termHash, map[string]any) bool,
) bool {
	if len(names) == 0 {
		return then(h.end(), read)
	}
	for i, name := range names {
		rest := slices.Delete(slices.Clone(names), i, i+1)
		if s.value(h.tuple(3).binary(name), table[name], func(h termHash, value any) bool {
			read[name] = value
			return s.fields(h, table, rest, anyOrder, read, then)
		}) {
			return true
		}
		if !anyOrder {
			break
		}
	}
	return false
}

func (s *typeSearch) items(h termHash, rest, read []any, then func(termHash, any) bool) bool {
	if len(rest) == 0 {
		return then(h.end(), slices.Clone(read))
	}
	return s.value(h.tuple(2), rest[0], func(h termHash, value any) bool {
		return s.items(h, rest[1:], append(read, value), then)
	})
}

func (s *typeSearch) value(h termHash, shown any, then func(termHash, any) bool) bool {
	switch v := shown.(type) {
	case bool:
		return then(h.atom("bool").atom(strconv.FormatBool(v)), v)
	case string:
		return s.text(h, v, then)
	case json.Number:
		return s.number(h, v, then)
	case []any:
		// Some releases show an empty table as an empty array.
		return s.items(h.atom("array"), v, []any{}, then) ||
			len(v) == 0 && !s.asJSON && then(h.atom("table").end(), map[string]any{})
	case map[string]any:
		return s.fields(h.atom("table"), v, slice.Keys(v), !s.asJSON, map[string]any{},
			func(h termHash, read map[string]any) bool { return then(h, maps.Clone(read)) })
	}
	return shown == nil && !s.asJSON && then(h.atom("void").atom("undefined"), nil)
}

func (s *typeSearch) text(h termHash, shown string, then func(termHash, any) bool) bool {
	if s.asJSON {
		return then(h.atom("longstr").binary(shown), shown)
	}
	if shown == "undefined" && then(h.atom("void").atom("undefined"), nil) {
		return true
	}
	if encoded, ok := strings.CutPrefix(shown, "Not UTF-8, base64 is: "); ok {
		if raw, err := base64.StdEncoding.DecodeString(encoded); err == nil &&
			(then(h.atom("binary").binary(string(raw)), raw) || then(h.atom("longstr").binary(string(raw)), string(raw))) {
			return true
		}
	}
	return then(h.atom("longstr").binary(shown), shown) || s.bytes && then(h.atom("binary").binary(shown), []byte(shown))
}

func (s *typeSearch) number(h termHash, shown json.Number, then func(termHash, any) bool) bool {
	if n, err := shown.Int64(); err == nil {
		fitting := slice.Filter(s.integers, func(t integerType) bool { return t.least <= n && n <= t.most })
		if len(fitting) == 0 {
			fitting = integerTypes[:1]
		}
		return slices.ContainsFunc(fitting, func(t integerType) bool { return then(h.atom(t.atom).integer(n), t.value(n)) })
	}
	f, _ := shown.Float64() // out of range, it matches nothing
	if found := then(h.atom("double").float(f), f); found || s.asJSON {
		return found
	}
	if float64(float32(f)) == f && then(h.atom("float").float(f), float32(f)) {
		return true
	}
	// A decimal is shown as SCALE.VALUE, which drops the value's last zeros.
	before, after, _ := strings.Cut(strconv.FormatFloat(f, 'f', -1, 64), ".")
	scale, err := strconv.ParseUint(before, 10, 8)
	value, _ := strconv.ParseInt(after, 10, 64)
	for ; err == nil && value <= math.MaxUint32; value *= 10 {
		found := then(h.atom("decimal").tuple(2).integer(int64(scale)).integer(value), Decimal{uint8(scale), int32(value)})
		if found || value == 0 {
			return found
		}
	}
	return false
}
