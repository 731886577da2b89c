package migrate

import (
	"context"
	"fmt"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
)

// switchBindings is steps.Switch within a migration.
type switchBindings struct {
	Guard guard `json:"leg"`
	steps.Switch
	// OnlyIf skips the step unless From is of this type.
	OnlyIf cluster.QueueType `json:"only_if,omitempty"`
}

func (switchBindings) Kind() string { return "switch-bindings" }

func (s switchBindings) Run(ctx context.Context, env *run.Env) error {
	if err := s.Guard.Run(ctx, env); err != nil {
		return err
	}
	if is, err := isOfType(ctx, env, cluster.QueueID{Vhost: s.Vhost, Name: s.From}, s.OnlyIf); !is {
		return err
	}
	return s.Switch.Run(ctx, env)
}

// switchWhenRead gives a single queue's bindings to the other side, unless they are to stay with their only readers.
type switchWhenRead struct {
	Migration Migration `json:"migration"`
}

func (switchWhenRead) Kind() string { return "switch-bindings-when-read" }

func (s switchWhenRead) step() plan.Step {
	from, to := s.Migration.direction()
	summary := fmt.Sprintf("Switch the bindings of %s to %s, with no gap and no overlap, unless only %s is read",
		from.Queue, to.Queue, from.Queue)
	return plan.NewStep(plan.Main, summary, s)
}

func (s switchWhenRead) Run(ctx context.Context, env *run.Env) error {
	m := s.Migration
	from, to := m.direction()
	status, err := activeMigration{m, env}.read(ctx, true)
	if err != nil {
		return err
	}
	leaving, arriving := status.Ends(status.firstPair())
	if leaving.stays && status.bound > 0 {
		env.Note("The bindings of %s stay with its readers until %s has one", from.name, to.name)
		return nil
	}
	if arriving.expires && status.bound > 0 {
		if err := renew(ctx, env.Conn, arriving.QueueID); err != nil {
			return err
		}
	}
	bindings := steps.Switch{Vhost: from.Vhost, From: from.Queue, To: to.Queue}
	return switchBindings{Guard: m.guard(), Switch: bindings}.Run(ctx, env)
}
