package steps

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/adapter/broker"
	"github.com/warren/warren/ops/internal/engine/run"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// ring is the bindings of a consistent-hash exchange in the order that gives each key its queue. A new
// destination goes to the end, with the weight of its first binding. The management API shows no order.
type ring []cluster.Binding

// ringQuery lists each destination's kind, the checksum of its name, and its weight. Names could be redacted.
const ringQuery = `fun(Vhost, Exchange) ->
	{ok, Ring} = rabbit_exchange_type_consistent_hash:ring_state(Vhost, Exchange),
	[Buckets] = [F || F <- tuple_to_list(Ring), is_map(F)],
	Seats = lists:foldr(fun({_, D}, [{D, N} | Rest]) -> [{D, N + 1} | Rest]; ({_, D}, Rest) -> [{D, 1} | Rest] end,
		[], lists:sort(maps:to_list(Buckets))),
	[#{kind => Kind, checksum => erlang:crc32(Name), weight => N} || {{resource, _, Kind, Name}, N} <- Seats]
end`

func bindingsFrom(ctx context.Context, conn *run.Conn, vhost, exchange string) (bindings []cluster.Binding, err error) {
	err = conn.Broker.Get(ctx, broker.Path("exchanges", vhost, exchange, "bindings", "source"), &bindings)
	return bindings, err
}

func readRing(ctx context.Context, conn *run.Conn, vhost, exchange string) (r ring, err error) {
	bindings, err := bindingsFrom(ctx, conn, vhost, exchange)
	if err != nil {
		return nil, err
	}
	overview, err := conn.Broker.Overview(ctx)
	if err != nil {
		return nil, err
	}
	var seats []struct {
		Kind     string
		Checksum uint32
		Weight   int
	}
	err = conn.Tools.Eval(ctx, run.ToolLimit, overview.Node, &seats, ringQuery,
		text.ErlangBinary(vhost), text.ErlangBinary(exchange))
	if err != nil {
		return nil, fmt.Errorf("cannot read the ring of exchange %s: %w", exchange, err)
	}
	for _, seat := range seats {
		own := slice.Filter(bindings, func(b cluster.Binding) bool {
			return b.DestinationType == seat.Kind && crc32.ChecksumIEEE([]byte(b.Destination)) == seat.Checksum
		})
		first := slices.IndexFunc(own, func(b cluster.Binding) bool {
			weight, _ := strconv.Atoi(b.RoutingKey)
			return weight == seat.Weight
		})
		if first < 0 {
			r = nil
			break
		}
		own[0], own[first] = own[first], own[0]
		r = append(r, own...)
	}
	if len(r) != len(bindings) {
		return nil, run.Refuse("the ring of exchange %s does not agree with its bindings, so warren cannot build it again; "+
			"bind each of its queues anew", exchange)
	}
	return r, nil
}

// seats are the ring's bindings by destination.
func (r ring) seats() (seats []ring) {
	for i, b := range r {
		if i == 0 || !sameDestination(b, r[i-1]) {
			seats = append(seats, nil)
		}
		seats[len(seats)-1] = append(seats[len(seats)-1], b)
	}
	return seats
}

// agreeing counts the first seats that two rings have alike.
func (r ring) agreeing(other ring) (n int) {
	mine, theirs := r.seats(), other.seats()
	for n < min(len(mine), len(theirs)) && sameDestination(mine[n][0], theirs[n][0]) &&
		mine[n][0].RoutingKey == theirs[n][0].RoutingKey {
		n++
	}
	return n
}

// build makes the exchange's ring this one, from whatever an interrupted attempt left. Other destinations end up first.
func (r ring) build(ctx context.Context, env *run.Env) error {
	vhost, exchange := r[0].Vhost, r[0].Source
	before, err := bindingsFrom(ctx, env.Conn, vhost, exchange)
	if err != nil {
		return err
	}
	if err := setBindings(ctx, env, true, r...); err != nil || len(before) == 0 || !shared(r) {
		return err
	}
	settled := 0
	if env.Tools.Available() {
		if settled, err = r.inPlace(ctx, env); err != nil {
			return err
		}
	}
	moved := r.seats()[settled:]
	for _, seat := range moved {
		if err := cmp.Or(setBindings(ctx, env, false, seat...), setBindings(ctx, env, true, seat...)); err != nil {
			return err
		}
	}
	if len(moved) == 0 || !env.Tools.Available() {
		return nil
	}
	if settled, err = r.inPlace(ctx, env); err == nil && settled < len(r.seats()) {
		env.Warn("Exchange %s has a destination that its ring did not have, so some keys have changed queue", exchange)
	}
	return err
}

