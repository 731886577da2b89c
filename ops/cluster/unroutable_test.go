package cluster

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warren/warren/ops/slice"
)

func TestUnroutableRate(t *testing.T) {
	for name, c := range map[string]struct {
		totals []int64
		want   float64
	}{
		"steady":             {[]int64{0, 0, 9, 59, 109, 159, 209}, 10},
		"just begun":         {[]int64{0, 0, 0, 0, 9, 59}, 10},
		"one burst":          {[]int64{0, 0, 0, 100, 100, 100}, 20},
		"slow":               {[]int64{0, 1, 1, 2, 2, 3, 3}, 0.1},
		"cured":              {[]int64{0, 50, 100, 100, 100, 100}, 0},
		"strays":             {[]int64{70, 70, 71, 71, 72}, 0},
		"a node has gone":    {[]int64{900, 900, 300, 300, 300}, 0},
		"it has never moved": {nil, 0},
	} {
		var total Trend
		for i, n := range c.totals {
			total = append(total, Sample{At: int64(i) * 5000, Value: n})
		}
		if got := UnroutableRate(total); got != c.want {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}

func TestFindLeaks(t *testing.T) {
	x := func(name string, in, out int64) Throughput { return Throughput{Exchange: name, In: in, Out: out} }
	for want, exchanges := range map[string][]Throughput{
		"lossy 100":                 {x("busy", 50_000, 49_700), x("lossy", 130, 30), x("idle", 0, 0)},
		"a 60, b 40":                {x("b", 40, 0), x("a", 60, 0)},
		"hidden 100 or [even]":      {x("even", 100, 300), x("hidden", 200, 300), x("sure", 110, 170), x("small", 20, 30)},
		"thrice 100":                {x("single", 300, 300), x("thrice", 300, 600)},
		"late 100":                  {x("late", 80, 0), x("busy", 400, 900)},
		"only 100":                  {x("only", 33, 0), x("sure", 400, 1900)},
		"partly 100":                {x("partly", 170, 140), x("other", 150, 200)},
		"celeryev 100":              {x("burst", 80, 0), x("celeryev", 100, 0)},
		"celeryev 98, real 2":       {x("real", 2, 0), x("celeryev", 98, 0)},
		"celeryev 100 or [fanning]": {x("fanning", 110, 150), x("celeryev", 200, 500)},
		"":                          {x("small", 20, 20)},
	} {
		leaks := FindLeaks(100, exchanges, func(name string, copies float64) bool {
			return name != "sure" && (name != "single" || copies <= 1)
		})
		got := strings.Join(slice.Map(leaks, func(l Leak) string {
			return strings.TrimSuffix(fmt.Sprintf("%s %.0f or %v", l.Exchange, 100*l.Share, l.Or), " or []")
		}), ", ")
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestUnroutableRisks(t *testing.T) {
	at := func(vhost string, rate float64, leaks ...Leak) Unroutable {
		return Unroutable{Vhost: vhost, Dropped: rate, Exchanges: leaks}
	}
	s := &Snapshot{Unroutable: []Unroutable{
		at("a", 100, Leak{Exchange: "celeryev", Share: 0.98}, Leak{Exchange: "orders", Share: 0.02}),
		at("b", 50, Leak{Exchange: "celery.pidbox", Share: 1}),
		at("c", 27, Leak{Share: 1}),
		at("d", 10, Leak{Exchange: "later", Type: DelayedExchange, Share: 1}),
		at("e", 0.1),
	}}
	said := func() string {
		return strings.Join(slice.Map(unroutableRisks(s), func(r Risk) string {
			return fmt.Sprintln(r.Severity, r.Summary, r.Subject)
		}), "")
	}
	const want = `warning c: 27 messages a second reach no queue, likely at the default exchange {exchange c amq.default}
warning a: 2 messages a second reach no queue, likely at orders {exchange a orders}
warning e: 6 messages a minute reach no queue {vhost  e}
notice b and d: 60 messages a second reach no queue at exchange celery.pidbox, as is usual there ` +
		"{exchange b celery.pidbox}\n"
	if got := said(); got != want {
		t.Errorf("got\n%s", got)
	}
	for i := range 100 {
		s.Unroutable = append(s.Unroutable, at(fmt.Sprint("v", i), 1))
	}
	if got := said(); strings.Count(got, "\n") != namedUnroutable+2 || !strings.Contains(got, "in 95 more vhosts") {
		t.Errorf("got\n%s", got)
	}
}

func TestTakesAll(t *testing.T) {
	x := func(name, kind, alternate string) Exchange {
		return Exchange{Name: name, Type: kind, Arguments: Table{"alternate-exchange": alternate}}
	}
	router := NewRouter(&Snapshot{
		Exchanges: []Exchange{
			x("all", "topic", ""), x("some", "topic", ""), x("caught", "direct", "all"), x("onward", "direct", "all"),
			x("empty", "fanout", "empty"),
		},
		Bindings: []Binding{
			{Source: "all", RoutingKey: "#", DestinationType: ToQueue},
			{Source: "some", RoutingKey: "*", DestinationType: ToQueue},
			{Source: "onward", RoutingKey: "k", DestinationType: ToExchange, Destination: "empty"},
		},
	})
	for name, want := range map[string]bool{"all": true, "caught": true, "some": false, "onward": false, "empty": false} {
		if router.TakesAll("", name) != want {
			t.Errorf("TakesAll(%s) is not %t", name, want)
		}
	}
}
