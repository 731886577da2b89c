// Package firstaid says why a queue is backing up and what to do about an alarm,
// a lost majority or a partition, and plans the actions that relieve a queue.
package firstaid

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Kind names a cause. Scripts rely on these names.
type Kind string

const (
	NoMajority         Kind = "no-majority"
	NoLeader           Kind = "no-leader"
	LengthLimit        Kind = "length-limit"
	BlockedConsumers   Kind = "blocked-consumers"
	StuckSingleActive  Kind = "stuck-single-active-consumer"
	StuckConsumers     Kind = "stuck-consumers"
	RedeliveryLoop     Kind = "redelivery-loop"
	NoConsumers        Kind = "no-consumers"
	SlowConsumers      Kind = "slow-consumers"
	RejectingConsumers Kind = "rejecting-consumers"
	HeldByGet          Kind = "held-by-get"
	HeldMessages       Kind = "held-messages"
	UnlimitedPrefetch  Kind = "unlimited-prefetch"
	DeadLetterTarget   Kind = "dead-letter-target"
	DeadLettersArrive  Kind = "dead-letters-arriving"
	ExpiredBehindHead  Kind = "expired-behind-head"
	OfflineSession     Kind = "offline-session"
	ShovelDown         Kind = "shovel-down"
	FederationDown     Kind = "federation-down"
	StreamLag          Kind = "stream-lag"
	VhostDown          Kind = "vhost-down"
)

type Cause struct {
	Kind     Kind   `json:"cause"`
	Summary  string `json:"summary"`
	Evidence string `json:"evidence"`
	Remedy   string `json:"remedy"`
	// Culprits are the clients at fault, worst first.
	Culprits []Client `json:"culprits,omitempty"`
	// MoreConsumers is how many more like the present ones would hold the backlog level.
	MoreConsumers int `json:"more_consumers,omitzero"`
	// Fix is the action that the Remedy names, if it is one of warren's.
	Fix *plan.Request `json:"fix,omitempty"`

	// severity is that of the risk that it makes, if it makes one.
	severity cluster.Severity
	// gist is what the list of risks says beside the queue, if not its figures.
	gist string
	// secondary is true if another risk tells it. So does that of one of the queues that it follows from.
	secondary bool
	follows   []cluster.QueueID
}

// Diagnosis is what the broker's figures say about one queue.
type Diagnosis struct {
	cluster.QueueID
	// Purpose is empty if the queue's figures could not be read.
	Purpose Purpose `json:"purpose,omitempty"`
	Causes  []Cause `json:"causes"`
	// Settled is false when the figures are missing, or too young to rule a cause in or out.
	Settled bool `json:"settled"`
	// Summary is the answer in a sentence: the first cause, why there is none, or why warren cannot tell.
	Summary string             `json:"summary"`
	Notes   []string           `json:"notes,omitempty"`
	Ready   cluster.Opt[int64] `json:"ready"`
	Unacked cluster.Opt[int64] `json:"unacked"`
	// Held are the dead letters that no queue has taken yet, and the retries that are not due.
	Held cluster.Opt[int64] `json:"held,omitzero"`
	// Outage is set with the cause NoMajority.
	Outage *Outage `json:"outage,omitempty"`
	// Onset is set if the history has the beginning of the queue's trouble.
	Onset *Onset `json:"onset,omitempty"`

	now         time.Time
	meantToFill bool
	// growth goes by the broker's samples, so it needs no watching.
	growth float64
}

func (d Diagnosis) Has(kinds ...Kind) bool {
	return slices.ContainsFunc(d.Causes, func(c Cause) bool { return slices.Contains(kinds, c.Kind) })
}

// diagnoser is a queue with all that was read about it.
type diagnoser struct {
	*cluster.QueueDetail
	evidence *evidence
	queue    *cluster.Queue
	settings cluster.Settings
	samples  samples
	sampled  bool
	clients  []Client
	silence  time.Duration
}

