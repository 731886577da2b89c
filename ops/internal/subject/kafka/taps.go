package kafka

import (
	"slices"
	"strconv"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
)

// following is the record by which bridges keep a move's tap bound as its queues are. They stop when it goes.
type following struct {
	Vhost string `json:"vhost"`
	Move  string `json:"move"`
	// Kept are the tap's bindings that stay without a queue: those of instances, which move to Kafka without a cut.
	Kept []cluster.Binding `json:"kept,omitempty"`
}

var followRecords = cluster.NewRecordKind("kafka.follow", 1, "a Kafka tap's bindings", func(f following, key string) bool {
	return key == digest(f.Vhost, f.Move)
})

// retap is what brings a tap's bindings into line. The tap copies the queues' own bindings:
// a wider one would keep messages from the alternate exchange, and returns from publishers.
type retap struct {
	add, remove []cluster.Binding
	// keep are bindings that belong in following.Kept, and are not there yet.
	keep []cluster.Binding
}

// retap compares the tap with the queues of some exchanges. A queue that was cut counts
// as bound, whether or not it still exists, since its group relies on the tap.
func (m *move) retap(s *cluster.Snapshot, router *cluster.Router, exchanges []string, kept []cluster.Binding) (r retap) {
	var have, wanted, lasting []cluster.Binding
	for _, name := range exchanges {
		table, exists := router.Table(m.Vhost, name)
		if !exists {
			continue
		}
		for _, b := range table.Bindings {
			if toQueue(m.tap().Name)(*b) {
				have = append(have, *b)
			} else if b.DestinationType == cluster.ToQueue && !own(b.Destination) {
				if wanted = append(wanted, m.tapBinding(table, *b)); sharedByInstances(s, b) {
					lasting = append(lasting, m.tapBinding(table, *b))
				}
			}
		}
		for _, cut := range m.cuts {
			for _, b := range cut.Bindings {
				if b.Source == name {
					wanted = append(wanted, m.tapBinding(table, b))
				}
			}
		}
	}
	return retap{add: without(wanted, have), remove: without(have, slices.Concat(wanted, kept)), keep: without(lasting, kept)}
}

// tapBinding matches what b does, and leaves out what the exchange ignores.
func (m *move) tapBinding(table *cluster.RoutingTable, b cluster.Binding) cluster.Binding {
	tapped := cluster.Binding{Vhost: m.Vhost, Source: table.Name, Destination: m.tap().Name, DestinationType: cluster.ToQueue}
	if byKey(table) {
		tapped.RoutingKey = b.RoutingKey
	} else if table.RoutesAs == cluster.HeadersExchange {
		tapped.Arguments, tapped.PropertiesKey = b.Arguments, b.PropertiesKey
	}
	return tapped
}

// sharedByInstances is true for a binding of one instance's queue, unless its key addresses that instance alone.
func sharedByInstances(s *cluster.Snapshot, b *cluster.Binding) bool {
	q, exists := s.Queue(cluster.QueueID{Vhost: b.Vhost, Name: b.Destination})
	if !exists {
		return false
	}
	_, instance, ok := instanceOf(q)
	return ok && !strings.Contains(b.RoutingKey, instance)
}

// without gives, sorted and each once, the bindings that are not among others.
func without(bindings, others []cluster.Binding) []cluster.Binding {
	others = slices.SortedFunc(slices.Values(others), compareBindings)
	bindings = slices.CompactFunc(slices.SortedFunc(slices.Values(bindings), compareBindings), cluster.Binding.Same)
	return slices.DeleteFunc(bindings, func(b cluster.Binding) bool {
		i, _ := slices.BinarySearchFunc(others, b, compareBindings)
		for ; i < len(others) && compareBindings(others[i], b) == 0; i++ { // these may differ in their arguments' types
			if b.Same(others[i]) {
				return true
			}
		}
		return false
	})
}

