package views

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/migrate"
	"github.com/warren/warren/ops/text"
)

// Cutover shows one migration, old beside new, and keeps the history for its charts.
type Cutover struct {
	Table[CutoverRow, cluster.QueueID]
	status migrate.Status
	// trends are each queue's backlogs, and under the zero id all queues' together.
	trends map[cluster.QueueID]*sideTrends
}

type sideTrends struct{ old, next cluster.Trend }

// CutoverRow is a queue on both sides.
type CutoverRow struct {
	migrate.Pair
	name   string
	trends sideTrends
	// leaving is the one of the two that is being emptied.
	leaving migrate.Gauge
}

// NewCutover makes the view of a migration of which nothing is known yet.
func NewCutover() *Cutover {
	v := &Cutover{trends: map[cluster.QueueID]*sideTrends{}}
	v.Key, v.Empty = func(r CutoverRow) cluster.QueueID { return r.Old.QueueID }, "No queues to move."
	v.Search = func(r CutoverRow) string { return r.name }
	v.Orders = []Order[CutoverRow]{
		{"what is left", func(a, b CutoverRow) int {
			return cmp.Or(cmp.Compare(b.leaving.Messages().Value, a.leaving.Messages().Value),
				cmp.Compare(b.leaving.Consumers.Value, a.leaving.Consumers.Value), a.Old.Compare(b.Old.QueueID))
		}},
		{"name", func(a, b CutoverRow) int { return a.Old.Compare(b.Old.QueueID) }},
	}
	return v
}

func sideColumns(title string, gauge func(CutoverRow) migrate.Gauge, trend func(CutoverRow) cluster.Trend, history bool) []Column[CutoverRow] {
	cell := func(show func(migrate.Gauge) Line) func(CutoverRow) Line {
		return func(r CutoverRow) Line {
			if g := gauge(r); g.Exists() {
				return show(g)
			}
			return Dim.Text("-")
		}
	}
	columns := []Column[CutoverRow]{
		{Title: title, Right: true, Cell: cell(func(g migrate.Gauge) Line { return Figure(g.Messages(), text.Number).In(Strong) })},
		{Title: "TREND", Drop: 4, Cell: func(r CutoverRow) Line { return Sparkline(trend(r), 8) }},
		{Title: "IN", Right: true, Drop: 2, Cell: cell(func(g migrate.Gauge) Line { return Figure(g.In, PerSecond) })},
		{Title: "OUT", Right: true, Drop: 2, Cell: cell(func(g migrate.Gauge) Line { return Figure(g.Out, PerSecond) })},
		{Title: "CONS", Right: true, Cell: cell(func(g migrate.Gauge) Line { return Figure(g.Consumers, text.Number) })},
	}
	if !history {
		return slices.Delete(columns, 1, 2)
	}
	return columns
}

func cutoverColumns(back, history bool) []Column[CutoverRow] {
	old := sideColumns("OLD", func(r CutoverRow) migrate.Gauge { return r.Old }, func(r CutoverRow) cluster.Trend { return r.trends.old }, history)
	next := sideColumns("NEW", func(r CutoverRow) migrate.Gauge { return r.New }, func(r CutoverRow) cluster.Trend { return r.trends.next }, history)
	empty := Column[CutoverRow]{Title: "EMPTY IN", Right: true, Drop: 1, Cell: func(r CutoverRow) Line { return cutoverEmptyIn(r.leaving) }}
	arrow := "→"
	if back {
		arrow, next = "←", append(next, empty)
	} else {
		old = append(old, empty)
	}
	return slices.Concat([]Column[CutoverRow]{{Title: "QUEUE", Name: true, Shrink: 12, Cell: func(r CutoverRow) Line { return Text(r.name) }}},
		old, []Column[CutoverRow]{{Cell: func(CutoverRow) Line { return Dim.Text(arrow) }}}, next)
}

func cutoverEmptyIn(g migrate.Gauge) Line {
	switch left := g.EmptyIn(); {
	case !g.Exists():
		return Dim.Text("-")
	case !g.Messages().Known:
		return Dim.Text("?")
	case g.Messages().Value == 0:
		return Good.Text("empty")
	case g.Ready.Value == 0 && g.Out.Value > 0:
		return Text("keeps up")
	case left.Known:
		return Text(text.Duration(max(left.Value, time.Second)))
	case g.In.Value > g.Out.Value:
		return Warn.Text("growing")
	}
	return Warn.Text("standing")
}

// Show takes a new reading. One that failed keeps the last figures.
func (v *Cutover) Show(s migrate.Status) {
	if s.Problem != "" && len(v.status.Queues) > 0 {
		v.status.Problem = s.Problem + " (the figures are from " + Ago(v.status.At, s.At) + ")"
		return
	}
	if s.Back() != v.status.Back() {
		v.widths = nil // the columns change places
	}
	v.status, v.Columns = s, cutoverColumns(s.Back(), len(v.trends) > 0)
	rows := make([]CutoverRow, len(s.Queues))
	for i, pair := range s.Queues {
		id := pair.Old.QueueID
		rows[i] = CutoverRow{Pair: pair, name: cmp.Or(s.From.Queue, id.Name)}
		if s.From.Vhost == "" {
			rows[i].name = id.String()
		}
		rows[i].leaving, _ = s.Ends(pair)
		rows[i].trends = v.sample(cluster.QueueID{Name: rows[i].name}, pair, s.At)
	}
	if len(rows) > 0 {
		v.sample(cluster.QueueID{}, totalPair(s.Queues), s.At)
	}
	v.SetRows(rows)
}