func (e *evidence) examine(id cluster.QueueID) (*diagnoser, bool) {
	if p, ok := e.examined[id]; ok {
		return p, true
	}
	q, exists := e.Queue(id)
	detail, read := e.Detail(id)
	if !exists || !read {
		return nil, false
	}
	p := &diagnoser{
		QueueDetail: detail, evidence: e, queue: q, settings: e.settingsOf(q), clients: e.consuming(detail.Consumers),
	}
	if p.samples, p.sampled = samplesOf(detail.History); p.sampled && q.Type != cluster.Stream && p.counted() {
		p.silence = p.samples.silence(detail.Unacked.Value)
		p.judgeByQueue()
	}
	for i := range p.clients {
		// Celery raises its prefetch for each task that is not due, so with none ready it may just be holding those.
		if c := &p.clients[i]; p.celery(*c) && c.State == Stuck && c.Prefetch.Value == 0 && p.Ready.Value == 0 {
			c.State = Working
		}
	}
	sortClients(p.clients)
	e.examined[id] = p
	return p, true
}

// counted is false where the broker does not count what consumers do: it keeps no rates, or on 4.x
// they speak AMQP 1.0 or MQTT. Their silence then proves nothing.
func (p *diagnoser) counted() bool {
	uncounted := func(c cluster.Consumer) bool { return c.Channel == "" }
	return len(p.samples.Delivered) > 0 && !slices.ContainsFunc(p.Consumers, uncounted)
}

func (p *diagnoser) growing() bool {
	h := p.samples
	return p.queue.Trend.Growing() || h.Ready.Growing() && h.rises(h.Ready, lately) > 2
}

// judgeByQueue judges consumers by the queue's own figures. A channel's can hide a
// stuck consumer behind a busy one of another queue, or may not have been read.
func (p *diagnoser) judgeByQueue() {
	if p.silence < p.samples.patience() {
		return
	}
	for i := range p.clients {
		c := &p.clients[i]
		unsure := c.State == Unmeasured || c.State == Full || c.Shared && c.State != Waiting && c.State != Blocked
		// Messages wait only while no consumer has room for one.
		if unsure && !c.AutoAck && (p.Ready.Value > 0 || len(p.clients) == 1 && c.full(p.Unacked.Value)) {
			c.State, c.Silent = Stuck, int(p.silence.Seconds())
		}
	}
}

func (p *diagnoser) inState(states ...State) []Client {
	return slice.Filter(p.clients, func(c Client) bool { return slices.Contains(states, c.State) })
}

// diagnose names the likely causes of a queue's backlog. It needs the queue's
// Detail with its History, and uses the Channels and Connections of its consumers.
func (e *evidence) diagnose(id cluster.QueueID) Diagnosis {
	s, d := e.Snapshot, Diagnosis{QueueID: id, Causes: []Cause{}}
	q, exists := s.Queue(id)
	if !exists {
		d.Summary = "Cannot tell: the queue does not exist."
		return d
	}
	if cause := stoppedVhost(s, q); cause != nil {
		d.Causes, d.Summary, d.Settled = []Cause{*cause}, cause.Summary+".", true
		return d
	}
	if cause, outage := stoppedQueue(s, q); cause != nil {
		d.Causes, d.Outage, d.Summary, d.Settled = []Cause{*cause}, outage, cause.Summary+".", true
		return d
	}
	p, read := e.examine(id)
	switch failure := s.Readings[cluster.PartDetails].Error; {
	case !read:
		d.Summary = "Cannot tell: the queue's figures could not be read: " + cmp.Or(failure, "they are not in the recording")
	case !p.Messages.Known || !p.ConsumerCount.Known && q.Type != cluster.Stream:
		d.Summary = "Cannot tell: the broker has no figures for this queue. A new one has none for up to 10 s, " +
			"and there are none where statistics are turned off."
	case q.Type == cluster.Stream:
		p.diagnoseStream(&d)
	default:
		p.findCauses(&d)
	}
	return d
}

