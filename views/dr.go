package views

import (
	"cmp"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/dr"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// DR is a pair's two sides and what is wrong with it, over the list of its links.
type DR struct {
	Table[dr.Link, [2]string]
}

var worstFlowFirst = []dr.Flow{dr.Missing, dr.Down, dr.Stalled, dr.Unseen}

// NewDR makes an empty list.
func NewDR() *DR {
	trouble := func(l dr.Link) int {
		return (slices.Index(worstFlowFirst, l.Flow) + len(worstFlowFirst) + 1) % (len(worstFlowFirst) + 1)
	}
	return &DR{Table[dr.Link, [2]string]{
		Key: func(l dr.Link) [2]string { return [2]string{l.Queue, l.Shovel} }, Markable: true,
		Orders: []Order[dr.Link]{
			{"trouble", func(a, b dr.Link) int {
				return cmp.Or(cmp.Compare(trouble(a), trouble(b)), cmp.Compare(a.Queue, b.Queue))
			}},
			{"behind", func(a, b dr.Link) int { return cmp.Compare(b.Pending.Value, a.Pending.Value) }},
		},
		Columns: []Column[dr.Link]{
			{Title: "QUEUE", Shrink: 14, Name: true, Cell: func(l dr.Link) Line { return Text(l.Queue) }},
			{Title: "MODE", Cell: func(l dr.Link) Line { return Text(string(l.Mode)) }},
			{Title: "LINK", Cell: linkFlow},
			{Title: "BEHIND", Right: true, Cell: func(l dr.Link) Line { return Figure(l.Pending, text.Number) }},
			{Title: "LAG", Right: true, Cell: func(l dr.Link) Line { return Figure(l.Lag, linkLag) }},
			{Title: "ON STANDBY", Right: true, Cell: func(l dr.Link) Line { return Figure(l.OnStandby, text.Number) }},
			{Title: "SHOVEL", Shrink: 10, Name: true, Drop: 1, Cell: linkMaker},
			{Title: "FROM", Drop: 2, Cell: func(l dr.Link) Line { return Dim.Text(text.List(l.From, 1)) }},
		},
	}}
}

func linkLag(seconds float64) string {
	if seconds > 0 && seconds < 1 {
		return "<1s"
	}
	return text.Duration(time.Duration(seconds * float64(time.Second)))
}

func linkMaker(l dr.Link) Line {
	if l.Managed {
		return Dim.Text("warren's")
	}
	return Text(l.Shovel)
}

func linkFlow(l dr.Link) Line {
	switch l.Flow {
	case dr.Flowing:
		if l.Rate.Known {
			return Good.Text("● flowing " + PerSecond(l.Rate.Value))
		}
		return Good.Text("● flowing")
	case dr.Idle:
		return Text("● running, idle")
	case dr.Unseen:
		return Warn.Text("○ running, flow unknown")
	}
	return Bad.Text("✕ " + string(l.Flow))
}

// View fits a status on a screen, with one line for each finding.
func (v *DR) View(s dr.Status, note Line, now time.Time, size Size) []Line {
	head := drHead(s, now, size.Width)
	if len(note) > 0 {
		head = append(note.Wrap(size.Width), head...)
	}
	room := size.Height - len(head) - min(len(s.Links), 5) - 3
	var findings []Line
	for i, check := range s.Checks {
		lines := Checks([]plan.Check{{Verdict: check.Verdict, Summary: drFinding(check)}}, size.Width)
		if len(findings)+len(lines) >= room && i < len(s.Checks)-1 || len(findings)+len(lines) > room {
			findings = append(findings, Dim.Textf("… and %d more", len(s.Checks)-i))
			break
		}
		findings = append(findings, lines...)
	}
	top := Stack(head, findings)
	if len(s.Links) == 0 {
		return Stack(top, drAside(s, size.Width))
	}
	return Stack(top, v.Table.View(Size{size.Width, size.Height - len(top) - 1}))
}

// drFinding names a check's first objects, since the screen has no room to list them.
func drFinding(check plan.Check) string {
	names := make([]string, len(check.Objects))
	for i, o := range check.Objects {
		names[i] = o.Name
	}
	if len(names) == 0 {
		return check.Summary
	}
	return check.Summary + " (" + text.List(names, 2) + ")"
}

// DRReport is a status in full.
func DRReport(s dr.Status, now time.Time, width int) []Line {
	var links []Line
	if list := NewDR(); len(s.Links) > 0 {
		list.SetRows(s.Links)
		links = list.Print(width)
	}
	checks := slices.Clone(s.Checks)
	for i := range checks {
		checks[i].Final = true // there is nothing to accept
	}
	return Stack(drHead(s, now, width), Checks(checks, width), links, drAside(s, width))
}

func drHead(s dr.Status, now time.Time, width int) []Line {
	verdict := Good.Text("✓ " + s.Standby.Name + " could take over")
	switch {
	case s.Phase == dr.Promoted:
		verdict = Warn.Text("✕ no standby")
	case !s.Primary.Reachable:
		verdict = Bad.Text("✕ the primary does not answer")
	case !s.Ready:
		verdict = Bad.Text("✕ not ready to take over")
	}
	var since Line
	if s.Phase != "" {
		since = Dim.Textf("%s %s by %s", s.Phase, Ago(s.Since, now), s.By)
	}
	title := JoinWith(" · ", Strong.Text("Vhost "+s.Vhost), verdict, since)
	names := max(Text(s.Primary.Name).Width(), Text(s.Standby.Name).Width())
	return append([]Line{title.Cut(width)}, Fields(width, Field{"Primary", drSide(s.Primary, names)}, Field{"Standby", drSide(s.Standby, names)})...)
}

func drSide(c dr.Cluster, nameWidth int) Line {
	name := Strong.Text(c.Name).Pad(nameWidth + 2)
	if !c.Reachable {
		return Join(name, Bad.Text("✕ does not answer"))
	}
	nodes := Textf("%s up", text.Count(c.Nodes, "node"))
	if c.Running < c.Nodes {
		nodes = Warn.Textf("%d of %d nodes up", c.Running, c.Nodes)
	}
	var fence Line
	if len(c.Fenced) > 0 {
		fence = Accent.Text("fenced: " + text.List(c.Fenced, 2))
	}
	clients := Text("? clients")
	if c.Clients.Known {
		clients = Text(text.Count(c.Clients.Value, "client"))
	}
	return Join(name, JoinWith(" · ", Dim.Text(c.Version.String()), nodes, clients, fence))
}

// drAside lists the queues that were set aside, by what they hold.
func drAside(s dr.Status, width int) (lines []Line) {
	for _, kind := range []dr.Kind{dr.Undelivered, dr.Stale, dr.OldCopy} {
		var rows [][]Line
		for _, q := range s.Aside {
			if on := map[plan.Role]string{plan.Primary: s.Primary.Name, plan.Standby: s.Standby.Name}[q.Role]; q.Kind == kind && q.Messages != cluster.Known[int64](0) {
				rows = append(rows, []Line{Text(q.Name), Dim.Text("on " + on), Figure(q.Messages, func(n int64) string { return text.Count(n, "message") })})
			}
		}
		if len(rows) > 0 {
			shown, more := fold(rows, printedItems)
			title := Strong.Text("Set aside, " + string(kind) + ": ")
			lines = Stack(lines, slices.Concat(Join(title, Text(kind.Meaning())).Wrap(width), Indent(2, append(Grid(shown...), more...))))
		}
	}
	return lines
}

// DRHelp says how to get a pair, for a cluster that is in none.
func DRHelp(name, configPath string, width int) []Line {
	return Stack(
		Strong.Text(name+" is in no pair that warren knows of.").Wrap(width),
		Text("Protect queues on a standby from here, or name the two clusters in "+configPath+", which also shows the shovels that you made yourself:").Wrap(width),
		Indent(2, []Line{Accent.Text("[pairs.main]"), Accent.Text(`primary = "CONTEXT"`), Accent.Text(`standby = "CONTEXT"`)}),
	)
}
