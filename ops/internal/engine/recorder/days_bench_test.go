package recorder

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/bench"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/watch"
)

// busyCluster makes up the readings of 10,000 quorum queues on three nodes, of which a tenth are busy.
type busyCluster struct {
	*cluster.Snapshot
	random   *rand.Rand
	digest   *cluster.Digest
	busy     []int // their places in Queues
	examined int
	began    time.Time
	second   int
}

func newBusyCluster(began time.Time) *busyCluster {
	c := &busyCluster{random: rand.New(rand.NewPCG(1, 2)), began: began, digest: &cluster.Digest{}}
	c.Snapshot = &cluster.Snapshot{
		Readings: map[cluster.Part]cluster.Reading{}, ClusterID: "busy", Overview: cluster.Overview{ClusterName: "busy"},
		Findings: &cluster.Findings{Verdicts: cluster.Verdicts{}},
	}
	nodes := []string{"rabbit@mq1.example.net", "rabbit@mq2.example.net", "rabbit@mq3.example.net"}
	for _, name := range nodes {
		c.Nodes = append(c.Nodes, cluster.Node{Name: name, Running: true, Process: "1"})
	}
	none := cluster.Known[int64](0)
	for i := range 10_000 {
		exchange, name, keys := bench.QueueOf(i)
		id := cluster.QueueID{Vhost: "production", Name: name}
		c.Queues = append(c.Queues, cluster.Queue{
			QueueID: id, Type: cluster.Quorum, State: "running", Durable: true, Leader: nodes[c.random.IntN(3)],
			Members: nodes, Arguments: cluster.Table{"x-queue-type": "quorum"}, Messages: none, Ready: none, Unacked: none,
		})
		for _, key := range keys {
			c.Bindings = append(c.Bindings, cluster.Binding{
				Vhost: id.Vhost, Source: exchange, Destination: name, DestinationType: cluster.ToQueue,
				RoutingKey: key, PropertiesKey: key,
			})
		}
		if !slices.ContainsFunc(c.Exchanges, func(x cluster.Exchange) bool { return x.Name == exchange }) {
			c.Exchanges = append(c.Exchanges, cluster.Exchange{Vhost: id.Vhost, Name: exchange, Type: "direct"})
		}
	}
	c.Sort()
	for i := 0; i < len(c.Queues); i += 10 {
		c.busy, c.Consumers = append(c.busy, i), append(c.Consumers, c.consumer(c.Queues[i].QueueID))
	}
	return c
}

func (c *busyCluster) consumer(of cluster.QueueID) cluster.Consumer {
	host := fmt.Sprintf("10.2.%d.%d", c.random.IntN(8), c.random.IntN(250))
	connection := fmt.Sprintf("%s:%d -> 10.1.0.1:5672", host, 32768+c.random.IntN(28000))
	return cluster.Consumer{
		Queue: of, Tag: fmt.Sprintf("amq.ctag-%016x%016x", c.random.Uint64(), c.random.Uint64()), User: "worker",
		Channel: connection + " (1)", Connection: connection, Node: c.Nodes[0].Name, PeerHost: host,
		Prefetch: cluster.Known[int64](20), AckRequired: true, Active: true, Activity: "up",
	}
}

// play gives a recorder the cluster's readings until a time after its beginning. A rough play is quicker, and leaves
// the same figures and events: it has a reading for each poll of the backlogs, and the rest every two minutes.
func (c *busyCluster) play(r *Recorder, until time.Duration, rough bool) {
	for ; time.Duration(c.second)*time.Second < until; c.second++ {
		if c.second%5 != 0 && (rough || c.second%2 != 0) {
			continue
		}
		c.Snapshot = new(*c.Snapshot)
		c.TakenAt = c.began.Add(time.Duration(c.second)*time.Second + time.Duration(c.random.IntN(400))*time.Millisecond)
		c.Readings = maps.Clone(c.Readings)
		thorough := !rough || c.second%120 == 0
		for _, part := range slices.Concat(watch.Always, watch.Background) {
			c.poll(part, thorough)
		}
		if thorough {
			c.digest = c.digest.Next(c.Snapshot)
		} else {
			c.digest = new(*c.digest)
			c.digest.Snapshot = c.Snapshot
		}
		r.step(c.digest, c.TakenAt)
	}
}

