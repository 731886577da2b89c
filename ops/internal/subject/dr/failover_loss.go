package dr

import (
	"slices"

	"github.com/warren/warren/ops/plan"
	"github.com/warren/warren/ops/text"
)

// explainLoss says what the failover repeats, and from the last reading of the primary what it may lose.
func (p failover) explainLoss() {
	var links []LinkStatus
	var copies int64
	known := p.progress()
	now := p.records.now
	for _, q := range p.linkedQueues() {
		l := p.measure(q, nil)
		n := l.OnStandby
		if p.estimateFailover(&l, known); q.mode == Copy && p.replay.skips(known, now) {
			n.Value = max(n.Value-known.Queues[l.Queue].Count, 0)
		}
		if links = append(links, l); q.mode == Copy {
			copies += n.Value
		}
		p.change(q.from, p.primary.Context, p.standby.Context+" serves "+messages(n))
	}
	outlook := p.outlook(links, known, now)
	p.Checks = slices.Insert(p.Checks, 0, plan.Check{
		ID: "outlook", Verdict: plan.Warn, Summary: "The failover " + outlook.line(now).String(),
	})
	p.explainLost(outlook, links)
	copies += p.standby.depth(p.standby.id(catchName(Copy))).Value
	if p.replay.skips(known, now) {
		copies = max(copies-known.Caught.Count, 0)
	}
	kept := p.standby.depth(p.standby.id(p.record.processedName()))
	switch {
	case p.record.Phase == Moving:
		p.Note("A switchover was under way. What it had not moved is in the copies that it set aside, "+
			"the queues named %s%s.*.", prefix, OldCopy)
	case !slices.ContainsFunc(links, func(l LinkStatus) bool { return l.Mode == Copy }):
		p.Note("Nothing is replayed but what was in flight, since the links moved their messages.")
	case !outlook.Replay.Known:
		p.Note("Will be replayed: up to all %s in the copies. No watcher has noted which of them were processed.",
			text.Count(copies, "message"))
	default:
		p.Note("Will be replayed: about %s that had been processed, of the %s in the copies.",
			text.Count(outlook.Replay.Value, "message"), text.Number(copies))
	}
	switch {
	case kept.Value == 0:
	case p.replay.all:
		p.Note("So will the %s in %s, as asked.", messages(kept), p.record.processedName())
	case p.replay.any():
		p.Note("So will those of the %s in %s that were processed in the last %s.",
			messages(kept), p.record.processedName(), text.Duration(p.replay.since.Value))
	default:
		p.Note("Set aside: %s that are known to be processed, in %s. --replay-all or --replay-since delivers "+
			"them too, now or in a second `warren dr failover`.", messages(kept), p.record.processedName())
	}
}

func (p failover) explainLost(o Outlook, links []LinkStatus) {
	var least int64
	for _, l := range links {
		least += max(min(l.Pending.Value, l.backlog.Value), l.backlog.Value-l.OnStandby.Value)
	}
	lost := "what the standby lacks, which no watcher has counted"
	switch {
	case o.Lose.Known && o.fromRecord:
		lost = text.Count(o.Lose.Value, "unprocessed message") + " that the standby lacked at the last reading, " +
			ago(o.KnownAt, p.records.now) + ", and what has not crossed since"
	case o.Lose.Known:
		lost = text.Count(o.Lose.Value, "unprocessed message") + " that the standby lacks"
	case p.primary.Reachable():
		lost = "what the standby lacks, which by the counts is at least " + text.Count(least, "message")
	}
	p.Note("May be lost: %s. So may whatever unprotected queues hold. A failback recovers what %s still has.",
		lost, p.primary)
}
