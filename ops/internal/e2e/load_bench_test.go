package e2e

import (
	"bytes"
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/warren/warren/ops/internal/bench"
	"github.com/warren/warren/ops/lab"
)

// A broker sweeps its statistics every two minutes, so a shorter window may or may not have a sweep in it.
var loadWindow = flag.Duration("load-window", 2*time.Minute, "how long each load on a large cluster is measured")

var selectedRead = regexp.MustCompile(`/api/queues/%2F/[^/?]+ took`)

// requireRecording gives the size of an operator's history, which must have been written to just now.
func requireRecording(b *testing.B, w *testWarren) (size float64) {
	files, _ := filepath.Glob(filepath.Join(w.Home, ".local/state/warren/history/*/[0-9]*"))
	fresh := false
	for _, file := range files {
		info, err := os.Stat(file)
		noError(b, err)
		size, fresh = size+float64(info.Size()), fresh || time.Since(info.ModTime()) < 15*time.Second
	}
	if !fresh {
		b.Fatal("the history is not being recorded")
	}
	return size
}

// compareLoads measures the broker's CPU time while it is polled, shown in the console, left alone, and recorded.
func compareLoads(b *testing.B, c *testCluster, anyQueue string) {
	node := c.Nodes[0]
	load := func(every5s func()) float64 {
		before, started := cpuSeconds(b, node.PID()), time.Now()
		for tick := time.Tick(5 * time.Second); time.Since(started) < *loadWindow; <-tick {
			every5s()
		}
		return 100 * (cpuSeconds(b, node.PID()) - before) / time.Since(started).Seconds()
	}
	polled := load(func() { plainListing(b, node) })

	// The list has the rates of its rows, and the details of the selected one.
	w := c.warren()
	requests := w.writeFile("requests.log", "")
	console := w.onTerminal("--debug-log", requests).see("Overview").send("2").see(anyQueue)
	opened := time.Now()
	shown := load(func() {})
	log, err := os.ReadFile(requests)
	noError(b, err)
	b.ReportMetric(time.Since(opened).Seconds()/float64(len(selectedRead.FindAll(log, -1))), "s-between-readings")
	if bytes.Count(log, []byte("publish_details.rate")) < int(loadWindow.Seconds()) {
		b.Fatal("the console has not read the rates of a screenful")
	}
	requireRecording(b, w)
	console.send("q").requireRestored()

	alone := load(func() {})

	w = c.warren()
	recorder := w.start("record")
	recorder.awaitOutput("Recording")
	var sizes []float64
	recorded := load(func() { sizes = append(sizes, requireRecording(b, w)) })
	recorder.signal(syscall.SIGINT)
	recorder.wait()

	b.ReportMetric(alone, "alone-cpu-%")
	b.ReportMetric(polled-alone, "polling-cpu-%")
	b.ReportMetric((shown-alone)/(polled-alone), "x-polling")
	b.ReportMetric((recorded-alone)/(polled-alone), "record-x-polling")
	// A day has 48 shards, each of which begins with the whole cluster. The rest goes on as in the window's second half.
	half, last := len(sizes)/2, len(sizes)-1
	perSecond := (sizes[last] - sizes[half]) / float64(5*(last-half))
	b.ReportMetric((48*sizes[last]+perSecond*24*3600)/1e6, "MB/day")
}

// BenchmarkBusyCluster has bindings on every queue. A tenth have a consumer, and a backlog that ebbs and flows.
func BenchmarkBusyCluster(b *testing.B) {
	const clients, backlog = 10, 20
	c := ownCluster(b, lab.Spec{Version: v4, StatsInterval: 5 * time.Second})
	v := &testVhost{c: c, Name: "/"}
	var group errgroup.Group
	for client := range clients {
		ch := v.channel()
		group.Go(func() (err error) {
			for i := client; i < *listedQueues && err == nil; i += clients {
				exchange, queue, keys := bench.QueueOf(i)
				if err = ch.ExchangeDeclare(exchange, "direct", true, false, false, false, nil); err == nil {
					err = declareOn(ch, queue, "classic", nil)
				}
				for k := 0; k < len(keys) && err == nil; k++ {
					err = ch.QueueBind(queue, keys[k], exchange, false, nil)
				}
			}
			return err
		})
	}
	noError(b, group.Wait())

	pause := func() { time.Sleep(rand.N(4 * time.Second)) }
	var channels [clients]*amqp091.Channel
	for i := range channels {
		channels[i] = v.channel()
		noError(b, channels[i].Qos(1, 0, false))
	}
	for i := 0; i < *listedQueues; i += 10 {
		exchange, queue, keys := bench.QueueOf(i)
		ch := channels[i/10%clients]
		deliveries, err := ch.Consume(queue, "", false, false, false, false, nil)
		noError(b, err)
		go func() {
			for delivery := range deliveries {
				pause()
				_ = delivery.Ack(false) // it fails only when the benchmark ends
			}
		}()
		go func() {
			for sent := 0; ch.Publish(exchange, keys[0], false, false, amqp091.Publishing{}) == nil; sent++ {
				if sent >= backlog {
					pause()
				}
			}
		}()
	}
	time.Sleep(30 * time.Second)
	compareLoads(b, c, ".tenant-")
}
