package stopgap

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// checkDrops is the block for every way in which a setting can cost messages.
const checkDrops = "drops-messages"

// wouldDrop counts, in a plan, the messages that go at once.
const wouldDrop = "would_drop"

// judge adds what the edits change, and the checks that hold in either direction.
func (v *preview) judge(p *plan.Plan) {
	for _, e := range v.edits {
		if names := e.Touched(); e.Queue == "" && e.Before != nil && e.After != nil && names != nil {
			p.Change(e.After.Kind()+" "+e.After.Name, showKeys(e.Before.Definition, names), showKeys(e.After.Definition, names))
		}
	}
	for _, e := range v.effects {
		p.Change(e.String(), e.show(e.old, e.was), e.show(e.next, e.is))
	}
	v.checkReach(p)
	v.checkLosses(p)
	v.checkDeadLetters(p)
	if slices.ContainsFunc(v.effects, func(e effect) bool { return e.overflowFirst }) {
		p.Note("The overflow is set first: a classic queue that is given both at once drops down to the limit.")
	}
}

// show words the changed keys. For one that no policy sets, it says what the queue goes by instead.
func (e effect) show(definition cluster.Table, settings cluster.Settings) string {
	return strings.Join(slice.Map(e.changedKeys(), func(name string) string {
		switch {
		case definition.Has(name):
		case e.Arguments.Has("x-" + name):
			return name + " " + showArgument(e.Queue, name) + " by argument"
		case name == deliveryLimit && settings.DefaultLimit:
			return fmt.Sprint(name, " ", cluster.DefaultDeliveryLimit, " by default")
		case name == overflow:
			return name + " " + cluster.DropHead
		}
		return showKeys(definition, []string{name})
	}), ", ")
}

// flag adds a check about the queues of which say has something to say.
func (v *preview) flag(p *plan.Plan, check plan.Check, say func(effect) string) bool {
	var objects []plan.Object
	for _, e := range v.effects {
		if said := say(e); said != "" {
			objects = append(objects, plan.About(e.QueueID, "%s", said))
		}
	}
	return p.Flag(check, objects)
}

// checkReach compares every queue of the vhost before and after. No key that is changed here is an exchange's.
func (v *preview) checkReach(p *plan.Plan) {
	named, whole := map[string]bool{}, false
	for _, e := range v.edits {
		named[e.Queue], whole = true, whole || e.Queue == ""
	}
	if !whole {
		strays := v.flag(p, plan.Check{
			ID: "other-queues", Verdict: plan.Block, Final: true, Summary: "Other queues would change too",
		}, func(e effect) string { return when(!named[e.Name], e.show(e.next, e.is)) })
		if !strays {
			p.Pass("other-queues", "No other queue or exchange changes")
		}
		return
	}
	moved := v.flag(p, plan.Check{
		ID: "key-unsupported", Verdict: plan.Block,
		Summary: "Some queues would come under another policy, for a key that their type does not take",
		Remedy:  "set the key for the queues that take it, by marking them or with --also",
	}, func(e effect) string {
		was, is := v.before.ForQueue(e.QueueID, e.Type), v.after.ForQueue(e.QueueID, e.Type)
		from, to := was.PolicyName(), is.PolicyName()
		if from == to {
			from, to = was.OperatorName(), is.OperatorName()
		}
		deleted := slices.ContainsFunc(v.edits, func(x edit) bool { return x.After == nil && x.Before.Same(was.Policy) })
		return when(from != to && !deleted,
			fmt.Sprintf("a %s queue, under %s instead of %s", e.Type, cmp.Or(to, "no policy"), cmp.Or(from, "no policy")))
	})
	if !moved {
		p.Pass("other-queues", "%s, and no exchange", text.CountVerb(len(v.effects), "queue", "changes", "change"))
	}
}

func when(holds bool, said string) string {
	if holds {
		return said
	}
	return ""
}

// excess is how many ready messages are over the queue's new limits. By size it is an estimate.
func (v *preview) excess(e effect) (n cluster.Opt[int64], estimate bool) {
	queued := e.Holdings().Queued() // delayed retries count too
	if !queued.Known || queued.Value == 0 {
		return queued, false
	}
	n = cluster.Known(max(queued.Value-e.is.MaxLength.Or(math.MaxInt64), 0))
	if !e.is.MaxBytes.Known {
		return n, false
	}
	detail, ok := v.Detail(e.QueueID)
	if !ok || !detail.ReadyBytes.Known || detail.Ready.Value+detail.Delayed.Value == 0 {
		return cluster.Opt[int64]{}, false
	}
	if average := float64(detail.ReadyBytes.Value) / float64(detail.Ready.Value+detail.Delayed.Value); average > 0 {
		if bySize := queued.Value - int64(min(float64(e.is.MaxBytes.Value)/average, largest)); bySize > n.Value {
			return cluster.Known(bySize), true
		}
	}
	return n, false
}

// loss is what a change costs one queue.
type loss struct {
	// atOnce are the messages that go as the change is made.
	atOnce int64
	ways   []string
}

func (l *loss) add(format string, args ...any) { l.ways = append(l.ways, fmt.Sprintf(format, args...)) }

