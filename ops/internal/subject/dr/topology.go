package dr

import (
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/internal/subject/definitions"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// topology compares what clients need for some of the primary's queues with what the standby has, and copies it.
type topology struct {
	*draft
	*pair
	queues []*cluster.Queue
}

func (p *planner) topology(queues []*cluster.Queue) topology {
	return topology{p.draft, p.pair, queues}
}

// counterpart is the standby's queue for one of the primary's: as it is, or as it would be declared.
func (t topology) counterpart(q *cluster.Queue) cluster.Queue {
	if there, ok := t.standby.Queue(q.QueueID); ok {
		return *there
	}
	arguments, _ := definitions.QuorumArguments(q.Arguments, t.standby.version)
	return cluster.Queue{QueueID: q.QueueID, Type: cluster.Quorum, Durable: true, Arguments: arguments}
}

func (t topology) missing(wanted []cluster.Binding) []cluster.Binding {
	return slice.Filter(wanted, func(b cluster.Binding) bool { return !t.standby.bindings.has(b) })
}

type exchangeDrift struct {
	missing []cluster.Exchange
	// obsolete are warren's copies of those that the primary has no more, or has declared anew.
	obsolete []cluster.Exchange
	// unlike are the others that it has with another type, or other arguments.
	unlike objects
	// between are the bindings from exchange to exchange that it should have.
	between []cluster.Binding
}

func (t topology) exchangeDrift() (d exchangeDrift) {
	there, needed, skipped := map[string]cluster.Exchange{}, map[string]bool{}, map[string]bool{}
	original, inUse := slice.Set(fingerprints(t.primary.exchanges())), map[string]bool{}
	for _, b := range t.standby.allBindings() {
		if !t.removable(b) { // it would go with either end
			inUse[b.Source] = true
			inUse[b.Destination] = inUse[b.Destination] || b.DestinationType == cluster.ToExchange
		}
	}
	for _, e := range t.standby.exchanges() {
		if t.standby.isCopy(e) && !original[fingerprint(e)] && !inUse[e.Name] {
			d.obsolete = append(d.obsolete, e)
		} else {
			there[e.Name] = e
		}
	}
	for _, q := range t.queues {
		for _, b := range t.primary.bindings.of(q.Name) {
			needed[b.Source] = true
		}
	}
	const unlike = "%s on the primary, %s on the standby"
	for _, e := range t.primary.exchanges() {
		switch twin, ok := there[e.Name]; {
		case !ok && (e.Durable && !e.AutoDelete || needed[e.Name]):
			d.missing = append(d.missing, e)
		case !ok:
			skipped[e.Name] = true // a client's own, which it declares again
		case twin.Type != e.Type:
			d.unlike.about(t.standby.id(e.Name), unlike, e.Type, twin.Type)
		case !twin.Arguments.Equal(e.Arguments):
			d.unlike.about(t.standby.id(e.Name), unlike, e.Arguments.Words(), twin.Arguments.Words())
		}
	}
	d.between = slice.Filter(t.primary.allBindings(), func(b cluster.Binding) bool {
		return b.DestinationType == cluster.ToExchange && !skipped[b.Source] && !skipped[b.Destination]
	})
	return d
}

// goes reports whether a binding of the standby's goes with an obsolete exchange.
func (d exchangeDrift) goes(b cluster.Binding) bool {
	return slices.ContainsFunc(d.obsolete, func(e cluster.Exchange) bool {
		return b.Source == e.Name || b.DestinationType == cluster.ToExchange && b.Destination == e.Name
	})
}

// removable reports whether a binding of the standby's is warren's, and the primary can be believed about it.
func (t topology) removable(b cluster.Binding) bool {
	return t.standby.isCopy(b) && !(b.DestinationType == cluster.ToQueue && t.primary.beingRedeclared(b.Destination))
}

// extraBindings are the standby's that the primary does not have: warren's
// own, and those of others that join two things which the primary has.
func (t topology) extraBindings() (own, foreign []cluster.Binding) {
	ends := map[bindingEnd]bool{}
	for _, e := range t.primary.Exchanges {
		if e.Vhost == t.primary.vhost {
			ends[bindingEnd{cluster.ToExchange, e.Name}] = true
		}
	}
	for _, q := range t.queues {
		ends[bindingEnd{cluster.ToQueue, q.Name}] = !t.primary.beingRedeclared(q.Name)
	}
	for _, b := range t.standby.allBindings() {
		switch {
		case t.primary.bindings.has(b):
		case t.removable(b):
			own = append(own, b)
		case ends[bindingEnd{cluster.ToExchange, b.Source}] && ends[bindingEnd{b.DestinationType, b.Destination}]:
			foreign = append(foreign, b)
		}
	}
	return own, foreign
}

func (t topology) unbind(bindings []cluster.Binding) []plan.Step {
	for _, b := range bindings {
		t.removes(b)
	}
	return t.optionalForWatcher(steps.UnbindAll(plan.Standby, bindings)...)
}

// copy gives the standby these policies, and then the exchanges, queues and bindings that it lacks, and removes the
// copies of those that the primary has no more. A queue that entries has as Expiring is left for the promotion.
func (t topology) copy(policies []plan.Step, entries map[string]protected, recheckRings bool) {
	drift := t.exchangeDrift()
	t.flag(plan.Block, "exchange-differs", drift.unlike, "exchange", "delete each there, and plan again",
		"Messages would be routed otherwise on %s", t.standby)
	t.flag(plan.Block, "queue-differs", t.unlikeQueues(), "queue", "delete each there, and run `warren dr protect`",
		"Messages would expire, overflow or be dead-lettered otherwise on %s", t.standby)
	t.then("Set the policies on "+t.standby.Context, policies...)
	removals := t.unbind(slice.Filter(t.standby.allBindings(), drift.goes))
	for _, e := range drift.obsolete {
		t.removes(e)
		removals = append(removals, t.optionalForWatcher(steps.DeleteExchange(plan.Standby, e))...)
	}
	t.then("Remove the exchanges that "+t.primary.Context+" no longer has", removals...)
	lane := t.stage("Declare the exchanges on %s", t.standby)
	for _, e := range drift.missing {
		t.makes(e)
		lane(e.Name, t.optionalForWatcher(steps.DeclareExchange(plan.Standby, e))...)
	}
	missing := func(wanted []cluster.Binding) []cluster.Binding { // once the obsolete exchanges are gone
		return slice.Filter(wanted, func(b cluster.Binding) bool { return !t.standby.bindings.has(b) || drift.goes(b) })
	}
	wanted := slices.Clone(drift.between)
	lane = t.stage("Declare and bind the queues on %s", t.standby)
	for _, q := range t.queues {
		bindings := t.primary.bindings.of(q.Name)
		if entries[q.Name].Expiring != nil {
			t.copiedBindings = append(t.copiedBindings, missing(bindings)...)
			continue
		}
		lane(q.Name, append(t.standby.declare(t.counterpart(q)), t.copyBindings(t.standby, missing(bindings))...)...)
		wanted = append(wanted, bindings...)
	}
	lane("exchanges", t.copyBindings(t.standby, missing(drift.between))...)
	own, foreign := t.extraBindings()
	t.then("Remove the bindings that "+t.primary.Context+" no longer has",
		t.unbind(slices.DeleteFunc(own, drift.goes))...)
	var kept objects
	for _, b := range foreign {
		kept.about(t.standby.id(b.Destination), "bound to %s with key %q", b.Source, b.RoutingKey)
	}
	t.flag(plan.Warn, "binding-not-ours", kept, "binding", "unbind each there, or bind it on "+t.primary.Context+" too",
		"Only %s routes by these, and warren leaves what it did not make", t.standby)
	t.orderRings(wanted, missing(wanted), recheckRings)
}

// orderRings gives each key of an exchange that hashes the same destination on the standby, which is to have
// wanted. No listing shows a ring's order, so with recheck a ring that lacks nothing is put in order too.
func (t topology) orderRings(wanted, missing []cluster.Binding, recheck bool) {
	var due []cluster.Binding
	var partial objects
	lane := t.stage("Put the consistent-hash rings of %s in order", t.standby)
	for _, x := range steps.Rings(t.primary.Snapshot, wanted) {
		ring := steps.From(x, wanted)
		if !recheck && len(steps.From(x, missing)) == 0 {
			continue
		}
		var absent []string
		for _, b := range steps.From(x, t.primary.Bindings) {
			if !slices.ContainsFunc(ring, b.Identical) {
				absent = append(absent, b.Destination)
			}
		}
		if len(absent) > 0 {
			partial.about(t.standby.id(x.Name), "without %s", text.List(absent, 3))
		} else if due = append(due, ring...); steps.IsRing(x) && t.primary.NodeCommand {
			lane(x.Name, t.optionalForWatcher(steps.CopyRing(plan.Standby, plan.Primary, x.Vhost, ring, true))...)
		}
	}
	t.flag(plan.Block, steps.CheckHashRing, partial, "exchange",
		"protect all of its queues; or accept this if order by key does not matter",
		"Keys would change queue on %s, where an exchange that hashes has fewer destinations", t.standby)
	steps.CheckRingCopy(&t.Plan, t.primary.Side, due)
}

// unlikeQueues are the standby's whose own arguments give a message another fate.
func (t topology) unlikeQueues() (unlike objects) {
	for _, q := range t.queues {
		settings := func(of cluster.Queue) cluster.Settings {
			arguments, _ := definitions.QuorumArguments(of.Arguments, t.standby.version)
			return cluster.SettingsOf(cluster.Quorum, arguments, t.policyFor(q), t.standby.version)
		}
		if changes := settings(*q).Differences(settings(t.counterpart(q))); len(changes) > 0 {
			unlike.about(q.QueueID, "%s", strings.Join(changes, "; "))
		}
	}
	return unlike
}

// checkDeadLetters warns of the queues whose dead letters would have nowhere to go on the standby.
// For those that hold messages which are bound to expire, it gives the verdict instead.
func (t topology) checkDeadLetters(verdict plan.Verdict) {
	router, there := cluster.NewRouter(t.primary.Snapshot), map[string]bool{}
	for _, q := range slices.Concat(t.queues, t.standby.queues()) {
		there[q.Name] = true
	}
	found := map[plan.Verdict]objects{}
	for _, q := range t.queues {
		settings := t.primary.policySet.Settings(q)
		lacking := slice.Filter(router.DeadLetterTargets(q.Vhost, settings),
			func(name string) bool { return !there[name] && !ours(name) })
		v := plan.Warn
		if q.Messages != cluster.Known[int64](0) && (settings.MessageTTL.Known || q.Consumers.Value == 0) {
			v = verdict
		}
		if len(lacking) > 0 {
			found[v] = append(found[v], plan.About(q.QueueID, "to %s", text.List(slice.Distinct(lacking), 3)))
		}
	}
	for v, queues := range found {
		t.flag(v, "dead-letters-lost", queues, "queue", "protect those queues too",
			"Dead letters would be dropped on %s, which lacks the queues that they go to", t.standby)
	}
}
