package views

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
)

func expectText(t *testing.T, got, want string) {
	t.Helper()
	if diff := cmp.Diff(strings.TrimPrefix(want, "\n"), got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func TestPlanText(t *testing.T) {
	p := plan.Plan{
		Title: "Drain rabbit@mq2", WayBack: "revive rabbit@mq2", Notes: []string{"Closes 38 client connections."},
		Changes: []plan.Change{{Subject: "rabbit@mq2", Before: "running", After: "drained"}},
		Bars: []plan.Bars{{
			Label: "Leaders", Estimate: true,
			Rows: []plan.Bar{{Node: "rabbit@mq1", Before: 5, After: 10}, {Node: "rabbit@mq2", Before: 5}},
		}},
	}
	p.Pass("alarms", "No alarms")
	p.Check(plan.Check{ID: "majority", Verdict: plan.Block,
		Summary: "1 queue would lose its majority, because rabbit@mq3 is down", Remedy: "start rabbit@mq3",
		Objects: []plan.Object{{Vhost: "prod", Name: "orders", Detail: "2 of 3 live → 1 of 3"}}})
	p.Then("Drain", "rabbit@mq2", plan.Step{Summary: "close its listeners", Irreversible: true})
	expectText(t, Theme{}.PlanText(&p, 60), `
Drain rabbit@mq2

BLOCK  1 queue would lose its majority, because rabbit@mq3
       is down
         prod/orders  2 of 3 live → 1 of 3
       Remedy: start rabbit@mq3
       To take the risk: --accept majority
OK     No alarms

Leaders  mq1  ■■■■■■■·······  5 → ~10 ■■■■■■■■■■■■■■
         mq2  ■■■■■■■·······  5 →  ~0 ··············

rabbit@mq2  running → drained

1. Drain · cannot be undone
   rabbit@mq2: close its listeners

Closes 38 client connections.
Way back:  revive rabbit@mq2
`)
}

func TestAResultPutsFailuresFirstAndHidesNone(t *testing.T) {
	r := plan.Result{Outcome: plan.Failed, Summary: "20 of 40 queues failed"}
	for i := range 40 {
		r.Lanes = append(r.Lanes, plan.LaneResult{
			Subject: fmt.Sprint("q", i), Outcome: []plan.Outcome{plan.Done, plan.Failed}[i%2], Detail: "why",
		})
	}
	lines := Theme{}.Report(resource.Result(r), 80)
	at := func(i int) string { return strings.Join(strings.Fields(lines[i]), " ") }
	if at(0) != "FAILED 20 of 40 queues failed" || at(1) != "failed q1: why" || at(20) != "failed q39: why" ||
		at(len(lines)-1) != "… and 8 more" {
		t.Errorf("got\n%s", strings.Join(lines, "\n"))
	}
}

func TestChartsKeepNoiseSmall(t *testing.T) {
	trend := func(values ...int64) (trend cluster.Trend) {
		for i, v := range values {
			trend = append(trend, cluster.Sample{At: int64(i) * 5000, Value: v})
		}
		return trend
	}
	expectText(t, resource.Sparkline(trend(0, 100, 200, 300), 8).String(), "⣀⠤⠒⠉")
	expectText(t, resource.Sparkline(trend(9000, 9010, 9003, 9008), 8).String(), "⣀⣀⣀⣀")
	gapped := trend(50, 50, 50, 0, 0, 0, 100, 100, 100)
	chart := resource.Chart{{Label: "in", Trend: slices.Delete(gapped, 3, 6)}}
	expectText(t, Theme{Charset: ASCIIOnly}.Text(Theme{}.Chart(chart, Size{24, 4})...), `
100 +              '''''
    |-----
  0 +
40s                   in
`)
}
