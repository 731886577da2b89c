package views

import (
	"slices"

	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// Dashboard draws the Overview. The risks get the room that they need, and the cluster's figures share the rest.
// Notice stands in for the risks while there are none.
func (t Theme) Dashboard(d resource.Dashboard, risks *List, notice []string, stale bool, size Size) []string {
	const leastChart, longestRemedy = 6, 6
	left, roomy := size.Width, size.Width >= 110 && size.Height >= 30
	if roomy {
		left = size.Width * 3 / 5
	}
	var remedy *resource.Report
	needed := len(notice) + 2
	if row, ok := risks.Selected(); ok {
		remedy = d.Risks.Details(row)
		needed = max(d.Risks.Len, 2) + 3 + min(max(len(t.Report(remedy, left-4)), 2), longestRemedy)
	}
	seen := func(title string) string {
		if stale {
			return title + ", as last seen"
		}
		return title
	}
	atRisk := func(size Size) []string {
		if d.Risks.Len > 0 {
			return t.ListPane(seen("At risk"), risks, remedy, size)
		}
		return t.Pane(Pane{Title: text.Strong.Text("At risk"), Focused: true}, size, notice)
	}
	table := func(title string, l resource.List, status text.Line, size Size) []string {
		pane := Pane{Title: text.Plain(seen(title)), Status: status}
		if l.Columns[0].Title == "" { // the list of backlogs ends where its pane does
			l.Len = min(l.Len, size.Height-2)
		}
		return t.Pane(pane, size, t.within(new(resource.Report).Add(resource.Grid{List: &l}), pane.Inner(size)))
	}
	traffic := func(size Size, status text.Line) []string {
		pane := Pane{Title: text.Plain(seen("Published in, delivered out")), Status: status}
		return t.Pane(pane, size, t.Chart(d.Traffic, pane.Inner(size)))
	}
	nodes := max(d.Nodes.Len, 1) + 3
	if roomy {
		right := size.Width - left
		facts := &resource.Report{Title: seen("Cluster"), Sections: d.Facts.Sections}
		top := min(max(needed, len(t.Report(facts, right-4))+2), size.Height/2)
		nodes = min(nodes, size.Height-top-leastChart-2)
		middle := size.Height - top - nodes
		return slices.Concat(
			beside(atRisk(Size{left, top}), t.ReportPane(facts, Size{right, top})),
			beside(traffic(Size{left, middle}, nil), table("Largest backlogs", *d.Backlogs, d.Uncounted, Size{right, middle})),
			table("Nodes", *d.Nodes, nil, Size{size.Width, nodes}))
	}
	rest := size.Height - needed
	if rest < leastChart && size.Height < 3*leastChart {
		return atRisk(size)
	}
	if rest = max(rest, leastChart); rest < leastChart+nodes {
		nodes = 0
	}
	half, middle := size.Width/2, rest-nodes
	lines := slices.Concat(atRisk(Size{size.Width, size.Height - rest}), beside(
		traffic(Size{half, middle}, d.Connections),
		table("Largest backlogs", *d.Backlogs, d.Uncounted, Size{size.Width - half, middle})))
	if nodes > 0 {
		lines = append(lines, table("Nodes", *d.Nodes, nil, Size{size.Width, nodes})...)
	}
	return lines
}
