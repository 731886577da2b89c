package dr

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// site is one cluster of a pair, as far as the pair's vhost goes.
type site struct {
	plan.Side
	role     plan.Role
	vhost    string
	version  cluster.Version
	bindings bindings
	// ownExchanges has the bindings of warren's exchanges, by source. One without any has an empty entry.
	ownExchanges map[string][]cluster.Binding
	policySet    *cluster.PolicySet
	// made has the fingerprints of what warren has copied to it.
	made map[string]bool
	// holding are the queues in which a migration keeps the messages of others.
	holding []string
}

func newSite(side plan.Side, role plan.Role, vhost string) *site {
	s := &site{Side: side, role: role, vhost: vhost, version: side.Overview.Version, policySet: side.CompilePolicies()}
	s.bindings, s.ownExchanges = bindings{}, map[string][]cluster.Binding{}
	s.made = madeRecords.In(side.Snapshot, vhost).Value.set()
	s.holding = slice.Filter(s.queueNames(), func(name string) bool {
		return strings.HasPrefix(name, steps.HoldingPrefix)
	})
	for _, e := range side.Exchanges {
		if e.Vhost == vhost && ours(e.Name) {
			s.ownExchanges[e.Name] = nil
		}
	}
	for _, b := range side.Bindings {
		to := bindingEnd{b.DestinationType, b.Destination}
		if b.Vhost == vhost && ours(b.Source) {
			s.ownExchanges[b.Source] = append(s.ownExchanges[b.Source], b)
		} else if s.ofApplications(b) {
			s.bindings[to] = append(s.bindings[to], b)
		}
	}
	return s
}

func (s *site) String() string { return s.Context }

func (s *site) id(name string) cluster.QueueID { return cluster.QueueID{Vhost: s.vhost, Name: name} }

func (s *site) queue(name string) (*cluster.Queue, bool) { return s.Queue(s.id(name)) }

func (s *site) hasQueue(name string) bool {
	_, ok := s.queue(name)
	return ok
}

func (s *site) depth(id cluster.QueueID) cluster.Opt[int64] {
	if q, ok := s.Queue(id); ok {
		return q.Messages
	}
	return cluster.Opt[int64]{}
}

func (s *site) queues() (queues []*cluster.Queue) {
	inVhost := s.QueuesOf(s.vhost)
	for i := range inVhost {
		queues = append(queues, &inVhost[i])
	}
	return queues
}

func (s *site) queueNames() []string {
	return slice.Map(s.QueuesOf(s.vhost), func(q cluster.Queue) string { return q.Name })
}

// exchanges are the applications' own.
func (s *site) exchanges() []cluster.Exchange {
	return slice.Filter(s.Exchanges, func(e cluster.Exchange) bool {
		return e.Vhost == s.vhost && e.Name != "" && !strings.HasPrefix(e.Name, "amq.") &&
			!ours(e.Name) && !isSwitchExchange(e.Name)
	})
}

// isSwitchExchange tells the exchanges through which another of warren's jobs leads a queue's traffic for a moment.
func isSwitchExchange(exchange string) bool { return strings.HasPrefix(exchange, steps.SwitchPrefix) }

func (s *site) ofApplications(b cluster.Binding) bool {
	return b.Vhost == s.vhost && !ours(b.Source) && !isSwitchExchange(b.Source) && !isSwitchExchange(b.Destination)
}

func (s *site) allBindings() []cluster.Binding { return slice.Filter(s.Bindings, s.ofApplications) }

// beingRedeclared reports whether a queue is being declared anew by another of warren's jobs.
// A holding queue has its bindings meanwhile, so they only seem to be gone.
func (s *site) beingRedeclared(queue string) bool { return s.hasQueue(steps.HoldingPrefix + queue) }

// sifting is the last run that took some messages out of a queue, and set the others aside meanwhile.
func (s *site) sifting(q *cluster.Queue) cluster.Sifting {
	return cluster.SiftingRecords.In(s.Snapshot, q.Digest()).Value
}

func (s *site) impaired(ids ...cluster.QueueID) (found objects) {
	for _, id := range ids {
		if q, ok := s.Queue(id); !ok {
			found.about(id, "does not exist")
		} else if health := s.Health(q); !health.Available() {
			found.about(id, "%d of %d members live", health.Live, health.Members)
		} else if !health.HasLeader {
			found.about(id, "no leader")
		}
	}
	return found
}

func (s *site) routesOnlyTo(exchange, queue string) bool {
	bound := s.ownExchanges[exchange]
	return len(bound) == 1 && bound[0].DestinationType == cluster.ToQueue && bound[0].Destination == queue
}

func (s *site) ownQueue(name string) cluster.Queue {
	if name == catchName(dropped) {
		return cluster.Queue{QueueID: s.id(name), Type: cluster.Classic, Durable: true}
	}
	return steps.OwnQueue(s.id(name), s.version)
}

func (s *site) step(args plan.StepArgs, format string, words ...any) plan.Step {
	return plan.NewStep(s.role, fmt.Sprintf(format, words...), args)
}

// declare makes a queue that the site lacks, with no way back: it will hold messages.
func (s *site) declare(q cluster.Queue) []plan.Step {
	if s.hasQueue(q.Name) {
		return nil
	}
	return []plan.Step{steps.DeclareQueue(s.role, q).UndoneBy()}
}

func (s *site) deleteEmpty(name string) []plan.Step {
	if q, ok := s.queue(name); ok {
		return []plan.Step{steps.DeleteQueue(s.role, *q)}
	}
	return nil
}

// bindingEnd is a queue or an exchange.
type bindingEnd struct{ kind, name string }

// bindings indexes those of the applications' exchanges by their destination.
type bindings map[bindingEnd][]cluster.Binding

func (index bindings) of(queue string) []cluster.Binding {
	return index[bindingEnd{cluster.ToQueue, queue}]
}

func (index bindings) has(b cluster.Binding) bool {
	return slices.ContainsFunc(index[bindingEnd{b.DestinationType, b.Destination}], b.Same)
}

// lacking are the bindings of from that the queue to does not have, as bindings to the queue as.
func (index bindings) lacking(from, to, as string) (missing []cluster.Binding) {
	for _, b := range index.of(from) {
		if b.Destination = to; !index.has(b) {
			b.Destination = as
			missing = append(missing, b)
		}
	}
	return missing
}

func someBindings(bindings []cluster.Binding) string {
	first := bindings[0]
	return fmt.Sprintf("%s, such as %q on %s", text.Count(len(bindings), "binding"), first.RoutingKey, first.Source)
}

func (s *site) uptime(node string) cluster.Opt[time.Duration] {
	if n, _ := s.Node(node); n.Running {
		return n.Uptime
	}
	return cluster.Opt[time.Duration]{}
}
