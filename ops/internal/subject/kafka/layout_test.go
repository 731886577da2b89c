package kafka

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/bench"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

func shop() *cluster.Snapshot {
	return topology(
		"news:fanout - mail", "news - amq.gen-JzTY20BRgKO-HjmUJj0wLg", "news - amq.gen-AAAY20BRgKO-HjmUJj0wLg",
		"jobs:direct image resize", "jobs video resize",
		"orders:topic order.paid billing", "orders order.* audit", "orders #.eu >regional",
		"regional:direct order.eu tax", "regional unreachable tax", "spare:direct")
}

func TestTopicsAndGroups(t *testing.T) {
	l := layoutOf(t, layoutInput{Snapshot: shop()})
	expect(t, "a fanout exchange", exchangeOf(l, "news").Topics, "news")
	expect(t, "a direct exchange", exchangeOf(l, "jobs").Topics, "jobs.image", "jobs.video", "jobs.other")
	expect(t, "keys met downstream", exchangeOf(l, "orders").Topics,
		"orders.order.eu", "orders.order.paid", "orders.other")
	for queue, want := range map[string][]string{
		"billing": {"orders.order.paid"},
		"audit":   {"orders.order.eu", "orders.order.paid", `orders.other where key matches "order.*"`},
		"tax":     {"orders.order.eu", "regional.order.eu", "regional.unreachable"},
	} {
		g := l.groups[inRoot(queue)]
		expect(t, queue, subscription(g.Topics, g.Filters), want...)
	}
	if f := l.Families; len(f) != 1 || f[0].Instances != 2 || f[0].Group != "news.{instance}" {
		t.Errorf("families: %+v", f)
	}
	if spare := exchangeOf(l, "spare"); spare.Verdict != Unused || spare.Deletable || spare.Publishers.Known {
		t.Errorf("a file proves nothing about use: %+v", spare)
	}
	if !exchangeOf(layoutOf(t, layoutInput{Snapshot: shop(), Live: true}), "spare").Deletable {
		t.Error("a live exchange with no binding and no traffic is not offered for deletion")
	}
}

func TestWarrensOtherJobsAreNoPartOfALayout(t *testing.T) {
	const app = "orders:direct paid billing"
	plain := layoutOf(t, layoutInput{Snapshot: topology(app)})
	busy := layoutOf(t, layoutInput{Snapshot: topology(app, "orders paid warren.dr.tap.billing",
		"orders paid warren.tap.1", "warren.into.1.2:fanout - billing", "warren.into.1.3:fanout - warren.aside.billing")})
	want, _ := json.Marshal(plain)
	if got, _ := json.Marshal(busy); string(got) != string(want) {
		t.Errorf("the layout is %s\nand without them %s", got, want)
	}
}

// features has one exchange for each feature that Kafka lacks.
func features() *cluster.Snapshot {
	s := topology("h:headers - plain", "a:direct k plain", "spill:fanout - plain",
		"d:x-delayed-message k plain", "hash:x-consistent-hash 1 plain",
		"p:fanout - urgent", "r:fanout - waiting", "x:fanout - rejecting", "e:fanout - expiring", "void:topic")
	s.Exchanges[1].Arguments = cluster.Table{"alternate-exchange": "spill"}
	s.Exchanges[3].Arguments = cluster.Table{"x-delayed-type": "direct"}
	s.Exchanges[9].PublishIn.Total = cluster.Known[int64](4)
	addQueue(s, "urgent", cluster.Table{"x-max-priority": 5})
	addQueue(s, "waiting", cluster.Table{"x-message-ttl": 30_000, "x-dead-letter-exchange": "x"})
	addQueue(s, "expiring", cluster.Table{"x-message-ttl": 1000})
	addQueue(s, "unbound", nil)
	s.Policies = []cluster.Policy{{
		Vhost: "/", Name: "dlx", Pattern: "^rejecting$", ApplyTo: "queues",
		Definition: cluster.Table{"dead-letter-exchange": "e"},
	}}
	return s
}

func TestEveryFeatureWithoutAnEqualGetsAProposal(t *testing.T) {
	l := layoutOf(t, layoutInput{Snapshot: features(), Live: true})
	for name, kind := range map[string]string{
		"h": "headers-exchange", "a": "alternate-exchange", "d": "delayed-exchange", "hash": "plugin-exchange",
		"p": "priorities", "r": "retry", "x": "dead-letters", "e": "expiry", "": "default-exchange",
		"void": "unrouted",
	} {
		x := exchangeOf(l, name)
		if expect(t, "decisions of "+x.label(), x.Decisions, kind); x.Verdict != NeedsDecision {
			t.Errorf("%s is %s", x.label(), x.Verdict)
		}
	}
	proposed := slice.Map(l.Decisions, func(d Decision) string { return d.Topic })
	proposed = slice.Filter(proposed, func(topic string) bool { return topic != "" })
	expect(t, "extra topics", proposed, "d.retry", "rejecting.dead-letter", "urgent.priority", "waiting.retry-30s")
	expect(t, "the default exchange", exchangeOf(l, "").Topics, "queue.unbound")
	expect(t, "waves along dead-lettering",
		[]int{exchangeOf(l, "r").Wave, exchangeOf(l, "x").Wave, exchangeOf(l, "e").Wave}, 1, 2, 3)
}

