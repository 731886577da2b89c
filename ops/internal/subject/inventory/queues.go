// Package inventory lists what a cluster holds, and shows how it is: the Overview, queues, nodes, policies and more.
package inventory

import (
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
