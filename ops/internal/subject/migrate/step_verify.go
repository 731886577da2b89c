package migrate

import (
	"context"
	"fmt"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// verifyCopy reads a new vhost back, and compares it queue by queue with what was planned.
type verifyCopy struct {
	Vhost    string            `json:"vhost"`
	Queues   []plannedQueue    `json:"queues"`
	Bindings []cluster.Binding `json:"bindings"`
}

type plannedQueue struct {
	Name     string            `json:"name"`
	Type     cluster.QueueType `json:"type"`
	Settings cluster.Settings  `json:"settings"`
}

func (verifyCopy) Kind() string { return "verify-copy" }

func verification(role plan.Role, vhost string, wanted topology, next *cluster.Snapshot) []plan.Step {
	verify := verifyCopy{Vhost: vhost}
	verify.Bindings = slice.Filter(wanted.bindings, func(b cluster.Binding) bool { return b.Vhost == vhost })
	own := slice.Filter(next.Policies, func(p cluster.Policy) bool { return p.Vhost == vhost })
	policies := cluster.CompilePolicies(own, next.Overview.Version)
	for _, q := range slice.Filter(wanted.queues, func(q cluster.Queue) bool { return q.Vhost == vhost }) {
		there, _ := next.Queue(q.QueueID)
		verify.Queues = append(verify.Queues, plannedQueue{q.Name, q.Type, policies.Settings(there)})
	}
	if verify.Queues == nil {
		return nil
	}
	summary := "Verify the type, settings, bindings and members of " + text.Count(len(verify.Queues), "queue")
	return []plan.Step{plan.NewStep(role, summary, verify)}
}

func (s verifyCopy) Run(ctx context.Context, env *run.Env) error {
	parts := []cluster.Part{
		cluster.PartOverview, cluster.PartNodes, cluster.PartQueues, cluster.PartPolicies, cluster.PartBindings,
	}
	var faults, small []string
	err := env.Until(ctx, 30*time.Second, "vhost "+s.Vhost+" to be as planned", func(ctx context.Context) (bool, error) {
		now, err := steps.Observe(ctx, env.Conn, s.Vhost, parts...)
		if err != nil {
			return false, err
		}
		faults, small = s.compare(now)
		return faults == nil, nil
	})
	if faults != nil && ctx.Err() == nil {
		return fmt.Errorf("vhost %s is not as planned, so nothing was moved into it: %s", s.Vhost, text.List(faults, 5))
	}
	if small != nil {
		env.Warn("In vhost %s, %s %s fewer than three members; `warren grow` adds more",
			s.Vhost, text.List(small, 5), text.Agree(len(small), "has", "have"))
	}
	env.Count("verified", int64(len(s.Queues)))
	return err
}

func (s verifyCopy) compare(now *cluster.Snapshot) (faults, small []string) {
	policies, bindings := now.CompilePolicies(), steps.NewBindingSet(now.Bindings)
	for _, planned := range s.Queues {
		q, exists := now.Queue(cluster.QueueID{Vhost: s.Vhost, Name: planned.Name})
		switch {
		case !exists:
			faults = append(faults, planned.Name+" is missing")
			continue
		case q.Type != planned.Type:
			faults = append(faults, fmt.Sprintf("%s is a %s queue", q.Name, q.Type))
		case !now.Health(q).Available():
			faults = append(faults, q.Name+" is not available")
		case q.Type == cluster.Quorum && len(q.Members) < min(3, len(now.Nodes)):
			small = append(small, q.Name)
		}
		for _, difference := range planned.Settings.Differences(policies.Settings(q)) {
			faults = append(faults, q.Name+": "+difference)
		}
	}
	for _, b := range s.Bindings {
		if !bindings.Has(b) {
			faults = append(faults, fmt.Sprintf("%s is not bound to %s with key %q", b.Destination, b.Source, b.RoutingKey))
		}
	}
	return faults, small
}
