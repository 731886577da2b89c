package kafka

import (
	"testing"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/resource"
)

// SampleReports are for the tests that print them.
func SampleReports(t *testing.T) map[string]*resource.Report {
	of := func(s *cluster.Snapshot) *Layout { return layoutOf(t, layoutInput{Snapshot: s}) }
	reports := map[string]*resource.Report{
		"shop": of(shop()).report(false, false), "shop document": of(shop()).report(false, true),
		"long": of(manyQueues(30)).report(false, false), "long in full": of(manyQueues(30)).report(true, false),
		"odd names": of(topology("a|\"]<b>`:topic x.* q")).report(false, true),
		"ring":      layoutOf(t, layoutInput{Snapshot: ring(), Live: true}).report(false, false),
	}
	w := newWorld(t, topology("orders:topic paid billing", "orders *.eu >regional", "regional:fanout - tax",
		"news:fanout - mail"))
	w.do("bridge orders")
	w.do("cut billing")
	tap := w.detail(tapOf("orders"))
	tap.Messages, tap.Flow.Publish.Rate = cluster.Known[int64](4000), cluster.Known(20.0)
	w.detail("billing").Messages, w.s.Exchanges[0].PublishIn.Rate = cluster.Known[int64](7), cluster.Known(20.0)
	view := &statusRequest{scope{mapFile: "kafka.toml"}}
	reports["status"] = view.report(w.status(), false)
	w.o.Kafka = &plan.KafkaState{Error: "no answer"}
	reports["status without Kafka"] = view.report(w.status(), false)
	return reports
}
