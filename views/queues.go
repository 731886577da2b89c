package views

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// Queues is the list of queues with its member grid.
type Queues struct {
	Table[*QueueRow, cluster.QueueID]
	cluster *Cluster
	width   int
	labels  []string
	legend  Line
}

// NewQueues makes an empty list.
func NewQueues() *Queues {
	return &Queues{Table: Table[*QueueRow, cluster.QueueID]{
		Key:      func(r *QueueRow) cluster.QueueID { return r.QueueID },
		Search:   func(r *QueueRow) string { return r.search },
		Markable: true,
		Dense:    true,
		Empty:    "There are no queues here.",
		Orders: []Order[*QueueRow]{
			{Name: "risk"},
			{"backlog", byBacklog},
			{"name", func(a, b *QueueRow) int { return cmp.Compare(a.rank, b.rank) }},
			{"leader", func(a, b *QueueRow) int { return cmp.Compare(a.leader, b.leader) }},
		},
	}}
}

// Show lists the queues of c that keep accepts; nil keeps all.
func (v *Queues) Show(c *Cluster, keep func(*QueueRow) bool) {
	same := c.SameQueues(v.cluster)
	if v.cluster = c; same {
		return
	}
	rows := c.Rows
	if keep != nil {
		rows = slices.DeleteFunc(slices.Clone(rows), func(row *QueueRow) bool { return !keep(row) })
	}
	v.SetRows(rows)
}

func (v *Queues) layOut(width int) {
	labels, numbered := v.cluster.gridLabels(max(width/4, 20))
	if width != v.width || len(labels) != len(v.labels) {
		v.widths = nil
	}
	v.width, v.labels = width, labels
	v.legend = Join(Accent.Text("L"), Dim.Text(" leader  "), Good.Text("●"), Dim.Text(" follower  "),
		Warn.Text("○"), Dim.Text(" catching up  "), Bad.Text("✕"), Dim.Text(" down"))
	if numbered {
		v.legend = Join(v.legend, Dim.Text("  nodes are numbered as on the Nodes screen"))
	}
	v.Columns = []Column[*QueueRow]{
		{Title: "VHOST", Shrink: 6, Cell: func(r *QueueRow) Line { return Dim.Text(r.Vhost) }},
		{Title: "QUEUE", Shrink: 18, Name: true, Cell: func(r *QueueRow) Line { return Text(r.Name) }},
		{Title: "TYPE", Drop: 2, Cell: func(r *QueueRow) Line { return Dim.Text(kind(r.Queue)) }},
		{Title: strings.Join(labels, " "), Drop: 1, Cell: v.grid},
		{Title: "SPARE", Right: true, Cell: spare},
		{Title: "BACKLOG", Right: true, Cell: func(r *QueueRow) Line { return backlog(r.Messages) }},
		{Title: "READY", Right: true, Drop: 7, Cell: func(r *QueueRow) Line { return backlog(r.Ready) }},
		{Title: "UNACKED", Right: true, Drop: 6, Cell: func(r *QueueRow) Line { return backlog(r.Unacked) }},
		{Title: "TREND", Drop: 4, Cell: func(r *QueueRow) Line { return Sparkline(r.Trend, min(max(width/14, 5), 12)) }},
		{Title: "EMPTY IN", Right: true, Drop: 3, Cell: func(r *QueueRow) Line { return emptyIn(r.Queue) }},
		{Title: "RISK", Drop: 5, Cell: troubleWord},
	}
}

// View draws the list, and under it the selected queue's traffic and the legend.
func (v *Queues) View(size Size) []Line {
	v.layOut(size.Width)
	row, ok := v.Selected()
	if !ok {
		return v.Table.View(size)
	}
	below := []Line{v.cluster.queueStrip(row), v.legend}
	const chartHeight, roomy = 8, 32
	if size.Height >= roomy {
		below = append([]Line{Heading(row.String(), size.Width)}, Fit(Chart(row.Trend, Size{size.Width, chartHeight}), chartHeight)...)
		below = append(below, v.cluster.queueStrip(row), v.legend)
	}
	size.Height -= len(below)
	return append(Fit(v.Table.View(size), size.Height), below...)
}