func (r ring) inPlace(ctx context.Context, env *run.Env) (int, error) {
	now, err := readRing(ctx, env.Conn, r[0].Vhost, r[0].Source)
	return r.agreeing(now), err
}

// CopyRing adds the bindings, all from one consistent-hash exchange, in the order that the exchange of that name has in
// the source's vhost. With whole they are the whole ring, and those that are there already are put in that order too.
func CopyRing(role, source plan.Role, sourceVhost string, bindings []cluster.Binding, whole bool) plan.Step {
	return plan.NewStep(role, "Bind the queues of "+bindings[0].Source+" in the order of its ring",
		copyRing{source, sourceVhost, bindings, whole})
}

type copyRing struct {
	Source      plan.Role         `json:"source"`
	SourceVhost string            `json:"source_vhost"`
	Bindings    []cluster.Binding `json:"bindings"`
	Whole       bool              `json:"whole,omitzero"`
}

func (copyRing) Kind() string { return "copy-ring" }

func (s copyRing) Run(ctx context.Context, env *run.Env) error {
	original, err := readRing(ctx, env.Cluster(s.Source), s.SourceVhost, s.Bindings[0].Source)
	if err != nil {
		return err
	}
	var r ring
	for _, b := range original {
		if b.Vhost = s.Bindings[0].Vhost; slices.ContainsFunc(s.Bindings, b.Identical) {
			r = append(r, b)
		}
	}
	if len(r) != len(s.Bindings) {
		return run.Refuse("the bindings of exchange %s have changed since the plan was made; plan again",
			s.Bindings[0].Source)
	}
	if !s.Whole {
		return setBindings(ctx, env, true, r...)
	}
	return r.build(context.WithoutCancel(ctx), env)
}

// readRings sees, before anything changes, that a switch of the queue's bindings will be able to read its
// rings, and that they are idle.
type readRings struct{ cluster.QueueID }

func (readRings) Kind() string { return "read-rings" }

func (s readRings) Run(ctx context.Context, env *run.Env) error {
	bindings, err := env.Broker.QueueBindings(ctx, s.QueueID)
	if exists, err := broker.Found(err); !exists {
		return err
	}
	_, err = ringsOf(ctx, env, bindings)
	if _, accepted := env.Plan.AcceptedFor(CheckHashRing); accepted || err != nil {
		return err
	}
	// The plan's rates miss a publisher that had only just begun.
	began := run.Shared(env, "rings watched", time.Now)
	if err := run.Pause(ctx, time.Until(began.Add(env.Limit(cluster.StatisticsLag)))); err != nil {
		return err
	}
	now, err := Observe(ctx, env.Conn, s.Vhost, cluster.PartExchanges, cluster.PartBindings)
	if err != nil {
		return err
	}
	for _, x := range Rings(now, bindings) {
		if Fed(now, x) {
			return run.Refuse("exchange %s gets messages, which would go to other queues while its ring is bound anew; "+
				"pause its publishers, or --accept %s", x.Name, CheckHashRing)
		}
	}
	return nil
}

// ringsOf reads the rings that the bindings share with others. Without a node command, which the plan has then
// blocked on, it gives none.
func ringsOf(ctx context.Context, env *run.Env, bindings []cluster.Binding) (rings []ring, err error) {
	seen := map[string]bool{}
	for _, b := range bindings {
		if _, err := strconv.Atoi(b.RoutingKey); err != nil || seen[b.Source] { // a ring's keys are weights
			continue
		}
		seen[b.Source] = true
		x, err := env.Broker.Exchange(ctx, b.Vhost, b.Source)
		if err != nil {
			return nil, err
		}
		if !IsRing(x) {
			continue
		}
		switch all, err := bindingsFrom(ctx, env.Conn, b.Vhost, b.Source); {
		case err != nil:
			return nil, err
		case !shared(all):
		case !env.Tools.Available():
			env.Warn("Without a node command, keys of exchange %s change queue", b.Source)
		default:
			r, err := readRing(ctx, env.Conn, b.Vhost, b.Source)
			if err != nil {
				return nil, err
			}
			rings = append(rings, r)
		}
	}
	return rings, nil
}
