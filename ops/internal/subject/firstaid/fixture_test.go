package firstaid

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/golden"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

var (
	jobs  = cluster.QueueID{Vhost: "shop", Name: "jobs"}
	taken = time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)
)

func known(n int64) cluster.Opt[int64] { return cluster.Known(n) }

// sampled is the last minute of a figure, given its value at each second from 0 to 60.
func sampled(at func(second int64) int64) (trend cluster.Trend) {
	for second := int64(0); second <= 60; second += 5 {
		trend = append(trend, cluster.Sample{At: taken.UnixMilli() + (second-60)*1000, Value: at(second)})
	}
	return trend
}

func line(start, perSecond int64) cluster.Trend {
	return sampled(func(second int64) int64 { return start + perSecond*second })
}

func level(value int64) cluster.Trend { return line(value, 0) }

func newest(trend cluster.Trend) int64 {
	if len(trend) == 0 {
		return 0
	}
	return trend[len(trend)-1].Value
}

// site is three healthy nodes on 4.2, of which everything was read.
type site struct{ *cluster.Snapshot }

func newSite() site {
	s := &cluster.Snapshot{Context: "prod", TakenAt: taken, Readings: map[cluster.Part]cluster.Reading{}}
	s.Overview = cluster.Overview{Node: "rabbit@a", Version: cluster.Version{Major: 4, Minor: 2, Patch: 5}}
	for _, part := range []cluster.Part{
		cluster.PartOverview, cluster.PartNodes, cluster.PartQueues, cluster.PartBacklog, cluster.PartDetails,
		cluster.PartPolicies, cluster.PartRecords,
		cluster.PartConnections, cluster.PartChannels, cluster.PartConsumers, cluster.PartExchanges, cluster.PartBindings,
	} {
		s.Readings[part] = cluster.Reading{At: taken}
	}
	for _, name := range []string{"rabbit@a", "rabbit@b", "rabbit@c"} {
		s.Nodes = append(s.Nodes, cluster.Node{
			Name: name, Running: true, Uptime: cluster.Known(time.Hour),
			MemoryUsed: known(100 << 20), MemoryLimit: known(1 << 30), DiskFree: known(50 << 30), DiskLimit: known(1 << 30),
		})
	}
	return site{s}
}

// queue adds a quorum queue on every node, whose figures are the newest of its history.
func (s site) queue(name string, args cluster.Table, h cluster.History) site {
	id, ready, unacked := cluster.QueueID{Vhost: "shop", Name: name}, newest(h.Ready), newest(h.Unacked)
	s.Queues = append(s.Queues, cluster.Queue{
		QueueID: id, Type: cluster.Quorum, State: "running", Durable: true, Arguments: args, Leader: "rabbit@a",
		Members:  s.NodeNames(),
		Messages: known(ready + unacked), Ready: known(ready), Unacked: known(unacked),
	})
	s.Details = append(s.Details, cluster.QueueDetail{
		QueueID: id, Messages: known(ready + unacked), Ready: known(ready), Unacked: known(unacked),
		Bytes: known(100 * ready), ConsumerCount: known(0), History: &h,
	})
	s.Sort()
	return s
}

func (s site) find(name string) (*cluster.Queue, *cluster.QueueDetail) {
	id := cluster.QueueID{Vhost: "shop", Name: name}
	q, _ := s.Queue(id)
	d, _ := s.Detail(id)
	return q, d
}

// worker adds a connection with one channel, which consumes from the queues.
func (s site) worker(name string, prefetch, unacked int64, h cluster.History, queues ...string) site {
	connection := fmt.Sprintf("10.0.0.%d:5000 -> 10.0.1.1:5672", len(s.Connections)+1)
	s.Connections = append(s.Connections, cluster.Connection{
		Name: connection, Vhost: "shop", User: "app", Node: "rabbit@a", State: "running", ClientName: name,
		Library: "pika 1.3", PeerHost: connection[:8],
	})
	channel := cluster.Channel{
		Name: connection + " (1)", Connection: connection, Vhost: "shop", Unacked: known(unacked),
		ConsumerCount: known(int64(len(queues))), History: &h,
	}
	s.Channels = append(s.Channels, channel)
	for _, queue := range queues {
		_, d := s.find(queue)
		consumer := cluster.Consumer{
			Queue: d.QueueID, Channel: channel.Name, Connection: connection, User: "app", Node: "rabbit@a",
			Prefetch: known(prefetch), AckRequired: true, Active: true,
		}
		s.Consumers, d.Consumers = append(s.Consumers, consumer), append(d.Consumers, consumer)
		d.ConsumerCount.Value++
	}
	return s
}

func (s site) down(nodes ...int) site {
	for _, i := range nodes {
		s.Nodes[i] = cluster.Node{Name: s.Nodes[i].Name}
	}
	return s
}

func (s site) with(change func(site)) site {
	change(s)
	return s
}

func (s site) observed() plan.Observation {
	return plan.Observation{Now: taken, Sides: map[plan.Role]plan.Side{plan.Main: {Snapshot: s.Snapshot}}}
}

// hung took its prefetch over a minute ago, and working takes and acknowledges at a steady rate.
func hung(prefetch int64) cluster.History { return cluster.History{Delivered: level(prefetch)} }

func working(perSecond int64) cluster.History {
	return cluster.History{Delivered: line(1010, perSecond), Acked: line(1000, perSecond)}
}

// holdingIn is the history of a queue with these levels, whose consumers did as h says.
func holdingIn(ready cluster.Trend, unacked int64, h cluster.History) cluster.History {
	h.Ready, h.Unacked = ready, level(unacked)
	return h
}

func stuckSite() site {
	return newSite().queue("jobs", nil, holdingIn(line(500, 2), 10, hung(10))).worker("hung", 10, 10, hung(10), "jobs")
}

// requireSays looks for texts anywhere in a value.
func requireSays(t *testing.T, value any, texts ...string) {
	t.Helper()
	var said strings.Builder
	encoder := json.NewEncoder(&said)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		t.Fatal(err)
	}
	for _, text := range texts {
		if !strings.Contains(said.String(), text) {
			t.Errorf("%q is not in %s", text, &said)
		}
	}
}

// requireGolden compares a table's results, by the names of its cases, with a file in testdata.
func requireGolden[T any](t *testing.T, file string, results map[string]T) {
	t.Helper()
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", " ")
	if err := encoder.Encode(results); err != nil {
		t.Fatal(err)
	}
	golden.Assert(t, out.String(), file)
}
