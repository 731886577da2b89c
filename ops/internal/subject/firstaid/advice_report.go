package firstaid

import (
	"context"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// readAdvice reads what is costly only when there is something to explain.
func readAdvice(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	d, err := env.Look(ctx, cluster.Want{
		Parts: []cluster.Part{cluster.PartNodes, cluster.PartQueues, cluster.PartBacklog}, Timeline: true,
	})
	if err != nil {
		return nil, err
	}
	f := figures{env.Clusters}
	s := f.ofNodes(ctx, d.Snapshot)
	first := advise(s)
	if len(first.Outages) > 0 || halfDown(s) {
		s = f.ofOutages(ctx, s)
	}
	if len(first.Pressures) > 0 {
		s = f.part(ctx, s, cluster.PartQueueStats)
	}
	short := cluster.Want{Parts: []cluster.Part{cluster.PartNodeDetails}}
	for _, p := range first.Pressures {
		if p.Resource == Memory {
			short.Nodes = append(short.Nodes, p.Node)
		}
	}
	if len(short.Nodes) > 0 {
		s = f.extend(ctx, s, short)
	}
	if first.Alarmed() || first.Partition != nil {
		s = f.part(ctx, s, cluster.PartConnections)
	}
	advice := advise(s)
	advice.Onset = clusterOnset(s)
	r := advice.report(env.Stale, env.Format == resource.OnScreen)
	advice.Onset.addTo(r, s.TakenAt)
	r.About, r.Every = resource.ClusterRef(s), 2*max(step, s.Readings[cluster.PartBacklog].Every)
	return r, nil
}

func (a Advice) report(stale, onScreen bool) *resource.Report {
	r := &resource.Report{Title: "What to do", JSON: a}
	if a.Partition != nil {
		a.Partition.addTo(r.Section("Partition"))
	}
	for _, outage := range a.Outages {
		r.Section(text.Count(len(outage.Queues), "queue")+" without a majority").
			Field("Queues", text.Plain(queueNames(outage.Queues))).
			Flag(text.Accent, "Remedy", text.Plain(outage.Remedy))
	}
	if a.Metadata != nil {
		r.Section("The metadata store is without a majority").
			Field("Effect", text.Plain("No queue, binding, policy or user can be made or changed.")).
			Flag(text.Accent, "Remedy", text.Plain(a.Metadata.Remedy))
	}
	addLastResorts(r, a.Procedure)
	for _, p := range a.Pressures {
		if p.addTo(r, onScreen); p.Fix != nil && len(r.Links) == 0 {
			r.Links = []resource.Link{RemedyLink(*p.Fix)}
		}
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
		r.Flag(text.Good, "✓", text.Plain(a.allClear()))
	}
	return addNotes(r, a.Notes)
}

func (a Advice) allClear() string {
	if a.blind {
		return "No alarm, no limit ahead and no lost majority."
	}
	return "No alarm, no limit ahead, no lost majority and no partition."
}

func (p *Partition) addTo(r *resource.Report) {
	for _, side := range p.Sides {
		r.Flag(text.Bad, "Side", text.Strong.Text(text.List(side.Nodes, 9)), resource.Paragraph(text.Facts(
			text.Plain("holds the majority of "+text.Count(side.Majorities, "replicated queue")),
			text.Plain(text.Count(side.Classic, "classic queue")),
			text.Normal.If(side.Messages.Known, cluster.AtLeast(side.Messages.Value, side.Uncounted)),
			text.Normal.If(side.Connections.Known, text.Count(side.Connections.Value, "connection")),
			text.Dim.If(!side.Answering, "its messages and clients cannot be seen from here"))))
	}
	r.Flag(text.Warn, "Stopped",
		text.Normal.If(p.Stranded > 0, text.Count(p.Stranded, "queue")+" with a majority on no side"))
	r.Flag(text.Warn, "Diverge",
		text.Normal.If(p.Diverging > 0, text.Count(p.Diverging, "mirrored queue")+" with a copy on each side"))
	r.Flag(text.Accent, "Remedy", text.Plain(p.Remedy))
}