func TestNamesAreLegalAndDistinctAndThePlanIsStable(t *testing.T) {
	name := rapid.OneOf(rapid.StringMatching(`[aA._]{1,3}`), rapid.StringMatching(`[a/ é\x00]{1,2}`),
		rapid.StringMatching(`a{248,250}`))
	rapid.Check(t, func(r *rapid.T) {
		s := topology()
		for _, exchange := range rapid.SliceOfNDistinct(name, 1, 5, rapid.ID).Draw(r, "exchanges") {
			kind := rapid.SampledFrom([]string{"direct", "fanout"}).Draw(r, "type")
			s.Exchanges = append(s.Exchanges, cluster.Exchange{Vhost: "/", Name: exchange, Type: kind})
			for _, key := range rapid.SliceOfNDistinct(name, 1, 4, rapid.ID).Draw(r, "keys") {
				addQueue(s, key, nil)
				s.Bindings = append(s.Bindings, binding(exchange, inRoot(key), key))
			}
		}
		l := layoutOf(t, layoutInput{Snapshot: s})
		topics := slice.Map(l.Topics, func(t Topic) string { return t.Name })
		for _, names := range [][]string{topics, slice.Map(l.Groups, func(g *Group) string { return g.Group })} {
			if slices.ContainsFunc(names, func(name string) bool { return !legalName(name) }) ||
				len(slice.Distinct(slice.Map(names, fold))) != len(names) {
				r.Fatalf("illegal or colliding: %q", names)
			}
		}
		file, err := l.mapFile()
		if err != nil {
			r.Fatal(err)
		}
		m, err := parseMap(file)
		if err != nil {
			r.Fatal(err)
		}
		slices.Reverse(s.Exchanges)
		slices.Reverse(s.Bindings)
		want, _ := json.Marshal(l)
		for _, in := range []layoutInput{{Snapshot: s}, {Snapshot: s, Map: m}} {
			if got, _ := json.Marshal(layoutOf(t, in)); !bytes.Equal(got, want) {
				r.Fatalf("the same input gave\n%s\nand\n%s", want, got)
			}
		}
	})
}

// ring has services that pass messages in a circle.
func ring() *cluster.Snapshot {
	s := topology("in:fanout - q0", "a:fanout - qa", "b:fanout - qb", "c:fanout - qc",
		"out:fanout - >sink", "sink:fanout - qs")
	s.Overview.RatesMode = "detailed"
	for i, service := range [][3]string{
		{"front", "q0", "a"}, {"one", "qa", "b"}, {"two", "qb", "c"}, {"three", "qc", "a"}, {"three", "qc", "out"},
	} {
		connection := fmt.Sprint("connection ", i)
		s.Connections = append(s.Connections, cluster.Connection{Name: connection, ClientName: service[0]})
		s.Consumers = append(s.Consumers, cluster.Consumer{Queue: inRoot(service[1]), Connection: connection})
		s.Publishers = append(s.Publishers, cluster.Publisher{Vhost: "/", Exchange: service[2], Connection: connection})
	}
	slices.SortFunc(s.Publishers, cluster.Publisher.Compare)
	return s
}

func TestAPluginThatHasNotLoggedInIsNamedByItsConnection(t *testing.T) {
	serviceOf := serviceNames(&cluster.Snapshot{})
	expect(t, "services", []string{serviceOf("<a@b.1.2.0>", "none", ""), serviceOf("c", "app", "10.0.0.1")},
		"<a@b.1.2.0>", "app@10.0.0.1")
}

func TestWavesFollowServicesAndARingIsAdvice(t *testing.T) {
	l := layoutOf(t, layoutInput{Snapshot: ring(), Live: true})
	expect(t, "waves", slice.Map(l.Waves, func(w Wave) string { return fmt.Sprint(w.Exchanges, w.Ring) }),
		"[/in] false", "[/a] true", "[/b] true", "[/c] true", "[/out /sink] false")
	expect(t, "services", slice.Map(l.Services, func(s Service) string { return s.Name + " " + s.brokers() }),
		"front uses both brokers from wave 1 to wave 2", "one uses both brokers from wave 2 to wave 3",
		"three uses both brokers from wave 2 to wave 5", "two uses both brokers from wave 3 to wave 4")
	expect(t, "partitions for two consumers", []int{exchangeOf(l, "c").Partitions}, 2)
	expect(t, "publishers",
		[]string{clients(exchangeOf(l, "a").Publishers, 5), clients(exchangeOf(l, "in").Publishers, 5)},
		"front and three", "unknown")
}

