package audit

import (
	"fmt"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/engine/catalogue"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

func init() { catalogue.Condition("audit", "the audit has no blocking finding", auditCondition{}) }

type auditCondition struct {
	options Options
	target  string
}

func (c *auditCondition) Params() []command.Param {
	return []command.Param{
		{Name: "target", Into: &c.target, Help: "the version to audit for"},
		{Name: "vhost", Into: &c.options.Vhost, Kind: command.Vhost, Help: "audit only this vhost"},
		{Name: "all", Into: &c.options.All, Help: "take every classic queue to become a quorum queue"},
		{Name: "ignore", Into: &c.options.Ignore, Help: "rules to leave out"},
	}
}

func (*auditCondition) Want() cluster.Want { return cluster.Want{Parts: Parts()} }

func (c *auditCondition) Judge(s *cluster.Snapshot) (checks []plan.Check) {
	if err := unaudited(s, c.options.Vhost); err != nil {
		return catalogue.Never("audit", "The audit was not made: "+text.Error(err))
	}
	options := c.options
	if c.target != "" {
		var err error
		if options.Target, err = ParseTarget(c.target); err != nil {
			return catalogue.Never("audit-target", text.Error(err))
		}
		if running := s.Overview.Version; !options.Target.AtLeast(running.Major, running.Minor, 0) {
			return catalogue.Never("audit-target", fmt.Sprintf("A cluster cannot go back from %s to %s", running, c.target))
		}
	}
	report := Run(s, options)
	for _, group := range report.Groups {
		if group.Severity != Block {
			continue
		}
		check := plan.Check{
			ID: "audit-" + strings.ToLower(group.Rule), Verdict: plan.Block,
			Summary: group.Rule + ": " + group.Summary, Remedy: group.Fix,
		}
		for _, finding := range group.Findings {
			check.Objects = append(check.Objects, plan.Object{Name: finding.Subject(), Detail: finding.Detail})
		}
		checks = append(checks, check)
	}
	switch version := Series(report.Target); {
	case len(checks) > 0:
		return checks
	case report.Summary.Warn > 0:
		return []plan.Check{{
			ID: "audit", Verdict: plan.Warn, Remedy: "read them with `warren audit --target " + version + "`",
			Summary: "The audit for " + version + " has no blocking finding, and " + text.Count(report.Summary.Warn, "warning"),
		}}
	default:
		return catalogue.Holds("audit", true, "The audit for "+version+" has no blocking finding", "")
	}
}
