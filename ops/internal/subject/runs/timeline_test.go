package runs

import (
	"strings"
	"testing"
	"time"

	"github.com/warren/warren/ops/internal/adapter/journal"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/views"
)

func TestATimelineKeepsTextAsTextInMarkdown(t *testing.T) {
	run := &journal.Run{Events: []plan.Event{{Kind: plan.Noted, Text: "a|b <img src=x>\n# amqp://me:hunter2@mq"}}}
	report := views.Theme{}.Markdown(timeline{Run: run}.report(resource.AsMarkdown))
	row := report[strings.LastIndex(strings.TrimSpace(report), "\n")+1:]
	bars := strings.Count(strings.ReplaceAll(row, `\|`, ""), "|")
	if bars != 5 || strings.Contains(row, " <img") || strings.Contains(row, "hunter2") {
		t.Errorf("got %s", report)
	}
}

func TestATimelineSaysAStepOnce(t *testing.T) {
	at := time.Now()
	done := plan.Event{At: at, Kind: plan.StepDone, Text: "Drain rabbit@mq1"}
	action := &journal.Run{Events: []plan.Event{done}}
	done.At = at.Add(time.Millisecond)
	report := timeline{&journal.Run{Events: []plan.Event{done}}, []*journal.Run{action}}.report(resource.AsText)
	if shown := (views.Theme{}).ReportText(report, 80); strings.Count(shown, "Drain rabbit@mq1") != 1 {
		t.Errorf("got\n%s", shown)
	}
}
