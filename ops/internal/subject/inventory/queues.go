// Package inventory lists what a cluster holds, and shows how it is: the Overview, queues, nodes, policies and more.
package inventory

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/internal/subject/firstaid"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

func init() {
	catalogue.Report[queueList](command.Spec{Name: "queues", Summary: "List the queues with their members and backlogs"})
}

type queueRow = *cluster.QueueRow

type queueList struct {
	vhost, node, risk string
	own, rates        bool

	// rows are kept for as long as the survey that they were picked from.
	survey *cluster.Survey
	rows   []queueRow
	folded queueRow
}

func (l *queueList) Params() []command.Param {
	return []command.Param{
		command.VhostFilter(&l.vhost),
		{Name: "rates", Into: &l.rates, Help: "add the messages a second in and out, which cost the broker far more"},
		{Name: "node", Into: &l.node, Hidden: true}, {Name: "risk", Into: &l.risk, Hidden: true},
		{Name: "own", Into: &l.own, Hidden: true},
	}
}

func (l *queueList) Read(ctx context.Context, env *catalogue.Env) (*resource.Report, error) {
	parts := []cluster.Part{cluster.PartQueues, cluster.PartCauses}
	if l.rates {
		parts = append(parts, cluster.PartOverview, cluster.PartRates)
	}
	counted := env.Format == resource.AsJSON && !l.rates // the rates come with them
	d, err := env.Look(ctx, cluster.Want{Parts: parts, Vhost: l.vhost, ConsumerCounts: counted})
	if err != nil {
		return nil, err
	}
	r := &resource.Report{About: resource.ClusterRef(d.Snapshot)}
	if env.Format == resource.AsJSON {
		r.JSON = slice.Map(d.Queues, func(q cluster.Queue) queueDocument { return describeQueue(d, &q, l.rates) })
		return r, nil
	}
	if l.survey != d.Survey {
		l.pick(d, env.Format == resource.OnScreen)
	}
	if l.own {
		r.Title = "warren's own"
	}
	r.List = l.table(d, env.Format == resource.OnScreen).Of(l.rows)
	r.List.Stamp = d.Survey
	r.Say(countedAt(d, "The backlogs have not been counted since "))
	return r, nil
}

// pick chooses the rows. On the screen of all queues, those that are warren's own and in order fold into one row.
func (l *queueList) pick(d *cluster.Digest, fold bool) {
	atRisk := map[cluster.QueueID]bool{}
	for _, risk := range d.Risks {
		for i := 0; i < len(risk.Queues) && risk.Kind == l.risk; i++ {
			atRisk[risk.Queues[i].QueueID] = true
		}
	}
	own := func(r queueRow) bool { return strings.HasPrefix(r.Name, cluster.RecordPrefix) }
	l.survey, l.folded = d.Survey, nil
	l.rows = slices.DeleteFunc(slices.Clone(d.Rows), func(r queueRow) bool {
		return l.node != "" && !r.HasMember(l.node) || l.risk != "" && !atRisk[r.QueueID] || l.own && !own(r)
	})
	if !fold || l.own || l.node+l.risk != "" {
		return
	}
	sum := &cluster.Queue{Messages: cluster.Known[int64](0)}
	quiet := func(r queueRow) bool { return own(r) && r.Urgency() == 0 }
	n, unknown := 0, 0
	for _, r := range l.rows {
		if quiet(r) {
			n, sum.Messages.Value = n+1, sum.Messages.Value+r.Messages.Value
			if !r.Messages.Known {
				unknown++
			}
		}
	}
	if n > 1 {
		sum.Name = text.Number(n) + " of warren's own"
		if unknown > 0 {
			sum.Name, sum.Messages.Known = sum.Name+": "+cluster.AtLeast(sum.Messages.Value, unknown), false
		}
		l.folded = &cluster.QueueRow{
			Queue: sum, ByVhost: int32(len(d.Rows)), ByName: int32(len(d.Rows)),
			Search: cluster.RecordPrefix + " " + sum.Name,
		}
		l.rows = append(slices.DeleteFunc(l.rows, quiet), l.folded)
	}
}

