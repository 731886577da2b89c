package tui

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// sampleForCutover has one client, which consumes the mirrored queue, and a quorum queue to take its place.
func sampleForCutover() *cluster.Snapshot {
	s := sampleCluster()
	for _, part := range []cluster.Part{
		cluster.PartConsumers, cluster.PartChannels, cluster.PartExchanges, cluster.PartBindings, cluster.PartUsers,
	} {
		s.Readings[part] = s.Readings[cluster.PartQueues]
	}
	s.Records = map[string]json.RawMessage{}
	s.Connections = []cluster.Connection{
		{Name: "c1", Vhost: "prod", User: "app", PeerHost: "10.0.0.7", ClientName: "billing\x1b[2J", State: "running"},
	}
	s.Consumers = []cluster.Consumer{{Queue: cluster.QueueID{Vhost: "prod", Name: "legacy"}, Connection: "c1"}}
	return s
}

// recordMigration records one that leaves vhost prod or, if it is named, a queue there.
func recordMigration(s *cluster.Snapshot, route, queue, toVhost, toQueue string) *cluster.Snapshot {
	key := sha256.Sum256([]byte(route + "\x00prod\x00" + queue))
	s.Records[fmt.Sprintf("warren.migration.%x", key[:8])], _ = json.Marshal(map[string]any{
		"version": 1, "route": route, "phase": "moving", "operator": "oncall@jump1", "retention_seconds": 3600,
		"started": threeAM.Add(-time.Hour * time.Duration(1+len(s.Records))),
		"from":    map[string]string{"vhost": "prod", "queue": queue},
		"to":      map[string]string{"vhost": toVhost, "queue": toQueue},
	})
	return s
}

func TestCutoverShowsWhatTheNextStepWaitsFor(t *testing.T) {
	s := play(t, recordMigration(sampleForCutover(), "queue", "legacy", "prod", "orders.retry")).press("6")
	s.see("queue prod/legacy → orders.retry", "▶ CONSUMERS", "Waits for 1 consumer to leave legacy",
		"Start consumers on orders.retry", "Clients still on the old side", "user app on 10.0.0.7, consumes legacy",
		"Publishers unknown", "legacy 7 ? ? 1 standing → 310")
	s.seeNo("\x1b[2J")
	s.press("c").see("Migrate queue prod/legacy to orders.retry", "1 client is still on legacy")
	s.press("esc", "b").see("Roll back the migration of queue prod/legacy")
	s.press("esc", "o").see("Full status", "warren migrate queue legacy --vhost prod --to-queue orders.retry")
}

func TestCutoverShowsOneMigrationOfSeveral(t *testing.T) {
	sample := recordMigration(sampleForCutover(), "queue", "legacy", "prod", "orders.retry")
	s := play(t, recordMigration(sample, "queue", "reports", "prod", "orders")).press("6")
	s.see("queue prod/legacy → orders.retry").press("m").see("Migrations", "queue prod/reports → orders")
	s.press("down", "enter").see("queue prod/reports → orders", "→ 12,408")
}

func TestCutoverWatchesAnyTwoQueues(t *testing.T) {
	s := play(t, sampleForCutover()).press("6").see("No migration is under way")
	s.press("w").typeText("legacy").press("tab").typeText("prod").press("tab", "tab", "tab").typeText("orders")
	s.press("enter").see("queue prod/legacy → orders", "moving consumers", "→ 12,408").seeNo("roll back")
}

func TestGoldenMigration(t *testing.T) {
	sample := recordMigration(sampleForCutover(), "vhost", "", "prod-v2", "")
	for _, name := range []string{"legacy", "orders", "orders.retry"} {
		q := sampleQueue(name, cluster.Quorum, 0, 1, 2, 3)
		q.Vhost = "prod-v2"
		sample.Queues = append(sample.Queues, q)
	}
	sample.Sort()
	old, _ := sample.Queue(cluster.QueueID{Vhost: "prod", Name: "orders"})
	next, _ := sample.Queue(cluster.QueueID{Vhost: "prod-v2", Name: "orders"})
	reports, _ := sample.Queue(cluster.QueueID{Vhost: "prod", Name: "reports"})
	reports.Messages = reports.Ready
	s := play(t, sample).press("6").see("orders 12,408")
	for range 8 {
		s.until("the reading to end", func() bool { return !s.top().(*reading).main.loader.busy() })
		old.Ready.Value, next.Ready.Value = old.Ready.Value-1100, next.Ready.Value+700
		old.Messages, next.Messages, sample.TakenAt = old.Ready, next.Ready, sample.TakenAt.Add(10*time.Second)
		s.pass(10 * time.Second).see("orders " + text.Number(old.Ready.Value))
	}
	s.golden("migration").press("o").see("Left behind").golden("migration-full")
}

func TestTheFormFindsAQueuesVhostAndStaysUntilARouteIsChosen(t *testing.T) {
	s := play(t, sampleForCutover()).press("6", "n", "enter").see("vhost /")
	s.typeText("legacy").see("vhost prod").press("enter").see("> queue legacy", "set either to queue or in place")
	s.press("down", "down").typeText("legacy.q").press("enter").see("Migrate queue prod/legacy to legacy.q")
}

func TestTheFormKeepsAVhostThatWasTyped(t *testing.T) {
	s := play(t, sampleForCutover()).press("6", "n", "enter", "down").typeText("x")
	s.press("up").typeText("legacy").see("vhost /x")
}
