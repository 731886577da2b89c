package kafka

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
)

// Filter picks a group's messages out of a topic: any one of its rules must
// hold. An empty Filter takes every message.
type Filter []Rule

// Rule is one path through the bindings: all of its conditions must hold.
type Rule []Condition

// Condition is one binding's test. Exactly one of its tests is set.
type Condition struct {
	KeyIs      *string        `json:"key_is,omitempty"`
	KeyMatches string         `json:"key_matches,omitempty"` // a topic exchange's pattern
	Headers    *cluster.Table `json:"headers,omitempty"`     // a headers exchange's binding arguments
	// PropertiesKey is the binding's, where JSON does not give the types of Headers.
	PropertiesKey string `json:"properties_key,omitempty"`
	// NoneOf holds for what an exchange leaves to its alternate.
	NoneOf []Condition `json:"none_of,omitempty"`
}

// Accepts reports whether the queue would have got a message.
func (f Filter) Accepts(key string, headers cluster.Table) bool {
	keys := cluster.RoutingKeys(key, headers)
	return len(f) == 0 || slices.ContainsFunc(f, func(rule Rule) bool {
		return !slices.ContainsFunc(rule, func(c Condition) bool { return !c.holds(keys, headers) })
	})
}

// Typed is the filter with its headers' real types, which Accepts needs for a message's own.
func (f Filter) Typed() Filter {
	return mapped(f, func(rule Rule) Rule { return mapped(rule, Condition.typed) })
}

func (c Condition) typed() Condition {
	if c.NoneOf = mapped(c.NoneOf, Condition.typed); c.Headers != nil {
		if exact := (cluster.Binding{Arguments: *c.Headers, PropertiesKey: c.PropertiesKey}).ExactArguments(); exact.Typed != nil {
			c.Headers = new(cluster.Table(exact.Typed))
		}
	}
	return c
}

func (c Condition) holds(keys []string, headers cluster.Table) bool {
	switch {
	case c.KeyIs != nil:
		return slices.Contains(keys, *c.KeyIs)
	case c.KeyMatches != "":
		return slices.ContainsFunc(keys, func(key string) bool { return cluster.TopicMatches(c.KeyMatches, key) })
	case c.Headers != nil:
		return cluster.HeadersMatch(*c.Headers, headers)
	}
	return !slices.ContainsFunc(c.NoneOf, func(other Condition) bool { return other.holds(keys, headers) })
}

// String words the filter: `key matches "a.*" or key is "b"`.
func (f Filter) String() string {
	return joined(f, " or ", func(rule Rule) string {
		if len(rule) > 1 && len(f) > 1 {
			return "(" + joined(rule, " and ", Condition.String) + ")"
		}
		return joined(rule, " and ", Condition.String)
	})
}

func (c Condition) String() string {
	switch {
	case c.KeyIs != nil:
		return "key is " + strconv.Quote(*c.KeyIs)
	case c.KeyMatches != "":
		return "key matches " + strconv.Quote(c.KeyMatches)
	case c.Headers != nil:
		arguments, _ := json.Marshal(c.Headers)
		return "headers match " + string(arguments)
	}
	return "not (" + joined(c.NoneOf, " or ", Condition.String) + ")"
}

func joined[T any](items []T, separator string, word func(T) string) string {
	return strings.Join(mapped(items, word), separator)
}

func mapped[T, U any](items []T, convert func(T) U) []U {
	converted := make([]U, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

func sortedSet[T interface{ ~string | ~int }](items []T) []T {
	slices.Sort(items)
	return slices.Compact(items)
}
