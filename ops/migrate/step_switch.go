package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/broker"
	"github.com/warren/warren/ops/internal/run"
	"github.com/warren/warren/ops/plan"
)

// switchBindings gives every binding of one queue to another, so that each
// message reaches exactly one of them. Binding the one before unbinding the other
// would deliver to both meanwhile. So the bindings first go to a fanout exchange
// that leads to From, and whose alternate exchange leads to To. Unbinding From
// there turns all traffic at once, and the bindings then go on to To itself.
type switchBindings struct {
	Leg   leg    `json:"leg"`
	Vhost string `json:"vhost"`
	From  string `json:"from"`
	To    string `json:"to"`
	// OnlyIf skips the step unless From is of this type.
	OnlyIf cluster.QueueType `json:"only_if,omitempty"`
}

func (switchBindings) Kind() string { return "switch-bindings" }

func (s switchBindings) step() plan.Step {
	return plan.NewStep(plan.Main, fmt.Sprintf("Switch the bindings of %s to %s, with no gap and no overlap", s.From, s.To), s)
}

func (s switchBindings) Run(ctx context.Context, env *run.Env) error {
	if err := s.Leg.check(ctx, env); err != nil {
		return err
	}
	if is, err := isOfType(ctx, env, cluster.QueueID{Vhost: s.Vhost, Name: s.From}, s.OnlyIf); !is {
		return err
	}
	if _, err := env.Broker.Queue(ctx, cluster.QueueID{Vhost: s.Vhost, Name: s.To}); err != nil {
		return fmt.Errorf("cannot switch to queue %s: %w", s.To, err)
	}
	ctx = context.WithoutCancel(ctx) // it takes a moment, and is best not left half done
	opposite, own := newPoints(env, s.Vhost, s.To, s.From), newPoints(env, s.Vhost, s.From, s.To)
	if _, err := env.Broker.Exchange(ctx, s.Vhost, opposite.spare); err == nil {
		if err := opposite.throw(ctx); err != nil {
			return err
		}
	} else if !errors.Is(err, broker.ErrNotFound) {
		return err
	}
	return own.throw(ctx)
}

// isOfType reports whether the queue exists and, if a type is given, has it.
func isOfType(ctx context.Context, env *run.Env, id cluster.QueueID, only cluster.QueueType) (bool, error) {
	q, err := env.Broker.Queue(ctx, id)
	if errors.Is(err, broker.ErrNotFound) {
		return false, nil
	}
	return err == nil && (only == "" || q.Type == only), err
}

// points are the two exchanges of one switch. Every state that a crash can leave
// them in routes each message once, and throw goes on from any of them.
type points struct {
	env                          *run.Env
	vhost, from, to, main, spare string
}

func newPoints(env *run.Env, vhost, from, to string) points {
	name := "warren.switch." + digest(from, to)
	return points{env, vhost, from, to, name, name + ".alternate"}
}

func (p points) throw(ctx context.Context) error {
	const mostPasses = 4
	for range mostPasses {
		own, err := p.env.Broker.QueueBindings(ctx, cluster.QueueID{Vhost: p.vhost, Name: p.from})
		if err != nil {
			return err
		}
		held, err := p.held(ctx)
		if err != nil {
			return err
		}
		direct := filter(own, func(b cluster.Binding) bool { return b.Source != p.main })
		switch turned := len(held) > 0 && len(direct) == len(own); {
		case len(direct) == 0 && len(held) == 0:
			return p.remove(ctx)
		case turned:
		default:
			if err := p.gather(ctx, direct); err != nil {
				return err
			}
		}
		if err := p.turn(ctx); err != nil {
			return err
		}
	}
	return run.Mark(run.ErrWaiting, "a client keeps binding %s again; stop it, and run this again", p.from)
}

// held are the bindings that lead into the switch.
func (p points) held(ctx context.Context) (bindings []cluster.Binding, err error) {
	err = p.env.Broker.Get(ctx, broker.Path("exchanges", p.vhost, p.main, "bindings", "destination"), &bindings)
	if errors.Is(err, broker.ErrNotFound) {
		return nil, nil
	}
	return bindings, err
}

func (p points) gather(ctx context.Context, direct []cluster.Binding) error {
	spare := cluster.Exchange{Vhost: p.vhost, Name: p.spare, Type: "fanout", Durable: true, Internal: true}
	main := spare
	main.Name, main.Arguments = p.main, cluster.Table{"alternate-exchange": p.spare}
	for _, exchange := range []cluster.Exchange{spare, main} {
		if err := p.env.Broker.DeclareExchange(ctx, exchange); err != nil {
			return err
		}
	}
	if err := p.bind(ctx, p.outlet(p.spare, p.to), p.outlet(p.main, p.from)); err != nil {
		return err
	}
	return p.redirect(ctx, direct, cluster.ToExchange, p.main)
}

func (p points) turn(ctx context.Context) error {
	held, err := p.held(ctx)
	if err != nil {
		return err
	}
	if err := p.unbind(ctx, p.outlet(p.main, p.from)); err != nil {
		return err
	}
	return p.redirect(ctx, held, cluster.ToQueue, p.to)
}

// redirect overlaps two ways to the same queue, by which a message is still delivered once.
func (p points) redirect(ctx context.Context, bindings []cluster.Binding, kind, destination string) error {
	next := slices.Clone(bindings)
	for i := range next {
		next[i].DestinationType, next[i].Destination = kind, destination
	}
	if err := p.bind(ctx, next...); err != nil {
		return err
	}
	return p.unbind(ctx, bindings...)
}

func (p points) outlet(exchange, queue string) cluster.Binding {
	return cluster.Binding{Vhost: p.vhost, Source: exchange, Destination: queue, DestinationType: cluster.ToQueue}
}

func (p points) bind(ctx context.Context, bindings ...cluster.Binding) error {
	return p.change(ctx, bindings, p.env.Broker.Bind, true)
}

func (p points) unbind(ctx context.Context, bindings ...cluster.Binding) error {
	return p.change(ctx, bindings, p.env.Broker.Unbind, false)
}

// routingTime is left after each change for messages that were being routed as it was made.
const routingTime = 100 * time.Millisecond

func (p points) change(ctx context.Context, bindings []cluster.Binding, write func(context.Context, cluster.Binding) error, present bool) error {
	for _, b := range bindings {
		what := fmt.Sprintf("the binding from %s to %s with key %q", b.Source, b.Destination, b.RoutingKey)
		if err := write(ctx, b); err != nil && !errors.Is(err, broker.ErrOutcomeUnknown) {
			return fmt.Errorf("cannot change %s: %w", what, err)
		}
		err := p.env.Until(ctx, 30*time.Second, what+" to change", func(ctx context.Context) (bool, error) {
			_, err := p.env.Broker.Binding(ctx, b)
			if errors.Is(err, broker.ErrNotFound) {
				return !present, nil
			}
			return present, err
		})
		if err != nil {
			return err
		}
	}
	return run.Pause(ctx, routingTime)
}

func (p points) remove(ctx context.Context) error {
	if err := p.env.Broker.DeleteExchange(ctx, p.vhost, p.main); err != nil {
		return err
	}
	return p.env.Broker.DeleteExchange(ctx, p.vhost, p.spare)
}
