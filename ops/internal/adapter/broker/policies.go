package broker

import (
	"cmp"
	"context"
	"slices"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"

	"github.com/warren/warren/ops/cluster"
)

// Policies lists policies and operator policies.
func (c vhostsAPI) Policies(ctx context.Context) ([]cluster.Policy, error) {
	policies, err := list(ctx, c.api, "policies", same[cluster.Policy])
	if err != nil {
		return nil, err
	}
	operator, err := list(ctx, c.api, "operator-policies", same[cluster.Policy])
	for i := range operator {
		operator[i].Operator = true
	}
	policies = append(policies, operator...)
	slices.SortStableFunc(policies, func(a, b cluster.Policy) int {
		return cmp.Or(cmp.Compare(a.Vhost, b.Vhost), cmp.Compare(a.Name, b.Name))
	})
	return policies, err
}

// Policy reads one policy. An absent one is ErrNotFound, as for all single objects.
func (c vhostsAPI) Policy(ctx context.Context, vhost, name string, operator bool) (cluster.Policy, error) {
	policy, path := cluster.Policy{Operator: operator}, Path("policies", vhost, name)
	if operator {
		path = "operator-" + path
	}
	err := c.Get(ctx, path, &policy)
	return policy, err
}

func (c vhostsAPI) PutPolicy(ctx context.Context, p cluster.Policy) error {
	policy := rabbithole.Policy{
		Vhost: p.Vhost, Name: p.Name, Pattern: p.Pattern, ApplyTo: p.ApplyTo, Priority: p.Priority,
		Definition: rabbithole.PolicyDefinition(p.Definition),
	}
	if p.Operator {
		return written(c.library(ctx).PutOperatorPolicy(p.Vhost, p.Name, rabbithole.OperatorPolicy(policy)))
	}
	return written(c.library(ctx).PutPolicy(p.Vhost, p.Name, policy))
}

func (c vhostsAPI) DeletePolicy(ctx context.Context, vhost, name string, operator bool) error {
	if operator {
		return written(c.library(ctx).DeleteOperatorPolicy(vhost, name))
	}
	return written(c.library(ctx).DeletePolicy(vhost, name))
}