// Print is the list for a command, which has no history to show.
func (v *Queues) Print(width int) []Line {
	v.layOut(width)
	var columns []Column[*QueueRow]
	for _, column := range v.Columns {
		if column.Title != "TREND" && column.Title != "EMPTY IN" {
			column.Shrink, column.Drop = 0, 0
			columns = append(columns, column)
		}
	}
	if v.Columns = columns; v.Len() == 0 {
		return v.Table.Print(width)
	}
	return append(v.Table.Print(Unbounded), v.legend)
}

func (v *Queues) grid(r *QueueRow) (line Line) {
	for i, node := range v.cluster.columns {
		width := Text(v.labels[i]).Width()
		cell := Join(Space((width-1)/2), memberGlyph(v.cluster.MemberState(r.Queue, node))).Pad(width)
		line = Join(line, Space(min(i, 1)), cell)
	}
	return line
}

func memberGlyph(state cluster.MemberState) Line {
	return [...]Line{
		cluster.NotMember: Dim.Text("·"), cluster.Leading: Accent.Text("L"), cluster.Following: Good.Text("●"),
		cluster.CatchingUp: Warn.Text("○"), cluster.Down: Bad.Text("✕"),
	}[state]
}

func spare(r *QueueRow) Line {
	switch n := r.health.Spare(); {
	case r.trouble >= cluster.NoLeader:
		return Bad.Text("DOWN")
	case !r.Queue.Replicated():
		return Dim.Text("-")
	case r.health.Members == 0:
		return Dim.Text("?")
	case n == 0:
		return Warn.Text("0")
	default:
		return Text(strconv.Itoa(n))
	}
}

func backlog(messages cluster.Opt[int64]) Line {
	if messages.Value == 0 {
		return Figure(messages, text.Number).In(Dim)
	}
	return Figure(messages, text.Number)
}

func emptyIn(q *cluster.Queue) Line {
	left := q.Trend.Until(0)
	switch {
	case q.Messages.Value == 0, q.Type == cluster.Stream, !q.Trend.Rate().Known:
		return nil
	case q.Trend.Growing():
		return Warn.Text("growing")
	case left.Known && q.Trend.Rate().Value <= -0.5:
		return Text(text.Duration(max(left.Value, 1e9)))
	case len(q.Trend) < 5: // too early to tell
		return nil
	}
	return Dim.Text("steady")
}

// outlook is emptyIn for where no column title explains it.
func outlook(q *cluster.Queue) Line {
	line := emptyIn(q)
	if len(line) > 0 && line[0].tone == Normal {
		return Join(Dim.Text("empty in "), line)
	}
	return line
}

func troubleWord(r *QueueRow) Line {
	return severityTone(r.trouble.Severity()).Text(r.trouble.String())
}

// queueStrip is the traffic of the selected queue, on one line.
func (c *Cluster) queueStrip(r *QueueRow) Line {
	line := JoinWith(" · ", Strong.Text(r.Name).cutMiddle(30), troubleWord(r))
	if d, ok := c.Detail(r.QueueID); ok {
		var unacked Line
		if d.Unacked.Value > 0 {
			unacked = Text(text.Number(d.Unacked.Value) + " unacked")
		}
		line = JoinWith(" · ", line, rate("in", d.Flow.Publish), rate("out", d.Flow.Deliver), consumerCount(d), unacked)
	}
	return line
}

// rate is blank for a counter that has never moved, which the broker leaves out.
func rate(label string, counter cluster.Counter) Line {
	if !counter.Rate.Known {
		return nil
	}
	return Join(Dim.Text(label+" "), Text(PerSecond(counter.Rate.Value)))
}

func consumerCount(d *cluster.QueueDetail) Line {
	switch {
	case !d.ConsumerCount.Known:
		return nil
	case d.ConsumerCount.Value == 0 && d.Ready.Value > 0:
		return Warn.Text("no consumers")
	}
	return Text(text.Count(d.ConsumerCount.Value, "consumer"))
}
