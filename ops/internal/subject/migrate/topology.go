package migrate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// topology is what a migration copies of a vhost or a cluster.
type topology struct {
	users       []cluster.User
	vhosts      []cluster.Vhost
	rights      []cluster.Permission
	topicRights []cluster.TopicPermission
	policies    []cluster.Policy
	exchanges   []cluster.Exchange
	queues      []cluster.Queue
	bindings    []cluster.Binding

	// converted are the queues, by their old ids, that change their type.
	converted map[cluster.QueueID]bool
	losses    []definitions.Change
	// federated are the policies that lost their federation keys.
	federated []cluster.Policy
	// transient are the queues and exchanges that are left for their clients to declare.
	transient []plan.Object
}

func topologyAt(s *cluster.Snapshot, p Place) topology {
	t := topology{
		users: s.Users, vhosts: s.Vhosts, rights: s.Permissions, topicRights: s.TopicPermissions,
		policies: s.Policies, exchanges: s.Exchanges, queues: s.Queues, bindings: s.Bindings,
	}
	return t.keep(func(part any) bool {
		if v, ok := part.(cluster.Vhost); ok {
			return p.hasVhost(v.Name)
		}
		o := describe(part)
		return (o.Vhost == "" || p.hasVhost(o.Vhost)) && !strings.HasPrefix(o.Name, cluster.ShovelPrefix)
	})
}

func (t topology) keep(such func(part any) bool) topology {
	t.users, t.vhosts = filterParts(t.users, such), filterParts(t.vhosts, such)
	t.rights, t.topicRights = filterParts(t.rights, such), filterParts(t.topicRights, such)
	t.policies, t.exchanges = filterParts(t.policies, such), filterParts(t.exchanges, such)
	t.queues, t.bindings = filterParts(t.queues, such), filterParts(t.bindings, such)
	return t
}

func filterParts[T any](parts []T, such func(any) bool) []T {
	return slice.Filter(parts, func(part T) bool { return such(part) })
}

func (t topology) parts() (all []any) {
	t.keep(func(part any) bool { all = append(all, part); return false })
	return all
}

func (t topology) objects() []plan.Object { return slice.Map(t.parts(), describe) }

func (t topology) empty() bool { return len(t.parts()) == 0 }

// describe names a part. Stored fingerprints are made of these words, so they must not change.
func describe(part any) plan.Object {
	switch part := part.(type) {
	case cluster.User:
		return plan.Object{Name: part.Name, Detail: "user"}
	case cluster.Vhost:
		return plan.Object{Name: part.Name, Detail: "vhost"}
	case cluster.Permission:
		return plan.Object{Vhost: part.Vhost, Name: part.User, Detail: "rights"}
	case cluster.TopicPermission:
		return plan.Object{Vhost: part.Vhost, Name: part.User, Detail: "topic rights on " + part.Exchange}
	case cluster.Policy:
		return plan.Object{Vhost: part.Vhost, Name: part.Name, Detail: part.Kind()}
	case cluster.Exchange:
		return plan.Object{Vhost: part.Vhost, Name: part.Name, Detail: "exchange"}
	case cluster.Queue:
		return plan.About(part.QueueID, "queue")
	case cluster.Binding:
		detail := fmt.Sprintf("%s bound to %s with key %q", part.DestinationType, part.Source, part.RoutingKey)
		if len(part.Arguments) > 0 {
			detail += " and " + part.Arguments.Words()
		}
		return plan.Object{Vhost: part.Vhost, Name: part.Destination, Detail: detail}
	}
	panic(fmt.Sprintf("a topology has no %T", part))
}

func describeAs(part any, detail string) plan.Object {
	o := describe(part)
	o.Detail = detail
	return o
}

// lacking is the part of the topology that a side does not have.
func (t topology) lacking(s *cluster.Snapshot) topology {
	there := topologyAt(s, Place{})
	there.bindings = nil
	bindings, has := steps.NewBindingSet(s.Bindings), slice.Set(there.objects())
	return t.keep(func(part any) bool {
		if b, ok := part.(cluster.Binding); ok {
			return !bindings.Has(b)
		}
		return !has[describe(part)]
	})
}

// addedTo is a side as it will be with these parts, of which only a policy replaces what is there.
func (t topology) addedTo(side *cluster.Snapshot) *cluster.Snapshot {
	s := *side
	s.Nodes, s.Queues, s.Details = slices.Clone(s.Nodes), slices.Clone(s.Queues), slices.Clone(s.Details)
	s.Exchanges, s.Bindings = slices.Concat(s.Exchanges, t.exchanges), slices.Concat(s.Bindings, t.bindings)
	s.Policies = slice.Filter(s.Policies, func(p cluster.Policy) bool { return findPolicy(t.policies, p) == nil })
	s.Policies = append(s.Policies, t.policies...)
	zero := cluster.Known[int64](0)
	for _, q := range t.queues {
		if _, exists := side.Queue(q.QueueID); !exists {
			s.Queues = append(s.Queues, cluster.Queue{
				QueueID: q.QueueID, Type: q.Type, Durable: q.Durable, Arguments: q.Arguments, Messages: zero,
				Ready: zero, Unacked: zero,
			})
			s.Details = append(s.Details, cluster.QueueDetail{QueueID: q.QueueID, Messages: zero, Ready: zero, Bytes: zero})
		}
	}
	s.Sort()
	return &s
}

func findPolicy(among []cluster.Policy, like cluster.Policy) *cluster.Policy {
	if i := slices.IndexFunc(among, func(p cluster.Policy) bool { return p.ID() == like.ID() }); i >= 0 {
		return &among[i]
	}
	return nil
}

type exchangeID struct{ vhost, name string }

func exchangesOf(s *cluster.Snapshot) map[exchangeID]cluster.Exchange {
	exchanges := make(map[exchangeID]cluster.Exchange, len(s.Exchanges))
	for _, x := range s.Exchanges {
		exchanges[exchangeID{x.Vhost, x.Name}] = x
	}
	return exchanges
}

// boundQueue is the queue that a binding leads to, and the zero id for one between exchanges.
func boundQueue(b cluster.Binding) cluster.QueueID {
	if b.DestinationType != cluster.ToQueue {
		return cluster.QueueID{}
	}
	return cluster.QueueID{Vhost: b.Vhost, Name: b.Destination}
}

func (t topology) vhostNames() []string {
	names := map[string]bool{}
	for _, o := range t.objects() {
		if o.Vhost != "" || o.Detail == "vhost" {
			names[cmp.Or(o.Vhost, o.Name)] = true
		}
	}
	return slice.Keys(names)
}
