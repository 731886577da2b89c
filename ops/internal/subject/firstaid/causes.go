package firstaid

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// leastGrowth is the fewest messages by which a backlog must grow to count.
const leastGrowth = 5

// stoppedQueue is the cause for a queue that serves nobody. Its figures are then false or missing.
func stoppedQueue(s *cluster.Snapshot, q *cluster.Queue) (*Cause, *Outage) {
	switch trouble, h := s.Assess(q); trouble.Worst() {
	case cluster.NoMajority:
		outage := outageOf(s, q)
		outage.LastResorts = lastResorts(s, outage)
		return &Cause{
			Kind: NoMajority, Summary: "The queue has no majority", Remedy: outage.Remedy,
			Evidence: fmt.Sprintf("%d of its %d members are live, and it needs %d to confirm or deliver anything.",
				h.Live, h.Members, h.Needed),
		}, &outage
	case cluster.Unavailable:
		home, _ := s.Node(q.Leader)
		evidence, remedy := "which is down", "Start "
		if home.Running {
			evidence, remedy = "which runs, but the broker calls the queue "+q.State, "Look in the node's log, and restart "
		}
		if home.Running && home.Drained {
			evidence, remedy = "which is drained", "Revive "
		}
		cause := &Cause{
			Kind: NoLeader, Summary: "The queue is not running", Evidence: "Its home is " + q.Leader + ", " + evidence + ".",
			Remedy: remedy + q.Leader + ": a classic queue has no other copy to lead it.",
		}
		if home.Running && !home.Drained && q.Abandoned() {
			cause.Remedy = cluster.AbandonedRemedy(q)
			cause.Fix = new(command.Request("restart-vhost", "vhost", q.Vhost, "node", q.Leader))
		}
		return cause, nil
	case cluster.NoLeader:
		return &Cause{
			Kind: NoLeader, Summary: "The queue has no leader",
			Remedy:   "An election takes seconds. If this lasts, look at the members' Raft state and the nodes' logs.",
			Evidence: fmt.Sprintf("%d of its %d members are live, which is enough, but none leads.", h.Live, h.Members),
		}, nil
	default:
		return nil, nil
	}
}

// atLimit reports whether a level is at its limit, as near as consumers let it stay.
func atLimit(level int64, limit cluster.Opt[int64], oneMessage int64) bool {
	return limit.Known && level > 0 && (level+oneMessage > limit.Value || level >= limit.Value-limit.Value/50)
}

// nearLimit allows for a quorum queue's dip to 80%, and for what consumers take before publishers are let in again.
func nearLimit(level int64, limit cluster.Opt[int64]) bool {
	return limit.Known && level > 0 && level >= limit.Value-limit.Value/4
}

// turnedAway reports whether a good part of what was published lately is neither in the queue nor delivered.
func (h samples) turnedAway() bool {
	while := min(h.counting(h.Published), h.counting(h.Ready))
	in := h.rate(h.Published, while)
	kept := h.rate(h.Delivered, while) - h.rate(h.Redelivered, while) + h.rate(h.Ready, while)
	return while >= minSpan && in-kept > in/5
}

func (p *diagnoser) lengthLimit() *Cause {
	var evidence string
	ready, bytes, what := p.Ready.Value+p.Delayed.Value, p.ReadyBytes.Or(p.Bytes.Value), "ready message"
	if p.Delayed.Value > 0 {
		what = "ready or delayed message"
	}
	switch s := p.settings; {
	case ready > 0 && atLimit(max(ready, p.samples.at(p.samples.Ready, step)), s.MaxLength, 1) &&
		ready >= s.MaxLength.Value/2:
		evidence = fmt.Sprintf("It holds %s, and its max-length is %s.",
			text.Count(ready, what), text.Number(s.MaxLength.Value))
	case atLimit(bytes, s.MaxBytes, bytes/max(ready, 1)):
		evidence = fmt.Sprintf("It holds %s of ready messages, and its max-length-bytes is %s.",
			text.Bytes(bytes), text.Bytes(s.MaxBytes.Value))
	case (nearLimit(ready, s.MaxLength) || nearLimit(bytes, s.MaxBytes)) && p.queue.Type == cluster.Quorum &&
		s.Overflow != cluster.DropHead && p.samples.turnedAway():
		evidence = fmt.Sprintf("It holds %s, and fewer arrive than are sent. "+
			"A quorum queue that reaches its limit rejects until it is down to 80%% of it.", text.Count(ready, what))
	default:
		return nil
	}
	outcome := "drops its oldest messages"
	switch {
	case p.settings.Overflow != cluster.DropHead:
		outcome = "rejects new messages"
	case p.settings.DeadLetterExchange.Known:
		outcome = "dead-letters its oldest messages"
	}
	if in := p.samples.pace(p.samples.Published); in > 0 {
		evidence += fmt.Sprintf(" Publishers send %s, and consumers take %s.",
			perSecond(in), perSecond(p.samples.pace(p.samples.Delivered)))
	} else if p.sampled && p.samples.gain(p.samples.Published, lately) == 0 {
		evidence += " The broker counted no publish lately; it does not count dead-lettered arrivals."
	}
	return &Cause{
		Kind: LengthLimit, Summary: "The queue is full and " + outcome, Evidence: evidence, severity: cluster.Warning,
	}
}

