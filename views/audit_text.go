package views

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/audit"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// shownFindings is how many of a group's findings a report names.
const shownFindings = 5

// AuditText is the report as a command prints it. With full, it lists every finding and queue.
func AuditText(r *audit.Report, width int, full bool) []Line {
	var steps, findings, queues []Line
	for i, step := range r.Route.Steps {
		steps = append(steps, Hang(Dim.Textf("%d. ", i+1), Text(step), width-2)...)
	}
	groups, possible := splitPossibleDefects(r, full)
	for _, g := range groups {
		findings = append(findings, groupLines(g, width, full)...)
	}
	if possible != "" {
		findings = append(findings, Hang(Join(auditLevel(audit.Info).Pad(6), Space(4)), Text(possible), width)...)
	}
	if full {
		table := NewAuditQueues()
		table.SetRows(AuditQueueRows(r))
		queues = table.Print(width)
	}
	return Stack(
		append(Strong.Text(auditTitle(r)).Wrap(width), auditSummary(r, width)...),
		Section("Verdicts", width, verdictLines(r)...),
		Section("Route: "+routeName(r.Route), width, append(Text(r.Route.Reason).Wrap(width), Indent(2, steps)...)...),
		Section("Findings", width, findings...),
		Section("Queues", width, queues...),
		Section("Not checked", width, notCheckedLines(r, width)...),
	)
}

func auditTitle(r *audit.Report) string {
	from := "an unknown version"
	if r.Version.Known() {
		from = "RabbitMQ " + r.Version.String()
	}
	return fmt.Sprintf("Audit of %s: from %s to %s", r.Source, from, audit.Series(r.Target))
}

func routeName(route audit.Route) string {
	if route.Kind == audit.BlueGreen {
		return route.Kind
	}
	return strings.ReplaceAll(route.Kind, "-", " ")
}

func auditSummary(r *audit.Report, width int) []Line {
	return slices.Concat(auditTotals(r).Wrap(width), Text(auditInventory(r)).Wrap(width))
}

func auditTotals(r *audit.Report) Line {
	s := r.Summary
	blocks := Good.Text("Nothing that was checked blocks the move")
	if r.Blocked() {
		blocks = Bad.Text(text.Count(s.Block, "finding") + " " + text.Agree(s.Block, "blocks", "block") + " the move")
	}
	var warnings, unchecked Line
	if s.Warn > 0 {
		warnings = Warn.Text(text.Count(s.Warn, "warning"))
	}
	if len(r.NotChecked) > 0 {
		unchecked = Text(text.Count(len(r.NotChecked), "check") + " not made")
	}
	return JoinWith(", ", blocks, warnings, unchecked)
}

func auditInventory(r *audit.Report) string {
	s := r.Summary
	return fmt.Sprintf("%s (%s mirrored), %s (%s with mirroring keys)",
		text.Count(s.Queues, "queue"), text.Number(s.Mirrored), text.Count(s.Policies, "policy"), text.Number(len(r.MirroringPolicies)))
}

func verdictTone(v audit.Verdict) Tone {
	switch v {
	case audit.NeedsClient:
		return Bad
	case audit.NeedsFix:
		return Warn
	case audit.Ready:
		return Good
	default:
		return Dim
	}
}

func verdictLines(r *audit.Report) (lines []Line) {
	digits := len(text.Number(r.Summary.Queues))
	for _, v := range audit.Verdicts() {
		if n := r.Summary.Verdicts[v]; n > 0 {
			lines = append(lines, Join(Text(text.Number(n)).PadLeft(digits+2), Space(2), verdictTone(v).Text(v.Words())))
		}
	}
	return lines
}

func auditLevel(s audit.Severity) Line {
	tones := map[audit.Severity]Tone{audit.Block: Bad, audit.Warn: Warn, audit.Info: Dim}
	return tones[s].Text(strings.ToUpper(string(s)))
}

// groupCount is "1,000 queues", or nothing for a finding about the whole cluster.
func groupCount(g audit.Group) string {
	if g.Kind == audit.AboutCluster {
		return ""
	}
	return text.Count(g.Subjects(), string(g.Kind))
}

func groupHeadline(g audit.Group) string {
	if count := groupCount(g); count != "" {
		return count + ": " + g.Summary
	}
	return g.Summary
}

// splitPossibleDefects folds into one sentence the advisories that only may apply: an old release collects a dozen.
func splitPossibleDefects(r *audit.Report, full bool) (groups []audit.Group, possible string) {
	var rules []string
	for _, g := range r.Groups {
		if !full && g.Severity == audit.Info && strings.HasPrefix(g.Rule, "A") {
			rules = append(rules, g.Rule)
		} else {
			groups = append(groups, g)
		}
	}
	if rules != nil {
		possible = fmt.Sprintf("%s fixed in later series may also affect this release (%s); --full lists %s",
			text.Count(len(rules), "defect"), strings.Join(rules, ", "), text.Agree(len(rules), "it", "them"))
	}
	return groups, possible
}

