package kafka

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/warren/warren/ops/cluster"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

// Phase is how far an exchange has moved. They are in order.
type Phase string

const (
	Planned Phase = "planned"
	Applied Phase = "applied" // its topics exist
	Bridged Phase = "bridged"
	Cutting Phase = "cutting" // some queues are cut, or not yet empty
	Cut     Phase = "cut"
	Idle    Phase = "idle" // the retention period is running
	Retired Phase = "retired"
)

// moveProgress says how far one move has come, what is wrong with it, and what comes next.
type moveProgress struct {
	*move
	// uncut are the queues that it still feeds, but for those of instances, which are never cut.
	uncut []string
	// undrained and consumed are the retiring queues that still have messages, and consumers.
	undrained, consumed []string
	// diff is empty unless the move is bridged and not retiring.
	diff bindingDiff
}

func newMoveProgress(m *move) *moveProgress {
	p := &moveProgress{move: m}
	for _, g := range m.groups {
		if g.Family == "" && !p.isCut(g.Queue) {
			p.uncut = append(p.uncut, g.Queue)
		}
	}
	for _, q := range m.retiring() {
		messages, consumers := m.rabbit.depth(q.QueueID)
		if messages.Value > 0 {
			p.undrained = append(p.undrained, q.Name)
		}
		if consumers.Value > 0 {
			p.consumed = append(p.consumed, q.Name)
		}
	}
	if p.tapped() {
		p.diff = m.tap.diff()
	}
	return p
}

// isCut is false again for a queue that its old consumers have bound anew.
func (p *moveProgress) isCut(queue string) bool {
	return p.cutOf(queue) != nil && len(p.bindingsTo(queue)) == 0
}

func (p *moveProgress) tapped() bool { return p.bridged() && p.Saved == nil }

func (p *moveProgress) phase() Phase {
	switch {
	case p.retired():
		return Retired
	case p.Saved != nil, !p.Idle.Since.IsZero() && p.Idle.Published == p.published():
		return Idle
	case len(p.cuts) > 0 && len(p.uncut)+len(p.undrained) == 0:
		return Cut
	case len(p.cuts) > 0:
		return Cutting
	case p.bridged():
		return Bridged
	case len(p.topics) > 0 && len(p.kafka.missing(p.topics)) == 0:
		return Applied
	}
	return Planned
}

func (p *moveProgress) problems(tap *TapStatus) []string {
	problems := []string{}
	add := func(found bool, problem string) {
		if found && p.tapped() {
			problems = append(problems, problem)
		}
	}
	add(p.tap.gap, "gap: the tap dropped messages, which never reached Kafka")
	if tap != nil {
		add(tap.Parked > 0, text.Count(tap.Parked, "message")+" that Kafka would not take "+
			text.Agree(tap.Parked, "is", "are")+" parked in "+p.parkingQueue().Name)
		add(tap.Bridges == none && (tap.Filling || tap.Messages.Value > 0),
			"no bridge is running, and messages wait in the tap")
	}
	add(len(p.diff.add) > 0, text.Count(len(p.diff.add), "binding")+" not tapped; bridge it again")
	add(len(p.diff.remove) > 0, "the tap has "+text.Count(len(p.diff.remove), "binding")+
		" that no queue has, and takes what would be returned or reach an alternate exchange; bridge it again")
	add(p.kafka.unread == nil && len(p.kafka.missing(p.topicsWithBacklogs())) > 0, "a topic is missing from Kafka")
	return problems
}

func (p *moveProgress) topicsWithBacklogs() []string {
	topics := slices.Clone(p.topics)
	for _, cut := range p.cuts {
		if cut.Backlog != "" {
			topics = append(topics, cut.Backlog)
		}
	}
	return topics
}

// nextStep is what to do next: words, a command, or words that lead up to one.
type nextStep struct {
	words string
	// verb is the command's, and queue what it is about if that is not the exchange.
	verb, queue string
}

func (n nextStep) String() string { return strings.TrimSpace(n.words + " " + n.verb + " " + n.queue) }

