package steps

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// CheckHashRing is the id of the checks that each key of a hashing exchange keeps its queue.
const CheckHashRing = "hash-ring"

// CheckCopies blocks on those of the bindings of which no copy is sure to route alike.
func CheckCopies(p *plan.Plan, bindings []cluster.Binding) {
	var inexact []plan.Object
	for _, b := range bindings {
		if why := b.ExactArguments().Lost; why != "" {
			inexact = append(inexact, plan.Object{
				Vhost: b.Vhost, Name: b.Destination,
				Detail: fmt.Sprintf("bound to %s with key %q: %s", b.Source, b.RoutingKey, why),
			})
		}
	}
	p.Flag(plan.Check{
		ID: "binding-arguments", Verdict: plan.Block,
		Summary: "A binding cannot be copied exactly, so its copy may route other messages",
		Remedy:  "bind it with simpler arguments; or accept this, and have its client bind again",
	}, inexact)
}

// CheckSwitch blocks unless the queues' bindings route as before once they are switched to other queues.
// The side needs its overview, exchanges and bindings. It gives the steps to run before anything changes.
func CheckSwitch(p *plan.Plan, role plan.Role, side plan.Side, ids ...cluster.QueueID) (first []plan.Step) {
	bindings := To(side.Bindings, ids...)
	checkSwitchRights(p, side, bindings)
	CheckCopies(p, bindings)
	if !checkRingSwitch(p, side, bindings) {
		return nil
	}
	for _, id := range ids {
		if slices.ContainsFunc(Rings(side.Snapshot, To(bindings, id)), IsRing) {
			summary := "See that the consistent-hash rings of " + id.Name + " can be read, and are idle"
			first = append(first, plan.NewStep(role, summary, readRings{id}))
		}
	}
	return first
}

// checkSwitchRights blocks where the permissions, if they were read, would stop a switch half way.
func checkSwitchRights(p *plan.Plan, side plan.Side, bindings []cluster.Binding) {
	var lacking []plan.Object
	for _, r := range side.Permissions {
		need := func(right, source, name string) {
			pattern, err := cluster.CompilePattern(cmp.Or(source, "^$"))
			if err != nil {
				return
			}
			o := plan.Object{Vhost: r.Vhost, Name: name, Detail: right}
			if may, err := pattern.Match(name); !may && err == nil && !slices.Contains(lacking, o) {
				lacking = append(lacking, o)
			}
		}
		for _, b := range bindings {
			if r.User == side.User && r.Vhost == b.Vhost {
				need("read", r.Read, b.Source)
				need("configure", r.Configure, SwitchPrefix+"*")
				need("write", r.Write, SwitchPrefix+"*")
				need("read", r.Read, SwitchPrefix+"*")
			}
		}
	}
	p.Flag(plan.Check{
		ID: "no-access", Verdict: plan.Block, Summary: "User " + side.User + " lacks permissions for switching the bindings",
		Remedy: "grant them, or connect as another user",
	}, lacking)
}

// To picks the bindings that lead to the queues.
func To(bindings []cluster.Binding, ids ...cluster.QueueID) []cluster.Binding {
	wanted := slice.Set(ids)
	return slice.Filter(bindings, func(b cluster.Binding) bool {
		return b.DestinationType == cluster.ToQueue && wanted[cluster.QueueID{Vhost: b.Vhost, Name: b.Destination}]
	})
}