// queueFull is lengthLimit with the remedy and the severity that fit a queue's purpose.
func (p *diagnoser) queueFull(purpose Purpose) *Cause {
	cause, key, limit, level := p.lengthLimit(), "max-length", p.settings.MaxLength, p.Messages.Value
	if !nearLimit(p.Ready.Value+p.Delayed.Value, limit) {
		key, limit, level = "max-length-bytes", p.settings.MaxBytes, p.Bytes.Value
	}
	if cause == nil {
		return nil
	}
	cause.Remedy = "Make room by moving messages to another queue"
	if purpose == ForWork {
		cause.Remedy = "Add consumers, or make room by moving messages to another queue"
	}
	switch argument := "x-" + key; {
	case p.queue.Arguments.Int(argument) == limit:
		cause.Remedy += ". No policy can raise the limit, which is the queue's argument " + argument + "."
	case p.policyFix(key, 0) == nil:
		cause.Remedy += ". The limit is an operator policy's."
	default:
		cause.Fix, cause.Remedy = p.policyFix(key, 2*max(limit.Value, level, 1)), cause.Remedy+". Or raise the limit for now."
	}
	h := p.samples
	switch over := p.Ready.Value - limit.Value; {
	case len(p.sources()) > 0 && p.settings.Overflow != cluster.DropHead && key == "max-length" && over > 1 &&
		(purpose == ForDeadLetters || over > p.Flow.Publish.Total.Value):
		cause.Summary, cause.Fix = "Dead letters pass the queue's length limit", nil
		cause.Evidence = fmt.Sprintf("It holds %s, and its max-length is %s. %s stops publishers, "+
			"but not the dead letters that other queues send.", text.Count(p.Ready.Value, "ready message"),
			text.Number(limit.Value), p.settings.Overflow)
		cause.Remedy = "Find out why messages die, and then replay them or move them elsewhere. " +
			"The limit does not bound this queue."
	case p.settings.MaxLength == cluster.Known[int64](1):
		cause.severity = "" // it keeps a last value or a token, and is meant to be full
	case purpose == ForPlugin, !p.hasReaders() && h.gain(h.Published, lately) == 0 &&
		(p.settings.Overflow == cluster.DropHead || len(p.sources()) == 0):
		cause.severity = cluster.Notice // nothing is seen to be lost now
	}
	return cause
}

func countConsumers(clients []Client) (n int) {
	for _, c := range clients {
		n += c.consumers
	}
	return n
}

// consumersAre is "The only consumer is", "All 3 consumers are" or "1 of 3 consumers is".
func (p *diagnoser) consumersAre(n int) string {
	switch all := max(p.consumerCount(), n); {
	case all == 1:
		return "The only consumer is"
	case n == all:
		return "All " + text.Count(all, "consumer") + " are"
	default:
		return fmt.Sprintf("%s of %s %s", text.Number(n), text.Count(all, "consumer"), text.Agree(n, "is", "are"))
	}
}

