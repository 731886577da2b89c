package kube

import (
	"context"
	"errors"
	"sync"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
)

// Pod reads one pod now. One that does not exist has no UID.
func (c *Cluster) Pod(ctx context.Context, name string) (cluster.Pod, error) {
	s, err := c.fresh(ctx)
	if err != nil {
		return cluster.Pod{}, err
	}
	p, _ := s.pod(name)
	return p, nil
}

// StatefulSet reads the set now, with its pods for Place.
func (c *Cluster) StatefulSet(ctx context.Context) (*cluster.StatefulSet, error) {
	s, err := c.fresh(ctx)
	if err != nil {
		return nil, err
	}
	set := &cluster.StatefulSet{
		Namespace: c.Namespace, Name: s.set.Metadata.Name, Owner: s.set.owner(), Pods: s.set.podNames(),
	}
	for _, claim := range s.set.Spec.VolumeClaimTemplates {
		set.Claims = append(set.Claims, claim.Metadata.Name)
	}
	var others sync.WaitGroup
	others.Go(func() {
		hosts, _ := c.Hosts(ctx, slice.Keys(s.zones)) // without the right, none is known to be
		set.Cordoned = slice.Filter(slice.Keys(hosts), func(name string) bool { return hosts[name].Cordoned })
	})
	others.Go(func() { set.Denied, _ = c.denied(ctx, s) }) // where that is unknown, each refusal says so
	set.Budgets, err = c.budgets(ctx, s.set.Spec.Template.Metadata.Labels)
	others.Wait()
	return set, err
}

// budgets are unknown without the right to list them. Kubernetes holds to them all the same.
func (c *Cluster) budgets(ctx context.Context, labels map[string]string) (budgets []cluster.Budget, err error) {
	var all list[struct {
		Metadata metadata
		Spec     struct{ Selector *selector }
		Status   struct{ ExpectedPods, CurrentHealthy, DesiredHealthy int }
	}]
	if err = c.get(ctx, &all, "poddisruptionbudgets.policy"); errors.Is(err, ErrForbidden) {
		return nil, nil
	}
	for _, b := range all.Items {
		if b.Spec.Selector != nil && b.Spec.Selector.matches(labels) {
			budgets = append(budgets, cluster.Budget{
				Name: b.Metadata.Name, Pods: b.Status.ExpectedPods, Healthy: b.Status.CurrentHealthy,
				Needed: b.Status.DesiredHealthy,
			})
		}
	}
	return budgets, err
}