// checkRingSwitch blocks unless each key keeps its queue when the bindings are switched to another queue.
// The side needs its overview, exchanges and bindings. It reports whether the switch must put a ring in order.
func checkRingSwitch(p *plan.Plan, side plan.Side, bindings []cluster.Binding) bool {
	CheckRingCopy(p, side, bindings)
	rings := Rings(side.Snapshot, bindings)
	var busy, modulo []plan.Object
	for _, x := range rings {
		switch {
		case !IsRing(x):
			modulo = append(modulo, plan.Object{Vhost: x.Vhost, Name: x.Name, Detail: x.Type})
		case side.Overview.RatesMode == "none":
			busy = append(busy, plan.Object{Vhost: x.Vhost, Name: x.Name, Detail: "the broker keeps no rates"})
		case Fed(side.Snapshot, x):
			busy = append(busy, plan.Object{Vhost: x.Vhost, Name: x.Name, Detail: "gets messages now"})
		}
	}
	p.Flag(plan.Check{
		ID: CheckHashRing, Verdict: plan.Block, Transient: true,
		Remedy:  "pause its publishers for the run, or migrate the vhost",
		Summary: "While a consistent-hash ring is bound anew, messages would go to other queues than their keys'",
	}, busy)
	p.Flag(plan.Check{
		ID: CheckHashRing, Verdict: plan.Block, Summary: "A change of this exchange's bindings gives its keys other queues",
		Remedy: "accept this if order by key does not matter",
	}, modulo)
	return side.NodeCommand && slices.ContainsFunc(rings, IsRing)
}

// CheckRingCopy blocks unless the order of the side's rings can be read, without which a key may get another queue.
func CheckRingCopy(p *plan.Plan, side plan.Side, bindings []cluster.Binding) {
	var unknown []plan.Object
	for _, x := range Rings(side.Snapshot, bindings) {
		if IsRing(x) && !side.NodeCommand {
			unknown = append(unknown, plan.Object{Vhost: x.Vhost, Name: x.Name})
		}
	}
	p.Flag(plan.Check{
		ID: CheckHashRing, Verdict: plan.Block,
		Summary: "Keys would change queue: only a node's own tools show the order of a consistent-hash ring",
		Remedy:  "set node_command for " + side.Context + "; or accept this if order by key does not matter",
	}, unknown)
}

func routesAs(x cluster.Exchange) string {
	if x.Type == cluster.DelayedExchange {
		return x.Arguments.Text("x-delayed-type")
	}
	return x.Type
}

// IsRing reports whether an exchange shares keys out by the order in which it was bound.
func IsRing(x cluster.Exchange) bool { return routesAs(x) == "x-consistent-hash" }

// Rings are the sources of the bindings that hash over more than one destination.
func Rings(s *cluster.Snapshot, bindings []cluster.Binding) []cluster.Exchange {
	return slice.Filter(s.Exchanges, func(x cluster.Exchange) bool {
		hashes := IsRing(x) || routesAs(x) == "x-modulus-hash"
		return hashes && len(From(x, bindings)) > 0 && shared(From(x, s.Bindings))
	})
}

// From picks the bindings that lead from an exchange.
func From(x cluster.Exchange, bindings []cluster.Binding) []cluster.Binding {
	return slice.Filter(bindings, func(b cluster.Binding) bool { return b.Vhost == x.Vhost && b.Source == x.Name })
}

func sameDestination(a, b cluster.Binding) bool {
	return a.Destination == b.Destination && a.DestinationType == b.DestinationType
}

func shared(bindings []cluster.Binding) bool {
	return slices.ContainsFunc(bindings, func(b cluster.Binding) bool { return !sameDestination(b, bindings[0]) })
}

// Fed reports whether the statistics show publishing to x, or to an exchange that leads to it.
func Fed(s *cluster.Snapshot, x cluster.Exchange) bool {
	upstream := []string{x.Name}
	for i := 0; i < len(upstream); i++ {
		for _, b := range s.Bindings {
			if b.Vhost == x.Vhost && b.DestinationType == cluster.ToExchange && b.Destination == upstream[i] &&
				!slices.Contains(upstream, b.Source) {
				upstream = append(upstream, b.Source)
			}
		}
	}
	return slices.ContainsFunc(s.Exchanges, func(from cluster.Exchange) bool {
		return from.Vhost == x.Vhost && from.PublishIn.Rate.Value > 0 && slices.Contains(upstream, from.Name)
	})
}
