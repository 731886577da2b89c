package steps

import (
	"encoding/json"
	"slices"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
)

// A tap is a queue of warren's own that is bound as others are, and so gets a copy of their messages. Declare it
// from OwnQueue, judge it with TapHazards, bind it with Without and BindAll, and end it with a Deletion that discards.

// OwnQueue is a quorum queue without 4.x's delivery limit, so that looking at a message never drops it.
func OwnQueue(id cluster.QueueID, version cluster.Version) cluster.Queue {
	q := cluster.Queue{QueueID: id, Type: cluster.Quorum, Durable: true}
	if version.AtLeast(4, 0, 0) {
		q.Arguments = cluster.Table{"x-delivery-limit": -1}
	}
	return q
}

// TapHazards tells whether a tap with these settings would fail publishers while nobody reads it, and whether it or
// its messages would expire.
func TapHazards(s cluster.Settings) (failsPublishers, expires bool) {
	return !s.Bounded() || s.Overflow != cluster.DropHead, s.MessageTTL.Known || s.Expires.Known
}

// BindingSet finds bindings quickly, and tells apart those whose arguments differ only in type.
type BindingSet map[[6]string][]cluster.Binding

func NewBindingSet(bindings []cluster.Binding) BindingSet {
	set := make(BindingSet, len(bindings))
	for _, b := range bindings {
		set.add(b)
	}
	return set
}

// bindingKey includes the arguments, since a headers exchange can have thousands of bindings that differ in no more.
func bindingKey(b cluster.Binding) [6]string {
	var arguments []byte
	if len(b.Arguments) > 0 {
		arguments, _ = json.Marshal(b.Arguments)
	}
	return [...]string{b.Vhost, b.Source, b.DestinationType, b.Destination, b.RoutingKey, string(arguments)}
}

func (set BindingSet) add(b cluster.Binding) { set[bindingKey(b)] = append(set[bindingKey(b)], b) }

func (set BindingSet) Has(b cluster.Binding) bool {
	return slices.ContainsFunc(set[bindingKey(b)], b.Same)
}

// Without gives, in their order and each once, the bindings that are not among others.
func Without(bindings, others []cluster.Binding) (rest []cluster.Binding) {
	seen := NewBindingSet(others)
	for _, b := range bindings {
		if !seen.Has(b) {
			seen.add(b)
			rest = append(rest, b)
		}
	}
	return rest
}

func BindAll(role plan.Role, bindings []cluster.Binding) (all []plan.Step) {
	for _, b := range bindings {
		all = append(all, Bind(role, b))
	}
	return all
}

func UnbindAll(role plan.Role, bindings []cluster.Binding) (all []plan.Step) {
	for _, b := range bindings {
		all = append(all, Unbind(role, b))
	}
	return all
}
