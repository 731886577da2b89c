package firstaid

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

const (
	// manyHeld is more messages than a client can be at work on.
	manyHeld = 50
	// longHold is when a few held messages become worth a notice. Until then they may be one long job.
	longHold = 40 * time.Second
)

// alwaysHolding reports whether clients have had messages at every sample of late.
func (p *diagnoser) alwaysHolding() bool {
	return p.Unacked.Value > 0 && p.samples.counting(p.samples.Unacked) >= minSpan
}

// timeout is for how long a client may hold a message, or 0 if it may for ever.
func (p *diagnoser) timeout() time.Duration {
	set := cmp.Or(p.queue.Arguments.Int("x-consumer-timeout"), p.Effective.Value.Int("consumer-timeout"))
	if len(p.Consumers) > 0 { // the broker says, with its own setting taken in
		set = cluster.Known(p.Consumers[0].Timeout.Value)
	}
	if p.queueTimesOut() && p.queue.Type != cluster.Quorum {
		return 0
	}
	set = cmp.Or(p.ownTimeout(), set)
	return time.Duration(set.Or(cluster.DefaultConsumerTimeout.Milliseconds())) * time.Millisecond
}

// queueTimesOut is true from 4.3, where a quorum queue sets each consumer's timeout as it subscribes, and no
// other queue has any. Before, the channel looks it up each time.
func (p *diagnoser) queueTimesOut() bool { return p.evidence.Overview.Version.AtLeast(4, 3, 0) }

// ownTimeout is what a consumer has asked for. The broker's figure for it leaves that out.
func (p *diagnoser) ownTimeout() cluster.Opt[int64] {
	if !p.queueTimesOut() || len(p.Consumers) == 0 {
		return cluster.Opt[int64]{}
	}
	return p.Consumers[0].Arguments.Int("x-consumer-timeout")
}

// heldFor is the longest for which the queue's figures, or those of one of the clients, prove a message held.
func (p *diagnoser) heldFor(clients []Client) time.Duration {
	longest := p.samples.heldFor(p.Unacked.Value)
	for _, c := range clients {
		if !c.Shared {
			longest = max(longest, c.heldFor)
		}
	}
	return longest
}

func (p *diagnoser) nearTimeout(held time.Duration) bool {
	return p.timeout() > 0 && held >= p.timeout()/2
}

// holdSeverity is that of held messages behind which nothing waits.
func (p *diagnoser) holdSeverity(held time.Duration, messages int64) cluster.Severity {
	switch {
	case p.nearTimeout(held):
		return cluster.Warning
	case held >= longHold || messages >= manyHeld/5:
		return cluster.Notice
	}
	return ""
}

func (p *diagnoser) timeoutAhead(held time.Duration) string {
	if p.timeout() == 0 {
		return ""
	}
	outcome := "closes the channel, and all that it holds is delivered again"
	if p.queueTimesOut() {
		outcome = "takes the message back, and cancels the consumer or closes its channel"
	}
	return fmt.Sprintf(" The oldest has been held for at least %s. At %s, the consumer timeout, the broker %s.",
		text.Duration(held), text.Duration(p.timeout()), outcome)
}

// celery reports whether a client is a Celery worker. Its prefetch is for the whole channel, which 4.x does not report.
func (p *diagnoser) celery(c Client) bool {
	return strings.HasPrefix(c.Library, "py-amqp") && p.evidence.celery()[p.Vhost]
}

func closeFix(c Client) *plan.Request {
	if c.Connection == "" {
		return nil
	}
	return new(command.Request("close-connection", "name", c.Connection, "vhost", c.Vhost))
}

// mayBeHeldByGet reports whether the queue is polled, and has long had messages out.
func (p *diagnoser) mayBeHeldByGet() bool {
	return p.Flow.Polls.Total.Value > 0 && p.alwaysHolding() && p.unexplained() > 0
}

