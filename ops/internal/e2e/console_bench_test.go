package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/warren/warren/ops/lab"
)

// BenchmarkConsoleFirstFrame times from the start of the process to a frame, when neither the terminal nor the broker
// answers.
func BenchmarkConsoleFirstFrame(b *testing.B) {
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	b.Cleanup(silent.Close)
	w := newWarren(b)
	w.ok("--version")
	var total time.Duration
	for b.Loop() {
		start := time.Now()
		console := w.onTerminal("--url", silent.URL)
		for console.drew("connecting") != nil && !console.exited() {
			time.Sleep(time.Millisecond)
		}
		total += time.Since(start)
		console.see("connecting").send("q").requireRestored()
	}
	b.ReportMetric(total.Seconds()*1000/float64(b.N), "ms/frame")
}

// BenchmarkConsoleIdle leaves the console on the queues of an idle cluster. Its CPU includes starting up.
func BenchmarkConsoleIdle(b *testing.B) {
	const queues, open = 100, 30 * time.Second
	c := ownCluster(b, lab.Spec{Version: v4, Size: 1})
	v := c.newVhost()
	for i := range queues {
		v.declare(fmt.Sprint("idle-", i), "classic", nil)
	}
	w := c.warren()
	for b.Loop() {
		console := w.onTerminal().see("Overview").send("2").see("idle-0")
		drawn := len(console.output())
		time.Sleep(open)
		b.ReportMetric(float64(len(console.output())-drawn)/open.Seconds(), "output-B/s")
		requireRecording(b, w)
		console.send("q").requireRestored()
		state := console.cmd.ProcessState
		b.ReportMetric(100*(state.UserTime()+state.SystemTime()).Seconds()/open.Seconds(), "cpu-%")
	}
}
