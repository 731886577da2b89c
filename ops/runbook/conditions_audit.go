package runbook

import (
	"fmt"
	"strings"

	"github.com/warren/warren/ops/actions"
	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/audit"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func auditConditions() []condition {
	return []condition{{
		Name: "audit", Summary: "the audit has no blocking finding", want: parts(audit.Parts()...), judge: audited,
		Params: []actions.Param{
			{Name: "target", Kind: actions.Text, Help: "the version to audit for"},
			{Name: "vhost", Kind: actions.Vhost, Help: "audit only this vhost"},
			{Name: "all", Kind: actions.Bool, Help: "take every classic queue to become a quorum queue"},
			{Name: "ignore", Kind: actions.Text, Repeated: true, Help: "rules to leave out"},
		},
	}}
}

func audited(s *cluster.Snapshot, args actions.Args) (checks []plan.Check) {
	options := audit.Options{Vhost: args.Text("vhost"), All: args.Bool("all"), Ignore: args["ignore"]}
	if target := args.Text("target"); target != "" {
		var err error
		if options.Target, err = audit.ParseTarget(target); err != nil {
			return []plan.Check{{ID: "audit-target", Verdict: plan.Block, Final: true, Summary: text.Error(err)}}
		}
		if running := s.Overview.Version; !options.Target.AtLeast(running.Major, running.Minor, 0) {
			return []plan.Check{{ID: "audit-target", Verdict: plan.Block, Final: true, Summary: fmt.Sprintf("A cluster cannot go back from %s to %s", running, target)}}
		}
	}
	report := audit.Run(s, options)
	for _, group := range report.Groups {
		if group.Severity != audit.Block {
			continue
		}
		check := plan.Check{ID: "audit-" + strings.ToLower(group.Rule), Verdict: plan.Block, Summary: group.Rule + ": " + group.Summary, Remedy: group.Fix}
		for _, finding := range group.Findings {
			check.Objects = append(check.Objects, plan.Object{Name: finding.Subject(), Detail: finding.Detail})
		}
		checks = append(checks, check)
	}
	switch version := audit.Series(report.Target); {
	case len(checks) > 0:
		return checks
	case report.Summary.Warn > 0:
		return []plan.Check{{
			ID: "audit", Verdict: plan.Warn, Remedy: "read them with `warren audit --target " + version + "`",
			Summary: fmt.Sprintf("The audit for %s has no blocking finding, and %s", version, text.Count(report.Summary.Warn, "warning")),
		}}
	default:
		return holds("audit", true, "The audit for "+version+" has no blocking finding", "")
	}
}