func groupLines(g audit.Group, width int, full bool) []Line {
	const indent = 10
	lines := Hang(Join(auditLevel(g.Severity).Pad(6), Strong.Text(g.Rule).Pad(4)), Text(groupHeadline(g)), width)
	limit := shownFindings
	if full {
		limit = len(g.Findings)
	}
	body := append(findingLines(g, limit, width-indent), Hang(Accent.Text("Fix: "), Text(g.Fix), width-indent)...)
	return append(lines, Indent(indent, body)...)
}

// findingLines names at most limit of a group's findings: on one line, unless they have details.
func findingLines(g audit.Group, limit, width int) (lines []Line) {
	shown, rest := g.Findings[:min(limit, len(g.Findings))], len(g.Findings)-limit
	var names []string
	for i := range shown {
		switch f := &shown[i]; {
		case f.Detail != "":
			lines = append(lines, Hang(Space(2), JoinWith("  ", Text(f.Subject()), Dim.Text(f.Detail)), width)...)
		case f.Subject() != "" && limit > shownFindings:
			lines = append(lines, Hang(Space(2), Text(f.Subject()), width)...)
		case f.Subject() != "":
			names = append(names, f.Subject())
		}
	}
	if rest > 0 {
		names = append(names, "and "+text.Number(rest)+" more")
	}
	if names != nil {
		lines = append(lines, Hang(Space(2), Text(strings.Join(names, ", ")), width)...)
	}
	return lines
}

// omission is the checks that were not made for one reason.
type omission struct {
	reason string
	checks []string
}

func omissions(r *audit.Report) (all []omission) {
	for _, n := range r.NotChecked {
		i := slices.IndexFunc(all, func(o omission) bool { return o.reason == n.Reason })
		if i < 0 {
			i, all = len(all), append(all, omission{reason: n.Reason})
		}
		all[i].checks = append(all[i].checks, n.What+" ("+n.Rule+")")
	}
	return all
}

func notCheckedLines(r *audit.Report, width int) (lines []Line) {
	for _, o := range omissions(r) {
		lines = append(lines, Text(strings.ToUpper(o.reason[:1])+o.reason[1:]+":").Wrap(width)...)
		lines = append(lines, Hang(Space(2), Dim.Text(strings.Join(o.checks, ", ")), width)...)
	}
	return lines
}

// AuditQueueRows orders the verdicts by the work that they need.
func AuditQueueRows(r *audit.Report) []*audit.Queue {
	rows := make([]*audit.Queue, 0, len(r.Queues))
	for _, verdict := range audit.Verdicts() {
		for i := range r.Queues {
			if r.Queues[i].Verdict == verdict {
				rows = append(rows, &r.Queues[i])
			}
		}
	}
	return rows
}

// NewAuditQueues makes an empty list of verdicts.
func NewAuditQueues() *Table[*audit.Queue, cluster.QueueID] {
	type row = *audit.Queue
	return &Table[row, cluster.QueueID]{
		Key: func(q row) cluster.QueueID { return q.QueueID }, Empty: "There are no queues.", Markable: true,
		Search: func(q row) string {
			return q.String() + " " + shortVerdict(q.Verdict) + " " + strings.Join(q.Rules, " ")
		},
		Orders: []Order[row]{{Name: "verdict"}, {"name", func(a, b row) int { return a.Compare(b.QueueID) }}},
		Columns: []Column[row]{
			{Title: "VHOST", Shrink: 6, Cell: func(q row) Line { return Dim.Text(q.Vhost) }},
			{Title: "QUEUE", Shrink: 16, Name: true, Cell: func(q row) Line { return Text(q.Name) }},
			{Title: "TYPE", Drop: 1, Cell: func(q row) Line { return Dim.Text(auditedType(q)) }},
			{Title: "POLICY", Shrink: 10, Drop: 2, Cell: func(q row) Line { return Dim.Text(cmp.Or(q.Policy, "-")) }},
			{Title: "VERDICT", Cell: func(q row) Line { return verdictTone(q.Verdict).Text(shortVerdict(q.Verdict)) }},
			{Title: "RULES", Shrink: 11, Cell: func(q row) Line { return Text(strings.Join(q.Rules, " ")) }},
		},
	}
}

func auditedType(q *audit.Queue) string {
	if q.Mirrored {
		return "mirrored"
	}
	return string(q.Type)
}
