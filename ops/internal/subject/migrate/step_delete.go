package migrate

import (
	"context"
	"errors"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
)

// removeQueue is steps.DeleteQueue for a queue whose bindings have been switched away. It refuses if
// one has come back, by a client or by a colleague's rollback, since the binding would go with the queue.
type removeQueue struct {
	Leg   leg               `json:"leg"`
	Queue cluster.QueueID   `json:"queue"`
	Type  cluster.QueueType `json:"type"`
}

func (removeQueue) Kind() string { return "delete-unbound-queue" }

func (m Migration) removeQueue(q cluster.Queue) plan.Step {
	return plan.NewStep(plan.Main, "Delete the empty "+string(q.Type)+" queue "+q.Name, removeQueue{m.leg(), q.QueueID, q.Type})
}

func (s removeQueue) deletion() run.Change {
	args, _ := run.Decode(steps.DeleteQueue(plan.Main, cluster.Queue{QueueID: s.Queue, Type: s.Type})) // it was encoded just now
	change, _ := args.(run.Change)
	return change
}

func (s removeQueue) Done(ctx context.Context, env *run.Env) (bool, error) {
	return s.deletion().Done(ctx, env)
}

func (s removeQueue) Do(ctx context.Context, env *run.Env) error {
	if err := s.Leg.check(ctx, env); err != nil {
		return err
	}
	bindings, err := env.Broker.QueueBindings(ctx, s.Queue)
	if err != nil {
		return err
	}
	if len(bindings) > 0 {
		return run.Refuse("%s has been bound to %s again; stop the client that does so, and run this again", s.Queue, bindings[0].Source)
	}
	return s.deletion().Do(ctx, env)
}

// idleLimit outlasts a ghost that warren's own counting may leave.
const idleLimit = cluster.GhostAge + cluster.StatisticsLag

// confirmIdle is the fresh look before anything is deleted.
type confirmIdle struct {
	Migration Migration `json:"migration"`
}

func (confirmIdle) Kind() string { return "confirm-side-idle" }

func (s confirmIdle) Run(ctx context.Context, env *run.Env) error {
	if err := s.Migration.leg().check(ctx, env); err != nil {
		return err
	}
	var status Status
	err := env.Until(ctx, idleLimit, "it to be idle", func(ctx context.Context) (_ bool, err error) {
		status, err = s.Migration.read(ctx, env, false)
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
	var ids []cluster.QueueID
	for _, q := range queues {
		ids = append(ids, q.QueueID)
	}
	if err := steps.RefuseUnlessEmpty(ctx, env, ids...); err != nil {
		return err
	}
	// The connection that counted is listed for a moment longer.
	err = env.Until(ctx, idleLimit, "the last connection to close", func(ctx context.Context) (bool, error) {
		open, err := env.Broker.OpenConnections(ctx)
		return filter(open, func(c cluster.Connection) bool { return c.Vhost == s.Name }) == nil, err
	})
	if err != nil {
		return run.Refuse("vhost %s may be in use: %w", s.Name, err)
	}
	return env.Broker.DeleteVhost(ctx, s.Name)
}