func (v *preview) loss(e effect) (l loss) {
	h, outcome := e.Holdings(), "dropped"
	if e.is.DeadLetterExchange.Known {
		outcome = "dead-lettered"
	}
	if e.Type == cluster.Stream {
		if e.shortensRetention() && !h.Empty() {
			l.add("up to %s are deleted, in whole segments from the oldest on", cluster.Amount(e.Messages, "message"))
		}
		return l
	}
	drops := e.is.Overflow == cluster.DropHead || e.needsOverflowFirst() && !e.overflowFirst
	if drops && e.is.Bounded() && (e.lowersLimit() || e.was.Overflow != cluster.DropHead) {
		switch n, estimate := v.excess(e); {
		case !n.Known:
			l.add("what is over the limit is %s at once, and could not be counted", outcome)
		case n.Value > 0:
			l.atOnce += n.Value
			l.add("%s%s of its %s %s %s at once, oldest first", when(estimate, "about "), text.Number(n.Value),
				text.Count(h.Queued().Value, "ready"+when(h.Held.Value > 0, " or delayed")+" message"),
				text.Agree(n.Value, "is", "are"), outcome)
		}
	}
	if e.is.DropsHead() && (e.lowersLimit() || e.was.Overflow != cluster.DropHead) {
		detail, _ := v.Detail(e.QueueID)
		if over := min(e.is.Excess(h.Queued().Value+e.Unacked.Value, detail), e.Unacked.Value); over > 0 {
			l.add("%s %s if its consumers give back the %s that they hold, as when they disconnect",
				text.CountVerb(over, "message", "is", "are"), outcome, text.Number(e.Unacked.Value))
		}
	}
	if e.endsDeadLettering() && !h.Empty() {
		l.add("any of its %s that expires, is rejected or overflows is dropped, and no longer dead-lettered", h)
	}
	if e.was.AtLeastOnce && !e.is.AtLeastOnce && h.Held != cluster.Known[int64](0) {
		l.atOnce += h.Held.Value
		l.add("it deletes the dead letters that it holds (%s), since dead-lettering is no longer at-least-once",
			cluster.Amount(h.Held, "message"))
	}
	if lowers(e.was.MessageTTL, e.is.MessageTTL) && !h.Empty() {
		l.add("its %s keep their old expiry, but new ones wait behind them and are %s after %s",
			h, outcome, show(e.next, messageTTL))
	}
	if lowers(e.was.DeliveryLimit, e.is.DeliveryLimit) && !h.Empty() {
		l.add("any of its %s that has been returned %s is %s at its next return", h,
			text.Count(e.is.DeliveryLimit.Value, "time"), outcome)
	}
	if lowers(e.was.Expires, e.is.Expires) && e.Consumers.Value == 0 {
		l.add("no consumer is seen, so after %s the queue is deleted, with its bindings and %s", show(e.next, expires), h)
	}
	return l
}

func (v *preview) checkLosses(p *plan.Plan) {
	var atOnce int64
	for _, e := range v.effects {
		atOnce += v.loss(e).atOnce
	}
	summary := "The new settings can drop messages"
	if atOnce > 0 {
		summary = "The new settings drop " + text.Count(atOnce, "message") + " at once"
	}
	if p.Counts == nil {
		p.Counts = map[string]int64{}
	}
	p.Counts[wouldDrop] += atOnce
	lost := v.flag(p, plan.Check{
		ID: checkDrops, Verdict: plan.Block, Summary: summary,
		Remedy: "let the queue drain, or move its messages first",
	}, func(e effect) string { return strings.Join(v.loss(e).ways, "; ") })
	if !lost && len(v.effects) > 0 {
		p.Pass(checkDrops, "No message that is there now is dropped")
	}

	v.flag(p, plan.Check{ID: "drops-oldest", Verdict: plan.Warn,
		Summary: "Once the queue is full, each new message drops the oldest, and no publisher is told",
		Remedy:  "add overflow=reject-publish to refuse publishers instead"},
		func(e effect) string {
			return when(!lost && e.Type != cluster.Stream && e.is.DropsHead() && e.lowersLimit() &&
				!e.is.DeadLetterExchange.Known, "it holds "+e.Holdings().String())
		})
	v.flag(p, plan.Check{ID: "rejects-publishers", Verdict: plan.Warn,
		Summary: "Publishers are refused until the queue is under its limit"},
		func(e effect) string {
			n, _ := v.excess(e)
			if e.Type == cluster.Stream || e.is.Overflow == cluster.DropHead || !e.is.Bounded() || !e.needsCount() ||
				n == cluster.Known[int64](0) {
				return ""
			}
			return cluster.Amount(n, "message") + " over" +
				when(e.Type == cluster.Classic, "; a restart of its node drops those")
		})
	v.flag(p, plan.Check{
		ID: "consumer-timeout", Verdict: plan.Warn,
		Summary: "A consumer that has held a message for longer loses its channel",
	}, func(e effect) string {
		// From 4.3 a consumer keeps the timeout that it subscribed with.
		return when(e.shortensTimeout() && !v.Overview.Version.AtLeast(4, 3, 0) &&
			e.Unacked != cluster.Known[int64](0), cluster.Amount(e.Unacked, "unacknowledged message"))
	})
	v.flag(p, plan.Check{ID: "expires", Verdict: plan.Warn,
		Summary: "The queue is deleted, with its messages, once its consumers have been away that long"},
		func(e effect) string {
			return when(lowers(e.was.Expires, e.is.Expires) && e.Consumers.Value > 0, show(e.next, expires))
		})
	if slices.ContainsFunc(v.effects, func(e effect) bool { return lowers(e.is.MessageTTL, e.was.MessageTTL) }) {
		p.Warn("old-expiry", "to save them, move them to another queue",
			"Messages that are there now still expire by the old TTL")
	}
}
