package tui

import (
	"testing"

	"github.com/warren/warren/ops/cluster"
)

func sampleForAudit() *cluster.Snapshot {
	s := sampleCluster()
	for _, part := range []cluster.Part{cluster.PartConsumers, cluster.PartChannels, cluster.PartExchanges} {
		s.Readings[part] = cluster.Reading{At: threeAM}
	}
	s.Vhosts = []cluster.Vhost{{Name: "prod"}}
	s.Consumers = []cluster.Consumer{{
		Queue: cluster.QueueID{Vhost: "prod", Name: "legacy"}, Connection: "10.0.0.7:5000", Exclusive: true,
	}}
	s.Connections = []cluster.Connection{{
		Name: "10.0.0.7:5000", ClientName: "billing", User: "app", PeerHost: "10.0.0.7", Library: "pika 1.3.2",
	}}
	return s
}

func TestAFindingOpensItsFix(t *testing.T) {
	s := play(t, sampleForAudit()).press("5").
		see("3.13.7 → 4.2", "block the move", "Route: in place", "> BLOCK P1 1 policy")
	s.see("Fix: Strip").press("enter").see("> prod/ha ha-mode").press("a").see("fix P1").press("esc", "esc")
	s.press("a").see("Actions for P1", "fix P1").press("enter").see("1 queue relies on mirroring", "prod/legacy")
}

func TestAClientFindingNamesItsOwner(t *testing.T) {
	s := play(t, sampleForAudit()).press("5").see("BLOCK P1").press("/").typeText("C2").press("enter")
	s.see("> BLOCK C2").press("enter").see("exclusive consumer", "Connection billing",
		"user app", "host 10.0.0.7", "pika 1.3.2")
}

func TestVerdictsAndAnotherTarget(t *testing.T) {
	s := play(t, sampleForAudit()).press("5").see("BLOCK P1")
	s.press("v").see("> prod legacy", "client change", "reports", "ready", "replicated")
	s.press("enter").see("Verdicts › prod/legacy", "needs a client change", "BLOCK P2", "BLOCK C2")
	s.press("esc", "esc", "t").see("Audit a move to", "4.3").press("enter").see("3.13.7 → 4.3", "BLOCK U2")
	s.press("m").see("3.13.7 → 4.3", "all durable queues move").press("o").see("Route: ", "Upgrade node by node")
}

func TestGoldenAudit(t *testing.T) {
	s := play(t, sampleForAudit()).press("5").see("BLOCK P1").golden("audit")
	s.press("/").typeText("C2").press("enter", "enter").see("billing").golden("audit-findings")
	s.press("esc", "v").see("VERDICT").golden("audit-verdicts")
}

func TestAFilesFindingsNeverActOnTheCluster(t *testing.T) {
	s := play(t, sampleForAudit()).command("audit ../cmd/warren/testdata/export.json").see("7 queues")
	s.press("a").see("fix P1 ✕").press("esc", "j", "enter").see("> /mail").press("a").see("fix P2 ✕").seeNo("purge")
}

func TestTheFixFromAnAuditOfOneVhostStaysInIt(t *testing.T) {
	s := play(t, sampleForAudit()).resize(160, 45).command("audit --vhost prod").see("BLOCK P1")
	s.press("a").choose("fix P1").see("warren fix P1 --vhost prod")
}
