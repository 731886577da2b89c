package views

import (
	"cmp"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// Nodes is the list of nodes.
type Nodes struct {
	Table[cluster.Node, string]
	cluster *Cluster
	stop    StopChecks
}

// NewNodes makes an empty list.
func NewNodes() *Nodes {
	v := &Nodes{}
	v.Table = Table[cluster.Node, string]{
		Key: func(n cluster.Node) string { return n.Name }, Search: func(n cluster.Node) string { return n.Name + " " + n.State() },
		Markable: true, Empty: "The broker lists no nodes.",
		Orders: []Order[cluster.Node]{
			{Name: "name"},
			{"leaders", func(a, b cluster.Node) int {
				return cmp.Compare(v.cluster.loads[b.Name].Leaders, v.cluster.loads[a.Name].Leaders)
			}},
			{"memory", func(a, b cluster.Node) int { return cmp.Compare(b.MemoryUsed.Value, a.MemoryUsed.Value) }},
		},
	}
	return v
}

// Show lists the nodes of c.
func (v *Nodes) Show(c *Cluster, stop StopChecks) {
	v.cluster, v.stop = c, stop
	v.SetRows(c.Nodes)
}

func (v *Nodes) layOut(width int) {
	c := v.cluster
	var most cluster.Load
	for _, load := range c.loads {
		most = cluster.Load{Leaders: max(most.Leaders, load.Leaders), Members: max(most.Members, load.Members)}
	}
	cells := min(max((width-50)/7, 4), 14)
	if v.stop == nil {
		cells += 3
	}
	counted := func(n, most int) Line {
		if !c.Has(cluster.PartQueues) {
			return Dim.Text("?")
		}
		return Join(Bar(Accent, n, most, cells), Text(text.Number(n)).PadLeft(len(text.Number(most))+1))
	}
	name := func(n cluster.Node) Line { return Text(c.Short(n.Name)) }
	if width >= twoColumns {
		name = func(n cluster.Node) Line { return Text(n.Name) }
	}
	v.widths = nil
	v.Columns = []Column[cluster.Node]{
		{Title: "NODE", Shrink: 12, Name: true, Cell: name},
		{Title: "STATE", Cell: nodeState},
		{Title: "LEADERS", Cell: func(n cluster.Node) Line { return counted(c.loads[n.Name].Leaders, most.Leaders) }},
		{Title: "MEMBERS", Cell: func(n cluster.Node) Line { return counted(c.loads[n.Name].Members, most.Members) }},
		{Title: "MEMORY", Right: true, Drop: 1, Cell: func(n cluster.Node) Line { return memory(n, width >= 110) }},
		{Title: "DISK FREE", Right: true, Drop: 2, Cell: disk},
		{Title: "VERSION", Drop: 3, Cell: func(n cluster.Node) Line { return version(n.Version) }},
		{Title: "UP", Right: true, Drop: 4, Cell: uptime},
	}
	if v.stop != nil {
		v.Columns = append(v.Columns, Column[cluster.Node]{Title: "STOP?", Cell: v.stop.word})
	}
}

// View draws the list, and under it whether the selected node is safe to stop.
func (v *Nodes) View(size Size) []Line {
	v.layOut(size.Width)
	lines := v.Table.View(Size{size.Width, max(size.Height-6, size.Height/2)})
	if node, ok := v.Selected(); ok {
		var page Page
		lines = page.View(Stack(lines, v.stop.section(node, size.Width)), size.Height)
	}
	return lines
}

// Print is the list without a cursor.
func (v *Nodes) Print(width int) []Line {
	v.layOut(width)
	return v.Table.Print(width)
}

func nodeState(n cluster.Node) Line {
	switch {
	case !n.Running:
		return Bad.Text("down")
	case len(n.Partitions) > 0:
		return Bad.Text("split")
	case n.MemoryAlarm, n.DiskAlarm:
		return Bad.Text("alarm")
	case n.Drained:
		return Warn.Text("drained")
	}
	return Good.Text("running")
}

func memory(n cluster.Node, withBar bool) Line {
	tone, line := Accent, Figure(n.MemoryUsed, text.Bytes)
	if n.MemoryAlarm {
		tone, line = Bad, line.In(Bad)
	}
	if withBar && n.MemoryUsed.Known && n.MemoryLimit.Value > 0 {
		line = Join(line, Space(1), Bar(tone, n.MemoryUsed.Value, n.MemoryLimit.Value, 6), Dim.Textf(" %2d%%", 100*n.MemoryUsed.Value/n.MemoryLimit.Value))
	}
	return line
}

func disk(n cluster.Node) Line {
	if n.DiskAlarm {
		return Figure(n.DiskFree, text.Bytes).In(Bad)
	}
	return Figure(n.DiskFree, text.Bytes)
}

func version(v cluster.Version) Line {
	return Figure(cluster.Opt[cluster.Version]{Value: v, Known: v.Known()}, cluster.Version.String)
}

// uptime counts in minutes, so that an idle screen keeps still.
func uptime(n cluster.Node) Line {
	return Figure(n.Uptime, func(d time.Duration) string {
		if d < time.Minute {
			return "<1m"
		}
		return text.Duration(d.Truncate(time.Minute))
	})
}

// NodeDetails shows all that is known of one node. Extra goes under its figures.
func NodeDetails(c *Cluster, name string, stop StopChecks, width int, extra ...Line) []Line {
	n, ok := c.Node(name)
	if !ok {
		return []Line{Warn.Textf("%s is no longer in the cluster.", name)}
	}
	var problems []Line
	for _, risk := range c.Risks {
		if risk.Node == name {
			problems = append(problems, riskLines(risk, width)...)
		}
	}
	load := c.loads[name]
	fields := []Field{
		{"State", nodeState(n)},
		{"Queues", JoinWith(" · ", Text("leader of "+text.Number(load.Leaders)), Text("member of "+text.Number(load.Members)), Text("only copy of "+text.Number(c.homes[name])))},
	}
	if n.Running {
		fields[0].Value = JoinWith(" · ", nodeState(n), Join(Dim.Text("version "), version(n.Version)), Join(Dim.Text("up "), uptime(n)))
		fields = append(fields,
			Field{"Memory", Join(memory(n, true), Dim.Text(" of the alarm at "), Figure(n.MemoryLimit, text.Bytes), Space(2), Sparkline(n.MemoryTrend, 12))},
			Field{"Disk", Join(disk(n), Dim.Text(" free; the alarm is at "), Figure(n.DiskLimit, text.Bytes), Space(2), Sparkline(n.DiskTrend, 12))},
			Field{"Plugins", Dim.Text(strings.ReplaceAll(strings.Join(n.Plugins, ", "), "rabbitmq_", ""))},
		)
	}
	return Stack(problems, Fields(width, fields...), extra, stop.section(n, width))
}
