package tui

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/views"
)

var manyRows = flag.Int("rows", 100_000, "how many rows the long lists of the benchmarks have")

// longList is a screen, by the command and the keys that open it, with the way to give a cluster one more row of it.
type longList struct {
	name, command string
	keys          []string
	add           func(s *cluster.Snapshot, name string, n int)
}

var longLists = []longList{
	{"queues", "queues", nil, addQueue},
	{"streams", "streams", nil, addStream},
	{"policies", "policies", nil, addPolicy},
	{"policy", "policy limits -p prod", nil, addContestedQueue},
	{"findings", "audit", []string{"j", "enter"}, addMirroredQueue},
	{"verdicts", "audit", []string{"v"}, addMirroredQueue},
	{"exchanges", "exchanges", nil, addExchange},
	{"exchange", "exchange shop -p prod", nil, addBoundQueue},
	{"bindings", "bindings", nil, addBoundQueue},
	{"route", "route all key -p prod", nil, addBoundQueue},
	{"path", "path reports -p prod --all", nil, addBoundQueue},
	{"connections", "connections", nil, addClient},
	{"connection", "connection storefront", nil, addChannel},
	{"channels", "channels", nil, addClient},
	{"consumers", "consumers", nil, addClient},
	{"clients", "clients", nil, addClient},
	{"users", "users", nil, addClient},
	{"vhosts", "vhosts", nil, addVhost},
	{"shovels", "shovels", nil, addShovel},
	{"history", "history", nil, addEvent},
}

func addQueue(s *cluster.Snapshot, name string, n int) {
	s.Queues = append(s.Queues, sampleQueue(name, cluster.Quorum, int64(n), n%4+1, (n+1)%4+1, (n+2)%4+1))
}

// addContestedQueue also gives the vhost its 200 policies.
func addContestedQueue(s *cluster.Snapshot, name string, n int) {
	if i := len(s.Policies); i < 200 {
		s.Policies = append(s.Policies, cluster.Policy{
			Vhost: "prod", Name: name, Pattern: fmt.Sprintf(`^Service-%d\.`, 2*i), ApplyTo: "queues", Priority: i,
		})
	}
	addQueue(s, name, n)
}

func addMirroredQueue(s *cluster.Snapshot, name string, n int) {
	s.Queues = append(s.Queues, sampleQueue("legacy."+name, cluster.Classic, int64(n), 1, 2))
}

func addStream(s *cluster.Snapshot, name string, n int) {
	q := sampleQueue(name, cluster.Stream, int64(n), 1, 2, 4)
	q.Arguments = cluster.Table{"x-max-age": fmt.Sprint(n%30+1, "D")}
	s.Queues = append(s.Queues, q)
}

func addBoundQueue(s *cluster.Snapshot, name string, n int) {
	q := sampleQueue(name, cluster.Classic, int64(n), 1)
	q.Arguments = cluster.Table{"x-dead-letter-exchange": "dlx", "x-dead-letter-routing-key": "dead"}
	s.Queues, s.Rates[q.QueueID] = append(s.Queues, q), cluster.Rates{In: cluster.Known(float64(n))}
	s.Bindings = append(s.Bindings, cluster.Binding{
		Vhost: "prod", Source: "shop", RoutingKey: fmt.Sprint("order.", n), DestinationType: cluster.ToQueue,
		Destination: name,
	}, cluster.Binding{Vhost: "prod", Source: "all", DestinationType: cluster.ToQueue, Destination: name})
}

func addPolicy(s *cluster.Snapshot, name string, n int) {
	s.Policies = append(s.Policies, cluster.Policy{
		Vhost: fmt.Sprint("tenant-", n/10), Name: name, Pattern: "^orders", ApplyTo: "queues", Priority: n % 100,
		Definition: cluster.Table{"max-length": n, "overflow": "reject-publish"},
	})
}

func addExchange(s *cluster.Snapshot, name string, n int) {
	s.Exchanges = append(s.Exchanges, cluster.Exchange{
		Vhost: "prod", Name: name, Type: "fanout", PublishIn: cluster.Counter{Rate: cluster.Known(float64(n))},
	})
}

func addClient(s *cluster.Snapshot, name string, n int) {
	host := fmt.Sprintf("10.%d.%d.7", n%200, n/200%200)
	s.Connections = append(s.Connections, cluster.Connection{
		Name: fmt.Sprintf("%s:%d -> 10.0.1.1:5672", host, len(s.Connections)), Vhost: "prod", User: name, PeerHost: host,
		ClientName: name, Node: "rabbit@mq1", State: "running", Protocol: "AMQP 0-9-1", Channels: cluster.Known[int64](1),
		ConnectedAt: threeAM.Add(-time.Duration(n) * time.Second),
	})
	addChannel(s, name, n)
}

// addChannel gives the newest connection a channel with a consumer.
func addChannel(s *cluster.Snapshot, name string, n int) {
	c := s.Connections[len(s.Connections)-1]
	channel := fmt.Sprintf("%s (%d)", c.Name, len(s.Channels))
	s.Channels = append(s.Channels, cluster.Channel{
		Name: channel, Connection: c.Name, Vhost: "prod", User: c.User, State: "running", Unacked: cluster.Known(int64(n)),
	})
	s.Consumers = append(s.Consumers, cluster.Consumer{
		Queue: cluster.QueueID{Vhost: "prod", Name: name}, Tag: fmt.Sprint("ctag-", n), Channel: channel,
		Connection: c.Name, User: c.User, Prefetch: cluster.Known(int64(n % 100)), AckRequired: true, Active: true,
	})
}

func addVhost(s *cluster.Snapshot, name string, n int) {
	s.Vhosts = append(s.Vhosts, cluster.Vhost{Name: name, Description: fmt.Sprint("Tenant ", n)})
}