// busyIntervals are in seconds, and as short as a real broker of this size allows. The other parts have 10.
var busyIntervals = map[cluster.Part]int{
	cluster.PartNodes: 2, cluster.PartBacklog: 5, cluster.PartCauses: 5, cluster.PartTraffic: 5, cluster.PartRecords: 5,
	cluster.PartChurners: 5, cluster.PartConsumers: 30, cluster.PartExchanges: 30, cluster.PartQueues: 60,
	cluster.PartBindings: 240,
}

func (c *busyCluster) poll(part cluster.Part, thorough bool) {
	every, listed := busyIntervals[part]
	if !listed {
		every = 10
	}
	if c.second%every != 0 || !thorough && every >= 30 {
		return
	}
	some := func(most int64) cluster.Opt[int64] { return cluster.Known(c.random.Int64N(most)) }
	rate := func() cluster.Opt[float64] { return cluster.Known(float64(90_000+c.random.IntN(20_000)) / 5) }
	c.Readings[part] = cluster.Reading{
		At: c.TakenAt.Add(-time.Duration(some(60e6).Value)), Took: time.Duration(some(300e6).Value),
		Every: time.Duration(every) * time.Second,
	}
	switch part {
	case cluster.PartNodes:
		c.Nodes = slices.Clone(c.Nodes)
		for i := range c.Nodes {
			n := &c.Nodes[i]
			n.MemoryUsed, n.DiskFree, n.Uptime = some(1<<30), some(1<<36), cluster.Known(c.TakenAt.Sub(c.began)+time.Hour)
			n.Files.Used, n.Processes.Used = some(2000), some(30_000)
		}
	case cluster.PartBacklog:
		c.Queues = slices.Clone(c.Queues)
		for _, i := range c.busy {
			q := &c.Queues[i]
			q.Ready, q.Unacked = some(500), some(21)
			q.Messages = cluster.Known(q.Ready.Value + q.Unacked.Value)
		}
	case cluster.PartTraffic:
		c.Overview.Traffic = cluster.Traffic{In: rate(), Out: rate(), Messages: some(300_000)}
	case cluster.PartExchanges:
		c.Exchanges = slices.Clone(c.Exchanges)
		for i := range c.Exchanges {
			x := &c.Exchanges[i]
			x.PublishIn = cluster.Counter{Total: some(1e9), Rate: rate()}
			x.PublishOut = cluster.Counter{Total: some(1e9), Rate: rate()}
		}
	case cluster.PartConsumers:
		c.Consumers = slices.Clone(c.Consumers)
		for range len(c.Consumers) / 100 { // these have connected anew
			again := &c.Consumers[c.random.IntN(len(c.Consumers))]
			*again = c.consumer(again.Queue)
		}
	case cluster.PartCauses:
		if thorough {
			c.diagnose()
		}
	default:
	}
}

// diagnose examines the next 32 busy queues. For two minutes in every ten, some 20 have slow consumers.
func (c *busyCluster) diagnose() {
	found := &cluster.Findings{Verdicts: maps.Clone(c.Findings.Verdicts)}
	for range 32 {
		c.examined++
		q := &c.Queues[c.busy[c.examined*37%len(c.busy)]] // a round is not in the order of names
		why := fmt.Sprintf(`{"vhost":%q,"name":%q,"purpose":"work","causes":[],"settled":true,"summary":`+
			`"No cause found: the backlog of %d is about level, with 1 consumer taking %.1f/s.","ready":%[3]d,"unacked":%[5]d}`,
			q.Vhost, q.Name, q.Ready.Value, c.random.Float64()*40, q.Unacked.Value)
		found.Verdicts[q.QueueID] = cluster.Verdict{
			Queue: q.QueueID, At: c.TakenAt.Truncate(time.Millisecond), Why: json.RawMessage(why),
		}
	}
	if c.second%600 >= 480 {
		risk := cluster.Risk{
			Kind: "slow-consumers", Severity: cluster.Warning, Summary: "20 queues have consumers that are too slow",
		}
		for _, i := range c.busy[c.second/600%50*20:][:20] {
			risk.Queues = append(risk.Queues, cluster.QueueRisk{QueueID: c.Queues[i].QueueID})
		}
		found.Risks = []cluster.Risk{risk}
	}
	c.Findings = found
}

