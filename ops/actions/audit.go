package actions

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/subject/audit"
	"github.com/warren/warren/ops/plan"
)

func auditActions() []Action {
	help := "RULE is the id that `warren audit` shows:\n"
	for _, rule := range audit.Fixable() {
		help += "\n  " + rule + "  " + audit.FixTitle(rule)
	}
	return []Action{{
		Name: "fix", Summary: "Remedy the findings of one audit rule", Help: help, Subjects: []Subject{OnFinding},
		Example: "  warren fix P1 --vhost prod --name ha-all\n  warren fix D1 --dry-run",
		Params: []Param{
			{Name: "rule", Kind: Text, Positional: true, Required: true, Help: "one of " + strings.Join(audit.Fixable(), ", ")},
			{Name: "vhost", Short: "p", Kind: Vhost, Help: "only in this vhost"},
			{Name: "name", Kind: Text, Shape: "NAME", Repeated: true, Help: "only this policy, queue, vhost or feature flag; may be repeated"},
		},
		observe: func(ctx context.Context, s *Session, args Args) (plan.Observation, error) {
			want, err := fixRequest(args).Want()
			if err != nil {
				return plan.Observation{}, err
			}
			return s.observeMain(ctx, want)
		},
		plan: func(o plan.Observation, args Args) (plan.Plan, error) { return fixRequest(args).Plan(o) },
	}}
}

func fixRequest(args Args) audit.Fix {
	return audit.Fix{Rule: args.Text("rule"), Vhost: args.Text("vhost"), Names: args["name"]}
}

// FixTitle says what the action "fix" does for a rule, or is empty when it can do nothing.
func FixTitle(rule string) string { return audit.FixTitle(rule) }

// Audit reads the main cluster and audits it. Only the queues must be readable: anything else that is not is listed as not checked.
func (s *Session) Audit(ctx context.Context, options audit.Options) (*audit.Report, error) {
	o, err := s.observeMain(ctx, cluster.Want{Parts: audit.Parts(), Vhost: options.Vhost})
	if err != nil {
		return nil, err
	}
	seen := o.Main().Snapshot
	if err := audit.CheckVhost(seen, options.Vhost); err != nil {
		return nil, err
	}
	if !seen.Has(cluster.PartQueues) {
		return nil, fmt.Errorf("nothing can be audited without the queues, which could not be read: %s", cmp.Or(seen.Readings[cluster.PartQueues].Error, "not recorded"))
	}
	report := audit.Run(seen, options)
	if seen.Has(cluster.PartPolicies) && len(report.Of("P5")) == 0 {
		return report, nil
	}
	// Only the broker knows which of two tied policies it picked, and only its costly listing says.
	if err := s.deepen(ctx, o, cluster.Want{Parts: []cluster.Part{cluster.PartQueueStats}, Vhost: options.Vhost}); err != nil {
		return nil, err
	}
	return audit.Run(o.Main().Snapshot, options), nil
}

func init() { register(auditActions()) }
