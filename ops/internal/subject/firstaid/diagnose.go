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
	NoMajority        Kind = "no-majority"
	NoLeader          Kind = "no-leader"
	LengthLimit       Kind = "length-limit"
	BlockedConsumers  Kind = "blocked-consumers"
	StuckSingleActive Kind = "stuck-single-active-consumer"
	StuckConsumers    Kind = "stuck-consumers"
	RedeliveryLoop    Kind = "redelivery-loop"
	NoConsumers       Kind = "no-consumers"
	SlowConsumers     Kind = "slow-consumers"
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
}

// Diagnosis is what the broker's figures say about one queue.
type Diagnosis struct {
	cluster.QueueID
	Causes []Cause `json:"causes"`
	// Settled is false when the figures are missing, or too young to rule a cause in or out.
	Settled bool `json:"settled"`
	// Summary is the answer in a sentence: the first cause, why there is none, or why warren cannot tell.
	Summary string             `json:"summary"`
	Notes   []string           `json:"notes,omitempty"`
	Ready   cluster.Opt[int64] `json:"ready"`
	Unacked cluster.Opt[int64] `json:"unacked"`
	// Outage is set with the cause NoMajority.
	Outage *Outage `json:"outage,omitempty"`

	// growing goes by the broker's samples, so it needs no watching.
	growing bool
}

func (d Diagnosis) Has(kinds ...Kind) bool {
	return slices.ContainsFunc(d.Causes, func(c Cause) bool { return slices.Contains(kinds, c.Kind) })
}

// diagnoser is a queue with all that was read about it.
type diagnoser struct {
	*cluster.QueueDetail
	snapshot *cluster.Snapshot
	queue    *cluster.Queue
	settings cluster.Settings
	samples  samples
	sampled  bool
	clients  []Client
	silence  time.Duration
}

func examine(s *cluster.Snapshot, id cluster.QueueID) (*diagnoser, bool) {
	q, exists := s.Queue(id)
	detail, read := s.Detail(id)
	if !exists || !read {
		return nil, false
	}
	p := &diagnoser{QueueDetail: detail, snapshot: s, queue: q, clients: consuming(s, detail.Consumers)}
	if detail.Effective.Known {
		p.settings = cluster.SettingsOf(q.Type, q.Arguments, detail.Effective.Value, s.Overview.Version)
	} else {
		p.settings = s.CompilePolicies().Settings(q)
	}
	if p.samples, p.sampled = samplesOf(detail.History); p.sampled && q.Type != cluster.Stream {
		p.silence = p.samples.silence(detail.Unacked.Value)
		p.judgeByQueue()
	}
	sortClients(p.clients)
	return p, true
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
func diagnose(s *cluster.Snapshot, id cluster.QueueID) Diagnosis {
	d := Diagnosis{QueueID: id, Causes: []Cause{}}
	q, exists := s.Queue(id)
	if !exists {
		d.Summary = "Cannot tell: the queue does not exist."
		return d
	}
	if cause, outage := stopped(s, q); cause != nil {
		d.Causes, d.Outage, d.Summary, d.Settled = []Cause{*cause}, outage, cause.Summary+".", true
		return d
	}
	p, read := examine(s, id)
	switch failure := s.Readings[cluster.PartDetails].Error; {
	case !read:
		d.Summary = "Cannot tell: the queue's figures could not be read: " + cmp.Or(failure, "they are not in the recording")
	case !p.Messages.Known || !p.ConsumerCount.Known && q.Type != cluster.Stream:
		d.Summary = "Cannot tell: the broker has no figures for this queue. A new one has none for up to 10 s, " +
			"and there are none where statistics are turned off."
	case q.Type == cluster.Stream:
		d.Settled = true
		d.Summary = "No cause found: a stream keeps its messages after they are read, so its length is not a backlog."
	default:
		p.findCauses(&d)
	}
	return d
}

func (p *diagnoser) findCauses(d *Diagnosis) {
	d.Ready, d.Unacked = p.Ready, p.Unacked
	d.growing = p.samples.Ready.Growing() && p.samples.rises(p.samples.Ready, lately) > 2
	for _, find := range []func() *Cause{p.lengthLimit, p.blocked, p.stuck, p.redeliveryLoop, p.noConsumers} {
		if cause := find(); cause != nil {
			d.Causes = append(d.Causes, *cause)
		}
	}
	// These two explain a growing backlog, and make the rates meaningless.
	if cause := p.tooSlow(); cause != nil && !d.Has(LengthLimit, RedeliveryLoop) {
		d.Causes = append(d.Causes, *cause)
	}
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
		if p.History == nil { // a recording, to which nothing will be added
			d.Summary = "Cannot tell: " + doubt + "."
		}
	default:
		d.Summary = "No cause found: " + p.outlook() + "."
	}
	if failure := p.snapshot.Readings[cluster.PartChannels].Error; failure != "" {
		d.Notes = append(d.Notes,
			"The consumers' channels could not be read, so one stuck among others would be missed: "+failure)
	}
	if i := slices.IndexFunc(p.snapshot.Nodes, alarmed); i >= 0 {
		d.Notes = append(d.Notes, "An alarm on "+p.snapshot.Nodes[i].Name+" blocks every publisher in the cluster.")
	}
}

// doubt says what has begun too lately to be judged, or is "".
func (p *diagnoser) doubt(d *Diagnosis) string {
	h := p.samples
	switch {
	case len(d.Causes) == 0 && h.pace(h.Delivered) == 0 && slices.ContainsFunc(p.clients, p.newcomer):
		return "a consumer has only just connected, and the broker's figures do not cover it"
	case d.Has(NoConsumers, StuckSingleActive, BlockedConsumers, RedeliveryLoop),
		p.Messages.Value == 0 && h.gain(h.Redelivered, minSpan) == 0:
		return ""
	case !p.sampled || len(h.Ready) == 0:
		return "there is only one reading of this queue, and stuck, looping or slow consumers show only over time"
	case p.Unacked.Value > 0 && p.silence < h.patience() &&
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
	taken := max(h.pace(h.Delivered)-h.pace(h.Redelivered), 0)
	growth := h.rate(h.Ready, h.backlogged())
	ready := p.Ready.Value
	switch {
	case taken == 0 && p.Messages.Value == 0:
		return "the queue is empty and idle, with " + consumers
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
