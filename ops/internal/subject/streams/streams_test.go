package streams

import (
	"fmt"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
)

func known(n int64) cluster.Opt[int64] { return cluster.Known(n) }

func TestAReaderLagsIfItIsFarBehindTwiceAndDoesNotGain(t *testing.T) {
	for name, c := range map[string]struct {
		before, now, read int64
		want              string
	}{
		"stalled":                    {4000, 4000, 0, "▲ stalled"},
		"too slow":                   {4000, 4500, 100, "▲ not gaining"},
		"replaying":                  {9000, 8000, 1000, "catching up"},
		"replaying within one chunk": {9000, 9000, 5, "catching up"},
		"fast, a moment behind":      {4000, 5000, 500_000, "behind"},
		"just hit by a burst":        {0, 4000, 10, "behind"},
		"a little behind":            {900, 900, 0, "behind"},
	} {
		last := reader{Lag: known(c.before), Read: known(0), At: time.Unix(10, 0)}
		r := reader{Lag: known(c.now), Read: known(c.read), At: time.Unix(20, 0)}
		if judge(&r, last, 0); progress(r).String() != c.want {
			t.Errorf("%s: it is %q, want %q", name, progress(r), c.want)
		}
	}
}

func TestAStalledReadersLagGrowsWithItsStreamWithoutAskingTheNodes(t *testing.T) {
	look := func(second, messages int64, before cluster.StreamState) *stream {
		consumer := cluster.Consumer{Tag: "a", Channel: "ch", Prefetch: known(10)}
		channel := cluster.Channel{Unacked: known(10), Flow: cluster.Flow{Deliver: cluster.Counter{Total: known(10)}}}
		figures := broker.StreamFigures{Messages: known(messages), Consumers: cluster.Known([]cluster.Consumer{consumer})}
		return newStream(figures, &before,
			evidence{at: time.Unix(second, 0), channels: map[string]cluster.Channel{"ch": channel}})
	}
	first := look(10, 5000, cluster.StreamState{})
	if r := look(20, 7000, first.judged()).judged().Readers[0]; r.Behind() != "at least 2,000 messages behind" {
		t.Errorf("without a node command it is %s", r.Behind())
	}
	first.place([]offset{{Tag: []byte("a"), Name: "other", Lag: known(9)},
		{Tag: []byte("a"), Name: "ch", Lag: known(4000), Length: known(6000)}})
	second := look(20, 7000, first.judged())
	if r := second.judged().Readers[0]; second.needsNodes() || !r.Lagging || r.Behind() != "5,000 messages behind" {
		t.Errorf("after the nodes' answer it is %+v", r)
	}
	if !look(100, 7000, second.judged()).needsNodes() {
		t.Error("the nodes' answer stands for ever")
	}
}

func TestSamplesProveOnlyGrowthSinceTheReaderWasThere(t *testing.T) {
	trend := func(values ...int64) (trend cluster.Trend) {
		for _, v := range values {
			trend = append(trend, cluster.Sample{Value: v})
		}
		return trend
	}
	length := trend(100, 9000, 9100, 9200, 9300, 9400, 9500, 9600, 9700, 9800)
	for want, delivered := range map[int64]cluster.Trend{
		200: trend(0, 0, 0, 10, 10, 10, 10, 10, 10, 10),
		0:   trend(0, 0, 0, 50, 150, 250, 350, 450, 550, 650),
	} {
		if got := lostGround(length, delivered); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

func BenchmarkListOf100000Streams(b *testing.B) {
	s := &cluster.Snapshot{}
	for i := range 100_000 {
		id := cluster.QueueID{Vhost: "/", Name: fmt.Sprintf("stream-%06d", i)}
		s.Queues = append(s.Queues, cluster.Queue{QueueID: id, Type: cluster.Stream})
		s.Streams = append(s.Streams,
			cluster.StreamState{QueueID: id, Readers: []reader{{Name: "a", Lag: known(int64(i % 999))}}})
	}
	d := cluster.NewDigest(s)
	b.Run("rows", func(b *testing.B) {
		for b.Loop() {
			list(d)
		}
	})
	b.Run("next digest", func(b *testing.B) {
		for b.Loop() {
			d.Next(s)
		}
	})
}
