package migrate

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// unboundQueue is one whose bindings have been switched away. Earlier journals have it as a step of its own.
type unboundQueue struct {
	Guard guard             `json:"leg"`
	Queue cluster.QueueID   `json:"queue"`
	Type  cluster.QueueType `json:"type"`
}

func (q unboundQueue) deletion() steps.Deletion {
	return steps.Deletion{QueueID: q.Queue, Type: q.Type, Unbound: true, Guard: record.NewGuard(q.Guard)}
}

func (q unboundQueue) step() plan.Step {
	return plan.NewStep(plan.Main, "Delete the empty "+string(q.Type)+" queue "+q.Queue.Name, q.deletion())
}

// idleLimit outlasts a ghost that warren's own counting may leave.
const idleLimit = cluster.GhostAge + cluster.StatisticsLag

// confirmIdle is the fresh look before anything is deleted.
type confirmIdle struct {
	Migration Migration `json:"migration"`
}

func (confirmIdle) Kind() string { return "confirm-side-idle" }

func (s confirmIdle) Run(ctx context.Context, env *run.Env) error {
	if err := s.Migration.guard().Run(ctx, env); err != nil {
		return err
	}
	var status Status
	err := env.Until(ctx, idleLimit, "it to be idle", func(ctx context.Context) (_ bool, err error) {
		status, err = activeMigration{s.Migration, env}.read(ctx, false)
		return status.Idle(), err
	})
	if errors.Is(err, run.ErrTimedOut) && len(status.WaitsFor) > 0 {
		return run.Refuse("it is in use again; waiting for %s", strings.Join(status.WaitsFor, "; "))
	}
	return err
}

// removeVhost deletes a vhost, unless it has a connection or any of its queues a message.
type removeVhost struct {
	Name string `json:"name"`
}

func (removeVhost) Kind() string { return "delete-empty-vhost" }

func (s removeVhost) Done(ctx context.Context, env *run.Env) (bool, error) {
	_, err := env.Broker.Vhost(ctx, s.Name)
	return broker.Gone(err)
}

func (s removeVhost) Do(ctx context.Context, env *run.Env) error {
	queues, err := env.Broker.Queues(ctx, s.Name)
	if err != nil {
		return err
	}
	ids := slice.Map(queues, func(q cluster.Queue) cluster.QueueID { return q.QueueID })
	if err := steps.RefuseUnlessEmpty(ctx, env, ids...); err != nil {
		return err
	}
	// The connection that counted is listed for a moment longer.
	err = env.Until(ctx, idleLimit, "the last connection to close", func(ctx context.Context) (bool, error) {
		open, err := env.Broker.OpenConnections(ctx)
		return !slices.ContainsFunc(open, func(c cluster.Connection) bool { return c.Vhost == s.Name }), err
	})
	if err != nil {
		return run.Refuse("vhost %s may be in use: %w", s.Name, err)
	}
	return env.Broker.DeleteVhost(ctx, s.Name)
}
