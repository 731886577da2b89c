package views

import (
	"slices"

	"github.com/warren/warren/ops/resource"
	"github.com/warren/warren/ops/text"
)

// Overview is the Dashboard with what only the console knows.
type Overview struct {
	resource.Dashboard
	// Notice stands in for the risks while there are none.
	Notice []string
	Stale  bool
	// News heads the timeline. TimelineKeys and ChartKeys are hints for the panes' borders.
	News                    text.Line
	TimelineKeys, ChartKeys string
}

// Dashboard draws the Overview. The risks get the room that they need, and the cluster's figures share the rest.
func (t Theme) Dashboard(d Overview, risks *List, size Size) []string {
	const leastChart, leastTimeline, longestRemedy = 6, 5, 6
	left, roomy := size.Width, size.Width >= 110 && size.Height >= 30
	if roomy {
		left = size.Width * 3 / 5
	}
	var remedy *resource.Report
	needed := len(d.Notice) + 2
	if row, ok := risks.Selected(); ok {
		remedy = d.Risks.Details(row)
		needed = max(d.Risks.Len, 2) + 3 + min(max(len(t.Report(remedy, left-4)), 2), longestRemedy)
	}
	seen := func(title string) string {
		if d.Stale {
			return title + ", as last seen"
		}
		return title
	}
	atRisk := func(size Size) []string {
		if d.Risks.Len > 0 {
			return t.focusedList(seen("At risk"), risks, remedy, size)
		}
		return t.Pane(Pane{Title: text.Strong.Text("At risk"), Focused: true}, size, d.Notice)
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
		if cellWidth(pane.Title)+6 > size.Width {
			pane.Title = text.Plain(seen("Traffic"))
		}
		if cellWidth(status)+widthOf(d.ChartKeys)+8 <= size.Width {
			pane.Keys = d.ChartKeys
		}
		return t.Pane(pane, size, t.Chart(d.Traffic, pane.Inner(size)))
	}
	backlogs := func(size Size) []string { return table("Largest backlogs", *d.Backlogs, d.Uncounted, size) }
	nodes := max(d.Nodes.Len, 1) + 3
	if roomy {
		right := size.Width - left
		facts := &resource.Report{Title: seen("Cluster"), Sections: d.Facts.Sections}
		top := min(max(needed, len(t.Report(facts, right-4))+2), size.Height/2)
		nodes = min(nodes, size.Height-top-leastChart-2)
		middle := size.Height - top - nodes
		centre := beside(traffic(Size{left, middle}, nil), backlogs(Size{right, middle}))
		if d.Timeline != nil && middle >= 2*leastChart {
			centre = beside(t.timeline(d, Size{left, middle}),
				slices.Concat(traffic(Size{right, middle - middle/2}, nil), backlogs(Size{right, middle / 2})))
		} else if d.Timeline != nil {
			centre = beside(t.timeline(d, Size{left, middle}), traffic(Size{right, middle}, nil))
		}
		return slices.Concat(beside(atRisk(Size{left, top}), t.reportPane(facts, Size{right, top})), centre,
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
	figures := func(height int) []string {
		return beside(traffic(Size{half, height}, d.Connections), backlogs(Size{size.Width - half, height}))
	}
	lines := atRisk(Size{size.Width, size.Height - rest})
	switch events := max(middle/2, leastTimeline); {
	case d.Timeline == nil:
		lines = append(lines, figures(middle)...)
	case middle-events >= leastChart:
		lines = slices.Concat(lines, t.timeline(d, Size{size.Width, events}), figures(middle-events))
	default: // what changed matters more than the backlogs, which have a screen of their own
		narrow := size.Width * 2 / 5
		lines = append(lines, beside(t.timeline(d, Size{size.Width - narrow, middle}), traffic(Size{narrow, middle}, nil))...)
	}
	if nodes > 0 {
		lines = append(lines, table("Nodes", *d.Nodes, nil, Size{size.Width, nodes})...)
	}
	return lines
}

func (t Theme) timeline(d Overview, size Size) []string {
	pane, events := Pane{Title: text.Plain("Timeline"), Keys: d.TimelineKeys}, *d.Timeline
	inner := pane.Inner(size)
	news := t.Report(new(resource.Report).Say(d.News), inner.Width)
	inner.Height = max(inner.Height-len(news), 1)
	events.Len = min(events.Len, inner.Height)
	return t.Pane(pane, size, append(news, t.within(new(resource.Report).Add(resource.Grid{List: &events}), inner)...))
}
