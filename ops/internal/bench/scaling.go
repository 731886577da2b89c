// Package bench holds what the benchmarks of several packages share.
package bench

import (
	"runtime"
	"testing"
	"time"
)

// Queues is the size of a large cluster.
const Queues = 100_000

// Scaling reports what work costs for Queues, and against a tenth of that input.
// prepare makes the input, which is not measured. It returns the seconds.
func Scaling(b *testing.B, prepare func(queues int) (work func())) float64 {
	// Ten in a row, or the quickest of such short runs would be one that dodged the machine's noise.
	small := prepare(Queues / 10)
	tenTimes, tenBytes := Measure(func() {
		for range 10 {
			small()
		}
	})
	seconds, bytes := Measure(prepare(Queues))
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(seconds, "seconds")
	b.ReportMetric(10*seconds/tenTimes, "x-time-of-a-tenth")
	b.ReportMetric(10*bytes/tenBytes, "x-memory-of-a-tenth")
	return seconds
}

// Measure gives the time and the allocation of the quickest of five runs.
func Measure(work func()) (seconds, bytes float64) {
	for range 5 {
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		started := time.Now()
		work()
		took := time.Since(started).Seconds()
		runtime.ReadMemStats(&after)
		if seconds == 0 || took < seconds {
			seconds, bytes = took, float64(after.TotalAlloc-before.TotalAlloc)
		}
	}
	return seconds, bytes
}