func liveMB() float64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return float64(memory.HeapAlloc) / 1e6
}

func medianSeconds(work func()) float64 {
	var seconds []float64
	for range 5 {
		started := time.Now()
		work()
		seconds = append(seconds, time.Since(started).Seconds())
	}
	return slices.Sorted(slices.Values(seconds))[2]
}

// BenchmarkTwoDaysOfHistory records 48 hours on a simulated clock, and reads them when the cluster is gone.
func BenchmarkTwoDaysOfHistory(b *testing.B) {
	const span, measured = 48 * time.Hour, 2 * time.Hour
	gone := httptest.NewServer(http.NotFoundHandler())
	defer gone.Close()
	address, _ := url.Parse(gone.URL)
	home := b.TempDir()
	archive := NewArchive(filepath.Join(home, "warren"),
		run.Connect(config.Access{URLs: []*url.URL{address}, Secret: config.Literal("")}))
	c := newBusyCluster(time.Now().Add(-span))
	r := archive.Recorder(watch.Recorded(&cluster.Snapshot{}), config.History{}, false)
	defer r.close()

	c.play(r, time.Hour, false)
	heap := liveMB()
	c.play(r, span-measured, true)
	size := r.history.Size()
	c.play(r, span, false)
	if problem := r.Status().Problem; problem != "" || len(r.events) < int(span/(10*time.Minute)) {
		b.Fatalf("%d events were recorded: %s", len(r.events), problem)
	}
	b.ReportMetric(float64(r.history.Size()-size)/1e6*float64(24*time.Hour/measured), "MB/day")
	b.ReportMetric(liveMB()/heap, "x-heap-after-an-hour")

	slowest := 0.0
	for back := time.Duration(0); back < 35*time.Minute; back += 2 * time.Minute { // past the end of a shard
		slowest = max(slowest, medianSeconds(func() {
			s, err := archive.Open(b.Context(), c.TakenAt.Add(-back))
			if err != nil || len(cluster.NewDigest(s).Rows) != len(c.Queues) {
				b.Fatal("the moment is not whole: ", err)
			}
		}))
	}
	b.ReportMetric(slowest, "open-seconds")

	backlog := cluster.Measure{Kind: cluster.Backlog, Of: c.Queues[0].QueueID}
	b.ReportMetric(medianSeconds(func() {
		trends := archive.Trends(b.Context(), []cluster.Measure{backlog}, span, cluster.Known(c.TakenAt))
		if len(trends[backlog]) < chartSteps {
			b.Fatalf("the chart has %d steps", len(trends[backlog]))
		}
	}), "chart-seconds")

	binary := filepath.Join(home, "warren.bin")
	command := func(args ...string) {
		cmd := exec.Command(args[0], args[1:]...)
		if args[0] == binary {
			cmd.Env = []string{"HOME=" + home, "XDG_STATE_HOME=" + home}
		}
		if output, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v: %v\n%s", args, err, output)
		}
	}
	command("go", "build", "-o", binary, "github.com/warren/warren/cmd/warren")
	b.ReportMetric(medianSeconds(func() { command(binary, "--url", gone.URL, "history") }), "history-seconds")
	b.ReportMetric(medianSeconds(func() { command(binary, "--url", gone.URL, "report", "--since", "48h") }),
		"report-seconds")
}
