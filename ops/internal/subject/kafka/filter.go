package kafka

import (
	"encoding/json"
	"slices"
	"strconv"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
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

// Typed is the filter with its headers' real types, as a broker of that version compares them.
// Accepts needs that for a message's own.
func (f Filter) Typed(v cluster.Version) Filter {
	var typed func(Condition) Condition
	typed = func(c Condition) Condition {
		if c.NoneOf = slice.Map(c.NoneOf, typed); c.Headers == nil {
			return c
		}
		exact := cluster.Binding{Arguments: *c.Headers, PropertiesKey: c.PropertiesKey}.ExactArguments().Typed
		for name, value := range exact {
			if stamp, is := value.(time.Time); is && !v.AtLeast(3, 13, 0) { // then it matched a message's
				exact[name] = stamp.UnixMilli()
			}
		}
		if exact != nil {
			c.Headers = new(cluster.Table(exact))
		}
		return c
	}
	return slice.Map(f, func(rule Rule) Rule { return slice.Map(rule, typed) })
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

func subscription(topics []string, filters map[string]Filter) []string {
	return slice.Map(topics, func(topic string) string {
		if filter := filters[topic]; filter != nil {
			return topic + " where " + filter.String()
		}
		return topic
	})
}
