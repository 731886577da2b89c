package tui

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
)

// command types a line after the colon.
func (s *scenario) command(line string) *scenario {
	s.t.Helper()
	return s.press(":").typeText(line).press("enter")
}

// choose picks an item of the open menu.
func (s *scenario) choose(label string) *scenario {
	s.t.Helper()
	m, ok := s.dialog().(*menu)
	if !ok || !m.list().Select(resource.Ref{Name: label}) {
		s.t.Fatalf("no menu offers %q on\n%s", label, s.View())
	}
	return s.press("enter")
}

func TestTheMenuKeepsUnavailableActionsWithTheirReason(t *testing.T) {
	s := play(t, sampleCluster()).press("3", "j", "a").
		see("Actions for rabbit@mq2", "drain", "revive ✕ the node is running")
	s.choose("revive").see("Unavailable: the node is running")
	s.choose("drain").see("Drain rabbit@mq2").press("G").see("Same as: warren drain rabbit@mq2", "This is a recording").
		seeNo("y run")
}

func TestAnUnsafeDrainIsBlockedAndLeadsToItsRemedy(t *testing.T) {
	s := play(t, sampleWithNodeDown()).command("drain mq2").see("BLOCK", "prod/orders", "cannot run", "r remedy: shrink")
	s.press("r").see("rabbit@mq3").press("G").see("Same as: warren shrink rabbit@mq3 --replace")
	s.press("esc").see("Drain rabbit@mq2").press("esc").seeNo("BLOCK")
}

func TestAPurgeOffersToSaveFirst(t *testing.T) {
	s := play(t, sampleCluster()).command("purge orders --vhost prod").see("This destroys", "r move aside", "s save first")
	s.press("s").see("saving the messages to").seeNo("This destroys")
}

func TestTheNodesSayWhetherTheyAreSafeToStop(t *testing.T) {
	s := play(t, sampleCluster()).press("3", "j").see("> mq2 ● running", "Is rabbit@mq2 safe to stop now?", "OK")
	s.press("space", "space", "a").see("Actions for rabbit@mq2 and rabbit@mq3").choose("ok-to-stop").
		see("No: stopping rabbit@mq2 and rabbit@mq3", "prod/orders")
	s.press("esc", "esc", "g", "j").poll(sampleWithNodeDown()).
		see("mq3 ✕ down", "Is rabbit@mq2 safe", "BLOCK", "prod/orders")
}

func TestAFormAsksForWhatTheSelectionLacks(t *testing.T) {
	s := play(t, sampleCluster()).press("2", "j", "j", "a").choose("add-member").
		see("queue orders", "vhost prod", "> node ‹ choose ›")
	s.press("enter").see("node is needed").press("left").see("‹ rabbit@mq4 ›")
	s.press("enter").see("Same as: warren add-member orders rabbit@mq4 --vhost prod")
	s.press("e").see("node rabbit@mq4").typeText(".r").press("tab").see("> queue orders.retry")
}

func TestAFormNamesABadValueAndKeepsIt(t *testing.T) {
	s := play(t, sampleCluster()).command("rebalance").see("Same as").press("e").typeText("(").press("enter")
	s.see("> vhost pattern (", "not a valid pattern").press("backspace", "enter").see("Same as")
}

func TestTheOverviewOffersARemedy(t *testing.T) {
	snapshot := sampleCluster()
	snapshot.Nodes = append(snapshot.Nodes, sampleNode(5, snapshot.Overview.Version))
	play(t, snapshot).see("rabbit@mq5 holds no member", "r share").press("r").see("mq1 mq2 mq3 → mq1 mq3 mq5").press("G").
		see("Same as: warren share rabbit@mq5")
}

func TestMarkedRowsFillAnActionIn(t *testing.T) {
	ids := []cluster.QueueID{{Vhost: "a", Name: "x.1"}, {Vhost: "b", Name: "y"}, {Vhost: "a", Name: "z"}}
	for name, want := range map[string][]command.Args{
		"add-member": {
			{"vhost": {"a"}, "queue": {"x.1"}}, {"vhost": {"a"}, "queue": {"z"}}, {"vhost": {"b"}, "queue": {"y"}},
		},
		"rebalance": {
			{"vhost-pattern": {cluster.ExactPattern("a")}, "queue-pattern": {cluster.ExactPattern("x.1", "z")}},
			{"vhost-pattern": {cluster.ExactPattern("b")}, "queue-pattern": {cluster.ExactPattern("y")}},
		},
	} {
		action, _ := actions.Find(name)
		if diff := cmp.Diff(want, action.For(slice.Map(ids, resource.QueueRef)...)); diff != "" {
			t.Errorf("%s (-want +got)\n%s", name, diff)
		}
	}
}

func TestEachMarkedQueueGetsItsOwnPlan(t *testing.T) {
	s := play(t, sampleCluster()).press("2", "j", "j", "space", "space", "a").see("Actions for 2 marked queues").
		choose("delete-member")
	s.seeNo("vhost prod").press("right", "enter").see("prod/orders", "esc cancel").press("esc").
		see("STOPPED 0 of 2 were done")
}

func TestTheCommandLine(t *testing.T) {
	s := play(t, sampleCluster())
	s.command("nodes").see("[3 Nodes]").command("queue orders.retry").see("Nodes › prod/orders.retry")
	s.press(":").typeText("dra").press("tab").see(":drain", "rabbit@mq1 rabbit@mq2").typeText("q4").press("tab").
		see(":drain rabbit@mq4")
	s.typeText("--w").press("tab").see("--wait").press("esc")
	for line, want := range map[string]string{
		"explode":            `"explode" is not a command`,
		"drain mq1 mq2":      `"mq2" is one word too many`,
		"drain mq1 --force":  "unknown flag: --force",
		"drain 'mq1":         "close the quote",
		"drain mq9":          `no node is named "mq9"`,
		"drain mq1 --wait 5": "not a duration",
		"queue nope":         `no queue is named "nope"`,
		"context nope":       `no context is named "nope"`,
		"resume":             "no unfinished run",
	} {
		s.command(line).see(want).press("esc")
	}
	if !s.command("q").finished() {
		t.Error(":q does not quit")
	}
}

func TestTheMenuOfMarkedRowsOffersOnlyWhatCoversThem(t *testing.T) {
	s := play(t, sampleCluster()).press("2", "space", "space", "a").see("Actions for 2 marked queues")
	s.press("/").typeText("why").see("why ✕ it shows one row at a time").press("esc")
	s.press("/").typeText("add-member").see("add-member ✕").press("esc")
	s.press("/").typeText("move").see("> move ")
}
