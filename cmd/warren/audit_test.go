package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/golden"
)

const (
	auditMirrored = `{"policies": [{"name": "ha", "pattern": "", "definition": {"ha-mode": "all"}}],
		"queues": [{"name": "a\u202e"}, {"name": "b"}]}`
	auditLossy = `{"queues": [{"name": "q",
		"arguments": {"x-max-length": 1, "x-overflow": "reject-publish-dlx", "x-dead-letter-exchange": "d"}}]}`
)

func runPiped(t *testing.T, stdin, command string) (code int, stdout, stderr string) {
	var out, errs strings.Builder
	code = (&app{in: strings.NewReader(stdin), out: &out, err: &errs}).execute(t.Context(), strings.Fields(command))
	return code, out.String(), errs.String()
}

func TestAuditAndConvertExitCodes(t *testing.T) {
	for _, c := range []struct {
		stdin, command string
		code           int
		says           string
	}{
		{auditMirrored, "audit -", 3, "BLOCK P2"},
		{auditMirrored, "audit - --ignore p1,P2", 0, "Left out on request"},
		{auditMirrored, "audit - --markdown", 3, "## Not checked"},
		{auditMirrored, "audit - --target 9", 2, "choose a target from 3.8 to 4.3"},
		{auditMirrored, "audit - --vhost nowhere", 2, `no vhost "nowhere"`},
		{"{\n]", "audit -", 2, "line 2, column 1"},
		{auditMirrored, "convert - --target 4", 0, "2 queues converted"},
		{auditMirrored, "convert -", 2, "needs --target"},
		{auditLossy, "convert - --target 4.2 --all", 3, "Not kept"},
	} {
		if code, out, errs := runPiped(t, c.stdin, c.command); code != c.code || !strings.Contains(out+errs, c.says) {
			t.Errorf("%s: exit %d\n%s%s", c.command, code, out, errs)
		}
	}
}

func TestAuditJSONHasEveryListEvenWhenEmpty(t *testing.T) {
	for stdin, queues := range map[string]int{auditMirrored: 2, `{"queues": []}`: 0} {
		_, out, _ := runPiped(t, stdin, "audit - --json")
		var report struct {
			Queues, Findings []any
			Policies         []any `json:"mirroring_policies"`
			NotChecked       []any `json:"not_checked"`
		}
		err := json.Unmarshal([]byte(out), &report)
		if err != nil || report.Queues == nil || len(report.Queues) != queues || report.Findings == nil ||
			report.Policies == nil || report.NotChecked == nil ||
			strings.Count(out, `"findings"`) != 1 || strings.Contains(out, "\u202e") {
			t.Errorf("%v in\n%s", err, out)
		}
	}
}

func TestGoldenAuditAndConvert(t *testing.T) {
	t.Setenv("WARREN_CONFIG", "")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	for name, command := range map[string]string{
		"audit":          "audit --vhost legacy --json" + demoRecording,
		"audit-file":     "audit testdata/export.json --target 4.3 --json",
		"audit-text":     "audit testdata/export.json",
		"audit-full":     "audit testdata/export.json --full --ignore U7",
		"audit-markdown": "audit testdata/export.json --markdown",
		"convert":        "convert testdata/export.json --target 4.2",
	} {
		t.Run(name, func(t *testing.T) {
			code, out, errs := runPiped(t, "", command)
			golden.Assert(t, fmt.Sprintf("$ warren %s\n%s%sexit %d\n", command, out, errs, code), name+".txt")
		})
	}
}

func mirroredExport(names ...string) string {
	queues := `{"name": "` + strings.Join(names, `"}, {"name": "`) + `"}`
	return `{"policies": [{"name": "ha", "pattern": "", "definition": {"ha-mode": "all"}}], "queues": [` + queues + `]}`
}

func TestAThousandAlikeFindingsReadAsOne(t *testing.T) {
	var names []string
	for i := range 1000 {
		names = append(names, fmt.Sprint("q", i))
	}
	_, out, _ := runPiped(t, mirroredExport(names...), "audit -")
	for _, want := range []string{"1,000 queues: Mirrored", "and 995 more", "global prefetch (C1)"} {
		if !strings.Contains(out, want) || strings.Count(out, "\n") > 60 {
			t.Errorf("want %q, and little else, in\n%s", want, out)
		}
	}
	if _, full, _ := runPiped(t, mirroredExport(names...), "audit - --full"); !strings.Contains(full, "/q999") {
		t.Error("the full report leaves a queue out")
	}
}

func TestNamesStayTextInAnAuditTicket(t *testing.T) {
	_, out, _ := runPiped(t, mirroredExport(`a|b [x](http://e) <img> \u001b[2J\n# c`), "audit - --markdown --full")
	if want := `a\|b \[x\](http\://e) &lt;img&gt; \\x1b\[2J\\x0a\# c`; strings.Count(out, want) != 3 {
		t.Errorf("want %s three times in\n%s", want, out)
	}
}

func TestAnAuditedFileNeedsNoClusterAndTakesAListOfRules(t *testing.T) {
	t.Setenv("WARREN_CONFIG", "")
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	code, out, errs := runPiped(t, auditMirrored, "audit - --context nowhere --ignore p1 --ignore P2,T1")
	if code != 0 || !strings.Contains(out, "mirroring policies (P1), mirrored queues (P2)") {
		t.Errorf("exit %d\n%s%s", code, out, errs)
	}
	if code, _, errs := runPiped(t, auditMirrored, "audit - --ignore Z9"); code != 2 || !strings.Contains(errs, "Z9") {
		t.Errorf("an unknown rule: exit %d, %s", code, errs)
	}
}