func (v *Cutover) sample(id cluster.QueueID, pair migrate.Pair, at time.Time) sideTrends {
	kept := 60
	if id.Name == "" {
		kept = 900
	}
	if v.trends[id] == nil {
		v.trends[id] = &sideTrends{}
	}
	add := func(trend cluster.Trend, g migrate.Gauge) cluster.Trend {
		if g.Exists() && !g.Messages().Known {
			return trend
		}
		return append(trend[max(len(trend)-kept, 0):], cluster.Sample{At: at.UnixMilli(), Value: g.Messages().Value})
	}
	t := v.trends[id]
	t.old, t.next = add(t.old, pair.Old), add(t.next, pair.New)
	return *t
}

// totalPair adds each side's queues up. A count that one queue lacks is unknown for all.
func totalPair(pairs []migrate.Pair) (total migrate.Pair) {
	add := func(sum *migrate.Gauge, g migrate.Gauge) {
		if !g.Exists() {
			return
		}
		first := !sum.Exists()
		sum.Type = g.Type
		addFigure(&sum.Ready, g.Ready, first)
		addFigure(&sum.Unacked, g.Unacked, first)
		addFigure(&sum.Consumers, g.Consumers, first)
		addFigure(&sum.In, g.In, first)
		addFigure(&sum.Out, g.Out, first)
	}
	for _, pair := range pairs {
		add(&total.Old, pair.Old)
		add(&total.New, pair.New)
	}
	return total
}

func addFigure[N int64 | float64](sum *cluster.Opt[N], figure cluster.Opt[N], first bool) {
	sum.Value, sum.Known = sum.Value+figure.Value, figure.Known && (first || sum.Known)
}

// Reading is the migration as last shown.
func (v *Cutover) Reading() migrate.Status { return v.status }

// View fits the whole picture in size; the queues get what the rest leaves.
// aside stands at the right of the title.
func (v *Cutover) View(size Size, aside Line) []Line {
	const waitsLabel, fewestChartRows = 12, 4
	s := v.status
	s.WaitsFor = slices.Clone(s.WaitsFor[:min(len(s.WaitsFor), max(size.Height/8-1, 1))])
	for i, what := range s.WaitsFor {
		s.WaitsFor[i] = Text(what).Cut(size.Width - waitsLabel).String()
	}
	s.Command = "" // a key does it here
	head := cutoverHead(&s, size.Width, aside)
	if len(s.Queues) == 0 {
		return head
	}
	room, clients := size.Height-len(head)-1, cutoverClients(&s, size.Width)
	table, shown := min(v.Len()+1, max(room*2/7, 3)), min(len(clients), max(room/4, 3))
	var charts []Line
	if height := min(room-table-shown-2, 9); height >= fewestChartRows {
		charts = v.charts(Size{size.Width, height})
		room -= height + 1
	}
	if shown = max(shown, min(len(clients), room-v.Len()-2)); shown < len(clients) {
		clients = clients[:shown]
		clients[0] = Join(clients[0], Dim.Textf(" · %d, all in the full status", len(s.Clients)))
	}
	if len(clients) > 0 {
		room -= len(clients) + 1
	}
	return Stack(head, charts, v.Table.View(Size{size.Width, room}), clients)
}

func (v *Cutover) charts(size Size) []Line {
	total, trends, width := totalPair(v.status.Queues), v.trends[cluster.QueueID{}], (size.Width-3)/2
	side := func(title string, g migrate.Gauge, trend cluster.Trend) []Line {
		if !g.Exists() {
			return []Line{Join(Strong.Text(title), Dim.Text("  no queues there"))}
		}
		figures := Join(Figure(g.Messages(), text.Number).In(Strong), Dim.Text("  in "), Figure(g.In, PerSecond), Dim.Text("  out "), Figure(g.Out, PerSecond))
		lines := []Line{Spread(Strong.Text(title), figures, width)}
		if len(trend) < 2 {
			return append(lines, Dim.Text("The chart builds up as you watch."))
		}
		return append(lines, Chart(trend, Size{width, size.Height - 1})...)
	}
	return Fit(Beside(side("Old", total.Old, trends.old), side("New", total.New, trends.next), width+3), size.Height)
}

// CutoverText is a migration in full, for a command's output or a page that scrolls.
func CutoverText(s migrate.Status, width int) []Line {
	v := NewCutover()
	v.Show(s)
	var table, behind []Line
	if len(s.Queues) > 0 {
		table = v.Print(width)
	}
	if len(s.Behind) > 0 {
		names := make([]string, len(s.Behind))
		for i, id := range s.Behind {
			names[i] = id.String()
		}
		behind = Hang(Dim.Text("Left behind: "), Text(text.List(names, 8)), width)
	}
	return Stack(cutoverHead(&s, width, nil), table, cutoverClients(&s, width), behind)
}

// Cutovers is several migrations: the open ones in full, and a line for each that is over.
func Cutovers(statuses []migrate.Status, width int) []Line {
	var blocks, over [][]Line
	for _, s := range statuses {
		if s.Phase.Open() || len(statuses) == 1 {
			blocks = append(blocks, CutoverText(s, width))
		} else {
			over = append(over, []Line{Text(CutoverTitle(s.Migration)), Text(s.Stage), Dim.Textf("%s, %s", s.ChangedBy, Ago(s.Changed, s.At))})
		}
	}
	return Stack(append(blocks, Grid(over...))...)
}

// CutoverTitle names a migration by its two ends.
func CutoverTitle(m migrate.Migration) string {
	return fmt.Sprintf("%s → %s", m.Source(), m.Destination())
}
