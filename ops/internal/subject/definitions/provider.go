package definitions

import (
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
)

// setByAmazon is true of the policies that Amazon MQ sets, and sets again if they are deleted. A file tells no more.
func setByAmazon(p *cluster.Policy) bool {
	return p.Operator && strings.HasSuffix(p.Name, "_AWS_managed") || strings.Contains(p.Name, "-AWS-OWNED-")
}

// OfProvider reports whether only the broker's provider can change a policy, which may be nil.
func OfProvider(s *cluster.Snapshot, p *cluster.Policy) bool {
	return p != nil && (setByAmazon(p) || p.Operator && s.Overview.OperatorPoliciesLocked)
}

// AtAmazon reports whether the broker, or the one that a file was exported from, is Amazon MQ's.
func AtAmazon(s *cluster.Snapshot) bool {
	return slices.ContainsFunc(s.Policies, func(p cluster.Policy) bool { return setByAmazon(&p) })
}
