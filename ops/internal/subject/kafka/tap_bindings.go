package kafka

import (
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// followRecord is the record by which bridges keep a move's tap bound as its queues are. They stop when it goes.
type followRecord struct {
	Vhost string `json:"vhost"`
	Move  string `json:"move"`
	// Kept are the tap's bindings that stay without a queue: those of instances, which move to Kafka without a cut.
	Kept []cluster.Binding `json:"kept,omitempty"`
}

var followRecords = cluster.NewRecordKind("kafka.follow", 1, "a Kafka tap's bindings",
	func(f followRecord, key string) bool { return key == digest(f.Vhost, f.Move) })

// bindingDiff is how a tap's bindings must change. The tap copies the queues' own bindings:
// a wider one would keep messages from the alternate exchange, and returns from publishers.
type bindingDiff struct {
	add, remove []cluster.Binding
	// keep are bindings that belong in followRecord.Kept, and are not there yet.
	keep []cluster.Binding
}

// diffTap compares the tap with the queues of some exchanges. A queue that was cut counts
// as bound, whether or not it still exists, since its group relies on the tap.
func (m *moveRecord) diffTap(
	s *cluster.Snapshot, router *cluster.Router, exchanges []string, kept []cluster.Binding,
) bindingDiff {
	var have, wanted, lasting []cluster.Binding
	tap := m.tapQueue()
	for _, name := range exchanges {
		table, exists := router.Table(m.Vhost, name)
		if !exists {
			continue
		}
		for _, b := range table.Bindings {
			if b.DestinationType == cluster.ToQueue && b.Destination == tap.Name {
				have = append(have, *b)
			} else if toUsersQueue(b) {
				if wanted = append(wanted, tapBinding(tap, table, *b)); sharedByInstances(s, b) {
					lasting = append(lasting, tapBinding(tap, table, *b))
				}
			}
		}
		for _, cut := range m.cuts {
			for _, b := range cut.Bindings {
				if b.Source == name {
					wanted = append(wanted, tapBinding(tap, table, b))
				}
			}
		}
	}
	return bindingDiff{
		add: steps.Without(wanted, have), remove: steps.Without(have, slices.Concat(wanted, kept)),
		keep: steps.Without(lasting, kept),
	}
}

// tapBinding matches what b does, and leaves out what the exchange ignores.
func tapBinding(tap cluster.QueueID, table *cluster.RoutingTable, b cluster.Binding) cluster.Binding {
	tapped := binding(table.Name, tap, "")
	if byKey(table) {
		tapped.RoutingKey = b.RoutingKey
	} else if table.RoutesAs == cluster.HeadersExchange {
		tapped.Arguments, tapped.PropertiesKey = b.Arguments, b.PropertiesKey
	}
	return tapped
}

// sharedByInstances is true for a binding of one instance's queue, unless its key addresses that instance alone.
func sharedByInstances(s *cluster.Snapshot, b *cluster.Binding) bool {
	q, exists := s.Queue(destination(b))
	if !exists {
		return false
	}
	_, instance, ok := instanceOf(q)
	return ok && !strings.Contains(b.RoutingKey, instance)
}

func (t *tap) following() cluster.Record[followRecord] {
	return followRecords.In(t.move.rabbit.Snapshot, t.move.id())
}

// diff adds to diffTap what only a plan can know.
func (t *tap) diff() bindingDiff {
	m, stored := t.move, t.following()
	exchanges := slice.Map(m.members, func(x *Exchange) string { return x.Name })
	d := m.diffTap(m.rabbit.Snapshot, m.rabbit.router, exchanges, stored.Value.Kept)
	if !stored.Readable { // nothing says for whom the tap got them
		d.keep, d.remove = append(d.keep, d.remove...), nil
	}
	var more []cluster.Binding
	for _, x := range m.members {
		// An exchange whose consumers come and go may have no bindings to copy, only what the map file gave it.
		unbound := len(x.Bindings) == 0 && len(x.Topics) > 0 && x.table.Alternate == "" && x.Name != ""
		if unbound && !(m.bridged() && m.has(x.Name)) {
			for _, key := range everyKey(x) {
				more = append(more, tapBinding(t.id, x.table, cluster.Binding{RoutingKey: key}))
			}
		}
	}
	d.keep = steps.Without(append(d.keep, more...), stored.Value.Kept)
	for _, b := range stored.Value.Kept {
		if _, exists := m.rabbit.router.Table(b.Vhost, b.Source); exists && t.queue == nil {
			more = append(more, b)
		}
	}
	d.add = steps.Without(distinctBindings(append(d.add, more...)), m.bindingsTo(t.id.Name))
	return d
}

func everyKey(x *Exchange) []string {
	switch x.table.RoutesAs {
	case cluster.TopicExchange:
		return []string{"#"}
	case cluster.DirectExchange:
		return slice.Keys(x.Routes.Keys)
	}
	return []string{""}
}

// follow binds the tap as the queues are bound, and has bridges keep it so.
func (t *tap) follow(p *plan.Plan, d bindingDiff) (todo []plan.Step) {
	steps.CheckCopies(p, d.add)
	for _, b := range d.add {
		step := steps.Bind(plan.Main, b)
		step.Summary = "Tap " + describeBinding(b)
		todo = append(todo, step)
	}
	stored := t.following()
	next := followRecord{t.move.Vhost, t.move.Name, slices.Concat(stored.Value.Kept, d.keep)}
	if !stored.Readable || len(d.keep) > 0 {
		todo = append(todo, t.setFollowing(&next, "Record that the tap follows"))
	}
	for _, b := range d.remove {
		step := steps.Unbind(plan.Main, b)
		step.Summary = "Stop tapping " + describeBinding(b) + ", which no queue has any more"
		todo = append(todo, step)
	}
	kept := slice.Map(next.Kept, func(b cluster.Binding) plan.Object {
		return plan.Object{Vhost: b.Vhost, Name: b.Source, Detail: describeBinding(b)}
	})
	flag(p, warning, "kafka-tap-kept", kept,
		text.CountVerb(len(kept), "binding", "stays", "stay")+" on the tap even without a queue, since instances move to "+
			"Kafka without a cut. What matches is then not returned, and reaches no alternate exchange",
		"once no queue has one and nobody needs it in Kafka, unbind it from "+t.id.Name)
	return todo
}

// stopFollowing comes before a plan unbinds the tap, or a running bridge would bind it again.
func (t *tap) stopFollowing() []plan.Step {
	if !t.following().Readable {
		return nil
	}
	return []plan.Step{t.setFollowing(nil, "Stop following")}
}

func (t *tap) setFollowing(next *followRecord, verb string) plan.Step {
	m := t.move
	return record.Set(plan.Main, verb+" the bindings of "+m.label(), m.rabbit.Snapshot, followRecords, m.id(), next)
}
