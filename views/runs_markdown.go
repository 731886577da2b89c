package views

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/ops/runbook"
	"github.com/warren/warren/ops/text"
)

// RunMarkdown is a run as a timeline for a ticket or a post-mortem. Its times are UTC.
func RunMarkdown(t runbook.Timeline) string {
	var out strings.Builder
	fmt.Fprintf(&out, "# %s\n\n**%s.** %s\n\n", text.Markdown(t.Title), text.Markdown(string(t.Outcome)), text.Markdown(runEnding(t)))
	for _, fact := range runFacts(t) {
		fmt.Fprintf(&out, "- **%s:** %s\n", fact[0], text.Markdown(fact[1]))
	}
	if t.Result != nil {
		for _, name := range slices.Sorted(maps.Keys(t.Result.Counts)) {
			fmt.Fprintf(&out, "- **%s:** %s\n", text.Markdown(name), text.Number(t.Result.Counts[name]))
		}
	}
	if len(t.Plan.Checks) > 0 {
		out.WriteString("\n## Checks when it was confirmed\n\n")
	}
	for _, check := range t.Plan.Checks {
		fmt.Fprintf(&out, "- **%s:** %s\n", text.Markdown(string(check.Verdict)), text.Markdown(check.Summary))
	}
	out.WriteString("\n## Timeline\n\n| Time (UTC) | Elapsed | Event | What |\n|---|--:|---|---|\n")
	for _, m := range t.Moments() {
		what := text.Markdown(about(m.Subject, m.Text))
		if m.OfAction {
			what = "↳ " + what
		}
		fmt.Fprintf(&out, "| %s | %s | %s | %s |\n",
			m.At.UTC().Format("2006-01-02 15:04:05"), text.Duration(m.At.Sub(t.Started)), text.Markdown(string(m.Kind)), what)
	}
	return out.String()
}
