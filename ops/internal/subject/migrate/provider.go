package migrate

import (
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// What a broker's provider owns stays with that broker: its users, and where they are locked, operator policies.

func (t topology) withoutProviderOf(s *cluster.Snapshot) topology {
	theirs := map[string]bool{}
	for _, u := range s.Users {
		theirs[u.Name] = s.OfProvider(u)
	}
	return t.keep(func(part any) bool {
		switch part := part.(type) {
		case cluster.User:
			return !theirs[part.Name]
		case cluster.Permission:
			return !theirs[part.User]
		case cluster.TopicPermission:
			return !theirs[part.User]
		}
		return true
	})
}

// leaveOperatorPolicies takes from what is wanted those that the other side would refuse.
func (c *copier) leaveOperatorPolicies() {
	if c.arriving.Overview.OperatorPoliciesLocked {
		c.uncopied = slice.Filter(c.wanted.policies, func(p cluster.Policy) bool { return p.Operator })
		c.wanted.policies = slice.Filter(c.wanted.policies, func(p cluster.Policy) bool { return !p.Operator })
	}
}

// after is the other side as it will be with these parts, and with what its provider gives a new vhost.
func (c *copier) after(parts topology) *cluster.Snapshot {
	for _, v := range slice.Filter(parts.vhosts, func(v cluster.Vhost) bool { return !c.arriving.HasVhost(v.Name) }) {
		for _, p := range managedPolicies(c.arriving.Snapshot) {
			p.Vhost = v.Name
			parts.policies = append(slices.Clip(parts.policies), p)
		}
	}
	return parts.addedTo(c.arriving.Snapshot)
}

// managedPolicies are the locked operator policies that every vhost has. The broker does not tell its defaults, so
// this is a guess, which the verification of the copy tests before anything is moved.
func managedPolicies(s *cluster.Snapshot) []cluster.Policy {
	return slice.Filter(s.Policies, func(p cluster.Policy) bool {
		lacksIt := func(v cluster.Vhost) bool {
			return !p.Same(s.FindPolicy(cluster.PolicyID{Vhost: v.Name, Name: p.Name, Operator: true}))
		}
		return s.Overview.OperatorPoliciesLocked && p.Operator && len(s.Vhosts) > 0 && p.Vhost == s.Vhosts[0].Name &&
			!slices.ContainsFunc(s.Vhosts, lacksIt)
	})
}

// checkUncopied names the operator policies that the other side will have nothing like.
func (c *copier) checkUncopied(next *cluster.Snapshot) {
	var left []plan.Object
	for _, p := range c.uncopied {
		if next.FindPolicy(p.ID()) == nil {
			left = append(left, describeAs(p, p.Definition.Words()))
		}
	}
	c.flag(plan.Warn, "operator-policies-locked",
		"Operator policies are not copied, since only the provider of "+c.arriving.Context+" may set them",
		"put what queues need of them into policies, or ask the provider", left)
}
