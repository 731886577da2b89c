package cluster

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTopicMatches(t *testing.T) {
	for _, c := range []struct {
		pattern, key string
		want         bool
	}{
		{"#", "", true}, {"*", "", false}, {"", "", true}, {"*.*", ".", true}, {"a.#", "a", true}, {"a.*", "a", false},
		{"a.*", "a.", true}, {"#.email", "high.email", true}, {"a.#.b", "a.x.y.b", true}, {"a.#.b", "a.b.c", false},
		{"a*", "ab", false}, {"a.b", "a.*", false},
		{strings.Repeat("#.", 60) + "z", strings.Repeat("a.", 120) + "b", false},
	} {
		if got := TopicMatches(c.pattern, c.key); got != c.want {
			t.Errorf("TopicMatches(%q, %q) = %v", c.pattern, c.key, got)
		}
	}
}

func TestHeadersMatch(t *testing.T) {
	headers := Table{"n": int32(1), "kind": "pdf", "x-team": "a", "at": time.Unix(7, 0), "ratio": float32(1.5)}
	for _, c := range []struct {
		binding Table
		want    bool
	}{
		{Table{}, true}, {Table{"x-match": "any"}, false},
		{Table{"n": json.Number("1"), "kind": "pdf"}, true}, {Table{"n": "1"}, false},
		{Table{"x-match": "any", "n": 2, "kind": "pdf"}, true}, {Table{"kind": nil}, true}, {Table{"size": nil}, false},
		{Table{"x-team": "b"}, true}, {Table{"x-match": "all-with-x", "x-team": "b"}, false},
		{Table{"x-match": "any-with-x", "x-team": "a"}, true},
		{Table{"at": time.Unix(7, 0)}, false}, {Table{"at": 7000}, true},
		{Table{"n": json.Number("1.0")}, false}, {Table{"ratio": json.Number("1.5")}, true},
	} {
		if got := HeadersMatch(c.binding, headers); got != c.want {
			t.Errorf("HeadersMatch(%v) = %v", c.binding, got)
		}
	}
}

func TestRoute(t *testing.T) {
	bind := func(source, key, kind, destination string) Binding {
		return Binding{Vhost: "/", Source: source, RoutingKey: key, DestinationType: kind, Destination: destination}
	}
	router := NewRouter(&Snapshot{
		Queues: []Queue{{QueueID: QueueID{"/", "all"}}},
		Exchanges: []Exchange{
			{Vhost: "/", Name: "in", Type: "topic", Arguments: Table{"alternate-exchange": "spare"}},
			{Vhost: "/", Name: "next", Type: "direct"}, {Vhost: "/", Name: "spare", Type: "fanout"},
			{Vhost: "/", Name: "hash", Type: "x-consistent-hash"}, {Vhost: "/", Name: "ruled", Type: "direct"},
		},
		Policies: []Policy{
			{Vhost: "/", Name: "ae", Pattern: "^ruled$", ApplyTo: "exchanges", Definition: Table{"alternate-exchange": "spare"}},
		},
		Bindings: []Binding{
			bind("in", "a.#", ToQueue, "all"), bind("in", "a.b", ToQueue, "all"), bind("in", "*.b", ToExchange, "next"),
			bind("next", "a.b", ToQueue, "exact"), bind("next", "a.b", ToExchange, "in"), bind("spare", "", ToQueue, "lost"),
			bind("in", "h", ToExchange, "hash"), bind("amq.topic", "#", ToQueue, "all"),
			bind("hash", "1", ToQueue, "all"),
		},
	})
	for _, c := range []struct {
		exchange, key     string
		headers           Table
		queues, undecided []string
	}{
		{exchange: "in", key: "a.b", queues: []string{"all", "exact"}},
		{exchange: "in", key: "z", queues: []string{"lost"}},
		{exchange: "in", key: "z.b"},
		{exchange: "in", key: "z", headers: Table{"CC": []any{"a"}}, queues: []string{"all"}},
		{exchange: "in", key: "h", undecided: []string{"hash"}},
		{exchange: "ruled", key: "z", queues: []string{"lost"}},
		{exchange: "amq.topic", key: "z", queues: []string{"all"}},
		{exchange: "", key: "all", queues: []string{"all"}},
		{exchange: "", key: "none"},
	} {
		got := router.Route("/", c.exchange, c.key, c.headers)
		if !slices.Equal(got.Queues, c.queues) || !slices.Equal(got.Undecided, c.undecided) {
			t.Errorf("%q with key %q reaches %+v, want %v and undecided %v", c.exchange, c.key, got, c.queues, c.undecided)
		}
	}
}
