package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp091 "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/ops/lab"
)

// deadBacklog makes a "from" with n JSON messages of 1 KiB that died in "to", an empty quorum queue.
// Every other one has the header "half".
func deadBacklog(c *testCluster, kind string, n int) *testVhost {
	v := c.newVhost()
	v.declare("from", kind, nil)
	v.declare("to", "quorum", nil)
	body := []byte(`{"lines":[` + strings.Repeat(`{"sku":"A-1"},`, 72) + `null]}`)
	for sent := 0; sent < n; {
		var batch []amqp091.Publishing
		for ; sent < n && len(batch) < 20_000; sent++ {
			batch = append(batch, amqp091.Publishing{DeliveryMode: amqp091.Persistent, Body: body, Headers: amqp091.Table{
				"half": sent%2 == 0, "x-last-death-queue": "to", "x-death": []any{amqp091.Table{
					"queue": "to", "reason": "rejected", "count": int64(1), "exchange": "", "routing-keys": []any{"to"},
					"time": time.Now(),
				}},
			}})
		}
		v.publish("", "from", batch...)
	}
	return v
}

// BenchmarkChooseSaveAndRestore times each command from its start to its exit, against a move of the same
// messages out of the same type of queue. Each is run on a quarter of them too, for its memory.
func BenchmarkChooseSaveAndRestore(b *testing.B) {
	warrenBinary(b)
	c, n := ownCluster(b, lab.Spec{Version: v4, StatsInterval: 5 * time.Second}), *moveMessages
	type figures struct{ seconds, peak float64 }
	measureAll := func(n int) map[string]figures {
		all := map[string]figures{}
		w := c.warren()
		measure := func(name string, v *testVhost, from, to int, args ...string) {
			began, p := time.Now(), w.start(append(args, "--vhost", v.Name, "--yes", "--json")...)
			peak := p.awaitPeakMB()
			all[name] = figures{time.Since(began).Seconds(), peak}
			p.wait().requireExit(0)
			v.awaitReady("from", from)
			v.awaitReady("to", to)
		}
		drop := func(v *testVhost) { c.delete(apiPath("vhosts", v.Name)) }
		for _, kind := range []string{"classic", "quorum"} {
			v := deadBacklog(c, kind, n)
			// With a rate, however high, the move is not left to the broker's shovel.
			measure("move-"+kind, v, 0, n, "move", "from", "--to-queue", "to", throughWarren)
			drop(v)
			v = deadBacklog(c, kind, n)
			measure("replay-"+kind, v, n/2, n-n/2, "replay", "from", "--where", "headers.half")
			drop(v)
		}
		v := deadBacklog(c, "classic", n)
		measure("copy", v, n, 0, "save", "from", "copy")
		measure("save", v, 0, 0, "save", "from", "saved", "--remove")
		measure("restore", v, 0, n, "restore", "saved", "--to-queue", "to")
		drop(v)
		noError(b, os.Remove(filepath.Join(w.Home, "copy")))
		noError(b, os.Remove(filepath.Join(w.Home, "saved")))
		return all
	}
	for b.Loop() {
		few, many := measureAll(n/4), measureAll(n)
		var peak, growth float64
		for name, f := range many {
			if !strings.HasPrefix(name, "move") {
				peak, growth = max(peak, f.peak), max(growth, f.peak/few[name].peak)
			}
			move := many["move-classic"]
			if strings.HasSuffix(name, "quorum") {
				move = many["move-quorum"]
			}
			b.ReportMetric(float64(n)/f.seconds, name+"-msg/s")
			b.ReportMetric(move.seconds/f.seconds, name+"/move")
			b.ReportMetric(f.peak, name+"-peak-MB")
			b.ReportMetric(f.peak/few[name].peak, name+"-x-peak-at-4x")
		}
		b.ReportMetric(peak, "most-peak-MB")
		b.ReportMetric(growth, "most-x-peak-at-4x")
	}
	b.ReportMetric(0, "ns/op")
}
