package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/ops/lab"
)

var (
	listedQueues   = flag.Int("listed-queues", 10_000, "queues on the real broker of BenchmarkLargeCluster")
	replayedQueues = flag.Int("replayed-queues", 100_000, "queues that BenchmarkReplayedCluster shows")
	grownQueues    = flag.Int("grown-queues", 300, "queues of BenchmarkGrowAndShrink")
)

func declareMany(b *testing.B, v *testVhost, n int, args object) {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		group.Go(func() error {
			return v.c.call(http.MethodPut, apiPath("queues", v.Name, fmt.Sprintf("q-%06d", i)),
				object{"durable": true, "arguments": args}, nil)
		})
	}
	noError(b, group.Wait())
}

func plainListing(b *testing.B, n *lab.Node) {
	request, _ := http.NewRequest(http.MethodGet, n.URL()+"/api/queues", nil)
	request.Header.Set("Accept-Encoding", "identity")
	response, err := http.DefaultClient.Do(request)
	noError(b, err)
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	noError(b, err)
}

// BenchmarkLargeCluster measures what reading many queues costs in time, and costs the broker.
func BenchmarkLargeCluster(b *testing.B) {
	c := ownCluster(b, lab.Spec{Version: v4, StatsInterval: 5 * time.Second})
	node, w := c.Nodes[0], c.warren()
	v := &testVhost{c: c, Name: "/"}
	declareMany(b, v, *listedQueues, object{})
	eventually(b, "a count for every queue", func() error {
		var queues []struct{ Messages *int }
		w.ok("queues", "--json").decode(&queues)
		if len(queues) != *listedQueues ||
			slices.ContainsFunc(queues, func(q struct{ Messages *int }) bool { return q.Messages == nil }) {
			return fmt.Errorf("%d queues, not all with a count", len(queues))
		}
		return nil
	})

	b.Run("listing", func(b *testing.B) {
		contestants := []func(){func() { w.ok("queues", "--json") }, func() { plainListing(b, node) }}
		if admin, err := exec.LookPath("rabbitmqadmin"); err == nil {
			contestants = append(contestants, func() {
				noError(b, exec.Command(admin, "--host", "127.0.0.1", "--port", strconv.Itoa(node.Ports().HTTP),
					"--non-interactive", "list", "queues").Run())
			})
		}
		seconds := takeTurns(7, contestants...)
		b.ReportMetric(seconds[0], "seconds")
		for i, peer := range []string{"x-plain-listing", "x-rabbitmqadmin"}[:len(seconds)-1] {
			b.ReportMetric(seconds[0]/seconds[i+1], peer)
		}
	})

	b.Run("load", func(b *testing.B) { compareLoads(b, c, "q-000000") })
}

// BenchmarkFrozenRefusal times the refusals of drain and ok-to-stop from the moment that a node freezes, with its URL
// first, last and not given. It reports the slowest of each, over both versions.
func BenchmarkFrozenRefusal(b *testing.B) {
	var mu sync.Mutex
	slowest := map[string]float64{}
	for _, version := range []string{v3, v4} {
		c := ownCluster(b, lab.Spec{Version: version, Size: 3})
		n := c.Nodes
		c.newVhost().declareQuorumOn("orders", n...)
		operators := []*testWarren{warrenAt(b, n...), warrenAt(b, n[1], n[2], n[0]), warrenAt(b, n[1], n[2])}
		operators[0].ok("ok-to-stop", n[1].Name)
		c.freeze(n[0])
		frozen := time.Now()
		var wg sync.WaitGroup
		for _, w := range operators {
			for _, args := range [][]string{{"drain", n[1].Name, "--yes"}, {"ok-to-stop", n[1].Name}} {
				process := w.start(args...)
				wg.Go(func() {
					if result := process.wait(); result.Code != 3 {
						b.Errorf("no refusal: %s", result)
					}
					mu.Lock()
					defer mu.Unlock()
					slowest[args[0]] = max(slowest[args[0]], time.Since(frozen).Seconds())
				})
			}
		}
		wg.Wait()
		c.thaw(n[0])
	}
	b.ReportMetric(slowest["drain"], "seconds")
	b.ReportMetric(slowest["ok-to-stop"], "ok-to-stop-seconds")
}

