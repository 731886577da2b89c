package migrate

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

var (
	noon     = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	orders   = Place{"shop", "orders"}
	renaming = Migration{Route: ToQueue, From: orders, To: Place{"shop", "orders.v2"}}
	inPlace  = Migration{Route: InPlace, From: orders, To: orders}
	byVhost  = Migration{Route: ToVhost, From: Place{Vhost: "shop"}, To: Place{Vhost: "shop2"}}
)

// world is a 3.13 cluster whose vhost shop has the mirrored queue orders.
type world struct{ *cluster.Snapshot }

func newWorld(messages int64) world {
	w := world{&cluster.Snapshot{
		Context: "blue", User: "ops", ClusterID: "blue", Readings: map[cluster.Part]cluster.Reading{},
		Records:  map[string]json.RawMessage{},
		Overview: cluster.Overview{Version: cluster.Version{Major: 3, Minor: 13, Patch: 7}},
		Nodes:    []cluster.Node{{Name: "a", Running: true}},
		Vhosts:   []cluster.Vhost{{Name: "shop"}},
		Policies: []cluster.Policy{
			{Vhost: "shop", Name: "ha", Pattern: "^orders$", Definition: cluster.Table{"ha-mode": "all", "max-length": 900}},
		},
		Exchanges: []cluster.Exchange{{Vhost: "shop"}, {Vhost: "shop", Name: "events", Type: "topic", Durable: true}},
		Bindings: []cluster.Binding{
			{Vhost: "shop", Source: "events", Destination: "orders", DestinationType: cluster.ToQueue, RoutingKey: "o.*"},
		},
	}}
	for _, part := range append(byVhost.planWant(plan.Main).Parts, cluster.PartRecords, cluster.PartDetails) {
		w.Readings[part] = cluster.Reading{At: noon}
	}
	w.add("shop", "orders", cluster.Classic, messages)
	return w
}

func (w world) add(vhost, name string, kind cluster.QueueType, messages int64) *cluster.Queue {
	id, count := cluster.QueueID{Vhost: vhost, Name: name}, cluster.Known(messages)
	w.Queues = append(w.Queues, cluster.Queue{
		QueueID: id, Type: kind, Durable: true, State: "running", Leader: "a", Members: []string{"a"},
		Messages: count, Ready: count, Unacked: cluster.Known[int64](0),
	})
	w.Sort()
	q, _ := w.Queue(id)
	return q
}

func (w world) consume(name string) {
	w.Connections = append(w.Connections, cluster.Connection{
		Name: "c1", Vhost: "shop", User: "app", ClientName: "billing", State: "running",
	})
	w.Consumers = append(w.Consumers, cluster.Consumer{
		Queue: cluster.QueueID{Vhost: "shop", Name: name}, Connection: "c1", Channel: "ch1",
	})
}

func (w world) record(m Migration, phase Phase, idleFor time.Duration) Migration {
	m.Version, m.Phase, m.Started, m.RetentionSeconds, m.Operator = recordVersion, phase, noon.Add(-48*time.Hour),
		3600, "oncall@a"
	if idleFor > 0 {
		m.IdleSince = noon.Add(-idleFor)
	}
	w.Records[m.Record()], _ = json.Marshal(m)
	return m
}

func (w world) seen() plan.Observation {
	side := plan.Side{Snapshot: w.Snapshot, Target: "blue"}
	return plan.Observation{
		Now: noon, Operator: "oncall@b", Sides: map[plan.Role]plan.Side{plan.Main: side, plan.Destination: side},
	}
}

