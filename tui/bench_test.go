package tui

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/views"
)

func manyQueues(b *testing.B) int {
	n, err := strconv.Atoi(cmp.Or(os.Getenv("WARREN_BENCH_QUEUES"), "100000"))
	if err != nil {
		b.Fatal(err)
	}
	return n
}

// largeCluster has a node down, so that most of its queues are at risk: the worst case.
func largeCluster(queues int) *cluster.Snapshot {
	s, random := sampleWithNodeDown(), rand.New(rand.NewPCG(1, 2))
	s.Queues = nil
	for i := range queues {
		name := fmt.Sprintf("Service-%d.events.%08x", i%50, random.Uint32())
		s.Queues = append(s.Queues, sampleQueue(name, cluster.Quorum, random.Int64N(100_000), i%4+1, (i+1)%4+1, (i+2)%4+1))
	}
	s.Sort()
	return s
}

func queueList(b *testing.B, queues int) *scenario {
	s := play(b, largeCluster(queues)).resize(120, 40).press("2").see("BACKLOG")
	s.theme.Colors = views.Colors256
	return s
}

// timeKey is the time from a key to its finished frame.
func (s *scenario) timeKey(name string) time.Duration {
	msg, start := keyMsg(name), time.Now()
	s.Update(msg)
	s.View()
	return time.Since(start)
}

// BenchmarkKeyToFrame reports the time in a large cluster as a multiple of that with 100 queues.
func BenchmarkKeyToFrame(b *testing.B) {
	small, large := queueList(b, 100), queueList(b, manyQueues(b))
	var inSmall, inLarge time.Duration
	for i := 0; b.Loop(); i++ {
		name := []string{"j", "pgdown", "k", "G", "1", "j", "2", "g"}[i%8]
		inSmall += small.timeKey(name)
		inLarge += large.timeKey(name)
	}
	b.ReportMetric(inLarge.Seconds()*1000/float64(b.N), "ms/key")
	b.ReportMetric(float64(inLarge)/float64(inSmall), "x-100-queues")
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc)/1e6, "live-MB")
	runtime.KeepAlive(large)
}

// BenchmarkFilterAndSort reports the slowest kind of filter key and the slowest sort order.
func BenchmarkFilterAndSort(b *testing.B) {
	s := queueList(b, manyQueues(b))
	for name, keys := range map[string][]string{
		"filter-ms": {"/", "e", "v", " ", "!", "7", "esc"}, "sort-ms": slices.Repeat([]string{"s"}, 15),
	} {
		b.Run(name, func(b *testing.B) {
			totals := make([]time.Duration, len(keys))
			for b.Loop() {
				for i, key := range keys {
					totals[i] += s.timeKey(key)
				}
			}
			slowest := time.Duration(0)
			for _, total := range totals {
				slowest = max(slowest, total)
			}
			b.ReportMetric(slowest.Seconds()*1000/float64(b.N), name)
		})
	}
}

// BenchmarkSnapshot reports what a new snapshot costs in the background, and how long it holds up keys.
func BenchmarkSnapshot(b *testing.B) {
	s := queueList(b, manyQueues(b))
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
