package views

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// RiskRow is a line of the Overview: a risk, or one of its queues.
type RiskRow struct {
	*cluster.Risk
	Queue *cluster.QueueRisk // nil on the risk's own line
}

type riskKey struct {
	kind, subject string
	queue         cluster.QueueID
}

// Overview is what is at risk, over the nodes and the largest backlogs.
type Overview struct {
	Table[RiskRow, riskKey]
	cluster *Cluster
	nodes   *Nodes
}

const severityWidth = 10

// NewOverview makes an empty Overview.
func NewOverview() *Overview {
	return &Overview{nodes: NewNodes(), Table: Table[RiskRow, riskKey]{
		Key: func(r RiskRow) riskKey {
			if r.Queue != nil {
				return riskKey{kind: r.Kind, queue: r.Queue.QueueID}
			}
			return riskKey{kind: r.Kind, subject: cmp.Or(r.Node, r.Remedy)}
		},
		Columns: []Column[RiskRow]{{Shrink: 20, Cell: func(r RiskRow) Line {
			if r.Queue != nil {
				return riskQueue(*r.Queue)
			}
			return Join(severity(r.Severity), Text(r.Summary))
		}}},
	}}
}

// Show lists the risks of c, each with its first few queues.
func (v *Overview) Show(c *Cluster) {
	alarmed := v.cluster != nil && newlyCritical(v.cluster.Risks, c.Risks)
	v.cluster = c
	v.nodes.Show(c, nil)
	var rows []RiskRow
	for i := range c.Risks {
		risk := &c.Risks[i]
		rows = append(rows, RiskRow{Risk: risk})
		for q := range min(len(risk.Queues), 3) {
			rows = append(rows, RiskRow{risk, &risk.Queues[q]})
		}
	}
	atTop := v.cursor == 0 // and stays there, where the worst arrives
	if v.SetRows(rows); atTop || alarmed {
		v.cursor = 0
	}
}

// newlyCritical reports whether the worst risk is critical, and was not there before.
func newlyCritical(before, now []cluster.Risk) bool {
	return len(now) > 0 && now[0].Severity == cluster.Critical &&
		!slices.ContainsFunc(before, func(r cluster.Risk) bool { return r.Kind == now[0].Kind && r.Node == now[0].Node })
}

// View gives the risks all the room that they need, and the rest to the cluster's figures.
func (v *Overview) View(size Size, stale bool) []Line {
	c := v.cluster
	var lines []Line
	if stale && c.Reachable() {
		lines = Hang(Space(gutter), Warn.Text("The cluster is slow to answer, as it is when a node is frozen. What is shown may be out of date."), size.Width)
	}
	risks := c.Unread(size.Width, cluster.PartQueues)
	if row, ok := v.Selected(); ok {
		const remedyHeight = 2
		advice := row.Remedy
		if row.Kind == "unreachable" {
			advice = strings.TrimSuffix(advice, ".") + ". If the cluster is lost, fail over on the DR screen."
		}
		remedy := Hang(Join(Space(gutter), Accent.Text("Remedy").Pad(severityWidth)), Text(advice), size.Width)
		remedy = Fit(remedy, max(len(remedy), remedyHeight))
		risks = append(v.Table.View(Size{size.Width, size.Height - len(lines) - len(remedy) - 1}), nil)
		risks = append(risks, remedy...)
	} else if len(c.Risks) > 0 {
		risks = v.Table.View(size)
	} else if risks == nil && !stale {
		risks = []Line{allClear(), nil}
	}
	if lines = append(lines, risks...); !c.Has(cluster.PartQueues) {
		return lines
	}
	add := func(section []Line) {
		if len(section) > 0 && len(lines)+len(section) <= size.Height {
			lines = append(append(lines, section...), nil)
		}
	}
	title := "Cluster"
	if stale {
		title = "Cluster, as last seen"
	}
	add(Section(title, size.Width, Indent(gutter, c.totals(size.Width-gutter))...))
	add(v.nodeSection(size.Width))
	add(c.busiestSection(size.Width, size.Height-len(lines)-1))
	return lines
}

func (v *Overview) nodeSection(width int) []Line {
	if len(v.cluster.Nodes) == 0 {
		return nil
	}
	return Indent(gutter, v.nodes.Print(width-gutter))
}

func allClear() Line { return Join(Space(gutter), Good.Text("✓ Nothing is at risk.")) }

func severity(s cluster.Severity) Line {
	return severityTone(s).Text(strings.ToUpper(string(s))).Pad(severityWidth)
}

func riskQueue(q cluster.QueueRisk) Line {
	name := Text(q.String())
	return Join(Space(severityWidth+2), name, Space(max(24-name.Width(), 2)), Dim.Text(q.Detail))
}

func riskLines(risk cluster.Risk, width int) []Line {
	lines := Hang(severity(risk.Severity), Text(risk.Summary), width)
	queues, more := fold(risk.Queues, printedItems)
	for _, q := range queues {
		lines = append(lines, riskQueue(q))
	}
	lines = append(lines, Indent(severityWidth+2, more)...)
	return append(lines, Hang(Join(Space(severityWidth+2), Accent.Text("Remedy: ")), Text(risk.Remedy), width)...)
}

func (c *Cluster) totals(width int) []Line {
	var kinds []string
	for _, kind := range []string{"quorum", "stream", "mirrored", "classic"} {
		if n := c.kinds[kind]; n > 0 {
			kinds = append(kinds, text.Number(n)+" "+kind)
		}
	}
	queues := Text(text.Count(len(c.Queues), "queue"))
	if len(kinds) > 0 {
		queues = Join(queues, Dim.Text(" ("+strings.Join(kinds, ", ")+")"))
	}
	var waiting, pace Line
	if c.backlog.Known {
		waiting = Text(text.Count(c.backlog.Value, "message"))
	}
	if every := c.Readings[cluster.PartBacklog].Every; every > 0 {
		pace = Dim.Text("backlogs read every " + text.Duration(every))
	}
	source := JoinWith(" at ", Dim.Text(c.User), Dim.Text(c.Endpoint.URL))
	return append(JoinWith(" · ", queues, waiting).Wrap(width), JoinWith(" · ", source, pace).Cut(width))
}

func (c *Cluster) busiestSection(width, rows int) []Line {
	if rows < 1 || len(c.busiest) == 0 {
		return nil
	}
	var grid [][]Line
	for _, r := range c.busiest[:min(len(c.busiest), rows)] {
		most := c.busiest[0].Messages.Value
		grid = append(grid, []Line{
			Text(r.String()).cutMiddle(width / 3), Bar(Accent, r.Messages.Value, most, width/6),
			backlog(r.Messages).PadLeft(len(text.Number(most))), Sparkline(r.Trend, width/10), outlook(r.Queue),
		})
	}
	return Section("Largest backlogs", width, Indent(gutter, Grid(grid...))...)
}

// Status is the Overview as a command prints it.
func Status(c *Cluster, width int) []Line {
	var risks []Line
	for _, risk := range c.Risks {
		risks = append(risks, riskLines(risk, width)...)
	}
	if len(risks) == 0 {
		risks = []Line{allClear()[1:]}
	}
	var nodes Line
	if c.Has(cluster.PartNodes) {
		nodes = Text(text.Count(len(c.Nodes), "node"))
	}
	title := JoinWith(" · ", Strong.Text(c.Context), Join(Text("RabbitMQ "), version(c.Overview.Version)), nodes)
	return Stack(append([]Line{title}, c.totals(width)...), risks)
}
