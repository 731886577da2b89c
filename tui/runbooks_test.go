package tui

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/config"
)

func TestGoldenRunbookAsksForItsParametersAndShowsTheWholeRun(t *testing.T) {
	s := play(t, sampleCluster()).press("8").see("decommission-node", "kubernetes-nodes")
	s.press("G").golden("runbooks").press("v").see("version: 1").press("esc").resize(110, 60)
	s.press("/").typeText("rolling-restart").press("enter", "enter").see("restart", "nodes")
	s.typeText("reboot {host}").press("enter").see("Runs: reboot mq1", "Drain rabbit@mq1", "Spread the leaders")
	s.press("e").see("restart reboot {host}")
}

func TestAPresetIsOfferedAndCanBeCleared(t *testing.T) {
	presets := map[string]map[string]string{"rolling-restart": {"restart": "boot"}}
	file := &config.File{Contexts: map[string]config.Context{"prod": {URL: "http://mq.invalid", Runbooks: presets}}}
	s := playWith(t, actions.Options{Recording: sampleCluster(), Config: file, Context: "prod", Journal: t.TempDir()})
	s.resize(110, 60).command("runbook run rolling-restart").see("Runs: boot")
	s.press("e").see("restart boot").press("ctrl+u", "enter").see("Drain rabbit@mq1").seeNo("Runs:")
}

func writeUnder(t *testing.T, dir, folder, name, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Join(dir, folder), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, folder, name), []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestABrokenRunbookIsListedWithItsMistake(t *testing.T) {
	dir := t.TempDir()
	writeUnder(t, dir, "runbooks", "a.yaml", "version: 1\nsteps:\n- wait: helthy\n- action: rollback")
	file := &config.File{Path: filepath.Join(dir, "config.toml")}
	s := playWith(t, actions.Options{Recording: sampleCluster(), Config: file, Journal: dir}).resize(200, 24)
	s.press("8").see(`a.yaml:3:9: "helthy" is not a condition`).press("enter").see(`"rollback" is not an action`)
}

func TestGoldenRunsShowTheirTimelines(t *testing.T) {
	dir := t.TempDir()
	header := func(id, started, title string) string {
		return `{"run":{"version":1,"id":"` + id + `","started":"` + started + `","operator":"oncall@bastion",` +
			`"title":"` + title + `","clusters":{"main":{"name":"prod"}}}}` + "\n"
	}
	const grown, drained = "20300101-154000-p4d2m", "20300102-025500-k2x7q"
	writeUnder(t, dir, "runs", grown+".jsonl", header(grown, "2030-01-01T15:40:00Z", "Grow onto rabbit@mq4")+
		`{"end":{"at":"2030-01-01T15:43:20Z","outcome":"done","summary":"Done and verified"}}`)
	writeUnder(t, dir, "runs", drained+".jsonl", header(drained, "2030-01-02T02:55:00Z", "Drain rabbit@mq2")+`
{"plan":{"command":"warren drain mq2","checks":[{"verdict":"pass","summary":"Every queue keeps its majority"}]}}
{"event":{"at":"2030-01-02T02:55:01Z","kind":"started","text":"Drain rabbit@mq2"}}
{"event":{"at":"2030-01-02T02:55:31Z","kind":"warning","text":"the node was slow"}}`)
	s := playWith(t, actions.Options{Recording: sampleCluster(), Config: &config.File{}, Journal: dir})
	s.press("9").see("interrupted Drain rabbit@mq2", "r resume").golden("runs")
	s.press("enter").see("oncall@bastion", "warning the node was slow").golden("run")
	s.press("r").see("Resume: Drain rabbit@mq2")
}