func (w world) plan(t *testing.T, m Migration) plan.Plan {
	t.Helper()
	p, err := planForward(w.seen(), m, Options{Idle: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func blocks(p plan.Plan) string {
	var ids []string
	for _, check := range p.Blocks() {
		ids = append(ids, check.ID)
	}
	return strings.Join(ids, " ")
}

func stepArgs(p plan.Plan, kind string) (all string) {
	for step := range p.Steps() {
		if step.Kind == kind {
			all += string(step.Args) + "\n"
		}
	}
	return all
}

func TestWhatBlocksAMigration(t *testing.T) {
	for _, c := range []struct {
		name   string
		m      Migration
		change func(world)
		want   string
	}{
		{"nothing, by name", renaming, func(world) {}, ""},
		{"nothing, in place", inPlace, func(world) {}, ""},
		{"nothing, by vhost", byVhost, func(world) {}, ""},
		{"priorities", renaming, func(w world) { w.Queues[0].Arguments = cluster.Table{"x-max-priority": 5} }, "audit-Q3"},
		{"global prefetch", byVhost, func(w world) {
			w.consume("orders")
			w.Channels = []cluster.Channel{{Name: "ch1", Connection: "c1", GlobalPrefetch: cluster.Known[int64](10)}}
		}, "audit-C1"},
		{"auto-delete", renaming, func(w world) { w.Queues[0].AutoDelete = true }, "not-eligible"},
		{"a classic destination", renaming, func(w world) { w.add("shop", "orders.v2", cluster.Classic, 0) },
			"destination-type"},
		{"a destination without the limit", renaming, func(w world) { w.add("shop", "orders.v2", cluster.Quorum, 0) },
			"settings-change"},
		{"a classic queue in the new vhost", byVhost, func(w world) { w.add("shop2", "orders", cluster.Classic, 0) },
			"destination-type"},
		{"a consumer", inPlace, func(w world) { w.consume("orders") }, "consumers-attached"},
		{"publishing by name", inPlace, func(w world) { w.Exchanges[0].PublishIn.Rate = cluster.Known(0.2) },
			"default-exchange"},
		{"no rates", inPlace, func(w world) { w.Overview.RatesMode = "none" }, "default-exchange"},
		{"dead-lettering by name", inPlace, func(w world) {
			w.add("shop", "retry", cluster.Classic, 3).Arguments = cluster.Table{
				"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "orders",
			}
		}, "default-exchange"},
		{"an operator's TTL", inPlace, func(w world) {
			w.Policies = append(w.Policies, cluster.Policy{
				Vhost: "shop", Name: "op", Pattern: "^warren", Operator: true, Definition: cluster.Table{"message-ttl": 5000},
			})
		}, "holding-limited"},
		{"expiry that goes by the old key", renaming, func(w world) {
			w.Queues[0].Arguments = cluster.Table{"x-dead-letter-exchange": "events", "x-message-ttl": 7_200_000}
		}, ""},
		{"Celery", byVhost, func(w world) {
			w.Exchanges = append(w.Exchanges, cluster.Exchange{Vhost: "shop", Name: "celery.pidbox", Type: "fanout"})
		}, "celery-vhost"},
		{"no rights", byVhost, func(w world) { w.Users = []cluster.User{{Name: "ops"}} }, "no-access"},
		{"no right to read its exchange", inPlace, func(w world) {
			w.Permissions = []cluster.Permission{
				{User: "ops", Vhost: "shop", Configure: ".*", Write: ".*", Read: "^(orders|warren)"},
			}
		}, "no-access"},
		{"a migration of its vhost", renaming, func(w world) { w.record(byVhost, Moving, 0) }, "other-migration"},
		{"unread bindings", renaming, func(w world) { delete(w.Readings, cluster.PartBindings) }, "not-observed"},
	} {
		w := newWorld(10)
		c.change(w)
		if got := blocks(w.plan(t, c.m)); got != c.want {
			t.Errorf("%s: blocked by %q, not %q", c.name, got, c.want)
		}
	}
}

func TestWhatBlocksRetiring(t *testing.T) {
	for _, c := range []struct {
		name    string
		phase   Phase
		idleFor time.Duration
		change  func(world)
		want    string
		deletes bool
	}{
		{"nothing", Drained, 2 * time.Hour, func(world) {}, "", true},
		{"retention", Drained, time.Minute, func(world) {}, "retention", true},
		{"a clock that has not started", Moving, 0, func(world) {}, "", false},
		{"a stream's messages", Drained, 2 * time.Hour, func(w world) { w.add("shop", "log", cluster.Stream, 4) },
			"holds-messages", false},
		{"an unknown count", Drained, 2 * time.Hour, func(w world) { w.Queues[0].Messages.Known = false },
			"holds-messages", false},
		{"a client", Drained, 2 * time.Hour, func(w world) { w.consume("orders") }, "in-use", false},
		{"a delayed-message exchange", Drained, 2 * time.Hour,
			func(w world) { w.Exchanges[1].Type = cluster.DelayedExchange }, "delayed-messages", true},
		{"a new side that is gone, which can be accepted", Drained, 2 * time.Hour, func(w world) { w.Queues = w.Queues[:1] },
			"other-side-gone sides-differ", true},
		{"a binding that only the old side has", Drained, 2 * time.Hour, func(w world) { w.Bindings[0].RoutingKey = "late" },
			"sides-differ", true},
		{"a rollback", RolledBack, 2 * time.Hour, func(world) {}, "rolled-back", false},
	} {
		w := newWorld(0)
		w.add("shop2", "orders", cluster.Quorum, 0)
		w.Vhosts = append(w.Vhosts, cluster.Vhost{Name: "shop2"})
		w.Policies, w.Exchanges, w.Bindings = append(w.Policies, w.Policies[0]), append(w.Exchanges,
			w.Exchanges[1]), append(w.Bindings, w.Bindings[0])
		w.Policies[1].Vhost, w.Exchanges[2].Vhost, w.Bindings[1].Vhost = "shop2", "shop2", "shop2"
		c.change(w)
		p := planRetire(w.seen(), w.record(byVhost, c.phase, c.idleFor), false, Options{})
		if deletes := stepArgs(p, "delete-empty-vhost") != ""; blocks(p) != c.want || deletes != c.deletes {
			t.Errorf("%s: blocked by %q, deletes %v", c.name, blocks(p), deletes)
		}
	}
}

func TestAQueueThatOthersDeadLetterToIsNotRetired(t *testing.T) {
	m := Migration{Route: ToQueue, From: Place{"shop", "orders"}, To: Place{"shop", "orders.v2"}}
	for key, want := range map[string]string{"orders": "dead-letter-target", "orders.v2": ""} {
		w := newWorld(0)
		w.add("shop", "orders.v2", cluster.Quorum, 0)
		w.add("shop", "retry", cluster.Quorum, 0).Arguments = cluster.Table{
			"x-dead-letter-exchange": "", "x-dead-letter-routing-key": key,
		}
		if got := blocks(planRetire(w.seen(), w.record(m, Drained, 2*time.Hour), false, Options{})); got != want {
			t.Errorf("with the key %s it is blocked by %q", key, got)
		}
	}
}

func TestAPlanTellsOfTheDefectsThatItCanMeet(t *testing.T) {
	shovel := func(w world) { w.Shovels = []cluster.Shovel{{Vhost: "shop", Name: "feed"}} }
	for _, c := range []struct {
		name     string
		m        Migration
		messages int64
		change   func(world)
		want     []string
	}{
		{"a backlog", renaming, 10, shovel, []string{"A19", "A20"}},
		{"no backlog", byVhost, 0, func(world) {}, nil},
		{"a shovel", byVhost, 0, shovel, []string{"A21"}},
		{"federation", byVhost, 0, func(w world) { w.Policies[0].Definition["federation-upstream"] = "eu" }, []string{"A21"}},
		{"a release with the fixes", byVhost, 10, func(w world) {
			shovel(w)
			w.Overview.Version = cluster.Version{Major: 4, Minor: 2, Patch: 5}
		}, nil},
	} {
		w := newWorld(c.messages)
		c.change(w)
		got := regexp.MustCompile(`A\d+`).FindAllString(strings.Join(w.plan(t, c.m).Notes, " "), -1)
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: it tells of %v, not %v", c.name, got, c.want)
		}
	}
}

func TestANewNameKeepsItsPolicy(t *testing.T) {
	got := stepArgs(newWorld(10).plan(t, renaming), "set-policy")
	if !strings.Contains(got, `"definition":{"max-length":900}`) || !strings.Contains(got, `orders\\.v2`) {
		t.Fatal(got)
	}
}

func TestABacklogStaysWithItsOnlyConsumers(t *testing.T) {
	w := newWorld(10)
	if stepArgs(w.plan(t, byVhost), "migrate-backlog") == "" {
		t.Fatal("a backlog that nobody consumes is not moved")
	}
	if w.consume("orders"); stepArgs(w.plan(t, byVhost), "migrate-backlog") != "" {
		t.Fatal("a backlog is taken from its only consumer")
	}
}

func TestCarryingOnAddsWhatIsNewAndNotWhatWasRemoved(t *testing.T) {
	w := newWorld(0)
	var first struct{ Value json.RawMessage }
	for step := range new(w.plan(t, byVhost)).Steps() {
		if step.Kind == "set-record" {
			_ = json.Unmarshal(step.Args, &first)
		}
	}
	m := w.record(byVhost, Moving, 0)
	copied := copiedRecords.Decode(m.key(), first.Value).Value
	copied.Started = m.Started
	w.Records[copiedRecords.Name(m.key())] = copiedRecords.Encode(copied)
	w.Vhosts = append(w.Vhosts, cluster.Vhost{Name: "shop2"})
	w.add("shop", "late", cluster.Classic, 0)
	p := w.plan(t, byVhost)
	if got := stepArgs(p, "declare-queue"); !strings.Contains(got, "late") || strings.Contains(got, "orders") ||
		stepArgs(p, "set-policy") != "" {
		t.Fatal(got)
	}
}

func TestOnlyTheWholeRollbackUndoesARun(t *testing.T) {
	for _, m := range []Migration{renaming, inPlace, byVhost} {
		p := newWorld(10).plan(t, m)
		undone := slices.DeleteFunc(slices.Collect(p.Steps()), func(s *plan.Step) bool { return s.Undo == nil })
		if len(undone) != 1 || !strings.Contains(undone[0].Undo[len(undone[0].Undo)-1].Summary, string(RolledBack)) {
			t.Errorf("%s: %v", m.Route, undone)
		}
	}
}

func TestAnotherDestinationIsRefused(t *testing.T) {
	w := newWorld(10)
	w.record(renaming, Moving, 0)
	if _, err := planForward(w.seen(), inPlace, Options{}); !errors.Is(err, plan.ErrBadInput) ||
		!strings.Contains(err.Error(), "--to-queue orders.v2") {
		t.Fatal(err)
	}
}

func TestRecordsThatCannotBeTrustedAreNotUsed(t *testing.T) {
	for record, want := range map[string]string{
		`{"version":2,"route":[]}`: "newer warren",
		`[]`:                       "no version",
		`{"version":1,"route":"vhost","phase":"drained"}`: "not as warren writes it",
	} {
		w := newWorld(10)
		w.Records[byVhost.Record()] = json.RawMessage(record)
		_, err := planForward(w.seen(), byVhost, Options{})
		listed, unreadable := listMigrations(w.Snapshot)
		if err == nil || !strings.Contains(err.Error(), want) || len(listed) != 0 || len(unreadable) != 1 {
			t.Errorf("%s: %v", record, err)
		}
	}
}

func TestNames(t *testing.T) {
	w := newWorld(0)
	w.record(renaming, Moving, 0)
	w.record(Migration{Route: ToVhost, From: Place{Vhost: "orders"}, To: Place{Vhost: "x"}}, Moving, 0)
	w.record(byVhost, Retired, 0)
	for words, want := range map[string]string{
		"queue orders": "queue shop/orders", "shop/orders": "queue shop/orders", "vhost orders": "vhost orders",
		"shop":   "vhost shop",
		"orders": "2 migrations fit", "": "2 migrations fit", "cluster": "has no migration of cluster",
	} {
		m, err := Name{Words: strings.Fields(words)}.Find(w.Snapshot)
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && m.Source() != want {
			t.Errorf("%q finds %s, %v", words, m.Source(), err)
		}
	}
}

func TestStages(t *testing.T) {
	for want, c := range map[string]struct {
		messages int64
		phase    Phase
		idleFor  time.Duration
		change   func(world)
	}{
		"moving consumers":  {5, Moving, 0, func(w world) { w.consume("orders") }},
		"moving publishers": {0, Drained, time.Hour, func(w world) { w.consume("orders"); w.Consumers = nil }},
		"draining":          {0, Moving, 0, func(w world) { w.add("shop", "celery_delayed_3", cluster.Quorum, 1) }},
		"in retention": {0, Drained, time.Minute, func(w world) {
			w.Connections = []cluster.Connection{{Vhost: "shop", ClientName: "warren mover"}}
		}},
		"ready to retire": {0, Drained, time.Hour, func(world) {}},
	} {
		w := newWorld(c.messages)
		w.add("shop2", "orders", cluster.Quorum, 0)
		c.change(w)
		if s := newStatus(w.record(byVhost, c.phase, c.idleFor), w.seen()); s.Stage != want {
			t.Errorf("%s, not %s: %v", s.Stage, want, s.WaitsFor)
		}
	}
}

func TestARollbackLeavesTheNewClustersOwnVhostsAlone(t *testing.T) {
	blue, green := newWorld(0), newWorld(0)
	green.add("theirs", "jobs", cluster.Quorum, 9)
	green.Connections = []cluster.Connection{{Vhost: "theirs", State: "running"}}
	o := blue.seen()
	o.Sides[plan.Destination] = green.seen().Main()
	if s := newStatus(Migration{Route: ToCluster, Phase: RollingBack}, o); !s.Idle() || len(s.Queues) != 1 {
		t.Fatalf("it waits for %v", s.WaitsFor)
	}
}

func TestARetryBacklogStaysWithTheReaderOfAnAutoDeleteQueue(t *testing.T) {
	w := newWorld(10)
	w.Queues[0].Arguments = cluster.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "work"}
	w.add("shop", "work", cluster.Classic, 0).AutoDelete = true
	if w.consume("work"); stepArgs(w.plan(t, byVhost), "migrate-backlog") != "" {
		t.Fatal("its messages would expire where nobody has declared their queue")
	}
}
