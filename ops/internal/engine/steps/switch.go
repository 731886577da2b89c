package steps

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
)

// Switch gives every binding of one queue to another, so that each
// message reaches exactly one of them. Binding the one before unbinding the other
// would deliver to both meanwhile. So the bindings first go to a fanout exchange
// that leads to From, and whose alternate exchange leads to To. Unbinding From
// there turns all traffic at once, and the bindings then go on to To itself.
// To also gets From's place on each consistent-hash ring; see CheckRingSwitch.
type Switch struct {
	Vhost string `json:"vhost"`
	From  string `json:"from"`
	To    string `json:"to"`
}

// Kind names the step in journals.
func (Switch) Kind() string { return "switch-queue-bindings" }

// Summary says what the switch does.
func (s Switch) Summary() string {
	return fmt.Sprintf("Switch the bindings of %s to %s, with no gap and no overlap", s.From, s.To)
}

// Step makes the step, which the opposite switch undoes.
func (s Switch) Step(role plan.Role) plan.Step {
	back := Switch{s.Vhost, s.To, s.From}
	return plan.NewStep(role, s.Summary(), s).UndoneBy(plan.NewStep(role, back.Summary(), back))
}

// Run also finishes a switch between the two queues that was cut short, in either direction.
func (s Switch) Run(ctx context.Context, env *run.Env) error {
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

// SwitchPrefix starts the names of a switch's exchanges.
const SwitchPrefix = "warren.switch."

// ringsArgument keeps the rings as they are to be on the switch's own exchange, for whoever finishes it.
const ringsArgument = "warren-rings-v1"

// points are the two exchanges of one switch. Every state that a crash can leave
// them in routes each message once, and throw goes on from any of them.
type points struct {
	env                          *run.Env
	vhost, from, to, main, spare string
}

func newPoints(env *run.Env, vhost, from, to string) points {
	sum := sha256.Sum256([]byte(from + "\x00" + to))
	name := fmt.Sprintf("%s%x", SwitchPrefix, sum[:8])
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
		direct := slices.DeleteFunc(slices.Clone(own), func(b cluster.Binding) bool { return b.Source == p.main })
		switch turned := len(held) > 0 && len(direct) == len(own); {
		case len(direct) == 0 && len(held) == 0:
			return p.finish(ctx)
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
	_, err := p.env.Broker.Exchange(ctx, p.vhost, p.main)
	if errors.Is(err, broker.ErrNotFound) {
		err = p.declare(ctx, direct)
	}
	if err != nil {
		return err
	}
	if err := p.change(ctx, true, p.outlet(p.spare, p.to), p.outlet(p.main, p.from)); err != nil {
		return err
	}
	return p.redirect(ctx, direct, cluster.ToExchange, p.main)
}

func (p points) declare(ctx context.Context, direct []cluster.Binding) error {
	spare := cluster.Exchange{Vhost: p.vhost, Name: p.spare, Type: "fanout", Durable: true, Internal: true}
	main := spare
	main.Name, main.Arguments = p.main, cluster.Table{"alternate-exchange": p.spare}
	rings, err := ringsOf(ctx, p.env, direct)
	if err != nil {
		return err
	}
	for i := range rings {
		rings[i] = p.succeed(rings[i])
	}
	if rings != nil {
		encoded, _ := json.Marshal(rings) // plain data
		main.Arguments[ringsArgument] = string(encoded)
	}
	if err := p.env.Broker.DeclareExchange(ctx, spare); err != nil {
		return err
	}
	return p.env.Broker.DeclareExchange(ctx, main)
}

// succeed gives the new queue the old one's place, even if its client has taken another for it.
func (p points) succeed(r ring) ring {
	r = slices.DeleteFunc(r, func(b cluster.Binding) bool { return sameDestination(b, p.outlet("", p.to)) })
	for i := range r {
		if sameDestination(r[i], p.outlet("", p.from)) {
			r[i].Destination = p.to
		}
	}
	return r
}

func (p points) turn(ctx context.Context) error {
	held, err := p.held(ctx)
	if err != nil {
		return err
	}
	if err := p.change(ctx, false, p.outlet(p.main, p.from)); err != nil {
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
	if err := p.change(ctx, true, next...); err != nil {
		return err
	}
	return p.change(ctx, false, bindings...)
}

func (p points) outlet(exchange, queue string) cluster.Binding {
	return cluster.Binding{Vhost: p.vhost, Source: exchange, Destination: queue, DestinationType: cluster.ToQueue}
}

// routingTime is left after each change for messages that were being routed as it was made.
const routingTime = 100 * time.Millisecond

func (p points) change(ctx context.Context, present bool, bindings ...cluster.Binding) error {
	if err := setBindings(ctx, p.env, present, bindings...); err != nil {
		return err
	}
	return run.Pause(ctx, routingTime)
}

// setBindings adds or removes bindings in their order, and reads each back with the broker's hash of its arguments.
func setBindings(ctx context.Context, env *run.Env, present bool, bindings ...cluster.Binding) error {
	write := env.Broker.Unbind
	if present {
		write = env.Bind
	}
	for _, b := range bindings {
		what := fmt.Sprintf("the binding from %s to %s with key %q", b.Source, b.Destination, b.RoutingKey)
		if err := write(ctx, b); err != nil && !errors.Is(err, broker.ErrOutcomeUnknown) {
			return fmt.Errorf("cannot change %s: %w", what, err)
		}
		err := env.Until(ctx, 30*time.Second, what+" to change", func(ctx context.Context) (bool, error) {
			_, err := env.Broker.Binding(ctx, b)
			if errors.Is(err, broker.ErrNotFound) {
				return !present, nil
			}
			return present, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// finish puts the rings in order, and removes the switch.
func (p points) finish(ctx context.Context) error {
	main, err := p.env.Broker.Exchange(ctx, p.vhost, p.main)
	if _, err := broker.Found(err); err != nil {
		return err
	}
	var rings []ring
	if encoded := main.Arguments.Text(ringsArgument); encoded != "" {
		if err := json.Unmarshal([]byte(encoded), &rings); err != nil || slices.ContainsFunc(rings, func(r ring) bool { return len(r) == 0 }) {
			return run.Refuse("the rings that exchange %s keeps cannot be read; bind their queues again, and delete it", p.main)
		}
	}
	for _, r := range rings {
		if err := r.build(ctx, p.env); err != nil {
			return err
		}
	}
	if err := p.env.Broker.DeleteExchange(ctx, p.vhost, p.main); err != nil {
		return err
	}
	return p.env.Broker.DeleteExchange(ctx, p.vhost, p.spare)
}
