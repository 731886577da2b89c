package tui

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/config"
	"github.com/warren/warren/ops/journal"
	"github.com/warren/warren/ops/plan"
)

func TestARunbookAsksForItsParametersAndShowsTheWholeRun(t *testing.T) {
	s := play(t, sampleCluster()).resize(110, 60).press("8").see("decommission-node", "kubernetes-nodes")
	s.press("/").typeText("rolling-restart").press("enter", "enter").see("restart", "nodes")
	s.typeText("reboot {host}").press("enter").see("Runs: reboot mq1", "Drain rabbit@mq1", "Spread the leaders")
}

func TestABrokenRunbookIsListedWithItsMistake(t *testing.T) {
	dir := t.TempDir()
	if err := os.Mkdir(filepath.Join(dir, "runbooks"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, "runbooks", "a.yaml"), []byte("version: 1\nsteps:\n- wait: helthy"), 0o600); err != nil {
		t.Fatal(err)
	}
	options := actions.Options{Recording: sampleCluster(), Config: &config.File{Path: filepath.Join(dir, "config.toml")}, Journal: journal.At(dir)}
	playWith(t, options).resize(200, 24).press("8").see(`a.yaml:3:9: "helthy" is not a condition`)
}

func TestRunsShowTheirTimelines(t *testing.T) {
	runs := journal.At(t.TempDir())
	w, err := runs.Begin(plan.Plan{Title: "Drain rabbit@mq2"}, "oncall@bastion", "")
	if err != nil {
		t.Fatal(err)
	}
	if err := w.Record(plan.Event{At: time.Now(), Kind: plan.Warned, Text: "the node was slow"}); err != nil {
		t.Fatal(err)
	}
	w.Close()
	s := playWith(t, actions.Options{Recording: sampleCluster(), Config: &config.File{}, Journal: runs})
	s.press("9").see("interrupted Drain rabbit@mq2", "r resume").press("enter").see("oncall@bastion", "warning the node was slow")
}
