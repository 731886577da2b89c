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
	primary, standby *site
	queues           []*cluster.Queue
}

func (p *planner) topology(queues []*cluster.Queue) topology {
	return topology{p.draft, p.primary, p.standby, queues}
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
	// unlike are those that it has with another type, or other arguments.
	unlike objects
	// between are the bindings from exchange to exchange that it should have.
	between []cluster.Binding
}

func (t topology) exchangeDrift() (d exchangeDrift) {
	there, needed, skipped := map[string]cluster.Exchange{}, map[string]bool{}, map[string]bool{}
	for _, e := range t.standby.exchanges() {
		there[e.Name] = e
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
	d.between = slice.Filter(t.primary.Bindings, func(b cluster.Binding) bool {
		return b.Vhost == t.primary.vhost && b.DestinationType == cluster.ToExchange &&
			!ours(b.Source) && !skipped[b.Source] && !skipped[b.Destination]
	})
	return d
}

// extraBindings are the standby's that the primary does not have, though it has both their ends.
func (t topology) extraBindings() []cluster.Binding {
	ends := map[[2]string]bool{}
	for _, e := range t.primary.Exchanges {
		if e.Vhost == t.primary.vhost && !ours(e.Name) {
			ends[[2]string{cluster.ToExchange, e.Name}] = true
		}
	}
	for _, q := range t.queues {
		ends[[2]string{cluster.ToQueue, q.Name}] = true
	}
	return slice.Filter(t.standby.Bindings, func(b cluster.Binding) bool {
		return b.Vhost == t.standby.vhost && ends[[2]string{cluster.ToExchange, b.Source}] &&
			ends[[2]string{b.DestinationType, b.Destination}] && !t.primary.bindings.has(b)
	})
}

// copy gives the standby these policies, and then the exchanges, queues and bindings that it lacks.
// A queue that entries has as Expiring is left for the promotion.
func (t topology) copy(policies []plan.Step, entries map[string]protected, recheckRings bool) {
	drift := t.exchangeDrift()
	t.flag(plan.Block, "exchange-differs", drift.unlike, "exchange", "delete each there, and plan again",
		"Messages would be routed otherwise on %s", t.standby)
	t.checkArguments()
	t.then("Set the policies on "+t.standby.Context, policies...)
	lane := t.stage("Declare the exchanges on %s", t.standby)
	for _, e := range drift.missing {
		lane(e.Name, steps.DeclareExchange(plan.Standby, e))
	}
	wanted := slices.Clone(drift.between)
	lane = t.stage("Declare and bind the queues on %s", t.standby)
	for _, q := range t.queues {
		bindings := t.primary.bindings.of(q.Name)
		if binds := t.copyBindings(t.standby, t.missing(bindings)); entries[q.Name].Expiring == nil {
			lane(q.Name, append(t.standby.declare(t.counterpart(q)), binds...)...)
			wanted = append(wanted, bindings...)
		}
	}
	lane("exchanges", t.copyBindings(t.standby, t.missing(drift.between))...)
	t.then("Remove the bindings that "+t.primary.Context+" no longer has",
		steps.UnbindAll(t.standby.role, t.extraBindings())...)
	t.orderRings(wanted, recheckRings)
}

// orderRings gives each key of an exchange that hashes the same destination on the standby, which is to have
// wanted. No listing shows a ring's order, so with recheck a ring that lacks nothing is put in order too.
func (t topology) orderRings(wanted []cluster.Binding, recheck bool) {
	var due []cluster.Binding
	var partial objects
	lane := t.stage("Put the consistent-hash rings of %s in order", t.standby)
	for _, x := range steps.Rings(t.primary.Snapshot, wanted) {
		ring := steps.From(x, wanted)
		if !recheck && len(t.missing(ring)) == 0 {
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
			lane(x.Name, steps.CopyRing(plan.Standby, plan.Primary, x.Vhost, ring, true))
		}
	}
	t.flag(plan.Block, steps.CheckHashRing, partial, "exchange",
		"protect all of its queues; or accept this if order by key does not matter",
		"Keys would change queue on %s, where an exchange that hashes has fewer destinations", t.standby)
	steps.CheckRingCopy(&t.Plan, t.primary.Side, due)
}

func (t topology) checkArguments() {
	var unlike objects
	for _, q := range t.queues {
		settings := func(of cluster.Queue) cluster.Settings {
			arguments, _ := definitions.QuorumArguments(of.Arguments, t.standby.version)
			return cluster.SettingsOf(cluster.Quorum, arguments, t.policyFor(q), t.standby.version)
		}
		if changes := settings(*q).Differences(settings(t.counterpart(q))); len(changes) > 0 {
			unlike.about(q.QueueID, "%s", strings.Join(changes, "; "))
		}
	}
	t.flag(plan.Block, "queue-differs", unlike, "queue", "delete each there, and run `warren dr protect`",
		"Messages would expire, overflow or be dead-lettered otherwise on %s", t.standby)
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
		var lacking []string
		for _, b := range router.DeadLetterRoutes(q.Vhost, settings) {
			if !there[b.Destination] && !ours(b.Destination) {
				lacking = append(lacking, b.Destination)
			}
		}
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

// checkDrift warns of all in which the standby has fallen behind the primary and the record's entries.
func (t topology) checkDrift(entries map[string]protected) {
	drift := t.exchangeDrift()
	found := drift.unlike
	for _, e := range drift.missing {
		found.about(t.standby.id(e.Name), "no such exchange")
	}
	for _, b := range t.missing(drift.between) {
		found.about(t.standby.id(b.Destination), "not bound to %s with key %q", b.Source, b.RoutingKey)
	}
	for _, b := range t.extraBindings() {
		found.about(t.standby.id(b.Destination), "still bound to %s with key %q", b.Source, b.RoutingKey)
	}
	promoted := cluster.CompilePolicies(t.standby.policiesBut(holdPrefix), t.standby.version)
	for _, q := range t.queues {
		entry, recorded := entries[q.Name]
		if recorded && !sameJSON(entry, t.buffering(entry)) {
			found.about(q.QueueID, "its messages are not kept as its present arguments, policy and bindings need")
		}
		if missing := t.missing(t.primary.bindings.of(q.Name)); len(missing) > 0 && entry.Expiring == nil {
			found.about(q.QueueID, "lacks %s", someBindings(missing))
		}
		kind := t.counterpart(q).Type
		want, got := t.policyFor(q), t.comparable(promoted.ForQueue(q.QueueID, kind).Definition, kind)
		if !got.Equal(want) && !(len(want) == 0 && got.Equal(noPolicy)) {
			found.about(q.QueueID, "its policy would set %s, where the primary's sets %s", got.Words(), want.Words())
		}
	}
	t.flag(plan.Warn, "drift", found, "difference", "`warren dr protect` and `warren dr switchover` bring it into line",
		"The topology on %s has drifted", t.standby)
}
