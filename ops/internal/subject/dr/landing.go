package dr

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/internal/engine/steps"
	"github.com/warren/warren/ops/plan"
)

// Until a promotion, what a link brings must neither expire nor be dead-lettered on the standby:
//
//	link ─▶ its fanout exchange ─▶ the queue, or its held queue      under a hold policy
//	              │ unroutable            │ expired by its own TTL
//	              ╰──────▶ the catch ◀────╯
//
// The fanout exchange keeps routing keys, and routes no further copy for a CC header.

// actingArguments beat a hold policy, so a queue that has one needs a held queue.
var actingArguments = []string{"x-message-ttl", "x-expires", "x-max-length", "x-max-length-bytes", "x-dead-letter-exchange"}

// definition is how a queue is declared and bound.
type definition struct {
	Arguments cluster.Table     `json:"arguments,omitempty"`
	Bindings  []cluster.Binding `json:"bindings,omitempty"`
}

// landing is the standby's queue that the link fills.
func (q protected) landing() string {
	if q.Held {
		return heldName(q.Name)
	}
	return q.Name
}

// place works out, from the primary's queue as it is now, how the standby keeps its messages.
func (p *pair) place(entry protected, q *cluster.Queue, onPrimary *cluster.PolicySet, index bindings) protected {
	there := p.counterpart(q)
	settings := cluster.SettingsOf(there.Type, there.Arguments, p.policyFor(q, onPrimary), p.standby.Overview.Version)
	entry.Held = entry.Held || needsHeld(entry.Mode, &there, settings)
	entry.DeadLetters, entry.Limit, entry.Expiring = settings.DeadLetterExchange.Known, nil, nil
	// The queue itself has dropped a copy that is older than its limit.
	if settings.Bounded() && settings.Overflow == cluster.DropHead && entry.Mode == Copy {
		entry.Limit = cluster.Table{}
		for key, limit := range map[string]cluster.Opt[int64]{"max-length": settings.MaxLength, "max-length-bytes": settings.MaxBytes} {
			if limit.Known {
				entry.Limit[key] = limit.Value
			}
		}
	}
	if there.Arguments.Has("x-expires") {
		entry.Expiring = &definition{there.Arguments, slices.SortedFunc(slices.Values(index.of(q.Name)), func(a, b cluster.Binding) int {
			return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.RoutingKey, b.RoutingKey), cmp.Compare(a.PropertiesKey, b.PropertiesKey))
		})}
	}
	return entry
}

// needsHeld reports whether messages cannot wait in the standby's own queue, which will have these settings.
func needsHeld(mode Mode, there *cluster.Queue, settings cluster.Settings) bool {
	deadLetters := settings.DeadLetterExchange.Known
	return len(there.Arguments.Among(actingArguments)) > 0 ||
		deadLetters && settings.MessageTTL.Known || // a TTL starts as a message arrives, so one from under a hold would wait for ever
		mode == Move && settings.Bounded() || // more can gather than the queue has room for
		there.Type != cluster.Quorum && (deadLetters || there.Arguments.Has("x-overflow")) // no hold rules those of a classic queue
}

// placed is the queues of r with place applied to those that the primary has.
func (p *pair) placed(r *record) []protected {
	onPrimary, index, queues := p.primary.CompilePolicies(), p.bindings(p.primary), slices.Clone(r.Queues)
	for i, entry := range queues {
		if q, ok := p.primary.Queue(p.id(entry.Name)); ok {
			queues[i] = p.place(entry, q, onPrimary, index)
		}
	}
	return queues
}

// sameJSON compares what went through a broker with what has not yet.
func sameJSON[T any](a, b T) bool { return encoded(a) == encoded(b) }

func encoded(plain any) string {
	data, _ := json.Marshal(plain) // it is plain data
	return string(data)
}

// hold is the policy of a landing queue. It keeps the primary's TTL, expiry and dead-lettering away.
func (q protected) hold(copyLength int64) cluster.Table {
	hold := cluster.Table{"overflow": cluster.DropHead}
	maps.Copy(hold, q.Limit)
	switch {
	case q.Mode == Copy:
		hold["max-length"] = min(copyLength, q.Limit.Int("max-length").Or(copyLength))
	case q.DeadLetters:
		hold["overflow"], hold["dead-letter-strategy"] = cluster.RejectPublish, "at-least-once"
	}
	if q.DeadLetters {
		hold["dead-letter-exchange"] = catchName(q.Mode)
	}
	return hold
}

// holds are the policies of all the landing queues, and the bound on the catch for copies.
func (p *pair) holds(r *record) (policies []cluster.Policy) {
	groups, definitions := map[string][]string{}, map[string]cluster.Table{}
	add := func(definition cluster.Table, queues ...string) {
		stem := holdPrefix
		if !definition.Equal(protected{Mode: Copy}.hold(r.CopyLength)) {
			stem += digest(encoded(definition)) + "."
		}
		groups[stem], definitions[stem] = append(groups[stem], queues...), definition
	}
	var caught int64
	for _, q := range r.Queues {
		if add(q.hold(r.CopyLength), q.landing()); q.Held {
			add(harmless(), q.Name) // or a policy could delete the unused queue
		}
		if q.Mode == Copy && q.DeadLetters {
			caught++
		}
	}
	if len(r.names(Copy)) > 0 {
		add(protected{Mode: Copy}.hold(r.CopyLength*max(caught, 1)), catchName(Copy))
	}
	for _, stem := range sortedKeys(groups) {
		policies = append(policies, p.exactPolicies(stem, groups[stem], holdPriority, definitions[stem])...)
	}
	return policies
}

