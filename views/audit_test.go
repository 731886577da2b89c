package views

import (
	"fmt"
	"strings"
	"testing"

	"github.com/warren/warren/ops/audit"
	"github.com/warren/warren/ops/definitions"
)

func auditOfMirrored(t *testing.T, names ...string) *audit.Report {
	t.Helper()
	var queues []string
	for _, name := range names {
		queues = append(queues, `{"vhost": "v", "name": "`+name+`"}`)
	}
	f, err := definitions.Parse([]byte(`{"policies": [{"vhost": "v", "name": "ha", "pattern": "", "definition": {"ha-mode": "all"}}], "queues": [`+strings.Join(queues, ",")+`]}`), "f")
	if err != nil {
		t.Fatal(err)
	}
	return audit.Run(f.Snapshot, audit.Options{})
}

func TestAThousandAlikeFindingsReadAsOne(t *testing.T) {
	var names []string
	for i := range 1000 {
		names = append(names, fmt.Sprint("q", i))
	}
	report := auditOfMirrored(t, names...)
	lines := plain(AuditText(report, 80, false))
	out := strings.Join(lines, "\n")
	if len(lines) > 60 || !strings.Contains(out, "BLOCK P2  1,000 queues: Mirrored") || !strings.Contains(out, "and 995 more") || !strings.Contains(out, "global prefetch (C1)") {
		t.Error(out)
	}
	if full := strings.Join(plain(AuditText(report, 80, true)), "\n"); !strings.Contains(full, "v/q999") {
		t.Error("the full report leaves a queue out")
	}
}

func TestNamesStayTextInAnAuditTicket(t *testing.T) {
	out := AuditMarkdown(auditOfMirrored(t, `a|b [x](http://e) <img> \u001b[2J\n# c`), true)
	if want := `v/a\|b \[x\](http\://e) &lt;img&gt; \\x1b\[2J\\x0a\# c`; strings.Count(out, want) != 3 {
		t.Errorf("want %s three times in\n%s", want, out)
	}
}
