package kube

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// Right is one that warren uses, and what is lost without it.
type Right struct {
	Name  cluster.KubeRight
	Costs string
}

func (r Right) clusterWide() bool { return strings.HasSuffix(string(r.Name), " nodes") }

// Role words where the right is given.
func (r Right) Role(namespace string) string {
	if r.clusterWide() {
		return "a ClusterRole of yours"
	}
	return "your Role in namespace " + namespace
}

// Rights are all that warren uses.
var Rights = []Right{
	{cluster.MayListSets, "everything"},
	{cluster.MayListPods, "everything"},
	{cluster.MayGetPods, "everything"},
	{cluster.MayForward, "everything"},
	{cluster.MayGetSecrets, "the cluster's own login and CA"},
	{cluster.MayExec, "the node command: drain, revive, exact rebalancing, restarting pods, and looking at messages"},
	{cluster.MayReadLogs, "logs"},
	{cluster.MayGetHosts, "zones: the risk one-zone, ok-to-stop for a zone, and placing members across zones"},
	{cluster.MayListBudgets, "disruption budgets in a plan; Kubernetes still holds to them"},
	{cluster.MayEvict, "restart-pod, rolling-restart and kubernetes-nodes"},
	{cluster.MayLabel, "scale-down, and restarting the pod of a drained node, under the Cluster Operator"},
	{cluster.MayCordon, "kubernetes-nodes"},
	{cluster.MayScale, "scale-down"},
	{cluster.MayScaleOwner, "scale-down"},
}

// denied lists the rights that the user lacks. An answer serves for as long as a sighting does.
func (c *Cluster) denied(ctx context.Context, s *sighting) ([]cluster.KubeRight, error) {
	c.mu.Lock()
	lacking, recent := c.lacking, time.Since(c.reviewedAt) < rereadAfter
	c.mu.Unlock()
	if recent {
		return lacking, nil
	}
	lacking, err := c.review(ctx, s)
	if err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.lacking, c.reviewedAt = lacking, time.Now()
	}
	return lacking, err
}

// review asks about all the rights at once. A role can be limited to objects by name, so they are named.
func (c *Cluster) review(ctx context.Context, s *sighting) (denied []cluster.KubeRight, err error) {
	var asked []cluster.KubeRight
	var reviews []any
	for _, right := range Rights {
		if s.set.owner() == "" && (right.Name == cluster.MayScaleOwner || right.Name == cluster.MayLabel) {
			continue
		}
		verb, resource, _ := strings.Cut(string(right.Name), " ")
		resource, subresource, _ := strings.Cut(resource, "/")
		resource, group, _ := strings.Cut(resource, ".")
		about := map[string]string{"verb": verb, "group": group, "resource": resource, "subresource": subresource}
		if !right.clusterWide() {
			about["namespace"] = c.Namespace
		}
		if verb != "list" {
			about["name"] = s.example(resource)
		}
		asked, reviews = append(asked, right.Name), append(reviews, map[string]any{
			"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview",
			"spec": map[string]any{"resourceAttributes": about},
		})
	}
	out, err := c.run(ctx, map[string]any{"apiVersion": "v1", "kind": "List", "items": reviews},
		"create", "--filename=-", "--validate=false", "--output=json")
	if err != nil {
		return nil, err
	}
	answers := json.NewDecoder(bytes.NewReader(out))
	for _, right := range asked {
		var review struct{ Status struct{ Allowed bool } }
		if err := answers.Decode(&review); err != nil {
			return nil, text.Fail(nil, "kubectl did not say whether you may %s (%v)", right, err)
		} else if !review.Status.Allowed {
			denied = append(denied, right)
		}
	}
	return denied, nil
}

// example names one of the cluster's objects of a kind, or is "" for any.
func (s *sighting) example(resource string) string {
	switch resource {
	case "pods":
		return append(s.set.podNames(), "")[0]
	case "statefulsets":
		return s.set.Metadata.Name
	case "rabbitmqclusters":
		return s.set.owner()
	case "secrets":
		for _, e := range s.broker.Env {
			if e.Name == "RABBITMQ_PASSWORD" || e.Name == "RABBITMQ_DEFAULT_PASS" {
				return e.ValueFrom.SecretKeyRef.Name
			} else if e.Name == "RABBITMQ_PASSWORD_FILE" {
				secret, _ := s.mounted(e.Value)
				return secret
			}
		}
		return s.operatorSecret()
	}
	return ""
}

// Denied lists the rights that the user lacks.
func (c *Cluster) Denied(ctx context.Context) ([]cluster.KubeRight, error) {
	s, err := c.known(ctx)
	if err != nil {
		return nil, err
	}
	return c.denied(ctx, s)
}

// MayExec is false once the user is known to lack that right.
func (c *Cluster) MayExec() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return !slices.Contains(c.lacking, cluster.MayExec)
}