func TestTrafficIsCountedOverTheWindow(t *testing.T) {
	before, now := topology("a:fanout - q"), topology("a:fanout - q")
	before.Exchanges[0].PublishIn.Total = cluster.Known[int64](1000)
	now.Exchanges[0].PublishIn.Total = cluster.Known[int64](46_000)
	l := layoutOf(t, layoutInput{Snapshot: now, Earlier: before, Window: 10 * time.Second, Live: true})
	x := exchangeOf(l, "a")
	expect(t, "traffic", []string{x.traffic(), l.Window, fmt.Sprint(x.Partitions)},
		"45,000, 4500.0/s", "messages and rates over the last 10s", "5")
}

func TestAMeshOfWildcardsEndsQuicklyAndSaysSo(t *testing.T) {
	var lines []string
	for level := range 30 {
		for _, pattern := range []string{"a.#", "#.b"} {
			lines = append(lines, fmt.Sprintf("x%d:topic %s >x%d", level, pattern, level+1))
		}
	}
	l := layoutOf(t, layoutInput{Snapshot: topology(append(lines, "x30:fanout - q")...)})
	expect(t, "decisions", exchangeOf(l, "x0").Decisions, "tangled-bindings")
}

func TestMapFile(t *testing.T) {
	const head = "version = 1\n[[exchange]]\nname = 'orders'\n"
	layoutWith := func(file string) (*Layout, error) {
		path := filepath.Join(t.TempDir(), "m.toml")
		must(t, os.WriteFile(path, []byte(file), 0o600))
		m, err := readMap(path)
		if err != nil {
			return nil, err
		}
		return newLayout(layoutInput{Snapshot: shop(), Map: m})
	}
	file := head + "topic = 'rest'\n[exchange.keys]\n'order.new' = ''\n'order.paid' = 'jobs_image'\n" +
		"[[group]]\nqueue = 'audit'\nname = 'auditors'\n"
	l, err := layoutWith("\ufeff" + strings.ReplaceAll(file, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}
	g := l.groups[inRoot("audit")]
	expect(t, g.Group, append(g.Topics, g.Group), "jobs_image", "orders.order.eu", "orders.order.new", "rest", "auditors")
	if image := exchangeOf(l, "jobs").Routes.Keys["image"]; !strings.HasPrefix(image, "jobs.image-") {
		t.Errorf("%s collides with a name in the map", image)
	}
	for file, want := range map[string]string{
		"":                                           "version = 1",
		"version = 2\nnew = 1":                       "upgrade warren",
		"version = 1\n[[exchange]\n":                 "line 2",
		head + "partitions = 'two'":                  "line 4: that value is of the wrong kind",
		head + "topic =\u00a0'a'":                    "no-break space",
		head + "partitions = -1":                     "give 1 to",
		head + "topic = 'a b'":                       "letters, digits",
		head + "[[exchange]]\nname = 'orders'":       "listed twice",
		head + "keys = {a = 'x.y', b = 'x_y'}":       "both named",
		"version = 1\n[[exchange]]\nname = 'ordres'": "has none of that name",
		"version = 1\n[[exchange]]\nname = 'news'\nkeys = {a = ''}": "does not route by key",
		"version = 1\n[[group]]\nqueue = 'nope'\nname = 'g'":        "has none of that name",
		"version = 1\n# caf\xe9":                                    "UTF-8",
	} {
		if _, err := layoutWith(file); !errors.Is(err, plan.ErrBadInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %q", file, err, want)
		}
	}
}

// manyQueues is a cluster with 100 queues to an exchange, of all three types, and 200 policies.
func manyQueues(n int) *cluster.Snapshot {
	s, dice := topology(), rand.New(rand.NewPCG(1, 2))
	for i := range n {
		exchange, queue := fmt.Sprint("exchange.", i/100), fmt.Sprint("service.", i/100, ".queue.", i)
		if i%100 == 0 {
			kind := []string{"topic", "direct", "fanout"}[i/100%3]
			s.Exchanges = append(s.Exchanges, cluster.Exchange{Vhost: "/", Name: exchange, Type: kind})
		}
		key := fmt.Sprint("event.", dice.IntN(80))
		if i%25 == 0 {
			key = "event.*"
		}
		s.Queues = append(s.Queues, cluster.Queue{QueueID: inRoot(queue), Type: cluster.Quorum})
		s.Bindings = append(s.Bindings, binding(exchange, inRoot(queue), key))
	}
	for i := range 200 {
		s.Policies = append(s.Policies, cluster.Policy{
			Vhost: "/", Name: fmt.Sprint("p", i), Pattern: fmt.Sprintf(`^service\.%d\.`, i),
			Definition: cluster.Table{"dead-letter-exchange": "dead"},
		})
	}
	s.Sort()
	return s
}

func BenchmarkKafkaPlan(b *testing.B) {
	for b.Loop() {
		bench.Scaling(b, func(queues int) func() {
			s := manyQueues(queues)
			return func() {
				if _, err := json.Marshal(layoutOf(b, layoutInput{Snapshot: s})); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
