package tui

import (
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
