package definitions

import (
	"fmt"
	"slices"
	"strings"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/text"
)

// keepSettings repairs what the edits did to queues and exchanges. It prefers
// keeping an emptied policy, which also serves queues declared later, to a policy that lists names.
func (c *converter) keepSettings() {
	c.now = make([]cluster.Applied, len(c.was))
	after := c.compile()
	changed := c.changedQueues(after)
	for c.keepNeededPolicies(after, changed) {
		after = c.compile()
		changed = c.changedQueues(after)
	}
	if c.keepShields() {
		after = c.compile()
		changed = c.changedQueues(after)
	}
	if pins := c.planPins(changed); len(pins) > 0 {
		c.addPins(pins)
		after = c.compile()
	}
	c.listPolicyChanges()
	for _, i := range changed {
		q := &c.Queues[i]
		c.now[i] = after.ForQueue(q.QueueID, q.Type)
		for _, loss := range c.losses(i, c.now[i]) {
			c.Losses = append(c.Losses, aboutQueue(q, loss))
		}
	}
	c.changedExchanges(after, func(x cluster.Exchange, _, _ cluster.Applied, differences []string) {
		c.Losses = append(c.Losses, Change{
			Kind: "exchange", Vhost: x.Vhost, Name: x.Name, Text: strings.Join(differences, "; "),
		})
	})
	c.noteDeliveryLimits()
}

func (c *converter) changedQueues(after *cluster.PolicySet) (changed []int) {
	for i := range c.Queues {
		q := &c.Queues[i]
		if c.now[i] = after.ForQueue(q.QueueID, q.Type); len(c.losses(i, c.now[i])) > 0 {
			changed = append(changed, i)
		}
	}
	return changed
}

// losses words how the queue at i would differ from its old self under now.
func (c *converter) losses(i int, now cluster.Applied) []string {
	was := c.was[i]
	if !was.Certain() {
		return c.doubt(i, was, now)
	}
	if !now.Certain() {
		return []string{"no winning policy is certain afterwards: " + doubtful(now)}
	}
	return Differences(&c.source.Queues[i], &c.Queues[i], was.Definition, now.Definition, c.target)
}

// doubt reports a queue whose old settings are unknown, if the conversion could have changed them.
func (c *converter) doubt(i int, was, now cluster.Applied) []string {
	rivals := slices.Concat(was.Tied, was.Undecided, []*cluster.Policy{was.Policy, was.Operator})
	edited := slices.ContainsFunc(rivals, func(p *cluster.Policy) bool { return p != nil && c.draftOf[p].changes != nil })
	same := was.Definition.Equal(now.Definition) && len(was.Tied) == len(now.Tied)
	if same && !edited && !c.converted(i) {
		return nil
	}
	old, q := &c.source.Queues[i], &c.Queues[i]
	for _, before := range was.Possible() {
		for _, after := range now.Possible() {
			if len(Differences(old, q, before, after, c.target)) > 0 {
				return []string{"its present settings cannot be known, so they may change: " + doubtful(was)}
			}
		}
	}
	return nil
}

func doubtful(a cluster.Applied) string {
	if len(a.Undecided) > 0 {
		return fmt.Sprintf("the pattern of %s cannot be evaluated", a.Undecided[0].Name)
	}
	winner, rival := a.Tie()
	return fmt.Sprintf("%s and %s tie at priority %d; give them distinct priorities",
		winner.Name, rival.Name, winner.Priority)
}

// Differences words how a queue's TTL, limits, dead-lettering and federation change
// when it goes from old, under one effective policy definition, to q under another.
func Differences(old, q *cluster.Queue, was, now cluster.Table, target cluster.Version) []string {
	before := cluster.SettingsOf(old.Type, old.Arguments, was, target)
	after := cluster.SettingsOf(q.Type, q.Arguments, now, target)
	if before.Overflow == cluster.RejectPublishDLX && after.Overflow == cluster.RejectPublish &&
		!before.DeadLetterExchange.Known {
		before.Overflow = after.Overflow // with nowhere to dead-letter to, the two are the same
	}
	keys := []string{"federation-upstream", "federation-upstream-set", "consumer-timeout"}
	if old.Type == q.Type {
		keys = append(keys, "max-age", "stream-max-segment-size-bytes", "target-group-size")
		unlimited := was.Int("delivery-limit").Value < 0 || old.Arguments.Int("x-delivery-limit").Value < 0
		if before.DeliveryLimit != after.DeliveryLimit && (!unlimited || target.AtLeast(4, 0, 0)) {
			keys = append(keys, "delivery-limit")
		}
	}
	return append(before.Differences(after), keyDifferences(was, now, keys...)...)
}

func keyDifferences(was, now cluster.Table, keys ...string) (differences []string) {
	word := func(value any) string {
		if value == nil {
			return "none"
		}
		return fmt.Sprint(value)
	}
	for _, key := range keys {
		if a, b := word(was[key]), word(now[key]); a != b {
			differences = append(differences, fmt.Sprintf("%s %s becomes %s", key, a, b))
		}
	}
	return differences
}

var exchangeKeys = []string{"alternate-exchange", "federation-upstream", "federation-upstream-set"}

// changedExchanges visits the exchanges whose policy would do something else.
func (c *converter) changedExchanges(
	after *cluster.PolicySet, visit func(x cluster.Exchange, was, now cluster.Applied, differences []string),
) {
	builtIn := func(x cluster.Exchange) bool { return reserved(x.Name) }
	exchanges := slices.DeleteFunc(slices.Clone(c.source.Exchanges), builtIn)
	for _, v := range c.source.Vhosts { // exports leave out the exchanges that every vhost has
		for _, name := range []string{"amq.direct", "amq.fanout", "amq.headers", "amq.match", "amq.topic"} {
			exchanges = append(exchanges, cluster.Exchange{Vhost: v.Name, Name: name})
		}
	}
	for _, x := range exchanges {
		was, now := c.before.ForExchange(x.Vhost, x.Name), after.ForExchange(x.Vhost, x.Name)
		if differences := keyDifferences(was.Definition, now.Definition, exchangeKeys...); differences != nil {
			visit(x, was, now, differences)
		}
	}
}

// keepNeededPolicies keeps each emptied policy whose deletion changed something, and reports whether there was one.
func (c *converter) keepNeededPolicies(after *cluster.PolicySet, changed []int) (kept bool) {
	keep := func(was, now cluster.Applied) {
		if was.Certain() {
			kept = c.keepEmptied(was.Policy, now.Policy) || kept
			kept = c.keepEmptied(was.Operator, now.Operator) || kept
		}
	}
	for _, i := range changed {
		if len(c.losses(i, cluster.Applied{Definition: c.was[i].Definition})) < len(c.losses(i, c.now[i])) {
			keep(c.was[i], c.now[i])
		}
	}
	c.changedExchanges(after, func(_ cluster.Exchange, was, now cluster.Applied, _ []string) { keep(was, now) })
	return kept
}

func (c *converter) noteDeliveryLimits() {
	if !c.target.AtLeast(4, 0, 0) {
		return
	}
	note := fmt.Sprintf("no dead-letter exchange, so a message is dropped after %s; after the import, "+
		"`warren fix D1` adds one", text.Count(cluster.DefaultDeliveryLimit, "redelivery"))
	for i := range c.Queues {
		q := &c.Queues[i]
		if c.converted(i) && cluster.SettingsOf(q.Type, q.Arguments, c.now[i].Definition, c.target).DropsByDefault() {
			c.Notes = append(c.Notes, aboutQueue(q, note))
		}
	}
}
