package dr

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

const shop = "shop"

var now = time.Date(2030, 1, 2, 3, 0, 0, 0, time.UTC)

// sampleCluster is one healthy node with the vhost shop, and the users admin and app.
func sampleCluster(name string) *cluster.Snapshot {
	node := "rabbit@" + name + ".example.com"
	s := &cluster.Snapshot{
		Context: name, User: "admin", ClusterID: "id-" + name,
		Readings: map[cluster.Part]cluster.Reading{}, Records: map[string]json.RawMessage{},
		Endpoints: []cluster.Endpoint{{URL: "http://" + name + ".example.com:15672", Node: node}},
		Overview: cluster.Overview{
			Version:   cluster.Version{Major: 4, Minor: 2},
			Listeners: []cluster.Listener{{Node: node, Protocol: "amqp", Port: 5672}},
		},
		Nodes: []cluster.Node{{Name: node, Running: true}}, Vhosts: []cluster.Vhost{{Name: shop}},
		Users: []cluster.User{{Name: "admin", Tags: []string{"administrator"}}, {Name: "app"}},
	}
	for _, user := range s.Users {
		s.Permissions = append(s.Permissions,
			cluster.Permission{User: user.Name, Vhost: shop, Configure: ".*", Write: ".*", Read: ".*"})
	}
	for _, part := range slices.Concat(clusterParts, vhostParts, []cluster.Part{cluster.PartRecords}) {
		s.Readings[part] = cluster.Reading{At: now}
	}
	return s
}

func addQueue(s *cluster.Snapshot, name string) {
	node := s.Nodes[0].Name
	s.Queues = append(s.Queues, cluster.Queue{
		QueueID: cluster.QueueID{Vhost: shop, Name: name}, Type: cluster.Quorum, Durable: true,
		Leader: node, Members: []string{node}, Messages: cluster.Known[int64](0),
	})
	bind(s, "events", cluster.ToQueue, name)
	s.Sort()
}

func bind(s *cluster.Snapshot, source, kind, name string) {
	s.Bindings = append(s.Bindings, cluster.Binding{Vhost: shop, Source: source, Destination: name, DestinationType: kind})
}

// samplePair is eu with the queue orders, and an empty us.
func samplePair() (eu, us *cluster.Snapshot) {
	eu, us = sampleCluster("eu"), sampleCluster("us")
	eu.Exchanges = []cluster.Exchange{{Vhost: shop, Name: "events", Type: "topic", Durable: true}}
	addQueue(eu, "orders")
	return eu, us
}

// protectedPair is samplePair with orders copied.
func protectedPair() (eu, us *cluster.Snapshot) {
	eu, us = samplePair()
	us.Exchanges, us.UserLimits = eu.Exchanges, map[string]cluster.Limits{"app": {maxConnections: 0}}
	us.Records[fenceRecords.Name("app")] = json.RawMessage(`{"version":1}`)
	addQueue(eu, tapName("orders"))
	addQueue(us, "orders")
	exchange := linkExchangeName(protected{Name: "orders", Mode: Copy})
	us.Shovels = []cluster.Shovel{pulling(linkName("orders"), "eu", tapName("orders"), "")}
	us.Shovels[0].DestinationExchange, us.Shovels[0].Stamps = exchange, true
	bind(us, exchange, cluster.ToQueue, "orders")
	r := pairRecord{
		Version: 1, Vhost: shop, Serial: 1, Phase: Protected,
		Primary: recordedSite{ID: eu.ClusterID, Name: "eu"}, Standby: recordedSite{ID: us.ClusterID, Name: "us"},
		Queues: []protected{{Name: "orders", Mode: Copy, Overtaken: true}}, Users: []string{"app"}, CopyLength: 10,
		TapLength: 10,
	}
	eu.Policies = r.tapPolicies()
	store(eu, plan.Primary, r)
	store(us, plan.Standby, r)
	return eu, us
}

func store(s *cluster.Snapshot, role plan.Role, r pairRecord) {
	r.Role = role
	s.Records[pairRecords.Name(shop)], _ = json.Marshal(r)
}

func pulling(name, from, source, queue string) cluster.Shovel {
	return cluster.Shovel{
		Vhost: shop, Name: name, Defined: true, State: "running",
		SourceURIs:  []string{"amqp://shovel:***@" + from + ".example.com/shop"},
		SourceQueue: source, DestinationURIs: []string{"amqp:///shop"}, DestinationQueue: queue,
	}
}

func lost(s *cluster.Snapshot) *cluster.Snapshot {
	return &cluster.Snapshot{Context: s.Context, Endpoints: s.Endpoints, UnreachableSince: now}
}

func observed(primary, standby *cluster.Snapshot) plan.Observation {
	return orient(plan.Observation{Now: now, Operator: "oncall", Sides: map[plan.Role]plan.Side{
		plan.Primary: {Snapshot: primary, Target: primary.Context},
		plan.Standby: {Snapshot: standby, Target: standby.Context},
	}}, shop)
}

// requireChecks compares the ids of the checks with a verdict.
func requireChecks(t *testing.T, checks []plan.Check, verdict plan.Verdict, want ...string) {
	t.Helper()
	var got []string
	for _, check := range checks {
		if check.Verdict == verdict {
			got = append(got, check.ID)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %v, want %v, in %+v", verdict, got, want, checks)
	}
}

func kinds(p plan.Plan) (all []string) {
	for step := range p.Steps() {
		all = append(all, step.Kind)
	}
	return all
}

// statusOf is assess with no evidence but the histories of the primary's queues in the vhost, by name.
func statusOf(o plan.Observation, vhost string, histories map[string]cluster.History) Status {
	return assess(o, vhost, evidence{histories: histories})
}

func named(queues ...string) queueSelection { return queueSelection{Queues: queues} }