func addShovel(s *cluster.Snapshot, name string, n int) {
	s.ShovelLinks = append(s.ShovelLinks, cluster.Link{
		Kind: cluster.ShovelLink, Vhost: "prod", Name: name, State: cluster.LinkRunning,
		Source:      cluster.LinkEnd{Local: true, Vhost: "prod", Queue: fmt.Sprint("outbox-", n)},
		Destination: cluster.LinkEnd{URIs: []string{"amqp://eu/prod"}, Vhost: "prod", Queue: name},
	})
}

func addEvent(s *cluster.Snapshot, name string, n int) {
	at := threeAM.Add(time.Duration(len(s.Timeline)-*manyRows) * time.Second)
	s.Timeline = append(s.Timeline, cluster.Event{
		ID: fmt.Sprint(len(s.Timeline)), Start: at, End: cluster.Known(at), Kind: "queue-added", Severity: cluster.Notice,
		Summary: fmt.Sprintf("Queue prod/%s added: max-length=%d", name, n),
		Queues:  []cluster.QueueID{{Vhost: "prod", Name: name}},
	})
}

// open shows the list with so many more rows, in no order. A node is down, so that most queues are at risk.
func (l longList) open(b *testing.B, rows int) *scenario {
	s, random := withRouting(), rand.New(rand.NewPCG(1, 2))
	s.Nodes[2] = sampleWithNodeDown().Nodes[2]
	s.Exchanges = append(s.Exchanges, cluster.Exchange{Vhost: "prod", Name: "all", Type: "fanout"})
	for _, part := range []cluster.Part{
		cluster.PartChannels, cluster.PartUsers, cluster.PartShovelLinks, cluster.PartStreams, cluster.PartRates,
	} {
		s.Readings[part] = s.Readings[cluster.PartQueues]
	}
	for i := range rows {
		l.add(s, fmt.Sprintf("Service-%d.events.%08x", i%50, random.Uint32()), random.IntN(100_000))
	}
	s.Sort()
	console := play(b, s).resize(120, 40).command(l.command)
	console.theme.Colors = views.Colors256
	console.until("a list", func() bool { return console.list().Len() > 0 }).press(l.keys...)
	return console.until("every row", func() bool { return console.list().Len() >= rows })
}

func (s *scenario) list() *views.List { return &s.top().(*reading).list }

// timeKey is the time from a key to its finished frame.
func (s *scenario) timeKey(name string) time.Duration {
	msg, start := keyMsg(name), time.Now()
	s.Update(msg)
	s.View()
	return time.Since(start)
}

// slowest presses the keys in turn, some times over. It gives the key whose median time is the longest.
func (s *scenario) slowest(turns int, keys []string) (ms float64, which int) {
	times := make([][]time.Duration, len(keys))
	for range turns {
		for i, key := range keys {
			times[i] = append(times[i], s.timeKey(key))
		}
	}
	for i := range keys {
		if slices.Sort(times[i]); times[i][turns/2].Seconds()*1000 > ms {
			ms, which = times[i][turns/2].Seconds()*1000, i
		}
	}
	return ms, which
}

// figures are the time from key to frame as a multiple of that with 100 rows, and the slowest filter key and sort.
func (l longList) figures(b *testing.B) map[string]float64 {
	const moves, turns = 400, 3
	short, long := l.open(b, 100), l.open(b, *manyRows)
	runtime.GC()
	var inShort, inLong time.Duration
	for i := range moves {
		key := []string{"j", "pgdown", "k", "G", "k", "pgup", "j", "g"}[i%8]
		inShort += short.timeKey(key)
		inLong += long.timeKey(key)
	}
	orders := append(long.list().Orders(), "as they come")
	sort, order := long.slowest(turns, slices.Repeat([]string{"s"}, len(orders)))
	// Each filter is tried in the order of the last column, which is not that of the rows in memory.
	long.press(slices.Repeat([]string{"s"}, len(orders)-1)...)
	comparison := strings.ToLower(strings.ReplaceAll(orders[len(orders)-2], " ", "-")) + ">1"
	typed := strings.Fields("/ e v space ! 7 esc / " + strings.Join(strings.Split(comparison, ""), " ") + " esc")
	filter, last := long.slowest(turns, typed)
	b.Logf("%s: the slowest sort is by %s, and the slowest filter %q", l.name, orders[order], typed[:last+1])
	return map[string]float64{"x-100-rows": float64(inLong) / float64(inShort), "filter-ms": filter, "sort-ms": sort}
}

// BenchmarkLongLists reports the figures of each list, and then the worst of each figure.
func BenchmarkLongLists(b *testing.B) {
	worst := map[string]float64{}
	for _, l := range longLists {
		b.Run(l.name, func(b *testing.B) {
			for unit, figure := range l.figures(b) {
				b.ReportMetric(figure, unit)
				worst[unit] = max(worst[unit], figure)
			}
		})
	}
	b.Run("worst", func(b *testing.B) {
		for unit, figure := range worst {
			b.ReportMetric(figure, unit)
		}
	})
}

// BenchmarkSnapshot reports what a new snapshot costs in the background, and how long it holds up keys.
func BenchmarkSnapshot(b *testing.B) {
	s := longLists[0].open(b, *manyRows)
	var digesting, showing time.Duration
	for b.Loop() {
		start := time.Now()
		digest := cluster.NewDigest(s.cluster.Snapshot)
		digested := time.Now()
		s.take(digest)
		digesting, showing = digesting+digested.Sub(start), showing+time.Since(digested)
	}
	b.ReportMetric(digesting.Seconds()*1000/float64(b.N), "background-ms")
	b.ReportMetric(showing.Seconds()*1000/float64(b.N), "foreground-ms")
}
