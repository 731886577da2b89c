package steps

import (
	"context"
	"maps"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

// DeclareQueue declares a queue from q's id, type, durability and arguments, and
// refuses one of that name with another type. It is undone only while the queue is empty.
func DeclareQueue(role plan.Role, q cluster.Queue) plan.Step {
	declaration := declareQueue{q.QueueID, q.Type, q.Durable, q.AutoDelete, q.Arguments}
	return plan.NewStep(role, "Declare "+string(q.Type)+" queue "+q.Name, declaration).
		UndoneBy(plan.NewStep(role, "Delete the empty queue "+q.Name, Deletion{QueueID: q.QueueID, Type: q.Type}))
}

// DeleteQueue removes a queue, and refuses while it has a message or a consumer.
// Unbind it first: a quorum queue cannot be deleted on a condition, so a message
// that arrives after the last count would go with it.
func DeleteQueue(role plan.Role, q cluster.Queue) plan.Step { return opposite(DeclareQueue(role, q)) }

type declareQueue struct {
	cluster.QueueID
	Type       cluster.QueueType `json:"type"`
	Durable    bool              `json:"durable"`
	AutoDelete bool              `json:"auto_delete,omitzero"`
	Arguments  cluster.Table     `json:"arguments,omitempty"`
}

func (declareQueue) Kind() string { return "declare-queue" }

func (s declareQueue) Done(ctx context.Context, env *run.Env) (bool, error) {
	q, err := env.Broker.Queue(ctx, s.QueueID)
	if err == nil && q.Type != s.Type {
		return false, run.Refuse("%s exists as a %s queue, not a %s one", s.QueueID, q.Type, s.Type)
	}
	if err == nil && s.Type == cluster.Quorum && Unstarted(ctx, env.Conn, s.QueueID) {
		return false, nil
	}
	return broker.Found(err)
}

func (s declareQueue) Precheck(ctx context.Context, env *run.Env) (bool, error) {
	done, err := s.Done(ctx, env)
	if !done && err == nil && !env.MayBeHalfDone() {
		return false, RefuseUnstarted(ctx, env, s.QueueID)
	}
	return done, err
}

func (s declareQueue) Do(ctx context.Context, env *run.Env) error {
	if _, err := RemoveUnstarted(ctx, env, s.QueueID); err != nil {
		return err
	}
	arguments := cluster.Table{}
	maps.Copy(arguments, s.Arguments)
	// A classic queue that had no type argument gets none where that gives the same
	// queue, because 3.x refuses a client that redeclares it without one.
	vhost, err := env.Broker.Vhost(ctx, s.Vhost)
	if err != nil {
		return err
	}
	if s.Type != cluster.Classic || arguments.Has("x-queue-type") || vhost.DefaultQueueType != "" {
		arguments["x-queue-type"] = string(s.Type)
	}
	return env.Broker.DeclareQueue(ctx, s.QueueID, s.Durable, s.AutoDelete, arguments)
}
