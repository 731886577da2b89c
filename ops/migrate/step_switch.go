package migrate

import (
	"context"
	"errors"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/broker"
	"github.com/warren/warren/ops/internal/run"
	"github.com/warren/warren/ops/internal/steps"
	"github.com/warren/warren/ops/plan"
)

// switchBindings is steps.Switch within a migration.
type switchBindings struct {
	Leg leg `json:"leg"`
	steps.Switch
	// OnlyIf skips the step unless From is of this type.
	OnlyIf cluster.QueueType `json:"only_if,omitempty"`
}

func (switchBindings) Kind() string { return "switch-bindings" }

func (m Migration) switchBindings(from, to string, only cluster.QueueType) plan.Step {
	s := switchBindings{m.leg(), steps.Switch{Vhost: m.From.Vhost, From: from, To: to}, only}
	return plan.NewStep(plan.Main, s.Summary(), s)
}

func (s switchBindings) Run(ctx context.Context, env *run.Env) error {
	if err := s.Leg.check(ctx, env); err != nil {
		return err
	}
	if is, err := isOfType(ctx, env, cluster.QueueID{Vhost: s.Vhost, Name: s.From}, s.OnlyIf); !is {
		return err
	}
	return s.Switch.Run(ctx, env)
}

// isOfType reports whether the queue exists and, if a type is given, has it.
func isOfType(ctx context.Context, env *run.Env, id cluster.QueueID, only cluster.QueueType) (bool, error) {
	q, err := env.Broker.Queue(ctx, id)
	if errors.Is(err, broker.ErrNotFound) {
		return false, nil
	}
	return err == nil && (only == "" || q.Type == only), err
}
