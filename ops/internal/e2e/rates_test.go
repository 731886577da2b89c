package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/lab"
)

// countingClient is warren's client, with a count of its requests whose path and query contain text.
func countingClient(t *testing.T, c *testCluster, text string) (*broker.Client, *atomic.Int64) {
	var requests atomic.Int64
	address, err := url.Parse(beforeEachRequest(t, c.Nodes[0], func(r *http.Request) {
		if strings.Contains(r.URL.RequestURI(), text) {
			requests.Add(1)
		}
	}))
	noError(t, err)
	address.User = nil
	access := config.Access{URLs: []*url.URL{address}, User: lab.User, Secret: config.Literal(lab.Password)}
	return broker.New(access), &requests
}

// busyQueue declares a queue with a publisher and a consumer.
func busyQueue(v *testVhost, name, kind string) {
	v.declare(name, kind, nil)
	deliveries, err := v.channel().Consume(name, "", true, false, false, false, nil)
	noError(v.c.t, err)
	go func() {
		for range deliveries { //nolint:revive // only taken
		}
	}()
	startPublisher(v.c.t, v.amqpURLs(), "", name)
}

func TestRatesOfTheRowsOnScreenAndOfEveryQueue(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := sharedCluster(t, version)
		v := c.newVhost()
		id := func(name string) cluster.QueueID { return cluster.QueueID{Vhost: v.Name, Name: name} }
		busyQueue(v, "busy", "quorum")
		v.declare("idle", "classic", nil)
		v.declare("stream", "stream", nil)
		client, requests := countingClient(t, c, "consumers,message_stats")
		shown := []cluster.QueueID{id("busy"), id("idle"), id("stream"), id("gone")}

		var s *cluster.Snapshot
		for _, want := range []cluster.Want{
			{Parts: []cluster.Part{cluster.PartRates, cluster.PartExchanges}},
			{Parts: []cluster.Part{cluster.PartQueues, cluster.PartExchanges}, Rates: shown},
		} {
			want.Parts, want.Vhost = append(want.Parts, cluster.PartOverview), v.Name
			eventually(t, "the rates", func() (err error) {
				s, err = client.Observe(t.Context(), want)
				noError(t, err)
				busy, idle, none := s.Rates[id("busy")], s.Rates[id("idle")], cluster.Known(0.0)
				if busy.In.Value == 0 || busy.Out.Value == 0 || busy.Consumers.Value != 1 ||
					idle.In != none || idle.Out != none || idle.Consumers != cluster.Known[int64](0) {
					return fmt.Errorf("got %+v", s.Rates)
				}
				if x := s.Exchanges[0]; x.PublishIn.Rate.Value == 0 || x.PublishOut.Rate.Value == 0 {
					return fmt.Errorf("the default exchange is %+v", x)
				}
				return nil
			})
			if s.Rates[id("stream")].In.Known || s.Rates[id("gone")] != (cluster.Rates{}) {
				t.Errorf("what the broker does not count has a rate: %+v", s.Rates)
			}
		}

		before := requests.Load()
		for _, queue := range shown[:3] {
			rates := s.Rates[queue]
			rates.ReadAt = time.Now().Add(time.Minute).UnixMilli()
			s.Rates[queue] = rates
		}
		s, err := client.Extend(t.Context(), s, cluster.Want{Rates: shown})
		noError(t, err)
		if asked := requests.Load() - before; asked != 1 || !s.Rates[id("busy")].In.Known {
			t.Errorf("with all but one row fresh there were %d requests, and %+v", asked, s.Rates)
		}
	})
}

func TestTrafficStartsFromTheBrokersSamples(t *testing.T) {
	t.Parallel()
	onBothVersions(t, func(t *testing.T, version string) {
		c := sharedCluster(t, version)
		busyQueue(c.newVhost(), "busy", "classic")
		client, _ := countingClient(t, c, "")
		want := cluster.Want{Parts: []cluster.Part{cluster.PartOverview, cluster.PartTraffic}}

		var s *cluster.Snapshot
		eventually(t, "traffic with a history", func() (err error) {
			s, err = client.Observe(t.Context(), want)
			noError(t, err)
			got := s.Overview.Traffic
			busy := slices.DeleteFunc(slices.Clone(got.History), func(s cluster.TrafficSample) bool { return s.In*s.Out == 0 })
			if len(busy) < 3 || got.In.Value == 0 || got.Out.Value == 0 || got.Connections.Value < 2 ||
				got.Consumers.Value == 0 || !got.Opened.Known || !got.Messages.Known {
				return fmt.Errorf("got %+v", got)
			}
			return nil
		})
		if first := s.Overview.Traffic.History[0]; s.TakenAt.Sub(time.UnixMilli(first.From)) > 2*time.Minute {
			t.Errorf("the lab keeps samples for a minute, and the history starts with %+v", first)
		}
	})
}
