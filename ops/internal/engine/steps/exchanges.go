package steps

import (
	"context"
	"fmt"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

// DeclareExchange declares an exchange, and refuses one of that name with another type.
func DeclareExchange(role plan.Role, e cluster.Exchange) plan.Step {
	e.PublishIn, e.PublishOut = cluster.Counter{}, cluster.Counter{}
	return plan.NewStep(role, "Declare "+e.Type+" exchange "+e.Name, declareExchange{e}).
		UndoneBy(plan.NewStep(role, "Delete exchange "+e.Name, deleteExchange{e.Vhost, e.Name}))
}

// DeleteExchange removes an exchange. Unbind first, so that a rollback restores its bindings too.
func DeleteExchange(role plan.Role, e cluster.Exchange) plan.Step {
	return opposite(DeclareExchange(role, e))
}

type declareExchange struct{ cluster.Exchange }

func (declareExchange) Kind() string { return "declare-exchange" }

func (s declareExchange) Done(ctx context.Context, env *run.Env) (bool, error) {
	exchange, err := env.Broker.Exchange(ctx, s.Vhost, s.Name)
	if err == nil && exchange.Type != s.Type {
		return false, run.Refuse("exchange %s exists as %s, not %s", s.Name, exchange.Type, s.Type)
	}
	return broker.Found(err)
}

func (s declareExchange) Do(ctx context.Context, env *run.Env) error {
	return env.Broker.DeclareExchange(ctx, s.Exchange)
}

type deleteExchange struct {
	Vhost string `json:"vhost"`
	Name  string `json:"name"`
}

func (deleteExchange) Kind() string { return "delete-exchange" }

func (s deleteExchange) Done(ctx context.Context, env *run.Env) (bool, error) {
	_, err := env.Broker.Exchange(ctx, s.Vhost, s.Name)
	return broker.Gone(err)
}

func (s deleteExchange) Do(ctx context.Context, env *run.Env) error {
	return env.Broker.DeleteExchange(ctx, s.Vhost, s.Name)
}

// Finish lets applications declare the exchange again.
func (s deleteExchange) Finish(ctx context.Context, env *run.Env) error {
	return env.Broker.EndExchangeDeletion(ctx, s.Vhost, s.Name)
}

func Bind(role plan.Role, b cluster.Binding) plan.Step {
	source := fmt.Sprintf("%s with key %q", b.Source, b.RoutingKey)
	return plan.NewStep(role, "Bind "+b.Destination+" to "+source, bind{b}).
		UndoneBy(plan.NewStep(role, "Unbind "+b.Destination+" from "+source, unbind{b}))
}

func Unbind(role plan.Role, b cluster.Binding) plan.Step { return opposite(Bind(role, b)) }

type bind struct{ cluster.Binding }

func (bind) Kind() string { return "bind" }

func (s bind) Done(ctx context.Context, env *run.Env) (bool, error) {
	_, err := env.Broker.Binding(ctx, s.Binding)
	return broker.Found(err)
}

func (s bind) Do(ctx context.Context, env *run.Env) error {
	if s.DestinationType == cluster.ToQueue {
		if err := RefuseUnstarted(ctx, env, cluster.QueueID{Vhost: s.Vhost, Name: s.Destination}); err != nil {
			return err
		}
	}
	return env.Bind(ctx, s.Binding)
}

type unbind struct{ cluster.Binding }

func (unbind) Kind() string { return "unbind" }

func (s unbind) Done(ctx context.Context, env *run.Env) (bool, error) {
	_, err := env.Broker.Binding(ctx, s.Binding)
	return broker.Gone(err)
}

func (s unbind) Do(ctx context.Context, env *run.Env) error { return env.Broker.Unbind(ctx, s.Binding) }
