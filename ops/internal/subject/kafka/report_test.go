package kafka_test

import (
	"strings"
	"testing"

	"gotest.tools/v3/golden"

	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/subject/kafka"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/views"
)

var printer = views.Theme{CommandLine: func(r plan.Request) string {
	entry, _ := catalogue.Find(r.Action)
	return entry.Line(r.Args)
}}

func TestGoldenReports(t *testing.T) {
	reports := kafka.SampleReports(t)
	for _, name := range []string{"shop", "ring", "status"} {
		golden.Assert(t, printer.ReportText(reports[name], 80), "report-"+name+".txt")
	}
	golden.Assert(t, printer.Markdown(reports["shop document"]), "report-shop.md")
}

func TestALongPlanIsCutUnlessAskedInFull(t *testing.T) {
	reports := kafka.SampleReports(t)
	for name, cut := range map[string]bool{"long": true, "long in full": false} {
		if got := printer.ReportText(reports[name], 80); strings.Contains(got, " 5 more; --full lists all") != cut {
			t.Errorf("%s:\n%s", name, got)
		}
	}
}

func TestMarkdownKeepsNamesAsText(t *testing.T) {
	report := printer.Markdown(kafka.SampleReports(t)["odd names"])
	if !strings.Contains(report, `n0{{"/a#124;#34;#93;#60;b#62;#96;"}} --> n1[`) ||
		!strings.Contains(report, `n1 -.-> n2(["q"])`) || strings.Contains(report, " /a|") {
		t.Error(report)
	}
}

func TestStatusTellsAProblemFromAKafkaThatDoesNotAnswer(t *testing.T) {
	reports := kafka.SampleReports(t)
	problem, unread := reports["status"].Answer, reports["status without Kafka"].Answer
	if problem != resource.No || unread != resource.Incomplete {
		t.Errorf("the exit codes are %d and %d", problem, unread)
	}
}