func (p *pair) heldQueue(side plan.Side, q protected) cluster.Queue {
	held := p.ownQueue(side, heldName(q.Name))
	if q.DeadLetters { // as the hold says, but also once that is gone
		held.Arguments["x-dead-letter-exchange"] = catchName(q.Mode)
	}
	return held
}

func (p *pair) fanout(name string) cluster.Exchange {
	return cluster.Exchange{Vhost: p.vhost, Name: name, Type: cluster.FanoutExchange, Durable: true}
}

// inlet is a link's exchange. A shovel destroys what its exchange cannot route, hence the alternate.
func (p *pair) inlet(q protected) cluster.Exchange {
	e := p.fanout(inletName(q))
	e.Arguments = cluster.Table{"alternate-exchange": catchName(q.Mode)}
	return e
}

func (p *pair) feeds(exchange, queue string) cluster.Binding {
	return cluster.Binding{Vhost: p.vhost, Source: exchange, Destination: queue, DestinationType: cluster.ToQueue}
}

// plumbing indexes the bindings of the links' own exchanges by source. An exchange without any has an empty entry.
type plumbing map[string][]cluster.Binding

func (p *pair) plumbing(side plan.Side) plumbing {
	index := plumbing{}
	for _, e := range side.Exchanges {
		if e.Vhost == p.vhost && ours(e.Name) {
			index[e.Name] = nil
		}
	}
	for _, b := range side.Bindings {
		if b.Vhost == p.vhost && ours(b.Source) {
			index[b.Source] = append(index[b.Source], b)
		}
	}
	return index
}

// leads reports whether an exchange reaches one queue and nothing else.
func (index plumbing) leads(exchange, queue string) bool {
	bound := index[exchange]
	return len(bound) == 1 && bound[0].DestinationType == cluster.ToQueue && bound[0].Destination == queue
}

// join makes an exchange on the standby lead to a queue.
func (p *pair) join(index plumbing, e cluster.Exchange, queue string) (changes []plan.Step) {
	bound, exists := index[e.Name]
	if !exists {
		changes = append(changes, steps.DeclareExchange(plan.Standby, e))
	}
	if !index.leads(e.Name, queue) {
		changes = append(append(changes, unbindSteps(plan.Standby, bound)...), steps.Bind(plan.Standby, p.feeds(e.Name, queue)))
	}
	return changes
}

// declareLasting declares a queue on the standby, if need be, with no way back: it will hold messages.
func (p *pair) declareLasting(q cluster.Queue) []plan.Step {
	if p.exists(p.standby, q.Name) {
		return nil
	}
	declare := steps.DeclareQueue(plan.Standby, q)
	declare.Undo = nil
	return []plan.Step{declare}
}

// openCatches makes one catch for each mode in use.
func (p *pair) openCatches(r *record) {
	index := p.plumbing(p.standby)
	var lanes []plan.Lane
	for _, mode := range modes {
		if name := catchName(mode); len(r.names(mode)) > 0 {
			lanes = append(lanes, lane(name, append(p.declareLasting(p.ownQueue(p.standby, name)), p.join(index, p.fanout(name), name)...)...))
		}
	}
	p.plan.Add("Catch what would expire or be unroutable on "+p.standby.Context, 0, lanes...)
}

// dropExchange deletes one of the links' exchanges. Where exchanges were not read, it may or may not be there.
func (p *pair) dropExchange(role plan.Role, index plumbing, e cluster.Exchange) []plan.Step {
	bound, exists := index[e.Name]
	if !exists && p.Sides[role].Has(cluster.PartExchanges) {
		return nil
	}
	step := steps.DeleteExchange(role, e)
	step.Undo = append(step.Undo, bindSteps(role, bound)...)
	return []plan.Step{step}
}

// dropEmpty deletes a queue of warren's, if the side has it.
func (p *pair) dropEmpty(role plan.Role, name string) []plan.Step {
	if q, ok := p.Sides[role].Queue(p.id(name)); ok {
		return []plan.Step{steps.DeleteQueue(role, *q)}
	}
	return nil
}

// checkLandings blocks where a policy that outranks the holds would expire or drop what the links bring for some queues.
func (p *pair) checkLandings(r *record, queues []string) {
	wanted, entries, version := map[string]cluster.Table{}, r.byName(), p.standby.Overview.Version
	for _, name := range queues {
		q := entries[name]
		if wanted[q.landing()] = q.hold(r.CopyLength); q.Mode == Move {
			wanted[catchName(Move)] = nil
		}
	}
	others := p.policies(p.standby, func(policy cluster.Policy) bool { return !named(holdPrefix, heldPolicy)(policy) })
	set := cluster.CompilePolicies(slices.Concat(others, p.holds(r), []cluster.Policy{p.beneathHolds()}), version)
	var harmed []plan.Object
	for _, name := range sortedKeys(wanted) {
		applied := set.ForQueue(p.id(name), cluster.Quorum)
		want, got := cluster.SettingsOf(cluster.Quorum, nil, wanted[name], version), cluster.SettingsOf(cluster.Quorum, nil, applied.Definition, version)
		if changes := want.Differences(got); len(changes) > 0 {
			harmed = append(harmed, plan.About(p.id(name), "under %s: %s", strings.TrimSpace(applied.PolicyName()+" "+applied.OperatorName()), strings.Join(changes, "; ")))
		}
	}
	p.flagDropping(p.standby, harmed)
}

func (p *pair) flagDropping(side plan.Side, queues []plan.Object) {
	p.flag(plan.Block, "policy-would-drop", queues, "queue", "A policy that outranks warren's would expire or drop messages that "+side.Context+" must keep",
		"keep that policy's pattern from matching these queues")
}
