package views

import (
	"fmt"
	"strings"

	"github.com/warren/warren/ops/audit"
	"github.com/warren/warren/ops/text"
)

// ticketFindings is how many of a group's findings a ticket names.
const ticketFindings = 20

// AuditMarkdown is the report for a change ticket. With full, it lists every finding and queue.
func AuditMarkdown(r *audit.Report, full bool) string {
	var out strings.Builder
	fmt.Fprintf(&out, "# %s\n\n**%s.** %s.\n", text.Markdown(auditTitle(r)), auditTotals(r), auditInventory(r))
	if r.Summary.Queues > 0 {
		out.WriteString("\n| Queues | Verdict |\n|--:|---|\n")
	}
	for _, v := range audit.Verdicts() {
		if n := r.Summary.Verdicts[v]; n > 0 {
			fmt.Fprintf(&out, "| %s | %s |\n", text.Number(n), v.Words())
		}
	}
	fmt.Fprintf(&out, "\n## Route: %s\n\n%s\n", routeName(r.Route), r.Route.Reason)
	for i, step := range r.Route.Steps {
		if i == 0 {
			out.WriteString("\n")
		}
		fmt.Fprintf(&out, "%d. %s\n", i+1, step)
	}
	markdownFindings(&out, r, full)
	if full && len(r.Queues) > 0 {
		out.WriteString("\n## Queues\n\n| Queue | Type | Verdict | Rules |\n|---|---|---|---|\n")
		for _, q := range AuditQueueRows(r) {
			fmt.Fprintf(&out, "| %s | %s | %s | %s |\n", text.Markdown(q.String()), text.Markdown(auditedType(q)), q.Verdict.Words(), strings.Join(q.Rules, " "))
		}
	}
	for i, o := range omissions(r) {
		if i == 0 {
			out.WriteString("\n## Not checked\n\n")
		}
		fmt.Fprintf(&out, "- %s: %s.\n", strings.Join(o.checks, ", "), text.Markdown(o.reason))
	}
	return out.String()
}

// markdownFindings escapes subjects and details, which are users' text. Summaries and fixes are the rules' own words.
func markdownFindings(out *strings.Builder, r *audit.Report, full bool) {
	groups, possible := splitPossibleDefects(r, full)
	if len(r.Groups) > 0 {
		out.WriteString("\n## Findings\n")
	}
	for _, g := range groups {
		fmt.Fprintf(out, "\n**%s %s** %s.\n\n", strings.ToUpper(string(g.Severity)), g.Rule, groupHeadline(g))
		shown := g.Findings
		if !full {
			shown = shown[:min(len(shown), ticketFindings)]
		}
		for i := range shown {
			if f := &shown[i]; f.Detail != "" {
				fmt.Fprintf(out, "- %s: %s\n", text.Markdown(f.Subject()), text.Markdown(f.Detail))
			} else if f.Subject() != "" {
				fmt.Fprintf(out, "- %s\n", text.Markdown(f.Subject()))
			}
		}
		if rest := len(g.Findings) - len(shown); rest > 0 {
			fmt.Fprintf(out, "- and %s more\n", text.Number(rest))
		}
		fmt.Fprintf(out, "- **Fix:** %s\n", g.Fix)
	}
	if possible != "" {
		fmt.Fprintf(out, "\n**INFO** %s.\n", possible)
	}
}
