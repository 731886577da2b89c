package dr

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/mover"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
)

// buffers plans where messages wait on a standby. Until a promotion, they must neither expire nor be dead-lettered:
//
//	link ─▶ its fanout exchange ─▶ the queue, or its held queue      under a hold policy
//	              │ unroutable            │ expired by its own TTL
//	              ╰──────▶ the catch ◀────╯
//
// The fanout exchange keeps routing keys, and routes no further copy for a CC header.
type buffers struct {
	*draft
	*site
}

func (p *planner) buffers(s *site) buffers { return buffers{p.draft, s} }

// actingArguments beat a hold policy, so a queue that has one needs a held queue.
var actingArguments = []string{
	"x-message-ttl", "x-expires", "x-max-length", "x-max-length-bytes", "x-dead-letter-exchange",
}

// buffering works out, from the primary's queue as it is now, how the standby keeps its messages.
func (t topology) buffering(entry protected) protected {
	q, ok := t.primary.queue(entry.Name)
	if !ok {
		return entry
	}
	there := t.counterpart(q)
	settings := cluster.SettingsOf(there.Type, there.Arguments, t.policyFor(q), t.standby.version)
	entry.DeadLetters, entry.Expiring = settings.DeadLetterExchange.Known, nil
	entry.Overtaken = entry.Mode == Copy && t.standby.version.AtLeast(4, 0, 0)
	switch {
	case len(there.Arguments.Among(actingArguments)) > 0,
		// A TTL starts as a message arrives, so one from under a hold would wait for ever.
		entry.DeadLetters && settings.MessageTTL.Known,
		// The watcher may look at a message, and give it back.
		entry.Mode == Copy && !toleratesRequeue(settings) &&
			(there.Arguments.Has("x-delivery-limit") || there.Arguments.Has("x-delayed-retry-type")),
		// More can gather than the queue has room for.
		entry.Mode == Move && settings.Bounded(),
		// No hold rules these for a classic queue.
		there.Type != cluster.Quorum && (entry.DeadLetters || there.Arguments.Has("x-overflow")):
		entry.Held = true
	}
	if there.Arguments.Has("x-expires") {
		entry.Expiring = &declaration{there.Arguments, slices.Clone(t.primary.bindings.of(q.Name))}
		slices.SortFunc(entry.Expiring.Bindings, func(a, b cluster.Binding) int {
			return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.RoutingKey, b.RoutingKey),
				cmp.Compare(a.PropertiesKey, b.PropertiesKey))
		})
	}
	return entry
}

// toleratesRequeue reports whether a message that is given back is neither dropped nor delayed for it.
func toleratesRequeue(s cluster.Settings) bool {
	return mover.WindowFor(s.DeliveryLimit) > 1 && !s.Retry.On()
}

// destination is the standby's queue that the link fills.
func (q protected) destination() string {
	if q.Held {
		return heldName(q.Name)
	}
	return q.Name
}

// hold is the policy of the destination. It keeps the primary's TTL, expiry and dead-lettering away.
func (q protected) hold(copyLength int64) cluster.Table {
	hold := cluster.Table{"overflow": cluster.DropHead}
	switch {
	case q.Mode == Copy:
		hold["max-length"] = copyLength
	case q.DeadLetters:
		hold["overflow"], hold["dead-letter-strategy"] = cluster.RejectPublish, "at-least-once"
	}
	if q.DeadLetters {
		hold["dead-letter-exchange"] = catchName(q.Mode)
	} else if q.Overtaken {
		hold["dead-letter-exchange"] = catchName(dropped)
	}
	return hold
}

// A full quorum queue of 4.x drops what it would deliver next, which can be the newest message if that has a high
// priority. So what a bound drops there goes to one more catch: a classic queue, which is first in, first out.
const dropped Mode = "dropped"

const normalPriority = 4

func (r *pairRecord) overtaken() bool {
	return slices.ContainsFunc(r.Queues, func(q protected) bool { return q.Overtaken })
}

// harmless is the definition of a policy that is only there to outrank others, and cannot be empty.
var harmless = cluster.Table{"overflow": cluster.RejectPublish}

// holds are the policies of all the destinations, and the bound on the catch for copies.
func (r *pairRecord) holds() []cluster.Policy {
	groups, plain := policyGroups{}, protected{Mode: Copy, Overtaken: r.overtaken()}
	add := func(definition cluster.Table, queue string) {
		stem := holdPrefix
		if !definition.Equal(plain.hold(r.CopyLength)) {
			stem += digest(encoded(definition)) + "."
		}
		groups.add(stem, definition, queue)
	}
	var caught int64
	for _, q := range r.Queues {
		if add(q.hold(r.CopyLength), q.destination()); q.Held {
			add(harmless, q.Name) // or a policy could delete the unused queue
		}
		if q.Mode == Copy && q.DeadLetters {
			caught++
		}
	}
	if r.uses(Copy) {
		add(plain.hold(r.CopyLength*max(caught, 1)), catchName(Copy))
	}
	if r.overtaken() {
		add(protected{Mode: Copy}.hold(max(r.CopyLength, defaultCopyLength)), catchName(dropped))
	}
	return groups.policies(r.Vhost, holdPriority)
}

// beneathHolds keeps a catch-all's TTL or limit away from warren's own queues, also while they have no hold.
func (b buffers) beneathHolds() []cluster.Policy {
	return []cluster.Policy{queuePolicy(b.vhost, heldPolicy, beneathHolds.String(), matchPriority, harmless)}
}

