package migrate

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/definitions"
	"github.com/warren/warren/ops/internal/celery"
	"github.com/warren/warren/ops/internal/steps"
)

// topology is the old side as the new side should have it.
type topology struct {
	vhosts    []cluster.Vhost
	policies  []cluster.Policy
	exchanges []cluster.Exchange
	queues    []cluster.Queue
	bindings  []cluster.Binding

	// converted are the queues, by their old ids, that change their type.
	converted map[cluster.QueueID]bool
	losses    []definitions.Change
	// federated are the policies that lost their federation keys.
	federated []cluster.Policy
}

var federationKeys = []string{"federation-upstream", "federation-upstream-set"}

// convert works the new side's topology out from the old side's.
func (m Migration) convert(old *cluster.Snapshot, target cluster.Version) topology {
	scope := *old
	scope.Vhosts = filter(old.Vhosts, func(v cluster.Vhost) bool { return m.From.hasVhost(v.Name) })
	scope.Policies = filter(old.Policies, func(p cluster.Policy) bool { return m.From.hasVhost(p.Vhost) })
	scope.Queues = filter(old.Queues, func(q cluster.Queue) bool { return m.From.has(q.QueueID) && m.fateOf(&q) != left })
	scope.Exchanges = filter(old.Exchanges, func(x cluster.Exchange) bool { return m.From.hasVhost(x.Vhost) && x.Name != "" })
	conversion := definitions.Convert(&scope, definitions.Options{Target: target, All: m.All || m.Celery || m.Route == ToVhost})

	t := topology{converted: map[cluster.QueueID]bool{}, losses: conversion.Losses}
	there := func(vhost string) string { return cmp.Or(m.To.Vhost, vhost) }
	for _, v := range scope.Vhosts {
		if v.Name = there(v.Name); (m.All || m.Celery || m.Route == ToVhost) && target.AtLeast(3, 11, 0) {
			v.DefaultQueueType = cluster.Quorum
		}
		t.vhosts = append(t.vhosts, v)
	}
	for _, policy := range conversion.Policies {
		if policy.Definition.Among(federationKeys) != nil {
			t.federated = append(t.federated, policy)
			if policy.Definition = policy.Definition.Without(federationKeys...); len(policy.Definition) == 0 {
				policy.Definition["queue-version"] = 2 // changes nothing, and keeps a lower policy from winning
			}
		}
		policy.Vhost = there(policy.Vhost)
		t.policies = append(t.policies, policy)
	}
	declared := map[cluster.QueueID]bool{}
	for i, q := range conversion.Queues {
		if declared[q.QueueID] = true; q.Type != scope.Queues[i].Type {
			t.converted[q.QueueID] = true
		}
		t.queues = append(t.queues, cluster.Queue{QueueID: m.To.match(q.QueueID), Type: q.Type, Durable: q.Durable, Arguments: q.Arguments})
	}
	if m.Celery { // the new workers declare their own
		t.queues = nil
		t.shieldLevels(m, target)
		return t
	}
	for _, x := range scope.Exchanges {
		if !strings.HasPrefix(x.Name, "amq.") && x.Type != "x-federation-upstream" {
			x.Vhost = there(x.Vhost)
			t.exchanges = append(t.exchanges, x)
		}
	}
	links := filter(scope.Exchanges, func(x cluster.Exchange) bool { return x.Type == "x-federation-upstream" })
	for _, b := range old.Bindings {
		ofLink := slices.ContainsFunc(links, func(x cluster.Exchange) bool {
			return x.Vhost == b.Vhost && (x.Name == b.Source || x.Name == b.Destination)
		})
		if m.From.hasVhost(b.Vhost) && !ofLink && (b.DestinationType == cluster.ToExchange || declared[cluster.QueueID{Vhost: b.Vhost, Name: b.Destination}]) {
			b.Vhost, b.PropertiesKey = there(b.Vhost), ""
			t.bindings = append(t.bindings, b)
		}
	}
	return t
}

// shieldLevels keeps a broad policy, such as a TTL for every queue, off Celery's delay levels.
func (t *topology) shieldLevels(m Migration, target cluster.Version) {
	set, names := cluster.CompilePolicies(t.policies, target), celery.LevelNames(m.CeleryPrefix)
	if slices.ContainsFunc(names, func(name string) bool {
		return set.ForQueue(cluster.QueueID{Vhost: m.To.Vhost, Name: name}, cluster.Quorum).Policy != nil
	}) {
		shield := steps.TopPolicy(t.policies, m.To.Vhost, "celery-delay-levels", cluster.ExactPattern(names...), cluster.Table{"overflow": cluster.RejectPublish})
		t.policies = append(t.policies, *shield)
	}
}

type exchangeID struct{ vhost, name string }

func bindingKey(b cluster.Binding) string {
	return strings.Join([]string{b.Vhost, b.Source, b.DestinationType, b.Destination, b.RoutingKey, b.Arguments.Words()}, "\x00")
}

func bindingKeys(bindings []cluster.Binding) map[string]bool {
	keys := make(map[string]bool, len(bindings))
	for _, b := range bindings {
		keys[bindingKey(b)] = true
	}
	return keys
}

func exchangesOf(s *cluster.Snapshot) map[exchangeID]cluster.Exchange {
	exchanges := make(map[exchangeID]cluster.Exchange, len(s.Exchanges))
	for _, x := range s.Exchanges {
		exchanges[exchangeID{x.Vhost, x.Name}] = x
	}
	return exchanges
}

// lacking is the part of the topology that the new side does not have. What it has is never changed.
func (t topology) lacking(s *cluster.Snapshot) topology {
	exchanges, bindings := exchangesOf(s), bindingKeys(s.Bindings)
	t.policies = filter(t.policies, func(p cluster.Policy) bool { return findPolicy(s.Policies, p) == nil })
	t.exchanges = filter(t.exchanges, func(x cluster.Exchange) bool { return exchanges[exchangeID{x.Vhost, x.Name}].Type == "" })
	t.queues = filter(t.queues, func(q cluster.Queue) bool { _, exists := s.Queue(q.QueueID); return !exists })
	t.bindings = filter(t.bindings, func(b cluster.Binding) bool { return !bindings[bindingKey(b)] })
	return t
}

// only narrows the topology to some queues, their bindings, and the exchanges that those come from.
func (t topology) only(keep func(cluster.Queue) bool) topology {
	t.policies, t.losses, t.federated, t.queues = nil, nil, nil, filter(t.queues, keep)
	kept, sources, vhosts := map[cluster.QueueID]bool{}, map[exchangeID]bool{}, map[string]bool{}
	for _, q := range t.queues {
		kept[q.QueueID], vhosts[q.Vhost] = true, true
	}
	t.bindings = filter(t.bindings, func(b cluster.Binding) bool { return kept[boundQueue(b)] })
	for _, b := range t.bindings {
		sources[exchangeID{b.Vhost, b.Source}] = true
	}
	t.exchanges = filter(t.exchanges, func(x cluster.Exchange) bool { return sources[exchangeID{x.Vhost, x.Name}] })
	t.vhosts = filter(t.vhosts, func(v cluster.Vhost) bool { return vhosts[v.Name] })
	return t
}

// boundQueue is the queue that a binding leads to, and the zero id for one between exchanges.
func boundQueue(b cluster.Binding) cluster.QueueID {
	if b.DestinationType != cluster.ToQueue {
		return cluster.QueueID{}
	}
	return cluster.QueueID{Vhost: b.Vhost, Name: b.Destination}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
