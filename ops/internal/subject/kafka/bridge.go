package kafka

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/warren/warren/ops/command"
	"github.com/warren/warren/ops/internal/subject/transfer"
	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/slice"
	"github.com/warren/warren/ops/text"
)

type bridgeRequest struct {
	scope
	once                bool
	tapMessages, tapMiB int64
}

func (r *bridgeRequest) Params() []command.Param {
	return r.anyExchanges(
		command.Param{Name: "once", Into: &r.once, Common: true, Help: "copy what the tap holds now, then end"},
		command.Param{Name: "tap-messages", Into: &r.tapMessages, Default: "1000000", Positive: true,
			Help: "the most messages that a new tap holds"},
		command.Param{Name: "tap-mib", Into: &r.tapMiB, Default: "1024", Positive: true,
			Help: "the most MiB that a new tap holds"})
}

func (r *bridgeRequest) Plan(o plan.Observation) (p plan.Plan, err error) {
	s, err := r.selectMoves(o)
	if err != nil {
		return p, err
	}
	if s.moves, err = bridgeable(&p, s.moves, len(r.exchanges) > 0); err != nil {
		return p, err
	}
	if err := s.kafka.require(&p, s.moves...); err != nil {
		return p, err
	}
	p.Title = "Bridge " + s.String() + " to Kafka"
	checkDecided(&p, s.moves...)
	var lanes []plan.Lane
	var topics []string
	job := runBridge{Kafka: s.kafka.access, Once: r.once}
	for _, m := range s.moves {
		topics, job.Moves = append(topics, m.topics...), append(job.Moves, m.withRoutes())
		lanes = append(lanes, plan.Lane{Subject: m.label(), Steps: r.planTap(&p, m)})
	}
	s.kafka.checkTopics(&p, topics)
	lossy := plan.Named(slice.Filter(slice.Distinct(topics), s.kafka.compacted))
	flag(&p, block, "kafka-compacted", lossy,
		text.CountVerb(len(lossy), "topic", "is", "are")+" compacted, and would keep only the last message of each key",
		"set cleanup.policy to delete, or choose another topic in the map file")
	p.Add("Tap", 0, lanes...)
	if r.once {
		p.Then("Copy", s.String(), newStep(job, "Copy what the tap holds to Kafka"))
		p.Note("The tap goes on filling afterwards. Keep a bridge running, or it overflows.")
	} else {
		p.Then("Copy", s.String(), newStep(job, "Copy to Kafka until stopped"))
		p.Note("It runs until it is stopped; the tap then holds new messages for the next bridge.")
		p.Note("While it runs it binds and unbinds the tap as the exchange's queues are, within %s.",
			text.Duration(watchInterval))
	}
	p.Note("Queues keep getting every message. A bridge that crashes repeats some on Kafka, and loses none.")
	p.WayBack = s.moves[0].command("rollback")
	return p, nil
}

// bridgeable refuses what cannot be tapped if it was named, and leaves it out otherwise.
func bridgeable(p *plan.Plan, moves []*move, named bool) (kept []*move, err error) {
	var skipped []plan.Object
	for _, m := range moves {
		switch why := untappable(m); {
		case why != "" && named:
			return nil, plan.BadInput("%s cannot be bridged: %s", m.label(), why)
		case why == "" && (named || len(m.undecided()) == 0):
			kept = append(kept, m)
		case !m.retired():
			detail := cmp.Or(why, "it needs a decision")
			skipped = append(skipped, plan.Object{Vhost: m.Vhost, Name: typedName(m.Name), Detail: detail})
		}
	}
	if len(kept) == 0 {
		return nil, plan.BadInput("no exchange is ready to be bridged; `warren kafka plan` says what each needs")
	}
	flag(p, warning, "kafka-left-out", skipped, text.CountVerb(len(skipped), "exchange", "is", "are")+" left out", "")
	return kept, nil
}

func untappable(m *move) string {
	switch {
	case m.Saved != nil:
		return "it is retired; " + m.command("rollback") + " brings it back"
	case m.isDefault():
		return "the default exchange takes no bindings; move each of its queues with `warren kafka cut QUEUE`"
	case m.routedByPlugin():
		return "a plugin routes for it, and a tap could take messages from its queues; switch its clients directly"
	case len(m.topics) == 0:
		return "no binding leads to a queue, so it has no topic; give it one in the map file if it needs one"
	}
	return ""
}

// planTap makes whatever part of the tap is missing. The record comes first, so that a rollback finds the rest.
func (r *bridgeRequest) planTap(p *plan.Plan, m *move) (todo []plan.Step) {
	record, queue, diff := m.withRoutes(), m.tap.definition(r.tapMessages, r.tapMiB), m.tap.diff()
	if !m.bridged() || !bytes.Equal(moveRecords.Encode(record), moveRecords.Encode(*m.moveRecord)) {
		todo = append(todo, m.save(&record, "Record the topics of %s", m.label()))
	}
	todo = slices.Concat(todo, m.tap.declare(p, queue), m.tap.follow(p, diff))
	if m.tap.bridges.Value > 0 {
		p.Warn("kafka-bridge-running", "",
			"A bridge for %s is running already; this one stands by and takes over if it stops", m.label())
	}
	m.tap.checkGap(p, warning)
	if m.bridged() {
		if len(diff.add) > 0 {
			p.Change(m.label(), text.Count(len(diff.add), "binding")+" not tapped", "all tapped")
		}
		return todo
	}
	for _, g := range m.groups { // only now, since a bridge that is started again must not be held up
		p.Carry(plan.Carry{Role: plan.Main, From: g.id(), Obstacle: transfer.OtherCluster, Lasting: true})
	}
	messages, size := queue.Arguments.Int("x-max-length").Value, queue.Arguments.Int("x-max-length-bytes").Value
	p.Change(m.label(), "RabbitMQ only", fmt.Sprintf("also to %s, through a tap of at most %s or %s",
		text.Count(len(m.topics), "topic"), text.Count(messages, "message"), text.Bytes(size)))
	record.BridgedAt = m.rabbit.now
	return append(todo, m.save(&record, "Record that %s is bridged", m.label()))
}
