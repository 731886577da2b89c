package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"gotest.tools/v3/golden"

	"github.com/warren/warren/ops/cluster"
)

// checkOn runs check on a recording of one healthy node with two queues, after a change to it.
func checkOn(t *testing.T, change func(*cluster.Snapshot), config, flags string) (code int, stdout, stderr string) {
	at, n := time.Date(2030, 1, 1, 3, 0, 0, 0, time.UTC), cluster.Known[int64]
	s := &cluster.Snapshot{Context: "prod", User: "ops", TakenAt: at, Readings: map[cluster.Part]cluster.Reading{}}
	for _, part := range []cluster.Part{cluster.PartOverview, cluster.PartNodes, cluster.PartQueues, cluster.PartBacklog} {
		s.Readings[part] = cluster.Reading{At: at}
	}
	s.Nodes = []cluster.Node{{
		Name: "r@a", Running: true, MemoryUsed: n(601), MemoryLimit: n(1000), DiskFree: n(4 << 30), DiskLimit: n(1 << 30),
	}}
	for name, messages := range map[string]int64{"orders": 30, "orders.slow": 40} {
		id := cluster.QueueID{Vhost: "shop", Name: name}
		s.Queues = append(s.Queues,
			cluster.Queue{QueueID: id, Type: cluster.Classic, State: "running", Messages: n(messages)})
	}
	s.Sort()
	if change != nil {
		change(s)
	}
	dir := t.TempDir()
	recording, _ := json.Marshal(map[string]any{"warren_snapshot": 1, "cluster": s})
	for name, content := range map[string][]byte{"recording": recording, "config": []byte(config)} {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	code, stdout, stderr = runPiped(t, "", "check --from "+dir+"/recording --config "+dir+"/config "+flags)
	stderr = regexp.MustCompile("This is a recording.*\n").ReplaceAllString(stderr, "")
	return code, strings.ReplaceAll(stdout, dir+"/", ""), strings.ReplaceAll(stderr, dir+"/", "")
}

func TestGoldenCheck(t *testing.T) {
	alarm := func(s *cluster.Snapshot) { s.Nodes[0].DiskAlarm = true }
	drained := func(s *cluster.Snapshot) { s.Nodes[0].Drained = true }
	unread := func(s *cluster.Snapshot) { s.Readings[cluster.PartPolicies] = cluster.Reading{Error: "500"} }
	const orders = "[[check.queues]]\npattern = '^orders'\n"
	var out strings.Builder
	for _, c := range []struct {
		name          string
		change        func(*cluster.Snapshot)
		config, flags string
	}{
		{"healthy", nil, "", ""},
		{"healthy, for cron", nil, "", "--quiet"},
		{"an alarm, for cron", alarm, "", "--quiet"},
		{"an alarm that is ignored, and a kind that does not exist", alarm, "", "--ignore disk-alarm,disc-alarm"},
		{"a warning", drained, "", ""},
		{"a warning that does not count", drained, "[check]\nfail_on = 'critical'", ""},
		{"a flag beats the config", drained, "[check]\nfail_on = 'critical'", "--fail-on warning"},
		{"unread, whatever is to fail", unread, "", "--fail-on critical"},
		{"unread beside a fault", func(s *cluster.Snapshot) { unread(s); drained(s) }, "", ""},
		{"the first rule that matches holds", nil,
			"[[check.queues]]\npattern = 'slow'\nbacklog.warning = 40\n" + orders +
				"backlog = {warning = 5, critical = 29}", ""},
		{"a rule that matches nothing", nil, orders + "vhost = 'pay'\nbacklog.warning = 5", ""},
		{"a figure that is unknown", nil, orders + "consumers.critical = 1", ""},
		{"nodes", nil, "[check]\nmemory_percent.warning = 60\ndisk_percent.warning = 20\ndisk_free.critical = '5 GiB'", ""},
		{"nodes without figures", func(s *cluster.Snapshot) { s.Nodes[0] = cluster.Node{Name: "r@a", Running: true} },
			"[check]\ndisk_percent.warning = 20", ""},
		{"bad usage", nil, "", "--fail-on never"},
		{"an unknown flag", nil, "", "--warning 5"},
		{"a bad config", nil, "[check]\nfail_on = 3", "--json"},
		{"a bad config, for a collector", nil, "[check]\nfail_on = 3", "--format prometheus"},
		{"nothing may hide an outage", nil, "", "--ignore unreachable"},
		{"JSON", drained, "", "--json --ignore node-drained"},
		{"a collector", alarm, "", "--format prometheus"},
	} {
		code, stdout, stderr := checkOn(t, c.change, c.config, c.flags)
		fmt.Fprintf(&out, "# %s: %s\n%s%sexit %d\n\n", c.name, strings.TrimSpace("check "+c.flags), stderr, stdout, code)
	}
	golden.Assert(t, out.String(), "check.txt")
}

func TestNoNameBreaksTheOutputOfCheck(t *testing.T) {
	const config = "[[check.queues]]\npattern = '.'\nbacklog.critical = 35"
	awkward := func(s *cluster.Snapshot) {
		s.Context = "p\"r\\o|d\n"
		s.Queues[1].Name = "z | x=1;;\n\x1b[2J\u202e" + strings.Repeat("é", 900)
	}
	code, out, _ := checkOn(t, awkward, config, "")
	first, rest, _ := strings.Cut(out, "\n")
	line := regexp.MustCompile(`^RABBITMQ CRITICAL - [^|\p{Cc}\p{Cf}]+ \|( [a-z_]+=\d+;;;0)+$`)
	if code != 2 || !line.MatchString(first) || len(first) > 1024 || strings.ContainsAny(rest, "|\x1b") {
		t.Errorf("exit %d with\n%s", code, out)
	}
	code, out, _ = checkOn(t, awkward, config, "--format prometheus --fail-on critical")
	metrics, err := new(expfmt.TextParser).TextToMetricFamilies(strings.NewReader(out))
	if code != 2 || err != nil || metrics["warren_check_state"].GetMetric()[0].GetGauge().GetValue() != 2 {
		t.Errorf("exit %d and %v with\n%s", code, err, out)
	}
}

func TestCheckHasTheRisksOfStatus(t *testing.T) {
	t.Setenv("WARREN_CONFIG", "")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	risksOf := func(command string) []cluster.Risk {
		var read struct{ Risks []cluster.Risk }
		_, out, _ := runPiped(t, "", command+" --json"+demoRecording)
		if err := json.Unmarshal([]byte(out), &read); err != nil || len(read.Risks) == 0 {
			t.Fatalf("%s gave %v: %s", command, err, out)
		}
		return read.Risks
	}
	if status, check := risksOf("status"), risksOf("check"); !reflect.DeepEqual(status, check) {
		t.Errorf("status has %+v\ncheck has %+v", status, check)
	}
}

// A kind of risk that the manual names, and that --ignore warns of, is missing from inventory's riskKinds.
func TestIgnoreKnowsEveryKindInTheManual(t *testing.T) {
	_, section, _ := strings.Cut(pages(t)["../../docs/monitoring.md"], "| About | Kinds |")
	table, _, _ := strings.Cut(section, "\n\n")
	var kinds []string
	for _, kind := range regexp.MustCompile("`([a-z-]+)`").FindAllStringSubmatch(table, -1) {
		if kind[1] != cluster.Unreachable {
			kinds = append(kinds, kind[1])
		}
	}
	if _, _, stderr := checkOn(t, nil, "", "--ignore "+strings.Join(kinds, ",")); len(kinds) < 70 || stderr != "" {
		t.Errorf("of %d kinds:\n%s", len(kinds), stderr)
	}
}
