package dr

import (
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/record"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

const (
	// tapBytes keeps a tap whose link is down from raising the disk alarm, which blocks every publisher.
	tapBytes = 1 << 30
	// overflowLength is how many of the messages that taps drop are kept as evidence.
	overflowLength = 1000
)

// copying are the exchange types that give a message to every binding that matches.
// With any other, such as a consistent hash, a tap would take messages from its queue.
var copying = []string{
	"direct", "topic", "fanout", "headers", "x-delayed-message", "x-recent-history", "x-message-deduplication",
}

// taps plans the queues that get a copy of what the protected ones get, for the links to read.
type taps struct {
	*draft
	*site
}

func (p *planner) taps(s *site) taps { return taps{p.draft, s} }

func (r *pairRecord) tapPolicies() []cluster.Policy {
	if !r.uses(Copy) {
		return nil
	}
	return []cluster.Policy{
		queuePolicy(r.Vhost, tapsPolicy, "^"+regexp.QuoteMeta(tapPrefix), holdPriority, cluster.Table{
			"max-length": r.TapLength, "max-length-bytes": tapBytes, "overflow": cluster.DropHead,
			"dead-letter-exchange": "", "dead-letter-routing-key": overflowQueue,
		}),
		queuePolicy(r.Vhost, overflowPolicy, cluster.ExactPattern(overflowQueue), holdPriority, cluster.Table{
			"max-length": overflowLength, "max-length-bytes": tapBytes / 16, "overflow": cluster.DropHead,
		}),
	}
}

func (t taps) names() []string { return slice.Filter(t.queueNames(), isTap) }

// unbound are the bindings of a queue that its tap lacks, and stray those that only the tap has.
func (t taps) unbound(queue, tap string) []cluster.Binding {
	return t.bindings.lacking(queue, tap, tap)
}

func (t taps) stray(queue, tap string) []cluster.Binding {
	if t.beingRedeclared(queue) {
		return nil
	}
	return t.bindings.lacking(tap, queue, tap)
}

// pickingExchanges has the types of the exchanges that are not copying, by name.
func (t taps) pickingExchanges() map[string]string {
	types := map[string]string{}
	for _, e := range t.exchanges() {
		if !slices.Contains(copying, e.Type) {
			types[e.Name] = e.Type
		}
	}
	return types
}

// create gives each copied queue a tap with its bindings and no others.
// That of a queue which is gone is left without bindings, so that it swallows nothing.
func (t taps) create(r *pairRecord) {
	declare := func(name string, wanted bool) []plan.Step {
		if !wanted || t.hasQueue(name) {
			return nil
		}
		return []plan.Step{steps.DeclareQueue(t.role, t.ownQueue(name)).UndoneBy(t.discard(t.site, name))}
	}
	bounds := t.setPolicies(r.tapPolicies(), tapsPolicy, overflowPolicy)
	t.then("Bound the taps on "+t.Context, append(bounds, declare(overflowQueue, r.uses(Copy))...)...)

	stamp := stampTaps{Vhost: t.vhost}
	lane, picking := t.stage("Tap the queues on %s", t.site), t.pickingExchanges()
	for _, queue := range r.names(Copy) {
		tap := tapName(queue)
		missing := slice.Filter(t.unbound(queue, tap), func(b cluster.Binding) bool { return picking[b.Source] == "" })
		changes := append(declare(tap, t.hasQueue(queue)), t.copyBindings(t.site, missing)...)
		if len(changes) > 0 {
			stamp.Queues = append(stamp.Queues, queue)
		}
		if t.hasQueue(queue) && !t.hasQueue(tap) {
			stamp.New = append(stamp.New, queue)
		}
		lane(queue, append(changes, steps.UnbindAll(t.role, t.stray(queue, tap))...)...)
	}
	if len(stamp.Queues) > 0 {
		t.single(t.stamp(stamp))
	}
}

func (t taps) stamp(args stampTaps) plan.Step {
	return t.step(args, "Note from when the taps get what their queues do").Optional()
}

// retire stops a tap, keeps what it has not delivered, and deletes it.
func (t taps) retire(serial int, tap string) (unbind, remove []plan.Step) {
	return steps.UnbindAll(t.role, t.bindings.of(tap)), []plan.Step{
		t.setAside(t.site, Undelivered, serial, tap, strings.TrimPrefix(tap, tapPrefix)),
		steps.DeleteQueue(t.role, t.ownQueue(tap)),
	}
}

// retireAll clears a standby of the taps of its time as the primary, or that came with imported definitions.
func (t taps) retireAll(serial int) {
	lane := t.stage("Remove the taps of %s, and keep what they hold", t.site)
	for _, tap := range t.names() {
		lane(tap, slices.Concat(t.retire(serial, tap))...)
		t.showAside(t.site, Undelivered, serial, tap, strings.TrimPrefix(tap, tapPrefix))
	}
}

// discardAll is for when all that the taps hold is in their queues too, or has been processed.
func (t taps) discardAll() {
	lane := t.stage("Remove the taps")
	for _, tap := range t.names() {
		lane(tap, t.discardUndoably(t.site, tap, t.bindings.of(tap)...))
	}
}

func (t taps) removeShared() (changes []plan.Step) {
	if t.hasQueue(overflowQueue) {
		changes = append(changes, t.discardUndoably(t.site, overflowQueue))
	}
	changes = append(changes, t.setPolicies(nil, tapsPolicy, overflowPolicy)...)
	if tapsRecords.In(t.Snapshot, t.vhost).Readable {
		changes = append(changes, record.Set(t.role, "Delete the taps' record", t.Snapshot, tapsRecords, t.vhost, nil))
	}
	return changes
}

// checkTappable blocks where a tap that is new, or gets new bindings, would copy nothing or take from its queue.
func (t taps) checkTappable(copied, added []string) {
	var unbound, stealing objects
	picking := t.pickingExchanges()
	for _, queue := range copied {
		if !slices.Contains(added, queue) && len(t.unbound(queue, tapName(queue))) == 0 {
			continue
		}
		bound := t.bindings.of(queue)
		if len(bound) == 0 {
			unbound.about(t.id(queue), "")
		}
		if i := slices.IndexFunc(bound, func(b cluster.Binding) bool { return picking[b.Source] != "" }); i >= 0 {
			stealing.about(t.id(queue), "bound to %s, of type %s", bound[i].Source, picking[bound[i].Source])
		}
	}
	t.flag(plan.Block, "no-bindings", unbound, "queue", "bind each to an exchange and publish there, or use --mode move",
		"With no bindings to tap, nothing would be copied")
	t.refuseAny("tap-would-take", stealing, "leave them out, or use --mode move",
		"An exchange that picks one queue for each message would give the tap messages that the queue should get")
}

// checkPolicies judges the taps under policies, which an operator policy or a higher priority can override.
func (t taps) checkPolicies(queues []string, policies []cluster.Policy, onExpiry plan.Verdict) {
	set := cluster.CompilePolicies(policies, t.version)
	var rejecting, expiring objects
	for _, queue := range queues {
		tap := t.ownQueue(tapName(queue))
		applied := set.ForQueue(tap.QueueID, tap.Type)
		if rejects, expires := steps.TapHazards(set.Settings(&tap)); rejects {
			rejecting.about(tap.QueueID, "under %s: %s", policyNames(applied), applied.Definition.Words())
		} else if expires {
			expiring.about(tap.QueueID, "under %s", policyNames(applied))
		}
	}
	remedy := t.AskProvider("keep that policy's pattern from matching names that start with " + prefix)
	t.refuseAny("tap-would-reject", rejecting, remedy,
		"While its link is down, a tap under these policies would make publishers fail")
	t.flag(onExpiry, "tap-expires", expiring, "tap", remedy, "A policy expires what waits for the link")
}

// checkExtra finds the taps that get what their queues do not.
func (t taps) checkExtra(queues []linkedQueue) {
	var extra objects
	for _, l := range queues {
		if tap := l.tap(); l.mode == Copy && ours(tap.Name) && tap.Vhost == t.vhost {
			if stray := t.stray(l.from.Name, tap.Name); len(stray) > 0 {
				extra.about(l.from, "its tap still has %s", someBindings(stray))
			}
		}
	}
	t.flag(plan.Block, "tap-extra", extra, "queue", "`warren dr protect` unbinds it",
		"A tap takes messages that would be returned, or reach an alternate exchange, and gives them to the standby")
}

// fault says why a tap cannot get all that its queue does, or is empty.
func (t taps) fault(l linkedQueue) string {
	tap := l.tap().Name
	switch unbound := t.unbound(l.from.Name, tap); {
	case tap == "" || l.from.Vhost != t.vhost || !t.hasQueue(l.from.Name):
	case !t.hasQueue(tap):
		return "its tap is gone"
	case len(unbound) > 0:
		return "its tap lacks " + someBindings(unbound)
	}
	return ""
}

// fullness is empty unless a tap drops a message for each that it gets.
func (t taps) fullness(l linkedQueue) string {
	if q, ok := t.Queue(l.tap()); ok {
		if limit := t.policySet.Settings(q).MaxLength; limit.Known && q.Ready.Value >= limit.Value {
			return "its tap is full, at " + messages(limit)
		}
	}
	return ""
}
