package firstaid

import (
	"context"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// readAdvice reads what is costly only when there is something to explain.
func readAdvice(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	d, err := env.Look(ctx, cluster.Want{
		Parts: []cluster.Part{cluster.PartNodes, cluster.PartQueues, cluster.PartBacklog},
	})
	if err != nil {
		return nil, err
	}
	f := figures{env.Clusters}
	s := f.ofNodes(ctx, d.Snapshot)
	first := advise(s)
	if len(first.Outages) > 0 {
		s = f.part(ctx, s, cluster.PartFeatureFlags)
	}
	if len(first.Pressures) > 0 {
		s = f.part(ctx, s, cluster.PartQueueStats)
	}
	if first.Alarmed() || first.Partition != nil {
		s = f.part(ctx, s, cluster.PartConnections)
	}
	r := advise(s).report(env.Stale)
	r.About, r.Every = resource.ClusterRef(s), 2*max(step, s.Readings[cluster.PartBacklog].Every)
	return r, nil
}

func (a Advice) report(stale bool) *resource.Report {
	r := &resource.Report{Title: "What to do", JSON: a}
	if a.Partition != nil {
		a.Partition.addTo(r.Section("Partition"))
	}
	for _, outage := range a.Outages {
		r.Section(text.Count(len(outage.Queues), "queue")+" without a majority").
			Field("Queues", text.Plain(text.List(slice.Map(outage.Queues, cluster.QueueID.String), 6))).
			Flag(text.Accent, "Remedy", text.Plain(outage.Remedy))
		addLastResorts(r, outage.LastResorts)
	}
	for _, p := range a.Pressures {
		p.addTo(r)
	}
	if a.Alarmed() {
		blocked, more := resource.Fold(a.Blocked, resource.Printed)
		r.Section("Blocked publishers").
			Say(text.Normal.If(len(blocked) == 0, "None is listed. A connection is blocked when it next publishes."))
		for _, c := range blocked {
			r.Flag(text.Bad, "✕", c.line())
		}
		r.Add(more...)
	}
	if len(r.Sections)+len(a.Notes) == 0 && stale {
		r.Flag(text.Warn, "?", text.Plain("The cluster has not answered lately. Until then there was nothing to do."))
	} else if len(r.Sections)+len(a.Notes) == 0 {
		r.Flag(text.Good, "✓", text.Plain("No alarm, no limit ahead, no lost majority and no partition."))
	}
	return addNotes(r, a.Notes)
}

func (p *Partition) addTo(r *resource.Report) {
	for _, side := range p.Sides {
		r.Flag(text.Bad, "Side", text.Strong.Text(text.List(side.Nodes, 9)), resource.Paragraph(text.Facts(
			text.Plain("holds the majority of "+text.Count(side.Majorities, "replicated queue")),
			text.Plain(text.Count(side.Classic, "classic queue")),
			text.Normal.If(side.Messages.Known, text.Count(side.Messages.Value, "message")),
			text.Normal.If(side.Connections.Known, text.Count(side.Connections.Value, "connection")),
			text.Dim.If(!side.Answering, "its messages and clients cannot be seen from here"))))
	}
	r.Flag(text.Warn, "Stopped",
		text.Normal.If(p.Stranded > 0, text.Count(p.Stranded, "queue")+" with a majority on no side"))
	r.Flag(text.Warn, "Diverge",
		text.Normal.If(p.Diverging > 0, text.Count(p.Diverging, "mirrored queue")+" with a copy on each side"))
	r.Flag(text.Accent, "Remedy", text.Plain(p.Remedy))
}

func (p Pressure) addTo(r *resource.Report) {
	title, level, measure := " limit of ", " used", "Memory of the leader, by queue"
	remedy := "Drain, move or purge these queues. To gain time, raise the limit with " +
		"rabbitmqctl set_vm_memory_high_watermark, if the host has memory to spare."
	if p.Resource == Disk {
		level, measure = " free", "Size of messages, by queue"
		remedy = "Free or add disk, or drain or purge these queues. " +
			"A quorum queue frees disk only behind its oldest unacknowledged message."
	}
	if p.Alarm {
		title = " alarm on "
	}
	r.Section("The "+p.Resource+title+p.Node).Field("Now", text.Facts(
		text.Join(resource.Figure(p.Level, text.Bytes), text.Plain(level)),
		text.Join(text.Plain("the limit is "), resource.Figure(p.Limit, text.Bytes)),
		text.Normal.If(p.Rate.Known, drift(p.Rate.Value))), resource.Paragraph(p.outlook()))
	rows := slice.Map(p.Queues, func(q Usage) []text.Line {
		return []text.Line{text.Plain(q.String()), text.Plain(text.Bytes(q.Bytes)), resource.Count(q.Messages, "message")}
	})
	r.Field("Largest", text.Dim.If(len(rows) > 0, measure), resource.Rows(nil, rows)...)
	r.Flag(text.Accent, "Remedy", text.Plain(remedy))
}

func (p Pressure) outlook() text.Line {
	switch left := text.Duration(time.Duration(p.Seconds.Value) * time.Second); {
	case p.Alarm && p.Seconds.Known:
		return text.Plain("At this rate the alarm clears in " + left + ".")
	case p.Alarm:
		return text.Bad.Text("At this rate the alarm does not clear by itself.")
	case p.Seconds.Known:
		return text.Warn.Text("At this rate it reaches the limit in " + left + ", and blocks every publisher.")
	}
	return text.Plain("It is not heading for the limit now.")
}

func drift(rate float64) string {
	switch {
	case rate >= 1:
		return "up " + text.Bytes(int64(rate)) + "/s"
	case rate <= -1:
		return "down " + text.Bytes(int64(-rate)) + "/s"
	}
	return "level"
}