func (p *diagnoser) blocked() *Cause {
	culprits := slices.DeleteFunc(p.inState(Blocked), func(c Client) bool { return c.AutoAck })
	if len(culprits) == 0 || p.Messages.Value == 0 {
		return nil
	}
	return &Cause{
		Kind: BlockedConsumers, Summary: p.consumersAre(countConsumers(culprits)) + " blocked by an alarm",
		Culprits: culprits, severity: cluster.Warning,
		Evidence: fmt.Sprintf("A connection that also publishes is not read during an alarm, "+
			"so its acknowledgements do not arrive. The queue has %s ready and %s unacknowledged.",
			text.Number(p.Ready.Value), text.Number(p.Unacked.Value)),
		Remedy: "Clear the alarm, or start consumers that do not publish. For good, " +
			"give publishers connections of their own.",
	}
}

func (p *diagnoser) singleActive() bool { return p.queue.Arguments["x-single-active-consumer"] == true }

func (p *diagnoser) stuck() *Cause {
	culprits := p.inState(Stuck)
	if len(culprits) == 0 {
		return nil
	}
	n, silent, unlimited := countConsumers(culprits), culprits[0].Silent, false
	var held, prefetch int64
	for _, c := range culprits {
		held, prefetch = held+c.Unacked.Or(p.Unacked.Value), prefetch+c.Prefetch.Value
		silent, unlimited = min(silent, c.Silent), unlimited || c.Prefetch.Value == 0
	}
	if held = min(held, p.Unacked.Value); held == 0 { // what the channel holds is another queue's
		return nil
	}
	room := "a prefetch of " + text.Number(prefetch)
	if unlimited && p.Ready.Value > 0 { // the broker has stopped sending
		room = "its channel's prefetch used up"
	} else if unlimited {
		room = "no prefetch limit"
	}
	cause := &Cause{
		Kind: StuckConsumers, Summary: p.consumersAre(n) + " stuck", Culprits: culprits,
		Evidence: fmt.Sprintf("%s %s with %s, and %s acknowledged nothing for %s; %s more %s ready.",
			text.Agree(n, "It holds", "They hold"), text.Count(held, "message"), room, text.Agree(n, "has", "have"),
			roughly(time.Duration(silent)*time.Second), text.Number(p.Ready.Value), text.Agree(p.Ready.Value, "is", "are")),
		Remedy: "Unless one message can take that long, restart " +
			text.Agree(n, "it or close its connection", "them or close their connections") +
			": the messages then go back to the queue.",
	}
	// With nothing behind it, it may be one long job.
	since := p.heldFor(culprits)
	if cause.Fix, cause.severity = closeFix(culprits[0]), p.holdSeverity(since, held); p.Ready.Value > 0 || p.growing() ||
		unlimited && held >= manyHeld {
		cause.severity = cluster.Warning
	}
	if p.nearTimeout(since) {
		cause.Evidence += p.timeoutAhead(since)
	}
	if p.singleActive() {
		cause.Kind, cause.Summary = StuckSingleActive, "The single active consumer is stuck"
		if behind := p.consumerCount() - 1; behind > 0 {
			cause.Evidence += " " + text.CountVerb(behind, "consumer", "waits", "wait") + " behind it."
			cause.Remedy = "Unless one message can take that long, close its connection: the next consumer then takes over."
		}
	}
	return cause
}

// returned is how many of the last while's deliveries were repeats that again ended in no acknowledgement.
func (h samples) returned(while time.Duration) int64 {
	held := max(h.gain(h.Unacked, while), 0)
	return min(h.gain(h.Redelivered, while),
		h.gain(h.Delivered, while)-h.gain(h.Acked, while)-h.gain(h.AutoAcked, while)-held)
}

// looping tells messages that keep coming back from those that a lost consumer gave back once.
func (h samples) looping() bool {
	const fewest, while = 3, minSpan + step
	returned := h.returned(while)
	return returned >= fewest && 10*returned >= h.gain(h.Delivered, while) && h.rises(h.Redelivered, while) >= 2 &&
		h.gain(h.Redelivered, minSpan) > 0
}

