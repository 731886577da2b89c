package views

import (
	"cmp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/audit"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// AuditRow is a group of alike findings or, without a severity, something that was not checked.
type AuditRow struct {
	audit.Group
	count string
}

// AuditRowID names a row from one audit to the next.
type AuditRowID struct {
	rule, summary string
	severity      audit.Severity
	kind          audit.Kind
}

// ID names the row.
func (r AuditRow) ID() AuditRowID { return AuditRowID{r.Rule, r.Summary, r.Severity, r.Kind} }

// AuditRows lists the worst first. What was not checked comes before mere notes.
func AuditRows(r *audit.Report) (rows []AuditRow) {
	var notes []AuditRow
	for _, g := range r.Groups {
		if row := (AuditRow{g, cmp.Or(groupCount(g), "cluster")}); g.Severity == audit.Info {
			notes = append(notes, row)
		} else {
			rows = append(rows, row)
		}
	}
	for _, n := range r.NotChecked {
		rows = append(rows, AuditRow{audit.Group{Rule: n.Rule, Summary: n.What + ": " + n.Reason}, "not checked"})
	}
	return append(rows, notes...)
}

// Audit is the screen: a summary, the findings, and the selected one in full.
type Audit struct{ Table[AuditRow, AuditRowID] }

// NewAudit makes an empty list.
func NewAudit() *Audit {
	return &Audit{Table[AuditRow, AuditRowID]{
		Key: AuditRow.ID, Empty: "No rule found anything.",
		Columns: []Column[AuditRow]{
			{Title: "LEVEL", Cell: func(r AuditRow) Line { return auditLevel(cmp.Or(r.Severity, "?")) }},
			{Title: "RULE", Cell: func(r AuditRow) Line { return Strong.Text(r.Rule) }},
			{Title: "ABOUT", Shrink: 11, Cell: func(r AuditRow) Line { return Text(r.count) }},
			{Title: "FINDING", Shrink: 30, Cell: func(r AuditRow) Line { return Text(r.Summary) }},
		},
	}}
}

// View draws the report. All says that every durable classic queue is taken to be moving.
func (v *Audit) View(r *audit.Report, all bool, size Size) []Line {
	moving := "mirrored queues move"
	if all {
		moving = "all durable queues move"
	}
	head := []Line{
		JoinWith(" · ", Strong.Textf("%s → %s", r.Version, audit.Series(r.Target)), auditTotals(r)).Cut(size.Width),
		verdictTotals(r).Cut(size.Width),
		Join(Dim.Text("Route: "), Strong.Text(routeName(r.Route)), Dim.Textf(" (%s). ", moving), Text(r.Route.Reason)).Cut(size.Width),
	}
	row, ok := v.Selected()
	below := min(max(size.Height/3, 7), 12)
	if !ok || size.Height < len(head)+below+5 {
		return Stack(head, v.Table.View(Size{size.Width, size.Height - len(head) - 1}))
	}
	listed := size.Height - len(head) - below - 1
	return slices.Concat(head, []Line{nil}, Fit(v.Table.View(Size{size.Width, listed}), listed), auditDetail(row, Size{size.Width, below}))
}

func shortVerdict(v audit.Verdict) string {
	switch v {
	case audit.NeedsClient:
		return "client change"
	case audit.NeedsFix:
		return "ready after a fix"
	case audit.KeepClassic:
		return "keep classic"
	default:
		return string(v)
	}
}

func verdictTotals(r *audit.Report) Line {
	var parts []Line
	for _, v := range audit.Verdicts() {
		if n := r.Summary.Verdicts[v]; n > 0 {
			parts = append(parts, verdictTone(v).Text(text.Number(n)+" "+shortVerdict(v)))
		}
	}
	return JoinWith(": ", Text(text.Count(r.Summary.Queues, "queue")), JoinWith(" · ", parts...))
}

// auditDetail gives the findings what room the summary and the fix leave.
func auditDetail(row AuditRow, size Size) []Line {
	head := append([]Line{Heading(row.Rule, size.Width)}, Text(row.Summary).Wrap(size.Width)...)
	if row.Severity == "" {
		return head
	}
	fix := Hang(Accent.Text("Fix: "), Text(row.Fix), size.Width)
	var findings []Line
	for limit := shownFindings; limit >= 0; limit-- {
		if findings = findingLines(row.Group, limit, size.Width); len(head)+len(findings)+len(fix) <= size.Height {
			break
		}
		findings = []Line{Dim.Textf("  %s; enter lists %s", row.count, text.Agree(len(row.Findings), "it", "them"))}
	}
	return slices.Concat(head, findings, fix)
}

// AuditFindings is the findings of one group.
type AuditFindings struct {
	Table[*audit.Finding, findingID]
}

type findingID struct{ vhost, name, detail string }

// NewAuditFindings makes an empty list.
func NewAuditFindings() *AuditFindings {
	type row = *audit.Finding
	return &AuditFindings{Table[row, findingID]{
		Key: func(f row) findingID { return findingID{f.Vhost, f.Name, f.Detail} }, Markable: true,
		Search: func(f row) string { return f.Subject() + " " + f.Detail }, Empty: "The last audit no longer finds this.",
		Columns: []Column[row]{
			{Title: "NAME", Shrink: 24, Name: true, Cell: func(f row) Line { return Text(cmp.Or(f.Subject(), "the cluster")) }},
			{Title: "DETAIL", Shrink: 24, Cell: func(f row) Line { return Dim.Text(f.Detail) }},
		},
	}}
}

// Show lists a group's findings.
func (v *AuditFindings) Show(g audit.Group) {
	rows := make([]*audit.Finding, len(g.Findings))
	for i := range g.Findings {
		rows[i] = &g.Findings[i]
	}
	v.SetRows(rows)
}

// View draws the group's words, its findings, and the selected one's client or detail in full.
func (v *AuditFindings) View(g audit.Group, size Size) []Line {
	head := append(Hang(Join(auditLevel(g.Severity), Space(1)), Text(g.Summary), size.Width), Hang(Accent.Text("Fix: "), Text(g.Fix), size.Width)...)
	var about []Line
	if f, ok := v.Selected(); ok {
		about = Section(f.Subject(), size.Width, findingDetail(f, size.Width)...)
	}
	return Stack(head, v.Table.View(Size{size.Width, size.Height - len(head) - len(about) - 2}), about)
}

func findingDetail(f *audit.Finding, width int) []Line {
	if c := f.Client; c != nil {
		return Fields(width, Field{"Connection", JoinWith("  ", Text(c.Name), Text(c.Connection))},
			Field{"User", Text(c.User)}, Field{"Host", Text(c.Host)}, Field{"Library", Text(cmp.Or(c.Library, "unknown"))})
	}
	if f.Detail == "" {
		return nil
	}
	return Text(f.Detail).Wrap(width)
}

// QueueAudit is one queue's verdict, and all that was found about it.
func QueueAudit(r *audit.Report, id cluster.QueueID, width int) []Line {
	q, ok := r.Queue(id)
	if !ok {
		return []Line{Warn.Textf("%s no longer exists.", id)}
	}
	blocks := [][]Line{Fields(width,
		Field{"Verdict", verdictTone(q.Verdict).Text(q.Verdict.Words())}, Field{"Type", Text(auditedType(q))}, Field{"Policy", Text(cmp.Or(q.Policy, "none"))})}
	for _, g := range r.Groups {
		if g.Kind != audit.AboutQueue || !slices.Contains(q.Rules, g.Rule) {
			continue
		}
		// A rule visits the queues in order.
		at, _ := slices.BinarySearchFunc(g.Findings, id, func(f audit.Finding, id cluster.QueueID) int {
			return cmp.Or(strings.Compare(f.Vhost, id.Vhost), strings.Compare(f.Name, id.Name))
		})
		for ; at < len(g.Findings) && g.Findings[at].Vhost == id.Vhost && g.Findings[at].Name == id.Name; at++ {
			lines := Hang(Join(auditLevel(g.Severity).Pad(6), Strong.Text(g.Rule).Pad(4)), Text(g.Findings[at].Message), width)
			blocks = append(blocks, append(lines, Hang(Join(Space(10), Accent.Text("Fix: ")), Text(g.Fix), width)...))
		}
	}
	return Stack(blocks...)
}
