package tui

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/golden"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/views"
)

func init() { time.Local = time.UTC }

// golden compares what is on screen, at 80x24 and 160x45, with testdata/NAME.txt in ASCII and NAME.ansi in colour.
// `go test ./tui -run Golden -update` rewrites them, and `cat` shows the coloured ones.
func (s *scenario) golden(name string) *scenario {
	s.t.Helper()
	size, theme := s.size, s.theme
	looks := map[string]views.Theme{".txt": {Charset: views.ASCIIOnly}, ".ansi": {Colors: views.Colors256}}
	for _, suffix := range []string{".txt", ".ansi"} { // in order, since columns keep the widths that they once had
		look := looks[suffix]
		s.theme.Colors, s.theme.Charset = look.Colors, look.Charset
		s.resize(81, 24) // a page keeps its lines, in the old look, until the width changes
		frames := s.resize(80, 24).View() + "\n\n" + s.resize(160, 45).View() + "\n"
		golden.Assert(s.t, frames, name+suffix)
	}
	s.theme = theme
	return s.resize(size.Width, size.Height)
}

// busyCluster has a node down, a stuck consumer, traffic with a gap in it, and names that differ late.
func busyCluster() *cluster.Snapshot {
	s := sampleWithStuckConsumer()
	s.Nodes[2] = cluster.Node{Name: "rabbit@mq3"}
	s.Endpoint.URL, s.Rates = "https://mq1:15671", map[cluster.QueueID]cluster.Rates{}
	for i, event := range []string{"invoice-created", "invoice-paid", "invoice-voided", "refund-issued"} {
		for j, suffix := range []string{"", ".dlq", ".retry"} {
			name := "com.acme.billing." + event + ".events.v2" + suffix
			s.Queues = append(s.Queues, sampleQueue(name, cluster.Quorum, int64((i+1)*(j*j*310+4)), []int{1, 2, 4}[i%3],
				[]int{2, 4, 1}[i%3], []int{4, 1, 2}[i%3]))
		}
	}
	for _, name := range []string{"warren.dr.tap.1f3a", "warren.dr.tap.90bc", "warren.parked.orders"} {
		s.Queues = append(s.Queues, sampleQueue(name, cluster.Classic, 2, 1))
	}
	s.Sort()
	at := func(seconds int) int64 { return threeAM.UnixMilli() + int64(seconds)*1000 }
	for i := range s.Queues {
		q := &s.Queues[i]
		s.Rates[q.QueueID] = cluster.Rates{
			In: cluster.Known(float64(i%4) * 61), Out: cluster.Known(float64(i%3) * 58), Consumers: cluster.Known(int64(i % 3)),
		}
		for second := -300; second <= 0 && q.Messages.Value > 1000; second += 5 {
			q.Trend = append(q.Trend, cluster.Sample{At: at(second), Value: q.Messages.Value + int64(second*(i%3*3-2))})
		}
	}
	traffic := &s.Overview.Traffic
	traffic.Connections, traffic.Consumers, traffic.Opened = cluster.Known[int64](214), cluster.Known[int64](96),
		cluster.Known(1.0)
	for second := -900; second <= 0; second += 10 {
		in := 1400 + 300*math.Sin(float64(second)/90) + float64(second+900)/3
		if traffic.In, traffic.Out = cluster.Known(in), cluster.Known(min(in-40, 910-3*float64(second))); second < -620 ||
			second > -560 {
			traffic.History = append(traffic.History,
				cluster.TrafficSample{From: at(second - 10), To: at(second), In: in, Out: traffic.Out.Value})
		}
	}
	for i, name := range []string{"", "amq.topic", "billing", "shop"} {
		rate := cluster.Counter{Rate: cluster.Opt[float64]{Value: float64(i) * 120, Known: i != 1}}
		s.Exchanges = append(s.Exchanges,
			cluster.Exchange{Vhost: "prod", Name: name, Type: "topic", Durable: true, PublishIn: rate, PublishOut: rate})
	}
	s.Exchanges[0].Type, s.Exchanges[3].Arguments = "direct", cluster.Table{"alternate-exchange": "unrouted"}
	return s
}

func TestGoldenScreens(t *testing.T) {
	s := play(t, busyCluster()).see("the only consumer is stuck").golden("overview")
	s.press("2").see("BACKLOG").golden("queues")
	s.press("/").typeText("backlog>1000").press("enter", "s", "space").see("1 marked").golden("queues-filtered")
	s.press("a").see("Actions for").golden("menu").choose("move").see("more…").golden("form").press("esc", "esc")
	s.command("queue orders").see("CAUSE").golden("queue")
	s.press("3").see("safe to stop now").golden("nodes").press("enter").see("Nodes › ", "safe to stop now").golden("node")
	s.command("ok-to-stop mq1").see("Checked at").golden("ok-to-stop")
	s.press("3").command("drain mq2").see("cannot run").golden("plan-blocked").press("esc")
	s.command("rebalance").see("Leaders").golden("plan").press("esc")
	s.press("4").see("PATTERN").golden("policies").press("j", "enter").see("RESULT").golden("policy")
	s.press("0").see(":exchanges").golden("more")
	s.command("exchanges").see("EXCHANGE").golden("exchanges").press("esc")
	s.command("status").see("RabbitMQ 3.13.7", "stuck").golden("status").press("esc")
	s.press("?").see("Moving").golden("help")
}

func TestGoldenHealthyOverview(t *testing.T) {
	snapshot := busyCluster()
	snapshot.Nodes, snapshot.Details = sampleCluster().Nodes, nil
	snapshot.Queues = sampleCluster().Queues
	play(t, snapshot).see("Nothing is at risk").golden("overview-healthy")
}

func TestEveryReadingCommandOpensAfterTheColon(t *testing.T) {
	s := play(t, busyCluster())
	for _, spec := range s.catalogue {
		if spec.Writes || spec.Incomplete(nil) {
			continue
		}
		s.press("1", "1").command(spec.Name)
		if top, ok := s.top().(*reading); !ok || top.request.Action != spec.Name {
			t.Errorf(":%s shows\n%s", spec.Name, s.View())
		}
	}
	for _, name := range strings.Fields("status why clients doctor exchanges") {
		s.press("1", "1").command(name).seeNo(fmt.Sprintf("%q is not a command", name)).press("esc")
	}
}