// argument is a parameter's name and its value. A queue is cut from every exchange that is bridged.
func (n nextStep) argument(exchange string) []string {
	if n.queue != "" {
		return []string{"queue", n.queue}
	}
	return []string{"exchange", typedName(exchange)}
}

// sentence has the whole command.
func (n nextStep) sentence(m *move) string {
	switch {
	case n.verb == "":
		return n.words
	case n.words == "":
		return commandLine(n.verb, m.Vhost, n.argument(m.Name)...)
	}
	return n.words + " " + m.command(n.verb)
}

func (p *moveProgress) next(x *ExchangeStatus) nextStep {
	started := x.Phase != Planned && x.Phase != Applied
	left := p.Idle.Left(p.rabbit.now)
	needsBridge := !started || p.tap.queue == nil || len(p.diff.add) > 0 ||
		p.tap.bridges.Value == 0 && len(p.uncut)+len(x.Problems) > 0
	switch {
	case x.Phase == Retired:
		return nextStep{words: "nothing"}
	case p.Saved != nil:
		return nextStep{words: "finish with", verb: "retire"}
	case x.Phase == Idle && left > 0:
		return nextStep{words: "in " + text.Duration(left.Round(time.Second)) + ",", verb: "retire"}
	case x.Phase == Idle:
		return nextStep{verb: "retire"}
	case !started && slices.ContainsFunc(p.members, func(x *Exchange) bool { return x.Verdict == NeedsDecision }):
		return nextStep{words: "settle the decisions in `warren kafka plan`"}
	case x.Phase == Planned:
		return nextStep{verb: "apply"}
	case !started && p.routedByPlugin():
		return nextStep{words: "switch its clients to Kafka directly, since it cannot be bridged"}
	case needsBridge && !p.isDefault():
		return nextStep{verb: "bridge"}
	case len(p.uncut) > 0:
		return nextStep{verb: "cut", queue: p.uncut[0]}
	case len(p.undrained) > 0:
		return nextStep{words: "wait for the old consumers to empty " + text.List(p.undrained, 2)}
	case len(p.busy()) > 0:
		return nextStep{words: "switch its publishers to Kafka"}
	case len(p.consumed) > 0:
		return nextStep{words: "stop the old consumers"}
	}
	return nextStep{verb: "retire"}
}

// queueStatuses covers the queues that were cut, which may be gone, and those that are still to be.
func (p *moveProgress) queueStatuses() []QueueStatus {
	queues := slice.Map(p.cuts, func(cut *cutRecord) QueueStatus {
		return p.measure(QueueStatus{Queue: cut.Queue, Group: cut.Group, Cut: p.isCut(cut.Queue)}, cut.Topics)
	})
	for _, g := range p.groups {
		if p.cutOf(g.Queue) == nil {
			q := QueueStatus{Queue: g.Queue, Group: g.Group, Instance: g.Family != "", Consumers: g.Consumers}
			queues = append(queues, p.measure(q, p.topicsOf(g)))
		}
	}
	slices.SortFunc(queues, func(a, b QueueStatus) int { return cmp.Compare(a.Queue, b.Queue) })
	return queues
}

func (p *moveProgress) measure(q QueueStatus, topics []string) QueueStatus {
	id := cluster.QueueID{Vhost: p.Vhost, Name: q.Queue}
	if d, ok := p.rabbit.Detail(id); ok {
		q.Backlog, q.Consumers = d.Messages, d.ConsumerCount
		q.Rate = cluster.Opt[float64]{Value: d.Flow.Deliver.Rate.Value, Known: d.Messages.Known}
	} else if listed, ok := p.rabbit.Queue(id); ok {
		q.Backlog = listed.Messages
	}
	if group, asked := p.kafka.Groups[q.Group]; asked {
		q.Members = cluster.Known(int64(group.Members))
		q.Lag.Value, q.Lag.Known = p.kafka.Lag(q.Group, topics)
	}
	return q
}