// BenchmarkReplayedCluster opens the console on a proxy that repeats each real listing's one queue many times.
func BenchmarkReplayedCluster(b *testing.B) {
	c := ownCluster(b, lab.Spec{Version: v4})
	v := &testVhost{c: c, Name: "/"}
	v.declare("q-000000", "quorum", nil)
	v.fill("q-000000", 10)
	target, _ := url.Parse(c.Nodes[0].URL())
	proxy := httputil.NewSingleHostReverseProxy(target)
	var scaled sync.Map
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/api/overview" && r.URL.RawQuery == "":
			var overview object
			c.get("overview", &overview)
			delete(overview, "listeners") // they would lead to the real node's Prometheus port
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(overview)
		case r.URL.Path != "/api/queues":
			proxy.ServeHTTP(w, r)
		default:
			reply, _ := scaled.LoadOrStore(r.URL.RawQuery, sync.OnceValue(func() []byte {
				return scaleListing(c, r.URL.RawQuery)
			}))
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Content-Encoding", "gzip")
			_, _ = w.Write(reply.(func() []byte)())
		}
	}))
	defer server.Close()
	eventually(b, "statistics", func() error {
		if !strings.Contains(c.warren().ok("queues", "--json").Stdout, `"messages": 10`) {
			return io.EOF
		}
		return nil
	})

	w := newWarren(b)
	console := w.onTerminal("--url", server.URL).see("Overview").send("2").see("q-000000")
	for second := range 60 {
		if console.send("j"); second%15 == 14 {
			console.send("\x12") // the peak is when every part is read at once
		}
		time.Sleep(time.Second)
	}
	console.send("G").see(fmt.Sprintf("%06d", *replayedQueues-2))
	b.ReportMetric(peakMB(console.cmd.Process.Pid), "peak-MB")
	for _, tab := range "13461" {
		console.send(string(tab))
		time.Sleep(6 * time.Second)
	}
	b.ReportMetric(peakMB(console.cmd.Process.Pid), "peak-MB-after-tabs")
	requireRecording(b, w)
	console.send("q")
}

func scaleListing(c *testCluster, query string) []byte {
	var rows []json.RawMessage
	c.get("queues?"+query, &rows)
	var reply bytes.Buffer
	out := gzip.NewWriter(&reply)
	separator := "["
	for i := range *replayedQueues {
		fmt.Fprint(out, separator, strings.ReplaceAll(string(rows[0]), "q-000000", fmt.Sprintf("q-%06d", i)))
		separator = ","
	}
	fmt.Fprint(out, "]")
	_ = out.Close()
	return reply.Bytes()
}

// BenchmarkGrowAndShrink times warren, its checks and verification included, and rabbitmq-queues on the same empty
// queues.
func BenchmarkGrowAndShrink(b *testing.B) {
	c := ownCluster(b, lab.Spec{Version: v4, Size: 4, StatsInterval: 5 * time.Second})
	v, w, last := &testVhost{c: c, Name: "/"}, c.warren(), c.Nodes[3]
	declareMany(b, v, *grownQueues, object{"x-queue-type": "quorum", "x-quorum-initial-group-size": 4})
	w.ok("shrink", last.Name, "--yes")
	timed := func(members int, run func()) float64 {
		started := time.Now()
		run()
		took := time.Since(started).Seconds()
		for _, q := range v.queues() {
			if len(q.Members) != members {
				b.Fatalf("%s has members %v", q.Name, q.Members)
			}
		}
		time.Sleep(3 * time.Second) // the next turn is not to pay for this one's aftermath
		return took
	}
	var grow, shrink [2][]float64
	for round := range 10 {
		i := (round + round/2) % 2
		do := func(args ...string) { w.ok(append(args, "--yes")...) }
		if i == 1 {
			do = func(args ...string) { c.tool(c.Nodes[0], "rabbitmq-queues", args...) }
		}
		grow[i] = append(grow[i], timed(4, func() { do("grow", last.Name, "all") }))
		shrink[i] = append(shrink[i], timed(3, func() { do("shrink", last.Name) }))
	}
	b.ReportMetric(median(grow[0]), "grow-seconds")
	b.ReportMetric(median(grow[0])/median(grow[1]), "x-tool-grow")
	b.ReportMetric(median(shrink[0]), "shrink-seconds")
	b.ReportMetric(median(shrink[0])/median(shrink[1]), "x-tool-shrink")
}