func nonNil(causes ...*Cause) (found []Cause) {
	for _, cause := range causes {
		if cause != nil {
			found = append(found, *cause)
		}
	}
	return found
}

// clientCauses are those that lie with whoever reads the queue. Each explains those after it, or voids their figures.
func (p *diagnoser) clientCauses() []Cause {
	if causes := nonNil(p.blocked(), p.stuck(), p.redeliveryLoop(), p.heldByGet()); len(causes) > 0 {
		if slow := p.tooSlow(); slow != nil && p.redeliveryLoop() == nil {
			causes = append(causes, *slow)
		}
		return causes
	}
	return nonNil(cmp.Or(p.rejecting(), p.unlimitedPrefetch(), p.tooSlow(), p.tooSlowForTTL(), p.heldMessages()))
}

func (p *diagnoser) findCauses(d *Diagnosis) {
	h := p.samples
	d.Purpose, d.Ready, d.Unacked = p.purpose(), p.Ready, p.Unacked
	if held := p.DeadLetters.Value + p.Delayed.Value; held > 0 {
		d.Held = cluster.Known(held)
	}
	d.meantToFill = !p.hasReaders() && p.Ready.Value > 0 &&
		slices.Contains([]Purpose{ForWaiting, ForPlugin, ForWarren}, d.Purpose)
	if p.growing() && h.rises(h.Ready, lately) > 3 && h.gain(h.Ready, lately) >= manyHeld {
		d.growth = h.rate(h.Ready, h.counting(h.Ready))
	}
	full, down := p.queueFull(d.Purpose), p.linkDown()
	d.Causes = append(d.Causes, nonNil(down, p.deadLetterTarget(d.Purpose), full)...)
	for _, cause := range p.clientCauses() {
		// A full queue's rates say nothing, and a link that fails gives back or holds what it took.
		if (cause.Kind != SlowConsumers || full == nil) && (down == nil || p.consumerCount() > len(p.links())) {
			d.Causes = append(d.Causes, blameDestination(cause))
		}
	}
	// Dead letters that find no queue are the more telling, and a queue that nobody was meant to read has only those.
	if !d.Has(DeadLetterTarget) || d.Purpose == ForWork && p.Ready.Value > p.DeadLetters.Value {
		d.Causes = append(d.Causes, nonNil(p.unread(d.Purpose))...)
	}
	d.Notes = append(p.unseenHead(d.Purpose), p.retryNotes()...)
	doubt := p.doubt(d)
	d.Settled = doubt == ""
	switch {
	case len(d.Causes) > 0:
		d.Summary = d.Causes[0].Summary + "."
		if doubt != "" {
			d.Notes = append(d.Notes, "There may be more: "+doubt+".")
		}
	case doubt != "":
		d.Summary = "Cannot tell yet: " + doubt + "."
		if p.History == nil || doubt == notCounted { // waiting adds nothing to either
			d.Summary = "Cannot tell: " + doubt + "."
		}
	default:
		d.Summary = "No cause found: " + cmp.Or(p.resting(d.Purpose), p.outlook()) + "."
	}
	if failure := p.evidence.Readings[cluster.PartChannels].Error; failure != "" {
		d.Notes = append(d.Notes,
			"The consumers' channels could not be read, so one stuck among others would be missed: "+failure)
	}
}

const notCounted = "the broker does not count what this queue's consumers take, as with AMQP 1.0 and MQTT on 4.x " +
	"or with rates_mode none, so stuck and slow ones look alike"

