package inventory

import (
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

func queueColumns(d *cluster.Digest, members memberGrid, withRates bool) []resource.Column[queueRow] {
	type count = cluster.Opt[int64]
	vhost := resource.Text("VHOST", text.Dim, func(r queueRow) string { return r.Vhost }).Shrinks(6)
	name := resource.Name("QUEUE", func(r queueRow) string { return r.Name })
	spare := resource.Figures("SPARE", text.Number, func(r queueRow) cluster.Opt[int] {
		return cluster.Opt[int]{Value: r.Health.Spare(), Known: r.Replicated() && r.Health.Members > 0}
	}).Shows(spareCell)
	vhost.Rank = func(r queueRow) int { return int(r.ByVhost) }
	name.Rank = func(r queueRow) int { return int(r.ByName) }
	spare.Rank = func(r queueRow) int { return int(spare.Value(r).Or(99)) }
	var rates []resource.Column[queueRow]
	if withRates {
		rates = []resource.Column[queueRow]{
			resource.Figures("IN", text.PerSecond, func(r queueRow) cluster.Opt[float64] { return d.Rates[r.QueueID].In }),
			resource.Figures("OUT", text.PerSecond, func(r queueRow) cluster.Opt[float64] { return d.Rates[r.QueueID].Out }),
			resource.Figures("CONSUMERS", text.Number, func(r queueRow) count { return d.Rates[r.QueueID].Consumers }).Drops(2),
		}
		for i := range rates {
			rates[i].Needs = cluster.PartRates
		}
	}
	// The member grid and SPARE show a trouble, and only this column shows a cause.
	risk := resource.Column[queueRow]{Title: "RISK", Shrink: 9, Cell: func(r queueRow) text.Line {
		if r.Mark != nil && r.Mark.Severity != cluster.Notice && r.Trouble < cluster.NoLeader {
			return markWord(*r.Mark)
		}
		return troubleWord(r)
	}}
	if risk.Rank = func(r queueRow) int { return -r.Urgency() }; !d.Marked {
		risk.Drop = 6
	}
	kinds := []string{"classic", "mirrored", "quorum", "stream"}
	return slices.Concat([]resource.Column[queueRow]{
		vhost, name,
		{
			Title: "TYPE", Drop: 3, Cell: func(r queueRow) text.Line { return text.Dim.Text(r.Kind()) },
			Rank: func(r queueRow) int { return slices.Index(kinds, r.Kind()) },
		},
		{
			Title: strings.Join(members.labels, " "), Word: "leader", Drop: 1, Cell: members.cell, Legend: members.legend(),
			Rank: func(r queueRow) int { return int(r.ByLeader) },
		},
		spare,
		resource.Figures("BACKLOG", text.Number, func(r queueRow) count { return r.Messages }),
	}, rates, []resource.Column[queueRow]{
		resource.Figures("READY", text.Number, func(r queueRow) count { return r.Ready }).Drops(8),
		resource.Figures("UNACKED", text.Number, func(r queueRow) count { return r.Unacked }).Drops(7),
		{
			Title: "TREND", Drop: 4, Cell: func(r queueRow) text.Line { return resource.Sparkline(r.Trend, 8) },
			Rank: func(r queueRow) int { return -int(1000 * r.Trend.Rate().Value) },
		},
		{
			Title: "EMPTY IN", Drop: 5, Cell: func(r queueRow) text.Line { return emptyIn(r, "") },
			Rank: func(r queueRow) int { return -int(r.Trend.Until(0).Value) },
		},
		risk,
	})
}

func spareCell(r queueRow) text.Line {
	switch n := r.Health.Spare(); {
	case r.Trouble >= cluster.NoLeader:
		return text.Bad.Text("DOWN")
	case !r.Replicated():
		return text.Dim.Text("-")
	case r.Health.Members == 0:
		return text.Dim.Text("?")
	case n == 0:
		return text.Warn.Text("0")
	default:
		return text.Plain(text.Number(n))
	}
}

// emptyIn says where a backlog is heading. The label goes before a time.
func emptyIn(q queueRow, label string) text.Line {
	switch left := q.Trend.Until(0); {
	case q.Messages.Value == 0, q.Type == cluster.Stream, !q.Trend.Rate().Known:
		return nil
	case q.Trend.Growing() && q.Urgency() == 0: // it is meant to fill
		return text.Dim.Text("growing")
	case q.Trend.Growing():
		return text.Warn.Text("growing")
	case left.Known && q.Trend.Rate().Value <= -0.5:
		return text.Join(text.Dim.Text(label), text.Plain(text.Duration(max(left.Value, 1e9))))
	}
	return text.Dim.If(len(q.Trend) >= 5 && q.Mark == nil, "steady") // any sooner is too early to tell
}

func markWord(mark cluster.Mark) text.Line {
	return resource.SeverityTone(mark.Severity).Text(mark.Kind)
}

func troubleWord(r queueRow) text.Line { return text.JoinWith(", ", slice.Map(r.Risks(), markWord)...) }