// unexplained is how many of the unacknowledged messages the consumers cannot have, by their prefetch or their figures.
func (p *diagnoser) unexplained() int64 {
	left := p.Unacked.Value
	for _, c := range p.clients {
		switch {
		case c.AutoAck:
		case c.Prefetch.Value > 0:
			left -= c.Prefetch.Value
		default:
			left -= c.Unacked.Value
		}
	}
	return left
}

func (p *diagnoser) heldByGet() *Cause {
	h, held := p.samples, p.unexplained()
	since := h.heldFor(p.Unacked.Value)
	if len(p.clients) > 0 { // their deliveries hide the age, so it is the polls that count
		since = h.since(cluster.HistorySpan, func(ago time.Duration) bool {
			return h.at(h.Unacked, ago) > 0 && h.at(h.Polled, ago) > 0 && h.gain(h.Unacked, ago) > -held
		})
	}
	if !p.mayBeHeldByGet() || since < h.patience() || h.gain(h.Unacked, minSpan) < 0 && h.gain(h.Acked, minSpan) > 0 &&
		len(p.clients) == 0 {
		return nil
	}
	// The broker does not say from which queue a channel got its messages, so the count has to.
	culprits := slice.Filter(p.evidence.pollers(p.Vhost), func(c Client) bool {
		return c.Unacked.Value <= 2*p.Unacked.Value
	})
	exact := slice.Filter(culprits, func(c Client) bool { return c.Unacked.Value == p.Unacked.Value })
	if len(exact) > 0 {
		culprits = exact
	}
	if len(p.clients) > 0 && len(culprits) == 0 && p.evidence.Has(cluster.PartChannels) {
		return nil
	}
	if len(culprits) == 1 && len(p.clients) > 0 {
		held = max(held, min(culprits[0].Unacked.Value, p.Unacked.Value))
	}
	cause := &Cause{
		Kind: HeldByGet, Summary: "A client holds " + text.Count(held, "message") + " that it took with basic.get",
		Evidence: "It is not listed as a consumer, and no prefetch limits it." + p.timeoutAhead(since), Culprits: culprits,
		Remedy: "Unless it is still at work on them, restart it or close its connection: the messages then go back to the " +
			"queue. For good, have it acknowledge each message, or subscribe with a prefetch.",
		severity: p.holdSeverity(since, held),
	}
	switch len(culprits) {
	case 0:
		cause.Evidence += " Its channel could not be found."
	case 1:
		cause.Fix = closeFix(culprits[0])
	default:
		cause.Evidence += " The broker does not say which of these polled this queue."
	}
	if held >= manyHeld {
		cause.severity = cluster.Warning
	}
	return cause
}

// unackedGrows reports whether the backlog builds up in the consumers' hands.
func (p *diagnoser) unackedGrows() bool {
	h := p.samples
	while := min(h.counting(h.Unacked), minSpan+step)
	return while >= minSpan && h.rises(h.Unacked, while) >= 2 && h.gain(h.Unacked, 2*step) >= 0 &&
		h.gain(h.Unacked, while) >= leastGrowth && p.Unacked.Value >= manyHeld &&
		float64(p.Unacked.Value) > 2*h.pace(h.Delivered)
}

func (p *diagnoser) unlimitedPrefetch() *Cause {
	culprits := slice.Filter(p.clients, func(c Client) bool {
		return !c.AutoAck && c.Prefetch.Value == 0 && !p.celery(c) && c.State != Waiting &&
			c.Unacked != cluster.Known[int64](0)
	})
	// What it has taken at once may be more than it can finish before the usual consumer timeout is near.
	const tooLong = cluster.DefaultConsumerTimeout / 2
	h, acked := p.samples, p.samples.pace(p.samples.Acked)
	swamped := p.alwaysHolding() && h.counting(h.Acked) >= minSpan && acked > 0 && p.Ready.Value == 0 &&
		p.Unacked.Value >= manyHeld && float64(p.Unacked.Value) > acked*tooLong.Seconds()
	if len(culprits) == 0 || !p.counted() || !p.unackedGrows() && !swamped {
		return nil
	}
	return &Cause{
		Kind: UnlimitedPrefetch, Summary: p.consumersAre(countConsumers(culprits)) + " falling behind with no prefetch limit",
		Evidence: fmt.Sprintf("Messages are delivered at %s and acknowledged at %s, and the backlog of %s lies "+
			"in the consumer's memory, where no other consumer can take it.",
			perSecond(h.pace(h.Delivered)), perSecond(h.pace(h.Acked)), text.Number(p.Unacked.Value)),
		Remedy:   "Give the consumer a prefetch limit (basic.qos), and add consumers or make it faster.",
		Culprits: culprits, severity: cluster.Warning,
	}
}