// retap is the move's, with what only a plan can know.
func (c *scene) retap(u *unit) retap {
	stored := followRecords.In(c.s, u.id())
	r := u.retap(c.s, c.router, mapped(u.members, func(x *Exchange) string { return x.Name }), stored.Value.Kept)
	if !stored.Readable { // nothing says for whom the tap got them
		r.keep, r.remove = append(r.keep, r.remove...), nil
	}
	var more []cluster.Binding
	for _, x := range u.members {
		// An exchange whose consumers come and go may have no bindings to copy, only what the map file gave it.
		if len(x.Bindings) == 0 && len(x.Topics) > 0 && x.table.Alternate == "" && x.Name != "" && !(u.bridged() && u.has(x.Name)) {
			for _, key := range everyKey(x) {
				more = append(more, u.tapBinding(x.table, cluster.Binding{RoutingKey: key}))
			}
		}
	}
	r.keep = without(append(r.keep, more...), stored.Value.Kept)
	if !c.exists(u.tap()) {
		more = append(more, slices.DeleteFunc(stored.Value.Kept, func(b cluster.Binding) bool {
			_, exists := c.router.Table(b.Vhost, b.Source)
			return !exists
		})...)
	}
	r.add = without(append(r.add, more...), c.liveBindings(u, toQueue(u.tap().Name)))
	return r
}

func everyKey(x *Exchange) (keys []string) {
	switch x.table.RoutesAs {
	case cluster.TopicExchange:
		return []string{"#"}
	case cluster.DirectExchange:
		for key := range x.Routes.Keys {
			keys = append(keys, key)
		}
		return keys
	}
	return []string{""}
}

// retapSteps bind the tap as the queues are bound, and have bridges keep it so.
func (c *scene) retapSteps(p *plan.Plan, u *unit, r retap) (todo []plan.Step) {
	steps.CheckCopies(p, r.add)
	for _, b := range r.add {
		step := steps.Bind(plan.Main, b)
		step.Summary = "Tap " + describeBinding(b)
		todo = append(todo, step)
	}
	stored := followRecords.In(c.s, u.id())
	next := following{u.Vhost, u.Name, slices.Concat(stored.Value.Kept, r.keep)}
	if !stored.Readable || len(r.keep) > 0 {
		todo = append(todo, steps.SetRecord(plan.Main, "Record that the tap follows the bindings of "+u.label(), c.s, followRecords, u.id(), &next))
	}
	for _, b := range r.remove {
		step := steps.Unbind(plan.Main, b)
		step.Summary = "Stop tapping " + describeBinding(b) + ", which no queue has any more"
		todo = append(todo, step)
	}
	kept := mapped(next.Kept, func(b cluster.Binding) plan.Object {
		return plan.Object{Vhost: b.Vhost, Name: b.Source, Detail: describeBinding(b)}
	})
	p.Flag(plan.Check{
		ID: "kafka-tap-kept", Verdict: plan.Warn,
		Summary: some(kept, "binding", "stays", "stay") + " on the tap even without a queue, since instances move to Kafka without a cut. What matches is then not returned, and reaches no alternate exchange",
		Remedy:  "once no queue has one and nobody needs it in Kafka, unbind it from " + u.tap().Name,
	}, kept)
	return todo
}

// stopFollowing comes before a plan unbinds the tap, or a running bridge would bind it again.
func (c *scene) stopFollowing(u *unit) []plan.Step {
	if !followRecords.In(c.s, u.id()).Readable {
		return nil
	}
	return []plan.Step{steps.SetRecord(plan.Main, "Stop following the bindings of "+u.label(), c.s, followRecords, u.id(), nil)}
}

func describeBinding(b cluster.Binding) string {
	if len(b.Arguments) > 0 {
		return b.Source + " with " + b.Arguments.Words()
	}
	return b.Source + " with key " + strconv.Quote(b.RoutingKey)
}
