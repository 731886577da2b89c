package tui

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
)

func sampleWithTenants() *cluster.Snapshot {
	s := sampleWithStuckConsumer()
	for _, part := range []cluster.Part{cluster.PartUsers, cluster.PartVhostStates, cluster.PartLimitUse} {
		s.Readings[part] = s.Readings[cluster.PartQueues]
	}
	s.Vhosts = []cluster.Vhost{{Name: "prod", DefaultQueueType: cluster.Quorum},
		{Name: "staging", Description: "For trials"}}
	s.VhostStates = map[string]cluster.VhostStates{
		"prod":    {"rabbit@mq1": "running", "rabbit@mq2": "running"},
		"staging": {"rabbit@mq1": "running", "rabbit@mq2": "stopped"},
	}
	s.Users = []cluster.User{{Name: "ops", Tags: []string{"administrator"}}, {Name: "shop"}}
	s.Permissions = []cluster.Permission{{User: "shop", Vhost: "prod", Write: "^orders", Read: ".*"}}
	s.TopicPermissions = []cluster.TopicPermission{{User: "shop", Vhost: "prod", Exchange: "amq.topic", Write: "^eu"}}
	s.LimitUses = []cluster.LimitUse{
		{Kind: "vhost", Name: "prod", Limit: cluster.MaxQueues, Most: 100},
		{Kind: "user", Name: "shop", Limit: cluster.MaxConnections, Most: 2, Used: cluster.Known[int64](2)},
	}
	for i := range s.Connections {
		c := &s.Connections[i]
		c.Protocol, c.Channels, c.ConnectedAt = "AMQP 0-9-1", cluster.Known[int64](1), threeAM.Add(-time.Hour)
		s.Channels[i].User, s.Channels[i].ConsumerCount = c.User, c.Channels
	}
	return s
}

func TestEnterLeadsFromAUserToTheQueuesThatItConsumes(t *testing.T) {
	s := play(t, sampleWithTenants()).command("users").see("2 of 2").golden("users")
	s.press("enter").see("Connections of shop", "retrier").golden("connections")
	s.press("enter").see("consumes orders").golden("connection")
	s.press("enter").see("prod/orders", "Members")
	s.press("enter").see("Consumers of orders", "packer").golden("consumers")
	s.press("1").command("channels").see("UNACKED").golden("channels")
}

func TestAStoppedVhostIsStartedFromTheOverview(t *testing.T) {
	s := play(t, sampleWithTenants()).see("Vhost staging has stopped on rabbit@mq2", "User shop is at its limit")
	s.press("r").see("Start the vhost staging on rabbit@mq2", "stopped").golden("restart-vhost")
	s.press("esc").command("vhosts").see("stopped on mq2", "5 of 100").golden("vhosts")
	s.press("j", "enter").see("orders.retry")
}

func TestMarkedConnectionsAreClosedInOnePlan(t *testing.T) {
	s := play(t, sampleWithTenants()).command("connections").see("retrier")
	s.press("space", "space", "x").see("Close 2 connections", "12 unacknowledged messages go back")
	s.press("esc").command("close-connection --user shop").see("Close 2 connections of user shop").golden("close-many")
}

// BenchmarkClientLists reports each list's slowest key, filter and sort order.
func BenchmarkClientLists(b *testing.B) {
	large := sampleWithTenants()
	for i := range manyQueues(b) {
		c, channel, consumer := large.Connections[0], large.Channels[0], large.Consumers[0]
		c.ClientName, c.User = fmt.Sprint("worker-", i*7919%100_003), fmt.Sprint("user-", i)
		c.Name = fmt.Sprintf("10.%d.%d.7:%d -> 10.0.1.1:5672", i%200, i/200%200, i%60_000)
		channel.Name, channel.Connection, consumer.Connection = c.Name+" (1)", c.Name, c.Name
		consumer.Channel, consumer.Queue.Name = channel.Name, "events"
		large.Connections, large.Channels = append(large.Connections, c), append(large.Channels, channel)
		large.Consumers = append(large.Consumers, consumer)
	}
	for _, list := range []string{"connections", "channels", "consumers", "users"} {
		b.Run(list, func(b *testing.B) {
			s := play(b, large).resize(160, 45).command(list).see("USER")
			for b.Loop() {
				for unit, keys := range map[string][]string{
					"key-ms": {"j", "G", "g"}, "filter-ms": {"/", "e", "r", "7", "esc"}, "sort-ms": slices.Repeat([]string{"s"}, 12),
				} {
					var slowest time.Duration
					for _, key := range keys {
						slowest = max(slowest, s.timeKey(key))
					}
					b.ReportMetric(slowest.Seconds()*1000, unit)
				}
			}
		})
	}
}
