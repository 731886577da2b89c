package cluster

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"
)

// topicWords splits a key or pattern. The empty key has no words, while "." has two empty ones.
func topicWords(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func hasWildcard(pattern string) bool {
	return strings.ContainsAny(pattern, "*#") &&
		slices.ContainsFunc(topicWords(pattern), func(word string) bool { return word == "*" || word == "#" })
}

func TopicMatches(pattern, key string) bool {
	var root topicNode
	root.insert(&Binding{RoutingKey: pattern})
	return len(root.match(key)) > 0
}

// topicNode is a trie of patterns, by word.
type topicNode struct {
	next     map[string]*topicNode
	repeats  bool // reached by "#", so it takes any number of words
	bindings []*Binding
}

func (n *topicNode) insert(b *Binding) {
	for _, word := range topicWords(b.RoutingKey) {
		if n.next == nil {
			n.next = map[string]*topicNode{}
		}
		if n.next[word] == nil {
			n.next[word] = &topicNode{repeats: word == "#"}
		}
		n = n.next[word]
	}
	n.bindings = append(n.bindings, b)
}

// match advances all live nodes a word at a time, so that "#.#.#" cannot make it backtrack.
func (n *topicNode) match(key string) []*Binding {
	live := n.enter(nil)
	for _, word := range topicWords(key) {
		var next []*topicNode
		for _, node := range live {
			if node.repeats {
				next = node.enter(next)
			}
			next = node.next["*"].enter(node.next[word].enter(next))
		}
		live = next
	}
	var matched []*Binding
	for _, node := range live {
		matched = append(matched, node.bindings...)
	}
	return matched
}

// enter adds the node, and those that follow it by a "#" which takes no word.
func (n *topicNode) enter(live []*topicNode) []*topicNode {
	for ; n != nil && !slices.Contains(live, n); n = n.next["#"] {
		live = append(live, n)
	}
	return live
}

// HeadersMatch reports whether a headers exchange's binding, given by its arguments, matches a message's headers.
func HeadersMatch(binding, headers Table) bool {
	mode, withX := strings.CutSuffix(binding.Text("x-match"), "-with-x")
	needsAll := mode != "any"
	for name, want := range binding {
		if name == "x-match" || !withX && strings.HasPrefix(name, "x-") {
			continue
		}
		got, present := headers[name]
		if matches := present && (want == nil || sameField(want, got)); matches != needsAll {
			return matches
		}
	}
	return needsAll
}

// sameField compares as the broker does: whole numbers and fractions each by value, whatever their width, and text
// by its bytes. From 3.13 it reads a binding's timestamp in seconds and a message's in milliseconds,
// so those never match.
func sameField(bound, sent any) bool {
	if stamp, is := sent.(time.Time); is {
		sent = stamp.UnixMilli()
	}
	plain := func(field any) any {
		switch v := field.(type) {
		case []byte:
			return string(v)
		case time.Time:
			return v.Unix()
		case json.Number:
			if whole, err := v.Int64(); err == nil {
				return whole
			}
			field, _ = v.Float64()
		}
		switch v := reflect.ValueOf(field); {
		case v.CanInt():
			return v.Int()
		case v.CanUint():
			return int64(v.Uint())
		case v.CanFloat():
			return struct{ Fraction float64 }{v.Float()} // apart from the whole number that prints alike
		}
		return field
	}
	return Table{"": plain(bound)}.Equal(Table{"": plain(sent)})
}