// doubt says what has begun too lately to be judged, or is "".
func (p *diagnoser) doubt(d *Diagnosis) string {
	h := p.samples
	switch {
	case len(d.Causes) == 0 && h.pace(h.Delivered) == 0 && slices.ContainsFunc(p.clients, p.newcomer):
		return "a consumer has only just connected, and the broker's figures do not cover it"
	case d.Has(ShovelDown, FederationDown, NoConsumers, StuckSingleActive, BlockedConsumers, RedeliveryLoop, HeldByGet,
		UnlimitedPrefetch),
		p.Messages.Value == 0 && h.gain(h.Redelivered, minSpan) == 0:
		return ""
	case !p.sampled || len(h.Ready) == 0:
		return "there is only one reading of this queue, and stuck, looping or slow consumers show only over time"
	case p.DeadLetters.Value > 0 && !d.Has(DeadLetterTarget) && h.counting(h.Messages) < lately:
		return "dead letters are on their way to another queue, but not for long enough to show them stuck"
	case !p.hasReaders() && p.Unacked.Value == 0:
		return ""
	case !p.counted() && p.Unacked.Value+p.Ready.Value > 0 && h.counting(h.Messages) >= minSpan:
		return notCounted
	case p.Unacked.Value > 0 && p.silence < h.patience() && !d.Has(HeldMessages) &&
		(p.silence >= 2*step || h.at(h.Acked, 0) == 0 && h.rises(h.Delivered, minSpan) < 2):
		return fmt.Sprintf("consumers hold %s and have not acknowledged one lately, "+
			"but not for the %s that would show them stuck", text.Count(p.Unacked.Value, "message"), text.Duration(h.patience()))
	case slices.ContainsFunc(p.clients, func(c Client) bool { return c.doubtful && c.State != Stuck }):
		return "a consumer's prefetch is full and it has not acknowledged lately, but not for long enough to show it stuck"
	case h.gain(h.Redelivered, 2*step) > 0 && h.returned(minSpan) > 0:
		return "messages were just redelivered, but not for long enough to show a loop"
	case len(d.Causes) == 0 && float64(p.Ready.Value) > max(h.pace(h.Delivered), leastGrowth) &&
		h.backlogged() < minSpan && h.gain(h.Delivered, lately) > 0:
		return "the backlog or its consumers are new, and it takes " + text.Duration(minSpan) + " of figures to compare rates"
	}
	return ""
}

// newcomer compares two of the broker's own times, so warren's clock does not matter.
func (p *diagnoser) newcomer(c Client) bool {
	return p.sampled && time.UnixMilli(p.samples.now).Sub(c.connected) < minSpan
}

// outlook describes a queue with which nothing is wrong.
func (p *diagnoser) outlook() string {
	h, consumers := p.samples, text.Count(p.consumerCount(), "consumer")
	taken := max(h.pace(h.Delivered)-h.pace(h.Redelivered), h.pace(h.Acked))
	growth := h.rate(h.Ready, h.backlogged())
	ready := p.Ready.Value
	switch {
	case taken == 0 && p.Messages.Value == 0:
		return "the queue is empty and idle, with " + consumers
	case taken == 0 && p.Delayed.Value == p.Messages.Value:
		return "all that the queue holds is delayed for a retry"
	case taken == 0:
		return fmt.Sprintf("with %s, %s ready and %s unacknowledged, nothing is moving and the figures do not show why",
			consumers, text.Number(ready), text.Number(p.Unacked.Value))
	case float64(ready) <= taken:
		return fmt.Sprintf("the queue keeps up, at %s with %s and %s ready", perSecond(taken), consumers, text.Number(ready))
	case growth < -taken/50:
		left := time.Duration(min(float64(ready)/-growth, 1e8) * float64(time.Second))
		return fmt.Sprintf("the backlog of %s is shrinking by %s, and should be gone in %s",
			text.Number(ready), perSecond(-growth), text.Duration(left))
	}
	return fmt.Sprintf("the backlog of %s is about level, with %s taking %s",
		text.Number(ready), consumers, perSecond(taken))
}

func (p *diagnoser) consumerCount() int { return max(len(p.Consumers), int(p.ConsumerCount.Value)) }
