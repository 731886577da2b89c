package kafka

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
)

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// topology reads lines such as "orders:topic order.* billing", which binds the queue billing,
// and "orders:topic # >audit", which binds the exchange audit. "-" is the empty key.
func topology(lines ...string) *cluster.Snapshot {
	s := &cluster.Snapshot{Context: "test", Readings: map[cluster.Part]cluster.Reading{}}
	s.Overview.RatesMode = "basic"
	for _, part := range wanted("").Parts {
		s.Readings[part] = cluster.Reading{At: noon}
	}
	for _, line := range lines {
		words := strings.Fields(line)
		name, kind, _ := strings.Cut(words[0], ":")
		if !slices.ContainsFunc(s.Exchanges, func(x cluster.Exchange) bool { return x.Name == name }) {
			s.Exchanges = append(s.Exchanges, cluster.Exchange{Vhost: "/", Name: name, Type: kind, Durable: true})
		}
		if len(words) == 1 {
			continue
		}
		b := binding(name, inRoot(words[2]), strings.TrimPrefix(words[1], "-"))
		if to, ok := strings.CutPrefix(words[2], ">"); ok {
			b.Destination, b.DestinationType = to, cluster.ToExchange
		} else {
			addQueue(s, b.Destination, nil)
		}
		s.Bindings = append(s.Bindings, b)
	}
	return s
}

func inRoot(name string) cluster.QueueID { return cluster.QueueID{Vhost: "/", Name: name} }

func addQueue(s *cluster.Snapshot, name string, arguments cluster.Table) {
	if _, exists := s.Queue(inRoot(name)); !exists {
		s.Queues = append(s.Queues, cluster.Queue{QueueID: inRoot(name), Type: cluster.Classic, Durable: true})
		s.Sort()
	}
	if q, _ := s.Queue(inRoot(name)); arguments != nil {
		q.Arguments = arguments
	}
}

func layoutOf(t testing.TB, in layoutInput) *Layout {
	t.Helper()
	l, err := newLayout(in)
	must(t, err)
	return l
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func exchangeOf(l *Layout, name string) *Exchange {
	return l.exchange("/", name)
}

func expect[T comparable](t testing.TB, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}
