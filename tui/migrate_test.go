package tui

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/migrate"
)

// sampleForCutover has one client, which consumes the mirrored queue, and a quorum queue to take its place.
func sampleForCutover(phase migrate.Phase) *cluster.Snapshot {
	s := sampleCluster()
	m := migrate.Migration{
		Version: 1, Route: migrate.ToQueue, From: migrate.Place{Vhost: "prod", Queue: "legacy"}, To: migrate.Place{Vhost: "prod", Queue: "orders.retry"},
		Phase: phase, Operator: "oncall@jump1", Started: threeAM.Add(-time.Hour), RetentionSeconds: 3600,
	}
	for _, part := range m.PlanWant("main").Parts {
		s.Readings[part] = s.Readings[cluster.PartQueues]
	}
	s.Connections = []cluster.Connection{{Name: "c1", Vhost: "prod", User: "app", PeerHost: "10.0.0.7", ClientName: "billing\x1b[2J", State: "running"}}
	s.Consumers = []cluster.Consumer{{Queue: cluster.QueueID{Vhost: "prod", Name: "legacy"}, Connection: "c1"}}
	if phase != "" {
		record, _ := json.Marshal(m)
		s.Records = map[string]json.RawMessage{m.Record(): record}
	}
	return s
}

func TestCutoverShowsWhatTheNextStepWaitsFor(t *testing.T) {
	s := play(t, sampleForCutover(migrate.Moving)).press("6")
	s.see("queue prod/legacy → orders.retry", "▶ CONSUMERS", "Waits for 1 consumer to leave legacy", "Start consumers on orders.retry",
		"Old", "legacy 7 ? ? 1 standing → 310", "Clients still on the old side", "user app on 10.0.0.7, consumes legacy", "Publishers: unknown")
	s.seeNo("\x1b[2J")
	s.press("c").see("Migrate queue prod/legacy to orders.retry", "1 client is still on legacy")
	s.press("esc", "b").see("Roll back the migration of queue prod/legacy")
}

func TestCutoverWatchesAnyTwoQueues(t *testing.T) {
	s := play(t, sampleForCutover("")).press("6").see("No migration is under way")
	s.press("w").typeText("prod").press("tab").typeText("legacy").press("enter").see("the two sides are the same")
	s.press("tab", "tab", "tab").typeText("orders").press("enter")
	s.see("queue prod/legacy → orders", "moving consumers", "→ 12,408").seeNo("roll back")
}

func TestTheFormFindsAQueuesVhostAndStaysUntilARouteIsChosen(t *testing.T) {
	s := play(t, sampleForCutover("")).press("6", "n", "enter").see("vhost /")
	s.typeText("legacy").see("vhost prod").press("enter").see("> queue legacy", "set either to queue or in place")
	s.press("down", "down").typeText("legacy.q").press("enter").see("Migrate queue prod/legacy to legacy.q")
}

func TestTheFormKeepsAVhostThatWasTyped(t *testing.T) {
	s := play(t, sampleForCutover("")).press("6", "n", "enter", "down").typeText("x")
	s.press("up").typeText("legacy").see("vhost /x")
}
