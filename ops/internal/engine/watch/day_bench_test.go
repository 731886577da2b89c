package watch

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/broker"
)

// BenchmarkADayOfPolls replays a poll every 5 s for 24 hours. Half the queues
// stay, and of the others one is replaced at every poll.
func BenchmarkADayOfPolls(b *testing.B) {
	const queues, polls = 100, 24 * 3600 / 5
	var poll atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		rows := make([]string, queues)
		for i := range rows {
			n := int64(i) + poll.Load()*int64(i*2/queues)
			rows[i] = fmt.Sprintf(`{"vhost":"v%d","name":"q%[1]d","type":"classic","node":"a@b",`+
				`"arguments":{"x-expires":%[1]d},"messages":%d}`, n, poll.Load()+1)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, "["+strings.Join(rows, ",")+"]")
	}))
	defer server.Close()
	address, _ := url.Parse(server.URL)
	w := New(broker.New(config.Access{URLs: []*url.URL{address}, Secret: config.Literal("")}))
	w.now = func() time.Time { return time.Unix(5*poll.Load(), 0) }

	liveAfter := func(polls int) float64 {
		for range polls {
			poll.Add(1)
			for _, part := range []cluster.Part{cluster.PartQueues, cluster.PartBacklog} {
				patch, err := w.source.Read(b.Context(), part, cluster.Want{}, w.Latest())
				if err != nil {
					b.Fatal(err)
				}
				w.apply(part, "", patch, time.Now(), 0, nil)
			}
		}
		var memory runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&memory)
		return float64(memory.HeapAlloc)
	}
	for b.Loop() {
		hour := liveAfter(polls / 24)
		b.ReportMetric(liveAfter(polls-polls/24)/hour, "x-heap-after-an-hour")
	}
	if trend := w.Latest().Queues[0].Trend; len(trend) != cluster.TrendLength(1) {
		b.Fatalf("a lasting queue has %d samples", len(trend))
	}
}
