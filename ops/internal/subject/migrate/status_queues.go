package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// queueRow is a queue on both sides or, without a name, all of them together.
type queueRow struct {
	QueuePair
	name string
}

type column = resource.Column[queueRow]

// rows has the queues with the most left first, under their total if there are several.
func (s *Status) rows() []queueRow {
	var total queueRow
	rows := slice.Map(s.Queues, func(pair QueuePair) queueRow {
		total.Old.add(pair.Old)
		total.New.add(pair.New)
		if s.From.Vhost == "" {
			return queueRow{pair, pair.Old.String()}
		}
		return queueRow{pair, cmp.Or(s.From.Queue, pair.Old.Name)}
	})
	slices.SortStableFunc(rows, func(a, b queueRow) int {
		x, _ := s.Ends(a.QueuePair)
		y, _ := s.Ends(b.QueuePair)
		return cmp.Or(cmp.Compare(y.Messages().Value, x.Messages().Value), cmp.Compare(y.Consumers.Value, x.Consumers.Value))
	})
	if len(rows) > 1 {
		rows = slices.Insert(rows, 0, total)
	}
	return rows
}

// add leaves a sum unknown if one queue lacks its figure.
func (g *QueueFigures) add(other QueueFigures) {
	if !g.Exists() {
		*g = other
	} else if other.Exists() {
		g.Ready, g.Unacked = sum(g.Ready, other.Ready), sum(g.Unacked, other.Unacked)
		g.Consumers, g.In, g.Out = sum(g.Consumers, other.Consumers), sum(g.In, other.In), sum(g.Out, other.Out)
	}
}

func sum[N int64 | float64](a, b cluster.Opt[N]) cluster.Opt[N] {
	return cluster.Opt[N]{Value: a.Value + b.Value, Known: a.Known && b.Known}
}

// trends are the backlogs that a screen has seen of one migration.
type trends struct {
	of    string
	byRow map[string]sideTrends
}

type sideTrends struct{ old, next cluster.Trend }

func (t *trends) follows(s *Status) bool { return t.of == fmt.Sprint(s.Record(), s.Started) }

// sample makes a new map, since an earlier report still reads the last.
func (t *trends) sample(s *Status) {
	if !t.follows(s) {
		*t = trends{}
	}
	next := map[string]sideTrends{}
	for i, row := range s.rows() {
		add := func(trend cluster.Trend, g QueueFigures) cluster.Trend {
			if g.Exists() && !g.Messages().Known {
				return trend
			}
			kept := 60
			if i == 0 {
				kept = 900
			}
			return append(trend[max(len(trend)-kept, 0):], cluster.Sample{At: s.At.UnixMilli(), Value: g.Messages().Value})
		}
		next[row.name] = sideTrends{add(t.byRow[row.name].old, row.Old), add(t.byRow[row.name].next, row.New)}
	}
	if len(next) > 0 {
		*t = trends{fmt.Sprint(s.Record(), s.Started), next}
	}
}

// queueList shows old beside new. Without trends it is for print.
func queueList(s *Status, trends map[string]sideTrends) *resource.List {
	name := func(r queueRow) string { return cmp.Or(r.name, "(all "+text.Count(len(s.Queues), "queue")+")") }
	side := func(title string, of func(queueRow) QueueFigures, trend func(sideTrends) cluster.Trend) []column {
		columns := []column{
			resource.Figures(title, text.Number, func(r queueRow) cluster.Opt[int64] { return of(r).Messages() }),
			resource.Figures("IN", text.PerSecond, func(r queueRow) cluster.Opt[float64] { return of(r).In }).Drops(2),
			resource.Figures("OUT", text.PerSecond, func(r queueRow) cluster.Opt[float64] { return of(r).Out }).Drops(2),
			resource.Figures("CONS", text.Number, func(r queueRow) cluster.Opt[int64] { return of(r).Consumers }),
		}
		if trends != nil {
			columns = slices.Insert(columns, 1, column{
				Title: "TREND", Drop: 4, Cell: func(r queueRow) text.Line { return resource.Sparkline(trend(trends[r.name]), 8) },
			})
		}
		for i, c := range columns {
			columns[i].Cell = func(r queueRow) text.Line {
				if !of(r).Exists() {
					return text.Dim.Text("-")
				}
				return c.Cell(r)
			}
			if i > 0 {
				columns[i].Word = strings.ToLower(title + "-" + c.Title)
			}
		}
		return columns
	}
	old := side("OLD", func(r queueRow) QueueFigures { return r.Old }, func(t sideTrends) cluster.Trend { return t.old })
	next := side("NEW", func(r queueRow) QueueFigures { return r.New }, func(t sideTrends) cluster.Trend { return t.next })
	leaving, arrow := &old, "→"
	if s.Back() {
		leaving, arrow = &next, "←"
	}
	if trends != nil {
		(*leaving)[1].Drop-- // its trend outlasts the other
	}
	*leaving = append(*leaving, column{Title: "EMPTY IN", Drop: 1, Cell: func(r queueRow) text.Line {
		g, _ := s.Ends(r.QueuePair)
		return g.emptyIn()
	}})
	old = append(old, resource.Text("", text.Dim, func(queueRow) string { return arrow }))
	return resource.Table[queueRow]{
		Title: "Queues", Order: "what is left", Search: func(r queueRow) string { return strings.ToLower(r.name) },
		Columns: slices.Concat([]column{resource.Name("QUEUE", name).Shrinks(12)}, old, next),
		Ref:     func(r queueRow) resource.Ref { return resource.Ref{Kind: refKind, Name: name(r)} },
		Links: func(r queueRow) []resource.Link {
			if r.name == "" || !r.Old.Exists() {
				return nil
			}
			open := command.Request("queue", "queue", r.Old.Name, "vhost", r.Old.Vhost)
			return []resource.Link{{Key: resource.Open, Label: "open", Request: open}}
		},
		Details: func(r queueRow) *resource.Report { return backlogChart(name(r), r.QueuePair, trends[r.name]) },
	}.Of(s.rows())
}

func backlogChart(name string, pair QueuePair, trends sideTrends) *resource.Report {
	r := &resource.Report{Title: "Backlog · " + name}
	change := func(side string, t cluster.Trend) text.Line {
		return text.Labelled(side, text.Plain(text.Number(t[0].Value)+" → "+text.Number(t[len(t)-1].Value)))
	}
	if min(len(trends.old), len(trends.next)) < 2 {
		return r.Say(text.Dim.Text("The chart builds up as you watch."))
	}
	return r.Say(text.Facts(change("old", trends.old), change("new", trends.next))).Add(resource.Chart{
		{Label: "old " + text.Number(pair.Old.Messages().Value), Tone: text.Warn, Trend: trends.old},
		{Label: "new " + text.Number(pair.New.Messages().Value), Tone: text.Good, Trend: trends.next},
	})
}

// emptyIn is the time to empty at the present rates, or why there is none.
func (g QueueFigures) emptyIn() text.Line {
	const slowest = 0.01
	switch messages, falling := g.Messages(), g.Out.Value-g.In.Value; {
	case !g.Exists():
		return text.Dim.Text("-")
	case !messages.Known:
		return text.Dim.Text("?")
	case messages.Value == 0:
		return text.Good.Text("empty")
	case g.Ready.Value == 0 && g.Out.Value > 0:
		return text.Plain("keeps up")
	case falling >= slowest:
		return text.Plain(text.Duration(time.Duration(max(float64(messages.Value)/falling, 1)) * time.Second))
	case falling < 0:
		return text.Warn.Text("growing")
	}
	return text.Warn.Text("standing")
}