var beneathHolds = regexp.MustCompile("^(" + regexp.QuoteMeta(heldPrefix) + "|" + regexp.QuoteMeta(catchPrefix) + "|" +
	regexp.QuoteMeta(processedPrefix) + ")")

func (b buffers) setHolds(r *pairRecord) []plan.Step {
	lasting := func(s plan.Step) plan.Step { return s.UndoneBy() } // the queues may outlive a rollback
	beneath := slice.Map(b.setPolicies(b.beneathHolds(), heldPolicy), lasting)
	return append(beneath, b.setPolicies(r.holds(), holdPrefix)...)
}

// checkHolds blocks where a policy that outranks the holds would expire or drop what links bring for these queues.
func (b buffers) checkHolds(r *pairRecord, queues []string) {
	wanted, entries := map[string]cluster.Table{}, r.byName()
	for _, name := range queues {
		q := entries[name]
		if wanted[q.destination()] = q.hold(r.CopyLength); q.Mode == Move {
			wanted[catchName(Move)] = nil
		}
	}
	all := slices.Concat(b.policiesExcept(holdPrefix, heldPolicy), r.holds(), b.beneathHolds())
	set := cluster.CompilePolicies(all, b.version)
	under := func(t cluster.Table) cluster.Settings { return cluster.SettingsOf(cluster.Quorum, nil, t, b.version) }
	var harmed objects
	for _, name := range slice.Keys(wanted) {
		applied := set.ForQueue(b.id(name), cluster.Quorum)
		if changes := under(wanted[name]).Differences(under(applied.Definition)); len(changes) > 0 {
			harmed.about(b.id(name), "under %s: %s", policyNames(applied), strings.Join(changes, "; "))
		}
	}
	b.flagDropping(b.site, harmed)
}

func (b buffers) declareHeld(q protected) []plan.Step { return b.declare(b.heldFor(q)) }

func (b buffers) heldFor(q protected) cluster.Queue {
	held := b.ownQueue(heldName(q.Name))
	if q.DeadLetters { // as the hold says, but also once that is gone
		arguments := cluster.Table{"x-dead-letter-exchange": catchName(q.Mode)}
		maps.Copy(arguments, held.Arguments)
		held.Arguments = arguments
	}
	return held
}

func (b buffers) fanout(name string) cluster.Exchange {
	return cluster.Exchange{Vhost: b.vhost, Name: name, Type: cluster.FanoutExchange, Durable: true}
}

// linkExchange has an alternate, since a shovel destroys what its exchange cannot route.
func (b buffers) linkExchange(q protected) cluster.Exchange {
	e := b.fanout(linkExchangeName(q))
	e.Arguments = cluster.Table{"alternate-exchange": catchName(q.Mode)}
	return e
}

func (b buffers) route(e cluster.Exchange, queue string) (changes []plan.Step) {
	bound, exists := b.ownExchanges[e.Name]
	if !exists {
		changes = append(changes, steps.DeclareExchange(b.role, e))
	}
	if b.routesOnlyTo(e.Name, queue) {
		return changes
	}
	binding := cluster.Binding{Vhost: b.vhost, Source: e.Name, Destination: queue, DestinationType: cluster.ToQueue}
	return append(append(changes, steps.UnbindAll(b.role, bound)...), steps.Bind(b.role, binding))
}

// deleteExchange deletes one of warren's. Where exchanges were not read, it may or may not be there.
func (b buffers) deleteExchange(e cluster.Exchange) []plan.Step {
	bound, exists := b.ownExchanges[e.Name]
	if !exists && b.Has(cluster.PartExchanges) {
		return nil
	}
	step := steps.DeleteExchange(b.role, e)
	return []plan.Step{step.UndoneBy(append(step.Undo, steps.BindAll(b.role, bound)...)...)}
}

func (b buffers) declareCatches(r *pairRecord) {
	lane := b.stage("Catch what would expire or be unroutable on %s", b.site)
	catches := slice.Filter(modes, r.uses)
	if r.overtaken() {
		catches = append(catches, dropped)
	}
	for _, name := range slice.Map(catches, catchName) {
		lane(name, append(b.declare(b.ownQueue(name)), b.route(b.fanout(name), name)...)...)
	}
}

// emptyCatch sends what a catch has for some queues to those queues, on the site to.
func (b buffers) emptyCatch(mode Mode, to *site, queues []string, when timing) []plan.Step {
	if !b.hasQueue(catchName(mode)) {
		return nil
	}
	args := emptyCatch{b.guard, mode, queues, to.role, when}
	return []plan.Step{b.step(args, "Return what %s has caught to its queues", catchName(mode))}
}

// deleteCatch deletes a catch once it gets no more, and these steps have emptied it.
func (b buffers) deleteCatch(mode Mode, empty ...plan.Step) []plan.Step {
	if name := catchName(mode); b.hasQueue(name) {
		return slices.Concat(b.deleteExchange(b.fanout(name)), empty, b.deleteEmpty(name))
	}
	return nil
}

// discardCopyCatch deletes the catches for copies that nobody needs, with what they hold.
func (b buffers) discardCopyCatch() (changes []plan.Step) {
	for _, name := range slice.Filter([]string{catchName(Copy), catchName(dropped)}, b.hasQueue) {
		changes = append(append(changes, b.deleteExchange(b.fanout(name))...), b.discardUndoably(b.site, name))
	}
	return changes
}
