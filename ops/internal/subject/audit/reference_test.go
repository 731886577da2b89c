package audit

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gotest.tools/v3/golden"

	"github.com/warren/warren/ops/cluster"
)

const preface = `# Audit rules

<!-- Made by: go test ./ops/internal/subject/audit -update -->

Each finding of [an audit](migrating.md#audit-fix-and-convert) names its rule and its remedy. ` +
	`**block** means that the move fails or loses data; for a classic queue that is not moving, it is a warning. ` +
	`A rule marked *live* needs a running cluster.
`

const advisoryNote = "These are the broker's known defects as of " + advisoriesDate + ". " +
	"Release notes name the release that fixes a defect, and seldom the first that had it.\n\n"

func reference() string {
	var out strings.Builder
	out.WriteString(preface)
	for _, section := range sections() {
		fmt.Fprintf(&out, "\n## %s\n\n", section.Title)
		if section.Title == "Advisories" {
			out.WriteString(advisoryNote)
		}
		out.WriteString("| Rule | Severity | Versions | Finds |\n|---|---|---|---|\n")
		for _, r := range section.Rules {
			name := "**" + r.ID + "**"
			if r.needsCluster() {
				name += " (*live*)"
			}
			fmt.Fprintf(&out, "| %s | %s | %s | %s |\n", name, r.Severity, r.Versions, r.When)
		}
	}
	return out.String()
}

// needsCluster reports whether a definitions file lacks what the rule reads.
func (r Rule) needsCluster() bool {
	inFiles := []cluster.Part{
		cluster.PartQueues, cluster.PartPolicies, cluster.PartVhosts, cluster.PartExchanges,
		cluster.PartBindings, partEffective,
	}
	return slices.ContainsFunc(r.needs, func(p cluster.Part) bool { return !slices.Contains(inFiles, p) })
}

func TestTheRuleReferenceIsCurrent(t *testing.T) {
	golden.Assert(t, reference(), "../../../../../docs/audit-rules.md")
}
