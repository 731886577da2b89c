package inventory

import (
	"math"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/subject/timeline"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

var adviceLink = resource.Link{
	Key: "advice", Label: "what to do", Request: command.Request("why", "cluster", "true"),
	Help: "Explain alarms, limits ahead, lost majorities and partitions",
}

// NewDashboard shows the risks beside the cluster's figures.
func NewDashboard(d *cluster.Digest) resource.Dashboard {
	traffic := d.Overview.Traffic
	rate := func(rate cluster.Opt[float64]) string { return resource.Figure(rate, text.PerSecond).String() }
	chart := resource.Chart{
		{Label: "in " + rate(traffic.In), Tone: text.Accent, Measure: cluster.Measure{Kind: cluster.TrafficIn}},
		{Label: "out " + rate(traffic.Out), Tone: text.Good, Measure: cluster.Measure{Kind: cluster.TrafficOut}},
	}
	for _, s := range traffic.History {
		chart[0].Trend = append(chart[0].Trend, cluster.Sample{At: s.To, Value: int64(math.Ceil(s.In))})
		chart[1].Trend = append(chart[1].Trend, cluster.Sample{At: s.To, Value: int64(math.Ceil(s.Out))})
	}
	opened := text.Dim.If(traffic.Opened.Known, rate(traffic.Opened)+" new")
	facts := new(resource.Report).Field("Holds", queueKinds(d)).Field("Backlog", backlog(d))
	facts.Field("Connections", text.Facts(resource.Figure(traffic.Connections, text.Number), opened))
	facts.Field("Consumers", resource.Figure(traffic.Consumers, text.Number)).Field("Read as", source(d))
	var events *resource.List
	if d.Timeline != nil {
		events = timeline.Latest(d.Timeline, d.TakenAt)
	}
	return resource.Dashboard{
		Risks: riskList(d), Traffic: chart, Facts: facts, Timeline: events,
		Connections: text.Facts(resource.Count(traffic.Connections, "connection"), opened),
		Nodes: resource.Table[cluster.Node]{Columns: nodeView{d: d}.columns(false), Empty: "No node is listed."}.
			Of(d.Nodes),
		Backlogs: backlogList(d), Uncounted: uncounted(d),
	}
}

func backlog(d *cluster.Digest) text.Line {
	atLeast := text.Normal.If(d.Backlog.Known && d.Uncounted > 0, "at least ")
	return text.Facts(text.Join(atLeast, resource.Count(messages(d), "message")), uncounted(d))
}

// messages is the sum of the backlogs that are known. Without any queue to count, that is 0.
func messages(d *cluster.Digest) cluster.Opt[int64] {
	return cluster.Opt[int64]{Value: d.Backlog.Value, Known: d.Backlog.Known || d.Has(cluster.PartQueues) &&
		d.Uncounted == 0}
}

// uncounted says what the backlogs lack, and how old they are once they are no longer renewed.
func uncounted(d *cluster.Digest) text.Line {
	return text.Facts(text.Warn.If(d.Uncounted > 0 &&
		d.Has(cluster.PartBacklog), text.Count(d.Uncounted, "queue")+" unknown"),
		countedAt(d, "as of "))
}

func countedAt(d *cluster.Digest, label string) text.Line {
	counts := d.Readings[cluster.PartBacklog]
	return text.Warn.If(counts.Every > 0 && counts.Overdue(d.TakenAt), label+counts.At.Format(time.TimeOnly))
}

func backlogList(d *cluster.Digest) *resource.List {
	empty := "No queue holds a message."
	if !messages(d).Known || d.Uncounted > 0 {
		empty = "No queue is known to hold a message."
	}
	return resource.Table[queueRow]{Empty: empty, Columns: []resource.Column[queueRow]{
		resource.Name("", func(r queueRow) string { return r.String() }),
		resource.Figures("", text.Number, func(r queueRow) cluster.Opt[int64] { return r.Messages }),
		{Drop: 3, Cell: func(r queueRow) text.Line {
			return resource.Bar(text.Accent, r.Messages.Value, d.Busiest[0].Messages.Value, 16)
		}},
		{Drop: 2, Cell: func(r queueRow) text.Line { return resource.Sparkline(r.Trend, 12) }},
		{Drop: 1, Cell: func(r queueRow) text.Line { return emptyIn(r, "empty in ") }},
	}}.Of(d.Busiest)
}

func queueKinds(d *cluster.Digest) text.Line {
	var kinds []string
	for _, kind := range []string{"quorum", "stream", "mirrored", "classic"} {
		if n := d.Kinds[kind]; n > 0 {
			kinds = append(kinds, text.Number(n)+" "+kind)
		}
	}
	queues := resource.Count(cluster.Opt[int64]{Value: int64(len(d.Queues)), Known: d.Has(cluster.PartQueues)}, "queue")
	return text.Facts(queues, text.Dim.Text(strings.Join(kinds, ", ")))
}

func source(d *cluster.Digest) text.Line {
	every := d.Readings[cluster.PartBacklog].Every
	return text.Facts(text.JoinWith(" at ", text.Dim.Text(d.User), text.Dim.Text(d.Endpoint.URL)),
		text.Dim.If(every > 0, "backlogs read every "+text.Duration(every)))
}