func (p *diagnoser) redeliveryLoop() *Cause {
	if !p.samples.looping() {
		return nil
	}
	h := p.samples
	evidence := fmt.Sprintf("Of %s delivered, %s are redeliveries, and %s are acknowledged.",
		perSecond(h.pace(h.Delivered)), perSecond(h.pace(h.Redelivered)), perSecond(h.pace(h.Acked)))
	remedy := "Find out from the consumer's log why it gives messages back. Stop it meanwhile, " +
		"or have it reject them without requeueing."
	var fix *plan.Request
	limit, returns := p.settings.DeliveryLimit, text.Count(p.settings.DeliveryLimit.Value+1, "return")
	switch {
	case !limit.Known:
		evidence += " There is no delivery limit, so this can go on for ever."
	case p.settings.DeadLetterExchange.Known:
		evidence += fmt.Sprintf(" The delivery limit is %d: after %s a message is dead-lettered.", limit.Value, returns)
	default:
		evidence += fmt.Sprintf(" The delivery limit is %d and there is no dead-letter exchange: "+
			"after %s a message is dropped.", limit.Value, returns)
		remedy = "Stop the consumer now, or give the queue a dead-letter exchange. " +
			"Then find out from its log why it gives messages back."
		if p.evidence.Overview.Version.AtLeast(4, 0, 0) && !p.queue.Arguments.Has("x-delivery-limit") {
			const ample = 1_000_000
			fix, remedy = p.policyFix("delivery-limit", ample), "Stop the consumer now, or raise the delivery limit "+
				"so that nothing is dropped. Then find out from its log why it gives messages back."
		}
	}
	if limit.Known && p.evidence.Overview.Version.AtLeast(4, 3, 0) {
		evidence += " A return by basic.nack does not count."
	}
	return &Cause{
		Kind: RedeliveryLoop, Summary: "Messages are in a redelivery loop", Evidence: evidence, Remedy: remedy,
		Culprits: p.inState(Looping), Fix: fix, severity: cluster.Warning,
	}
}

// backlogged is for how long, lately, the queue has both delivered and had messages waiting. Only that time
// shows what the consumers can do, and it leaves out the leap from 0 of a burst or of a queue's first report.
func (h samples) backlogged() time.Duration { return min(h.counting(h.Delivered), h.counting(h.Ready)) }

func (p *diagnoser) tooSlow() *Cause {
	h, while := p.samples, p.samples.backlogged()
	recent := min(while, minSpan+step)
	if while < minSpan || h.gain(h.Ready, recent) < leastGrowth || h.rises(h.Ready, recent) < 2 ||
		h.gain(h.Ready, 2*step) < 0 {
		return nil
	}
	out, growth := h.rate(h.Delivered, while)-h.rate(h.Redelivered, while), h.rate(h.Ready, while)
	working := p.consumerCount() - countConsumers(p.inState(Stuck, Blocked))
	if out <= 0 || growth < out/50 || float64(p.Ready.Value) < out/2 || working <= 0 && p.consumerCount() > 0 ||
		p.silence >= h.patience() {
		return nil
	}
	cause := &Cause{
		Kind: SlowConsumers, Summary: "The consumers are too slow",
		Evidence: fmt.Sprintf("Messages arrive at %s and leave at %s, so the backlog of %s grows by %s.",
			perSecond(out+growth), perSecond(out), text.Number(p.Ready.Value), perSecond(growth)),
	}
	if p.Ready.Value >= manyHeld { // fewer are the ebb and flow of any queue
		cause.severity = cluster.Warning
	}
	switch {
	case p.singleActive():
		cause.Remedy = "Only one consumer is active at a time, so more would not help. Make it faster, " +
			"or spread the work over several queues."
	case working == 0:
		cause.Remedy = "The clients poll with basic.get. Have them subscribe, or add more."
	default:
		needed := max(int(math.Ceil(float64(working)*(out+growth)/out-0.05)), working+1)
		if cause.MoreConsumers = needed - p.consumerCount(); cause.MoreConsumers <= 0 { // the stuck ones would make up for it
			return nil
		}
		cause.Evidence += fmt.Sprintf(" At %s each, %s would hold it level.",
			perSecond(out/float64(working)), text.Count(cause.MoreConsumers, "more consumer"))
		cause.Remedy = fmt.Sprintf("Add %s to hold it level, and more to clear it.",
			text.Count(cause.MoreConsumers, "consumer"))
		if slices.ContainsFunc(p.clients, func(c Client) bool { return c.Prefetch.Value == 1 && !c.AutoAck }) &&
			out/float64(working) > 50 {
			cause.Remedy += " A prefetch above 1 may be enough."
		}
	}
	return cause
}