func (l *queueList) table(d *cluster.Digest, live bool) resource.Table[queueRow] {
	folded, members := l.folded, newMemberGrid(d, live)
	table := resource.Table[queueRow]{
		Order: "risk", Dense: live, Empty: "There are no queues here.", Columns: queueColumns(d, members, live || l.rates),
		Search: func(r queueRow) string { return r.Search },
		Ref: func(r queueRow) resource.Ref {
			if r == folded {
				return resource.Ref{Row: "own"}
			}
			return resource.QueueRef(r.QueueID)
		},
		Links: func(r queueRow) []resource.Link {
			if r != folded {
				risk := d.Verdict(r.QueueID).Risk
				if request, ok := remedyOf(&risk, resource.QueueRef(r.QueueID)); ok {
					return []resource.Link{firstaid.RemedyLink(request)}
				}
				return nil
			}
			own := command.Request("queues", "own", "true", "vhost", l.vhost)
			return []resource.Link{{Key: resource.Open, Label: "list them", Request: own}}
		},
		Details: func(r queueRow) *resource.Report {
			if r == folded {
				return new(resource.Report).Say(text.Plain("The taps, links and holding queues that warren has made."))
			}
			return queueView{d, r}.brief()
		},
		Want: func(selected queueRow, visible []queueRow) (want cluster.Want) {
			for _, r := range visible {
				if r != folded {
					want.Rates = append(want.Rates, r.QueueID)
				}
			}
			if selected != folded {
				want.Details = []cluster.QueueID{selected.QueueID}
			}
			return want
		},
	}
	for i, column := range table.Columns {
		if folded != nil && !column.Name && column.Title != "BACKLOG" {
			table.Columns[i].Cell = func(r queueRow) text.Line {
				if r == folded {
					return nil
				}
				return column.Cell(r)
			}
		}
	}
	return table
}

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

type queueDocument struct {
	cluster.QueueID
	Type     cluster.QueueType   `json:"type"`
	Leader   cluster.Opt[string] `json:"leader"`
	Members  []string            `json:"members"`
	Live     []string            `json:"live"`
	Spare    cluster.Opt[int]    `json:"spare"`
	Messages cluster.Opt[int64]  `json:"messages"`
	Ready    cluster.Opt[int64]  `json:"ready"`
	Unacked  cluster.Opt[int64]  `json:"unacked"`
	// Held are neither ready nor unacknowledged: dead letters that no queue has taken, and retries that are not due.
	Held      cluster.Opt[int64]    `json:"held"`
	Consumers cluster.Opt[int64]    `json:"consumers"`
	In        *cluster.Opt[float64] `json:"in,omitempty"`
	Out       *cluster.Opt[float64] `json:"out,omitempty"`
	Risk      string                `json:"risk,omitempty"`
	// Risks are Risk and, if there is one, the next worst.
	Risks []string `json:"risks,omitempty"`
}

func describeQueue(s *cluster.Digest, q *cluster.Queue, withRates bool) queueDocument {
	row := s.Row(q)
	health := row.Health
	d := queueDocument{
		QueueID: q.QueueID, Type: q.Type, Messages: q.Messages, Ready: q.Ready, Unacked: q.Unacked,
	}
	rates := s.Rates[q.QueueID]
	if d.Consumers = cmp.Or(rates.Consumers, q.Consumers); withRates {
		d.In, d.Out = &rates.In, &rates.Out
	}
	if q.Ready.Known && q.Unacked.Known {
		d.Held = q.Holdings().Held
	}
	if d.Risks = slice.Map(row.Risks(), func(mark cluster.Mark) string { return mark.Kind }); len(d.Risks) > 0 {
		d.Risk = d.Risks[0]
	}
	if health.HasLeader { // the broker goes on naming a dead one
		d.Leader = cluster.Known(q.Leader)
	}
	if health.Members > 0 {
		d.Members, d.Live, d.Spare = q.Members, s.LiveMembers(q), cluster.Known(health.Spare())
	}
	return d
}
