package tui

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/resource"
)

func TestSetPolicyShowsThePresentValuesAndSendsWhatChanged(t *testing.T) {
	s := play(t, sampleCluster()).command("set-policy orders --vhost prod").see("max length 50,000", "delivery limit").
		seeNo("max age").golden("set-policy")
	s.press("enter").see("nothing is changed yet").typeText("x").press("enter").see("not a whole number")
	s.press("ctrl+u").typeText("10k").press("enter").see("2,408 of its 12,408 ready messages")
	s.press("r").see("Publishers are refused", "max-length=10k overflow=reject-publish")
}

func TestMarkedQueuesShareOnePolicyPlan(t *testing.T) {
	play(t, sampleCluster()).press("2", "j", "j", "space", "space", "a").see("Actions for 2 marked queues").
		choose("set-policy").see("the settings of 2 queues").press("ctrl+u").typeText("90k").press("enter").
		see("prod/orders max-length 50,000", "prod/orders.retry max-length 50,000", "Set 2 policies")
}

func TestAPolicyIsEditedFromItsRow(t *testing.T) {
	play(t, sampleCluster()).press("4").see("PATTERN").press("j", "a").choose("set-policy").
		see("Change policy prod/limits").
		press("ctrl+u").typeText("90k").press("enter").see("3 queues change", "Set policy limits")
}

func TestAnOverdueStopgapIsUndoneFromTheOverview(t *testing.T) {
	snapshot := sampleCluster()
	before := snapshot.Policies[1]
	before.Definition = cluster.Table{"max-length": 10000}
	g := cluster.Stopgap{Operator: "ann@ops", Since: threeAM.Add(-3 * time.Hour), Due: threeAM.Add(-time.Hour),
		Policy: &cluster.PolicyChange{
			Before: &before, After: &snapshot.Policies[1], Settings: map[string]string{"max-length": "50,000"},
		}}
	snapshot.Records = map[string]json.RawMessage{cluster.StopgapRecords.Name(g.ID()): cluster.StopgapRecords.Encode(g)}
	s := play(t, snapshot).see("policy prod/limits is 1h overdue").press("r").
		see("Undo the stopgap", "2,408 of its 12,408")
	s.press("esc").command("stopgaps").see("overdue").press("r").see("Undo the stopgap")
}

func TestOwnCommandsAreOfferedForTheirKind(t *testing.T) {
	file := &config.File{Commands: map[string]config.Command{
		"ticket": {Kind: resource.Queue, Run: "open-ticket {name}"}, "df": {Kind: resource.Node, Run: "ssh {host} df"},
	}}
	s := playWith(t, actions.Options{Recording: sampleCluster(), Config: file, Journal: t.TempDir()})
	s.press("2", "a", "/").typeText("ticket").see("this is a recording").press("esc", "esc")
	s.press("3").see("mq1").press("a", "/").typeText("ticket").seeNo("this is a recording").press("esc", "esc")
	s.command("run-command df mq2").see("Run ssh mq2 df", "cannot run")
}