// heldMessages are those of a consumer that is not stuck: it has room for more, or is slowly working through them.
func (p *diagnoser) heldMessages() *Cause {
	h := p.samples
	culprits := slice.Filter(p.clients, func(c Client) bool {
		return !c.AutoAck && c.State != Waiting && c.Unacked != cluster.Known[int64](0)
	})
	if proven := slice.Filter(culprits, func(c Client) bool { return c.heldFor >= minSpan }); len(proven) > 0 {
		culprits = proven
	}
	held := p.heldFor(culprits)
	parked := held >= h.patience() && p.Ready.Value == 0 && h.gain(h.Unacked, lately) >= 0 &&
		!slices.ContainsFunc(culprits, func(c Client) bool { return c.State == Full })
	if len(culprits) == 0 || p.Unacked.Value == 0 || !parked && (held < minSpan || !p.nearTimeout(held)) {
		return nil
	}
	who := p.consumersAre(countConsumers(culprits))
	cause := &Cause{
		Kind: HeldMessages, Summary: who + " holding messages towards the consumer timeout",
		Evidence: text.CountVerb(p.Unacked.Value, "message", "is", "are") + " unacknowledged." + p.timeoutAhead(held),
		Remedy: "If the work can take that long, raise the queue's consumer-timeout. Otherwise lower the prefetch, or " +
			"look for messages that the consumer forgets to acknowledge.",
		Culprits: culprits, severity: p.holdSeverity(held, p.Unacked.Value),
	}
	if p.timeout() == 0 {
		cause.Summary = who + " holding messages for long"
		cause.Remedy = "Unless the work can take that long, look for messages that the consumer forgets to acknowledge."
	}
	if p.celery(culprits[0]) {
		cause.Evidence += " A Celery worker holds each task with an ETA or a countdown until it is due."
		cause.Remedy = "Raise the queue's consumer-timeout above the longest ETA, or tasks will run twice. " +
			"For good, use Celery's native delayed delivery."
		if p.timeout() == 0 {
			cause.Remedy = "No timeout takes them back. To keep them out of the worker's memory, " +
				"use Celery's native delayed delivery."
		}
	}
	switch {
	case p.timeout() == 0:
	case p.ownTimeout().Known:
		cause.Remedy += " The consumer's own argument x-consumer-timeout outranks any setting of the queue."
	case p.queue.Arguments.Has("x-consumer-timeout"):
		cause.Remedy += " Its argument x-consumer-timeout outranks a higher value in a policy."
	default:
		cause.Fix = p.policyFix("consumer-timeout", max(4*p.timeout(), 6*time.Hour).Milliseconds())
		if p.queueTimesOut() {
			cause.Remedy += " A consumer gets a new timeout only when it subscribes again."
		}
	}
	return cause
}

// policyFix asks for a setting of the queue to be changed for a day. It is nil if an operator policy has the last word.
func (p *diagnoser) policyFix(key string, value int64) *plan.Request {
	if operator := p.evidence.policies.ForQueue(p.QueueID, p.queue.Type).Operator; operator != nil &&
		operator.Definition.Has(key) {
		return nil
	}
	setting := fmt.Sprintf("%s=%d", key, value)
	return new(command.Request("set-policy", "queue", p.Name, "vhost", p.Vhost, "setting", setting, "for", "24h"))
}
